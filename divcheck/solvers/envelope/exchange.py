"""Let mass leave the target's points, as it may when the recession constant is finite.

Each round puts atoms where the critic is above the constant, drops those that hold no mass,
solves again and slides the atoms. The rounds end when the critic is proved to be low enough
everywhere.
"""

import math

import numpy as np

from divcheck.core.samples import Array
from divcheck.solvers.envelope.ceiling import Field
from divcheck.solvers.envelope.descent import Descent, Goal, Start, start_from
from divcheck.solvers.envelope.gram import DENSE
from divcheck.solvers.envelope.measures import FirstMeasure
from divcheck.solvers.envelope.problem import EnvelopeProblem, Iterate
from divcheck.solvers.envelope.sliding import slide, with_atoms

_MAX_ATOMS = 1000
_MAX_ROUNDS = 60
_FIRST_STEPS = 12  # Enough to see whether atoms are needed. Without them, the rest can be slow.


def solve(
    descent: Descent, problem: EnvelopeProblem, goal: Goal, start: Start | None
) -> tuple[EnvelopeProblem, Iterate, float]:
    """The last problem, its solution, and a proved ceiling on its critic."""
    room = min(_MAX_ATOMS, DENSE - problem.count)
    # Only part of the tolerance is spent on the masses: the rest is for the critic's excess.
    inner = goal._replace(rtol=goal.rtol / 8, threshold=None)
    if start is not None and 0 < len(start.atoms) <= room:
        problem, at = descent.settle(with_atoms(descent.source, problem, start.atoms), inner, None)
        problem, at = _slid(descent, problem, at, inner)
        settled = True
    else:
        at, settled = descent.descend(problem, inner, start, _FIRST_STEPS)
    for round_ in range(1, _MAX_ROUNDS + 1):
        ceiling = problem.plain_ceiling(at)
        if goal.passes(problem, at, ceiling):
            break
        last = descent.is_spent or round_ == _MAX_ROUNDS or (settled and room <= 0)
        new, ceiling = _survey(descent.source, problem, at, goal, last)
        if last or goal.passes(problem, at, ceiling) or (settled and not len(new)):
            break
        if len(new) and room > 0:
            kept = _useful_atoms(problem, at)[: room - min(len(new), room // 4)]
            atoms = np.concatenate([kept, new])[:room]
            problem = with_atoms(descent.source, problem, atoms)
        problem, at = descent.settle(
            problem, inner, start_from(problem.weights, at, problem.gram.points)
        )
        problem, at = _slid(descent, problem, at, inner)
        settled = True
    return problem, at, ceiling


def _slid(
    descent: Descent, problem: EnvelopeProblem, at: Iterate, goal: Goal
) -> tuple[EnvelopeProblem, Iterate]:
    if problem.gram.size == problem.count or descent.is_spent or not goal.proved:
        return problem, at
    problem, at = slide(descent.source, problem, at, goal.rtol)
    return (problem, at) if goal.passes(problem, at) else descent.settle(problem, goal, None)


def _survey(
    source: FirstMeasure, problem: EnvelopeProblem, at: Iterate, goal: Goal, last: bool
) -> tuple[Array, float]:
    """Places for new atoms, and a ceiling. A good ceiling is proved only if it can be of use."""
    points, signed = source.difference(problem.gram.points, at.masses)
    ceiling, limit = problem.plain_ceiling(at), problem.entropy.recession
    if not len(points):
        return points, ceiling
    field = Field(problem.gram.sums, points, signed / problem.lam, ceiling + at.shift)
    starts = np.concatenate([_useful_atoms(problem, at), _highest(field)])
    places, heights = field.climb(starts, limit + at.shift, 40 if goal.proved else 6)
    highest = max(heights.max() - at.shift, limit)
    if not goal.proved:  # What further atoms could gain is quadratic in the excess.
        is_close = highest <= limit * (1 + math.sqrt(goal.rtol) / 3)
        new = places[:0] if is_close else _peaks(places, heights - at.shift - limit, field)
        return new, -math.inf if is_close or last else ceiling
    level = _tolerable(problem, at, goal, highest) or (1.01 * highest if last else None)
    if level is not None:
        bound, above = field.ceiling(level + at.shift)
        ceiling = bound - at.shift
        if not len(above):
            return above, ceiling
        places, heights = field.climb(above[:: 1 + len(above) // _MAX_ATOMS], limit + at.shift)
    return _peaks(places, heights - at.shift - limit, field), ceiling


def _highest(field: Field) -> Array:
    """The points of positive weight at which the field is highest."""
    points = field.points[field.c > 0] if (field.c > 0).any() else field.points
    heights = field.sums.field(points, field.points, field.c)
    return points[np.argsort(-heights)[:_MAX_ATOMS]]


def _tolerable(problem: EnvelopeProblem, at: Iterate, goal: Goal, highest: float) -> float | None:
    """A generous ceiling, above the highest value found, that would still meet the goal."""
    found = None
    for excess in goal.rtol * 4.0 ** np.arange(-2, 12):
        if not goal.passes(problem, at, highest * (1 + excess)):
            break
        found = float(highest * (1 + excess))
    return found


def _useful_atoms(problem: EnvelopeProblem, at: Iterate) -> Array:
    """The atoms, heaviest first, whose mass against an even share exceeds their relative slack."""
    masses = at.masses[problem.count :]
    slack = 1 - at.potential[problem.count :] / problem.entropy.recession
    order = np.argsort(-masses)
    return problem.gram.points[problem.count + order[(masses * problem.gram.size > slack)[order]]]


def _peaks(places: Array, excess: Array, field: Field) -> Array:
    """The places of real excess, highest first, without those that one atom nearby would serve."""
    chosen: list[int] = []
    open_ = excess > max(excess.max() / 100, 0)
    while open_.any():
        best = int(np.argmax(np.where(open_, excess, 0)))
        chosen.append(best)
        # The field falls by about its norm times the squared distance.
        radius = min(4 * excess[best] / field.norm, 0.01)
        open_ &= ((places - places[best]) ** 2).sum(axis=1) > radius
    return places[chosen]
