"""All the views of two samples of independent rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from divcheck.checking.views import margins, pairs
from divcheck.checking.views.cells import normal_scores
from divcheck.checking.views.deals import Deals
from divcheck.checking.views.envelope import envelope_looks
from divcheck.checking.views.evidence import Look
from divcheck.core.samples import Array
from divcheck.core.threads import in_threads

_PAIR_VALUES = 4_000_000  # Rows times pairs,
_LEAST_PAIR_ROWS = 20_000  # but never fewer rows than this.
_ENVELOPE_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class Views:
    """The first `d` columns of the pooled rows are the samples' own, and the rest combine them."""

    deals: Deals
    d: int
    seed: int
    jobs: int | None

    def all(self, pairwise: bool = True) -> Iterator[Look]:
        yield from self.of_margins()
        if self.d > 1:
            scores = normal_scores(self.deals.points[:, : self.d], self.jobs)
            yield from self.of_pairs(scores, pairs.choose_pairs(scores) if pairwise else [])
            sampled, rng = self.deals.sampled(_ENVELOPE_ROWS), np.random.default_rng([self.seed, 6])
            points = self.deals.points[sampled.rows, : self.d]
            yield from envelope_looks(points, scores[sampled.rows], sampled, self.deals, rng)

    def of_column(self, values: Array, column: int) -> margins.ColumnLooks:
        fewer = min(self.deals.share, 1 - self.deals.share) * len(values)
        parts = 32 if fewer < 200 or self.d > 100 else 64 if fewer < 2_000 or self.d > 10 else 128
        return margins.column_looks(values, column, self.deals, parts)

    def of_margins(self) -> Iterator[Look]:
        points, shared = self.deals.points, np.zeros(1)
        found = in_threads(lambda k: self.of_column(points[:, k], k), points.shape[1], self.jobs)
        for column, each in enumerate(found):
            yield from each.looks
            shared = shared + each.shared * (column < self.d)
        if self.d > 1:
            yield from margins.shared_looks(shared, tuple(range(self.d)), self.deals)

    def of_pairs(self, scores: Array, chosen: Sequence[tuple[int, int]]) -> Iterator[Look]:
        count = min(self.d * (self.d - 1) // 2, pairs.MOST_PAIRS)
        sampled = self.deals.sampled(max(_PAIR_VALUES // count, _LEAST_PAIR_ROWS))
        used, wavy, shared = scores.T[:, sampled.rows].copy().T, pairs.has_waves(count), np.zeros(1)

        def one(k: int) -> pairs.PairLooks:
            return pairs.pair_looks(used, chosen[k], sampled, self.deals, wavy)

        for each in in_threads(one, len(chosen), self.jobs):
            yield from each.looks
            shared = shared + each.shared
        if len(chosen) > 1:
            yield pairs.shared_look(shared, tuple(range(self.d)), self.deals)
