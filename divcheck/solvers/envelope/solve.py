"""Solve the envelope to a certified bracket."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from divcheck.divergences import MMDMoreau
from divcheck.entropies import Equality
from divcheck.samples import Array
from divcheck.solvers.envelope import barrier, newton
from divcheck.solvers.envelope.ceiling import Field
from divcheck.solvers.envelope.gram import DENSE, Gram
from divcheck.solvers.envelope.measures import Source
from divcheck.solvers.envelope.problem import Bracket, Iterate, Problem

MAX_PRECISE = 4000  # Pooled points up to which sums are redone in twice the precision.
_MAX_ATOMS = 1000
_MAX_ROUNDS = 50
_MAX_WORK = 3e11  # Kernel values in the products of one solve, unless max_iter is given.


class Goal(NamedTuple):
    rtol: float
    atol: float
    threshold: float | None = None
    max_iter: int | None = None

    def is_met(self, lower: float, upper: float) -> bool:
        if self.threshold is not None and (upper < self.threshold or lower > self.threshold):
            return True
        return upper - lower <= self.rtol * lower + self.atol


class Start(NamedTuple):
    """Ratios of mass to weight at the target's points, the shift, and atoms."""

    ratios: Array
    shift: float
    atoms: Array


class Outcome(NamedTuple):
    """`obstacle` is None, or what kept the goal from being met: steps, rounding or recession."""

    bracket: Bracket
    support: Array
    at: Iterate
    lam: float
    obstacle: str | None


def solve(divergence: MMDMoreau, source: Source, goal: Goal, start: Start | None = None) -> Outcome:
    lam = float(divergence.lam) / divergence.kernel.peak
    if not 1e-100 <= lam <= 1e100:
        raise ValueError(f"lam must be within a factor 1e100 of K(x, x), got {divergence.lam}.")
    target = source.target
    tight = divergence.tight and not isinstance(divergence.entropy, Equality)
    anchor = source.anchor(target.points)
    problem = Problem(divergence.entropy, lam, tight, target.gram, target.weights, anchor)
    with np.errstate(all="ignore"):  # Trial points overflow; the certificate rejects them.
        return _Search(source, goal, goal.max_iter or math.inf).run(problem, start)


@dataclass
class _Search:
    source: Source
    goal: Goal
    steps_left: float

    def run(self, problem: Problem, start: Start | None) -> Outcome:
        problem, at = self._settle(problem, start)
        obstacle = self._obstacle(problem, at)
        if problem.entropy.recession == math.inf:
            return Outcome(problem.certify(at), problem.gram.points, at, problem.lam, obstacle)
        return self._release(problem, at, start)

    def _passes(self, problem: Problem, at: Iterate, ceiling: float = -math.inf) -> bool:
        return self.goal.is_met(*problem.certify(at, ceiling)[1:])

    def _obstacle(self, problem: Problem, at: Iterate) -> str | None:
        if self._passes(problem, at):
            return None
        return "rounding" if self.steps_left > 0 else "steps"

    def _settle(self, problem: Problem, start: Start | None) -> tuple[Problem, Iterate]:
        """Solve on the problem's own points, at twice the precision if rounding is in the way."""
        at = self._descend(problem, start)
        size = problem.gram.size + len(self.source.points)
        for _ in range(3 if size <= MAX_PRECISE and problem.gram.sums.is_built_in else 0):
            if self._obstacle(problem, at) != "rounding":
                break
            anchor = self.source.precise_anchor(problem.gram.points, at.masses)
            problem = replace(problem, anchor=anchor)
            again = problem.evaluate(at.masses, at.shift)
            if self._passes(problem, again):
                return problem, again
            at = self._descend(problem, start_from(problem.weights, again, problem.gram.points))
        return problem, at

    def _descend(self, problem: Problem, start: Start | None) -> Iterate:
        """The first iterate that meets the goal, or else the best."""
        best, idle = None, 0
        for at in self._iterates(problem, start):
            if self.goal.is_met(at.value - at.gap, at.value) and self._passes(problem, at):
                return at
            if best is None or _width(at) < _width(best):
                best = at
            idle += at.gap < problem.errors(at)[1] / 16
            if idle > 1 or self.steps_left <= 0:
                break
        assert best is not None
        return best

    def _iterates(self, problem: Problem, start: Start | None) -> Iterator[Iterate]:
        gram, weights = problem.gram, problem.weights
        plain = np.concatenate([weights, np.zeros(gram.size - problem.count)])
        smooth = gram.size == problem.count and not barrier.has_kink(problem.entropy)
        products = gram.products
        if start is not None and smooth:
            at = problem.evaluate(weights * start.ratios, start.shift)
        if start is None or not smooth or not at.value < math.inf:
            at = problem.evaluate(plain, 0.0)
        yield at
        if isinstance(problem.entropy, Equality):
            return
        for method in (newton.iterates(problem, at) if smooth else (), barrier.iterates(problem)):
            for at in method:
                self.steps_left -= 1
                if gram.matrix is None and self.goal.max_iter is None:
                    work = (gram.products - products) * gram.sums.pairs(gram.points)
                    self.steps_left = 0 if work > _MAX_WORK else self.steps_left
                yield at

    def _release(self, problem: Problem, at: Iterate, start: Start | None) -> Outcome:
        """Add atoms where the critic is above the recession constant, until it is proved not to be."""
        known = self.source.points[:0] if start is None else start.atoms
        for rounds_left in range(_MAX_ROUNDS, -1, -1):
            support, ceiling = problem.gram.points, problem.plain_ceiling(at)
            if self._passes(problem, at, ceiling):
                break
            field = self._field(problem, at)
            kept = _useful_atoms(problem, at)
            starts = np.concatenate([support[problem.count :], known, self._highest(field)])
            places, heights = field.climb(starts)
            highest = heights.max() - at.shift
            level = self._tolerable(problem, at, highest)
            stuck = self.steps_left <= 0 or not rounds_left or problem.count >= DENSE
            if level is not None or stuck:
                level = max(highest, problem.entropy.recession) * 1.01 if level is None else level
                bound, above = field.ceiling(level + at.shift)
                ceiling = bound - at.shift
                if stuck or not len(above):
                    break
                places, heights = field.climb(above[:: 1 + len(above) // _MAX_ATOMS])
            new = _distinct(places, heights, problem.entropy.recession + at.shift)
            atoms = np.concatenate([new, kept, known])[: min(_MAX_ATOMS, DENSE - problem.count)]
            if not len(new):
                break
            known = known[:0]
            problem, at = self._settle_with(problem, atoms)
        bracket = problem.certify(at, ceiling)
        met = self.goal.is_met(bracket.lower, bracket.upper)
        obstacle = None if met else self._obstacle(problem, at) or "recession"
        return Outcome(bracket, support, at, problem.lam, obstacle)

    def _settle_with(self, problem: Problem, atoms: Array) -> tuple[Problem, Iterate]:
        support = np.concatenate([self.source.target.points, atoms])
        gram = Gram(problem.gram.sums, support, np.full(len(support), 1 / len(support)))
        problem = replace(problem, gram=gram, anchor=self.source.anchor(support))
        # Only part of the tolerance is spent here: the rest is for the critic's excess.
        inner = replace(self, goal=self.goal._replace(rtol=self.goal.rtol / 10, threshold=None))
        at = inner._descend(problem, None)
        self.steps_left = inner.steps_left
        return problem, at

    def _field(self, problem: Problem, at: Iterate) -> Field:
        points, signed = self.source.difference(problem.gram.points, at.masses)
        norm = problem.plain_ceiling(at) + at.shift
        return Field(problem.gram.sums, points, signed / problem.lam, norm)

    def _highest(self, field: Field) -> Array:
        """The points of positive weight at which the field is highest."""
        points = field.points[field.c > 0] if (field.c > 0).any() else field.points
        heights = field.sums.field(points, field.points, field.c)
        return points[np.argsort(-heights)[:_MAX_ATOMS]]

    def _tolerable(self, problem: Problem, at: Iterate, highest: float) -> float | None:
        """A generous ceiling, above the highest value found, that would still meet the goal."""
        base = max(highest, problem.entropy.recession)
        for excess in 4.0 ** -np.arange(16):
            if excess > self.goal.rtol / 64 and self._passes(problem, at, base * (1 + excess)):
                return float(base * (1 + excess))
        return None


def _width(at: Iterate) -> float:
    return min(at.gap, at.value) if at.value < math.inf else math.inf


def _useful_atoms(problem: Problem, at: Iterate) -> Array:
    """The atoms whose mass, against an even share, exceeds their relative slack."""
    slack = 1 - at.potential[problem.count :] / problem.entropy.recession
    useful = at.masses[problem.count :] * problem.gram.size > slack
    return problem.gram.points[problem.count :][useful]


def _distinct(places: Array, heights: Array, floor: float) -> Array:
    """The places above `floor`, highest first, with one for each peak that several climbed."""
    order = np.argsort(-heights)[: np.count_nonzero(heights > floor)]
    _, firsts = np.unique(np.round(places[order] * 1024), axis=0, return_index=True)
    return places[order[np.sort(firsts)]]


def start_from(weights: Array, at: Iterate, support: Array) -> Start:
    count = len(weights)
    return Start(at.masses[:count] / weights, at.shift, support[count:])
