"""The MMD-Moreau envelope between two samples."""

import math
from dataclasses import astuple, dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from divcheck.core.arguments import real
from divcheck.core.bracket import ConvergenceError
from divcheck.core.samples import Array, Sample, as_points
from divcheck.divergences import MMDMoreau
from divcheck.estimation.result import Estimate
from divcheck.kernels import merged
from divcheck.solvers.envelope.clusters import joined
from divcheck.solvers.envelope.descent import Goal, Start
from divcheck.solvers.envelope.fast import FastSums, evaluate
from divcheck.solvers.envelope.measures import MAX_PAIRS, FirstMeasure, Target
from divcheck.solvers.envelope.solve import EnvelopeSolve, solve
from divcheck.solvers.envelope.sums import KernelSums
from divcheck.solvers.envelope.survey import within_range

_FLOOR = 1e-20  # Brackets this narrow are accepted: rounding the weights moves the value as much.
_MAX_POINTS = 4_000_000
_MAX_WORK = 3e11  # Kernel values in one pass of the fast sums.


@dataclass(frozen=True, eq=False)
class EnvelopeSolution:
    """The optimal measure and critic. It keeps no Gram matrix."""

    x: Sample
    y: Sample
    eta: Array
    atoms: Array  # With a finite recession constant, the places off y that receive mass,
    atom_masses: Array  # and how much.
    spare_mass: float  # If `tight` and x is the lighter, the mass that is spread out to infinity.
    shift: float
    y_mass: float
    _sums: KernelSums
    _points: Array
    _coefficients: Array
    _placed: tuple[Array, Array]  # The atoms before their clusters were joined, and their masses.
    plan = None

    @property
    def kept(self) -> Array:
        """The mass of each atom, credited to the nearest point of x."""
        from scipy.spatial import KDTree

        present = np.flatnonzero(self.x.weights)
        tree = KDTree(self.x.points[present] / self._sums.unit)
        nearest = present[tree.query(self.atoms / self._sums.unit)[1]]
        return np.bincount(nearest, self.atom_masses, len(self.x.points)).astype(np.float64)

    @cached_property
    def potential(self) -> Array:
        return self.critic(self.y.points)

    @cached_property
    def gradient(self) -> Array:
        gradient = self._pull(self.x, self.x.weights)
        return gradient - self._drag() if len(self.atoms) and self._sums.has_cusp else gradient

    @cached_property
    def y_gradient(self) -> Array:
        return self._pull(self.y, -self.eta)

    def critic(self, points: ArrayLike) -> Array:
        array = as_points(points, "points")
        if array.shape[1] != self._sums.d:
            raise ValueError(f"points must have dimension {self._sums.d}, got {array.shape[1]}.")
        scaled = self._sums.scaled(array, "points")
        return evaluate(self._sums, scaled, self._points, self._coefficients, False) - self.shift

    def _drag(self) -> Array:
        """The pull on the atoms nearest each point of x. One that is caught on its cusp goes along.

        Any other is at a smooth peak of the critic, where there is no pull.
        """
        from scipy.spatial import KDTree

        sums, x, (atoms, masses) = self._sums, self.x, self._placed
        present = np.flatnonzero(x.weights)
        points, weights, place = merged(sums.scaled(x.points[present], "x"), x.weights[present])
        nearest = KDTree(within_range(points)).query(within_range(atoms))[1]
        slopes = evaluate(sums, atoms, self._points, self._coefficients, True)[:, : sums.d]
        pulls, drag = np.zeros((len(points), sums.d)), np.zeros_like(x.points)
        np.add.at(pulls, nearest, masses[:, None] * slopes)
        drag[present] = (x.weights[present] / weights[place])[:, None] * pulls[place] / sums.unit
        return drag.reshape(x.shape)

    def _pull(self, sample: Sample, masses: Array) -> Array:
        sums, gradient, present = self._sums, np.zeros_like(sample.points), masses != 0
        if present.any():
            scaled = sums.scaled(sample.points[present], "points")
            slopes = evaluate(sums, scaled, self._points, self._coefficients, True)
            gradient[present] = masses[present, None] * slopes[:, : sums.d] / sums.unit
        return gradient.reshape(sample.shape)


def fitted_to_pair(divergence: MMDMoreau, x: Sample, y: Sample) -> MMDMoreau:
    """Fix a median width from the even mixture of the two samples."""
    if divergence.kernel.width != "median":
        return divergence
    points = np.concatenate([x.points, y.points])
    return divergence.fitted(points, np.concatenate([x.weights, y.weights]))


def goal_for(divergence: MMDMoreau, rtol: float) -> Goal:
    return Goal(rtol, _FLOOR * min(1, divergence.kernel.peak / float(divergence.lam)))


def require_feasible(target: Target, x: Sample) -> None:
    """Refuse, before any work, samples on which one pass over the pairs would take minutes."""
    pooled = np.concatenate([target.points, target.sums.scaled(x.points[x.weights > 0], "x")])
    if (
        len(pooled) ** 2 / 2 > MAX_PAIRS
        and target.sums.pairs(np.unique(pooled, axis=0)) > MAX_PAIRS
    ):
        raise ValueError(
            f"x and y have {len(pooled):,} points together, and the envelope takes about 200,000 "
            "where it sums all pairs (in flows, beyond three dimensions, for splines beyond one, "
            "for custom kernels) unless the kernel is narrow enough to skip most. Use a subsample."
        )


def _require_at_most(count: int) -> None:
    if count > _MAX_POINTS:
        raise ValueError(
            f"x and y have at least {count:,} distinct points together, and the envelope takes "
            f"{_MAX_POINTS:,}. Use a subsample."
        )


def _require_fast(source: FirstMeasure) -> None:
    """Refuse what is too large for fast sums, whose work is known once they are planned."""
    count = len(source.target.points) + len(source.points)
    _require_at_most(count)
    if (
        count**2 / 2 > _MAX_WORK
        and FastSums(source.target.sums, source.tree, 1e-12).work > _MAX_WORK
    ):
        raise ValueError(
            f"x and y have {count:,} points together, which is too many for this kernel in "
            f"dimension {source.target.sums.d}. Use a subsample, or the Gaussian kernel."
        )


def estimate_envelope(
    divergence: MMDMoreau,
    x: Sample,
    y: Sample,
    *,
    rtol: float = 1e-6,
    max_iter: int | None = None,
    warm_start: Estimate | None = None,
    threshold: float | None = None,
    masses: tuple[float, float] = (1, 1),
) -> Estimate:
    """Bracket the envelope to `rtol`, or only until the bracket excludes `threshold`.

    The arguments are those of `estimate`. Dividing both `masses` and lam by the mass of y divides
    the value by it too, and leaves the critic as it is.
    """
    ours, theirs = _checked(masses)
    if len(x.points) + len(y.points) > _MAX_POINTS:  # One column is far quicker to sort than rows.
        _require_at_most(len(np.union1d(*(s.points[s.weights > 0, 0] for s in (x, y)))))
    divergence = fitted_to_pair(divergence, x, y)
    unit = divergence.with_weight(divergence.weight / theirs)
    target = Target(divergence.kernel, y)
    if not target.sums.has_grids:
        require_feasible(target, x)
    source = FirstMeasure.of(target, replace(x, weights=x.weights * (ours / theirs)))
    if source.is_large:
        _require_fast(source)
    goal = goal_for(unit, rtol)._replace(threshold=threshold, max_iter=max_iter)
    outcome = solve(unit, source, goal, _start(unit, target, y, warm_start))
    value, lower, upper = (theirs * end for end in astuple(outcome.bracket))
    result = Estimate(
        divergence=divergence,
        value=min(max(value, lower), upper),
        lower=lower,
        upper=upper,
        solution=_solution(source, outcome, replace(x, weights=x.weights * ours), y, theirs),
    )
    if outcome.obstacle:
        raise ConvergenceError(explain(divergence, source, outcome, theirs), result)
    return result


def _checked(masses: tuple[float, float]) -> tuple[float, float]:
    if np.shape(masses) != (2,):
        raise ValueError(f"masses must be a pair of numbers, got {masses!r}.")
    ours, theirs = (real(mass, "masses", above=1e-50, below=1e50) for mass in masses)
    return ours, theirs


def _start(divergence: MMDMoreau, target: Target, y: Sample, last: Estimate | None) -> Start | None:
    """Start from the last critic at the new points, which may differ from the old."""
    if last is None or not isinstance(last.solution, EnvelopeSolution):
        return None
    old, sums = last.solution, target.sums
    if old.y.points.shape[1] != sums.d:
        return None
    atoms = sums.scaled(old.atoms, "atoms") if len(old.atoms) else target.points[:0]
    if np.array_equal(old.y.points, y.points) and np.array_equal(old.y.weights, y.weights):
        ratios = (
            np.bincount(target.place, old.eta / old.y_mass, len(target.weights)) / target.weights
        )
    else:
        ratios = divergence.entropy.conjugate_derivative(
            old.critic(target.points[:, : sums.d] * sums.unit)
        )
    return Start(ratios, old.shift, atoms, old.atom_masses / old.y_mass)


def _solution(
    source: FirstMeasure, outcome: EnvelopeSolve, x: Sample, y: Sample, mass: float
) -> EnvelopeSolution:
    target, masses = source.target, outcome.at.masses
    sums, count = target.sums, len(target.points)
    points, signed = source.difference(outcome.support, masses)
    c = signed / outcome.lam
    placed = outcome.support[count:], masses[count:] * mass
    atoms, held = joined(sums, outcome.support[count:], masses[count:], points, c, outcome.lam)
    atoms = atoms[:, : sums.d] * sums.unit
    eta = masses[target.place] * target.share * mass
    spare, shift = outcome.at.spare * mass, float(outcome.at.shift)
    return EnvelopeSolution(
        x, y, eta, atoms, held * mass, spare, shift, mass, sums, points, c, placed
    )


def representer_lam(divergence: MMDMoreau, source: FirstMeasure) -> float:
    """A lam from which on no mass leaves the target's points: sqrt(K(x, x)) MMD / recession.

    Taking Q itself shows that |h| <= MMD / lam. The tight critic is shifted by up to its own
    size, which doubles the bound.
    """
    target = source.target
    points, signed = source.difference(target.points, target.weights)
    square = max(float(signed @ evaluate(target.sums, points, points, signed, False)), 0)
    factor = (1 + divergence.tight) * divergence.kernel.peak / divergence.entropy.recession
    return factor * math.sqrt(square)


def explain(
    divergence: MMDMoreau, source: FirstMeasure, outcome: EnvelopeSolve, mass: float = 1
) -> str:
    """Why a solve missed its goal, and what to change."""
    found = f"The envelope is only known to lie in [{mass * outcome.bracket.lower:.7g}, "
    found += f"{mass * outcome.bracket.upper:.7g}]"
    if outcome.obstacle == "steps":
        return f"{found} at the iteration limit. Raise max_iter, rtol or lam."
    if outcome.obstacle == "rounding":
        return f"{found}: rounding prevents more. Raise rtol, or lam if it is tiny."
    enough = 1.01 * mass * representer_lam(divergence, source)
    return (
        f"{found}: this entropy lets mass leave the points of y, and where it goes could not be "
        f"certified. Any lam >= {enough:.3g} avoids that; "
        "or raise rtol."
    )
