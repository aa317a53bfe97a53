"""The built-in kernels' first five derivatives, and bounds on them over shells of distance.

Distances are in widths. f_k is the k-th derivative of the profile in u / 2, so that
K(v + e) = sum_k f_k t^k / k! with t = v . e + |e|^2 / 2. Every |f_k| falls with the distance,
except near the edge of a spline's support.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np

from divcheck import kernels
from divcheck.core.samples import Array
from divcheck.kernels import Kernel

# A shell is the u that share an exponent and six more bits. The first starts at 0.
SHIFT = 52 - 6
FIRST, _LAST = np.array([2.0**-50, 2.0**100]).view(np.int64) >> SHIFT
_SQUARES = (np.arange(FIRST, _LAST + 1) << SHIFT).view(np.float64)
_SQUARES[0] = 0
EDGES = np.sqrt(_SQUARES)


def shell_of(u: Array) -> np.ndarray:
    """The number of each u's shell. Use it with `take(mode="clip")`, for it may be out of range."""
    return np.asarray((u.view(np.int64) >> SHIFT) - FIRST)


def _gaussian(kernel: Kernel, u: Array) -> Iterator[Array]:
    value = kernel.profile(u)
    for _ in range(6):
        yield value
        value = -value


def _power(kernel: Kernel, u: Array, offset: float, power: float) -> Iterator[Array]:
    """For a multiple of (offset + u)^-power."""
    value, inverse = kernel.profile(u), -2 / (offset + u)
    for k in range(6):
        yield value
        value = value * inverse
        value *= power + k


def _inverse_log(kernel: Any, u: Array) -> Iterator[Array]:
    base, inverse = 1 / (kernel.shape + np.log1p(u)), -2 / (1 + u)
    value = np.sqrt(kernel.shape * base)
    yield value
    value = value * base
    for k in range(1, 6):
        value = value * inverse
        yield _times(value, _stirling(k)[1:], base)


@cache
def _stirling(k: int) -> Array:
    """The polynomial in `base` that k derivatives bring down."""
    if k == 0:
        return np.ones(1)
    last = _stirling(k - 1)
    return np.asarray(np.append((k - 1) * last, 0) + np.append(0, last * (np.arange(k) + 0.5)))


def _times(value: Array, terms: Array, x: Array) -> Array:
    """value times the polynomial in x, by Horner's rule and with one new array."""
    if len(terms) == 1:
        return np.asarray(value * terms[0])
    total: Array = x * terms[-1]
    for term in terms[-2:0:-1]:
        total += term
        total *= x
    total += terms[0]
    total *= value
    return total


@cache
def _bessel(k: int) -> Array:
    """The b for which (-d / (r dr))^k g = sum_j b_j (-d / dr)^j g / r^(2 k - j), for k >= 1."""
    lowered = [math.comb(2 * k - j - 1, j - 1) if j else 0 for j in range(k + 1)]
    return np.array([n * math.prod(range(1, 2 * (k - j), 2)) for j, n in enumerate(lowered)], float)


def _matern(kernel: Kernel, u: Array, square: int) -> Iterator[Array]:
    """With z = sqrt(square * u), f_1 (for 3) or f_2 (for 5) is a multiple of exp(-z)."""
    z = np.sqrt(square * u)
    value, inverse = np.exp(-z), 1 / z
    if square == 5:
        yield (1 + z + 5 / 3 * u) * value
    yield (1 + z) * value * (-5 / 3 if square == 5 else 1)
    value *= 25 / 3 if square == 5 else -3
    yield value
    for k in range(1, 5):
        value = value * inverse
        value *= -square
        yield _times(value, _bessel(k)[:0:-1], inverse)


@lru_cache(maxsize=128)
def _spline_terms(kernel: Any, k: int) -> Array:
    """f_k is (1 - r)^(s + 2) / r^(2 n) times this polynomial in r / (1 - r), of degree n."""
    is_smooth, power = type(kernel) is kernels.Spline2, kernel.shape + 2
    n, size = k - is_smooth, (power + 1) * (power + 2) if is_smooth else 1
    falling = np.cumprod([1, *(power - np.arange(n))])
    return np.asarray((-1) ** k * size * falling * (_bessel(n) if n else 1))


def _spline(kernel: Any, u: Array) -> Iterator[Array]:
    r, is_smooth = np.sqrt(u), type(kernel) is kernels.Spline2
    rest = np.maximum(1 - r, 0)
    value, odds = rest ** (kernel.shape + 2), r / np.where(rest > 0, rest, 1)
    if is_smooth:
        yield value * rest * ((kernel.shape + 3) * r + 1)
    for k in range(is_smooth, 6):
        yield _times(value, _spline_terms(kernel, k), odds)
        value = value / u


_FORMULAS: dict[type, Callable[[Any, Array], Iterator[Array]]] = {
    kernels.Gaussian: _gaussian,
    kernels.IMQ: lambda kernel, u: _power(kernel, u, 1, 0.5),
    kernels.InverseQuadric: lambda kernel, u: _power(kernel, u, 1, 1),
    kernels.Student: lambda kernel, u: _power(kernel, u, kernel.shape, (kernel.shape + 1) / 2),
    kernels.InverseLog: _inverse_log,
    kernels.Matern32: lambda kernel, u: _matern(kernel, u, 3),
    kernels.Matern52: lambda kernel, u: _matern(kernel, u, 5),
    kernels.Spline: _spline,
    kernels.Spline2: _spline,
}


def derivatives(kernel: Kernel, u: Array, order: int) -> list[Array]:
    """f_0 to f_order. Some are not finite at u = 0, unless the kernel is smooth."""
    return list(islice(_FORMULAS[type(kernel)](kernel, u), order + 1))


class Shells(NamedTuple):
    sizes: Array  # sizes[k, i] bounds |f_k| in shell i.
    fifth: Array  # Bounds K's fifth derivative along any line; infinite where there is none.
    norm: float  # That derivative's norm in the kernel's space; infinite for a rough kernel.


@lru_cache(maxsize=16)
def shells_of(kernel: Kernel) -> Shells:
    """At cosine c to the radius, the derivative is f_5 (r c)^5 + 10 f_4 (r c)^3 + 15 f_3 r c."""
    with np.errstate(all="ignore"):
        values = np.array(derivatives(kernel, _SQUARES, 5))
        ends = np.array([values[:, :-1], values[:, 1:]])
        is_spline = _FORMULAS[type(kernel)] is _spline
        if is_spline:
            for k in range(2, 6):
                ends[:, k] = _spline_range(kernel, k)
        powers, factors = np.array([[1], [3], [5]]), np.array([[15], [10], [1]])
        radii = np.array([EDGES[:-1], EDGES[1:]])[:, None, None]
        corners = (factors * ends[:, 3:] * radii**powers).reshape(4, 3, -1)
        low, high = corners.min(axis=0), corners.max(axis=0)
        fifth = _odd_quintic_bound(*(low + high) / 2) + (high - low).sum(axis=0) / 2
        fifth += 1e-9 * abs(corners).sum(axis=(0, 1))
        if is_spline:  # A derivative may jump at the edge.
            fifth[(EDGES[:-1] <= 1) & (EDGES[1:] >= 1)] = math.inf
    norm = math.sqrt(945 * abs(values[5, 0])) if np.isfinite(values[5, 0]) else math.inf
    return Shells(abs(ends).max(axis=0), np.where(fifth >= 0, fifth, math.inf), norm)


def _spline_range(kernel: Any, k: int) -> Array:
    """The least and the greatest f_k in each shell, term by term, from monotone factors."""
    terms = _spline_terms(kernel, k)[:, None]
    j, sides = np.arange(len(terms))[:, None], (EDGES[:-1], EDGES[1:])
    corners = [
        np.where((terms != 0) & (sides[0] < 1), terms * rest * r ** (j - 2.0 * j.max()), 0)
        for r, rest in product(sides, [abs(1 - r) ** (kernel.shape + 2 - j) for r in sides])
    ]
    return np.array([np.min(corners, axis=0).sum(axis=0), np.max(corners, axis=0).sum(axis=0)])


def _odd_quintic_bound(a: Array, b: Array, c: Array) -> Array:
    """The largest |a x + b x^3 + c x^5| for x in [0, 1]: at 1, or where its slope is 0."""
    size = abs(a) + abs(b) + abs(c)
    a, b, c = a / size, b / size, c / size
    half = -(3 * b + np.copysign(np.sqrt(np.maximum(9 * b * b - 20 * a * c, 0)), b)) / 2
    squares = np.fmin(np.fmax([half / (5 * c), a / half, np.ones_like(a)], 0), 1)
    found = abs(np.sqrt(squares) * (a + squares * (b + squares * c))).max(axis=0)
    return np.where(size == 0, 0, size * found)
