"""Laws kept within limits: by conditioning, or by piling the rest on the ends."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from divcheck import tails
from divcheck.core.arguments import real
from divcheck.core.samples import Array
from divcheck.laws import algebra
from divcheck.laws.base import (
    Interval,
    LineLaw,
    Weighted,
    elementwise,
    gathered,
    merged,
    on_line,
    probabilities,
)
from divcheck.laws.composite import Composite
from divcheck.laws.wrapped import as_law

_MOST_DRAWS = 100_000_000


class _Limited(Composite):
    def _limit(self, name: str, law: Any, low: float, high: float) -> None:
        self.parts = (as_law(law),)
        self.d = self.parts[0].d
        self.low = -math.inf if low == -math.inf else real(low, "low")
        self.high = math.inf if high == math.inf else real(high, "high", above=self.low)
        self._record(name, *self.parts, low=self.low, high=self.high)

    @property
    def tail(self) -> tails.Radial | tails.Sides:
        """A8: a side with a limit is bounded, and the other is as it was."""
        tail, ends = self.parts[0].tail, (self.low, self.high)
        if self.d > 1:
            return tails.Bounded() if np.isfinite(ends).all() else algebra.contracted(tail)
        pairs = zip(ends, tails.sides(tail), strict=True)
        return tails.joined(*(side if math.isinf(end) else tails.Bounded() for end, side in pairs))

    def _combined(self, *points: Array) -> Array:
        return np.clip(points[0], self.low, self.high)


class _LineLimited(_Limited, LineLaw):
    parts: tuple[LineLaw]

    def support(self) -> Interval:
        pieces = self.intervals()
        return pieces[0][0], pieces[-1][1]

    def landmarks(self) -> Array:
        inner = np.clip(self.parts[0].landmarks(), *self.support())
        return np.union1d(inner, super().landmarks())

    def reach(self) -> Interval:
        return self.parts[0].reach()

    def exponential(self, side: int) -> tuple[Any, Any] | None:
        return (
            self.parts[0].exponential(side) if math.isinf((self.low, self.high)[side > 0]) else None
        )

    def _inside(self, x: Array) -> Array:
        logs = self.parts[0].logpdf(x)
        return np.where((x < self.low) | (x > self.high) | (logs == np.inf), -np.inf, logs)


class Truncated(_Limited):
    """`law` given that it lies between `low` and `high`, ends included, in every coordinate."""

    def __init__(self, law: Any, low: float = -math.inf, high: float = math.inf) -> None:
        self._limit("Truncated", law, low, high)
        if on_line(inner := self.parts[0]):
            self._start = float(np.nextafter(self.low, -np.inf))  # An atom at `low` stays.
            self._mass = float(inner.between(self._start, self.high))
            if not self._mass > 1e-290:
                raise ValueError(f"{inner} has no mass between {low} and {high}.")
            self._narrow(_LineTruncated)

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        kept, size, tried = np.empty((0, self.d)), max(n, 1000), 0
        while len(kept) < n:
            if tried * n > _MOST_DRAWS / self.d * (len(kept) + 1):
                raise ValueError(f"Only {len(kept)} of {tried:,} draws fell within {self}.")
            points = self.parts[0].sample(size, rng)
            kept = np.vstack([kept, points[(points == self._combined(points)).all(axis=1)]])
            tried, size = tried + size, max(size, min(2 * size, 1_000_000 // self.d))
        return kept[:n]

    def draw_far(
        self, n: int, rng: np.random.Generator, stretch: float, share: float = 0.5
    ) -> Weighted | None:
        return None


class _LineTruncated(Truncated, _LineLimited):
    parts: tuple[LineLaw]
    _draw, draw_far = LineLaw._draw, LineLaw.draw_far

    @property
    def regular(self) -> bool:
        return self.parts[0].regular

    @cached_property
    def _pieces(self) -> tuple[Interval, ...]:
        cut = [(max(a, self.low), min(b, self.high)) for a, b in self.parts[0].intervals()]
        return tuple(
            (a, b)
            for a, b in cut
            if a < b or (a == b and a in (self.atoms() or [a] * (not self.has_density)))
        )

    def intervals(self) -> tuple[Interval, ...]:
        return self._pieces

    def atoms(self) -> dict[float, float] | None:
        inner = self.parts[0].atoms()
        return inner and {x: m / self._mass for x, m in inner.items() if self.low <= x <= self.high}

    @elementwise
    def cdf(self, x: Array) -> Array:
        return self.parts[0].between(self._start, np.clip(x, self._start, self.high)) / self._mass

    @elementwise
    def sf(self, x: Array) -> Array:
        return self.parts[0].between(np.clip(x, self._start, self.high), self.high) / self._mass

    @elementwise
    def logpdf(self, x: Array) -> Array:
        return self._inside(x) - math.log(self._mass)

    def _inverted(self, below: Array, above: Array) -> Array:
        law = self.parts[0]
        below = law.cdf(self._start) + self._mass * probabilities(below)
        above = law.sf(self.high) + self._mass * above
        x, right = np.empty(below.shape), below > 0.5
        x[right], x[~right] = law.isf(above[right]), law.ppf(below[~right])
        return np.clip(x, *self.support())


class Capped(_Limited):
    """`law` with all that lies outside `low` and `high` moved onto them, in every coordinate.

    >>> from divcheck.laws import Pareto
    >>> Capped(Pareto(1), high=4).sf([2, 4]).tolist()
    [0.5, 0.0]
    """

    def __init__(self, law: Any, low: float = -math.inf, high: float = math.inf) -> None:
        self._limit("Capped", law, low, high)
        if on_line(self.parts[0]):
            self._narrow(_LineCapped)


class _LineCapped(Capped, _LineLimited):
    parts: tuple[LineLaw]

    def intervals(self) -> tuple[Interval, ...]:
        return merged(map(tuple, self._combined(np.array(self.parts[0].intervals()))))

    def spread(self) -> float:
        return min(self.parts[0].spread(), self.high - self.low)

    def atoms(self) -> dict[float, float] | None:
        law, inner = self.parts[0], self.parts[0].atoms()
        if inner is None:
            return None
        ends = [
            (self.low, law.cdf(self.low)),
            (self.high, law.sf(np.nextafter(self.high, -np.inf))),
        ]
        kept = [(x, m) for x, m in inner.items() if self.low < x < self.high]
        return gathered([*kept, *((x, float(m)) for x, m in ends if math.isfinite(x))])

    @elementwise
    def cdf(self, x: Array) -> Array:
        return np.select([x < self.low, x >= self.high], [0, 1], self.parts[0].cdf(x))

    @elementwise
    def sf(self, x: Array) -> Array:
        return np.select([x < self.low, x >= self.high], [1, 0], self.parts[0].sf(x))

    @elementwise
    def logpdf(self, x: Array) -> Array:
        return self._inside(x)

    @elementwise
    def ppf(self, u: Array) -> Array:
        return self._combined(self.parts[0].ppf(u))

    @elementwise
    def isf(self, u: Array) -> Array:
        return self._combined(self.parts[0].isf(u))
