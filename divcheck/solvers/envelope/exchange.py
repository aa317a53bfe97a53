"""Let mass leave the target's points, as it may when the recession constant is finite.

An interior-point path is followed while its atoms change. Each round adds atoms where the critic
is above the constant, drops those that no longer hold it down, and takes a few Newton steps. The
rounds end when the critic is proved to be low enough everywhere.

The path is not followed to its end, but only to the tolerance. There an atom of mass a holds the
critic under the constant by a margin in proportion to 1 / a. So where the best measure is spread
over a curve or a surface, a modest number of light atoms keeps the critic low between them too.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from divcheck.core.samples import Array
from divcheck.solvers.envelope.atoms import AtomGram
from divcheck.solvers.envelope.barrier import Interior
from divcheck.solvers.envelope.descent import Descent, Goal, Start, start_from
from divcheck.solvers.envelope.measures import FirstMeasure
from divcheck.solvers.envelope.problem import EnvelopeProblem, Iterate
from divcheck.solvers.envelope.survey import Survey, tolerable, within_range

_MAX_ROUNDS = 150
_MAX_TARGET = 20_000  # Points of y beside which atoms are placed. Each step sums all their pairs.
_NONE = np.arange(0)
_COLD_GAP, _WARM_GAP = 0.1, 1e-3  # Where on the path to start, as shares of the value.
_FIRST_STEPS = 12  # Enough to see whether atoms are needed. Without them, the rest can be slow.


def solve(
    descent: Descent, problem: EnvelopeProblem, goal: Goal, start: Start | None
) -> tuple[EnvelopeProblem, Iterate, float]:
    """The last problem, its solution, and a proved ceiling on its critic."""
    source, survey, room = descent.source, Survey(descent.source, goal), _room(problem)
    if start is not None and start.atom_masses is not None and 0 < len(start.atoms) <= room:
        masses = np.append(start.ratios * problem.weights, start.atom_masses)
        if np.isfinite(masses).all():
            warm = _with_atoms(source, problem, start.atoms)
            point = Interior.near(warm, masses, start.shift, _WARM_GAP)
            warm, at, ceiling = _follow(descent, survey, point, _WARM_GAP if goal.proved else 0)
            if descent.is_spent or goal.passes(warm, at):
                return warm, at, ceiling
    # Only part of the tolerance is spent on the masses: the rest is for the critic's excess.
    inner = goal._replace(rtol=goal.rtol / 8, threshold=None)
    at, settled = descent.descend(problem, inner, start, _FIRST_STEPS)
    new, _, ceiling = survey(problem, at, descent.is_spent or (settled and not room))
    if not (settled or descent.is_spent or (len(new) and room)):
        start = start_from(problem.weights, at, problem.gram.points)
        problem, at = descent.settle(problem, inner, start)
        new, _, ceiling = survey(problem, at, descent.is_spent or not room)
    if not (len(new) and room) or descent.is_spent:
        return problem, at, ceiling
    point = Interior.of(_with_atoms(source, problem, new[:room]))
    return _follow(descent, survey, point, _COLD_GAP)


def _room(problem: EnvelopeProblem) -> int:
    """The most atoms. Beyond three dimensions, more would only delay failure."""
    if problem.count > _MAX_TARGET:
        return 0
    return max(6000 - problem.count, 2000) if problem.gram.sums.d <= 3 else 1000


def _with_atoms(
    source: FirstMeasure, problem: EnvelopeProblem, new: Array, kept: np.ndarray = _NONE
) -> EnvelopeProblem:
    gram = AtomGram(source.target.gram, problem.gram, kept, new)
    may_spare = problem.tight and source.leaves_spare_mass
    return replace(problem, gram=gram, anchor=source.anchor(gram.points), may_spare=may_spare)


def _follow(
    descent: Descent, survey: Survey, point: Interior, gap: float
) -> tuple[EnvelopeProblem, Iterate, float]:
    """Follow the path from where its duality gap is this share of the value."""
    goal, weakest, is_precise = survey.goal, 0.15, False
    floor, capacity = _floor(goal, point.problem), point.problem.count + _room(point.problem)
    for round_ in range(1, _MAX_ROUNDS + 1):
        is_full = round_ == _MAX_ROUNDS or point.problem.gram.size >= capacity
        gap = floor if is_full else max(gap, floor)
        point = _centred(descent, point, gap, min(0.3 * gap, gap - floor + goal.share / 12))
        problem, at = point.problem, point.at
        last = is_full or descent.is_spent
        new, excess, ceiling = survey(problem, at, last)
        if last or ((goal.proved or gap == floor) and goal.passes(problem, at, ceiling)):
            break
        is_blurred = gap == floor and not is_precise and not goal.passes(problem, at)
        if is_blurred and (anchor := descent.refined(problem, at, goal, 0)):
            atoms = np.arange(problem.gram.size - problem.count)
            point, is_precise = point.moved(replace(problem, anchor=anchor), atoms), True
        elif len(new):
            # The gap falls in step with what the excess costs, so each round starts near the path.
            cost = at.masses[problem.count :].sum() * excess.mean() / at.value
            weakest *= 0.7 if gap == floor else 1  # Or the same atoms could come and go for ever.
            gap = float(np.clip(cost, 0.1 * gap, 0.6 * gap))
            point, is_precise = _exchanged(descent.source, point, new, weakest), False
        elif gap > floor:
            gap *= 0.1
        elif floor > goal.share / 2 and not tolerable(problem, at, goal, -np.inf):
            gap = floor = floor / 2  # The gap left no room for a proof, so none was tried.
        else:
            break
    return problem, at, ceiling


def _floor(goal: Goal, problem: EnvelopeProblem) -> float:
    """Where the path ends. The rest of the tolerance is for the critic's excess."""
    if not goal.proved:
        return 0.04 * goal.rtol  # A flow's velocities need more digits than its value.
    # A cusp can spread the best measure over an area, where only the atoms' margins help.
    return (0.9 if problem.gram.sums.has_cusp else 0.7) * goal.share


def _exchanged(source: FirstMeasure, point: Interior, new: Array, weakest: float) -> Interior:
    """Drop the atoms of little leverage. Each new one starts as its nearest neighbour is now."""
    problem, count = point.problem, point.problem.count
    assert isinstance(problem.gram, AtomGram)
    kept = np.arange(problem.gram.size - count)
    if len(new) > len(kept) / 12:  # Leverages cost as much as a step, and few would have changed.
        leverages = problem.gram.leverages()
        kept = kept[leverages >= min(weakest, leverages.max() / 2)]
    new = new[: _room(problem) - len(kept)]
    nearest = KDTree(within_range(problem.gram.points[count:])).query(within_range(new))[1]
    models = np.append(kept, nearest)
    return point.moved(_with_atoms(source, problem, new, kept), models)


def _centred(descent: Descent, point: Interior, gap: float, slack: float) -> Interior:
    """A point near the path, where the duality gap is at most gap + slack times the value."""
    for _ in range(50):
        level = gap * point.at.value / point.shares.sum()
        aim = max(level, point.next_level)
        descent.steps += 1
        if (following := point.leap(aim)) is None:
            break
        point = following
        is_near = aim <= 2 * level and point.progress > 0.7
        if descent.is_spent or (is_near and point.at.gap < (gap + slack) * point.at.value):
            break
    return point
