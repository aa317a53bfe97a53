"""How a column was rounded: to a grid, to significant digits, or to marks of its own."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from divcheck.checking.views.deals import Integers
from divcheck.core.samples import Array

_OFF_GRID = 0.02  # Of a step: text and float32 do not hold a third or a tenth exactly.
_MOST_DIGITS = 4
_FEWEST_VALUES = 5  # Fewer are categories, and no sign of rounding.
_READ_VALUES = 300
_NEARLY_ALL = 0.9
_HEAP, _HEAPED_SHARE = 5, 0.08  # A heap has this many times the rows of its neighbours.


def _decades(values: Array) -> Array:
    return np.asarray(np.floor(np.log10(np.maximum(np.abs(values), 1e-300)) + 1e-7))


def _grid(values: Array, counts: Integers) -> tuple[float, float]:
    """The step and origin of an even grid through nearly all the commonest values, or zeros."""
    common = np.sort(np.argsort(-counts, kind="stable")[:_READ_VALUES])
    if np.count_nonzero(counts[common] > 1) >= _FEWEST_VALUES:
        common = common[counts[common] > 1]
    gaps = np.diff(values[common])
    gaps = gaps[gaps > 1e-12 * np.abs(values[common[1:]])]  # 0.1 + 0.2 and 0.3 are one value.
    if len(gaps) < _FEWEST_VALUES - 1:
        return 0.0, 0.0
    for guess in np.unique(np.sort(gaps)[[0, len(gaps) // 4, len(gaps) // 2]])[::-1]:
        near = gaps[gaps < 30 * guess] / guess
        fits = (np.abs(near - near.round()) < _OFF_GRID) & (near > 0.5)
        if fits.sum() >= max(_NEARLY_ALL * len(near) - 2, _FEWEST_VALUES - 1, len(gaps) / 10):
            step = float(guess * near[fits].sum() / near[fits].round().sum())
            step = tidy if abs((tidy := float(f"{step:.3g}")) / step - 1) < 1e-4 else step
            phases = values[common] / step - np.round(values[common] / step)
            origin = float(values[common[np.argsort(np.abs(phases))[len(common) // 2]]])
            return step, 0.0 if abs(origin / step - round(origin / step)) < _OFF_GRID else origin
    return 0.0, 0.0


def _digits(values: Array, counts: Integers) -> int | None:
    leading = values / 10.0 ** _decades(values)
    for digits in range(1, _MOST_DIGITS + 1):
        if counts[np.abs(leading - leading.round(digits - 1)) > 2e-6].sum() <= counts.sum() / 500:
            return digits
    return None


@dataclass(frozen=True, eq=False)
class Resolution:
    """A grid through `origin` and significant `digits`, whichever is coarser; or uneven `marks`.

    `lean` is -1 for rounding down and 1 for up. If `is_heaped`, only some rows were rounded.
    """

    step: float = 0.0
    origin: float = 0.0
    digits: int | None = None
    marks: Array | None = field(default=None, repr=False)
    lean: int = 0
    is_heaped: bool = False

    @classmethod
    def of(cls, values: Array, counts: Integers) -> Self:
        """From sorted distinct values. Without ties, rounding is finer than the rows could show."""
        if len(values) < _FEWEST_VALUES or counts.max() == 1 or np.abs(values).max() > 1e290:
            return cls()
        step, origin = _grid(values, counts)
        found = cls(step, origin, _digits(values, counts))
        # Digits count only if they are coarser somewhere: 0 to 9 have one digit by chance.
        if np.count_nonzero(found.steps(values) > 1.01 * step) <= _FEWEST_VALUES:
            found = cls(step, origin)
        if found and counts[found.holds(values)].sum() >= _NEARLY_ALL * counts.sum():
            return found
        tied = np.flatnonzero(counts >= 3)
        if len(tied) >= 2 * _FEWEST_VALUES and counts[tied].sum() >= 0.7 * counts.sum():
            return cls(marks=values[tied[0] : tied[-1] + 1])  # Such as logarithms of a grid.
        return cls()

    @classmethod
    def of_heaps(cls, values: Array, counts: Integers) -> Self:
        """The grid of round numbers to which some of the rows were rounded."""
        at = np.flatnonzero(counts >= _HEAP)
        around = sliding_window_view(np.pad(counts, 5, "edge"), 11)[at]
        # The further rows keep out values that tie a few times by chance.
        heaps = at[counts[at] >= _HEAP * np.median(around, axis=1) + _HEAP]
        if len(heaps) < _FEWEST_VALUES or np.abs(values).max() > 1e290:
            return cls()
        found = cls(*_grid(values[heaps], counts[heaps]), is_heaped=True)
        held = counts[heaps][found.holds(values[heaps])].sum() if found else 0
        return found if held >= _HEAPED_SHARE * counts.sum() else cls()

    def __bool__(self) -> bool:
        return bool(self.step or self.digits or self.marks is not None)

    def __str__(self) -> str:
        if self.marks is not None:
            return "uneven steps"
        size = f"{self.digits} significant digits" if self.digits else f"steps of {self.step:.4g}"
        return size + ("", ", upwards", ", downwards")[self.lean]

    def steps(self, values: Array) -> Array:
        if self.marks is not None:
            gaps = np.diff(self.marks)
            inside = (values > self.marks[0] - gaps[0]) & (values < self.marks[-1] + gaps[-1])
            return np.asarray(inside * gaps[np.searchsorted(self.marks[1:-1], values)])
        if self.digits is None:
            return np.full(np.shape(values), self.step)
        return np.maximum(10.0 ** (_decades(values) + 1 - self.digits), self.step)

    def holds(self, values: Array) -> np.ndarray:
        return np.asarray(np.abs(self.nearest(values) - values) <= _OFF_GRID * self.steps(values))

    def nearest(self, values: Array) -> Array:
        if not self:
            return values
        steps = self.steps(values)
        if self.marks is not None:
            middles = (self.marks[1:] + self.marks[:-1]) / 2
            return np.where(steps > 0, self.marks[np.searchsorted(middles, values)], values)
        origins = np.where(steps > 1.01 * self.step, 0, self.origin)
        with np.errstate(over="ignore"):
            counted = np.round((values - origins) / steps)
            # Dividing by 10 gives the float that "0.3" reads as, and multiplying by 0.1 does not.
            per_unit = np.round(1 / steps)
            is_exact = np.abs(per_unit * steps - 1) < 1e-9
            rounded = origins + np.where(is_exact, counted / per_unit.clip(1), counted * steps)
        return np.where(np.abs(counted) < 2**52, rounded, values)

    def apply(self, values: Array) -> Array:
        """Round the way it leans. Values on the grid stay."""
        return self.nearest(values + self.lean * 0.4999 * self.steps(values))
