"""The settings of a check, and the sample sizes it can afford."""

from dataclasses import dataclass, replace

import numpy as np

from divcheck.core.arguments import whole
from divcheck.core.samples import Array
from divcheck.divergences import Regularised
from divcheck.tail_estimation.index import MIN_POINTS


@dataclass(frozen=True, kw_only=True)
class CheckOptions:
    """The options of `check` and `rank`, which `check` describes."""

    divergence: Regularised
    seed: int
    rescale: bool = True
    level: float = 0.05
    permutations: int | None = None
    max_rows: int | None = None
    counts: bool = False
    time_series: bool | None = None
    jobs: int | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.divergence, Regularised):
            raise ValueError(
                f"divergence must be W1Proximal, W2Proximal or MMDMoreau, got {self.divergence!r}."
            )
        if not 0 < self.level < 1:
            raise ValueError(f"level must lie between 0 and 1, got {self.level}.")
        # With fewer permutations than this no p-value could reach the level.
        if self.permutations is not None:
            whole(self.permutations, "permutations", least=int(np.ceil(1 / self.level)) - 1)
        if self.max_rows is not None:
            whole(self.max_rows, "max_rows", least=MIN_POINTS)
        if self.jobs is not None:
            whole(self.jobs, "jobs")

    def fitted(self, pooled: Array) -> "CheckOptions":
        """Fix a default kernel width once, so that every solve uses the same divergence."""
        return replace(self, divergence=self.divergence.fitted(pooled))

    def _limits(self, d: int) -> tuple[int, int]:
        if self.max_rows is not None:
            return self.max_rows, self.max_rows
        if self.divergence.cost_power is None:
            return 3_000, 500
        if d == 1:
            return 1_000_000, 50_000
        return (50_000, 10_000) if d <= 3 else (10_000, 2_000)

    def estimate_rows(self, d: int) -> int:
        """The most rows a side that the estimate uses."""
        return self._limits(d)[0]

    def test_rows(self, d: int) -> int:
        """The most rows a side that the test uses, as it solves hundreds of problems."""
        return self._limits(d)[1]

    def permutation_count(self, d: int, rows: int) -> int:
        """999 where solves are cheap and 199 elsewhere, or more if the level needs them."""
        if self.permutations is not None:
            return self.permutations
        cheap = rows <= self.test_rows(d) // 20
        return max(999 if cheap else 199, int(np.ceil(5 / self.level)) - 1)
