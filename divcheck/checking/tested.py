"""Run the test, and tell the clues that stand alone from those that another fault explains."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from divcheck.checking.options import CheckOptions
from divcheck.checking.pair import Pair
from divcheck.checking.serial import WAVES
from divcheck.checking.views.cells import hard_edges, normal_scores
from divcheck.checking.views.deals import Deals
from divcheck.checking.views.evidence import Clue, Look, PermutationTest, weigh
from divcheck.checking.views.farthest import farthest_looks
from divcheck.checking.views.independent import Views
from divcheck.checking.views.series import SeriesViews
from divcheck.core.robust import quantile, spread
from divcheck.core.samples import Array
from divcheck.core.threads import in_threads

# Beyond both limits, more rows of the larger sample would cost time and add under 2% of precision.
_LOPSIDED, _MANY_ROWS = 50, 200_000
_SECOND_PAIRS = 100  # Beside wrong margins, only so many of the strongest pairs are confirmed.
_CLEAR = 3.0  # The deviate that a tail must keep once both bodies are aligned.


class Tested(NamedTuple):
    """`standing` keeps the clues that remain once the faults of simpler views are taken out."""

    test: PermutationTest
    standing: Callable[[Sequence[Clue]], list[Clue]]


@dataclass(frozen=True, eq=False)
class _SecondLook:
    views: Views
    test: PermutationTest
    level: float

    def _each_sample(
        self, change: Callable[[Array], Array], values: Array, kind: type = float
    ) -> Array:
        changed: Array = np.empty(values.shape, kind)
        is_data = self.views.deals.is_data
        changed[is_data], changed[~is_data] = change(values[is_data]), change(values[~is_data])
        return changed

    def _tails(self, column: int) -> list[Clue]:
        def aligned(values: Array) -> Array:
            some = slice(None, None, len(values) // 100_000 + 1)
            offsets = values / 2 - quantile(values[some], None, 0.5) / 2
            with np.errstate(over="ignore"):
                return np.asarray(offsets / spread(offsets[some], level=0.6)).clip(-1e300, 1e300)

        values = self._each_sample(aligned, self.views.deals.points[:, column])
        found = [clue for clue, _ in self.views.of_column(values, column).looks]
        return [clue for clue in found if clue.view == "tail" and abs(clue.z) >= _CLEAR]

    @cached_property
    def _own_scores(self) -> Array:
        points = self.views.deals.points[:, : self.views.d]
        return self._each_sample(
            lambda rows: normal_scores(rows, self.views.jobs), points, np.float32
        )

    def standing(self, clues: Sequence[Clue]) -> list[Clue]:
        single = sorted({c.columns[0] for c in clues if c.view == "tail" and len(c.columns) == 1})
        again_far = in_threads(lambda k: self._tails(single[k]), len(single), self.views.jobs)
        tails = {(c.columns, c.side, c.z > 0) for each in again_far for c in each}
        wrong = {k for clue in clues if clue.view in ("body", "tail") for k in clue.columns}
        if self.test.block_length > 1:  # A series' pairs are on their own ranks from the start.
            wrong = set()
        doubted = [c for c in clues if c.view == "dependence" and wrong & set(c.columns)]
        kept = set()
        if doubted:
            everything = any(len(clue.columns) > 2 for clue in doubted)
            pairs = dict.fromkeys(c.columns for c in (*doubted, *self.test.clues * everything))
            chosen = [(p[0], p[1]) for p in pairs if len(p) == 2][:_SECOND_PAIRS]
            again = (clue for clue, _ in self.views.of_pairs(self._own_scores, chosen))
            kept = {
                (clue.columns, clue.family)
                for clue in again
                if self.test.adjusted_p(clue) <= self.level
            }
        bodies = {k for clue in clues if clue.view == "body" for k in clue.columns}

        def stands(clue: Clue) -> bool:
            if clue.view == "tail":
                is_aligned = (clue.columns, clue.side, clue.z > 0) in tails
                if clue.family in ("tails", "farthest"):
                    return is_aligned or bodies.isdisjoint(clue.columns)
                # A series' shapes are free of location and scale from the start.
                return clue.kind in ("shape", "skew") or (is_aligned and clue.kind != "reach")
            is_doubted = clue.view == "dependence" and wrong & set(clue.columns)
            return not is_doubted or (clue.columns, clue.family) in kept

        return [clue for clue in clues if stands(clue)]


def _farthest(pair: Pair, y: Array, count: int, rng: np.random.Generator) -> list[Look]:
    if (law := pair.x.line_law) is None:
        return []
    edges = hard_edges(np.sort(np.r_[pair.x.points[:, 0], y[:, 0]]))
    return list(farthest_looks(law, y[:, 0], pair.resolutions[0], edges, count, rng))


def run_test(pair: Pair, options: CheckOptions) -> Tested:
    """Test whether model and data share one law."""
    rng, count = np.random.default_rng([options.seed, 1]), options.deals
    sides = [side.unweighted(rng) for side in (pair.x, pair.y)]
    fewer = min(len(side.points) for side in sides)
    is_series = bool(options.time_series) or any(side.dependent for side in sides)
    if pair.d > 1 or is_series:
        sides = [side.at_most(max(_LOPSIDED * fewer, _MANY_ROWS), rng) for side in sides]
    x, y = (side.points for side in sides)
    sizes = len(x), len(y)
    views = Views(Deals.pool(x, y, count, rng), pair.d, options.seed, options.jobs)
    looks, length = views.all(pairwise=not is_series), 1
    if is_series:
        dependent = sides[0].dependent, sides[1].dependent or bool(options.time_series)
        series = SeriesViews(x, y, pair.d, dependent, SeriesViews.draws(count, rng))
        looks = chain(series.all(), series.gross(looks))
        length = min(size for size, flag in zip(sizes, dependent, strict=True) if flag) // WAVES
    test = weigh(chain(looks, _farthest(pair, y, count, rng)), count, sizes, length)
    return Tested(test, _SecondLook(views, test, options.level).standing)
