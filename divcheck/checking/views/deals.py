"""The ways to deal the pooled rows out again, as one matrix.

A score depends on the pooled rows only, so its sum over the data in every deal is one product.
Large samples are dealt in random bundles of equal size. Bundles of independent rows are as
exchangeable as the rows, so the test stays exact and keeps every row at the cost of a small one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from divcheck.core.samples import Array

Integers = NDArray[np.intp]

_BUNDLES = 500  # The smaller sample has at least this many, where it has the rows.
_CHUNK = 8_192  # Rows whose scores fit in the cache.
_DENSE_UNITS, _DENSE_ENTRIES = 8_000, 20_000_000


@dataclass(frozen=True, eq=False)
class Sampled:
    """Some of the pooled rows, for scores that would cost too much on all. `sizes` are by unit."""

    rows: Integers
    sizes: Integers
    blocks: list[tuple[slice, Any]]

    def sums(self, scores: Callable[[slice], Any]) -> Array:
        """(units, k) centred sums of the (rows, k) `scores` of each slice of these rows."""
        sums = np.vstack([summing @ scores(rows) for rows, summing in self.blocks])
        means = sums.sum(axis=0, dtype=float) / len(self.rows)
        return np.asarray(sums - np.outer(self.sizes.astype(np.float32), means.astype(np.float32)))


@dataclass(frozen=True, eq=False)
class Deals:
    """`points` are the pooled rows, unit by unit. A unit is a bundle or a row left over.

    Row 0 of `chosen` marks the units of the smaller sample, and each other row a random deal.
    """

    points: Array
    is_data: NDArray[np.bool_]
    sizes: Integers
    chosen: Any
    chances: Array  # Of each unit to be chosen.
    sign: int  # 1 if the data are the smaller sample, and otherwise -1.

    @classmethod
    def pool(cls, x: Array, y: Array, count: int, rng: np.random.Generator) -> Self:
        sign = 1 if len(y) <= len(x) else -1
        small, large = (rows[rng.permutation(len(rows))] for rows in (x, y)[::-sign])
        size = max(len(small) // _BUNDLES, 1)
        # Rows left over are dealt among themselves, with enough others that both sides have some.
        few, many = (len(rows) // size - (size > 1) for rows in (small, large))
        parts = small[: few * size], large[: many * size], small[few * size :], large[many * size :]
        strata = [(few, few + many), (len(parts[2]), len(parts[2]) + len(parts[3]))]
        picks = np.hstack(
            [_picks(*strata[0], count, rng), strata[0][1] + _picks(*strata[1], count, rng)]
        )
        totals = [total for _, total in strata]
        chosen = sparse.csr_array(
            (np.ones(picks.size, np.float32), picks.ravel(), np.arange(count + 2) * len(picks.T)),
            shape=(count + 1, sum(totals)),
        )
        is_dense = sum(totals) <= min(_DENSE_UNITS, _DENSE_ENTRIES // count)
        return cls(
            points=np.vstack(parts),
            is_data=np.repeat([sign > 0, sign < 0] * 2, [len(part) for part in parts]),
            sizes=np.repeat([size, 1], totals),
            chosen=chosen.toarray() if is_dense else chosen,
            chances=np.repeat([some / max(total, 1) for some, total in strata], totals),
            sign=sign,
        )

    @cached_property
    def share(self) -> float:
        """The data's share of the pooled rows."""
        return float(self.is_data.mean())

    def sampled(self, most: int) -> "Sampled":
        """About `most` rows, equally many from each bundle."""
        each = max(most // int(np.sum(self.sizes == self.sizes[0])), 1)
        sizes = np.minimum(self.sizes, each)
        ends = np.r_[0, np.cumsum(sizes)]
        skipped = np.cumsum(self.sizes) - self.sizes - ends[:-1]
        summing = sparse.csr_array((np.ones(ends[-1], np.float32), np.arange(ends[-1]), ends))
        cuts = np.unique(np.r_[np.searchsorted(ends, np.arange(0, ends[-1], _CHUNK)), len(sizes)])
        blocks = [
            (slice(ends[a], ends[b]), summing[a:b, ends[a] : ends[b]]) for a, b in pairwise(cuts)
        ]
        return Sampled(np.arange(ends[-1]) + np.repeat(skipped, sizes), sizes, blocks)

    def excess(self, scores: Any) -> Array:
        """For (units, k) scores: what the data hold beyond their share, as (k, deals)."""
        if sparse.issparse(scores) and not sparse.issparse(self.chosen):
            scores = scores.toarray()
        sums = self.chosen @ scores.astype(np.float32)
        sums = sums.toarray() if sparse.issparse(sums) else sums
        return np.asarray(self.sign * (sums - self.chances @ scores).T, dtype=np.float32)

    def standardised(self, scores: NDArray[np.floating[Any]]) -> Array:
        """The `excess` of centred scores, in standard deviations."""
        variances = self.share * (1 - self.share) * np.einsum("us,us->s", scores, scores)
        return self.excess(scores / np.sqrt(np.maximum(variances, 1e-6)))


def _picks(some: int, total: int, count: int, rng: np.random.Generator) -> Integers:
    deals = (rng.choice(total, some, replace=False, shuffle=False) for _ in range(count))
    return np.array([np.arange(some), *deals])
