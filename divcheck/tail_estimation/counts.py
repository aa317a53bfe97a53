"""Reduce distances to counts of the points beyond a ladder of them.

Counts treat ties, rounding, limits and weights alike, and cost the same at any sample size.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import pdtrc

from divcheck.core.samples import Array
from divcheck.tail_estimation.tally import TIE, Tally
from divcheck.tail_estimation.tuning import TUNED


@dataclass(frozen=True, eq=False)
class Ladder:
    """Descending rungs. Step i runs from rung i + 1 up to rung i.

    Of the points beyond the foot of a step, `ending` stop within it and `passing` go beyond.
    With weights, these are effective numbers. Points at a limit pass the step that ends there,
    and are not seen again: this is a life table.
    """

    rungs: Array
    rows: Array  # The number of points beyond each rung,
    shares: Array  # and their share of the whole sample's weight.
    ending: Array
    passing: Array
    outliers: int
    origin: float = 0.0  # How far behind the median the fits measure their distances from.

    @property
    def count(self) -> float:
        """The effective number of points beyond the lowest rung."""
        return float(self.ending[-1] + self.passing[-1])

    @property
    def observed(self) -> float:
        """How many of those are seen in full, and not cut off at a limit."""
        return float(self.ending.sum())

    @cached_property
    def perfect(self) -> float:
        """The log-likelihood of the counts if each step has a hazard of its own."""
        counts = np.stack([self.ending, self.passing])
        return float((counts * np.log(np.where(counts > 0, counts / counts.sum(axis=0), 1))).sum())

    @cached_property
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


def tail_share(count: float) -> float:
    """The most of a sample that may be called its tail. It shrinks so that bias does."""
    most, scale = TUNED.tail_share
    return min(most, scale / math.sqrt(count))


@dataclass(frozen=True, eq=False)
class Distances:
    """Positive distances, which are part of a sample with `count` rows and this total `mass`."""

    tally: Tally
    count: float
    mass: float
    origin: float = 0.0
    floored: bool = False  # Whether the sample starts at a floor, `origin` behind the median.

    @property
    def tail_share(self) -> float:
        return tail_share(self.count)

    def spikes(self) -> list[int]:
        """Places in the tally of the values that may be limits, the largest share first."""
        rows = self.tally.rows
        reaching, padded = np.cumsum(rows), np.pad(rows, 1)
        peaks = (rows > 2 * np.maximum(padded[:-2], padded[2:])) & (rows > 2)
        peaks &= reaching - rows <= self.tail_share * self.count
        found = np.flatnonzero(peaks)[: 10 * TUNED.most_limits]
        found = found[np.array([self._stands_out(at) for at in found], dtype=bool)]
        if len(found) > TUNED.most_limits:  # People have rounded, and a limit must top their heaps.
            heaps = np.pad(rows[found], 1)
            found = found[rows[found] > TUNED.above_heaps * np.maximum(heaps[:-2], heaps[2:])]
        shares = {int(at): rows[at] / reaching[at] for at in found}
        large = (at for at in shares if shares[at] >= TUNED.least_at_limit)
        return sorted(large, key=lambda at: -shares[at])

    @property
    def piled(self) -> bool:
        """Whether the farthest value is repeated as at a cap."""
        rows = self.tally.rows
        below = rows[1] if len(rows) > 1 else self.count - rows[0]
        return bool(2 * below < rows[0] <= TUNED.most_at_cap * self.count) or self._stands_out(0)

    def _stands_out(self, at: int) -> bool:
        """Whether more rows share this value than the rounding of its neighbours explains."""
        reach = TUNED.spike_neighbours
        first = max(at - reach, 0)
        values, rows = (part[first : at + reach + 1] for part in self.tally[:2])
        count, others = rows[at - first], np.delete(rows, at - first)
        adjacent = others[max(at - first - 1, 0) : at - first + 1]
        if len(others) < reach or count <= 2 * adjacent.max():
            return False
        chance = others.sum() * (np.min(-np.diff(values)) / (values[0] - values[-1]))
        return bool(pdtrc(count - 1, chance) < TUNED.spike_chance * -np.expm1(-chance))

    def ladder(self, stops: Sequence[int] = (), limits: Sequence[int] = ()) -> Ladder:
        """Rungs lie between the values, so that a rounded one counts as its whole interval.

        There is also a rung just below each value in `stops`. The rows at those in `limits`
        count as "at least this far".
        """
        radii, rows, mass, square = self.tally
        reaching = np.cumsum(rows)
        outliers = 0 if 0 in limits else _count_outliers(self.tally)
        wanted = TUNED.rank_ratio ** np.arange(math.log(self.count, TUNED.rank_ratio) + 1)
        # A sample that is all on one side has no value below its last.
        last = len(radii) - 1 - int(reaching[-1] == self.count and len(radii) > 1)
        at = np.searchsorted(reaching, np.maximum(np.round(wanted), outliers + 1))
        at = np.unique(np.r_[np.minimum(at, last), stops].astype(int))
        under = np.minimum(at + 1, len(radii) - 1)
        above, below = radii[at], np.where(under > at, radii[under], 0)
        rounded = (rows[at] > 1) | (rows[under] > 1) | (below == 0)
        rungs = np.where(rounded, below + (above - below) / 2, np.sqrt(above) * np.sqrt(below))
        for limit in limits:  # It is known exactly, or as well as the values below it are.
            gaps = -np.diff(np.append(radii[limit : limit + TUNED.spike_neighbours], 0))
            rungs[at == limit] = radii[limit] - gaps.min() / 2
        rungs = np.maximum(rungs, 5e-324)
        first = int(np.searchsorted(reaching, outliers, side="right"))
        if 0 not in limits:  # That nothing lies beyond the farthest point is evidence too.
            beyond = min(float(radii[first]) * (float(radii[first]) / float(rungs[0])), 1.7e308)
            rungs, at = np.insert(rungs, 0, beyond), np.insert(at, 0, first - 1)
        gone = np.isin(at, limits)[1:]
        weight, squares = (np.append(np.cumsum(part), 0)[at] for part in (mass, square))
        held, held_squares = (
            np.where(gone, np.append(np.cumsum(part), 0)[at[1:] - 1], total[1:])
            for part, total in ((mass, weight), (square, squares))
        )
        # Kish's effective number of points, per unit of weight, among those that reach each step.
        density = held / np.maximum(held_squares, 1e-300)
        ending, passing = np.maximum(held - weight[:-1], 0) * density, weight[:-1] * density
        beyond_rungs = np.where(at < 0, 0, reaching[at])
        return Ladder(
            rungs, beyond_rungs, weight / self.mass, ending, passing, outliers, self.origin
        )


def _count_outliers(tally: Tally) -> int:
    """How many of the largest distances are too far beyond the rest for any power tail."""
    window = TUNED.outlier_window
    repeats = np.minimum(tally.rows[:window], window).astype(int)
    logs = np.log(np.repeat(tally.values[:window], repeats)[:window])
    spacings = -np.diff(logs) * np.arange(1, len(logs))  # Exponential, under a power tail.
    for count in range(TUNED.most_outliers, 0, -1):
        rest = spacings[count:]
        if len(rest) >= 10 and np.count_nonzero(rest > TIE) >= len(rest) / 2:
            log_chance = -len(rest) * np.log1p(spacings[count - 1] / rest.sum())
            if log_chance < np.log(TUNED.outlier_chance):
                return count
    return 0
