"""What every law offers, and the checks on its parameters."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from divcheck import tails
from divcheck.core.arguments import Seed, real, whole
from divcheck.core.samples import Array

Interval = tuple[float, float]
_Self = TypeVar("_Self")


def elementwise(method: Callable[[_Self, Array], Any]) -> Callable[[_Self, ArrayLike], Array]:
    """Give a formula a float array, and let it reach 0 and infinity without warnings."""

    @wraps(method)
    def call(self: _Self, values: ArrayLike) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(method(self, np.asarray(values, dtype=float)), dtype=float)[()]

    return call


def probabilities(u: Array) -> Array:
    """NaN outside [0, 1], as in SciPy."""
    return np.where((u >= 0) & (u <= 1), u, np.nan)


def location(value: Any, d: int) -> float | tuple[float, ...]:
    """One number if all d coordinates agree, so that equal laws compare and print equal."""
    point = tuple(real(item, "loc") for item in np.ravel(value))
    if len(point) not in (1, d):
        raise ValueError(f"loc must be one number or {d} numbers, got {len(point)}.")
    return point[0] if len(set(point)) == 1 else point


class Law(ABC):
    """A probability law on R^d."""

    d: int

    @property
    @abstractmethod
    def tail(self) -> tails.Tail:
        """How the law behaves far out."""

    @property
    def regular(self) -> bool:
        """Is the density known to be locally bounded, and away from 0, on the closed support?"""
        return False

    @abstractmethod
    def _draw(self, n: int, rng: np.random.Generator) -> Array: ...

    def sample(self, n: int, rng: Seed = None) -> Array:
        """Draw n independent points, as an (n, d) array."""
        n = whole(n, "n", least=0)
        with np.errstate(all="ignore"):
            points = self._draw(n, np.random.default_rng(rng)).reshape(n, self.d)
        if not np.isfinite(points).all():
            raise ValueError(f"{self} is so heavy-tailed that its samples overflow float64.")
        return points

    def _set(self, **values: Any) -> None:
        """Store checked parameters on a frozen dataclass."""
        for name, value in values.items():
            object.__setattr__(self, name, value)


class LineLaw(Law):
    """A law with distribution functions, named as in SciPy. They need d = 1.

    `sf` and `isf` keep their relative accuracy in the right tail, `cdf` and `ppf` in the left.
    """

    d = 1

    @abstractmethod
    def cdf(self, x: ArrayLike, /) -> Array: ...

    @abstractmethod
    def sf(self, x: ArrayLike, /) -> Array: ...

    @abstractmethod
    def logpdf(self, x: ArrayLike, /) -> Array: ...

    @abstractmethod
    def ppf(self, u: ArrayLike, /) -> Array: ...

    @abstractmethod
    def isf(self, u: ArrayLike, /) -> Array: ...

    @property
    @abstractmethod
    def tail(self) -> tails.Radial | tails.Sides: ...

    def support(self) -> Interval:
        """The smallest interval that holds all the mass."""
        return float(self.ppf(0.0)), float(self.isf(0.0))

    def intervals(self) -> tuple[Interval, ...]:
        """The pieces of the support, in order. The density may jump at their ends."""
        return (self.support(),)

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        return self.isf(1 - rng.random(n))


class IsotropicLaw(LineLaw):
    """A centre, plus a random radius in a uniformly random direction."""

    loc: float | tuple[float, ...]

    @property
    @abstractmethod
    def radius(self) -> LineLaw:
        """The law of the distance from the centre."""

    @property
    def centre(self) -> Array:
        return np.full(self.d, self.loc, dtype=float)

    @property
    def tail(self) -> tails.Radial:
        return tails.sides(self.radius.tail)[1]

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        directions = rng.standard_normal((n, self.d))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        return self.centre + self.radius._draw(n, rng)[:, None] * directions

    @property
    def _middle(self) -> float:
        if self.d != 1:
            raise ValueError(f"{self} is not a law on the line; its .radius is one.")
        return float(self.centre[0])

    def _beyond(self, offset: Array) -> Array:
        half = self.radius.sf(np.abs(offset)) / 2
        return np.where(offset >= 0, half, 1 - half)

    def _offset(self, u: Array) -> Array:
        distance = self.radius.isf(2 * np.minimum(u, 1 - u))
        return np.where(u <= 0.5, distance, -distance)

    @elementwise
    def cdf(self, x: Array) -> Array:
        return self._beyond(self._middle - x)

    @elementwise
    def sf(self, x: Array) -> Array:
        return self._beyond(x - self._middle)

    @elementwise
    def logpdf(self, x: Array) -> Array:
        return self.radius.logpdf(np.abs(x - self._middle)) - math.log(2)

    @elementwise
    def ppf(self, u: Array) -> Array:
        return self._middle - self._offset(u)

    @elementwise
    def isf(self, u: Array) -> Array:
        return self._middle + self._offset(u)

    def intervals(self) -> tuple[Interval, ...]:
        middle, pieces = self._middle, self.radius.intervals()
        right = [(middle + low, middle + high) for low, high in pieces]
        left = [(middle - high, middle - low) for low, high in reversed(pieces)]
        if pieces[0][0] > 0:
            return (*left, *right)
        return (*left[:-1], (left[-1][0], right[0][1]), *right[1:])
