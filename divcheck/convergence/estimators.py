"""The estimators that a study compares: the built-in ones and the user's functions."""

import hashlib
import inspect
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from divcheck.convergence.sources import Draw
from divcheck.core.arguments import real
from divcheck.divergences import Divergence, Wasserstein
from divcheck.estimation.bias.debiasing import MIN_ROWS, debias
from divcheck.estimation.clipping import clip
from divcheck.estimation.estimate import bracket

PLUG_IN, CLIPPED, DEBIASED, WASSERSTEIN = BUILT_IN = (
    "plug-in",
    "clipped",
    "debiased",
    "wasserstein",
)
_COLLECTING = {"append", "extend", "add", "update"}
Method = str | Callable[..., Any]
Estimators = Method | Mapping[str, Method] | Iterable[Method | Mapping[str, Method]]


class Reading(NamedTuple):
    """One estimator on one pair of samples. `quarter` is its value on a quarter of the rows."""

    lower: float
    upper: float
    quarter: float | None = None
    radius: float | None = None
    code: str | None = None  # The `Estimator.code` that gave it.


@dataclass(frozen=True, eq=False)
class Estimator:
    """`target` is the divergence that it estimates. `code` changes when its definition may have."""

    name: str
    method: Method
    target: Divergence
    code: str | None

    def read(self, x: Draw, y: Draw, rtol: float, rng: np.random.Generator) -> Reading:
        weights: dict[str, Any] = {"x_weights": x.weights, "y_weights": y.weights}
        a, b, radius = x.points, y.points, None
        if callable(self.method):
            lower, upper = self._call(self.method, a, b, weights, rng)
        elif self.method == DEBIASED:
            result = debias(self.target, a, b, **weights, rng=rng)  # type: ignore[arg-type]
            if result is None:
                raise ValueError(
                    f"The debiased value needs a proximal, equal weights and {MIN_ROWS} rows a "
                    f"side; {len(a)} and {len(b)} rows were drawn."
                )
            lower = upper = result.value
        else:
            if self.method == CLIPPED:
                a, b, _, radius, _ = clip(a, b, **weights)
            lower, upper = bracket(self.target, a, b, rtol=rtol, **weights)
        what = f"The value of the estimator {self.name!r} on {len(a)} and {len(b)} points"
        return Reading(real(lower, what), real(upper, what), None, radius, self.code)

    def _call(
        self, function: Callable[..., Any], x: Any, y: Any, weights: dict[str, Any], rng: Any
    ) -> tuple[Any, Any]:
        named: Mapping[str, Any] = {}
        with suppress(TypeError, ValueError):  # Compiled functions may have no signature.
            named = inspect.signature(function).parameters
        options = {"rng": rng} if "rng" in named else {}
        if any(value is not None for value in weights.values()):
            if not weights.keys() <= named.keys():
                raise ValueError(
                    f"The rows have weights, so {self.name!r} must take x_weights and y_weights."
                )
            options |= {key: None if w is None else w.copy() for key, w in weights.items()}
        try:
            result = function(x.copy(), y.copy(), **options)  # The next estimator gets them too.
        except Exception as error:
            error.add_note(f"In the estimator {self.name!r}, on {len(x)} and {len(y)} points.")
            raise
        value = getattr(result, "value", result)
        return value, value


def _definition(value: Any, depth: int = 3) -> Iterator[Any]:
    """What a function's results depend on, as far as that is cheap to see."""
    if isinstance(value, CodeType):
        yield value.co_code, value.co_names
        for constant in value.co_consts:
            yield from _definition(constant, depth)
    elif isinstance(value, partial):
        for part in (value.func, *value.args, *value.keywords.items()):
            yield from _definition(part, depth)
    elif inspect.isfunction(value) and depth:
        seen = inspect.getclosurevars(value)
        used = (value.__defaults__, value.__kwdefaults__, *seen.nonlocals.values())
        logs = not _COLLECTING.isdisjoint(value.__code__.co_names)
        for part in (value.__code__, *used, *seen.globals.values()):
            if not (logs and isinstance(part, list | set)):  # It collects results, not settings.
                yield from _definition(part, depth - 1)
    elif isinstance(value, np.ndarray):
        yield hashlib.sha256(value.tobytes()).digest()
    else:
        yield (text := repr(value))
        if " at 0x" not in text:  # A network's text leaves out its weights, and a frame's its rows.
            with suppress(pickle.PicklingError, TypeError, AttributeError, RuntimeError):
                yield hashlib.sha256(pickle.dumps(value)).digest()


def _named(given: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(given, Mapping):
        yield from given.items()
    elif isinstance(given, str) or not isinstance(given, Iterable):
        yield given if isinstance(given, str) else getattr(given, "__name__", "mine"), given
    else:
        for item in given:
            yield from _named(item)


def as_estimators(given: Estimators | None, divergence: Divergence) -> dict[str, Estimator]:
    """Check the `given` estimators of this `divergence`, or choose the usual ones."""
    if given is None:  # A bounded kernel already limits what a far point can do.
        given = (PLUG_IN, CLIPPED) if divergence.cost_power else PLUG_IN
    chosen: dict[str, Estimator] = {}
    for name, method in _named(given):
        if not (callable(method) or (isinstance(method, str) and method in BUILT_IN)):
            raise ValueError(f"estimators must be functions or among {BUILT_IN}, got {method!r}.")
        if not isinstance(name, str) or (name in chosen and chosen[name].method != method):
            raise ValueError(f"estimators need different texts as their names, got {name!r}.")
        target = Wasserstein(divergence.cost_power or 1) if method == WASSERSTEIN else divergence
        code = hashlib.sha256(repr(list(_definition(method))).encode()).hexdigest()[:16]
        chosen[name] = Estimator(name, method, target, None if method == name else code)
    if not chosen:
        raise ValueError("estimators is empty.")
    return chosen
