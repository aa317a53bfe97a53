"""Newton's method on the optimality condition: h(y_j) is the slope of F at t_j, for every j.

It is fast from a good start, and has no guarantee. `barrier` takes over when it stalls.
"""

from collections.abc import Iterator

import numpy as np

from divcheck.entropies import Entropy
from divcheck.samples import Array
from divcheck.solvers.envelope.problem import Iterate, Problem

_PATIENCE = 4


def iterates(problem: Problem, start: Iterate) -> Iterator[Iterate]:
    """Steps from `start`, for as long as the gap falls."""
    entropy, weights = problem.entropy, problem.weights
    at, best, stalls = start, start.gap, 0
    ratios = start.masses / weights
    slopes = np.where(ratios > 0, entropy.derivative(ratios), 0)
    coupling = np.sqrt(weights) / problem.lam * 0.3
    while stalls < _PATIENCE:
        mobility = weights / entropy.curvature(ratios)
        mobility = np.minimum(mobility, problem.gram.stiffest * problem.lam)
        mobility[~(ratios > 0)] = 0
        r = weights * ratios - at.masses + mobility * (at.potential - slopes)
        if not np.isfinite(r).all():
            return
        change, rise, shift = problem.step(mobility, r)
        linear = (at.masses + change) / weights
        ratios, slopes = onto_graph(entropy, linear, at.potential + rise, coupling)
        # The linear step has the more accurate critic, so it is kept wherever it is sensible.
        sensible = (linear > ratios / 2) & (linear < 2 * ratios)
        at = problem.evaluate(weights * np.where(sensible, linear, ratios), at.shift + shift)
        yield at
        best, stalls = (at.gap, 0) if at.gap < best / 2 else (best, stalls + 1)


def onto_graph(entropy: Entropy, t: Array, s: Array, coupling: Array) -> tuple[Array, Array]:
    """Move each (t, s) to the graph of F', along whichever axis is the shorter way.

    `coupling` converts a change in t to one in s. Keeping to one axis fails where the graph is
    nearly parallel to it: near t = 0, that is the s axis for KL and the t axis for large alpha.
    """
    ratios, slopes = entropy.conjugate_derivative(s), entropy.derivative(t)
    keep_ratio = (t > 0) & ~(coupling * abs(ratios - t) <= abs(slopes - s))
    return np.where(keep_ratio, t, ratios), np.where(keep_ratio, slopes, s)
