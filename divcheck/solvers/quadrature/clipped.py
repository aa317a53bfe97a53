"""A law on the line, projected onto an interval."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from divcheck import tails
from divcheck.core.samples import Array
from divcheck.laws import LineLaw, PointMass
from divcheck.laws.base import Interval, elementwise
from divcheck.solvers.quadrature.mesh import Pair
from divcheck.solvers.quadrature.rules import LEAST_MASS

_RIM = 1e-7


@dataclass(frozen=True)
class _Clipped(LineLaw):
    """The mass beyond each end lies evenly on a rim just outside it, so that it has a density.

    Two laws share their rims, which changes a divergence by about `_RIM` of its value.
    """

    law: LineLaw
    low: float
    high: float

    @property
    def tail(self) -> tails.Bounded:
        return tails.Bounded()

    @property
    def rim(self) -> float:
        return max(_RIM * (self.high - self.low), 1e-10 * abs(self.high))

    @cached_property
    def _log_outside(self) -> Array:
        """Far out the mass of a light tail underflows, and KL still needs its logarithm."""
        pair, masses = Pair(self.law, self.law), (self.law.cdf(self.low), self.law.sf(self.high))
        return np.array(
            [
                math.log(mass) if mass > LEAST_MASS else pair.tail(self.law, end).log_mass
                for mass, end in zip(masses, (self.low, self.high), strict=True)
            ]
        )

    def intervals(self) -> tuple[Interval, ...]:
        inner = [(max(a, self.low), min(b, self.high)) for a, b in self.law.intervals()]
        left, right = self._log_outside > -math.inf
        return (
            *([(self.low - self.rim, self.low)] if left else []),
            *((a, b) for a, b in inner if a < b),
            *([(self.high, self.high + self.rim)] if right else []),
        )

    def support(self) -> Interval:
        return self.intervals()[0][0], self.intervals()[-1][1]

    def _on_rims(self, x: Array) -> tuple[Array, Array]:
        """The mass on the left rim below x, and that on the right rim above x."""
        left, right = np.exp(self._log_outside)
        return (
            left * np.clip(1 - (self.low - x) / self.rim, 0, 1),
            right * np.clip(1 - (x - self.high) / self.rim, 0, 1),
        )

    @elementwise
    def cdf(self, x: Array) -> Array:
        left, right = self._on_rims(x)
        return np.select([x < self.low, x > self.high], [left, 1 - right], self.law.cdf(x))

    @elementwise
    def sf(self, x: Array) -> Array:
        left, right = self._on_rims(x)
        return np.select([x < self.low, x > self.high], [1 - left, right], self.law.sf(x))

    @elementwise
    def logpdf(self, x: Array) -> Array:
        outside = (x < self.low - self.rim) | (x > self.high + self.rim)
        on_rims = self._log_outside - math.log(self.rim)
        return np.select(
            [outside, x < self.low, x > self.high], [-np.inf, *on_rims], self.law.logpdf(x)
        )

    def _placed(self, x: Array, below: Array, above: Array) -> Array:
        left, right = np.exp(self._log_outside)
        ends = [
            self.low - self.rim * (1 - below / left),
            self.high + self.rim * (1 - above / right),
        ]
        inside = np.clip(x, self.low, self.high)
        return np.asarray(np.select([below < left, above < right], ends, inside))

    @elementwise
    def ppf(self, u: Array) -> Array:
        return self._placed(self.law.ppf(u), u, 1 - u)

    @elementwise
    def isf(self, u: Array) -> Array:
        return self._placed(self.law.isf(u), 1 - u, u)


def clipped(law: LineLaw, low: float, high: float) -> LineLaw:
    """The law of min(max(X, low), high)."""
    first, last = law.support()
    if isinstance(law, PointMass):
        return PointMass(loc=min(max(first, low), high))
    return law if low <= first and last <= high else _Clipped(law, low, high)
