"""The options of a check, and the sample sizes it can afford."""

import math
from dataclasses import dataclass
from typing import Any

from divcheck.core.arguments import real, whole
from divcheck.core.threads import worker_count
from divcheck.divergences import Regularised
from divcheck.tail_estimation.index import MIN_POINTS

MOST_PERMUTATIONS = 99_999


@dataclass(frozen=True, kw_only=True)
class CheckOptions:
    """The options of `check` and `rank`, which `check` describes."""

    divergence: Regularised
    seed: int
    rescale: bool = True
    level: float = 0.05
    levels: tuple[float, ...] | None = None
    combine: Any = None
    permutations: int | None = None
    max_rows: int | None = None
    counts: bool = False
    time_series: bool | None = None
    jobs: int | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        Regularised.checked(self.divergence)
        level = real(self.level, "level", above=1 / (MOST_PERMUTATIONS + 1), below=1)
        object.__setattr__(self, "level", level)
        if self.levels is not None:
            given = self.levels if hasattr(self.levels, "__iter__") else [self.levels]
            levels = sorted({real(each, "each of levels", above=0, below=1) for each in given})
            if not levels:
                raise ValueError("levels is empty; give shares such as 0.99.")
            object.__setattr__(self, "levels", tuple(levels))
        # With fewer permutations than this no p-value could reach the level.
        if self.permutations is not None:
            whole(self.permutations, "permutations", least=math.ceil(1 / level) - 1)
        if self.max_rows is not None:
            whole(self.max_rows, "max_rows", least=MIN_POINTS)
        worker_count(self.jobs)

    def estimate_rows(self, d: int) -> int:
        """The most rows a side that the divergence is solved on."""
        if self.max_rows is not None:
            return self.max_rows
        if self.divergence.cost_power is None:
            return 3_000
        return 1_000_000 if d == 1 else 10_000 if d <= 3 else 2_000

    @property
    def deals(self) -> int:
        """999, or more if the level needs them."""
        wanted = self.permutations or max(999, math.ceil(5 / self.level) - 1)
        return min(wanted, MOST_PERMUTATIONS)
