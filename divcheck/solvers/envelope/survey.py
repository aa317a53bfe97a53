"""Look for places where the critic is above the recession constant, or prove there are none."""

import math
from bisect import bisect
from dataclasses import dataclass, field
from itertools import count

import numpy as np
from scipy.spatial import KDTree

from divcheck.core.samples import Array
from divcheck.kernels import merged
from divcheck.solvers.envelope.ceiling import Field
from divcheck.solvers.envelope.descent import Goal
from divcheck.solvers.envelope.measures import FirstMeasure
from divcheck.solvers.envelope.problem import EnvelopeProblem, Iterate
from divcheck.solvers.envelope.sums import EPS

_EXCESSES = 2 ** np.arange(-5, 24, 1 / 8)
_MAX_STARTS = 1000
_ATOMS_A_SEARCH = 1000


@dataclass
class Survey:
    """Its climbs are short, but go on from round to round, so that no peak once seen is lost."""

    source: FirstMeasure
    goal: Goal
    _peaks: list[Array] = field(default_factory=list)
    _rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def __call__(
        self, problem: EnvelopeProblem, at: Iterate, last: bool
    ) -> tuple[Array, Array, float]:
        """Places for new atoms, the critic's excess there, and a ceiling on it.

        A good ceiling is proved only if it meets the goal, or if this is the `last` chance.
        """
        ceiling, limit = problem.plain_ceiling(at), problem.entropy.recession
        atoms, goal = problem.gram.points[problem.count :], self.goal
        none = atoms[:0], np.empty(0)
        if ceiling <= limit or (goal.proved and goal.passes(problem, at, ceiling)):
            return *none, ceiling
        critic, blur = self._critic(problem, at)
        tree, wall = KDTree(within_range(atoms)), limit + at.shift
        places, heights = _climbed(
            critic, self._likely(critic, tree), tree, wall, 8 if goal.proved else 5
        )
        if wall < 0 and not len(atoms) and self.source.leaves_spare_mass:
            # The critic is too high at infinity. Atoms come with spare mass, so any place serves.
            return places[[heights.argmax()]], np.array([-wall]), ceiling
        if not goal.proved:  # What further atoms could gain is quadratic in the excess.
            if last or heights.max() - wall <= limit * math.sqrt(goal.rtol) / 8:
                return *none, -math.inf
        else:
            # A proof that fails costs far more than a thorough search.
            attempts = min(2 * (critic.sums.d - 1) ** 2, 8) if len(atoms) else 0
            # So does a round with many atoms, and at the path's end each missed peak needs one.
            regardless = len(atoms) // _ATOMS_A_SEARCH if goal.passes(problem, at) else 0
            for attempt in count():
                # Where a search finds a peak near the level, there is likely to be one above it.
                excess = (heights.max() - wall) * (1 if last else 1.7)
                level = tolerable(problem, at, goal, limit + excess)
                if attempt >= (attempts if level else min(attempts, regardless)):
                    break
                ends, tops = _climbed(critic, self._among(tree), tree, wall, 12)
                places, heights = np.concatenate([places, ends]), np.append(heights, tops)
            if level:
                bound, above = critic.ceiling(level + at.shift - blur)
                ceiling = min(bound + blur - at.shift, ceiling)
                if goal.passes(problem, at, ceiling):
                    return *none, ceiling
                places = np.concatenate([places, above])
                heights = np.append(heights, critic.at(above))
            if last or (level and not len(above)):
                excess = max(heights.max() - wall, goal.rtol * limit)
                return *none, min(_loose(critic, wall, excess, limit) + blur - at.shift, ceiling)
        chosen = _distinct(places, heights, tree)
        self._peaks = [places[chosen[:_MAX_STARTS]]]
        # An atom on a peak that the tolerance could pay for would only slow every later step.
        harmless = (tolerable(problem, at, goal, limit) or limit) - limit if goal.proved else 0
        chosen = chosen[heights[chosen] - wall > np.clip(heights.max() - wall, 0, harmless) / 2]
        return places[chosen], heights[chosen] - wall, ceiling

    def _critic(self, problem: EnvelopeProblem, at: Iterate) -> tuple[Field, float]:
        """With a bound on its rounding. At a cusp, atoms sit on points of x and cancel them."""
        given, signed = self.source.difference(problem.gram.points, at.masses)
        points, net, _ = merged(given, signed)
        blur = (len(given) - len(points)) * EPS * float(abs(signed).sum()) / problem.lam
        norm = problem.plain_ceiling(at) + at.shift + blur
        return Field(problem.gram.sums, points, net / problem.lam, norm), blur

    def _likely(self, critic: Field, atoms: KDTree) -> Array:
        """The highest points of positive weight, the last peaks, and places among the atoms."""
        points = critic.points[critic.c > 0] if (critic.c > 0).any() else critic.points
        if len(points) > (most := min(30 + 2 * atoms.n, _MAX_STARTS)):
            # The climbs need this loop anyway, and it is far quicker than NumPy's values alone.
            heights = critic.sums.field_and_gradient(points, critic.points, critic.c)[0]
            points = points[np.argsort(-heights)[:most]]
        if not self.goal.proved:
            return points
        return np.concatenate([points, *self._peaks, self._among(atoms)[::2]])

    def _among(self, atoms: KDTree) -> Array:
        """Two random places by each atom: toward one of its neighbours, and as far any way."""
        if atoms.n < 2:
            return np.asarray(atoms.data)
        near = atoms.query(atoms.data, min(atoms.n, 8))[1]
        partners = near[np.arange(atoms.n), self._rng.integers(1, near.shape[1], atoms.n)]
        toward = (atoms.data[partners] - atoms.data) / 2
        around = self._rng.normal(size=toward.shape) * abs(toward).max(axis=1, keepdims=True)
        around[:, self.source.target.sums.d :] = 0
        return np.concatenate([atoms.data + toward, atoms.data + around])


def within_range(points: Array) -> Array:
    """The points for a search of neighbours, in which squared distances must not overflow."""
    return np.asarray(np.sign(points) * np.minimum(abs(points), 1e140 * np.log(2 + abs(points))))


def _climbed(
    critic: Field, starts: Array, atoms: KDTree, level: float, steps: int
) -> tuple[Array, Array]:
    """The critic varies on the scale of the atoms' spacing, so the first steps are no longer."""
    lengths = np.minimum(atoms.query(within_range(starts), 2)[0][:, 1] / 2, 0.1)
    return critic.climb(starts, lengths, level, steps)


def tolerable(problem: EnvelopeProblem, at: Iterate, goal: Goal, highest: float) -> float | None:
    """A generous ceiling, above the highest value found, that would still meet the goal."""
    levels = max(highest, problem.entropy.recession) * (1 + goal.rtol * _EXCESSES)
    if not goal.passes(problem, at, levels[0]):
        return None
    failing = bisect(levels, False, key=lambda level: not goal.passes(problem, at, level))
    return float(levels[failing - 1])


def _loose(critic: Field, wall: float, excess: float, limit: float) -> float:
    """A ceiling for a solve that has failed. The higher it is, the quicker its proof."""
    close, easy = wall + 10 * excess, wall + excess + (limit + excess) / 100
    if close < easy and critic.sums.d <= 3 and (bound := critic.ceiling(close)[0]) <= close:
        return bound
    return critic.ceiling(easy)[0]


def _distinct(places: Array, heights: Array, atoms: KDTree) -> np.ndarray:
    """Their numbers, highest first, without those that an atom at a higher one would serve."""
    order = np.argsort(-heights)
    places, is_open = within_range(places[order]), np.ones(len(order), dtype=bool)
    radii = np.minimum(1.3 * atoms.query(places)[0], 0.2)
    for place, near in enumerate(KDTree(places).query_ball_point(places, radii)):
        if is_open[place] and len(near) > 1:
            is_open[[other for other in near if other > place]] = False
    return order[is_open]
