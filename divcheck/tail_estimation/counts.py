"""Reduce a sample to counts of the points beyond a ladder of distances.

Counts treat ties, rounding, caps and weights alike, and cost the same at any sample size.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from divcheck.core import robust
from divcheck.core.samples import Array

TIE = 1e-6  # Distances this close, relatively, differ by rounding: float32 data count too.
_RANK_RATIO = 1.3  # Each rung has about this many times the points of the one above.
_MOST_OUTLIERS = 3


@dataclass(frozen=True, eq=False)
class Ladder:
    """Descending rungs. Step i runs from rung i + 1 up to rung i.

    Of the points beyond the foot of a step, `ending` stop within it and `passing` go beyond.
    With weights, these are effective numbers.
    """

    rungs: Array
    rows: NDArray[np.int64]  # The number of points beyond each rung,
    shares: Array  # and their share of the whole sample's weight.
    ending: Array
    passing: Array
    capped: int
    outliers: int
    origin: float = 0.0  # How far behind the median the fits measure their distances from.

    @property
    def count(self) -> float:
        """The effective number of points beyond the lowest rung."""
        return float(self.ending[-1] + self.passing[-1])

    @property
    def log_ratios(self) -> Array:
        """ln(r / u) for each rung r, where u is the lowest."""
        logs = np.logaddexp(np.log(self.rungs), np.log(self.origin) if self.origin else -np.inf)
        return np.asarray(logs - logs[-1])

    def top(self, steps: int) -> "Ladder":
        rungs = slice(steps + 1)
        return replace(
            self,
            rungs=self.rungs[rungs],
            rows=self.rows[rungs],
            shares=self.shares[rungs],
            ending=self.ending[:steps],
            passing=self.passing[:steps],
        )


def deviations(points: Array, weights: Array) -> Array:
    """The points less their median. With several columns, each is put on one robust scale."""
    halves = points / 2  # The difference of two finite numbers can overflow.
    centred = halves - robust.medians(halves, weights)
    if points.shape[1] == 1:
        return np.asarray(2 * np.clip(centred, -8e307, 8e307))
    for column in centred.T:
        column /= max(robust.spread(column, weights, 0.9), np.abs(column).max() * 1e-300, 5e-324)
    return np.asarray(centred)


def heavy_columns(signed: Array) -> NDArray[np.bool_]:
    """The columns that may carry the tail. The others would only put a kink in it."""
    sizes = np.abs(signed)
    radii = np.sort(sizes.max(axis=1))[::-1]
    far, farthest = (
        (sizes >= radii[rank] * (1 - TIE)).sum(axis=0) for rank in (int(2 * len(radii) ** 0.5), 2)
    )
    return np.asarray((far >= far.max() - 4 * np.sqrt(far.max())) | (farthest > 0))


def spread_ties(signed: Array, limit: float) -> Array:
    """Spread rounded values below `limit` evenly over the intervals that they stand for.

    Columns rounded to different steps would otherwise interleave into a ragged tail.
    """
    spread = signed.copy()
    for at, column in enumerate(spread.T):
        if len(levels := np.unique(column)) in (1, len(column)):
            continue
        cells = np.searchsorted(levels, column)
        tied = np.flatnonzero((np.bincount(cells)[cells] > 1) & (np.abs(column) < limit))
        tied = tied[np.lexsort(signed[tied].T)]  # So that the order of the rows does not matter.
        padded = np.pad(levels / 2, 1, mode="reflect", reflect_type="odd")
        edges = padded[:-1] + padded[1:]
        lower, upper = edges[cells[tied]], edges[cells[tied] + 1]
        column[tied] = lower + (upper - lower) * np.random.default_rng(at).random(len(tied))
    return spread


def cap(signed: Array) -> float:
    """The least distance at which a column's values pile up on their extreme, as at a limit."""
    least = np.inf
    for column in signed.T:
        for side in (column, -column):
            top = side.max()
            piled = int((side == top).sum())
            if top > 0 and 2 <= piled <= 0.2 * len(side):
                rest = side[side < top]
                if piled >= 2 * (rest == rest.max()).sum() + 1:
                    least = min(least, top)
    return float(least)


def _count_outliers(radii: Array) -> int:
    """How many of the largest distances are too far beyond the rest for any power tail."""
    logs = np.log(radii[: min(40, int((radii > 0).sum()))])
    spacings = -np.diff(logs) * np.arange(1, len(logs))  # Exponential, under a power tail.
    for count in range(_MOST_OUTLIERS, 0, -1):
        rest = spacings[count:]
        if len(rest) >= 10 and np.count_nonzero(rest > TIE) >= len(rest) / 2:
            log_chance = -len(rest) * np.log1p(spacings[count - 1] / rest.sum())
            if log_chance < np.log(1e-5):
                return count
    return 0


def build_ladder(radii: Array, weights: Array, limit: float = np.inf) -> Ladder | None:
    """Count the positive `radii`, all those from `limit` up as "at least this far".

    None if they have no two distinct values. Rungs lie between the observed values, so that a
    rounded value counts as the interval that it stands for.
    """
    order = np.argsort(-radii)
    radii, weights = np.clip(radii[order], 0, limit), weights[order]
    splits = np.flatnonzero(radii[1:] < radii[:-1] * (1 - TIE)) + 1  # Points beyond each gap.
    if len(splits) == 0:
        return None
    capped = int(splits[0]) if radii[0] == limit else 0
    outliers = 0 if capped else _count_outliers(radii)
    wanted = _RANK_RATIO ** np.arange(np.log(len(radii)) / np.log(_RANK_RATIO) + 1)
    wanted = np.maximum(wanted, outliers + 1 if outliers else 1)
    at = np.unique(np.minimum(np.searchsorted(splits, np.round(wanted)), len(splits) - 1))
    rows = splits[at]
    above, below = radii[rows - 1], radii[rows]
    ties = np.diff(splits, prepend=0, append=len(radii)) > 1
    rounded = ties[at] | ties[at + 1] | (below == 0)
    rungs = np.where(rounded, above / 2 + below / 2, np.sqrt(above) * np.sqrt(below))
    if not capped:  # That nothing lies beyond the farthest point is evidence too.
        farthest = float(radii[outliers])
        beyond = min(farthest * (farthest / float(rungs[0])), 1.7e308)
        rungs, rows = np.insert(rungs, 0, beyond), np.insert(rows, 0, outliers)
    mass, square = (np.cumsum(np.insert(w, 0, 0))[rows] for w in (weights, weights**2))
    # Kish's effective number of points, per unit of weight, among those that reach each step.
    density = mass[1:] / np.maximum(square[1:], 1e-300)
    ending, passing = np.diff(mass) * density, mass[:-1] * density
    return Ladder(rungs, rows, mass, ending, passing, capped, outliers)
