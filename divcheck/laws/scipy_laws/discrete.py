"""A discrete SciPy law."""

import math
from typing import Any

import numpy as np
from scipy import special, stats

from divcheck import tails
from divcheck.core.samples import Array
from divcheck.laws.base import Interval, LineLaw, elementwise, gathered
from divcheck.laws.composite import Built
from divcheck.laws.scipy_laws.continuous import family_of, parameters_of
from divcheck.laws.scipy_laws.families import COUNTS

_MOST_ATOMS = 1000


class Counts(Built):
    """`frozen`. It can always be sampled, and is a `LineLaw` if its `cdf` is quick everywhere."""

    d = 1

    def __init__(self, frozen: Any) -> None:
        self.frozen, self.family, self.parameters = frozen, family_of(frozen), parameters_of(frozen)
        self._ends = float(frozen.support()[0]), float(frozen.support()[1])
        name = f"scipy.stats.{self.family}" if self.family else type(frozen.dist).__name__
        self._record(name, **self.parameters)
        formula = type(frozen.dist)._cdf is not stats.rv_discrete._cdf
        if formula or self.family == "zipf" or self._ends[1] - self._ends[0] < _MOST_ATOMS:
            self._narrow(_LineCounts)

    def __eq__(self, other: object) -> bool:
        same = isinstance(other, Counts) and (self.family or other.frozen is self.frozen)
        return bool(same) and super().__eq__(other)

    __hash__ = Built.__hash__

    @property
    def tail(self) -> tails.Radial | tails.Sides:
        known: tails.Radial = tails.Unknown()
        if self.family in COUNTS:
            known = COUNTS[self.family](*map(tails.exact, list(self.parameters.values())[:-1]))
        return tails.joined(*(known if math.isinf(end) else tails.Bounded() for end in self._ends))

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        return np.asarray(self.frozen.rvs(size=n, random_state=rng), dtype=float)


class _LineCounts(Counts, LineLaw):
    def support(self) -> Interval:
        return self._ends

    def intervals(self) -> tuple[Interval, ...]:
        return tuple((x, x) for x in self.atoms() or ()) or (self._ends,)

    def atoms(self) -> dict[float, float] | None:
        if hasattr(self.frozen.dist, "xk"):  # A table of values, which need not be whole.
            points, masses = self.frozen.dist.xk + self.parameters["loc"], self.frozen.dist.pk
        elif self._ends[1] - self._ends[0] < _MOST_ATOMS:
            points = np.arange(self._ends[0], self._ends[1] + 1)
            masses = self.frozen.pmf(points)
        else:
            return None
        return gathered(zip(points, masses, strict=True)) if len(points) <= _MOST_ATOMS else None

    def _snapped(self, x: Array) -> Array:
        """The last possible value up to x. Some formulas interpolate, or overflow far out."""
        loc = self.parameters["loc"]
        return (
            x if hasattr(self.frozen.dist, "xk") else loc + np.floor(np.clip(x - loc, -1e18, 1e18))
        )

    @elementwise
    def cdf(self, x: Array) -> Any:
        return 1 - self.sf(x) if self.family == "zipf" else self.frozen.cdf(self._snapped(x))

    @elementwise
    def sf(self, x: Array) -> Any:
        if self.family != "zipf":
            return self.frozen.sf(self._snapped(x))
        a, loc = self.parameters.values()  # SciPy adds up the masses one by one.
        return special.zeta(a, np.maximum(np.floor(x - loc), 0) + 1) / special.zeta(a, 1)

    @elementwise
    def logpdf(self, x: Array) -> Array:
        return np.full(x.shape, -np.inf)
