"""What samples are scored against: a law, or held-out data."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, gammaincinv

from divcheck.core.robust import fit_scaling, radii
from divcheck.core.samples import Array
from divcheck.laws import IsotropicLaw, as_law, is_law
from divcheck.scores.measures import LEVELS, empirical_survival
from divcheck.table import Table, as_tables

_STAND_IN = 1_000_000  # Draws that stand in for a law whose radius has no formula.
_FRESH = 20_000
_LEAST_BEYOND = 2  # Held-out points beyond a level, for its quantile to mean something.


@dataclass(frozen=True, kw_only=True, eq=False)
class Reference:
    """Points of the truth, centred and scaled, and the law behind them if it is known."""

    points: Array
    centre: Array
    scales: Array
    law: Any = None
    radius: Any = None  # The law of the radius, where there is a formula.

    @property
    def size(self) -> int | None:
        return len(self.points) if self.law is None else None

    @cached_property
    def _ordered(self) -> Array:
        return np.sort(radii(self.points))

    def survival(self, at: Array) -> Array:
        if self.radius is None:
            return empirical_survival(self._ordered, at)
        return np.asarray(self.radius.sf(at))

    def quantile(self, levels: Array) -> Array:
        if self.radius is None:
            ranks = np.arange(len(self._ordered))
            return np.asarray(np.interp(levels * ranks[-1], ranks, self._ordered))
        return np.asarray(self.radius.isf(1 - levels))

    def levels(self) -> tuple[float, ...]:
        """The levels of the TQE at which this reference has a usable quantile."""
        return tuple(
            level
            for level in LEVELS
            if round((1 - level) * len(self.points), 6) >= _LEAST_BEYOND
            and self.quantile(np.array(level)) > 0
        )

    def rehearsal(self, n: int, rng: np.random.Generator) -> tuple[Array, Self]:
        """An exact sampler's n points, and a reference to score them against.

        Held-out data are noisy too, so both sides are then resampled from them.
        """
        if self.law is not None:
            return (self.law.sample(n, rng=rng) - self.centre) / self.scales, self
        sample, other = (rng.choice(self.points, size) for size in (n, len(self.points)))
        return sample, replace(self, points=other)

    def runaway_p(self, lengths: Array) -> float:
        """The chance that an exact sampler's largest radius is at least the largest of these."""
        largest, n = lengths.max(), len(lengths)
        if self.radius is None:
            return _extrapolated_p(self._ordered, largest, n)
        beyond = float(self.survival(largest))
        return 1.0 if beyond >= 1 else -math.expm1(n * math.log1p(-beyond))


def _extrapolated_p(ordered: Array, largest: float, n: int) -> float:
    """The runaway p-value under a power tail above the sqrt(m) largest of m radii.

    It is averaged over the uncertainty of Hill's index and of the mass above the threshold.
    """
    m = len(ordered)
    k = min(math.isqrt(m), int(np.count_nonzero(ordered)) - 1)
    grid = (np.arange(200) + 0.5) / 200
    if k < 1 or largest <= ordered[-k - 1]:
        above = m - np.searchsorted(ordered, largest)
        beyond = betaincinv(above + 0.5, m - above + 0.5, grid)
    else:
        spread = max(np.log(ordered[-k:] / ordered[-k - 1]).sum(), 1e-12)
        indices = gammaincinv(k, grid)[:, None] / spread
        beyond = betaincinv(k + 1, m - k, grid) * (largest / ordered[-k - 1]) ** -indices
    return float(np.mean(-np.expm1(n * np.log1p(-np.minimum(beyond, 1 - 1e-16)))))


def as_reference(
    samples: ArrayLike | Table,
    reference: Any,
    training: ArrayLike | Table | None,
    standardise: bool | None,
    rng: np.random.Generator,
) -> tuple[Reference, Array, Array | None]:
    """The reference, and the samples and training points in its coordinates."""
    given = {
        "samples": samples,
        "reference": None if is_law(reference) else reference,
        "training": training,
    }
    given = {name: value for name, value in given.items() if value is not None}
    tables = dict(zip(given, as_tables(given), strict=True))
    for name, table in tables.items():
        if table.weights is not None:
            raise ValueError(f"Scores take unweighted points, but {name} has weights.")
    if is_law(reference):
        truth = _of_law(as_law(reference), tables["samples"].points.shape[1], standardise, rng)
    elif reference is None:
        raise ValueError("reference must be a law or held-out points, got None.")
    else:
        truth = _of_points(tables["reference"].points, standardise is not False)
    placed = {name: (table.points - truth.centre) / truth.scales for name, table in tables.items()}
    return truth, placed["samples"], placed.get("training")


def _of_law(law: Any, d: int, standardise: bool | None, rng: np.random.Generator) -> Reference:
    if law.d != d:
        raise ValueError(f"The samples have {d} columns, but the law has dimension {law.d}.")
    if standardise or not isinstance(law, IsotropicLaw):
        return replace(_of_points(law.sample(_STAND_IN, rng=rng), bool(standardise)), law=law)
    centre = np.asarray(law.centre, dtype=float)
    points = law.sample(_FRESH, rng=rng) - centre
    return Reference(points=points, centre=centre, scales=np.ones(d), law=law, radius=law.radius)


def _of_points(points: Array, standardise: bool) -> Reference:
    scaling = fit_scaling(points, rescale=standardise)
    return Reference(points=scaling.apply(points), centre=scaling.centre, scales=scaling.scale)
