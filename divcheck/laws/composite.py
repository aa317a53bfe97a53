"""What the laws that are built from other things have in common."""

from abc import abstractmethod
from typing import Any

import numpy as np

from divcheck.core.samples import Array
from divcheck.laws.base import Law, Weighted


def _shown(value: Any) -> str:
    """A function goes by its name: its address would change with each process."""
    if callable(value) and not hasattr(value, "free_symbols"):
        return str(getattr(value, "__qualname__", type(value).__qualname__))
    return repr(value)


class Built(Law):
    """It prints as the call that built it, and equals a law built from equal arguments."""

    _call: tuple[str, tuple[Any, ...], tuple[tuple[str, Any], ...]]

    def _record(self, name: str, /, *arguments: Any, **options: Any) -> None:
        self._call = name, arguments, tuple(options.items())

    def _narrow(self, kind: type[Law]) -> None:
        """Take the subclass for the line, so that a law is a `LineLaw` only if it works as one."""
        self.__class__ = kind  # type: ignore[assignment]

    def __repr__(self) -> str:
        name, arguments, options = self._call
        shown = [*map(_shown, arguments), *(f"{key}={_shown(value)}" for key, value in options)]
        return f"{name}({', '.join(shown)})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Built) and other._call == self._call

    def __hash__(self) -> int:
        return hash(repr(self))


class Composite(Built):
    """A function of independent draws from its `parts`."""

    parts: tuple[Law, ...]

    @abstractmethod
    def _combined(self, *points: Array) -> Array: ...

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        return self._combined(*(law.sample(n, rng) for law in self.parts))

    def draw_far(
        self, n: int, rng: np.random.Generator, stretch: float, share: float = 0.5
    ) -> Weighted | None:
        # The weights multiply, so each part may stray less.
        drawn = [law.draw_far(n, rng, stretch, share / len(self.parts)) for law in self.parts]
        if None in drawn:
            return None
        points, weights = zip(*filter(None, drawn), strict=True)
        return self._combined(*points), np.prod(weights, axis=0)


def same_dimension(name: str, laws: tuple[Law, ...]) -> int:
    if len({law.d for law in laws}) != 1:
        raise ValueError(f"{name} needs laws of one dimension, got {[law.d for law in laws]}.")
    return laws[0].d
