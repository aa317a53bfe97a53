"""D_alpha and W_p between laws on the line."""

import math
from collections.abc import Callable

import numpy as np

from divcheck import tails
from divcheck.core.samples import Array
from divcheck.laws import LineLaw
from divcheck.laws.algebra import survival
from divcheck.solvers.quadrature import adaptive, rules
from divcheck.solvers.quadrature.mesh import Pair, first_mesh, log_density
from divcheck.solvers.quadrature.rules import Bounds
from divcheck.solvers.quadrature.smeared import smeared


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
    first, second = p.atoms() or {}, q.atoms() or {}
    masses = np.array([[atoms.get(x, 0.0) for x in first | second] for atoms in (first, second)])
    on_atoms = float(rules.entropy(np.log(masses[0]), np.log(masses[1]), alpha).sum())
    if on_atoms == math.inf or (alpha >= 1 and not _is_covered(p, q)):
        return Bounds(math.inf, math.inf)

    def integrand(x: Array, log_dx: Array) -> Array:
        log_m, log_w = log_density(p, x) + log_dx, log_density(q, x) + log_dx
        if alpha < 1:
            return rules.entropy(log_m, log_w, alpha)
        # Q covers P, so where it has no density its `logpdf` has underflowed: that proves nothing.
        lost = np.where(log_m > -700, np.nan, 0)
        return np.where(log_w == -np.inf, lost, rules.entropy(log_m, log_w, alpha))

    lower, upper = integrator(Pair(*smeared(p, q)[:2]), rtol)(integrand)
    return Bounds(lower + on_atoms * (1 - 1e-12), upper + on_atoms * (1 + 1e-12))


def _has_moment(law: LineLaw, power: int) -> bool:
    return all(
        survival(side).low > power
        or (isinstance(side, tails.Power) and (side.index, side.log_power) > (power, 1))
        for side in tails.sides(law.tail)
    )


def _jump_levels(law: LineLaw) -> Array:
    """The masses on each side of the points where the quantile function may jump or level off."""
    atoms = np.array(list(law.atoms() or ()))
    points = np.concatenate([np.ravel(law.intervals()), atoms, np.nextafter(atoms, -np.inf)])
    return np.append(law.cdf(points), law.sf(points))


def transport_cost(power: int, p: LineLaw, q: LineLaw, rtol: float) -> Bounds:
    """W_p^p, the integral over u of |x(u) - y(u)|^p for the two quantile functions."""
    (first, start), (second, stop) = p.unshifted(), q.unshifted()
    if first == second:
        return Bounds(*(abs(start - stop) ** power * (1 + k * 1e-14) for k in (-1, 1)))
    # Without the moment, the errors of two close quantiles can hide or invent any amount.
    bounded = all(_has_moment(law, power) for law in (p, q))

    def integrand(r: Array, log_dr: Array) -> Array:  # r = 1 / u, which makes the ends a tail.
        total = np.zeros_like(r)
        for x, y in ((p.ppf(1 / r), q.ppf(1 / r)), (p.isf(1 / r), q.isf(1 / r))):
            noise = (1e-12 if bounded else 1e-7) * np.abs(x)
            apart = np.where(np.abs(x - y) <= noise, 0, np.abs(x - y) - (not bounded) * noise)
            total += np.exp(power * np.log(apart) + log_dr - 2 * np.log(r))
        return total

    levels = np.concatenate([_jump_levels(p), _jump_levels(q)])
    jumps = 1 / levels[(levels > 1e-100) & (levels < 0.5)]
    ladder = 2 ** np.arange(1, np.log2(jumps.max(initial=1e10)) + 6, 0.5)
    found = adaptive.integral(integrand, np.union1d(ladder, jumps), 0.0, (False, True), rtol)
    return found if bounded else Bounds(found.lower, math.inf)
