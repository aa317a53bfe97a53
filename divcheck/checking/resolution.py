"""The step to which a column was rounded. That is no fault of a model, so both are read at it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from divcheck.core.robust import quantile, spread
from divcheck.core.samples import Array

_ROWS = 20_000
_OFF_GRID = 0.02  # Of a step: text and float32 do not hold a third or a tenth exactly.
_MOST_DIGITS = 4
_FINE = 0.2  # A model's own grid is forgiven below this many robust scales, and is a fault above.


def _decades(values: Array) -> Array:
    return np.asarray(np.floor(np.log10(np.maximum(np.abs(values), 1e-300)) + 1e-7))


def _grid_step(distinct: Array) -> float:
    """The step of an even grid that holds all these sorted values, or 0."""
    gaps = np.diff(distinct)
    gaps = gaps[gaps > 1e-12 * np.abs(distinct[1:])]  # 0.1 + 0.2 and 0.3 are one value.
    if len(gaps) < 2:
        return 0.0
    step = float(np.mean(gaps[gaps < 1.5 * gaps.min()]))
    near = gaps[gaps < 50 * step] / step
    if len(near) < max(2, len(gaps) / 10) or np.abs(near - near.round()).max() > _OFF_GRID:
        return 0.0
    step *= near.sum() / near.round().sum()
    tidy = float(f"{step:.3g}")
    return tidy if abs(tidy / step - 1) < 1e-4 else step


def _digits(distinct: Array) -> int | None:
    leading = distinct / 10.0 ** _decades(distinct)
    for digits in range(1, _MOST_DIGITS + 1):
        if np.abs(leading - leading.round(digits - 1)).max() < 2e-6:
            return digits
    return None


@dataclass(frozen=True)
class Resolution:
    """A grid through `origin`, and a number of significant `digits` wherever those are coarser."""

    step: float = 0.0
    origin: float = 0.0
    digits: int | None = None

    @classmethod
    def of(cls, values: Array) -> Self:
        """Without ties, rounding is finer than the rows could show."""
        some = values[:: len(values) // _ROWS + 1]
        distinct = np.unique(some)
        if len(distinct) in (1, 2, len(some)) or np.abs(distinct).max() > 1e290:
            return cls()
        step, origin = _grid_step(distinct), float(distinct[len(distinct) // 2])
        if step and abs(origin / step - round(origin / step)) < _OFF_GRID:
            origin = 0.0
        found = cls(step, origin, _digits(distinct))
        # Digits count only if they are coarser somewhere: 0 to 9 have one digit by chance.
        coarser = np.count_nonzero(found.steps(distinct) > 1.01 * step)
        return found if coarser >= 6 else cls(step, origin)

    def __bool__(self) -> bool:
        return bool(self.step or self.digits)

    def __str__(self) -> str:
        return f"{self.digits} significant digits" if self.digits else f"steps of {self.step:.4g}"

    def steps(self, values: Array) -> Array:
        if self.digits is None:
            return np.full(np.shape(values), self.step)
        return np.maximum(10.0 ** (_decades(values) + 1 - self.digits), self.step)

    def apply(self, values: Array) -> Array:
        if not self:
            return values
        steps = self.steps(values)
        origins = np.where(steps > 1.01 * self.step, 0, self.origin)
        with np.errstate(over="ignore"):
            counted = np.round((values - origins) / steps)
            # Dividing by 10 gives the float that "0.3" reads as, and multiplying by 0.1 does not.
            per_unit = np.round(1 / steps)
            is_exact = np.abs(per_unit * steps - 1) < 1e-9
            rounded = origins + np.where(is_exact, counted / per_unit.clip(1), counted * steps)
        return np.where(np.abs(counted) < 2**52, rounded, values)


def at_common_resolution(
    x: Array, y: Array, rng: np.random.Generator
) -> tuple[Array, Array, Resolution]:
    """A column of the model and of the data, both rounded as the coarser of them is."""
    ours, theirs = Resolution.of(x), Resolution.of(y)
    if not (ours or theirs):
        return x, y, theirs
    some = y[:: len(y) // _ROWS + 1]
    centre = quantile(some, None, 0.5)
    scale = spread(some / 2 - centre / 2) * 2
    typical = np.array([abs(centre) + scale])
    own, other = (float(each.steps(typical)[0]) for each in (ours, theirs))
    common = ours if 1.01 * other < own <= _FINE * scale else theirs

    def rounded(values: Array, resolution: Resolution) -> Array:
        # Values that were rounded more finely are spread out first, or 0.05 would always go to 0.
        if resolution and common and resolution != common:
            steps = resolution.steps(values)
            steps = np.where(steps < 0.99 * common.steps(values), steps, 0)
            values = values + steps * (rng.random(len(values)) - 0.5)
        return common.apply(values)

    return rounded(x, ours), rounded(y, theirs), common
