"""Slow, obvious references for the divergences between samples. They use none of the solvers."""

import mpmath as mp
import numpy as np
from scipy.optimize import linprog, minimize
from scipy.spatial.distance import cdist


def normalised(points, weights=None):
    points = np.asarray(points, float).reshape(len(points), -1)
    weights = np.ones(len(points)) if weights is None else np.asarray(weights, float)
    return points, weights / weights.sum()


def f(alpha, t):
    """The generator of D_alpha, in mpmath."""
    alpha, t = mp.mpf(float(alpha)), mp.mpf(t)
    if alpha == 1:
        return (t * mp.log(t) if t else 0) - t + 1
    return (t**alpha - alpha * t + alpha - 1) / (alpha * (alpha - 1))


def conjugate(alpha, g):
    alpha, g = mp.mpf(float(alpha)), mp.mpf(g)
    if alpha == 1:
        return mp.expm1(max(g, -5000))
    base = 1 + (alpha - 1) * g
    if base <= 0:
        return -1 / alpha if alpha > 1 else mp.inf
    return (base ** (alpha / (alpha - 1)) - 1) / alpha


def cutting_planes(divergence, x, y, x_weights=None, y_weights=None):
    """Bracket a proximal by linear programs in which f is replaced by more and more tangents."""
    (x, v), (y, w) = normalised(x, x_weights), normalised(y, y_weights)
    x, v, y, w = x[v > 0], v[v > 0], y[w > 0], w[w > 0]
    m, n, alpha = len(x), len(y), float(divergence.alpha)
    costs = divergence.c * cdist(x, y) ** divergence.p
    ceiling = 1 / (1 - alpha) if alpha < 1 else 0
    # The variables are the plan, the mass kept, and each sink's w f(t).
    objective = np.r_[costs.ravel(), np.full(m, ceiling), np.ones(n)]
    supply = np.c_[np.kron(np.eye(m), np.ones(n)), np.eye(m) * (alpha < 1), np.zeros((m, n))]
    received = np.c_[np.tile(np.eye(n), m), np.zeros((n, m + n))]
    penalty = np.c_[np.zeros((n, m * n + m)), np.eye(n)]
    rows, limits, trials = [], [], [np.full(n, t) for t in np.geomspace(1e-3, 1 / w.min(), 12)]
    for _ in range(40):
        for t in trials:
            g = np.log(t) if alpha == 1 else (t ** (alpha - 1) - 1) / (alpha - 1)
            rows.append(g[:, None] * received - penalty)
            limits.append(w * [float(conjugate(alpha, slope)) for slope in g])
        tight = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
        found = linprog(objective, np.vstack(rows), np.hstack(limits), supply, v, options=tight)
        t = np.maximum(received @ found.x / w, 0)
        upper = found.fun - found.x[-n:].sum() + w @ [float(f(alpha, ratio)) for ratio in t]
        if upper - found.fun <= 1e-6 * upper + 1e-9:
            return found.fun, upper
        trials = [np.maximum(t, 1e-12) * factor for factor in (0.97, 1, 1.03)]
    raise AssertionError("The reference did not converge.")


@mp.workdps(400)
def transport_bounds(divergence, x, y, x_weights, y_weights, plan, kept, potential):
    """The dual value of a potential and the primal value of a plan, without rounding error.

    Whatever produced them, the divergence lies between the two.
    """
    alpha, plan = float(divergence.alpha), plan.tocoo()
    x, y = ([[mp.mpf(a) for a in row] for row in normalised(z)[0]] for z in (x, y))
    v, w = (np.ones(len(z)) if m is None else m for z, m in ((x, x_weights), (y, y_weights)))
    v, w = (np.array([mp.mpf(float(a)) for a in m]) / mp.fsum(map(float, m)) for m in (v, w))
    ceiling = 1 / (1 - mp.mpf(alpha)) if alpha < 1 else mp.inf

    def cost(i, j):
        square = mp.fsum((a - b) ** 2 for a, b in zip(x[i], y[j], strict=True))
        return divergence.c * (mp.sqrt(square) if divergence.p == 1 else square)

    sinks, arcs = np.flatnonzero(w > 0).tolist(), [*zip(*plan.coords, plan.data, strict=True)]
    sent, received = [mp.mpf(k) for k in kept], [mp.mpf(0)] * len(y)
    for i, _, flow in arcs:
        sent[i] += flow
    lower = -mp.fsum(w[j] * conjugate(alpha, potential[j]) for j in sinks)
    upper = mp.mpf(0)
    for i in np.flatnonzero(v > 0):
        assert abs(sent[i] / v[i] - 1) < 1e-9, f"the plan loses mass at source {i}"
        lower += v[i] * min(ceiling, *(cost(i, j) + potential[j] for j in sinks))
        upper += kept[i] * v[i] / sent[i] * ceiling if kept[i] else 0
    for i, j, flow in arcs:
        assert flow >= 0
        if flow:
            received[j] += flow * v[i] / sent[i]
            upper += flow * v[i] / sent[i] * cost(i, j)
    assert all(w[j] > 0 for j in range(len(y)) if received[j]), "mass lands on an absent point"
    return float(lower), float(upper + mp.fsum(w[j] * f(alpha, received[j] / w[j]) for j in sinks))


def gram(kernel, a, b):
    squares = cdist(a, b, "sqeuclidean")
    if type(kernel).__name__ == "Gaussian":
        return np.exp(-squares / (2 * kernel.s))
    return (kernel.s + squares) ** -0.5


def dense_envelope(divergence, x, y, x_weights=None, y_weights=None):
    """Bracket a Tsallis envelope with alpha >= 1, by L-BFGS-B on the dense problem."""
    (x, v), (y, w) = normalised(x, x_weights), normalised(y, y_weights)
    y, w, alpha, lam = y[w > 0], w[w > 0], float(divergence.entropy.alpha), divergence.lam
    xx, xy, yy = (gram(divergence.kernel, *pair) for pair in ((x, x), (x, y), (y, y)))

    def primal(t):
        s, slope = w * t, np.log(t) if alpha == 1 else (t ** (alpha - 1) - 1) / (alpha - 1)
        value = w @ (t * slope - t + 1) + (v @ xx @ v - 2 * v @ xy @ s + s @ yy @ s) / (2 * lam)
        return value, w * (alpha * slope - (v @ xy - yy @ s) / lam)

    options = {"ftol": 0, "gtol": 1e-12}
    found = minimize(primal, w * 0 + 1, jac=True, bounds=[(1e-14, None)] * len(w), options=options)
    s = w * found.x
    conjugates = [alpha * float(conjugate(alpha, h / alpha)) for h in (v @ xy - yy @ s) / lam]
    return (v @ xx @ v - s @ yy @ s) / (2 * lam) - w @ conjugates, found.fun
