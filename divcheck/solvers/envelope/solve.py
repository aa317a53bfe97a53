"""Solve the envelope to a certified bracket."""

import math
from typing import NamedTuple

import numpy as np

from divcheck.core.bracket import Bracket
from divcheck.core.samples import Array
from divcheck.divergences import MMDMoreau
from divcheck.entropies import Equality
from divcheck.solvers.envelope import exchange
from divcheck.solvers.envelope.descent import Descent, Goal, Start
from divcheck.solvers.envelope.measures import FirstMeasure
from divcheck.solvers.envelope.problem import EnvelopeProblem, Iterate


class EnvelopeSolve(NamedTuple):
    """`obstacle` is None, or what kept the goal from being met: steps, rounding or recession."""

    bracket: Bracket
    support: Array
    at: Iterate
    lam: float  # In units of the kernel's peak.
    obstacle: str | None


def solve(
    divergence: MMDMoreau, source: FirstMeasure, goal: Goal, start: Start | None = None
) -> EnvelopeSolve:
    lam = float(divergence.lam) / divergence.kernel.peak
    if not 1e-100 <= lam <= 1e100:
        raise ValueError(f"lam must be within a factor 1e100 of K(x, x), got {divergence.lam}.")
    target, entropy = source.target, divergence.entropy
    tight = divergence.tight and not isinstance(entropy, Equality)
    problem = EnvelopeProblem(
        entropy, lam, tight, target.gram, target.weights, source.anchor(target.points)
    )
    descent, ceiling = Descent(source, goal.max_iter), -math.inf
    with np.errstate(all="ignore"):  # Trial points overflow; the certificate rejects them.
        if entropy.recession == math.inf:
            problem, at = descent.settle(problem, goal, start)
        else:
            problem, at, ceiling = exchange.solve(descent, problem, goal, start)
        bracket = problem.certify(at, ceiling)
        if goal.is_met(bracket.lower, bracket.upper):
            obstacle = None
        elif descent.is_spent:
            obstacle = "steps"
        else:
            obstacle = "recession" if goal.passes(problem, at) else "rounding"
    return EnvelopeSolve(bracket, problem.gram.points, at, lam, obstacle)
