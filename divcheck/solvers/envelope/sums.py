"""Sums of a kernel over weighted points, in the kernel's own units: width near 1, peak 1."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from divcheck.core.samples import Array
from divcheck.kernels import BY_NAME, FAR, Gaussian, Kernel, Spline, Spline2
from divcheck.solvers.envelope.doubled import Doubled

EPS = float(np.finfo(np.float64).eps)
NAMES = {family: name for name, family in BY_NAME.items()}
_AT_ONCE = 2**27  # Coordinates of pairs in one compiled call, during which Ctrl-C must wait.
_BLOCK = 2**17  # Entries in a block of a kernel matrix. Sums smaller than this are not compiled.
_SLOPES = 2**12  # The same with gradients, which flows and climbs ask for thousands of times.
_SORTED = 4096  # From this many points on, it pays to put neighbours in the same tile.
_NEGLIGIBLE = EPS / 8


def blocks(count: int, width: int, entries: int = _BLOCK) -> Iterator[slice]:
    """Slices of `count` rows that keep a matrix of `width` columns near `entries` entries."""
    rows = max(1, entries // max(width, 1))
    return (slice(start, start + rows) for start in range(0, count, rows))


def _tasks(ranges: np.ndarray, mutual: bool, d: int) -> Iterator[np.ndarray]:
    """The ranges cut into tiles of columns, in batches between which Ctrl-C is heard."""
    from divcheck.solvers.envelope.loops import TILE

    if len(ranges) == 1 and not mutual:  # A climb's sums are quicker than the general plan.
        top, bottom, start, stop = ranges.ravel().tolist()
        if (bottom - top) * (stop - start) * d <= _AT_ONCE and stop > start:
            yield np.array(
                [(top, bottom, j, min(j + TILE, stop)) for j in range(start, stop, TILE)]
            )
            return
    for block in blocks(len(ranges), 1):
        some = ranges[block].reshape(-1, 4)
        tiles = (some[:, 3] - some[:, 2] + TILE - 1) // TILE
        tasks = np.repeat(some, tiles, axis=0)
        diagonal = mutual & (tasks[:, 0] == tasks[:, 2])
        tasks[:, 2] += TILE * (np.arange(len(tasks)) - np.repeat(np.cumsum(tiles) - tiles, tiles))
        tasks[:, 3] = np.minimum(tasks[:, 2] + TILE, tasks[:, 3])
        tasks[diagonal, 1] = tasks[diagonal, 3]
        batch = np.cumsum(tasks[:, 1] - tasks[:, 0]) * (TILE * d) // _AT_ONCE
        yield from np.split(tasks, np.flatnonzero(np.diff(batch)) + 1)


class KernelSums:
    """A kernel with a fixed width, on points of d coordinates."""

    def __init__(self, kernel: Kernel, d: int) -> None:
        if d > kernel.max_dimension:
            raise ValueError(
                f"kernel {kernel} is positive definite only up to dimension "
                f"{kernel.max_dimension:g}, and the points have {d}. Raise s, or use another."
            )
        self.kernel, self.d = kernel, d
        self.unit = 2.0 ** (math.frexp(kernel.length)[1] - 1)  # Dividing by it is exact.
        self.stretch = (self.unit / kernel.length) ** 2
        self.is_built_in = type(kernel) in NAMES
        # Where a spline ends. Off the line that is a sphere, which too many boxes straddle.
        self.edge = self.stretch**-0.5 if type(kernel) in (Spline, Spline2) else math.inf
        is_mixture = self.is_built_in and kernel.analytic_above < math.inf
        self.has_grids = (is_mixture and d <= 3) or (self.edge < math.inf and d == 1)
        self.is_separable = type(kernel) is Gaussian
        self.reach = self.reach_of(_NEGLIGIBLE)
        self._limit = 1e300 if kernel.profile(np.array([FAR]))[0] < _NEGLIGIBLE else 1e130
        if not self.is_built_in:
            self._require_positive_definite()

    @property
    def has_cusp(self) -> bool:
        """Whether the kernel has no gradient at its peak. The sums take it to be 0 there."""
        return not np.isfinite(self.kernel.slope(np.zeros(1))).all()

    def reach_of(self, level: float) -> float:
        """A squared distance, in widths, beyond which the profile is under `level`."""
        squares = 2.0 ** (np.arange(64) / 4)
        beyond = squares[self.kernel.profile(squares) < level]
        return float(beyond[0]) if len(beyond) else math.inf

    def _require_positive_definite(self) -> None:
        """Try a user's kernel on clouds of three sizes. That can refute it, but not prove it."""
        cloud = np.random.default_rng(0).normal(size=(100, self.d)) / math.sqrt(self.d)
        for points in (cloud / 4, cloud, cloud * 4):
            if not np.linalg.eigvalsh(self.matrix(points, points))[0] > -1e-10:
                raise ValueError(f"kernel is not positive definite in dimension {self.d}.")

    def scaled(self, points: Array, name: str) -> Array:
        """The points in this object's units, with a second coordinate if they have only one."""
        if not float(abs(points).max()) <= self._limit * self.unit:
            raise ValueError(f"{name} has a point over {self._limit:g} kernel widths from 0.")
        scaled = np.zeros((len(points), max(self.d, 2)))
        scaled[:, : self.d] = points / self.unit
        return scaled

    def error(self, terms: int) -> float:
        """A bound on the error in a sum of `terms` kernel values, per unit of absolute weight.

        A sum of k terms in any order errs by under k EPS / 2; long sums are taken in two stages.
        The rest covers the distance, the profile, and the values that are skipped as negligible.
        """
        stages = terms if terms <= _SORTED else 128 + terms / 32
        return EPS * (stages / 2 + self.d + 32)

    def _squares(self, rows: Array, columns: Array) -> Array:
        squares: Array = cdist(rows, columns, "sqeuclidean")
        squares *= self.stretch
        return np.minimum(squares, FAR, out=squares)

    def matrix(self, rows: Array, columns: Array) -> Array:
        matrix = np.empty((len(rows), len(columns)))
        for block in blocks(len(rows), len(columns), _BLOCK // 8):
            matrix[block] = self.kernel.profile(self._squares(rows[block], columns))
        return matrix

    def field(self, rows: Array, columns: Array, c: Array) -> Array:
        """sum_j c_j K(row_i, column_j). Pass the same array twice to halve the work."""
        return self._sums(rows, columns, c, gradient=False)[:, 0]

    def field_and_gradient(self, rows: Array, columns: Array, c: Array) -> tuple[Array, Array]:
        """The field, and its gradient at each row."""
        sums = self._sums(rows, columns, c, gradient=True)
        return sums[:, 0], sums[:, 1:] * (2 * self.stretch)

    def _sums(self, rows: Array, columns: Array, c: Array, gradient: bool) -> Array:
        out = np.zeros((len(rows), 1 + gradient * rows.shape[1]))
        if self.is_built_in and len(rows) * len(columns) > (_SLOPES if gradient else _BLOCK):
            return self._compiled(rows, columns, c, out)
        for part in blocks(len(columns), 1, _SORTED if len(columns) <= _SORTED else 256):
            for block in blocks(len(rows), len(c[part]) * out.shape[1]):
                self._add_block(rows[block], columns[part], c[part], out[block])
        return out

    def _add_block(self, rows: Array, columns: Array, c: Array, out: Array) -> None:
        squares = self._squares(rows, columns)
        out[:, 0] += self.kernel.profile(squares) @ c
        if out.shape[1] > 1:
            slopes = np.where(squares > 0, self.kernel.slope(squares), 0) * c
            for k, coordinates in enumerate(np.ascontiguousarray(columns.T)):
                out[:, 1 + k] += np.einsum("ij,ij->i", slopes, rows[:, k, None] - coordinates)

    def _compiled(self, rows: Array, columns: Array, c: Array, out: Array) -> Array:
        mutual, reach, order = rows is columns, math.inf, None
        if len(columns) >= _SORTED and self.reach < math.inf:
            order, reach = KDTree(columns, leafsize=64).indices, self.reach
            columns, c = columns[order], c[order]
        rows, c = columns if mutual else rows, np.ascontiguousarray(c)
        whole = np.array([[[0, len(rows)], [0, len(columns)]]])
        self.add_blocks(rows, columns, c, out, np.zeros(len(rows)), whole, reach)
        return out[np.argsort(order)] if mutual and order is not None else out

    def add_blocks(
        self,
        rows: Array,
        columns: Array,
        c: Array,
        out: Array,
        drift: Array,
        ranges: np.ndarray,
        reach: float,
    ) -> None:
        """Run `loops.compiled` on pairs of a range of rows and one of columns.

        If the rows are the columns, the two ranges are equal or disjoint, and each acts on both.
        """
        from divcheck.solvers.envelope.loops import compiled

        name, shape = NAMES[type(self.kernel)], float(getattr(self.kernel, "shape", 1))
        add_sums = compiled(name, out.shape[1] > 1, rows is columns, shape == 1)
        for tasks in _tasks(ranges, rows is columns, rows.shape[1]):
            add_sums(rows, columns, c, shape, self.stretch, reach, out, drift, tasks)

    def pairs(self, points: Array) -> float:
        """Roughly how many kernel values one field of the points on themselves takes."""
        share = 1.0
        if self.is_built_in and len(points) >= _SORTED:
            probes = points[:: len(points) // 64]
            share = float(np.mean([self._squares(p[None], points) <= self.reach for p in probes]))
        return share * len(points) ** 2 / 2

    def precise_field(self, points: Array, c: Doubled) -> Doubled:
        """The field of the points on themselves, to about 28 digits. For built-in kernels."""
        field = Doubled(np.empty(len(points)), np.empty(len(points)))
        for block in blocks(len(points), len(points), _BLOCK // 16):
            squares: Any = 0.0
            for k in range(self.d):
                with np.errstate(over="ignore"):
                    offset = Doubled(points[:, k, None]) - points[block, k]
                near = abs(offset.high) < 1e140
                offset = Doubled(np.where(near, offset.high, 1e140), np.where(near, offset.low, 0))
                squares = squares + offset * offset
            part = (c[:, None] * self.kernel.profile(squares * self.stretch)).total()
            field.high[block], field.low[block] = part.high, part.low
        return field
