"""Move the atoms as well as their masses, by damped Newton steps on the primal.

Adding atoms at the critic's peaks only brackets each true atom between ever more false ones.
Sliding needs few, and converges quadratically. It proves nothing: the certificate comes after.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import lapack
from scipy.spatial import KDTree

from divcheck.core.samples import Array
from divcheck.solvers.envelope.barrier import has_kink
from divcheck.solvers.envelope.gram import Gram
from divcheck.solvers.envelope.measures import FirstMeasure
from divcheck.solvers.envelope.problem import EnvelopeProblem, Iterate

_MOST_UNKNOWNS = 1500  # Of the atoms.
_MOST_STEPS = 40
_TOGETHER = 0.03  # Atoms this near each other, in widths, start as one.
_EMPTY = 1e-9


def with_atoms(source: FirstMeasure, problem: EnvelopeProblem, atoms: Array) -> EnvelopeProblem:
    support = np.concatenate([source.target.points, atoms])
    gram = Gram(problem.gram.sums, support, np.full(len(support), 1 / len(support)))
    return replace(problem, gram=gram, anchor=source.anchor(support))


def slide(
    source: FirstMeasure, problem: EnvelopeProblem, at: Iterate, rtol: float
) -> tuple[EnvelopeProblem, Iterate]:
    """Fewer and better atoms with their masses, or the given ones if none are found."""
    count, given = problem.count, (problem, at)
    atoms, masses = _merged(problem.gram.points[count:], at.masses[count:], _EMPTY * at.value)
    is_known = np.isfinite(problem.gram.sums.kernel.bend(np.ones(1) / 4)).all()
    if not (is_known and 0 < atoms.size + len(atoms) <= _MOST_UNKNOWNS):
        return given
    problem = with_atoms(source, problem, atoms)
    at = problem.evaluate(np.concatenate([at.masses[:count], masses]), at.shift)
    damping, system = 1e-3 * problem.entropy.recession, _System(source, problem, at)
    for _ in range(_MOST_STEPS // (1 + atoms.size // 300)):
        if (step := system.step(damping)) is not None:
            masses, atoms, shift, promise = step
            kept = masses[count:] > _EMPTY * at.value
            tried = with_atoms(source, problem, atoms[kept])
            there = tried.evaluate(np.concatenate([masses[:count], masses[count:][kept]]), shift)
            if there.value < at.value:
                problem, at, damping = tried, there, damping / 5
                if promise < 1e-5 * rtol * at.value or not kept.any():
                    break
                system = _System(source, problem, at)
                continue
            if promise < 1e-5 * rtol * at.value:
                break
        damping *= 6
    return (problem, at) if at.value <= given[1].value else given


def _merged(atoms: Array, masses: Array, least: float) -> tuple[Array, Array]:
    """Each atom, heaviest first, takes in its free neighbours and moves to their centre of mass."""
    atoms, masses = atoms[masses > least], masses[masses > least]
    owners = np.full(len(atoms), -1)
    neighbours = KDTree(atoms).query_ball_point(atoms, _TOGETHER)
    for atom in np.argsort(-masses):
        if owners[atom] < 0:
            near = np.array(neighbours[atom])
            owners[near[owners[near] < 0]] = atom
    owners = np.unique(owners, return_inverse=True)[1]
    totals, moments = (
        np.bincount(owners, masses),
        np.zeros((owners.max(initial=-1) + 1, atoms.shape[1])),
    )
    np.add.at(moments, owners, atoms * masses[:, None])
    return moments / totals[:, None], totals.astype(np.float64)


class _System:
    """The primal's gradient and Hessian in every mass, and then in every atom's coordinates."""

    def __init__(self, source: FirstMeasure, problem: EnvelopeProblem, at: Iterate) -> None:
        self._problem, self._at, count = problem, at, problem.count
        support, matrix = problem.gram.points, problem.gram.matrix
        assert matrix is not None
        atoms, held = support[count:], at.masses[count:]
        (k, d), size = atoms.shape, len(support)
        signed = np.concatenate([source.shared_on(size) - at.masses, source.weights]) / problem.lam
        offsets, first, second = self._derivatives(atoms, np.concatenate([support, source.points]))
        slopes = (offsets * first[:, None]) @ signed
        bends = (offsets * (second * signed)[:, None]) @ offsets.transpose(0, 2, 1)
        bends += (first @ signed)[:, None, None] * np.eye(d)

        mixed = (offsets * first[:, None])[:, :, :size] * (held / problem.lam)[:, None, None]
        mixed[np.arange(k), :, count + np.arange(k)] -= slopes
        among = offsets[:, :, count:size]
        moves = np.einsum("iaj,ibj,ij->iajb", among, among, second[:, count:size])
        moves += first[:, None, count:size, None] * np.eye(d)[:, None]
        moves *= -np.outer(held, held)[:, None, :, None] / problem.lam
        moves[np.arange(k), :, np.arange(k)] -= held[:, None, None] * bends
        mixed, moves = mixed.reshape(k * d, size), moves.reshape(k * d, k * d)
        self._hessian = np.block([[matrix / problem.lam, mixed.T], [mixed, moves]])

        entropy, ratios = problem.entropy, at.masses[:count] / problem.weights
        prices = np.concatenate([entropy.derivative(ratios), np.full(k, entropy.recession)])
        excess = prices - at.potential
        self._gradient = np.concatenate([excess, -(held[:, None] * slopes).ravel()])
        # A mass that is pressed against 0, or against a kink, gets the curvature of a barrier.
        self._room = at.masses.copy()
        if has_kink(entropy):
            self._room[:count] = np.minimum(ratios, abs(ratios - 1)) * problem.weights
        self._room = np.maximum(self._room, 1e-30)
        walls = abs(excess) / self._room
        walls[:count] += entropy.curvature(ratios) / problem.weights
        self._hessian[np.arange(size), np.arange(size)] += np.minimum(walls, 1e60)
        self._metric = np.concatenate([1 / np.maximum(at.masses, 1e-30), np.repeat(held, d)])

    def _derivatives(self, atoms: Array, points: Array) -> tuple[Array, Array, Array]:
        """Offsets v, and a and b such that K has the gradient a v and the Hessian a + b v v'."""
        kernel, stretch = self._problem.gram.sums.kernel, self._problem.gram.sums.stretch
        offsets = np.clip(atoms[:, :, None] - points.T, -1e140, 1e140)
        squares = np.einsum("ikj,ikj->ij", offsets, offsets) * stretch
        second = np.where(squares > 0, kernel.bend(squares), 0) * (4 * stretch**2)
        return offsets, kernel.slope(squares) * (2 * stretch), second

    def step(self, damping: float) -> tuple[Array, Array, float, float] | None:
        """New masses, atoms and shift, and the fall that they promise; None if not convex."""
        problem, at, size = self._problem, self._at, self._problem.gram.size
        factor, failed = lapack.dpotrf(self._hessian + np.diag(damping * self._metric), lower=True)
        if failed:
            return None
        change, shift = lapack.dpotrs(factor, -self._gradient, lower=True)[0], 0.0
        if problem.tight:
            response = lapack.dpotrs(factor, 1.0 * (np.arange(len(change)) < size), lower=True)[0]
            shift = change[:size].sum() / response[:size].sum()
            change -= shift * response
        if not np.isfinite(change).all():
            return None
        least = np.where(np.arange(size) < problem.count, -0.99, -1) * at.masses
        atoms = problem.gram.points[problem.count :]
        moved = atoms + change[size:].reshape(atoms.shape)
        promise = float(-self._gradient @ change)
        return at.masses + np.maximum(change[:size], least), moved, at.shift + shift, promise
