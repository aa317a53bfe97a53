"""The Taylor polynomial of a sum of radial terms on a box. The f_k are those of `derivatives`."""

from functools import cache

import numpy as np

from divcheck.core.samples import Array
from divcheck.solvers.envelope.derivatives import FIRST, SHIFT, form_of
from divcheck.solvers.envelope.loops import add_moments
from divcheck.solvers.envelope.quartics import factorials, powers
from divcheck.solvers.envelope.sums import KernelSums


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


def expansions(
    sums: KernelSums, centres: Array, points: Array, c: Array, reach: float, remainders: Array
) -> tuple[Array, Array, Array]:
    """The coefficients up to degree 4 in e of sum_jk c_j f_k (stretch t)^k / k!, for each centre.

    t = (centre - point_j) . e + |e|^2 / 2, and `points` has a row for each coordinate. A term whose
    shell has an infinite remainder is a line instead, which holds within `reach`. Also gives the
    sum of the other terms' remainders, and the weight of the lines.
    """
    passes, used, coefficients = _plan(len(points))
    out, form = np.zeros((len(centres), 10 * len(passes) + 2)), form_of(sums.kernel)
    shells = remainders, SHIFT, FIRST
    add_moments(form, centres, points, c, sums.stretch, reach, shells, passes, out)
    moments = out[:, used] * sums.stretch ** passes[used // 10, 0]
    return moments @ coefficients, out[:, -2], out[:, -1]
