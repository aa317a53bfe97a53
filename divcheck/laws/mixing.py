"""Laws that pick one of several draws: at random, or the largest."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from divcheck import tails
from divcheck.core.arguments import real
from divcheck.core.samples import Array
from divcheck.laws import algebra
from divcheck.laws.base import Interval, LineLaw, Weighted, elementwise, gathered, merged, on_line
from divcheck.laws.composite import Composite, same_dimension
from divcheck.laws.wrapped import as_law


def heaviest_sides(laws: Iterable[Any]) -> tails.Radial | tails.Sides:
    """On each side of the line, the heaviest tail of the `laws`."""
    return tails.joined(
        *map(algebra.heaviest, zip(*(tails.sides(law.tail) for law in laws), strict=True))
    )


def slowest_decay(laws: Iterable[LineLaw], side: int) -> list[tuple[Any, Any]]:
    """Each (rate, k) of the least rate on a `side`, if the other `laws` are known to be lighter."""
    decays = []
    for law in laws:
        tail = tails.sides(law.tail)[side > 0]
        if decay := law.exponential(side):
            decays.append(decay)
        elif not (isinstance(tail, tails.Exact) and algebra.survival(tail).shape > 1):
            return []
    return [decay for decay in decays if decay[0] == min(decays)[0]]


class Picked(LineLaw):
    """On the line, a law that has the features of all its parts."""

    parts: tuple[LineLaw, ...]

    def support(self) -> Interval:
        pieces = self.intervals()
        return pieces[0][0], pieces[-1][1]

    def landmarks(self) -> Array:
        return np.unique(np.concatenate([law.landmarks() for law in self.parts]))

    def spread(self) -> float:
        return min(filter(None, (law.spread() for law in self.parts)), default=0.0)

    def reach(self) -> Interval:
        # A part that is cut off below 1e-290 is lost beside one that goes on.
        open_ = [
            [law.reach()[k] for law in self.parts if math.isinf(law.support()[k])] for k in (0, 1)
        ]
        return min(open_[0], default=-math.inf), max(open_[1], default=math.inf)

    def exponential(self, side: int) -> tuple[Any, Any] | None:
        return max(slowest_decay(self.parts, side), default=None)


class Mixture(Composite):
    """One of the `laws`, chosen with probabilities in proportion to `weights` (default: equal).

    >>> from divcheck.laws import Normal, Pareto
    >>> print(Mixture([Normal(), Pareto(1.5)], [0.9, 0.1]).tail)
    Gaussian tail on the left, power tail with index 3/2 on the right
    """

    def __init__(self, laws: Sequence[Any], weights: Sequence[float] | None = None) -> None:
        if not isinstance(laws, Iterable) or not (parts := tuple(map(as_law, laws))):
            raise ValueError(f"laws must be a list of at least one law, got {laws!r}.")
        shares = [
            real(w, "Each weight")
            for w in np.ravel([1] * len(parts) if weights is None else weights)
        ]
        if len(shares) != len(parts) or min(shares) < 0 or not 0 < sum(shares) < math.inf:
            raise ValueError(f"Give each law a weight, none negative and not all 0; got {weights}.")
        self.d = same_dimension("A mixture", parts)
        self.parts = tuple(law for law, share in zip(parts, shares, strict=True) if share)
        self.weights = tuple(share / math.fsum(shares) for share in shares if share)
        self._record("Mixture", list(self.parts), list(self.weights))
        if all(map(on_line, self.parts)):
            self._narrow(_LineMixture)

    @property
    def tail(self) -> tails.Radial | tails.Sides:
        if self.d == 1:
            return heaviest_sides(self.parts)
        return algebra.heaviest(law.tail for law in self.parts)

    @property
    def regular(self) -> bool:
        return all(law.regular for law in self.parts)

    @property
    def has_density(self) -> bool:
        return all(law.has_density for law in self.parts)

    def _mixed(self, logs: Iterable[Array]) -> Array:
        terms = (log + math.log(w) for log, w in zip(logs, self.weights, strict=True))
        return reduce(np.logaddexp, terms)

    def log_density(self, points: Array) -> Array:
        return self._mixed(law.log_density(points) for law in self.parts)

    def _combined(self, *points: Array) -> Array:
        return np.vstack(points)

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        pairs = zip(self.parts, rng.multinomial(n, self.weights), strict=True)
        return rng.permutation(self._combined(*(law.sample(k, rng) for law, k in pairs)))

    def draw_far(
        self, n: int, rng: np.random.Generator, stretch: float, share: float = 0.5
    ) -> Weighted | None:
        # A rare part may have the heaviest tail, so each is drawn often enough.
        rates = (1 - share) * np.array(self.weights) + share / len(self.parts)
        counts = np.diff(np.floor(np.append(0, np.cumsum(rates[:-1])) * n + rng.random()), append=n)
        drawn = [
            law.draw_far(int(k), rng, stretch, share) if k else (np.empty((0, self.d)), np.empty(0))
            for law, k in zip(self.parts, counts, strict=True)
        ]
        if None in drawn:
            return None
        points, weights = zip(*filter(None, drawn), strict=True)
        factors, order = np.repeat(self.weights / rates, counts.astype(int)), rng.permutation(n)
        return self._combined(*points)[order], (factors * np.concatenate(weights))[order]


class _LineMixture(Mixture, Picked):
    parts: tuple[LineLaw, ...]

    def intervals(self) -> tuple[Interval, ...]:
        return merged(piece for law in self.parts for piece in law.intervals())

    def atoms(self) -> dict[float, float] | None:
        each = [law.atoms() for law in self.parts]
        pairs = zip(each, self.weights, strict=True)
        return (
            None
            if None in each
            else gathered((x, w * m) for a, w in pairs for x, m in (a or {}).items())
        )

    @elementwise
    def cdf(self, x: Array) -> Array:
        return np.average([law.cdf(x) for law in self.parts], axis=0, weights=self.weights)

    @elementwise
    def sf(self, x: Array) -> Array:
        return np.average([law.sf(x) for law in self.parts], axis=0, weights=self.weights)

    @elementwise
    def logpdf(self, x: Array) -> Array:
        return self._mixed(
            np.where((log := law.logpdf(x)) < np.inf, log, -np.inf) for law in self.parts
        )


class Maximum(Composite):
    """The larger of independent draws from `first` and `second`, coordinate by coordinate."""

    def __init__(self, first: Any, second: Any) -> None:
        self.parts = as_law(first), as_law(second)
        self.d = same_dimension("A maximum", self.parts)
        self._record("Maximum", *self.parts)
        if all(map(on_line, self.parts)):
            self._narrow(_LineMaximum)

    @property
    def tail(self) -> tails.Radial | tails.Sides:
        if self.d > 1:
            return algebra.contracted(algebra.heaviest(law.tail for law in self.parts))
        left, right = zip(*(tails.sides(law.tail) for law in self.parts), strict=True)
        return tails.joined(algebra.both_far(*left), algebra.heaviest(right))

    def _combined(self, *points: Array) -> Array:
        return np.asarray(np.maximum(*points))


class _LineMaximum(Maximum, Picked):
    parts: tuple[LineLaw, LineLaw]

    def intervals(self) -> tuple[Interval, ...]:
        start = max(law.support()[0] for law in self.parts)
        pieces = (piece for law in self.parts for piece in law.intervals())
        return merged((max(low, start), high) for low, high in pieces if high >= start)

    def atoms(self) -> dict[float, float] | None:
        (first, second), (a, b) = self.parts, (law.atoms() for law in self.parts)
        if a is None or b is None:
            return None
        alone = [(x, m * float(first.cdf(np.nextafter(x, -np.inf)))) for x, m in b.items()]
        return gathered([*((x, m * float(second.cdf(x))) for x, m in a.items()), *alone])

    def exponential(self, side: int) -> tuple[Any, Any] | None:
        if side > 0:
            return super().exponential(side)
        a, b = (law.exponential(side) for law in self.parts)
        return (a[0] + b[0], a[1] + b[1]) if a and b else None

    def reach(self) -> Interval:
        if math.isfinite(self.support()[0]):
            return -math.inf, super().reach()[1]
        return max(float(law.ppf(1e-290)) for law in self.parts), super().reach()[1]

    @elementwise
    def cdf(self, x: Array) -> Array:
        return self.parts[0].cdf(x) * self.parts[1].cdf(x)

    @elementwise
    def sf(self, x: Array) -> Array:
        return self.parts[0].sf(x) + self.parts[0].cdf(x) * self.parts[1].sf(x)

    @elementwise
    def logpdf(self, x: Array) -> Array:
        terms = (a.logpdf(x) + np.log(b.cdf(x)) for a, b in (self.parts, self.parts[::-1]))
        return np.asarray(np.logaddexp(*(np.where(term < np.inf, term, -np.inf) for term in terms)))
