"""Compiled kernel sums, a tile at a time, with no matrix in memory.

The exponential and the logarithm are written out because calls to the C library would keep the
loops from being vectorised. The loops may reorder sums: the rounding allowance in `sums` holds for
every order. Everything they call is in this file, so that numba's cache cannot go stale.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

from divcheck.core.samples import Array
from divcheck.solvers.compiling import cached

TILE = 128
_FAMILIES = {  # Keyed as `kernels.BY_NAME` is.
    "gaussian": (_GAUSSIAN := 0),
    "imq": (_IMQ := 1),
    "inverse-quadric": (_INVERSE_QUADRIC := 2),
    "matern32": (_MATERN32 := 3),
    "matern52": (_MATERN52 := 4),
    "inverse-log": (_INVERSE_LOG := 5),
    "student": (_STUDENT := 6),
    "spline": (_SPLINE := 7),
    "spline2": (_SPLINE2 := 8),
}
_EXP2 = tuple(math.log(2) ** k / math.factorial(k) for k in range(12, 0, -1))
_ATANH = tuple(2 / k for k in range(23, 0, -2))
_FUSED: Any = {"contract"}
REORDERED: Any = {"contract", "reassoc", "nsz"}
_intrinsic: Callable[..., Callable[[Any], Any]] = intrinsic
inlined = njit(error_model="numpy", fastmath=_FUSED, forceinline=True)


def _reinterpret(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.bitcast(args[0], context.get_value_type(signature.return_type))


@_intrinsic
def _bits(typing_context: Any, value: Any) -> Any:
    return types.int64(types.float64), _reinterpret


@_intrinsic
def _float(typing_context: Any, value: Any) -> Any:
    return types.float64(types.int64), _reinterpret


@inlined
def _polynomial(terms: tuple[float, ...], x: float) -> float:
    """Horner's rule on four interleaved parts, which the processor can overlap."""
    square = x * x
    a, b, c, d = terms[0], terms[1], terms[2], terms[3]
    for k in range(4, 12, 4):
        a = a * (square * square) + terms[k]
        b = b * (square * square) + terms[k + 1]
        c = c * (square * square) + terms[k + 2]
        d = d * (square * square) + terms[k + 3]
    return (a * x + b) * square + (c * x + d)


@inlined
def decay(z: float) -> Any:
    """exp(-z) for z >= 0, to a few units in the last place of 1."""
    power = -1.4426950408889634 * z if z < 200.0 else -288.0
    shifted = power + 6755399441055744.0  # Adding 1.5 * 2^52 leaves the integer in the low bits.
    rest = power - (shifted - 6755399441055744.0)
    total = 1.0 + rest * _polynomial(_EXP2, rest)
    return _float(_bits(total) + (_bits(shifted) << 52)) if z < 200.0 else 0.0


@inlined
def log1p(u: float) -> Any:
    """ln(1 + u) for u > -1, to a few units in its last place."""
    whole = 1.0 + u
    biased = (_bits(whole) + 0x00095F619980C433) >> 52  # Splits the mantissa at sqrt(2).
    mantissa = _float(_bits(whole) - ((biased - 1023) << 52))
    exponent = _float(biased | 0x4330000000000000) - (4503599627370496.0 + 1023.0)
    excess = u if exponent == 0.0 else mantissa - 1.0
    ratio = excess / (2.0 + excess)
    return exponent * 0.6931471805599453 + ratio * _polynomial(_ATANH, ratio * ratio)


@inlined
def _profile(family: int, is_plain: bool, s: float, u: float) -> tuple[float, float]:
    """The profile and its slope. A cusp has slope 0. `is_plain` says that s is 1."""
    if family == _GAUSSIAN:
        value = decay(0.5 * u)
        return value, -0.5 * value
    if family == _IMQ:
        value = 1.0 / np.sqrt(1.0 + u)
        return value, -0.5 * value * value * value
    if family == _INVERSE_QUADRIC or (family == _STUDENT and is_plain):
        value = 1.0 / (1.0 + u)
        return value, -value * value
    if family == _MATERN32:
        z = np.sqrt(3.0 * u)
        return (1.0 + z) * decay(z), -1.5 * decay(z)
    if family == _MATERN52:
        z = np.sqrt(5.0 * u)
        return (1.0 + z + 5.0 / 3.0 * u) * decay(z), -5.0 / 6.0 * (1.0 + z) * decay(z)
    if family == _INVERSE_LOG:
        value = np.sqrt(s / (s + log1p(u)))
        return value, -0.5 / s * value * value * value / (1.0 + u)
    if family == _STUDENT:
        value = decay(0.5 * (s + 1.0) * log1p(u / s))
        return value, -0.5 * (s + 1.0) * value / (s + u)
    r = np.sqrt(u)
    if is_plain:
        base = (1.0 - r) * (1.0 - r) if r < 1.0 else 0.0
    else:
        base = decay(-(s + 1.0) * log1p(-r)) if r < 1.0 else 0.0
    if family == _SPLINE:
        return base * (1.0 - r), -0.5 * (s + 2.0) * base / r if r > 0.0 else 0.0
    base *= 1.0 - r
    return base * (1.0 - r) * ((s + 3.0) * r + 1.0), -0.5 * (s + 3.0) * (s + 4.0) * base


@inlined
def _squared_gap(point: Array, low: Array, high: Array) -> float:
    total = 0.0
    for k in range(len(point)):
        total += max(low[k] - point[k], point[k] - high[k], 0.0) ** 2
    return total


@inlined
def _load(points: Array, start: int, count: int, tile: Array, low: Array, high: Array) -> None:
    """Copy a tile by coordinate, repeating its last point to fill it, and find its box."""
    for k in range(points.shape[1]):
        low[k], high[k] = np.inf, -np.inf
        for j in range(TILE):
            value = points[start + min(j, count - 1), k]
            tile[k, j] = value
            low[k], high[k] = min(low[k], value), max(high[k], value)


@inlined
def _add_last(total: float, i: int, out: Array, drift: Array) -> None:
    """Apart from the loop, so that this addition is not reordered into the tile's sum."""
    out[i, 0] += total
    drift[i] += abs(out[i, 0])


@inlined
def _flush(partial: Array, start: int, count: int, out: Array, drift: Array) -> None:
    for k in range(out.shape[1]):
        for j in range(count):
            out[start + j, k] += partial[k, j]
        for j in range(TILE):
            partial[k, j] = 0.0
    for j in range(count):
        drift[start + j] += abs(out[start + j, 0])


@cached(nogil=True)
def lagrange(x: Array, nodes: Array, weights: Array, scale: float) -> Array:
    """weights_j times the product over k != j of scale (x_i - nodes_k), by j and i."""
    values, running = np.empty((len(nodes), len(x))), np.empty(len(x))
    for i in range(len(x)):
        running[i] = 1.0
    for j in range(len(nodes)):
        node, weight = nodes[j], weights[j]
        for i in range(len(x)):
            values[j, i] = weight * running[i]
            running[i] *= (x[i] - node) * scale
    for i in range(len(x)):
        running[i] = 1.0
    for j in range(len(nodes) - 1, -1, -1):
        node = nodes[j]
        for i in range(len(x)):
            values[j, i] *= running[i]
            running[i] *= (x[i] - node) * scale
    return values


@cache
def compiled(
    name: str, gradient: bool, mutual: bool, is_plain: bool = False
) -> Callable[..., None]:
    """The loop for the kernel `name`. The arguments are constants to it, so their branches vanish.

    It adds sum_j c_j profile_ij to out[i, 0] and, with `gradient`, sum_j c_j slope_ij
    (row_i - column_j) to out[i, 1:]. With `mutual`, the rows are the columns, and a pair is
    visited once. Points have at least two coordinates, and those two are handled in one pass.
    A task is a range of rows and a range of at most a tile of columns. `drift` gains the size of
    out[i, 0] after each addition, which bounds the rounding of those additions.
    `is_plain` promises the default shape, 1, whose powers need no logarithm.
    """
    family = _FAMILIES[name]

    def add_sums(
        rows: Array,
        columns: Array,
        c: Array,
        s: float,
        stretch: float,
        reach: float,
        out: Array,
        drift: Array,
        tasks: np.ndarray,
    ) -> None:
        d = rows.shape[1]
        tile, back = np.empty((d, TILE)), np.zeros((d + 1, TILE))
        low, high = np.empty(d), np.empty(d)
        mass, rest, slopes = np.empty(TILE), np.zeros(TILE), np.empty(TILE)
        for task in range(len(tasks)):
            top, bottom, start = tasks[task, 0], tasks[task, 1], tasks[task, 2]
            count = tasks[task, 3] - start
            padded = (count + 7) // 8 * 8
            _load(columns, start, count, tile, low, high)
            for j in range(TILE):
                mass[j] = c[start + j] if j < count else 0.0
            for i in range(top, bottom):
                if mutual and i > top and (i - top) % TILE == 0:  # Short sums round less.
                    _flush(back, start, count, out, drift)
                if reach < np.inf and _squared_gap(rows[i], low, high) * stretch > reach:
                    continue
                for k in range(2, d):
                    here = rows[i, k]
                    for j in range(padded):
                        rest[j] = (rest[j] if k > 2 else 0.0) + (here - tile[k, j]) ** 2
                own = c[i] if mutual and not start <= i < start + count else 0.0
                x, y = rows[i, 0], rows[i, 1]
                total = along_x = along_y = 0.0
                for j in range(padded):
                    dx, dy = x - tile[0, j], y - tile[1, j]
                    u = (dx * dx + dy * dy + rest[j]) * stretch
                    value, slope = _profile(family, is_plain, s, u if u < 1e300 else 1e300)
                    total += mass[j] * value
                    if mutual:
                        back[0, j] += own * value
                    if gradient:
                        slopes[j] = slope
                        along_x += mass[j] * (slope * dx)
                        along_y += mass[j] * (slope * dy)
                    if gradient and mutual:
                        back[1, j] -= own * (slope * dx)
                        back[2, j] -= own * (slope * dy)
                _add_last(total, i, out, drift)
                if gradient:
                    out[i, 1] += along_x
                    out[i, 2] += along_y
                    for k in range(2, d):
                        here, along = rows[i, k], 0.0
                        for j in range(padded):
                            pull = slopes[j] * (here - tile[k, j])
                            along += mass[j] * pull
                            back[k + 1, j] -= own * pull
                        out[i, k + 1] += along
            if mutual:
                _flush(back, start, count, out, drift)

    # The cache and the linker both know a function by its name.
    add_sums.__qualname__ = f"add_sums_{name.replace('-', '_')}_{gradient:d}{mutual:d}{is_plain:d}"
    return cached(nogil=True, fastmath=REORDERED)(add_sums)
