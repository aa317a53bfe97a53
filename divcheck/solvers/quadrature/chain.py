"""The proximal problem on a mesh of the line, by a barrier method.

With U the distribution function of the intermediate law, the transport cost is the integral over
y of a convex function of U(y) alone. On a mesh, the unknown masses therefore form a chain, and a
Newton step is one sweep in each direction. Nothing here needs to be exact: the solution only
proposes a coupling and a potential, whose values are then integrated against the true laws.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from divcheck.core.samples import Array
from divcheck.solvers.compiling import cached

_MAX_STEPS = 600


class Chain(NamedTuple):
    """n cells between n + 1 nodes. P is taken as uniform on each cell."""

    nodes: Array
    v: Array  # P's mass in each cell.
    log_w: Array  # ln of Q's.
    below: Array  # P's mass to be moved from the left of each node,
    above: Array  # and from the right.
    span: Array  # The length of line that each node stands for.
    holes: NDArray[np.int64]  # The two end nodes of each hole in P's support.
    alpha: float
    p: int
    c: float


class State(NamedTuple):
    """The intermediate law. `excess` repeats `mass`, but stays accurate where it is close to P."""

    mass: Array
    excess: Array  # Its distribution function minus P's, at the nodes.


@cached()
def _slope(log_t: float, alpha: float) -> float:
    """f'(t)."""
    if alpha == 1.0:
        return log_t
    return float(np.expm1((alpha - 1.0) * log_t)) / (alpha - 1.0)


@cached()
def _bisect(values: Array, sign: float, level: float) -> int:
    """The last cell at whose left node sign * values is at most `level`."""
    low, high = 0, len(values) - 1
    while high - low > 1:
        middle = (low + high) // 2
        if sign * values[middle] <= level:
            low = middle
        else:
            high = middle
    return low


@cached(nogil=True)
def locate(chain: Chain, state: State) -> tuple[NDArray[np.int64], Array]:
    """For each node, the cell of P that is sent there, and the share of that cell before it.

    A negative share is counted back from the right end of the cell, to keep small ones accurate.
    """
    n, v = len(chain.v), chain.v
    cells, shares, above = np.zeros(n + 1, np.int64), np.zeros(n + 1), np.zeros(n + 1)
    for k in range(n - 1, -1, -1):
        above[k] = above[k + 1] + state.mass[k]
    below = 0.0
    for k in range(n + 1):
        excess = state.excess[k]
        if k < n and 0.0 <= excess < v[k] / 2:
            cell, share = k, excess / v[k]
        elif k > 0 and 0.0 < -excess < v[k - 1] / 2:
            cell, share = k - 1, excess / v[k - 1]
        elif below < above[k]:
            cell = _bisect(chain.below, 1.0, below)
            inside = below - chain.below[cell]
            share = min(inside / v[cell], 1.0) if inside > 0.0 else 0.0
        else:
            cell = _bisect(chain.above, -1.0, -above[k])
            inside = above[k] - chain.above[cell + 1]
            share = -min(inside / v[cell], 1.0) if inside > 0.0 else -0.0
        cells[k], shares[k] = cell, share
        if k < n:
            below += state.mass[k]
    return cells, shares


@cached(nogil=True)
def _displacements(chain: Chain, state: State, mu: float) -> tuple[Array, Array]:
    """x - y for the point x sent to each node y, and the root of its derivative in `excess`."""
    cells, shares = locate(chain, state)
    shift, root = np.zeros(len(cells)), np.zeros(len(cells))
    for k, cell in enumerate(cells):
        width = chain.nodes[cell + 1] - chain.nodes[cell]
        anchor = chain.nodes[cell + 1] if np.signbit(shares[k]) else chain.nodes[cell]
        shift[k] = (anchor - chain.nodes[k]) + shares[k] * width
        if chain.v[cell] > 0.0 and (shares[k] != 0.0 or cell == k):
            root[k] = np.sqrt(width) / np.sqrt(chain.v[cell])
        for first, last in chain.holes:  # x jumps across a hole, which would stall the steps.
            width = chain.nodes[last] - chain.nodes[first]
            past = state.excess[k] + (chain.below[k] - chain.below[first])
            blur = mu / (chain.c * chain.span[k] * width)
            smooth = np.hypot(past, blur)
            crossed = min(max(anchor - chain.nodes[first], 0.0), width)
            shift[k] += width * (1.0 + past / smooth) / 2 - crossed
            root[k] = np.hypot(root[k], blur / smooth * np.sqrt(width / smooth / 2))
    return shift, root


@cached()
def _gradient(chain: Chain, state: State, mu: float) -> tuple[Array, Array, Array]:
    """Derivatives of the barrier problem in the masses and in the excesses, and of the latter.

    Second derivatives span twice the range of a float, so they are carried as square roots.
    """
    n = len(chain.v)
    price, jump, root = np.zeros(n), np.zeros(n + 1), np.zeros(n + 1)
    for j, mass in enumerate(state.mass):
        if mass > 0.0:
            price[j] = _slope(np.log(mass) - chain.log_w[j], chain.alpha) - mu / mass
    if chain.p == 2:
        jump, root = _displacements(chain, state, mu)
    for k in range(n + 1):
        weight = chain.p * chain.c * chain.span[k]
        if chain.p == 2:
            jump[k] *= weight
            root[k] *= np.sqrt(weight)
        else:
            smooth = max(np.hypot(state.excess[k], mu / weight), 1e-305)
            jump[k] = weight * (state.excess[k] / smooth)
            root[k] = np.sqrt(weight) / np.sqrt(smooth)
    return price, jump, root


@cached()
def _blend(first: float, give: float, second: float, other_give: float) -> tuple[float, float]:
    """Two linear responses in parallel: the level at which they cancel, and their joint give."""
    total = float(np.hypot(give, other_give))
    if total == 0.0:
        return first, 0.0
    if give == np.inf:
        return first, total
    return (give / total) ** 2 * first + (other_give / total) ** 2 * second, total


@cached()
def _sweep(price: Array, give: Array, jump: Array, root: Array) -> tuple[Array, Array]:
    """What the chain before each cell offers it: a potential, and the root of a resistance."""
    level, stiff = np.zeros(len(price)), np.full(len(price), np.inf)
    for j in range(1, len(price)):
        joint, total = _blend(level[j - 1], 1.0 / stiff[j - 1], price[j - 1], give[j - 1])
        level[j], stiff[j] = joint + jump[j], np.hypot(1.0 / total, root[j])
    return level, stiff


@cached()
def _newton(price: Array, give: Array, jump: Array, root: Array) -> tuple[State, Array]:
    """The step, and the potential on the cells.

    Each is read from the two sweeps, not from differences, so tiny masses keep their accuracy.
    """
    n = len(price)
    left, left_stiff = _sweep(price, give, jump, root)
    right, right_stiff = _sweep(
        price[::-1].copy(), give[::-1].copy(), -jump[::-1], root[::-1].copy()
    )
    mass, excess, potential = np.zeros(n), np.zeros(n + 1), np.zeros(n)
    for j in range(n):
        ahead, ahead_give = right[n - 1 - j], 1.0 / right_stiff[n - 1 - j]
        rest, rest_give = _blend(left[j], 1.0 / left_stiff[j], ahead, ahead_give)
        potential[j], _ = _blend(rest, rest_give, price[j], give[j])
        stiff = np.hypot(1.0 / rest_give, 1.0 / give[j])
        mass[j] = (rest - price[j]) / stiff / stiff
        onward, onward_give = _blend(ahead, ahead_give, price[j], give[j])
        stiff = np.hypot(left_stiff[j], 1.0 / onward_give)
        excess[j] = (onward - left[j]) / stiff / stiff
    return State(mass, excess), potential


@cached()
def _moved(state: State, step: State, length: float) -> State:
    mass, excess = state.mass.copy(), state.excess.copy()
    for j in range(len(mass)):
        mass[j] += length * step.mass[j]
        excess[j] += length * step.excess[j]
    return State(mass, excess)


@cached()
def _realign(chain: Chain, state: State) -> None:
    """Remove the rounding errors that a mass inherits from the time when it was much larger."""
    for j, mass in enumerate(state.mass):
        implied = chain.v[j] + (state.excess[j + 1] - state.excess[j])
        if abs(state.excess[j]) + chain.v[j] < 1e4 * mass and abs(implied - mass) < 0.5 * mass:
            state.mass[j] = implied


@cached()
def _rate(price: Array, jump: Array, step: State) -> float:
    total = 0.0
    for j in range(len(price)):
        total += price[j] * step.mass[j] + jump[j] * step.excess[j]
    return total


@cached()
def _step_length(chain: Chain, state: State, step: State, mu: float) -> float:
    """Halve until the slopes at the middle and the end prove a descent, by convexity."""
    length = 1.0
    for j, change in enumerate(step.mass):
        if change < 0.0:
            length = min(length, -0.99 * state.mass[j] / change)
    price, jump, _ = _gradient(chain, _moved(state, step, length), mu)
    end = _rate(price, jump, step)
    for _attempt in range(60):
        if end <= 0.0:
            break
        price, jump, _ = _gradient(chain, _moved(state, step, length / 2), mu)
        middle = _rate(price, jump, step)
        if middle + end <= 0.0:
            break
        length, end = length / 2, middle
    return length


@cached()
def _energy(chain: Chain, state: State, jump: Array) -> float:
    """The objective, roughly: enough to tell when the barrier is negligible."""
    total = 0.0
    for j, mass in enumerate(state.mass):
        if chain.p == 1:
            total += jump[j] * state.excess[j]
        else:
            least = min(abs(jump[j]) / chain.span[j], abs(jump[j + 1]) / chain.span[j + 1])
            total += mass * least * least / (4.0 * chain.c)
        w = np.exp(chain.log_w[j])
        gain = mass * _slope(np.log(mass) - chain.log_w[j], chain.alpha) if mass > 0.0 else 0.0
        total += abs(gain - (mass - w)) / chain.alpha
    return total


@cached(nogil=True)
def minimise(chain: Chain, state: State, mu: float, share: float) -> tuple[State, Array]:
    """Follow the central path from `mu` until the barrier is `share` of the objective.

    Cells that start empty stay empty. The second derivatives are the primal-dual ones: `slack`
    estimates mu / mass, and `sign` the slope of |excess| (p = 1).
    """
    n = len(chain.v)
    slack, sign, give, potential = np.zeros(n), np.zeros(n + 1), np.zeros(n), np.zeros(n)
    for _step in range(_MAX_STEPS):
        price, jump, root = _gradient(chain, state, mu)
        for j, mass in enumerate(state.mass):
            if mass > 0.0:
                slack[j] = min(max(slack[j], 0.1 * mu / mass), 1e3 * mu / mass)
                bend = 1.0
                if chain.alpha != 1.0:
                    bend = np.exp((chain.alpha - 1.0) * (np.log(mass) - chain.log_w[j]))
                give[j] = np.sqrt(mass) / np.sqrt(bend + slack[j])
            if chain.p == 1:
                root[j] *= np.sqrt(max(1.0 - sign[j] * jump[j] / (chain.c * chain.span[j]), 1e-30))
        step, potential = _newton(price, give, jump, root)
        decrement = -_rate(price, jump, step)
        finished = n * mu <= share * _energy(chain, state, jump) or mu < 1e-40
        if not decrement > 1e-3 * n * mu and finished:
            break
        length = _step_length(chain, state, step, mu)
        for j, mass in enumerate(state.mass):
            if mass > 0.0:
                slack[j] = mu / mass - slack[j] * (step.mass[j] / mass)
            if chain.p == 1:
                pull = jump[j] + root[j] * (root[j] * step.excess[j])
                sign[j] = min(max(pull / (chain.c * chain.span[j]), -1.0), 1.0)
        state = _moved(state, step, length)
        _realign(chain, state)
        if decrement < 0.3 * n * mu and not finished:
            mu /= 8.0
    return state, potential


@cached(nogil=True)
def minorant(values: Array, least: Array, most: Array) -> Array:
    """The largest sequence below `values` whose differences lie between `least` and `most`."""
    out = values.copy()
    for k in range(len(most)):
        out[k + 1] = min(out[k + 1], out[k] + most[k])
    for k in range(len(least) - 1, -1, -1):
        out[k] = min(out[k], out[k + 1] - least[k])
    return out
