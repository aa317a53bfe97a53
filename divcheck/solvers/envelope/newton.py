"""Newton's method on the optimality condition: h(y_j) is the slope of F at t_j, for every j.

It is fast from a good start, and has no guarantee. `barrier` takes over when it stalls.
"""

from collections.abc import Iterator

import numpy as np

from divcheck.core.samples import Array
from divcheck.entropies import Entropy
from divcheck.solvers.envelope.problem import EnvelopeProblem, Iterate

_PATIENCE = 6


def iterates(problem: EnvelopeProblem, start: Iterate) -> Iterator[Iterate]:
    """Steps from `start`, for as long as the gap keeps halving."""
    entropy, weights = problem.entropy, problem.weights
    at, best, stalls = start, start.gap, 0
    ratios = start.masses / weights
    coupling = 0.3 * np.sqrt(weights) / problem.lam
    while stalls < _PATIENCE:
        # For large alpha F is almost linear near 0, and undamped steps switch points on and off.
        damping = min(max(min(at.gap, best), 1e-30), 1) ** 0.25
        curvatures = np.maximum(entropy.curvature(ratios), damping * (ratios < 0.9))
        mobility = np.minimum(weights / curvatures, problem.gram.stiffest * problem.lam)
        mobility[ratios == 0] = 0
        excess = np.where(mobility > 0, at.potential - entropy.derivative(ratios), 0)
        r = weights * ratios - at.masses + mobility * excess
        if not np.isfinite(r).all():
            return
        change, rise, shift = problem.step(mobility, r)
        linear = (at.masses + change) / weights
        ratios = _onto_graph(entropy, linear, at.potential + rise, coupling, damping)
        # The linear step has the more accurate critic, so it is kept wherever it is sensible.
        sensible = (linear > ratios / 2) & (linear < 2 * ratios)
        at = problem.evaluate(weights * np.where(sensible, linear, ratios), at.shift + shift)
        yield at
        best, stalls = (at.gap, 0) if at.gap < best / 2 else (best, stalls + 1)


def _onto_graph(
    entropy: Entropy, t: Array, s: Array, coupling: Array | float, damping: float
) -> Array:
    """The ratios reached by moving each (t, s) to the graph of F' along the nearer axis.

    `coupling` converts a change in t to one in s. Keeping to one axis fails where the graph is
    nearly parallel to it: near t = 0, that is the s axis for large alpha and the t axis for KL.
    """
    ratios = entropy.conjugate_derivative(s)
    keep = ~(coupling * abs(ratios - t) <= abs(entropy.derivative(t) - s))
    entering = np.clip(t + (s - entropy.derivative(0)) / damping, 0, ratios)
    return np.where(t > 0, np.where(keep, t, ratios), entering)


def extrapolated(entropy: Entropy, older: Iterate, newer: Iterate, weights: Array) -> Array:
    """The next ratios in a sequence of solutions that changes smoothly, such as a flow's."""
    count = len(weights)
    ratios = (2 * newer.masses[:count] - older.masses[:count]) / weights
    slopes = 2 * newer.potential[:count] - older.potential[:count]
    with np.errstate(all="ignore"):
        return _onto_graph(entropy, ratios, slopes, coupling=30, damping=1)
