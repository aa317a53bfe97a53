"""A model and data as the test reads them: at one resolution, with the sums of columns added."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from divcheck.checking.combining import combinations, with_sums
from divcheck.checking.options import CheckOptions
from divcheck.checking.resolution import Resolution, at_common_resolution
from divcheck.checking.sides import Side
from divcheck.core.robust import spread
from divcheck.core.samples import Array


@dataclass(frozen=True, eq=False)
class Ordered:
    """One column, sorted. `below[k]` is the share of the weight on the first k values."""

    values: Array
    below: Array
    size: float  # The number of plain rows that would be as precise.

    @classmethod
    def of(cls, values: Array, weights: Array | None) -> Self:
        if weights is None:
            return cls(np.sort(values), np.arange(len(values) + 1) / len(values), len(values))
        order = np.argsort(values)
        below = np.r_[0, np.cumsum(weights[order])]
        return cls(values[order], below / below[-1], float(1 / (weights @ weights)))

    def quantile(self, levels: Array | float) -> Array:
        """The least value with each level of the weight at or below it."""
        at = np.searchsorted(self.below, np.asarray(levels) - 1e-12) - 1
        return np.asarray(self.values[at.clip(0, len(self.values) - 1)])

    def beyond(self, cuts: Array | float, is_right: bool) -> Array:
        """The share of the weight strictly above each cut, or strictly below it."""
        below = self.below[np.searchsorted(self.values, cuts, "right" if is_right else "left")]
        return np.asarray(1 - below if is_right else below)

    @cached_property
    def scale(self) -> float:
        levels = (np.arange(200) + 0.5) / 200
        offsets = self.quantile(levels) / 2 - self.quantile(0.5) / 2
        return 2 * spread(offsets if offsets.any() else self.values / 2 - self.quantile(0.5) / 2)


@dataclass(frozen=True, kw_only=True, eq=False)
class Pair:
    """The first `d` columns of `x` and `y` are the samples' own, and the rest are `sums`."""

    x: Side
    y: Side
    d: int
    resolutions: tuple[Resolution, ...]
    sums: dict[str, Array]
    _ordered: dict[int, tuple[Ordered, Ordered]] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, x: Side, y: Side, options: CheckOptions) -> Self:
        rng, sums = (
            np.random.default_rng([options.seed, 9]),
            combinations(options.combine, y.columns),
        )
        first, second, resolutions = x.points, y.points, list[Resolution]()
        for k in range(len(y.columns)):
            a, b, resolution = at_common_resolution(first[:, k], second[:, k], rng)
            if resolution:
                if not any(resolutions):
                    first, second = first.copy(), second.copy()
                first[:, k], second[:, k] = a, b
            resolutions.append(resolution)
        columns = (*y.columns, *sums)
        return cls(
            x=replace(x, points=with_sums(first, sums), columns=columns),
            y=replace(y, points=with_sums(second, sums), columns=columns),
            d=len(y.columns),
            resolutions=(*resolutions, *[Resolution()] * len(sums)),
            sums=sums,
        )

    @property
    def columns(self) -> tuple[str, ...]:
        return self.y.columns

    def ordered(self, k: int) -> tuple[Ordered, Ordered]:
        """Column k of the model and of the data."""
        if k not in self._ordered:
            x, y = (Ordered.of(side.points[:, k], side.weights) for side in (self.x, self.y))
            self._ordered[k] = x, y
        return self._ordered[k]
