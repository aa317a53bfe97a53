"""One permutation test of P = Q that covers both directions of a divergence."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from divcheck.checking.dependence import Rows, block_labels, choose_blocks
from divcheck.core.samples import Array
from divcheck.core.threads import in_threads
from divcheck.divergences import Regularised
from divcheck.estimation.estimate import bracket

_RTOL = 1e-4
ROUGH_RTOL = 1e-2  # Enough for a histogram or a noise floor.
_ENOUGH = 20  # After this many values above the observed one, p is plainly large.


def both_directions(
    divergence: Regularised, x: Array, y: Array, rtol: float = ROUGH_RTOL
) -> tuple[float, float]:
    """D(x || y) and D(y || x), each the middle of a bracket of relative width `rtol`."""
    forward = bracket(divergence, x, y, rtol=rtol)
    reverse = bracket(divergence, y, x, rtol=rtol)
    return sum(forward) / 2, sum(reverse) / 2


@dataclass(frozen=True, eq=False)
class Shuffler:
    """Two samples pooled, and the seeded ways to deal them out again, a block at a time."""

    points: Array
    labels: Rows
    x_blocks: int
    seed: int

    @classmethod
    def pool(cls, x: Array, y: Array, block_length: int, seed: int) -> "Shuffler":
        first, second = block_labels(len(x), block_length), block_labels(len(y), block_length)
        x_blocks = int(first[-1]) + 1
        return cls(np.vstack([x, y]), np.r_[first, second + x_blocks], x_blocks, seed)

    def deal(self, draw: int) -> tuple[Array, Array]:
        rng = np.random.default_rng([self.seed, draw])
        in_x = choose_blocks(self.labels, self.x_blocks, rng)
        return self.points[in_x], self.points[~in_x]


@dataclass(frozen=True, eq=False)
class PermutationTest:
    """`statistic` is the larger of the two directions; `permutations` is how many were run."""

    p_value: float
    statistic: float
    permutations: int
    exceeded: int
    sizes: tuple[int, int]
    block_length: int
    divergence: Regularised = field(repr=False)
    shuffler: Shuffler = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            "statistic": self.statistic,
            "permutations": self.permutations,
            "exceeded": self.exceeded,
            "rows": list(self.sizes),
            "block_length": self.block_length,
        }

    def null_values(self, count: int, *, jobs: int | None = None, progress: bool = True) -> Array:
        """The statistic in the first `count` permutations. The test itself only compares."""

        def value(draw: int) -> float:
            return max(both_directions(self.divergence, *self.shuffler.deal(draw)))

        return np.array(list(in_threads(value, count, jobs, "null distribution", progress)))


def permutation_test(
    divergence: Regularised,
    x: Array,
    y: Array,
    *,
    permutations: int,
    seed: int,
    block_length: int = 1,
    jobs: int | None = None,
    progress: bool = True,
) -> PermutationTest:
    """Test whether x and y share one law, by max(D(x || y), D(y || x)).

    The test is sequential (Besag and Clifford, 1991): it stops at the 20th permutation that
    reaches the observed value, and p is then 20 over the number run. Brackets that overlap count
    as reaching it, so solver error can only raise p.
    """
    shuffler = Shuffler.pool(x, y, block_length, seed)
    observed = max(bracket(divergence, *pair, rtol=_RTOL)[0] for pair in ((x, y), (y, x)))

    def reaches(draw: int) -> bool:
        a, b = shuffler.deal(draw)
        return observed <= 0 or any(
            bracket(divergence, *pair, rtol=_RTOL, threshold=observed)[1] >= observed
            for pair in ((a, b), (b, a))
        )

    run = exceeded = 0
    for reached in in_threads(reaches, permutations, jobs, "permutations", progress):
        run, exceeded = run + 1, exceeded + reached
        if exceeded == _ENOUGH:
            break
    p_value = exceeded / run if exceeded == _ENOUGH else (1 + exceeded) / (1 + run)
    sizes = len(x), len(y)
    return PermutationTest(
        p_value, observed, run, exceeded, sizes, block_length, divergence, shuffler
    )
