"""A primal-dual interior-point method: a few dozen steps from any start, whatever the entropy.

The masses are split into pieces, each with a smooth cost. An atom is one piece of linear cost. A
point of the target is one piece, or two if F has a kink at 1: the mass up to w, and that above.
"""

from collections.abc import Iterator
from dataclasses import dataclass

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
    """The pieces in order: those with a cap, the target's uncapped ones, and the atoms."""

    problem: EnvelopeProblem
    capped: int
    owner: np.ndarray

    def total(self, values: Array) -> Array:
        return np.bincount(self.owner, values, self.problem.gram.size).astype(np.float64)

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


def _start(problem: EnvelopeProblem) -> tuple[_Pieces, Array]:
    """The pieces, and their distances from the bounds at a point well inside."""
    weights, size = problem.weights, problem.gram.size
    capped = problem.count if has_kink(problem.entropy) else 0
    pieces = _Pieces(problem, capped, np.concatenate([np.arange(capped), np.arange(size)]))
    # A point of tiny weight may end with a fair share of the mass, if F lets it.
    most = float(problem.entropy.conjugate_derivative(1 / problem.lam))
    free = np.full(size, 1 / size)
    free[: problem.count] = np.maximum(weights, np.minimum(weights * most, 0.1 / size))
    masses = np.concatenate([weights[:capped], free])
    masses /= masses.sum()
    return pieces, np.concatenate([masses, weights[:capped] - masses[:capped]])


def _longest(values: Array, changes: Array) -> float:
    """The step, at most 1, that takes a positive vector most of the way to its first zero."""
    return 0.995 / max(float((-changes / values).max()), 0.995)


def iterates(problem: EnvelopeProblem) -> Iterator[Iterate]:
    """Follow the path on which distance * price = level * share for each bound, as level falls."""
    pieces, distances = _start(problem)
    count, shares = len(pieces.owner), distances.copy()
    at = problem.evaluate(pieces.total(distances[:count]), 0.0)
    level = distances[:count] @ abs(pieces.slopes(distances[:count]) - at.potential[pieces.owner])
    prices, progress = np.full(len(shares), level), 0.5
    for _ in range(_MAX_STEPS):
        level = distances @ prices / shares.sum() * max((1 - progress) ** 2, 0.05)
        change, rise, shift = _direction(pieces, at, distances, prices, level * shares)
        if not np.isfinite(change).all():
            return
        step = _line_search(pieces, at, distances, level * shares, change, rise)
        moves = pieces.spread(change)
        repricing = (level * shares - prices * moves) / distances - prices
        price_step = _longest(prices, repricing)
        distances, prices = distances + step * moves, prices + price_step * repricing
        progress = min(step, price_step)
        at = problem.evaluate(pieces.total(distances[:count]), at.shift + step * shift)
        yield at
        if level < 1e-20 * at.value:
            return


def _gradient(pieces: _Pieces, distances: Array, pushes: Array, potential: Array) -> Array:
    """The gradient in the pieces of the primal plus the logarithmic barrier."""
    slopes = pieces.slopes(distances[: len(pieces.owner)])
    return np.asarray(slopes - potential[pieces.owner] - pieces.gather(pushes / distances))


def _direction(
    pieces: _Pieces, at: Iterate, distances: Array, prices: Array, pushes: Array
) -> tuple[Array, Array, float]:
    problem, count = pieces.problem, len(pieces.owner)
    walls = prices / distances
    curvatures = pieces.curvatures(distances[:count]) + walls[:count]
    curvatures[: pieces.capped] += walls[count:]
    mobility = np.clip(1 / curvatures, 1e-300, problem.gram.stiffest * problem.lam / 2)
    r = -mobility * _gradient(pieces, distances, pushes, at.potential)
    total_mobility, total_r = pieces.total(mobility), pieces.total(r)
    change, rise, shift = problem.step(total_mobility, total_r)
    share = mobility / total_mobility[pieces.owner]
    return share * change[pieces.owner] + (r - share * total_r[pieces.owner]), rise, shift


def _line_search(
    pieces: _Pieces, at: Iterate, distances: Array, pushes: Array, change: Array, rise: Array
) -> float:
    """Halve the step until it is not far past the minimum. Slopes, unlike values, do not cancel."""
    moves = pieces.spread(change)

    def slope(step: float) -> float:
        there = distances + step * moves, pushes, at.potential + step * rise
        return float(change @ _gradient(pieces, *there))

    step, allowed = _longest(distances, moves), abs(slope(0))
    while step > 1e-12 and not slope(step) <= allowed:
        step /= 2
    return step
