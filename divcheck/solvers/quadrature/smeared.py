"""Atoms spread over short intervals, so that solvers for densities can take them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from divcheck import tails
from divcheck.core.samples import Array
from divcheck.laws import LineLaw
from divcheck.laws.base import Interval, elementwise

MOST_ATOMS = 100


@dataclass(frozen=True)
class _Smeared(LineLaw):
    """Each atom lies evenly on the `width` to its right."""

    law: LineLaw
    width: float

    @property
    def tail(self) -> tails.Radial | tails.Sides:
        return self.law.tail

    @cached_property
    def _atoms(self) -> tuple[Array, Array]:
        points, masses = np.array(sorted((self.law.atoms() or {}).items())).T
        return points, masses

    def intervals(self) -> tuple[Interval, ...]:
        rims = [(x, x + self.width) for x in self._atoms[0]]
        return tuple(sorted([*rims, *((a, b) for a, b in self.law.intervals() if a < b)]))

    def support(self) -> Interval:
        return self.intervals()[0][0], max(high for _, high in self.intervals())

    def _on_rims(self, x: Array) -> tuple[Array, Array]:
        """The density of the rim that holds x, if any, and the length of that rim beyond x."""
        points, masses = self._atoms
        last = np.maximum(np.searchsorted(points, x, side="right") - 1, 0)
        start, stop = points[last], points[last] + self.width
        inside = (x >= start) & (x < stop)
        return np.where(inside, masses[last] / (stop - start), 0), np.where(inside, stop - x, 0)

    @elementwise
    def cdf(self, x: Array) -> Array:
        return np.maximum(self.law.cdf(x) - np.multiply(*self._on_rims(x)), 0)

    @elementwise
    def sf(self, x: Array) -> Array:
        return np.minimum(self.law.sf(x) + np.multiply(*self._on_rims(x)), 1)

    @elementwise
    def logpdf(self, x: Array) -> Array:
        logs = self.law.logpdf(x)
        return np.logaddexp(np.where(logs < np.inf, logs, -np.inf), np.log(self._on_rims(x)[0]))


def smeared(p: LineLaw, q: LineLaw) -> tuple[LineLaw, LineLaw, float]:
    """Both laws without atoms, and the most by which any mass was moved."""
    points = np.unique([x for law in (p, q) for x in law.atoms() or ()])
    if not len(points):
        return p, q, 0.0
    spread = np.ptp([law.ppf([0.25, 0.75]) for law in (p, q)])
    spread = spread or np.ptp([law.ppf([1e-9, 1 - 1e-9]) for law in (p, q)]) or 1.0
    width = max(1e-9 * spread, 1e-10 * np.abs(points).max())
    width = float(min(width, np.diff(points).min(initial=np.inf) / 2))
    first, second = (_Smeared(law, width) if law.atoms() else law for law in (p, q))
    return first, second, width
