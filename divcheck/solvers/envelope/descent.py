"""Solve the envelope on a fixed set of points: which method to run, and when to stop."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from divcheck.core.samples import Array
from divcheck.entropies import Equality
from divcheck.solvers.envelope import barrier, newton
from divcheck.solvers.envelope.measures import MAX_PAIRS, FirstMeasure
from divcheck.solvers.envelope.problem import Anchor, EnvelopeProblem, Iterate

_MAX_PRECISE = 4000  # Pooled points up to which sums are redone in twice the precision.
_REFINEMENTS = 3
_MAX_WORK = 3e11  # Kernel values in the products of one solve, unless max_iter is given.


class Goal(NamedTuple):
    rtol: float
    atol: float
    threshold: float | None = None
    max_iter: int | None = None
    proved: bool = True  # If not, mass off the target is placed only as well as the value needs.

    @property
    def share(self) -> float:
        """The tolerance as a share of the bracket's upper end. `rtol` is one of its lower end."""
        return self.rtol / (1 + self.rtol)

    def is_met(self, lower: float, upper: float) -> bool:
        if self.threshold is not None and (upper < self.threshold or lower > self.threshold):
            return True
        return upper - lower <= self.rtol * max(lower, 0) + self.atol

    def passes(self, problem: EnvelopeProblem, at: Iterate, ceiling: float = -math.inf) -> bool:
        found = problem.certify(at, ceiling)
        return self.is_met(found.lower, found.upper)


class Start(NamedTuple):
    """Ratios of mass to weight at the target's points, the critic's shift, and atoms."""

    ratios: Array
    shift: float
    atoms: Array
    atom_masses: Array | None = None  # Without them, the atoms are found afresh.


def start_from(weights: Array, at: Iterate, support: Array) -> Start:
    count = len(weights)
    return Start(at.masses[:count] / weights, at.shift, support[count:])


@dataclass
class Descent:
    """Runs the methods, and counts their steps against one limit over all its calls."""

    source: FirstMeasure
    max_iter: int | None
    steps: int = 0
    work: float = 0

    @property
    def is_spent(self) -> bool:
        return self.work > _MAX_WORK if self.max_iter is None else self.steps >= self.max_iter

    def settle(
        self, problem: EnvelopeProblem, goal: Goal, start: Start | None
    ) -> tuple[EnvelopeProblem, Iterate]:
        """Meet the goal on the problem's points, with more precise sums if their error needs it."""
        at, met = self.descend(problem, goal, start)
        support, tried = problem.gram.points, [(problem, at)]
        for round_ in range(_REFINEMENTS):
            is_rough = round_ == 0 and self.source.is_large  # Its bracket is of no use.
            if met or (self.is_spent and not is_rough):
                break
            if not (anchor := self.refined(problem, at, goal, round_)):
                break
            problem = replace(problem, anchor=anchor)
            at = problem.evaluate(at.masses, at.shift)
            if not (met := goal.passes(problem, at)):
                problem = replace(problem, gram=problem.gram.sharpened())
                at, met = self.descend(problem, goal, start_from(problem.weights, at, support))
            tried.append((problem, at))
        return (problem, at) if met else min(tried, key=lambda pair: _proved_width(*pair))

    def refined(
        self, problem: EnvelopeProblem, at: Iterate, goal: Goal, round_: int
    ) -> Anchor | None:
        """An anchor at this iterate, from the most precise sums that are affordable."""
        source, support, sums = self.source, problem.gram.points, problem.gram.sums
        count = len(support) + len(source.points)
        if not sums.is_built_in or not at.value < math.inf:
            return None
        if count <= _MAX_PRECISE:
            return source.precise_anchor(support, at.masses)
        if sums.has_grids and (round_ < _REFINEMENTS - 1 or count**2 / 2 > MAX_PAIRS):
            # The bracket is wider by 1.5 / lam times the error in the square.
            error = problem.lam * (goal.rtol * at.value + goal.atol) / 2.5
            return source.summed_anchor(support, at.masses, error)
        if sums.has_grids:  # Without grids the field rounds less, but the square may round more.
            mass = abs(source.difference(support, at.masses)[1]).sum()
            may_help = sums.error(128) * mass**2 < problem.lam * _proved_width(problem, at)
        else:
            may_help = round_ == 0
        return source.summed_anchor(support, at.masses, 0) if may_help else None

    def descend(
        self, problem: EnvelopeProblem, goal: Goal, start: Start | None, limit: int | None = None
    ) -> tuple[Iterate, bool]:
        """The first iterate that meets the goal, or else the best; and which of the two it is."""
        best, idle = None, 0
        for at in islice(self._iterates(problem, start), limit):
            if goal.is_met(at.value - at.gap, at.value) and goal.passes(problem, at):
                return at, True
            best = at if best is None else min(best, at, key=_width)
            idle += at.gap < 1e-6 * at.value + goal.atol and at.gap < problem.errors(at)[1] / 16
            # Past this, only the error of the fast sums keeps the bracket open.
            is_close = self.source.is_large and at.gap <= (goal.rtol * at.value + goal.atol) / 8
            if idle > 1 or is_close or self.is_spent:
                break
        assert best is not None
        return best, False

    def _iterates(self, problem: EnvelopeProblem, start: Start | None) -> Iterator[Iterate]:
        gram, weights = problem.gram, problem.weights
        is_fixed = isinstance(problem.entropy, Equality)
        is_smooth = gram.size == problem.count and not barrier.has_kink(problem.entropy)
        at = None
        if start is not None and is_smooth:
            at = problem.evaluate(weights * start.ratios, start.shift)
        if at is None or not at.value < math.inf:
            at = problem.evaluate(np.pad(weights, (0, gram.size - problem.count)), 0.0)
        yield at
        quick = newton.iterates(problem, at) if is_smooth else ()
        products = gram.products
        for following in () if is_fixed else chain(quick, barrier.iterates(problem)):
            self.steps += 1
            if gram.matrix is None:
                self.work += (gram.products - products) * gram.work
                products = gram.products
            yield following


def _proved_width(problem: EnvelopeProblem, at: Iterate) -> float:
    found = problem.certify(at)
    return found.upper - found.lower


def _width(at: Iterate) -> float:
    """The width of the bracket, whose lower end is never under 0."""
    return min(at.gap, at.value) if at.value < math.inf else math.inf
