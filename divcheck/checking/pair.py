"""A model and data as the test reads them: at one resolution, with the sums of columns added."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from divcheck.checking.combining import combinations, with_sums
from divcheck.checking.options import CheckOptions
from divcheck.checking.resolution import Resolution
from divcheck.checking.rounding import at_common_resolution
from divcheck.checking.sides import Side
from divcheck.checking.views.cells import hard_edges
from divcheck.core.robust import spread
from divcheck.core.samples import Array

_NEAR = 2.5  # Robust scales from the median.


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

    def mean_beyond(self, level: float) -> float:
        """The mean of the quantiles past a level, outwards from the median."""
        shares = np.diff(self.below.clip(level, 1) if level > 0.5 else self.below.clip(0, level))
        return float(shares / shares.sum() @ self.values)

    @cached_property
    def median(self) -> float:
        return float(self.quantile(0.5))

    @cached_property
    def edges(self) -> tuple[bool, bool]:
        """Whether the values end near the median on the left and on the right, and have no tail."""
        ends = np.abs(self.values[[0, -1]] / 2 - self.median / 2) < _NEAR / 2 * self.scale
        left, right = ends | hard_edges(self.values)
        return bool(left), bool(right)

    @cached_property
    def scale(self) -> float:
        levels = (np.arange(200) + 0.5) / 200
        offsets = self.quantile(levels) / 2 - self.quantile(0.5) / 2
        return 2 * spread(offsets if offsets.any() else self.values / 2 - self.quantile(0.5) / 2)


@dataclass(frozen=True, kw_only=True, eq=False)
class Pair:
    """The first `d` columns are the samples' own, and the rest are `sums`.

    `x` and `y` are rounded alike, for the test. Figures come from the data as they are, and from
    the model either as it is (`given`) or as the data would record it (`shown`).
    """

    x: Side
    y: Side
    d: int
    resolutions: tuple[Resolution, ...]
    sums: dict[str, Array]
    given: tuple[Array, Array] = field(repr=False)
    shown: Array = field(repr=False)
    _ordered: dict[int, tuple[Ordered, Ordered]] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, x: Side, y: Side, options: CheckOptions) -> Self:
        sums, d = combinations(options.combine, y.columns), len(y.columns)
        columns = list(zip(x.points.T, y.points.T, strict=True))
        found = [at_common_resolution(a, b, options.seed) for a, b in columns]
        given = with_sums(x.points, sums), with_sums(y.points, sums)

        def gathered(part: int, side: int) -> Array:
            if all(new[part] is old[side] for new, old in zip(found, columns, strict=True)):
                return given[side]
            return with_sums(np.column_stack([each[:3][part] for each in found]), sums)

        return cls(
            x=replace(x, points=gathered(0, 0), columns=(*y.columns, *sums)),
            y=replace(y, points=gathered(1, 1), columns=(*y.columns, *sums)),
            d=d,
            resolutions=(*(each.resolution for each in found), *[Resolution()] * len(sums)),
            sums=sums,
            given=given,
            shown=gathered(2, 0),
        )

    @property
    def columns(self) -> tuple[str, ...]:
        return self.y.columns

    def ordered(self, k: int) -> tuple[Ordered, Ordered]:
        """Column k of the model, as the data would record it, and of the data."""
        if k not in self._ordered:
            x, y = self.shown[:, k], self.given[1][:, k]
            self._ordered[k] = Ordered.of(x, self.x.weights), Ordered.of(y, self.y.weights)
        return self._ordered[k]

    def model_beyond(self, k: int, cuts: Array, is_right: bool) -> Array:
        """The model's share strictly past each cut, once rounded like the data; exact for a law."""
        if k or (law := self.x.line_law) is None:
            return self.ordered(k)[0].beyond(cuts, is_right)
        way, resolution = 1 if is_right else -1, self.resolutions[k]
        if resolution and not resolution.is_heaped:
            finite = np.nan_to_num(cuts, posinf=0, neginf=0)
            nearest = resolution.nearest(finite)
            offsets = way * np.where(way * (nearest - finite) > 0, -0.5, 0.5) - resolution.lean / 2
            cuts = np.where(np.isinf(cuts), cuts, nearest + offsets * resolution.steps(finite))
        return law.sf(cuts) if is_right else law.cdf(np.nextafter(cuts, -np.inf))

    def unrounded(self, k: int) -> Ordered:
        """Column k of the model as it is."""
        if self.shown is self.given[0]:
            return self.ordered(k)[0]
        return Ordered.of(self.given[0][:, k], self.x.weights)
