"""A primal-dual interior-point method: a few dozen steps from any start, whatever the entropy.

The masses are split into pieces, each with a smooth cost. An atom is one piece of linear cost. A
point of the target is one piece, or two if F has a kink at 1: the mass up to w, and that above.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from divcheck.core.samples import Array
from divcheck.entropies import Entropy
from divcheck.solvers.envelope.problem import EnvelopeProblem, Iterate
from divcheck.solvers.envelope.sums import EPS

_MAX_STEPS = 300


def has_kink(entropy: Entropy) -> bool:
    """Whether F' jumps at 1, or turns too sharply there for Newton's method."""
    slopes = entropy.derivative([1 - 1e-10, 1 - 1e-13, 1 + 1e-13, 1 + 1e-10])
    return bool(slopes[2] - slopes[1] >= (slopes[3] - slopes[0]) / 500 > 0)


@dataclass(frozen=True)
class _Pieces:
    """The pieces in order: those with a cap, the target's uncapped ones, atoms, spare mass."""

    problem: EnvelopeProblem
    capped: int
    owner: np.ndarray

    @classmethod
    def of(cls, problem: EnvelopeProblem, capped: int) -> Self:
        owner = np.concatenate(
            [np.arange(capped), np.arange(problem.gram.size + problem.may_spare)]
        )
        return cls(problem, capped, owner)

    def total(self, values: Array) -> Array:
        return np.bincount(self.owner, values).astype(np.float64)

    def evaluate(self, distances: Array, shift: float) -> Iterate:
        masses = self.total(distances[: len(self.owner)])
        if self.problem.may_spare:
            masses = masses[:-1] / masses.sum()
        return self.problem.evaluate(masses, shift)

    def potential(self, at: Iterate) -> Array:
        return np.asarray(np.append(at.potential, -at.shift)[self.owner])

    def _ratios(self, masses: Array) -> tuple[Array, Array]:
        weights = self.problem.weights[self.owner[: self.capped + self.problem.count]]
        ratios = masses[: len(weights)] / weights
        if self.capped:
            ratios[: self.capped] = np.minimum(ratios[: self.capped], 1 - EPS)
            ratios[self.capped :] = 1 + np.maximum(ratios[self.capped :], EPS)
        return ratios, weights

    def slopes(self, masses: Array) -> Array:
        slopes = np.full(len(masses), self.problem.entropy.recession)
        ratios, _ = self._ratios(masses)
        slopes[: len(ratios)] = self.problem.entropy.derivative(ratios)
        return slopes

    def curvatures(self, masses: Array) -> Array:
        curvatures = np.zeros(len(masses))
        ratios, weights = self._ratios(masses)
        curvatures[: len(ratios)] = self.problem.entropy.curvature(ratios) / weights
        return curvatures

    def spread(self, values: Array) -> Array:
        """From pieces to their distances from the bounds: from 0, then from the caps."""
        return np.concatenate([values, -values[: self.capped]])

    def gather(self, values: Array) -> Array:
        """The transpose of `spread`."""
        gathered = values[: len(self.owner)].copy()
        gathered[: self.capped] -= values[len(self.owner) :]
        return gathered


def _longest(values: Array, changes: Array, most: float = 0.995) -> float:
    """The step, at most 1, that takes a positive vector most of the way to its first zero."""
    return most / max(float((-changes / values).max()), most)


@dataclass(frozen=True, eq=False)
class Interior:
    """A point near the path on which distance * price = level * share for each bound."""

    pieces: _Pieces
    at: Iterate
    distances: Array
    prices: Array
    shares: Array
    progress: float = 0.5  # How much of the last Newton step could be taken.

    @classmethod
    def of(cls, problem: EnvelopeProblem) -> Self:
        """A point well inside the bounds."""
        weights, size = problem.weights, problem.gram.size + problem.may_spare
        capped = problem.count if has_kink(problem.entropy) else 0
        pieces = _Pieces.of(problem, capped)
        # A point of tiny weight may end with a fair share of the mass, if F lets it.
        most = float(problem.entropy.conjugate_derivative(1 / problem.lam))
        free = np.full(size, 1 / size)
        free[: problem.count] = np.maximum(weights, np.minimum(weights * most, 0.1 / size))
        masses = np.concatenate([weights[:capped], free])
        masses /= masses.sum()
        distances = np.concatenate([masses, weights[:capped] - masses[:capped]])
        at = pieces.evaluate(masses, 0.0)
        level = masses @ abs(pieces.slopes(masses) - pieces.potential(at))
        return cls(pieces, at, distances, np.full(len(distances), level), distances)

    @classmethod
    def near(cls, problem: EnvelopeProblem, masses: Array, shift: float, gap: float) -> Self:
        """A point close to these masses, with a duality gap of this share of their value."""
        cold = cls.of(problem)
        atoms = np.arange(len(masses) - problem.count)
        if problem.may_spare:
            masses = np.append(masses, max(1 - masses.sum(), 0))
        masses, caps = masses / (masses.sum() if problem.tight else 1), problem.weights
        under = np.minimum(masses[: len(caps)], caps)[: cold.pieces.capped]
        given = np.concatenate([under, masses, caps[: len(under)] - under])
        given[len(under) : 2 * len(under)] -= under
        distances = (1 - gap) * given + gap * cold.distances
        point = replace(cold, distances=distances, at=cold.at._replace(shift=shift))
        point = point.moved(problem, atoms)
        level = gap * point.at.value / point.shares.sum()
        return replace(point, prices=level * point.shares / distances, progress=1)

    @property
    def problem(self) -> EnvelopeProblem:
        return self.pieces.problem

    @property
    def level(self) -> float:
        return float(self.distances @ self.prices / self.shares.sum())

    @property
    def next_level(self) -> float:
        """The further the last step went, the lower the next one aims."""
        return self.level * max((1 - self.progress) ** 2, 0.05)

    def toward(self, level: float) -> Self | None:
        """The point after one Newton step toward the path at `level`; None if it overflows."""
        pieces, at, distances, prices = self.pieces, self.at, self.distances, self.prices
        pushes = level * self.shares
        change, rise, shift = _direction(pieces, at, distances, prices, pushes)
        if not np.isfinite(change).all():
            return None
        step = _line_search(pieces, at, distances, pushes, change, rise)
        moves = pieces.spread(change)
        repricing = (pushes - prices * moves) / distances - prices
        price_step = _longest(prices, repricing)
        distances, prices = distances + step * moves, prices + price_step * repricing
        at = pieces.evaluate(distances, at.shift + step * shift)
        return type(self)(pieces, at, distances, prices, self.shares, min(step, price_step))

    def leap(self, level: float) -> Self | None:
        """As `toward`, but bolder, for a point that new atoms have put far from the path.

        Among a thousand bounds, a few would cut every step short. So their pushes are corrected
        (Gondzio's method, which reuses the factorisation), and each price stops on its own.
        """
        pieces, distances, prices = self.pieces, self.distances, self.prices
        goal, pushes, best = level * self.shares, level * self.shares, None
        for _ in range(3):
            change, _, shift = _direction(pieces, self.at, distances, prices, pushes)
            moves = pieces.spread(change)
            repricing = (pushes - prices * moves) / distances - prices
            steps = np.array([_longest(distances, moves, 0.97), _longest(prices, repricing, 0.97)])
            if not np.isfinite(change).all() or (best and steps.sum() < 1.02 * best[0].sum()):
                break
            best = steps, change, shift, repricing
            if steps.min() > 0.9:
                break
            further = np.minimum(1.5 * steps + 0.2, 1)
            products = (distances + further[0] * moves) * (prices + further[1] * repricing)
            pushes += np.maximum(np.clip(products, goal / 5, goal * 5) - products, -5 * goal)
        if best is None:
            return None
        steps, change, shift, repricing = best
        step = steps[0] = self._trusted(change, steps[0])
        distances = distances + step * pieces.spread(change)
        prices = np.maximum(
            prices + steps.max() * repricing, np.minimum(prices / 10, goal / distances)
        )
        at = pieces.evaluate(distances, self.at.shift + step * shift)
        return type(self)(pieces, at, distances, prices, self.shares, float(steps.min()))

    def _trusted(self, change: Array, step: float) -> float:
        """Halve the step until F' departs from its tangent by less than the step would gain."""
        pieces, masses = self.pieces, self.distances[: len(change)]
        slopes, bends = pieces.slopes(masses), pieces.curvatures(masses) * change
        gain = change @ bends + (self.prices / self.distances) @ pieces.spread(change) ** 2
        while step > 1e-12:
            if change @ (pieces.slopes(masses + step * change) - slopes - step * bends) <= gain:
                break
            step /= 2
        return step

    def moved(self, problem: EnvelopeProblem, models: np.ndarray) -> Self:
        """The same point for a problem with other atoms, each a copy of the one in `models`."""
        first, last = (
            self.pieces.capped + problem.count,
            self.pieces.capped + self.problem.gram.size,
        )
        copied = np.r_[:first, first + models, last : len(self.prices)]
        pieces, atoms = _Pieces.of(problem, self.pieces.capped), slice(first, first + len(models))
        distances, shares = self.distances[copied], self.shares[copied]
        distances[atoms] *= self.distances[first:last].sum() / distances[atoms].sum()
        # The atoms get most of the gap, which is their margin under the recession constant.
        shares[atoms] = 0
        shares[atoms] = 19 * shares.sum() / max(len(models), 40)
        at = pieces.evaluate(distances, self.at.shift)
        return type(self)(pieces, at, distances, self.prices[copied], shares)


def iterates(problem: EnvelopeProblem) -> Iterator[Iterate]:
    """Follow the path from a cold start, as the level falls."""
    point = Interior.of(problem)
    for _ in range(_MAX_STEPS):
        level = point.next_level
        if (following := point.toward(level)) is None:
            return
        point = following
        yield point.at
        if level < 1e-20 * point.at.value:
            return


def _gradient(pieces: _Pieces, distances: Array, pushes: Array, potential: Array) -> Array:
    """The gradient in the pieces of the primal plus the logarithmic barrier."""
    slopes = pieces.slopes(distances[: len(pieces.owner)])
    return np.asarray(slopes - potential - pieces.gather(pushes / distances))


def _direction(
    pieces: _Pieces, at: Iterate, distances: Array, prices: Array, pushes: Array
) -> tuple[Array, Array, float]:
    problem, count = pieces.problem, len(pieces.owner)
    walls = prices / distances
    curvatures = pieces.curvatures(distances[:count]) + walls[:count]
    curvatures[: pieces.capped] += walls[count:]
    mobility = np.clip(1 / curvatures, 1e-300, problem.gram.stiffest * problem.lam / 2)
    r = -mobility * _gradient(pieces, distances, pushes, pieces.potential(at))
    total_mobility, total_r = pieces.total(mobility), pieces.total(r)
    change, rise, shift = problem.step(total_mobility, total_r)
    share = mobility / total_mobility[pieces.owner]
    return (
        share * change[pieces.owner] + (r - share * total_r[pieces.owner]),
        rise[pieces.owner],
        shift,
    )


def _line_search(
    pieces: _Pieces, at: Iterate, distances: Array, pushes: Array, change: Array, rise: Array
) -> float:
    """Halve the step until it is not far past the minimum. Slopes, unlike values, do not cancel."""
    moves = pieces.spread(change)

    def slope(step: float) -> float:
        there = distances + step * moves, pushes, pieces.potential(at) + step * rise
        return float(change @ _gradient(pieces, *there))

    step, allowed = _longest(distances, moves), abs(slope(0))
    while step > 1e-12 and not slope(step) <= allowed:
        step /= 2
    return step
