"""The kernel matrix of the target's points and a changing set of atoms."""

import numpy as np
from scipy.linalg import blas, lapack, solve_triangular

from divcheck.core.samples import Array
from divcheck.solvers.envelope.gram import Gram, Solver
from divcheck.solvers.envelope.sums import EPS, blocks


class AtomGram(Gram):
    """An atom is far too stiff for a low-rank part to help, so its row is stored and factored.

    So are the target's rows, if it is small enough to store them itself. Otherwise the atoms are
    eliminated first, and what remains is solved as the target's own systems are.
    """

    def __init__(self, target: Gram, known: Gram, kept: np.ndarray, new: Array) -> None:
        """The `target`'s points, the atoms of `known` numbered `kept`, and then `new`."""
        kept = np.append(np.arange(target.size), target.size + kept)
        self.sums, self.points = target.sums, np.concatenate([known.points[kept], new])
        self.size, self._target, self._softness = len(self.points), target, np.empty(0)
        self.stiffest = target.stiffest * target.size / self.size
        self._first = first = target.size if target.matrix is None else 0  # The first stored row.
        self._stored: Array = np.empty((self.size - first, self.size))
        old = len(kept) - first
        if old:
            rows = known._stored if isinstance(known, AtomGram) else known.matrix
            assert rows is not None
            for block in blocks(old, len(kept)):
                some = rows.take(kept[first:][block] - first, 0)
                self._stored[:old][block, : len(kept)] = some.take(kept, 1)
        self._stored[old:] = self.sums.matrix(new, self.points)
        self._stored[:old, len(kept) :] = self._stored[old:, first : len(kept)].T

    @property
    def error(self) -> float:
        """A stored row is summed in one stage, however long it is."""
        return EPS * (self.size / 2 + self.sums.d + 32)

    def apply(self, c: Array) -> Array:
        if not (first := self._first):
            return np.asarray(blas.dsymv(1.0, self._stored.T, c))
        on_target = self._target.apply(c[:first]) + c[first:] @ self._stored[:, :first]
        return np.concatenate([on_target, self._stored @ c])

    def solver(self, stiffness: Array) -> Solver:
        if not np.array_equal(1 / stiffness, self._softness):
            self._factorise(stiffness)
        factor, first = self._triangle, self._first

        def solve(r: Array) -> tuple[Array, Array]:
            half = blas.dtrsv(factor, (r / stiffness)[first:], lower=1)
            if not first:
                x = blas.dtrsv(factor, half, lower=1, trans=1)
                return x, self.apply(x)
            pushed = half @ self._explained
            rest, image = self._rest(r[:first] - stiffness[:first] * pushed)
            atoms = blas.dtrsv(factor, half - self._explained @ rest, lower=1, trans=1)
            x = np.concatenate([rest, atoms])
            return x, np.concatenate([image + pushed, self._stored @ x])

        return solve

    def _factorise(self, stiffness: Array) -> None:
        first, self._softness = self._first, 1 / stiffness
        system = self._stored[:, first:].copy()
        system.flat[:: len(system) + 1] += self._softness[first:]
        factor, failed = lapack.dpotrf(system.T, lower=True, overwrite_a=True, clean=False)
        if failed:
            raise ValueError("kernel is not positive definite on these points.")
        self._triangle = factor
        if first:
            border = self._stored[:, :first]
            self._explained = solve_triangular(factor, border, lower=True, check_finite=False)
            remainder = _Remainder(self._target, self._explained, stiffness[:first])
            self._rest = remainder.solver(stiffness[:first])

    def leverages(self) -> Array:
        """From 0 to 1: how firmly each atom held the critic in the last system."""
        count = self.size - self._target.size
        inverse = np.tril(lapack.dtrtri(self._triangle[-count:, -count:], lower=True)[0])
        return np.asarray(1 - self._softness[-count:] * np.einsum("ij,ij->j", inverse, inverse))


class _Remainder(Gram):
    """K - explained' explained, on the points of a target whose K is not stored."""

    def __init__(self, target: Gram, explained: Array, stiffness: Array) -> None:
        super().__init__(target.sums, target.points, stiffness / stiffness.sum())
        self._explained = explained
        self._residuals = [np.maximum(1 - np.einsum("ij,ij->j", explained, explained), 0)]

    def apply(self, c: Array) -> Array:
        return np.asarray(super().apply(c) - (self._explained @ c) @ self._explained)

    def _rows(self, drawn: np.ndarray) -> Array:
        return np.asarray(super()._rows(drawn) - self._explained[:, drawn].T @ self._explained)
