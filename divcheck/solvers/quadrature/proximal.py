"""Bracket a proximal divergence between two densities, refining the mesh where the gap lies."""

import logging
import math

import numpy as np

from divcheck.core.samples import Array
from divcheck.divergences import Proximal
from divcheck.solvers.quadrature import mesh, rules
from divcheck.solvers.quadrature.bounds import Assessment, assess, widened
from divcheck.solvers.quadrature.mesh import SIDES, Pair
from divcheck.solvers.quadrature.potential import admissible
from divcheck.solvers.quadrature.proposal import Proposal, propose
from divcheck.solvers.quadrature.rules import Bounds

MAX_CELLS = 150_000
_PATIENCE = 4  # Meshes in a row that may fail to narrow the bracket.
_log = logging.getLogger(__name__)


def _counts(proposal: Proposal, gaps: Array, target: float) -> Array:
    """Into how many parts to cut each cell, so that gaps of order h^2 add up to `target`."""
    gaps = np.clip(gaps, 0, 1e12 * target)
    # The proposal also needs P resolved where the mass comes from.
    gaps += np.bincount(proposal.homes, np.convolve(gaps, [0.02, 0.02]), len(gaps))
    # A few cells with huge gaps are not yet in the h^2 regime, and must not set the scale.
    roots = np.cbrt(np.minimum(gaps / target, 1e3))
    return np.clip(np.ceil(roots * math.sqrt(roots.sum())), 1, 12)


def _extended(proposal: Proposal, nodes: Array, side: int, limit: float) -> Array:
    """Square the reach of the mesh on one side, while masses and costs still fit in a float."""
    pair, tail = proposal.pair, proposal.ends[side > 0].p
    reach = min(tail.radius * max(tail.radius / pair.scale, 2), limit)
    if tail.is_power:
        reach = min(reach, tail.radius * float(np.exp((tail.log_mass + 630) / tail.index)))
    if not pair.is_open(side) or reach < 1.5 * tail.radius:
        return nodes
    return np.union1d(nodes, mesh.ladder(pair, nodes[-(side > 0)], pair.centre + side * reach))


def _improved(
    proposal: Proposal, found: Assessment, target: float, limit: float, *, everywhere: bool
) -> Array:
    """The next mesh: finer where the cells are at fault, and longer where the tails are."""
    nodes, inside = proposal.nodes, float(found.gaps.sum())
    if inside > 0.1 * max(target, *found.tail_gaps):
        counts = np.maximum(_counts(proposal, found.gaps, 0.5 * target), 1 + 2 * everywhere)
        nodes = mesh.split(nodes, counts.astype(np.int64))
    for side, gap in zip(SIDES, found.tail_gaps, strict=True):
        if not gap < max(0.1 * target, 0.5 * inside):
            nodes = _extended(proposal, nodes, side, limit)
    return nodes


def bracket(divergence: Proximal, pair: Pair, rtol: float) -> Bounds:
    """Valid bounds, which are within `rtol` unless the limits of the mesh were reached."""
    limit = (1e270 / max(divergence.c, 1)) ** (1 / divergence.p)
    nodes = mesh.first_mesh(pair, limit)
    missed = float(mesh.mass_errors(pair, nodes).sum()) + 1e-12
    best, narrowest, size, stalls = None, math.inf, 1e300, 0
    while stalls < _PATIENCE:
        proposal = propose(divergence, pair, nodes, rtol)
        potential = admissible(proposal)
        found = assess(proposal, potential, rules.ORDER)
        _log.debug("%d cells to %.1e: %s", len(nodes) - 1, nodes[-1], found.bounds)
        attempt, gap = (proposal, potential, found.bounds), abs(found.bounds.gap)
        if gap <= rtol * found.bounds.upper < math.inf or found.bounds.meets(rtol):
            checked = widened(*attempt, missed)
            if checked.meets(rtol):
                return checked
        stalls = 0 if gap < 0.8 * narrowest else stalls + 1
        if gap < narrowest:
            best, narrowest = attempt, gap
        size = min(size, found.bounds.upper)
        # A gap that will not close may be caused far from where it shows.
        nodes = _improved(proposal, found, rtol * size, limit, everywhere=stalls > 1)
        if not len(proposal.nodes) < len(nodes) <= MAX_CELLS:
            break
    return widened(*(best or attempt), missed)
