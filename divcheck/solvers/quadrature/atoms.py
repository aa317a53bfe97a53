"""The proximal divergences when either law is a point mass, which fixes the coupling."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import brentq

from divcheck.core.samples import Array
from divcheck.divergences import Proximal
from divcheck.laws import LineLaw, PointMass
from divcheck.solvers.quadrature import adaptive, rules
from divcheck.solvers.quadrature.mesh import Pair, first_mesh, log_density
from divcheck.solvers.quadrature.plain import integrator, transport_cost
from divcheck.solvers.quadrature.rules import Bounds


def _around(point: float, pair: Pair) -> Array:
    """Nodes that close in on the point and on the ends of the support, and bridge to the bulk."""
    steps = pair.scale * 4.0 ** np.arange(-15, 2)
    near = np.add.outer(np.append(pair.breaks, point), np.concatenate([-steps, [0], steps]))
    return np.append(near, np.linspace(point, pair.centre, 200))


@dataclass(frozen=True)
class _Source:
    """P is the point x, so the potential is a level u minus the cost of transport from x."""

    divergence: Proximal
    x: float
    q: LineLaw

    def fare(self, y: Array) -> Array:
        return np.asarray(self.divergence.c * np.abs(y - self.x) ** self.divergence.p)

    def log_mass(self, u: float, y: Array, log_w: Array) -> Array:
        log_t = rules.log_ratio(u - self.fare(y), float(self.divergence.alpha))
        return np.where(log_w > -np.inf, log_w + log_t, -np.inf)

    def mass(self, u: float, y: Array, log_dy: Array) -> Array:
        return np.exp(self.log_mass(u, y, log_density(self.q, y) + log_dy))

    def cost(self, u: float, log_scale: float, y: Array, log_dy: Array) -> Array:
        """The objective of the law that the level u draws, times exp(log_scale)."""
        log_w = log_density(self.q, y) + log_dy
        log_m = self.log_mass(u, y, log_w) + log_scale
        entropy = rules.entropy(log_m, log_w, float(self.divergence.alpha))
        return np.asarray(np.exp(log_m) * self.fare(y) + entropy)

    def level(self, nodes: Array, top: float) -> float:
        """The level that draws a mass of 1, or `top` if that draws less."""
        y, log_dy = (
            part.ravel() for part in rules.panels(nodes[:-1], nodes[1:], rules.CHECK_ORDER)
        )
        log_w = log_density(self.q, y) + log_dy

        def surplus(u: float) -> float:
            return max(float(rules.log_sum(self.log_mass(u, y, log_w)[None])[0]), -1e300)

        high = min(float(self.fare(self.q.ppf([0.25, 0.75])).max()), top)
        while high < top and surplus(high) < 0:
            high = min(4 * high, top)
        if surplus(high) < 0 or surplus(0.0) >= 0:
            return high if surplus(high) < 0 else 0.0
        return float(brentq(surplus, 0, high, xtol=1e-300, maxiter=1000))


def _from_point(divergence: Proximal, x: float, q: LineLaw, rtol: float) -> Bounds:
    source, pair = _Source(divergence, x, q), Pair(q, q)
    cap = rules.ceiling(float(divergence.alpha))
    top, nodes = cap * (1 - 1e-10), np.union1d(first_mesh(pair, 1e100), _around(x, pair))
    for _ in range(4):
        u = source.level(nodes, top)
        nodes = adaptive.finite_part(partial(source.mass, u), nodes, rtol / 1e4)[2]
    integrate = integrator(pair, rtol / 10, nodes)
    mass, cost = integrate(partial(source.mass, u)), integrate(partial(source.cost, u, 0.0))
    lower = cost.lower + u * (1 - mass.upper)
    if u == top:  # The rest of the mass stays at x.
        return Bounds(lower, cost.upper + cap * (1 - mass.lower))
    scaled = integrate(partial(source.cost, u, -float(np.log(mass.lower))))
    return Bounds(lower, scaled.upper + u * (mass.upper - mass.lower))


def _to_point(divergence: Proximal, p: LineLaw, y: float, rtol: float) -> Bounds:
    """For alpha < 1: the mass within some distance of y moves there, and the rest stays."""
    alpha, c, power = float(divergence.alpha), divergence.c, divergence.p
    cap = rules.ceiling(alpha)

    def wanted(distance: float) -> float:
        return float(np.exp(rules.log_ratio(np.array(cap - c * distance**power), alpha)))

    def rest(moved: float) -> float:
        return float(rules.entropy(np.log(moved), np.array(0.0), alpha)) + cap * (1 - moved)

    if isinstance(p, PointMass):
        distance = abs(float(p.centre[0]) - y)
        moved = min(wanted(distance), 1.0)
        value = moved * c * distance**power + rest(moved)
        return Bounds(value * (1 - 1e-12), value * (1 + 1e-12))

    def within(distance: float) -> float:
        return float(p.cdf(y + distance) - p.cdf(y - distance))

    pair, near = Pair(p, p), (cap / c) ** (1 / power) / 2
    far = max(abs(y - pair.centre) + pair.scale, 8 * near / min(1 - alpha, 0.5))
    reach = brentq(lambda r: within(r) - wanted(r), near, far, xtol=1e-300)

    def integrand(x: Array, log_dx: Array) -> Array:
        cost = np.where(np.abs(x - y) < reach, c * np.abs(x - y) ** power, 0)
        return np.asarray(cost * np.exp(log_density(p, x) + log_dx))

    carried = integrator(pair, rtol, _around(y, pair), y + np.array([-reach, reach]))(integrand)
    return Bounds(carried.lower + rest(within(reach)), carried.upper + rest(within(reach)))


def bracket(divergence: Proximal, p: LineLaw, q: LineLaw, rtol: float) -> Bounds:
    if not isinstance(q, PointMass):
        return _from_point(divergence, p.support()[0], q, rtol)
    if divergence.alpha < 1:
        return _to_point(divergence, p, q.support()[0], rtol)
    lower, upper = transport_cost(divergence.p, p, q, rtol)
    return Bounds(divergence.c * lower, divergence.c * upper)
