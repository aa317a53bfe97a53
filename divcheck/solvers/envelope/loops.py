"""Compiled sums of kernels and of their Taylor polynomials, with no matrix in memory.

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

Form = tuple[int, float, float]  # A family and its two parameters.
Remainders = tuple[Array, int, int]  # One for each shell, and the shells' SHIFT and FIRST.
TILE = 128
_TERMS = 480  # In a tile of Taylor polynomials.
_EPS = math.ulp(1.0)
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
_REORDERED: Any = {"contract", "reassoc", "nsz"}
_intrinsic: Callable[..., Callable[[Any], Any]] = intrinsic
_inlined = njit(error_model="numpy", fastmath=_FUSED, forceinline=True)


def _reinterpret(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.bitcast(args[0], context.get_value_type(signature.return_type))


@_intrinsic
def _bits(typing_context: Any, value: Any) -> Any:
    return types.int64(types.float64), _reinterpret


@_intrinsic
def _float(typing_context: Any, value: Any) -> Any:
    return types.float64(types.int64), _reinterpret


@_inlined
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


@_inlined
def _decay(z: float) -> Any:
    """exp(-z) for z >= 0, to a few units in the last place of 1."""
    power = -1.4426950408889634 * z if z < 200.0 else -288.0
    shifted = power + 6755399441055744.0  # Adding 1.5 * 2^52 leaves the integer in the low bits.
    rest = power - (shifted - 6755399441055744.0)
    total = 1.0 + rest * _polynomial(_EXP2, rest)
    return _float(_bits(total) + (_bits(shifted) << 52)) if z < 200.0 else 0.0


@_inlined
def _log1p(u: float) -> Any:
    """ln(1 + u) for u > -1, to a few units in its last place."""
    whole = 1.0 + u
    biased = (_bits(whole) + 0x00095F619980C433) >> 52  # Splits the mantissa at sqrt(2).
    mantissa = _float(_bits(whole) - ((biased - 1023) << 52))
    exponent = _float(biased | 0x4330000000000000) - (4503599627370496.0 + 1023.0)
    excess = u if exponent == 0.0 else mantissa - 1.0
    ratio = excess / (2.0 + excess)
    return exponent * 0.6931471805599453 + ratio * _polynomial(_ATANH, ratio * ratio)


@_inlined
def _profile(family: int, is_plain: bool, s: float, u: float) -> tuple[float, float]:
    """The profile and its slope. A cusp has slope 0. `is_plain` says that s is 1."""
    if family == _GAUSSIAN:
        value = _decay(0.5 * u)
        return value, -0.5 * value
    if family == _IMQ:
        value = 1.0 / np.sqrt(1.0 + u)
        return value, -0.5 * value * value * value
    if family == _INVERSE_QUADRIC or (family == _STUDENT and is_plain):
        value = 1.0 / (1.0 + u)
        return value, -value * value
    if family == _MATERN32:
        z = np.sqrt(3.0 * u)
        return (1.0 + z) * _decay(z), -1.5 * _decay(z)
    if family == _MATERN52:
        z = np.sqrt(5.0 * u)
        return (1.0 + z + 5.0 / 3.0 * u) * _decay(z), -5.0 / 6.0 * (1.0 + z) * _decay(z)
    if family == _INVERSE_LOG:
        value = np.sqrt(s / (s + _log1p(u)))
        return value, -0.5 / s * value * value * value / (1.0 + u)
    if family == _STUDENT:
        value = _decay(0.5 * (s + 1.0) * _log1p(u / s))
        return value, -0.5 * (s + 1.0) * value / (s + u)
    r = np.sqrt(u)
    if is_plain:
        base = (1.0 - r) * (1.0 - r) if r < 1.0 else 0.0
    else:
        base = _decay(-(s + 1.0) * _log1p(-r)) if r < 1.0 else 0.0
    if family == _SPLINE:
        return base * (1.0 - r), -0.5 * (s + 2.0) * base / r if r > 0.0 else 0.0
    base *= 1.0 - r
    return base * (1.0 - r) * ((s + 3.0) * r + 1.0), -0.5 * (s + 3.0) * (s + 4.0) * base


@_inlined
def _squared_gap(point: Array, low: Array, high: Array) -> float:
    total = 0.0
    for k in range(len(point)):
        total += max(low[k] - point[k], point[k] - high[k], 0.0) ** 2
    return total


@_inlined
def _load(points: Array, start: int, count: int, tile: Array, low: Array, high: Array) -> None:
    """Copy a tile by coordinate, repeating its last point to fill it, and find its box."""
    for k in range(points.shape[1]):
        low[k], high[k] = np.inf, -np.inf
        for j in range(TILE):
            value = points[start + min(j, count - 1), k]
            tile[k, j] = value
            low[k], high[k] = min(low[k], value), max(high[k], value)


@_inlined
def _add_last(total: float, i: int, out: Array, drift: Array) -> None:
    """Apart from the loop, so that this addition is not reordered into the tile's sum."""
    out[i, 0] += total
    drift[i] += abs(out[i, 0])


@_inlined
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
    return cached(nogil=True, fastmath=_REORDERED)(add_sums)


def form_for(name: str, s: float) -> Form:
    """The kernel `name` of shape `s`. Student's formula serves for every power of 1 + u / s."""
    family = _FAMILIES[name]
    if family in (_IMQ, _INVERSE_QUADRIC, _STUDENT):
        return _STUDENT, s, 0.5 if family == _IMQ else (s + 1) / 2
    return family, s, s + 2


@_inlined
def _terms(family: int, s: float, p: float, u: float) -> tuple[float, ...]:
    """The f_0 to f_5 of `derivatives`."""
    if family == _GAUSSIAN:
        v = _decay(0.5 * u)
        return v, -v, v, -v, v, -v
    if family == _STUDENT:  # (1 + u / s)^-p
        v, w = _decay(p * _log1p(u * (1 / s))), -2 / (s + u)
        first = v * w * p
        second = first * w * (p + 1)
        third = second * w * (p + 2)
        fourth = third * w * (p + 3)
        return v, first, second, third, fourth, fourth * w * (p + 4)
    if family == _INVERSE_LOG:
        b, w = 1 / (s + _log1p(u)), -2 / (1 + u)
        v = np.sqrt(s * b)
        first = 0.5 * v * b * w
        third = first * w * w * (2 + b * (4.5 + 3.75 * b))
        fourth = first * w * w * w * (6 + b * (16.5 + b * (22.5 + 13.125 * b)))
        fifth = first * w * w * w * w * (24 + b * (75 + b * (131.25 + b * (131.25 + 59.0625 * b))))
        return v, first, first * w * (1 + 1.5 * b), third, fourth, fifth
    r = np.sqrt(u)
    if family <= _MATERN52:
        z = (3**0.5 if family == _MATERN32 else 5**0.5) * r
        v, w = _decay(z), 1 / z
        # (-d / (z dz))^k exp(-z), for k from 1 to 3.
        a, b, c = v * w, v * w * w * (1 + w), v * w * w * w * (1 + 3 * w * (1 + w))
        if family == _MATERN32:
            return (1 + z) * v, -3 * v, 9 * a, -27 * b, 81 * c, -243 * w * w * (b + 5 * c)
        k = 25 / 3
        return (
            (1 + z + 5 / 3 * u) * v,
            -k / 5 * (1 + z) * v,
            k * v,
            -5 * k * a,
            25 * k * b,
            -125 * k * c,
        )
    # (1 - r)^p and its derivatives in u / 2. The slope of the smoother spline is a multiple of it.
    power = (1 - r) * (1 - r) * (1 - r) if p == 3 else _decay(-p * _log1p(-r))
    v, q, w = power if r < 1 else 0.0, 1 / (1 - r) if r < 1 else 0.0, 1 / r
    a = v * p * q
    b = a * (p - 1) * q
    c = b * (p - 2) * q
    d = c * (p - 3) * q
    first, second, third = -a * w, w * w * (b + a * w), -w * w * w * (c + 3 * w * (b + a * w))
    fourth = w * w * w * w * (d + w * (6 * c + 15 * w * (b + a * w)))
    if family == _SPLINE:
        fifth = d * (p - 4) * q + w * (10 * d + w * (45 * c + 105 * w * (b + a * w)))
        return v, first, second, third, fourth, -w * w * w * w * w * fifth
    k = -(p + 1) * (p + 2)
    return v * (1 - r) * ((p + 1) * r + 1), k * v, k * first, k * second, k * third, k * fourth


@_inlined
def _fill(family: int, s: float, p: float, u: Array, count: int, f: Array) -> None:
    for j in range(count):
        f[0, j], f[1, j], f[2, j], f[3, j], f[4, j], f[5, j] = _terms(family, s, p, u[j])


@cached(fastmath=_FUSED)
def fill_derivatives(form: Form, u: Array, count: int, f: Array) -> None:
    """Each formula has a loop of its own, which can be vectorised. `max` rules out the others."""
    family, s, p = form
    if family == _GAUSSIAN:
        _fill(_GAUSSIAN, s, p, u, count, f)
    elif family == _STUDENT:
        _fill(_STUDENT, s, p, u, count, f)
    elif family == _INVERSE_LOG:
        _fill(_INVERSE_LOG, s, p, u, count, f)
    elif family == _MATERN32:
        _fill(_MATERN32, s, p, u, count, f)
    elif family == _MATERN52:
        _fill(_MATERN52, s, p, u, count, f)
    elif p == 3:  # The default shape needs no logarithm.
        _fill(max(family, _SPLINE), s, 3.0, u, count, f)
    else:
        _fill(max(family, _SPLINE), s, p, u, count, f)


@cached()
def _put_lines(
    form: Form, u: Array, c: Array, poor: Any, reach: float, f: Array, ends: Array, g: Array
) -> None:
    """For the terms numbered `poor`, put in `f` the lines of `Boxes._lines`."""
    count = len(poor)
    for k in range(count):
        square = u[poor[k]]
        r = np.sqrt(square)
        near = max(r * (1 - 8 * _EPS) - reach, 0.0) ** 2
        ends[k] = near if c[poor[k]] > 0 else max(square, reach**2 / 4)
        ends[count + k] = (r * (1 + 8 * _EPS) + reach) ** 2
    fill_derivatives(form, ends, (2 * count + 7) // 8 * 8, g)
    for k in range(count):
        j, chord = poor[k], (g[0, count + k] - g[0, k]) / (ends[count + k] - ends[k])
        slope = chord if c[j] > 0 else g[1, k] / 2
        f[0, j], f[1, j] = g[0, k] + slope * (u[j] - ends[k]), 2 * slope
        f[2, j] = f[3, j] = f[4, j] = 0.0


@_inlined
def _remainder(shells: Remainders, bits: int) -> Any:
    """That of the shell which holds the squared distance with these bits."""
    remainders, shift, first = shells
    return remainders[np.uintp(min(max((bits >> shift) - first, 0), len(remainders) - 1))]


@cached(nogil=True, fastmath=_REORDERED)
def add_moments(
    form: Form,
    centres: Array,
    points: Array,
    c: Array,
    stretch: float,
    reach: float,
    shells: Remainders,
    plan: Any,
    out: Array,
) -> None:
    """A row of `out` gains ten moments for each pass, the remainders, and the lines' weight."""
    d, count = points.shape
    f, g, ends = np.zeros((6, _TERMS)), np.zeros((6, 2 * _TERMS)), np.zeros(2 * _TERMS)
    tile, own, u = np.zeros((d, _TERMS)), np.zeros(_TERMS), np.zeros(_TERMS)
    v, poor, bits = np.ones((d + 1, _TERMS)), np.zeros(_TERMS, np.uintp), u.view(np.int64)
    for start in range(0, count, _TERMS):
        size = min(_TERMS, count - start)
        padded = (size + 31) // 32 * 32
        for j in range(padded):
            own[j] = c[start + j] if j < size else 0.0
            for a in range(d):
                tile[a, j] = points[a, start + min(j, size - 1)]
        for i in range(len(centres)):
            for a in range(d):
                here = centres[i, a]
                for j in range(padded):
                    offset = min(max(here - tile[a, j], -1e140), 1e140)
                    u[j] = (u[j] if a else 0.0) + offset * offset * stretch
                    # The cap keeps out inf * 0. So far away, a term is flat to within rounding.
                    v[a, j] = min(max(offset, -1e70), 1e70)
            fill_derivatives(form, u, padded, f)
            error, lined, lines = 0.0, 0.0, 0
            for j in range(padded):
                error += _remainder(shells, bits[j]) * abs(own[j])
            if not error < np.inf:
                error = 0.0
                for j in range(size):
                    remainder = _remainder(shells, bits[j])
                    if remainder < np.inf:
                        error += remainder * abs(own[j])
                    else:
                        poor[lines], lines, lined = j, lines + 1, lined + abs(own[j])
                _put_lines(form, u, own, poor[:lines], reach, f, ends, g)
                f[:, size:padded] = 0.0
            out[i, -2] += error
            out[i, -1] += lined
            for q in range(len(plan)):
                k, first, second = plan[q, 0], plan[q, 1], plan[q, 2]
                on_x, on_y, on_z = plan[q, 3], plan[q, 4], plan[q, 5]
                one = x = y = z = xx = xy = xz = yy = yz = zz = 0.0
                for j in range(padded):
                    w = own[j] * f[k, j] * v[first, j] * v[second, j]
                    vx, vy, vz = v[on_x, j], v[on_y, j], v[on_z, j]
                    wx, wy, wz = w * vx, w * vy, w * vz
                    one, x, y, z = one + w, x + wx, y + wy, z + wz
                    xx, xy, xz = xx + wx * vx, xy + wx * vy, xz + wx * vz
                    yy, yz, zz = yy + wy * vy, yz + wy * vz, zz + wz * vz
                for n, total in enumerate((one, x, y, z, xx, xy, xz, yy, yz, zz)):
                    out[i, 10 * q + n] += total
