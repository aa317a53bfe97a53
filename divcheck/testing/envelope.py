"""Neumayer et al.'s theorems on the envelope's shape, as predicates on one example.

They are proved in theory/envelope.md. Each rests on certified brackets, so False is a
counterexample and not a rounding error. A kernel's width must be a number.
"""

import math

import numpy as np
from scipy.optimize import minimize_scalar

from divcheck.core.samples import Array
from divcheck.divergences import MMDMoreau
from divcheck.estimation.envelope import EnvelopeSolution
from divcheck.estimation.estimate import estimate
from divcheck.estimation.result import Estimate
from divcheck.testing.strategies import Measure

_ROUNDING = 1e-7  # Of a norm, which is the root of a sum that cancels.


def _solve(divergence: MMDMoreau, p: Measure, q: Measure) -> Estimate:
    return estimate(divergence, p.points, q.points, p.weights, q.weights)


def _norm(divergence: MMDMoreau, *terms: tuple[Array, Array]) -> float:
    """That of the kernel mean embedding of a sum of signed measures."""
    points, masses = (np.concatenate(parts) for parts in zip(*terms, strict=True))
    return math.sqrt(max(masses @ divergence.kernel(points, points) @ masses, 0))


def has_lipschitz_gradient(
    divergence: MMDMoreau, p: Measure, other: Measure, q: Measure, *, factor: float = 1
) -> bool:
    """Whether the critics of `p` and `other` against `q` are within `factor` * MMD / lam.

    The gradient of the `divergence` is its critic, and the MMD is that between `p` and `other`.
    """
    terms, blur = [], _ROUNDING * math.sqrt(divergence.kernel.peak)
    for sign, measure in ((1, p), (-1, other)):
        found = _solve(divergence, measure, q)
        assert isinstance(found.solution, EnvelopeSolution)
        terms += [(measure.points, sign * measure.masses), (q.points, -sign * found.eta)]
        terms += [(found.solution.atoms, -sign * found.solution.atom_masses)]
        blur += math.sqrt(2 * found.gap * divergence.weight)
    return _norm(divergence, *terms) <= factor * _norm(divergence, terms[0], terms[3]) + blur


def is_semiconvex(
    divergence: MMDMoreau, p: Measure, moves: Array, q: Measure, *, factor: float = 1
) -> bool:
    """Whether the `divergence` from `q` is (-`factor` * M)-convex as `p` makes its `moves`.

    That is, at the midpoint it exceeds its chord by at most M / 8 times the mean squared move.
    """
    start, middle, end = (
        _solve(divergence, Measure(p.points + share * moves, p.weights), q) for share in (0, 0.5, 1)
    )
    allowed = divergence.convexity(p.points.shape[1]) / 8 * p.masses @ (moves**2).sum(axis=1)
    return bool(middle.lower <= (start.upper + end.upper) / 2 + factor * allowed)


def is_bracketed_by_mmd(divergence: MMDMoreau, p: Measure, q: Measure) -> bool:
    """Whether the `divergence` between `p` and `q` lies within `mmd_bounds` of their MMD."""
    mmd, found = (
        _norm(divergence, (p.points, p.masses), (q.points, -q.masses)),
        _solve(divergence, p, q),
    )
    blur = _ROUNDING * math.sqrt(divergence.kernel.peak)
    least, most = (
        mmd_bounds(divergence, max(mmd - blur, 0))[0],
        mmd_bounds(divergence, mmd + blur)[1],
    )
    return least <= found.upper and found.lower <= most


def mmd_bounds(divergence: MMDMoreau, mmd: float) -> tuple[float, float]:
    """Bounds on the `divergence` between any two laws at the distance `mmd`.

    Both are positive and increasing in it, and vanish with it. So the envelope tends to zero
    exactly when the MMD does, which is to say that it metrises weak convergence.

    >>> from divcheck.kernels import Gaussian
    >>> [round(bound, 6) for bound in mmd_bounds(MMDMoreau(kernel=Gaussian(1), lam=0.5), 1.0)]
    [0.5, 1.0]
    """
    lam, root = divergence.weight, math.sqrt(divergence.kernel.peak)

    def loss(size: float) -> float:
        ends = np.array([-size, size]) * root
        excess = float((divergence.entropy.conjugate(ends) - ends).max())
        return min(excess, 1e100) + size * (lam * size / 2 - mmd)

    largest = min(mmd / lam, divergence.entropy.recession / root)
    best = minimize_scalar(loss, bounds=(0, largest), options={"xatol": 1e-9 * largest})
    return max(-float(best.fun), 0), mmd**2 / (2 * lam)
