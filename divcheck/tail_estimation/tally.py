"""A sample on the line as its distinct values, so that rows, counts and weights are one case."""

from typing import NamedTuple

import numpy as np

from divcheck.core.samples import Array
from divcheck.tail_estimation.clustering import design_effect

TIE = 1e-6  # Distances this close, relatively, differ by rounding: float32 data count too.
_FEWEST_KEPT = 5000


class Tally(NamedTuple):
    """Descending values. Each has its number of rows, their weight and their squared weights.

    Where extremes come in runs, the squares are raised so that they count as fewer points.
    """

    values: Array
    rows: Array
    mass: Array
    square: Array

    @classmethod
    def of(cls, values: Array, weights: Array | None = None, counts: bool = False) -> "Tally":
        if weights is None:  # Sorting values is several times quicker than ranking them.
            ordered = np.sort(values)[::-1]
            starts = _starts(ordered[1:] < ordered[:-1])
            rows = np.diff(starts, append=len(values)).astype(float)
            return cls(ordered[starts], rows, rows, rows * design_effect(values))
        order = np.argsort(-values)
        weights = weights[order]
        parts = (weights,) * 3 if counts else (np.ones(len(values)), weights, weights**2)
        return cls(values[order], *parts).merged(0)

    def take(self, at: slice | np.ndarray) -> "Tally":
        return Tally(*(part[at] for part in self))

    def merged(self, tolerance: float) -> "Tally":
        """Join neighbours that differ by at most this share of their size."""
        apart = self.values[1:] < self.values[:-1] * (1 - tolerance)
        if apart.all():
            return self
        starts = _starts(apart)
        return Tally(self.values[starts], *(np.add.reduceat(part, starts) for part in self[1:]))

    def quantiles(self, *levels: float) -> Array:
        """As `core.robust.quantile`, without sorting again."""
        below = np.cumsum(self.mass[::-1])
        at = np.searchsorted(below, np.outer(levels, [1 - 1e-9, 1 + 1e-9]) * below[-1])
        return np.asarray((self.values[::-1][np.minimum(at, len(below) - 1)] / 2).sum(axis=1))

    def beyond(self, centre: float, sign: int, share: float) -> "Tally":
        """The distances from `centre` of the values above it (sign 1) or below it (-1).

        Past the outer `share` of the sample only the total matters, and the rest become one.
        """
        outward = self.take(slice(None, None, sign))
        count = np.count_nonzero(outward.values > centre if sign > 0 else outward.values < centre)
        side = outward.take(slice(count))
        kept = max(
            _FEWEST_KEPT,
            *(np.searchsorted(np.cumsum(side[k]), share * self[k].sum()) for k in (1, 2)),
        )
        if kept + 1 < count:
            totals = (np.append(part[:kept], part[kept:].sum()) for part in side[1:])
            side = Tally(side.values[: kept + 1], *totals)
        halves = np.abs(side.values / 2 - centre / 2)  # The plain difference can overflow.
        return side._replace(values=np.clip(2 * np.minimum(halves, 8e307), 5e-324, None))


def _starts(apart: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.append(True, apart))
