"""Make one column continuous and unbounded, and undo it.

A network draws smooth laws on the whole line. Real columns are rounded, pile up on single values
and stop at edges, so those features are taken out before training and put back after sampling.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from divcheck.core import robust
from divcheck.core.samples import Array

_ATOM_SHARE, _ATOM_COUNT = 0.01, 5
_EDGE_RATIO = 0.25  # Outer twentieth of a side over the rest: 0.11 if uniform, about 1 if normal.
_MOST_DECIMALS = 6
_CLOSEST = 1e-12  # To an edge, in scales: rounding must not put a value on it or past it.


@dataclass(frozen=True, kw_only=True)
class Margin:
    """The map of one column. Lengths after `atoms` are measured from `origin`."""

    origin: float = 0.0
    scale: float = 1.0  # Zero for a constant column.
    step: float = 0.0  # Of the grid through `origin` that holds every value, if there is one.
    atoms: tuple[float, ...] = ()
    widths: tuple[float, ...] = ()  # Of the interval over which each atom is spread.
    low: float | None = None
    high: float | None = None

    @classmethod
    def fit(cls, column: Array, rng: np.random.Generator) -> Self:
        origin = float(np.quantile(column, 0.5, method="lower"))
        values, counts = np.unique(column, return_counts=True)
        if len(values) == 1:
            return cls(origin=origin, scale=0.0)
        margin = cls(origin=origin, step=grid_step(values))._with_atoms(values, counts)
        spread = np.sort(margin._spread(column, rng.random(len(column))))
        margin = replace(margin, scale=robust.spread(spread - np.median(spread)))
        return margin._with_edges(values, spread)

    def encode(self, column: Array, rng: np.random.Generator) -> Array:
        line = self._spread(column, rng.random(len(column))) / self.scale
        low, high = self._walls()
        return -_unfold(-_unfold(line, low), high)

    def decode(self, line: Array) -> Array:
        low, high = self._walls()
        spread = _fold(-_fold(-line, high), low) * self.scale
        if self.high is not None:  # The upper end of a cell belongs to the next cell.
            spread = np.minimum(spread, self.high - 1e-6 * self.step)
        return self._gather(spread)

    def _walls(self) -> tuple[float | None, float | None]:
        """The lower edge, and the upper one as seen in a mirror once the lower one is unfolded."""
        low = None if self.low is None else self.low / self.scale
        if self.high is None:
            return low, None
        return low, -float(_unfold(np.array(self.high / self.scale), low))

    def _with_atoms(self, values: Array, counts: NDArray[np.intp]) -> Self:
        """Give each common value about the room that its mass would take in a smooth law."""
        shares = counts / counts.sum()
        common = (shares >= _ATOM_SHARE) & (counts >= _ATOM_COUNT)
        offsets = values - self.origin
        typical = robust.spread(np.repeat(offsets, np.where(common, 1, counts)))
        below = np.cumsum(shares) - shares / 2
        widths = shares / np.minimum(below, 1 - below) * np.hypot(typical, offsets) - self.step
        common &= widths > self.step
        atoms, widths = values[common].tolist(), widths[common].tolist()
        return replace(self, atoms=tuple(atoms), widths=tuple(widths))

    def _with_edges(self, values: Array, spread: Array) -> Self:
        def ends(value: float) -> Array:
            return self._spread(np.full(2, value), np.array([0.0, 1.0]))

        lows: list[float] = []
        highs: list[float] = []
        for side, found, ordered in ((0, lows, spread), (1, highs, spread[::-1])):
            extreme, inward = float(values[-side]), 1 - 2 * side
            edge = _edge(ordered)
            if extreme in self.atoms or (edge is not None and self.step):
                found.append(float(ends(extreme)[side]))
            elif edge is not None:
                found.append(edge)
            if inward * extreme >= 0:  # A column of one sign keeps it.
                cells = math.ceil(abs(extreme) / self.step - 1 - 1e-9) if self.step else 0
                last = extreme - inward * max(cells, 0) * self.step if self.step else 0.0
                found.append(float(ends(last)[side]))
        return replace(self, low=max(lows, default=None), high=min(highs, default=None))

    def _spread(self, column: Array, uniform: Array) -> Array:
        spread = column - self.origin + uniform * self.step
        for atom, width in zip(self.atoms, self.widths, strict=True):
            spread += width * np.where(column == atom, uniform, column > atom)
        return spread

    def _gather(self, spread: Array) -> Array:
        hits = []
        for atom, width in zip(self.atoms, self.widths, strict=True):
            inside = np.clip(spread - (atom - self.origin), 0, width)
            hits.append((spread >= atom - self.origin) & (inside < width))
            spread = spread - inside
        column = self.origin + spread
        if self.step:
            column = self.origin + np.floor(spread / self.step + 1e-9) * self.step
            column = column if self.step % 1 == 0 else np.round(column, _MOST_DECIMALS)
        for atom, hit in zip(self.atoms, hits, strict=True):
            column[hit] = atom
        return column


def grid_step(values: Array) -> float:
    """The spacing of the coarsest decimal grid that holds the values, or 0."""
    for decimals in range(_MOST_DECIMALS + 1):
        if np.abs(values).max() > 2.0**40 / 10**decimals:  # Every large float is on a grid.
            break
        if np.array_equal(np.round(values, decimals), values):
            ticks = np.round(values * 10**decimals).astype(np.int64)
            return float(np.gcd.reduce(np.diff(ticks)) / 10**decimals)
    return 0.0


def onto_grid(column: Array, origin: float, step: float) -> Array:
    """The nearest values on the grid through `origin`, as they would be typed."""
    if not step:
        return column
    rounded = origin + np.round((column - origin) / step) * step
    return np.where(np.abs(rounded) < 2.0**40, np.round(rounded, _MOST_DECIMALS), rounded) + 0.0


def _edge(ordered: Array) -> float | None:
    """Where the values stop, if they stop abruptly at the start of `ordered`."""
    outer = max(len(ordered) // 20, 5)
    rim, rest = ordered[outer] - ordered[0], ordered[len(ordered) // 2] - ordered[outer]
    if abs(rim) >= _EDGE_RATIO * abs(rest):
        return None
    return float(ordered[0] - (ordered[3] - ordered[0]) / 3)


def _unfold(line: Array, wall: float | None) -> Array:
    """Send a lower wall to minus infinity, and leave values far above it as they are."""
    if wall is None:
        return line
    return line + np.log(-np.expm1(-np.maximum(line - wall, _CLOSEST)))


def _fold(line: Array, wall: float | None) -> Array:
    if wall is None:
        return line
    return np.maximum(line, wall + _CLOSEST) + np.log1p(np.exp(-np.abs(line - wall)))
