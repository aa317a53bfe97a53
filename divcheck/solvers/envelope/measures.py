"""The two samples as the solver sees them: scaled, without empty points, and with ties merged."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from divcheck.core.samples import Array, Sample
from divcheck.kernels import FAR, Kernel, merged
from divcheck.solvers.envelope import doubled
from divcheck.solvers.envelope.doubled import Doubled
from divcheck.solvers.envelope.fast import summed
from divcheck.solvers.envelope.gram import Gram
from divcheck.solvers.envelope.problem import Anchor
from divcheck.solvers.envelope.sums import EPS, KernelSums
from divcheck.solvers.envelope.tree import Tree

MAX_PAIRS = 2.1e10  # Kernel values in one pass over the pooled points: 100,000 points a side.
_FEW = {1: 8000, 2: 10_000, 3: 24_000}  # By dimension: up to here, summing all pairs is quicker.
_LIGHTEST = 1e-302  # Under this, mass / weight can overflow.


class Target:
    """The distinct points of y. A flow keeps one, so that its Gram matrix is built once."""

    def __init__(self, kernel: Kernel, y: Sample) -> None:
        self.sums = KernelSums(kernel, y.points.shape[1])
        present = y.weights > 0
        scaled = self.sums.scaled(y.points[present], "y")
        self.points, self.weights, place = merged(scaled, y.weights[present])
        if self.weights.min() < _LIGHTEST:
            raise ValueError(f"y_weights has a share that is positive but under {_LIGHTEST:g}.")
        self.place = np.zeros(len(present), dtype=np.intp)  # Where each point of y went.
        self.place[present] = place
        self.share = y.weights / self.weights[self.place]  # Its part of the weight there.

    @cached_property
    def gram(self) -> Gram:
        return Gram(self.sums, self.points, self.weights)

    def field(self, support: Array, points: Array, weights: Array) -> Array:
        """The field of weighted points on the support: the target's points, then any atoms."""
        return self.sums.field(support, points, weights)

    def expansion(self, support: Array, signed: Array) -> tuple[Array, Array]:
        """Points and coefficients whose field is that of signed masses on the support."""
        return support[signed != 0], signed[signed != 0]


@dataclass(frozen=True, eq=False)
class FirstMeasure:
    """The mass of x that lies on each point of the target, and the points that lie elsewhere.

    Mass that is shared cancels before any kernel is summed, so equal laws give exactly zero.
    """

    target: Target
    shared: Array
    points: Array
    weights: Array
    rows: np.ndarray  # Which points of x those are. Unless they move, equal ones are merged.
    moving: bool  # Whether their gradient will be wanted, so that one pass can give both.

    @classmethod
    def of(cls, target: Target, x: Sample, moving: bool = False) -> Self:
        rows = np.flatnonzero(x.weights)
        points, weights = target.sums.scaled(x.points[rows], "x"), x.weights[rows]
        count, firsts = len(target.points), target.points[:, 0]
        ours = np.sort(points[:, 0])
        if not moving and (ours[1:] == ours[:-1]).any():
            points, weights, place = merged(points, weights)
            rows = rows[np.unique(place, return_index=True)[1]]
        if not (firsts[np.minimum(np.searchsorted(firsts, ours), count - 1)] == ours).any():
            return cls(target, np.zeros(count), points, weights, rows, moving)
        pooled = np.concatenate([target.points, points])
        _, totals, place = merged(pooled, np.concatenate([np.zeros(count), weights]))
        shared, apart = totals[place[:count]], ~np.isin(place[count:], place[:count])
        if not apart.any() and (abs(shared - target.weights) <= 8 * EPS * shared).all():
            shared = target.weights  # They differ only by the rounding of their normalisation.
        return cls(target, shared, points[apart], weights[apart], rows[apart], moving)

    @cached_property
    def own_field(self) -> tuple[Array, Array]:
        """The field of the points on themselves, and its gradient if they are moving."""
        sums, pairs = self.target.sums, (self.points, self.points, self.weights)
        return sums.field_and_gradient(*pairs) if self.moving else (sums.field(*pairs), np.empty(0))

    @property
    def is_large(self) -> bool:
        """Whether fast sums are used. A flow's particles need the gradient, and sum all pairs."""
        sums, count = self.target.sums, len(self.target.points) + len(self.points)
        return sums.has_grids and count > _FEW[sums.d] and not self.moving

    @cached_property
    def leaves_spare_mass(self) -> bool:
        """Whether a measure as heavy as y can gain by sending mass to infinity."""
        is_lighter = self.shared.sum() + self.weights.sum() < 1 - 1e-12
        return bool(is_lighter and 0 in self.target.sums.kernel.profile(np.array([FAR, math.inf])))

    @cached_property
    def tree(self) -> Tree:
        """Over the target's points, and then these."""
        return Tree(np.concatenate([self.target.points, self.points]))

    @cached_property
    def _own_square(self) -> tuple[float, float]:
        """The squared norm of these points' measure, and a bound on its error."""
        sums, mass = self.target.sums, float(self.weights.sum())
        if self.is_large and len(self.points) > _FEW[sums.d]:
            found = summed(sums, Tree(self.points), self.weights, 1e-14 * mass**2)
            return found.square, found.square_error
        error = (sums.error(len(self.points)) + 32 * EPS) * mass**2
        return float((self.weights * self.own_field[0]).sum()), error

    def shared_on(self, size: int) -> Array:
        """The shared mass, for the target's points followed by atoms."""
        return np.concatenate([self.shared, np.zeros(size - len(self.shared))])

    def difference(self, support: Array, masses: Array) -> tuple[Array, Array]:
        """The points and signed weights of P less the measure with these masses."""
        signed = np.concatenate([self.shared_on(len(masses)) - masses, self.weights])
        return np.concatenate([support, self.points])[signed != 0], signed[signed != 0]

    def anchor(self, support: Array) -> Anchor:
        sums, mass = self.target.sums, float(self.weights.sum())
        field = self.target.field(support, self.points, self.weights)
        square, square_error = self._own_square
        error = (sums.error(len(self.points)) + 32 * EPS) * mass
        return Anchor(self.shared_on(len(support)), field, square, error, square_error)

    def summed_anchor(self, support: Array, masses: Array, error: float) -> Anchor:
        """An anchor at the given masses, from fast sums that aim at this error in the square.

        With an `error` of 0 they visit all pairs, and still gain from cancellation.
        """
        signed = np.concatenate([self.shared_on(len(support)) - masses, self.weights])
        if not (mass := float(abs(signed).sum())):
            return Anchor(masses, np.zeros(len(support)), 0.0, 0.0, 0.0)
        has_atoms = len(support) > len(self.target.points)
        tree = Tree(np.concatenate([support, self.points])) if has_atoms else self.tree
        field, square, field_error, square_error = summed(self.target.sums, tree, signed, error)
        moved = EPS * mass  # By rounding `signed`; this bounds it in the kernel's norm.
        square_error += moved * (2 * math.sqrt(square + square_error) + moved)
        return Anchor(masses, field[: len(support)], square, field_error + moved, square_error)

    def precise_anchor(self, support: Array, masses: Array) -> Anchor:
        """An anchor at the given masses, from sums in twice the precision."""
        given = np.concatenate([self.shared_on(len(support)), self.weights])
        signed = Doubled(given) - np.concatenate([masses, np.zeros(len(self.points))])
        field = self.target.sums.precise_field(np.concatenate([support, self.points]), signed)
        square = max(float((field * signed).total().high), 0)
        mass, values = float(abs(signed.high).sum()), field.high[: len(support)]
        error = doubled.ERROR * mass
        return Anchor(masses, values, square, error + EPS * abs(values).max(), error * mass)
