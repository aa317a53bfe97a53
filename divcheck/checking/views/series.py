"""The views of rows that depend on their neighbours, where no deal is as likely as the true one.

Each statistic is divided by a standard error from the slow waves of its series, and the joint law
of all is taken to be normal. Three things give power against a wrong tail. The errors are those
that the series would have with the model's margins. A tail is measured against the body and the
other tail, which calm and wild spells stretch alike. And quantiles are compared, whose errors are
far less skewed than those of counts. The level is approximate; benchmarks/power.py measures it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr

from divcheck.checking.serial import (
    WAVES,
    clustering,
    has_spells,
    slow_waves,
    widening,
    worst_widening,
)
from divcheck.checking.views import pairs
from divcheck.checking.views.cells import hard_edges, levels_of, normal_scores
from divcheck.checking.views.evidence import Clue, End, Look, look
from divcheck.core.robust import spread
from divcheck.core.samples import Array

_JOINT_WAVES = 200  # Enough to show how the statistics move together.
_PAIR_ROWS = 20_000
_LEAST_SPELLS = 25
_UNSURE = 2.5  # A widening from a few waves may be this far below the truth.
# For each kind of statistic: how many waves give its error, and factors on it where extremes
# come in spells and the series is the wilder side or the calmer. One that met no wild spell also
# hides how wild a spell can be. benchmarks/power_series.py says on which processes they were set.
_KINDS = {
    "location": (WAVES, 1.0, 1.0),
    "spread": (WAVES, 1.2, 1.4),
    "reach": (WAVES, 1.3, 1.9),
    "shape": (2 * WAVES, 1.15, 2.4),
    "skew": (3 * WAVES, 1.05, 1.05),
    "pair": (2 * WAVES, 1.3, 1.3),
}
_BODY = (2, 1)


class _Statistic(NamedTuple):
    """The logarithm of the gap between the means of two bands, less that of another gap."""

    clue: Clue
    gap: tuple[int, int]
    against: tuple[int, int] | None = None


def _bands(rows: int) -> Array:
    """Ranges of levels: the middle, then on the left and right its flank, a near and a far tail."""
    last, far = 1.5 / rows, max(0.01, 6 / rows)
    left = [(0.1, 0.35), (last, max(0.04, far)), (last, far)]
    return np.array([(0.35, 0.65), *(b for lo, hi in left for b in ((lo, hi), (1 - hi, 1 - lo)))])


def _statistics(column: int, edges: tuple[bool, bool]) -> list[_Statistic]:
    def tail(side: End | None, kind: str) -> Clue:
        return Clue("centre" if kind == "reach" else "tail", "tail", (column,), side, kind)

    found = [
        _Statistic(Clue("centre", "body", (column,), kind="spread"), _BODY),
        _Statistic(Clue("centre", "body", (column,), kind="skew"), (2, 0), (0, 1)),
    ]
    for left, right in ((3, 4), (5, 6)):
        sides: list[tuple[End | None, tuple[int, int]]] = [
            ("left", (0, left)),
            ("right", (right, 0)),
        ]
        sides = [each for each, is_edge in zip(sides, edges, strict=True) if not is_edge]
        found += [_Statistic(tail(side, "reach"), gap) for side, gap in sides if left == 3]
        found += [_Statistic(tail(side, "shape"), gap, _BODY) for side, gap in sides]
        if len(sides) == 2:
            found.append(_Statistic(tail(None, "shape"), (right, left), _BODY))
            found.append(_Statistic(tail("right", "skew"), (right, 0), (0, left)))
    return found


def _band_means(ordered: Array, bands: Array) -> Array:
    first, last = np.round(bands * len(ordered)).astype(np.intp).T
    return np.array([ordered[a : max(b, a + 1)].mean() for a, b in zip(first, last, strict=True)])


def _values(means: Array, statistics: list[_Statistic]) -> tuple[Array, Array]:
    """The location and the statistics, with their derivatives in the means of the bands."""
    unit = np.eye(len(means))

    def gap(high: int, low: int) -> Array:
        width = means[high] - means[low] + 0.02  # Bands may tie; the unit is a robust scale.
        return np.asarray(np.r_[np.log(width), (unit[high] - unit[low]) / width])

    rows = [gap(*each.gap) - (gap(*each.against) if each.against else 0) for each in statistics]
    table = np.array([np.r_[means[0], unit[0]], *rows])
    return table[:, 0], table[:, 1:]


@dataclass(frozen=True, eq=False)
class SeriesViews:
    """`x` and `y` hold `d` columns and then their sums. `dependent` says which is a series."""

    x: Array
    y: Array
    d: int
    dependent: tuple[bool, bool]
    normals: Array  # (2 * _JOINT_WAVES, deals): the draws that all statistics share.

    @staticmethod
    def draws(count: int, rng: np.random.Generator) -> Array:
        return rng.standard_normal((2 * _JOINT_WAVES, count))

    def all(self) -> Iterator[Look]:
        for column in range(self.x.shape[1]):
            yield from self._of_column(column)
        if self.d > 1:
            x, y = (normal_scores(rows[-_PAIR_ROWS:, : self.d]) for rows in (self.x, self.y))
            pooled = np.asfortranarray(np.vstack([x, y]))
            for pair in pairs.choose_pairs(pooled):
                yield from self._of_pair(pooled, len(x), pair)

    def gross(self, looks: Iterable[Look]) -> Iterator[Look]:
        """Of the `looks` for independent rows, those that add to the series' own, toned down.

        Any fault shows if it is gross, and a tail in full if its extremes come one at a time.
        """
        series = [rows for rows, flag in zip((self.x, self.y), self.dependent, strict=True) if flag]
        columns = range(self.x.shape[1])
        worst = [max(worst_widening(rows[:, k]) for rows in series) for k in columns]
        for clue, values in looks:
            if clue.family in ("interval", "waves", "envelope") or clue.kind == "edge":
                factor = _UNSURE * max(worst[k] for k in clue.columns)
                clue = clue._replace(family="gross")
            elif clue.family == "tail" and clue.side:
                way = 1 if clue.side == "right" else -1
                levels = [levels_of(way * rows[:, clue.columns[0]]) for rows in series]
                if any(map(has_spells, levels)):
                    continue
                factor = max(widening(each > 0.95, 50) for each in levels)
            else:
                continue
            z = clue.z / np.sqrt(factor)
            yield clue._replace(z=float(z)), np.r_[abs(z), values[1:]]

    def _deviates(
        self, gaps: Array, influences: list[Array], kinds: list[str], spells: list[float]
    ) -> Array:
        """(statistics, deals) deviates of data minus model, from each row's influence on them."""
        variances, unsure, directions = np.full(len(gaps), 1e-12), np.zeros(len(gaps)), []
        table = np.array([_KINDS[kind] for kind in kinds])
        counts, wild, calm = table[:, 0], table[:, 1], table[:, 2]
        sides = zip((1, -1), influences, self.dependent, spells, strict=True)
        for way, rows, dependent, spell in sides:
            waves = np.zeros((len(gaps), _JOINT_WAVES))
            found = slow_waves(rows, _JOINT_WAVES)
            waves[:, : found.shape[1]] = found / np.sqrt(rows.shape[1])
            variance = rows.var(axis=1) / rows.shape[1]
            if dependent:
                slow = np.arange(_JOINT_WAVES) < counts[:, None]
                variance = np.maximum(variance, np.sum(slow * waves**2, axis=1) / counts)
                # A memory that is long beside the series is underestimated by any number of waves.
                variance *= max(_LEAST_SPELLS * np.max(variance / (rows.var(axis=1) + 1e-30)), 1)
                variance *= (1 + spell * (np.where(gaps * way > 0, calm, wild) - 1)) ** 2
                unsure += variance**2 / counts
            variances += variance
            lengths = np.maximum(np.linalg.norm(waves, axis=1), 1e-150)
            directions.append(waves * (np.sqrt(variance) / lengths)[:, None])
        freedom = (variances**2 / np.maximum(unsure, 1e-300)).clip(max=1e6)  # Satterthwaite's.
        tails = stdtr(freedom, -np.abs(gaps) / np.sqrt(variances)).clip(1e-300)
        null = np.hstack(directions) @ self.normals / np.sqrt(variances)[:, None]
        return np.column_stack([-ndtri(tails) * np.sign(gaps), null])

    def _of_column(self, column: int) -> Iterator[Look]:
        x, y = self.x[:, column] / 2, self.y[:, column] / 2
        pooled = np.sort(np.r_[x, y])
        if pooled[0] == pooled[-1]:
            return
        centre = pooled[len(pooled) // 2]
        with np.errstate(over="ignore"):
            x, y = (((v - centre) / spread(pooled - centre)).clip(-1e50, 1e50) for v in (x, y))
        rows, model = min(len(x), len(y)), np.sort(x)
        bands, statistics = _bands(rows), _statistics(column, hard_edges(pooled))
        ours, slopes = _values(_band_means(model, bands), statistics)
        theirs, _ = _values(_band_means(np.sort(y), bands), statistics)

        def quantiles(levels: Array) -> Array:
            return np.asarray(model[(levels * len(model)).astype(np.intp).clip(0, len(model) - 1)])

        # A band on an atom still moves when the atom's edge strays into it.
        stray = 3 * np.sqrt(bands * (1 - bands) / rows) * [-1, 1]
        ends = quantiles(bands + stray * (np.diff(quantiles(bands)) == 0))
        weights = slopes / np.diff(bands).T
        influences = [weights @ v.clip(*ends.T[:, :, None]) for v in (x, quantiles(levels_of(y)))]
        clues = [Clue("centre", "body", (column,), kind="location"), *(s.clue for s in statistics)]
        spells = [
            clustering(v) if flag else 0 for v, flag in zip((x, y), self.dependent, strict=True)
        ]
        z = self._deviates(theirs - ours, influences, [clue.kind for clue in clues], spells)
        # Of two unequal sides, the one to blame is that whose reach is farther from the model's.
        misses = {
            c.side: abs(g) for c, g in zip(clues, theirs - ours, strict=True) if c.kind == "reach"
        }
        for clue, each in zip(clues, z, strict=True):
            is_left = clue.kind == "skew" and clue.side and misses["left"] > misses["right"]
            yield (
                look(clue._replace(side="left"), -each[None]) if is_left else look(clue, each[None])
            )

    def _of_pair(self, pooled: Array, split: int, pair: tuple[int, int]) -> Iterator[Look]:
        # Deep corners fill in a spell or two, so only the widest is read.
        scores, kinds = pairs.residual_scores(pooled[:, pair[0]], pooled[:, pair[1]], [0.2])
        x, y = scores[:, :split], scores[:, split:]
        z = self._deviates(y.mean(axis=1) - x.mean(axis=1), [x, y], ["pair"] * len(kinds), [1, 1])
        yield from pairs.looks_of(pair, z, kinds)
