"""What every divergence knows about itself."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Divergence(ABC):
    """A way to compare two laws. Each kind is a frozen dataclass of its parameters."""

    kind: ClassVar[str]  # Its name in stored files and on the command line.
    _examples: ClassVar[str] = "dc.W1Proximal()"

    @classmethod
    def checked(cls, given: object, name: str = "divergence") -> Self:
        """Return the argument `name`, with the value `given`, or refuse one of another class."""
        if not isinstance(given, cls):
            raise ValueError(
                f"Expected a divergence such as {cls._examples}, got {name}={given!r}."
            )
        return given

    @property
    @abstractmethod
    def label(self) -> str:
        """Its name and parameters, for people."""

    @property
    def cost_power(self) -> int | None:
        """The p of its transport cost |x - y|^p; None if it moves no mass."""
        return None

    @property
    def entropy_order(self) -> float | Fraction | None:
        """The alpha of its D_alpha; None if it has none of its own."""
        return None

    @property
    def parts(self) -> "tuple[Divergence, ...]":
        """The D_alpha and the W_p that a proximal interpolates between; otherwise empty."""
        return ()

    def with_alpha(self, alpha: Any) -> Self:
        """A copy with another `alpha`, for a divergence that has an `entropy_order`."""
        changes: dict[str, Any] = {"alpha": alpha}
        return replace(self, **changes)

    def fitted(self, points: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """This divergence with what it takes from data fixed from `points`, for repeated use.

        `weights` weigh the points.
        """
        return self

    def _set(self, **values: Any) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)


class Regularised(Divergence):
    """An f-divergence joined to a distance, which has a weight: L or lam."""

    _examples: ClassVar[str] = "dc.W1Proximal(), dc.W2Proximal() or dc.MMDMoreau()"
    weight_name: ClassVar[str] = "lam"
    weight_symbol: ClassVar[str] = "λ"

    @property
    def weight(self) -> float:
        return float(getattr(self, self.weight_name))

    def with_weight(self, weight: float) -> Self:
        """A copy with another L or lam, given as `weight`."""
        changes: dict[str, Any] = {self.weight_name: weight}
        return replace(self, **changes)

    @property
    def identity(self) -> str:
        """Text that is the same for equal divergences, whether a number was 1 or 1.0."""
        floated = self.with_weight(self.weight)
        order = self.entropy_order
        return repr(floated if order is None else floated.with_alpha(float(order)))
