"""The built-in kernels' first five derivatives, and bounds on them over shells of distance.

Distances are in widths. f_k is the k-th derivative of the profile in u / 2, so that
K(v + e) = sum_k f_k t^k / k! with t = v . e + |e|^2 / 2. Every |f_k| falls with the distance,
except near the edge of a spline's support.
"""

import math
from functools import cache, lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from divcheck import kernels
from divcheck.core.samples import Array
from divcheck.kernels import Kernel
from divcheck.solvers.envelope.sums import NAMES

# A shell is the u that share an exponent and six more bits. The first starts at 0.
SHIFT = 52 - 6
FIRST, _LAST = np.array([2.0**-50, 2.0**100]).view(np.int64) >> SHIFT
_SQUARES = (np.arange(FIRST, _LAST + 1) << SHIFT).view(np.float64)
_SQUARES[0] = 0
EDGES = np.sqrt(_SQUARES)


@cache
def _bessel(k: int) -> Array:
    """The b for which (-d / (r dr))^k g = sum_j b_j (-d / dr)^j g / r^(2 k - j), for k >= 1."""
    lowered = [math.comb(2 * k - j - 1, j - 1) if j else 0 for j in range(k + 1)]
    return np.array([n * math.prod(range(1, 2 * (k - j), 2)) for j, n in enumerate(lowered)], float)


@lru_cache(maxsize=128)
def _spline_terms(kernel: Any, k: int) -> Array:
    """f_k is (1 - r)^(s + 2) / r^(2 n) times this polynomial in r / (1 - r), of degree n."""
    is_smooth, power = type(kernel) is kernels.Spline2, kernel.shape + 2
    n, size = k - is_smooth, (power + 1) * (power + 2) if is_smooth else 1
    falling = np.cumprod([1, *(power - np.arange(n))])
    return np.asarray((-1) ** k * size * falling * (_bessel(n) if n else 1))


def form_of(kernel: Kernel) -> tuple[int, float, float]:
    from divcheck.solvers.envelope.loops import form_for

    return form_for(NAMES[type(kernel)], float(getattr(kernel, "shape", 1)))


def derivatives(kernel: Kernel, u: Array) -> Array:
    """f_0 to f_5, by row. Some are not finite at u = 0, unless the kernel is smooth."""
    from divcheck.solvers.envelope.loops import fill_derivatives

    f = np.empty((6, len(u)))
    fill_derivatives(form_of(kernel), u, len(u), f)
    return f


class Shells(NamedTuple):
    sizes: Array  # sizes[k, i] bounds |f_k| in shell i.
    fifth: Array  # Bounds K's fifth derivative along any line; infinite where there is none.
    norm: float  # That derivative's norm in the kernel's space; infinite for a rough kernel.


@lru_cache(maxsize=16)
def shells_of(kernel: Kernel) -> Shells:
    """At cosine c to the radius, the derivative is f_5 (r c)^5 + 10 f_4 (r c)^3 + 15 f_3 r c."""
    with np.errstate(all="ignore"):
        values = derivatives(kernel, _SQUARES)
        ends = np.array([values[:, :-1], values[:, 1:]])
        is_spline = type(kernel) in (kernels.Spline, kernels.Spline2)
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
