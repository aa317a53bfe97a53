"""The upper bound: the cost of an explicit coupling of P with an intermediate law.

Each cell receives one interval of P, in whichever of two ways costs less: by an affine map,
which is exact where the optimum stays at P, or spread in proportion to Q, which is exact where
it equals Q. Either loses O(h^2) of the value on cells of width h.
"""

import numpy as np
from numpy.typing import NDArray

from divcheck.core.samples import Array
from divcheck.solvers.quadrature import rules
from divcheck.solvers.quadrature.mesh import SIDES, log_density, pieces
from divcheck.solvers.quadrature.proposal import Proposal

_THIN = 1e-12
_STEEPEST = 8.0  # A map is not used on a cell where ln(integrand) varies by more than this.


class _Cargo:
    """Quadrature nodes on the intervals of P, each row within one cell of the mesh."""

    def __init__(self, proposal: Proposal, order: int) -> None:
        sources = proposal.sources
        self.count = len(sources) - 1
        self.cell, low, high = pieces(sources[:-1], sources[1:], proposal.nodes)
        self.x, self.log_dx = rules.panels(low, high, order)
        ends = sources[self.cell], sources[self.cell + 1]
        self.along, self.remaining = rules.fractions(*ends, low, high, order)
        self.log_mass = log_density(proposal.pair.p, self.x) + self.log_dx
        self.mass = np.exp(self.log_mass)

    def at(self, per_cell: Array) -> Array:
        return per_cell[self.cell, None]

    def total(self, values: Array) -> Array:
        return np.asarray(np.bincount(self.cell, values.sum(axis=1), self.count), dtype=float)


def _mapped(proposal: Proposal, cargo: _Cargo) -> Array:
    nodes, sources, divergence = proposal.nodes, proposal.sources, proposal.divergence
    width, length, shift = np.diff(nodes), np.diff(sources), sources - nodes
    y = cargo.at(nodes) + cargo.along * cargo.at(width)
    log_w = log_density(proposal.pair.q, y) + cargo.log_dx + cargo.at(np.log(width / length))
    # Interpolating |x - y| overstates it where it changes sign, and leaves no kink to integrate.
    shift = np.abs(shift) if divergence.p == 1 else shift
    distance = cargo.remaining * cargo.at(shift) + cargo.along * cargo.at(shift[1:])
    cost = rules.entropy(cargo.log_mass, log_w, proposal.alpha)
    cost += divergence.c * cargo.mass * distance**divergence.p
    if proposal.alpha > 1:
        growth = (proposal.alpha - 1) * np.ptp(cargo.log_mass - log_w, axis=1)
        cost[growth > _STEEPEST] = np.inf
    return np.where(length > 0, cargo.total(cost), np.inf)


def _spread(proposal: Proposal, cargo: _Cargo, order: int) -> tuple[Array, Array]:
    """The cost of spreading each interval over its cell, and ln of Q's mass there."""
    nodes, p, c = proposal.nodes, proposal.divergence.p, proposal.divergence.c
    y, log_dy = rules.panels(nodes[:-1], nodes[1:], order)
    log_q = log_density(proposal.pair.q, y) + log_dy
    log_w = rules.log_sum(log_q)
    shape, unit = np.nan_to_num(np.exp(log_q - log_w[:, None])), rules.unit_rule(order)[0]
    first = shape @ unit
    mean = nodes[:-1] + first * np.diff(nodes)
    deviation = np.sqrt(np.maximum(shape @ unit**2 - first**2, 0)) * np.diff(nodes)
    # The root mean square of |x - Y| bounds its mean, which is |x - E Y| outside the cell.
    apart = (p == 1) & ((cargo.x < cargo.at(nodes)) | (cargo.x > cargo.at(nodes[1:])))
    distance = np.hypot(cargo.x - cargo.at(mean), np.where(apart, 0, cargo.at(deviation)))
    mass, transport = cargo.total(cargo.mass), cargo.total(cargo.mass * distance**p)
    for side, end, share in zip(SIDES, proposal.ends, proposal.spills, strict=True):
        if share.any():
            tail, inset = end.p, side * (mean - proposal.pair.centre)
            if p == 1:
                moment = tail.moment(1) - inset * tail.mass
            else:
                moment = tail.moment(2) - 2 * inset * tail.moment(1)
                moment += (inset**2 + deviation**2) * tail.mass
            mass += share * tail.mass
            transport += np.where(share > 0, share * moment, 0)
    return rules.entropy(np.log(mass), log_w, proposal.alpha) + c * transport, log_w


def _pooled(
    proposal: Proposal, costs: Array, received: Array, log_w: Array, thin: NDArray[np.bool_]
) -> Array:
    """Let each run of thin intervals share its mass as proposed, if that is cheaper.

    Between neighbouring floats, P can have far more mass than a cell is able to take.
    """
    cells = np.flatnonzero(thin)
    starts = np.flatnonzero(np.diff(cells, prepend=-2) > 1)
    run = np.searchsorted(starts, np.arange(len(cells)), side="right") - 1

    def over_run(values: Array, operation: np.ufunc = np.add) -> Array:
        return np.asarray(operation.reduceat(values, starts)[run])

    wanted = proposal.mass[cells]
    mass = over_run(received[cells]) * (wanted / over_run(wanted))
    farthest = np.maximum(
        over_run(proposal.sources[cells + 1], np.maximum) - proposal.nodes[cells],
        proposal.nodes[cells + 1] - over_run(proposal.sources[cells], np.minimum),
    )
    shared = rules.entropy(np.log(mass), log_w[cells], proposal.alpha)
    shared += proposal.divergence.c * mass * farthest**proposal.divergence.p
    pooled = costs.copy()
    pooled[cells] = np.where(over_run(shared) < over_run(costs[cells]), shared, costs[cells])
    return pooled


def cell_costs(proposal: Proposal, order: int) -> Array:
    """The entropy of each cell, plus the cost of carrying its mass there."""
    cargo, sources = _Cargo(proposal, order), proposal.sources
    spilt = (proposal.spills[0] > 0) | (proposal.spills[1] > 0)
    spread, log_w = _spread(proposal, cargo, order)
    costs = np.fmin(spread, np.where(spilt, np.inf, _mapped(proposal, cargo)))
    thin = (np.diff(sources) < _THIN * np.abs(sources[1:])) & ~spilt & (proposal.mass > 0)
    return _pooled(proposal, costs, cargo.total(cargo.mass), log_w, thin) if thin.any() else costs
