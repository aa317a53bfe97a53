"""What the two tails beyond a mesh cost, in closed form."""

import math
from dataclasses import dataclass

import numpy as np

from divcheck.divergences import Proximal
from divcheck.solvers.quadrature import rules
from divcheck.solvers.quadrature.mesh import Pair, Tail


@dataclass(frozen=True)
class End:
    """The two tails on one side. P's is either kept where it is, or spilt into the mesh."""

    p: Tail
    q: Tail
    keep: bool
    cost: float  # The entropy beyond the mesh. Spilt mass is charged where it lands.

    @property
    def spill(self) -> float:
        return 0.0 if self.keep else self.p.mass


def kept_entropy(p: Tail, q: Tail, alpha: float) -> float:
    """The integral of f(dP/dQ) dQ over two tails, or a bound on it."""
    if p.log_mass == -math.inf:
        return q.mass / alpha
    if q.log_mass == -math.inf or (alpha < 1 and not (p.is_power and q.is_power)):
        return q.mass / alpha + (p.mass * rules.ceiling(alpha) if alpha < 1 else math.inf)
    a, b = p.index, q.index
    decay = a - (alpha - 1) * (b - a)
    if not decay > q.shape:
        return math.inf
    log_t = np.array(p.log_mass - q.log_mass + math.log(a / b))
    # The integral of f'(dP/dQ) dP, written so that alpha = 1 needs no case of its own.
    edge = rules.entropy(np.array(p.log_mass), p.log_mass - log_t, alpha)
    gain = alpha * float(edge) + p.mass - q.mass * b / a
    steepening = p.mass * (b + 1) * q.shape / (a * (a - q.shape))  # Only KL gets here with one.
    value = (a * gain + (b - a) * p.mass) / decay - p.mass + q.mass
    return max(value / alpha, 0.0) + steepening


def _enveloped_entropy(p: Tail, q: Tail, alpha: float) -> float:
    """A bound on the same from powers that lie above P's density and below Q's; alpha >= 1."""
    if q.steepest == math.inf or -math.inf in (p.log_mass, q.log_mass):
        return math.inf
    a, b = p.index, q.steepest
    gap = alpha - 1 or min(0.5, a / (2 * b))  # t ln t is below t^(1 + gap) / gap.
    decay = a - gap * (b - a)
    log_p, log_q = (tail.log_mass + math.log(tail.index) for tail in (p, q))
    return (
        float(np.exp(log_p + gap * (log_p - log_q))) / (decay * gap) + q.mass
        if decay > 0
        else math.inf
    )


def close(divergence: Proximal, pair: Pair, node: float) -> End:
    """Choose the cheaper of keeping and spilling P's tail beyond the end `node`."""
    alpha = float(divergence.alpha)
    p, q = pair.tail(pair.p, node), pair.tail(pair.q, node)
    # A ratio of densities can be continued only if both are powers; its logarithm is less touchy.
    trusted = alpha < 1 or (p.is_power and (q.is_power or alpha == 1))
    kept = kept_entropy(p, q, alpha) if trusted else _enveloped_entropy(p, q, alpha)
    spilt = divergence.c * p.moment(divergence.p) + q.mass / alpha
    if alpha < 1 or (kept < spilt):
        return End(p, q, keep=True, cost=kept)
    return End(p, q, keep=False, cost=q.mass / alpha)


def conjugate_bound(q: Tail, log_size: float, power: float, alpha: float) -> float:
    """The integral of f*(g) dQ for 1 + (alpha - 1) g = size * (r / radius)^power; alpha > 1."""
    if q.log_mass == -math.inf:
        return 0.0
    conjugate = alpha / (alpha - 1)
    if not q.index > power * conjugate:
        return math.inf
    scaled = np.exp(q.log_mass + conjugate * log_size) * q.index / (q.index - power * conjugate)
    return float(scaled - q.mass) / alpha


def _constant(end: End, g: float, alpha: float) -> float:
    return g * end.p.mass - float(rules.conjugate(np.array(g), np.array(end.q.log_mass), alpha))


def _linear(end: End, g: float, alpha: float, c: float) -> float:
    """The potential goes on at its greatest slope c, as it does where all of P's tail moves."""
    p, q = end.p, end.q
    if alpha > 1:
        size = max(1 + (alpha - 1) * g, (alpha - 1) * c * q.radius)
        penalty = conjugate_bound(q, math.log(size), 1, alpha)
    elif q.log_mass == -math.inf:
        penalty = 0.0
    elif not q.is_power and q.index > 2 * c * q.radius:  # Q falls faster than exp(-2 c r).
        penalty = 2 * float(np.exp(g + q.log_mass))
    else:
        return -math.inf
    return (g - c * p.radius) * p.mass + c * p.moment(1) - penalty


def dual_value(end: End, g: float, divergence: Proximal) -> float:
    """The best contribution of the tails, over the ways to continue a potential from `g`."""
    alpha = float(divergence.alpha)
    values = [_constant(end, g, alpha)]
    if end.p.is_power and alpha >= 1 and divergence.p == 1 and end.p.index > 1:
        values.append(_linear(end, g, alpha, divergence.c))
    return float(np.nanmax(values))
