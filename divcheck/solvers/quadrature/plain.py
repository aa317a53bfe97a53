"""D_alpha and W_p between laws on the line."""

import math
from collections.abc import Callable

import numpy as np

from divcheck.core.samples import Array
from divcheck.laws import LineLaw, PointMass
from divcheck.solvers.quadrature import adaptive, rules
from divcheck.solvers.quadrature.mesh import Pair, first_mesh, log_density
from divcheck.solvers.quadrature.rules import Bounds


def integrator(pair: Pair, rtol: float, *marks: Array) -> Callable[[adaptive.Integrand], Bounds]:
    """Integration over the supports of two laws, of functions with features at `marks`."""
    nodes = np.unique(np.concatenate([first_mesh(pair, 1e100), *marks]))
    open_sides = pair.is_open(-1), pair.is_open(1)
    return lambda integrand: adaptive.integral(integrand, nodes, pair.centre, open_sides, rtol)


def _is_covered(p: LineLaw, q: LineLaw) -> bool:
    """Does Q have a density wherever P has?"""
    gaps = np.concatenate([[-np.inf], np.ravel(q.intervals()), [np.inf]]).reshape(-1, 2)
    return not any(max(a, c) < min(b, d) for a, b in p.intervals() for c, d in gaps)


def alpha_divergence(alpha: float, p: LineLaw, q: LineLaw, rtol: float) -> Bounds:
    if isinstance(p, PointMass) or isinstance(q, PointMass):
        singular = 0.0 if p == q else 1 / alpha + rules.ceiling(alpha)
        return Bounds(singular, singular)
    if alpha >= 1 and not _is_covered(p, q):
        return Bounds(math.inf, math.inf)

    def integrand(x: Array, log_dx: Array) -> Array:
        log_m, log_w = log_density(p, x) + log_dx, log_density(q, x) + log_dx
        if alpha < 1:
            return rules.entropy(log_m, log_w, alpha)
        # Q covers P, so where it has no density its `logpdf` has underflowed: that proves nothing.
        lost = np.where(log_m > -700, np.nan, 0)
        return np.where(log_w == -np.inf, lost, rules.entropy(log_m, log_w, alpha))

    return integrator(Pair(p, q), rtol)(integrand)


def transport_cost(power: int, p: LineLaw, q: LineLaw, rtol: float) -> Bounds:
    """W_p^p, the integral over u of |x(u) - y(u)|^p for the two quantile functions."""

    def integrand(r: Array, log_dr: Array) -> Array:  # r = 1 / u, which makes the ends a tail.
        total = np.zeros_like(r)
        for x, y in ((p.ppf(1 / r), q.ppf(1 / r)), (p.isf(1 / r), q.isf(1 / r))):
            # Far out, a shift is lost in the rounding of the quantiles. Noise must not replace it.
            apart = np.where(np.abs(x - y) <= 1e-12 * np.abs(x), 0, np.abs(x - y))
            total += np.exp(power * np.log(apart) + log_dr - 2 * np.log(r))
        return total

    levels = np.concatenate(
        [f(np.ravel(law.intervals())) for law in (p, q) for f in (law.cdf, law.sf)]
    )
    jumps = 1 / levels[(levels > 1e-100) & (levels < 0.5)]
    ladder = 2 ** np.arange(1, np.log2(jumps.max(initial=1e10)) + 6, 0.5)
    return adaptive.integral(integrand, np.union1d(ladder, jumps), 0.0, (False, True), rtol)
