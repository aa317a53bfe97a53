"""From the solution on a mesh to a monotone coupling and a potential on the whole line."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from divcheck.core.samples import Array
from divcheck.divergences import Proximal
from divcheck.solvers.quadrature import chain as solver
from divcheck.solvers.quadrature import rules
from divcheck.solvers.quadrature.chain import Chain, State
from divcheck.solvers.quadrature.ends import End, close
from divcheck.solvers.quadrature.mesh import Pair, log_density, log_masses


@dataclass(frozen=True, eq=False)
class Proposal:
    """Any such arrays give valid bounds. Good ones give close bounds."""

    divergence: Proximal
    pair: Pair
    nodes: Array
    ends: tuple[End, End]
    sources: Array  # P's mass between two of these goes to the cell between the same two nodes.
    spills: tuple[Array, Array]  # The share of each spilt tail that goes to each cell.
    mass: Array  # About what each cell receives.
    potential: Array  # At the middles of the cells.
    hole: float  # The width of the widest hole in P's support.

    @property
    def alpha(self) -> float:
        return float(self.divergence.alpha)

    @property
    def homes(self) -> NDArray[np.int64]:
        """The cell that holds each source."""
        return np.searchsorted(self.nodes[1:-1], self.sources, side="right")


def _holes(v: Array) -> NDArray[np.int64]:
    """The first and last node of each run of empty cells with mass on both sides."""
    filled = np.flatnonzero(v)
    return np.column_stack([filled[:-1] + 1, filled[1:]])[np.diff(filled) > 1]


def _chain(divergence: Proximal, pair: Pair, nodes: Array, ends: tuple[End, End]) -> Chain:
    v = np.exp(log_masses(pair.p, nodes))
    v[v < rules.LEAST_MASS] = 0
    width = np.diff(nodes)
    log_w = log_masses(pair.q, nodes)
    # Where Q falls steeply its mass sits at one end of the cell, but the potential is that of
    # the middle: the density there serves better.
    middle = log_density(pair.q, nodes[:-1] + width / 2) + np.log(width)
    log_w = np.where(np.isfinite(middle), middle + np.tanh(log_w - middle), log_w)
    return Chain(
        nodes,
        v,
        log_w,
        np.cumsum(np.append(ends[0].spill, v)),
        np.cumsum(np.append(ends[1].spill, v[::-1]))[::-1].copy(),
        np.convolve(width, [0.5, 0.5]),
        _holes(v),
        float(divergence.alpha),
        divergence.p,
        divergence.c,
    )


def _affordable(chain: Chain, budget: float) -> Array:
    """The mass whose entropy in each cell is about `budget`."""
    log_w, alpha = chain.log_w, chain.alpha
    by_logarithm = budget / np.maximum(np.log(budget) - log_w, 1)
    if alpha <= 1:
        return np.asarray(np.maximum(by_logarithm, budget * (1 - alpha)))
    by_power = np.exp((1 - 1 / alpha) * log_w + np.log(budget) / alpha)
    return np.asarray(np.minimum(by_logarithm, by_power))


def _start(chain: Chain, pair: Pair) -> tuple[State, float]:
    """A law within a constant factor of the optimum in every tail, and a barrier to suit it.

    It keeps P's mass where that is cheaper than moving it to the bulk of Q.
    """
    n, v = len(chain.v), chain.v
    distance = np.abs(chain.nodes[1:] / 2 + chain.nodes[:-1] / 2 - pair.centre)
    fare = chain.c * (distance + pair.scale) ** chain.p
    most = np.exp(chain.log_w + rules.log_ratio(fare, chain.alpha))
    kept = np.fmin(v, most) if chain.alpha < 1 else np.minimum(v, most)
    kept[np.minimum(chain.below[1:], chain.above[:-1]) > 0.2] /= 2
    budget = 0.1 * min(float(fare.min()), 1.0) / n
    seed = np.minimum(_affordable(chain, budget), np.minimum(budget / fare, 0.1 / n))
    closed = np.maximum(kept, seed) < rules.LEAST_MASS
    kept[closed], seed[closed] = 0, 0
    change = (kept - v) + seed
    bulk = np.where((distance <= pair.scale) & ~closed, np.exp(chain.log_w), 0)
    bulk *= (chain.below[0] + chain.above[-1] - change.sum()) / bulk.sum()
    change += bulk
    from_left = np.cumsum(np.append(-chain.below[0], change))
    from_right = np.cumsum(np.append(chain.above[-1], -change[::-1]))[::-1]
    excess = np.where(chain.nodes < pair.centre, from_left, from_right)
    excess[0], excess[-1] = from_left[0], from_right[-1]
    return State(kept + seed + bulk, excess), budget


def _sources(chain: Chain, state: State, pair: Pair) -> Array:
    """The true quantiles of P at the masses that the solution sends below each node."""
    nodes = chain.nodes
    cells, shares = solver.locate(chain, state)
    backward = np.signbit(shares)
    anchor, other = nodes[cells + backward], nodes[cells + ~backward]
    wanted, part = np.abs(shares), np.abs(shares)
    log_total = np.log(chain.v[cells]) - np.log(np.abs(other - anchor))
    unit, weights = rules.unit_rule(rules.ORDER)
    for _ in range(6):  # Newton's method on ln(mass) against ln(length), exact for a power.
        points = anchor[:, None] + ((other - anchor) * part)[:, None] * np.append(unit, 1)
        density = np.exp(log_density(pair.p, points) - log_total[:, None])
        mean = density[:, :-1] @ weights
        better = part * (wanted / (part * mean)) ** np.minimum(mean / density[:, -1], 4)
        part = np.where(np.isfinite(better), np.minimum(better, 1), part)
    sources = np.where(part == 1, other, anchor + (other - anchor) * part)
    filled, held = np.flatnonzero(state.mass), np.flatnonzero(chain.v)
    sources[: filled[0] + 1], sources[filled[-1] + 1 :] = nodes[held[0]], nodes[held[-1] + 1]
    sources = np.maximum.accumulate(sources)
    # A cell that must stay empty may not catch a rounding error.
    last_open = np.where(np.append(True, state.mass > 0), np.arange(len(nodes)), 0)
    return np.asarray(sources[np.maximum.accumulate(last_open)])


def _spill_shares(mass: Array, spill: float) -> Array:
    """How the first `spill` of the mass is divided among the cells."""
    if spill == 0:
        return np.zeros_like(mass)
    return np.asarray(np.diff(np.minimum(np.cumsum(np.append(0, mass)) / spill, 1)))


def propose(divergence: Proximal, pair: Pair, nodes: Array, rtol: float) -> Proposal:
    ends = close(divergence, pair, nodes[0]), close(divergence, pair, nodes[-1])
    chain = _chain(divergence, pair, nodes, ends)
    state, potential = solver.minimise(chain, *_start(chain, pair), rtol / 50)
    return Proposal(
        divergence,
        pair,
        nodes,
        ends,
        _sources(chain, state, pair),
        (
            _spill_shares(state.mass, ends[0].spill),
            _spill_shares(state.mass[::-1], ends[1].spill)[::-1],
        ),
        state.mass,
        potential,
        float(np.diff(nodes[chain.holes]).max(initial=0)),
    )
