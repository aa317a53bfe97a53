"""An admissible dual potential on the mesh, built from the values that the solver proposed."""

from dataclasses import dataclass, replace

import numpy as np

from divcheck.core.samples import Array
from divcheck.solvers.quadrature import rules
from divcheck.solvers.quadrature.chain import minorant
from divcheck.solvers.quadrature.mesh import log_density
from divcheck.solvers.quadrature.proposal import Proposal

_CHECKS = np.array([1e-9, 0.25, 0.5, 0.75, 1 - 1e-9])


@dataclass(frozen=True, eq=False)
class Potential:
    """g(y) = (1 - s) values[j] + s values[j + 1] - bends[j] s (1 - s) on cell j, up to `top`."""

    nodes: Array
    values: Array
    rises: Array  # The differences of the values, up to rounding.
    bends: Array
    top: float

    def within(self, s: Array) -> Array:
        """g at the same fractions `s` of every cell, before the cut at `top`."""
        chord = np.outer(self.values[:-1], 1 - s) + np.outer(self.values[1:], s)
        return chord - np.outer(self.bends, s * (1 - s))

    def part(self, first: int, last: int) -> "Potential":
        nodes, values = self.nodes[first : last + 1], self.values[first : last + 1]
        return Potential(nodes, values, self.rises[first:last], self.bends[first:last], self.top)


def _floor(alpha: float) -> float:
    """Below this f* is as good as constant, so raising g to it costs nothing and saves digits."""
    if alpha < 1:
        return -1e10 / (1 - alpha)
    return float(rules.slope(np.array(-100.0 if alpha < 1.5 else -np.inf), alpha))


def _tamed(potential: Potential, proposal: Proposal) -> Array:
    """The values, lowered where g would draw far more mass than a cell has."""
    width = np.diff(potential.nodes)
    density = np.pad(np.log(proposal.mass + 1e-300) - np.log(width), 1, mode="edge")
    density = np.maximum(np.maximum(density[:-2], density[2:]), density[1:-1])
    log_q = log_density(proposal.pair.q, potential.nodes[:-1, None] + np.outer(width, _CHECKS))
    log_safe = density[:, None] + 3 - log_q - 1e-13 * np.abs(np.maximum(log_q, -1e300))
    # At a pole of Q the density is no guide, and the cell's own ratio is.
    log_ratio = np.log(proposal.mass + 1e-300) - np.log(width) - log_q[:, 2]
    at_pole = np.isin(potential.nodes, proposal.pair.breaks)
    at_pole = (at_pole[:-1] | at_pole[1:]) & (log_q.max(axis=1) < log_q[:, 2] + 25)
    log_safe[at_pole] = np.maximum(log_safe[at_pole], log_ratio[at_pole, None] + 3)
    over = potential.within(_CHECKS) - rules.slope(log_safe, proposal.alpha)
    over[log_q == -np.inf] = -np.inf
    drop = over.max(axis=1)
    if proposal.alpha <= 1:  # f* is steep enough to hide a spike between two of the checks.
        arches = np.nan_to_num(-np.diff(over, 2), posinf=0, neginf=0)
        nearest = np.clip(over.argmax(axis=1) - 1, 0, arches.shape[1] - 1)
        drop += np.maximum(arches[np.arange(len(drop)), nearest], 0) / 8
    drop = np.pad(np.maximum(drop, 0), 1)
    return np.asarray(potential.values - np.maximum(drop[:-1], drop[1:]))


def _spline(middles: Array, nodes: Array, top: float) -> Potential:
    """The quadratic spline with these control values, whose slope at a node joins two of them."""
    width, rise = np.diff(nodes), np.diff(middles)
    span = width[:-1] + width[1:]
    before, after = rise * (width[:-1] / span), rise * (width[1:] / span)
    inner = np.where(width[:-1] < width[1:], middles[:-1] + before, middles[1:] - after)
    last = middles[[0, -1]]
    outer = np.minimum(2 * last - inner[[0, -1]], (last + top) / 2)
    values = np.concatenate([outer[:1], inner, outer[1:]])
    return Potential(nodes, values, np.diff(values), np.pad(before[1:] - after[:-1], 1), top)


def _guided(spline: Potential, proposal: Proposal) -> Potential:
    """For p = 2, keep the path within a few cells of the coupling.

    Across a very narrow cell, rounding errors alone would send it far out and back.
    """
    nodes, width = spline.nodes, np.diff(spline.nodes)
    shift, scale = proposal.sources - nodes, 2 * proposal.divergence.c * width
    play = 2 * width[proposal.homes] + 0.02 * np.abs(shift) + proposal.hole
    # From far out, it must never swing back through the bulk, where the mass is.
    room = np.abs(proposal.sources - proposal.pair.centre) / 2 + proposal.pair.scale + proposal.hole
    play = np.maximum(play[:-1], play[1:]) + width
    play = scale * np.minimum(play, np.minimum(room[:-1], room[1:]))
    least = scale * np.minimum(shift[:-1], shift[1:]) - play
    most = scale * np.maximum(shift[:-1], shift[1:]) + play
    raised = np.convolve(proposal.potential < _floor(proposal.alpha), np.ones(3), "same") > 0
    least[raised], most[raised] = np.minimum(least[raised], 0), np.maximum(most[raised], 0)
    spline = replace(spline, bends=np.clip(spline.bends, (least - most) / 2, (most - least) / 2))
    values = minorant(_tamed(spline, proposal), least, most)
    return replace(spline, values=values, rises=np.clip(np.diff(values), least, most))


def admissible(proposal: Proposal) -> Potential:
    """An admissible potential close to the proposed one."""
    nodes, top = proposal.nodes, rules.ceiling(proposal.alpha) * (1 - 1e-15)
    spline = _spline(np.clip(proposal.potential, _floor(proposal.alpha), top), nodes, top)
    if proposal.divergence.p == 2:
        return _guided(spline, proposal)
    steps = proposal.divergence.c * np.diff(nodes)
    values = minorant(spline.values, -steps, steps)
    return Potential(nodes, values, np.diff(values), np.zeros_like(steps), top)
