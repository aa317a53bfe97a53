"""The Taylor polynomial of a sum of radial terms on a box, in one compiled pass over the terms.

The f_k are those of `derivatives`. A roof takes millions of them, so they are written out again.
"""

from functools import cache
from typing import Any

import numpy as np

from divcheck import kernels
from divcheck.core.samples import Array
from divcheck.solvers.compiling import cached
from divcheck.solvers.envelope.derivatives import FIRST, SHIFT
from divcheck.solvers.envelope.loops import REORDERED, decay, inlined, log1p
from divcheck.solvers.envelope.quartics import factorials, powers
from divcheck.solvers.envelope.sums import EPS, KernelSums

_TILE = 480
_GAUSSIAN, _POWER, _INVERSE_LOG, _MATERN32, _MATERN52, _SPLINE, _SPLINE2 = range(7)
Form = tuple[int, float, float]  # A formula and its two parameters.


def _form(kernel: Any) -> Form:
    s = float(getattr(kernel, "shape", 1))
    return {
        kernels.Gaussian: (_GAUSSIAN, s, 0.0),
        kernels.IMQ: (_POWER, s, 0.5),
        kernels.InverseQuadric: (_POWER, s, 1.0),
        kernels.Student: (_POWER, s, (s + 1) / 2),
        kernels.InverseLog: (_INVERSE_LOG, s, 0.0),
        kernels.Matern32: (_MATERN32, 3**0.5, 0.0),
        kernels.Matern52: (_MATERN52, 5**0.5, 0.0),
        kernels.Spline: (_SPLINE, s, s + 2),
        kernels.Spline2: (_SPLINE2, s, s + 2),
    }[type(kernel)]


@cache
def _plan(d: int) -> tuple[np.ndarray, np.ndarray, Array]:
    """Passes that give the moments sum_j c_j f_k v^alpha, those to use, and their coefficients.

    t^k / k! is the sum of v^alpha e^(alpha + 2 gamma) / (alpha! gamma! 2^|gamma|) over |alpha| +
    |gamma| = k. A pass is k and five axes, of which axis d stands for 1. It gives ten moments: the
    product of the first two axes, times each monomial of degree <= 2 in the other three.
    """
    exponents, axes = powers(d), np.eye(d + 1, d, dtype=int)
    degrees, number = exponents.sum(axis=1), {tuple(row): i for i, row in enumerate(exponents)}
    passes: list[tuple[int, ...]] = []
    given, used, rows = [], [], []
    for alpha, degree in zip(exponents[::-1], degrees[::-1], strict=True):
        for k in range(degree, degree // 2 + 3):
            if (k, *alpha) not in given:
                factors = sorted(np.repeat(range(d), alpha), key=lambda axis: -alpha[axis])
                first, rest = [*factors[:-2], d, d][:2], dict.fromkeys([*factors[-2:], *range(d)])
                last = [*rest, d, d][:3]
                passes.append((k, *first, *last))
                given += [(k, *row) for row in axes[first].sum(0) + powers(3)[:10] @ axes[last]]
            used.append(given.index((k, *alpha)))
            rows.append(np.zeros(len(exponents)))
            for gamma in exponents[degrees == k - degree]:
                share = 1 / (factorials(alpha) * factorials(gamma) * 2.0 ** (k - degree))
                rows[-1][number[tuple(alpha + 2 * gamma)]] = share
    return np.array(passes, dtype=np.uintp), np.array(used), np.array(rows)


@inlined
def _terms(form: int, s: float, p: float, u: float) -> tuple[float, float, float, float, float]:
    """f_0 to f_4. Those that are infinite at u = 0 are not numbers there."""
    if form == _GAUSSIAN:
        v = decay(0.5 * u)
        return v, -v, v, -v, v
    if form == _POWER:  # (1 + u / s)^-p
        v, w = decay(p * log1p(u * (1 / s))), -2 / (s + u)
        first = v * w * p
        second = first * w * (p + 1)
        third = second * w * (p + 2)
        return v, first, second, third, third * w * (p + 3)
    if form == _INVERSE_LOG:
        b, w = 1 / (s + log1p(u)), -2 / (1 + u)
        v = np.sqrt(s * b)
        first = 0.5 * v * b * w
        third = first * w * w * (2 + b * (4.5 + 3.75 * b))
        fourth = first * w * w * w * (6 + b * (16.5 + b * (22.5 + 13.125 * b)))
        return v, first, first * w * (1 + 1.5 * b), third, fourth
    r = np.sqrt(u)
    if form <= _MATERN52:
        z, w = s * r, 1 / (s * r)
        v = decay(z)
        if form == _MATERN32:
            fourth = 81 * v * w * w * w * (1 + 3 * w * (1 + w))
            return (1 + z) * v, -3 * v, 9 * v * w, -27 * v * w * w * (1 + w), fourth
        second = 25 / 3 * v
        fourth = 25 * second * w * w * (1 + w)
        return (1 + z + 5 / 3 * u) * v, -5 / 3 * (1 + z) * v, second, -5 * second * w, fourth
    # (1 - r)^p and its derivatives in u / 2. The slope of the smoother spline is a multiple of it.
    power = (1 - r) * (1 - r) * (1 - r) if p == 3 else decay(-p * log1p(-r))
    v, q, w = power if r < 1 else 0.0, 1 / (1 - r) if r < 1 else 0.0, 1 / r
    a = v * p * q
    b = a * (p - 1) * q
    c = b * (p - 2) * q
    first, second, third = -a * w, w * w * (b + a * w), -w * w * w * (c + 3 * w * (b + a * w))
    if form == _SPLINE:
        fourth = w * w * w * w * (c * (p - 3) * q + w * (6 * c + 15 * w * (b + a * w)))
        return v, first, second, third, fourth
    k = -(p + 1) * (p + 2)
    return v * (1 - r) * ((p + 1) * r + 1), k * v, k * first, k * second, k * third


@inlined
def _loop(form: int, s: float, p: float, u: Array, count: int, f: Array) -> None:
    for j in range(count):
        f[0, j], f[1, j], f[2, j], f[3, j], f[4, j] = _terms(form, s, p, u[j])


@cached(fastmath={"contract"})
def _fill(given: Form, u: Array, count: int, f: Array) -> None:
    """Each formula has a loop of its own, which can be vectorised. `max` rules out the others."""
    form, s, p = given
    if form == _GAUSSIAN:
        _loop(_GAUSSIAN, s, p, u, count, f)
    elif form == _POWER:
        _loop(_POWER, s, p, u, count, f)
    elif form == _INVERSE_LOG:
        _loop(_INVERSE_LOG, s, p, u, count, f)
    elif form == _MATERN32:
        _loop(_MATERN32, s, p, u, count, f)
    elif form == _MATERN52:
        _loop(_MATERN52, s, p, u, count, f)
    elif p == 3:  # The default shape needs no logarithm.
        _loop(max(form, _SPLINE), s, 3.0, u, count, f)
    else:
        _loop(max(form, _SPLINE), s, p, u, count, f)


@cached()
def _put_lines(
    form: Form, u: Array, c: Array, poor: Any, reach: float, f: Array, ends: Array, g: Array
) -> None:
    """For the terms numbered `poor`, put in `f` the lines of `Boxes._lines`."""
    count = len(poor)
    for k in range(count):
        square = u[poor[k]]
        r = np.sqrt(square)
        near = max(r * (1 - 8 * EPS) - reach, 0.0) ** 2
        ends[k] = near if c[poor[k]] > 0 else max(square, reach**2 / 4)
        ends[count + k] = (r * (1 + 8 * EPS) + reach) ** 2
    _fill(form, ends, (2 * count + 7) // 8 * 8, g)
    for k in range(count):
        j, chord = poor[k], (g[0, count + k] - g[0, k]) / (ends[count + k] - ends[k])
        slope = chord if c[j] > 0 else g[1, k] / 2
        f[0, j], f[1, j] = g[0, k] + slope * (u[j] - ends[k]), 2 * slope
        f[2, j] = f[3, j] = f[4, j] = 0.0


@inlined
def _remainder(remainders: Array, bits: int) -> Any:
    """That of the shell which holds the squared distance with these bits."""
    return remainders[np.uintp(min(max((bits >> SHIFT) - FIRST, 0), len(remainders) - 1))]


@cached(nogil=True, fastmath=REORDERED)
def _add_moments(
    form: Form,
    centres: Array,
    points: Array,
    c: Array,
    stretch: float,
    reach: float,
    remainders: Array,
    plan: Any,
    out: Array,
) -> None:
    """A row of `out` gains ten moments for each pass, the remainders, and the lines' weight."""
    d, count = points.shape
    f, g, ends = np.zeros((5, _TILE)), np.zeros((5, 2 * _TILE)), np.zeros(2 * _TILE)
    tile, own, u = np.zeros((d, _TILE)), np.zeros(_TILE), np.zeros(_TILE)
    v, poor, bits = np.ones((d + 1, _TILE)), np.zeros(_TILE, np.uintp), u.view(np.int64)
    for start in range(0, count, _TILE):
        size = min(_TILE, count - start)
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
            _fill(form, u, padded, f)
            error, lined, lines = 0.0, 0.0, 0
            for j in range(padded):
                error += _remainder(remainders, bits[j]) * abs(own[j])
            if not error < np.inf:
                error = 0.0
                for j in range(size):
                    remainder = _remainder(remainders, bits[j])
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


def expansions(
    sums: KernelSums, centres: Array, points: Array, c: Array, reach: float, remainders: Array
) -> tuple[Array, Array, Array]:
    """The coefficients up to degree 4 in e of sum_jk c_j f_k (stretch t)^k / k!, for each centre.

    t = (centre - point_j) . e + |e|^2 / 2, and `points` has a row for each coordinate. A term whose
    shell has an infinite remainder is a line instead, which holds within `reach`. Also gives the
    sum of the other terms' remainders, and the weight of the lines.
    """
    passes, used, coefficients = _plan(len(points))
    out, form = np.zeros((len(centres), 10 * len(passes) + 2)), _form(sums.kernel)
    _add_moments(form, centres, points, c, sums.stretch, reach, remainders, passes, out)
    moments = out[:, used] * sums.stretch ** passes[used // 10, 0]
    return moments @ coefficients, out[:, -2], out[:, -1]
