"""The lower bound: E_P u - E_Q f*(g), for an explicit potential g and its c-transform u.

For p = 1, g is piecewise linear with slopes within c, and u = g. For p = 2, g is piecewise
quadratic, and y is a critical point of g(y) + c (x - y)^2 where x = y + g'(y) / (2 c). Integrating
the critical values along that path, with a minus sign where x runs backwards, counts each local
maximum against a local minimum below it. What remains is at most the global minimum u(x).
"""

import math
from typing import NamedTuple

import numpy as np

from divcheck.core.samples import Array
from divcheck.solvers.quadrature import ends, rules
from divcheck.solvers.quadrature.mesh import log_density, pieces
from divcheck.solvers.quadrature.potential import Potential
from divcheck.solvers.quadrature.proposal import Proposal

_MAX_CROSSINGS = 300_000  # A path that runs to and fro more is no use, and would fill the memory.


class Closure(NamedTuple):
    """The part of the dual value from y beyond a node, and from x beyond `reach`."""

    node: int
    reach: float
    value: float


def _path(potential: Potential, c: float, reach: Array) -> tuple[Array, Array, Array, Array]:
    """The corners (x, x - y, g) of the path from x = reach[0] to reach[1], and each leg's bend."""
    y, g = np.repeat(potential.nodes, 2), np.repeat(potential.values, 2)
    rise, scale = potential.rises, 2 * c * np.diff(potential.nodes)
    shift, bends = np.empty_like(y), np.zeros(len(y) - 1)
    shift[1:-1:2] = (rise - potential.bends) / scale
    shift[2:-1:2] = (rise + potential.bends) / scale
    shift[[0, -1]] = reach - y[[0, -1]]
    bends[1::2] = potential.bends
    x = y + shift
    x[[0, -1]] = reach
    return x, shift, g, bends


def _gains(proposal: Proposal, potential: Potential, reach: Array, order: int) -> Array:
    """The integral of u dP within `reach`, over the interval that is sent to each cell."""
    cuts, c = np.union1d(proposal.nodes, proposal.sources), proposal.divergence.c
    if proposal.divergence.p == 1:
        cuts = cuts[(reach[0] <= cuts) & (cuts <= reach[1])]
        low, (x, log_dx) = cuts[:-1], rules.panels(cuts[:-1], cuts[1:], order)
        u = np.interp(x, potential.nodes, potential.values)
    else:
        corner, shift, g, bends = _path(potential, c, reach)
        start, stop = corner[:-1], corner[1:]
        if np.abs(np.diff(np.searchsorted(cuts, corner))).sum() > _MAX_CROSSINGS + 4 * len(cuts):
            return np.full(len(proposal.mass), -np.inf)
        leg, low, high = pieces(np.minimum(start, stop), np.maximum(start, stop), cuts)
        x, log_dx = rules.panels(low, high, order)
        done, left = rules.fractions(start[leg], stop[leg], low, high, order)
        leg = leg[:, None]
        u = left * g[leg] + done * g[leg + 1] - bends[leg] * done * left
        u += c * (left * shift[leg] + done * shift[leg + 1]) ** 2
        u = np.sign(stop - start)[leg] * np.minimum(u, potential.top)
    mass = np.exp(log_density(proposal.pair.p, x) + log_dx)
    count = len(proposal.mass)
    cell = np.clip(np.searchsorted(proposal.sources, low, side="right") - 1, 0, count - 1)
    return np.asarray(np.bincount(cell, np.where(mass > 0, u * mass, 0).sum(axis=1), count), float)


def _penalties(proposal: Proposal, potential: Potential, order: int) -> Array:
    """The integral of f*(g) dQ over each cell."""
    y, log_dy = rules.panels(potential.nodes[:-1], potential.nodes[1:], order)
    g = np.minimum(potential.within(rules.unit_rule(order)[0]), potential.top)
    log_w = log_density(proposal.pair.q, y) + log_dy
    return np.asarray(rules.conjugate(g, log_w, proposal.alpha).sum(axis=1))


def _ray(proposal: Proposal, potential: Potential, right: bool) -> tuple[int, float] | None:
    """For p = 2, a node from which to go on along x = k y instead, and all that lies beyond it.

    Where P's tail moves, the far end of the mesh in x is reached at a much smaller y.
    """
    alpha, c, end = proposal.alpha, proposal.divergence.c, proposal.ends[right]
    landing = np.flatnonzero(proposal.spills[right])
    if not (proposal.divergence.p == 2 and end.p.is_power and len(landing)):
        return None
    node = int(landing[0] + 1 if right else landing[-1])
    beyond = potential.nodes[node:] if right else potential.nodes[node::-1]
    radii, g = (2 * right - 1) * (beyond - proposal.pair.centre), float(potential.values[node])
    if (2 * right - 1) * (beyond[0] - proposal.pair.q.support()[right]) >= 0:
        # Q has ended, so the potential can be infinite from here on.
        square = end.p.moment(2) - 2 * radii[0] * end.p.moment(1) + radii[0] ** 2 * end.p.mass
        return node, g * end.p.mass + c * square
    if alpha <= 1 or not 0 < 4 * radii[0] < end.p.radius:
        return None
    rise = c * (end.p.radius - radii[0]) * radii[0]  # g(y) = g + rise * ((y / radii[0])^2 - 1).
    gain = c * (1 - radii[0] / end.p.radius) * end.p.moment(2)
    log_size = math.log1p((alpha - 1) * (max(g, 0) + rise)) + 2 * np.log(radii / radii[0])
    log_q = log_density(proposal.pair.q, beyond)
    log_w = np.maximum(log_q[:-1], log_q[1:]) + np.log(np.diff(radii))
    penalty = float(np.exp(log_w + alpha / (alpha - 1) * log_size[1:]).sum()) / alpha
    penalty += ends.conjugate_bound(end.q, log_size[-1], 2, alpha) + end.q.mass / alpha
    # f*(g) = (size^alpha' - 1) / alpha, and the bounds above left out the -1.
    penalty -= float((proposal.pair.q.sf if right else proposal.pair.q.cdf)(beyond[0])) / alpha
    return (node, gain + (g - rise) * end.p.mass - penalty) if penalty < gain / 4 else None


def closure(proposal: Proposal, potential: Potential, right: bool) -> Closure:
    """The closed-form way to go on past one end of the mesh."""
    node = len(proposal.mass) if right else 0
    value = ends.dual_value(
        proposal.ends[right], float(potential.values[node]), proposal.divergence
    )
    node, value = _ray(proposal, potential, right) or (node, value)
    return Closure(node, float(proposal.nodes[-right]), value)


def cell_values(
    proposal: Proposal, potential: Potential, left: Closure, right: Closure, order: int
) -> Array:
    """The dual value between two closures, divided among the cells as the primal cost is."""
    inner = potential.part(left.node, right.node)
    cells = _gains(proposal, inner, np.array([left.reach, right.reach]), order)
    cells[left.node : right.node] -= _penalties(proposal, inner, order)
    return cells
