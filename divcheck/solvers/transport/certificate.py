"""Bounds on the value from any plan and any potential, by weak duality.

Nothing here trusts the solver. Each bound is widened by what rounding can have done to it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from divcheck.core.samples import Array
from divcheck.solvers.transport.jit import inner, kernel
from divcheck.solvers.transport.problem import EPSILON, Indices, Plan, TransportProblem

_ULP = 2.0**-52  # Not imported, because a cached kernel would miss a change in another file.
_DRIFT = 4 * _ULP  # How far a mass may be from that of an exactly feasible plan, relatively.


class Bound(NamedTuple):
    value: float
    allowance: float


@inner
def _add(total: float, error: float, term: float) -> tuple[float, float]:
    """Compensated summation (Knuth's two-sum)."""
    rounded = total + term
    part = rounded - total
    return rounded, error + ((total - (rounded - part)) + (term - part))


@inner
def _grown(mass: float, exponent: float) -> float:
    """mass * (exp(exponent) - 1), also where only the product is in range."""
    return float(mass * np.expm1(exponent) if exponent < 700 else np.exp(np.log(mass) + exponent))


@inner
def _entropy(eta: float, w: float, alpha: float) -> tuple[float, float]:
    """w f(eta / w) without cancellation, and a bound on its error if eta has drifted."""
    if eta == 0:
        return w / alpha, 2 * _DRIFT * w / alpha
    excess = eta - w
    if alpha == 2:
        value = 0.5 * excess * (excess / w)
        return value, _DRIFT * (value + eta * (abs(excess) + _DRIFT * eta) / w)
    log = np.log1p(excess / w) if 0.5 * w < eta < 1e300 * w else np.log(eta / w)
    if not abs(log) < 700:
        log = np.log(eta) - np.log(w)
    slope = eta * log if alpha == 1 else _grown(eta, (alpha - 1) * log) / (alpha - 1)
    if abs(log) * max(alpha, 1.0) < 0.125:
        # The series in ln t has coefficients (1 + alpha + ... + alpha^(k-2)) / k!.
        value, term, power = 0.0, 0.5 * log * log, 0.5 * log * log
        for k in range(3, 15):
            value += term
            power *= log / k
            term = term * alpha * log / k + power
        value *= w
    elif alpha < 0.5:
        value = (_grown(w, alpha * log) / alpha - excess) / (alpha - 1)
    else:
        value = (slope - excess) / alpha
    curvature = _DRIFT * (eta + abs((alpha - 1) * slope)) * np.exp(alpha * _DRIFT)
    return value, _ULP * (128 + 4 * abs(log)) * value + _DRIFT * (2 * abs(slope) + curvature)


@inner
def _conjugate(g: float, w: float, alpha: float) -> tuple[float, float]:
    """w f*(g) and a bound on its error, but for that in 1 + (alpha - 1) g, which g allows for."""
    if (alpha - 1) * g <= -1:
        return (-w / alpha, _ULP * w / alpha) if alpha > 1 else (np.inf, 0.0)
    if alpha == 2:
        value, exponent = w * g * (1 + 0.5 * g), 0.0
    else:
        exponent = g if alpha == 1 else np.log1p((alpha - 1) * g) * (alpha / (alpha - 1))
        value = _grown(w, exponent) / alpha
    return value, _ULP * (6 + 3 * max(exponent, 0.0)) * abs(value)


@kernel
def _rescale(ends: Indices, flows: Array, totals: Array, sums: Array) -> None:
    """Add up the flows at each end in sums[0]; where a total is given, scale them to meet it."""
    for k in range(len(flows)):
        sums[0, ends[k]], sums[1, ends[k]] = _add(sums[0, ends[k]], sums[1, ends[k]], flows[k])
    for node in range(sums.shape[1]):
        sums[0, node] += sums[1, node]
    for k in range(len(flows) if len(totals) else 0):
        if flows[k] > 0:
            flows[k] = totals[ends[k]] * (flows[k] / sums[0, ends[k]])


def marginal(ends: Indices, flows: Array, count: int) -> Array:
    """The total flow at each of `count` nodes, to the last digit."""
    sums = np.zeros((2, count))
    _rescale(ends, flows, np.empty(0), sums)
    totals: Array = sums[0]
    return totals


def fit_marginal(ends: Indices, flows: Array, totals: Array) -> None:
    """Scale flows in place to the given totals. A node whose arcs are all empty uses them all."""
    sums = np.zeros((2, len(totals)))
    _rescale(ends, flows, totals, sums)
    empty = (sums[0] == 0) & (totals > 0)
    if empty.any():
        flows[empty[ends]] = 1.0
        _rescale(ends, flows, totals, np.zeros_like(sums))


@kernel
def _primal(
    flows: Array, costs: Array, eta: Array, w: Array, alpha: float
) -> tuple[float, float, float]:
    transport = transport_error = entropy = entropy_error = allowance = 0.0
    for k in range(len(flows)):
        if flows[k] > 0:
            transport, transport_error = _add(transport, transport_error, flows[k] * costs[k])
    for j in range(len(w)):
        value, error = _entropy(eta[j], w[j], alpha)
        entropy, entropy_error = _add(entropy, entropy_error, value)
        allowance += error
    return transport + transport_error, entropy + entropy_error, allowance


@kernel
def _dual(u: Array, v: Array, g: Array, w: Array, alpha: float, blur: float) -> tuple[float, float]:
    cap = (1 - _ULP) / (1 - alpha) if alpha < 1 else np.inf
    total = error = allowance = 0.0
    for i in range(len(v)):
        term = v[i] * min(u[i], cap)
        total, error = _add(total, error, term)
        allowance += (blur + _DRIFT) * abs(term)
    for j in range(len(w)):
        term, doubt = _conjugate(g[j] + (blur + 2 * _ULP) * abs(g[j]), w[j], alpha)
        total, error = _add(total, error, -term)
        allowance += doubt
    return total + error, allowance


def _blur(problem: TransportProblem) -> float:
    """The relative error of a computed cost, and of adding a potential to it."""
    return (problem.d / 2 + 4) * EPSILON


def _underflow(problem: TransportProblem) -> float:
    """What a cost can lose where squares underflow."""
    if problem.d == 1 and problem.p == 1:
        return 0.0
    return float(problem.c * (problem.d * 2e-323) ** (problem.p / 2))


def with_rounding_allowance(problem: TransportProblem, g: Array) -> Array:
    """The potential to price with: inside the domain of f*, and raised by its rounding error.

    A far sink has a large cost and a potential that nearly cancels it. Raising that potential
    keeps the noise in their sum from passing for the best score.
    """
    allowed: Array = g + _blur(problem) * np.abs(g)
    if problem.alpha < 1:
        np.minimum(allowed, (1 - 4 * _blur(problem)) / (1 - problem.alpha), out=allowed)
    return allowed


def lower_bound(problem: TransportProblem, g: Array, best: Array) -> Bound:
    """The dual value of g, with its rounding allowance, given each source's least score."""
    value, allowance = _dual(best, problem.v, g, problem.w, problem.alpha, _blur(problem))
    allowance += _underflow(problem)
    return Bound(value, allowance) if value - allowance > -np.inf else Bound(0.0, 0.0)


def _dearest_arc(problem: TransportProblem) -> float:
    span = np.maximum(problem.x.max(0), problem.y.max(0)) - np.minimum(
        problem.x.min(0), problem.y.min(0)
    )
    with np.errstate(over="ignore"):
        return float(problem.c * span.sum() ** problem.p)


def make_feasible(problem: TransportProblem, plan: Plan, keeps: NDArray[np.bool_]) -> Array:
    """Scale the flows in place so that each source sends its mass, and return what is kept.

    A source marked in `keeps` may send less. Its flows stay as they are, however small.
    """
    sent = problem.v
    if keeps.any():
        sent = np.where(keeps, np.minimum(marginal(plan.rows, plan.flows, len(sent)), sent), sent)
    fit_marginal(plan.rows, plan.flows, sent)
    return problem.v - sent


def upper_bound(problem: TransportProblem, plan: Plan, costs: Array, kept: Array) -> Bound:
    """The primal value of a feasible plan."""
    alpha, w = problem.alpha, problem.w
    eta = marginal(plan.cols, plan.flows, len(w))
    transport, entropy, allowance = _primal(plan.flows, costs, eta, w, alpha)
    staying = float(kept.sum())
    value = transport + entropy + (staying / (1 - alpha) if alpha < 1 else 0.0)
    if not value < np.inf or (staying > 0 and alpha >= 1):
        return Bound(np.inf, 0.0)
    rounding = _blur(problem) + 8 * _DRIFT
    bound = Bound(value, allowance + rounding * value + _underflow(problem))
    if entropy + allowance < 1e-24 and staying == 0:
        # With costs this small, the rounding in eta is cheaper to move than to pay f for.
        repair = (float(np.abs(eta - w).sum()) + _DRIFT) * _dearest_arc(problem)
        return min(bound, Bound(transport, repair + rounding * transport), key=sum)
    return bound
