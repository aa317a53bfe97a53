"""Both bounds for one proposal, and where the gap between them lies."""

import math
from typing import NamedTuple

import numpy as np

from divcheck.core.samples import Array
from divcheck.solvers.quadrature import dual, mesh, primal, rules
from divcheck.solvers.quadrature.farfield import FarField
from divcheck.solvers.quadrature.mesh import SIDES
from divcheck.solvers.quadrature.potential import Potential
from divcheck.solvers.quadrature.proposal import Proposal
from divcheck.solvers.quadrature.rules import Bounds

_MARGIN = 1e-8  # The far field takes over at this share of the reach of the mesh.


class Assessment(NamedTuple):
    bounds: Bounds
    gaps: Array  # The gap of each cell,
    tail_gaps: list[float]  # and of each tail, with the cells that it is spilt into.


def _closed(proposal: Proposal, potential: Potential, costs: Array, order: int) -> Assessment:
    """The bounds with closed forms beyond the mesh."""
    left, right = (dual.closure(proposal, potential, side > 0) for side in SIDES)
    values = dual.cell_values(proposal, potential, left, right, order)
    gaps, tail_gaps = np.nan_to_num(costs - values, nan=np.inf, posinf=np.inf), []
    for side, end, share, tail in zip(
        SIDES, proposal.ends, proposal.spills, (left, right), strict=True
    ):
        outer = (np.cumsum(share[::side]) > 0)[::side]
        tail_gaps.append(float(gaps[outer].sum()) + end.cost - tail.value)
        gaps[outer] = 0
    upper = float(costs.sum()) + sum(end.cost for end in proposal.ends)
    return Assessment(
        Bounds(float(values.sum()) + left.value + right.value, upper), gaps, tail_gaps
    )


def _handover(proposal: Proposal, side: int) -> tuple[int, FarField] | None:
    """A node where both tails are pure powers, and the end of the mesh is not yet felt."""
    pair = proposal.pair
    radii, sources = (side * (x - pair.centre) for x in (proposal.nodes, proposal.sources))
    clear = np.maximum(radii, sources) < _MARGIN * radii.max()
    usable = np.flatnonzero(clear & (np.minimum(radii, sources) > mesh.ASYMPTOTIC * pair.scale))
    if not len(usable):
        return None
    node = int(usable[-(side > 0)])
    far = FarField(
        proposal.divergence, *(pair.tail(x, proposal.nodes[node]) for x in (pair.p, pair.q))
    )
    return (node, far) if far.applies else None


def _beyond(
    proposal: Proposal, potential: Potential, side: int, order: int
) -> tuple[dual.Closure, int, float]:
    """The dual beyond one side, and the node past which the primal has the given cost."""
    if found := _handover(proposal, side):
        node, far = found
        source = abs(proposal.sources[node] - proposal.pair.centre)
        value, cost = far.bounds(source, float(potential.values[node]), order)
        return dual.Closure(node, float(proposal.nodes[node]), value), node, cost
    right = side > 0
    return (
        dual.closure(proposal, potential, right),
        right * len(proposal.mass),
        proposal.ends[right].cost,
    )


def assess(proposal: Proposal, potential: Potential, order: int) -> Assessment:
    """The better of the closed forms and the far field."""
    costs = primal.cell_costs(proposal, order)
    closed = _closed(proposal, potential, costs, order)
    if not any(_handover(proposal, side) for side in SIDES):
        return closed
    left, first, before = _beyond(proposal, potential, -1, order)
    right, last, after = _beyond(proposal, potential, 1, order)
    values = dual.cell_values(proposal, potential, left, right, order)
    lower = float(values.sum()) + left.value + right.value
    bounds = Bounds(lower, before + float(costs[first:last].sum()) + after)
    if not abs(bounds.gap) < abs(closed.bounds.gap):
        return closed
    gaps = np.pad(closed.gaps[first:last], (first, len(costs) - last))
    rest = bounds.gap - float(gaps.sum())
    return Assessment(bounds, gaps, [min(rest, gap) for gap in closed.tail_gaps])


def widened(proposal: Proposal, potential: Potential, bounds: Bounds, missed: float) -> Bounds:
    """Widen the bounds by an estimate of the error of quadrature, which `missed` some mass."""
    lower, upper = assess(proposal, potential, rules.CHECK_ORDER).bounds
    doubt = missed * abs(lower) + 2 * max(lower - upper, 0)  # Bounds cross only by such errors.
    lower -= abs(lower - bounds.lower) + doubt
    upper += abs(upper - bounds.upper) + min(doubt, upper)
    # Written this way round, a NaN becomes no bound at all.
    return Bounds(lower if lower > 0 else 0.0, upper if upper >= 0 else math.inf)
