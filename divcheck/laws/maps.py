"""The laws of functions of one variable."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from divcheck import tails
from divcheck.core.arguments import real
from divcheck.core.robust import distances
from divcheck.core.samples import Array
from divcheck.laws import algebra
from divcheck.laws.base import (
    Interval,
    LineLaw,
    elementwise,
    exponent,
    gathered,
    least_where,
    on_line,
)
from divcheck.laws.composite import Composite
from divcheck.laws.wrapped import as_law


class Monotone(Composite, LineLaw):
    """A law on the line under the strictly monotone function `_combined`."""

    parts: tuple[LineLaw]

    @property
    def _rising(self) -> bool:
        return True

    @abstractmethod
    def _inverse(self, y: Array) -> Array: ...

    @abstractmethod
    def _log_slope(self, y: Array) -> Array | float:
        """ln of the derivative of `_inverse`."""

    def _image(self, points: Any) -> Array:
        with np.errstate(all="ignore"):
            return self._combined(np.reshape(points, (-1, 1))).reshape(np.shape(points))

    def _source(self, y: Array) -> Array:
        """The point whose distribution functions are those of y."""
        if self.parts[0].has_density:
            return self._inverse(y)
        # Rounding in the inverse could step over an atom.
        ends = np.full(y.shape, -np.inf), np.full(y.shape, np.inf)
        first = least_where(lambda x: (self._image(x) > y) == self._rising, *ends)
        return np.asarray(np.nextafter(first, -np.inf))

    def intervals(self) -> tuple[Interval, ...]:
        ends = np.sort(self._image(self.parts[0].intervals()), axis=None).reshape(-1, 2)
        return tuple((low, high) for low, high in ends.tolist())

    def support(self) -> Interval:
        return self.intervals()[0][0], self.intervals()[-1][1]

    def landmarks(self) -> Array:
        points = np.append(self._image(self.parts[0].landmarks()), self.support())
        return np.unique(points[np.isfinite(points)])

    def reach(self) -> Interval:
        low, high = np.sort(self._image(self.parts[0].reach()))
        return -math.inf if low <= self.support()[0] else low, high

    def atoms(self) -> dict[float, float] | None:
        inner = self.parts[0].atoms()
        return inner and gathered((float(self._image(x)), m) for x, m in inner.items())

    @elementwise
    def cdf(self, y: Array) -> Array:
        return (self.parts[0].cdf if self._rising else self.parts[0].sf)(self._source(y))

    @elementwise
    def sf(self, y: Array) -> Array:
        return (self.parts[0].sf if self._rising else self.parts[0].cdf)(self._source(y))

    @elementwise
    def logpdf(self, y: Array) -> Array:
        logs = self.parts[0].logpdf(self._inverse(y))
        return np.where(np.isfinite(logs), logs + self._log_slope(y), -np.inf)

    @elementwise
    def ppf(self, u: Array) -> Array:
        return self._image((self.parts[0].ppf if self._rising else self.parts[0].isf)(u))

    @elementwise
    def isf(self, u: Array) -> Array:
        return self._image((self.parts[0].isf if self._rising else self.parts[0].ppf)(u))


class _Coordinatewise(Composite):
    """One increasing function, applied to every coordinate."""

    @abstractmethod
    def _inverse(self, y: Array) -> Array: ...

    @abstractmethod
    def _log_slope(self, y: Array) -> Array: ...

    @abstractmethod
    def _sides(self, law: Any) -> tails.Radial | tails.Sides:
        """The tail of the image of a law on the line."""

    @abstractmethod
    def _radial(self, tail: tails.Tail) -> tails.Radial:
        """What is known of the image of any other law."""

    @property
    def tail(self) -> Any:
        law = self.parts[0]
        if factors := getattr(law, "factors", None):
            return tails.Product(tuple(map(self._sides, factors)), regular=False)
        return self._sides(law) if self.d == 1 else self._radial(law.tail)

    @property
    def has_density(self) -> bool:
        return self.parts[0].has_density

    def log_density(self, points: Array) -> Array:
        with np.errstate(all="ignore"):
            sources = self._inverse(points)
            reached = np.asarray((np.abs(sources) < 1e300).all(axis=1))
            logs = self.parts[0].log_density(np.where(reached[:, None], sources, 0))
            slopes = self._log_slope(points).sum(axis=1)
            return np.where(reached & np.isfinite(logs), logs + slopes, -np.inf)


class SignedPower(_Coordinatewise):
    """sign(X) |X|^`power`, in every coordinate, for X drawn from `law` and a positive power.

    >>> from divcheck.laws import StudentT
    >>> print(SignedPower(StudentT(nu=4), 3).tail)
    power tail with index 4/3
    """

    def __init__(self, law: Any, power: tails.Exponent) -> None:
        self.parts, self.power = (as_law(law),), exponent(power, "power")
        self.d, self._k = self.parts[0].d, real(self.power, "power")
        self._record("SignedPower", *self.parts, self.power)
        if on_line(self.parts[0]):
            self._narrow(_LinePower)

    def _sides(self, law: Any) -> tails.Radial | tails.Sides:
        return tails.joined(*(algebra.powered(side, self.power) for side in tails.sides(law.tail)))

    def _radial(self, tail: tails.Tail) -> tails.Radial:
        return algebra.powered(algebra.embedded(tail), self.power)

    def _combined(self, *points: Array) -> Array:
        return np.asarray(np.sign(points[0]) * np.abs(points[0]) ** self._k)

    def _inverse(self, y: Array) -> Array:
        return np.asarray(np.sign(y) * np.abs(y) ** (1 / self._k))

    def _log_slope(self, y: Array) -> Array:
        return np.asarray(special.xlogy(1 / self._k - 1, np.abs(y)) - math.log(self._k))


class _LinePower(SignedPower, Monotone):
    parts: tuple[LineLaw]

    def intervals(self) -> tuple[Interval, ...]:
        """Cut at 0, where the density has a pole or a zero."""
        cut = ([(a, 0.0), (0.0, b)] if a < 0 < b else [(a, b)] for a, b in super().intervals())
        return tuple(piece for pieces in cut for piece in pieces)

    def landmarks(self) -> Array:
        return np.union1d(super().landmarks(), np.clip(0.0, *self.support()))

    def reach(self) -> Interval:
        return (max(super().reach()[0], -self._overflow), min(super().reach()[1], self._overflow))

    @cached_property
    def _overflow(self) -> float:
        return 1e300**self._k if self._k < 1 else math.inf


class Exp(_Coordinatewise):
    """exp(X), in every coordinate, for X drawn from `law`.

    >>> from scipy import stats
    >>> print(Exp(stats.expon(scale=0.5)).tail)
    bounded support on the left, power tail with index 2 on the right
    """

    def __init__(self, law: Any) -> None:
        self.parts = (as_law(law),)
        self.d = self.parts[0].d
        self._record("Exp", *self.parts)
        if on_line(self.parts[0]):
            self._narrow(_LineExp)

    def _sides(self, law: Any) -> tails.Radial | tails.Sides:
        decay = law.exponential(1) if on_line(law) else None
        return tails.joined(tails.Bounded(), algebra.exponentiated(tails.sides(law.tail)[1], decay))

    def _radial(self, tail: tails.Tail) -> tails.Radial:
        # Only a description of every direction puts the tail where the coordinates are positive.
        known = tail if isinstance(tail, tails.Exact) else algebra.contracted(tail)
        return algebra.embedded(algebra.exponentiated(known, None))

    def _combined(self, *points: Array) -> Array:
        return np.exp(points[0])

    def _inverse(self, y: Array) -> Array:
        return np.log(np.maximum(y, 0))

    def _log_slope(self, y: Array) -> Array:
        return -self._inverse(y)


class _LineExp(Exp, Monotone):
    parts: tuple[LineLaw]


class Mapped(Composite):
    """`function`(X) for X drawn from `law`: a network on a prior, say.

    `function` takes (n, d) points to (n, m). If it has the Lipschitz constant `lipschitz`, the
    result is no heavier than `law`; without one its tail is unknown.
    """

    def __init__(
        self, law: Any, function: Callable[[Array], Any], *, lipschitz: float | None = None
    ) -> None:
        if not callable(function):
            raise ValueError(f"function must be callable, got {function!r}.")
        self.parts, self.function = (as_law(law),), function
        self.lipschitz = None if lipschitz is None else real(lipschitz, "lipschitz", above=0)
        self._record("Mapped", *self.parts, function, lipschitz=self.lipschitz)
        x = self.parts[0].sample(256, rng=0)
        y = self._combined(x)
        self.d = y.shape[1]
        if self.lipschitz:
            before, after = distances(x[1:], x[:-1]), distances(y[1:], y[:-1])
            rounding = 1e-5 * (np.abs(y[1:]) + np.abs(y[:-1])).max(axis=1)  # Networks use float32.
            if (broken := after > self.lipschitz * before + rounding).any():
                seen = float((after[broken] / before[broken].clip(1e-300)).max())
                raise ValueError(
                    f"function stretches a distance {seen:.3g} times, above lipschitz={lipschitz}."
                )

    @property
    def tail(self) -> tails.Radial:
        return algebra.contracted(self.parts[0].tail) if self.lipschitz else tails.Unknown()

    def _combined(self, *points: Array) -> Array:
        n, y = len(points[0]), np.asarray(self.function(points[0].copy()), dtype=float)
        if y.ndim not in (1, 2) or len(y) != n or (n and not y.size):
            raise ValueError(f"function must return one row for each of {n} points, got {y.shape}.")
        if np.isnan(y).any():
            raise ValueError(f"The function of {self} returned NaN.")
        return y[:, None] if y.ndim == 1 else y
