"""The MMD-Moreau envelope between two mixtures of uniform laws on concentric spheres.

The problem is convex and invariant under rotations, so some optimum is such a mixture too. That
leaves a problem on the radii, with the kernel averaged over the angle between two points.
"""

import math
from itertools import chain

import numpy as np
from scipy import special

from divcheck.core.samples import Array
from divcheck.divergences import MMDMoreau
from divcheck.entropies import Equality
from divcheck.kernels import FAR, Kernel
from divcheck.solvers.envelope import barrier, newton
from divcheck.solvers.envelope.gram import Gram, Solver
from divcheck.solvers.envelope.problem import Anchor, EnvelopeProblem
from divcheck.solvers.envelope.sums import KernelSums
from divcheck.solvers.quadrature.rules import Bounds, unit_rule


def averaged(kernel: Kernel, radii: Array, d: int, order: int) -> Array:
    """The mean profile of `kernel` between each two spheres of these `radii` in R^`d`."""
    first, second = np.triu_indices(len(radii))
    r, s = (np.minimum(radii[k] / kernel.length, 1e100) for k in (first, second))
    # Between large spheres the kernel sees only small angles, so the `order` nodes crowd there.
    unit = np.hypot(1, r - s) / np.sqrt(1 + r * s)
    span, total = np.arcsinh(math.pi / unit), np.zeros(len(r))
    for node, weight in zip(*unit_rule(order), strict=True):
        angle = unit * np.sinh(span * node)
        squares = np.minimum((r - s) ** 2 + 4 * r * s * np.sin(angle / 2) ** 2, FAR)
        share = weight * span * np.hypot(unit, angle) * np.sin(angle) ** (d - 2)
        total += share * kernel.profile(squares)
    matrix = np.empty((len(radii), len(radii)))
    matrix[first, second] = matrix[second, first] = total / special.beta((d - 1) / 2, 0.5)
    values, vectors = np.linalg.eigh(matrix)  # The rule's error can leave it slightly indefinite.
    return np.asarray((vectors * np.maximum(values, 0)) @ vectors.T)


class _Given(Gram):
    """A matrix that is small enough to factor at every step."""

    def __init__(self, sums: KernelSums, matrix: Array) -> None:
        self.sums, self.matrix, self.size = sums, matrix, len(matrix)
        self.stiffest, self.products, self._whole = 1e12 / self.size, 0, None

    def solver(self, stiffness: Array) -> Solver:
        return self._direct(stiffness)


def solve(
    divergence: MMDMoreau, d: int, radii: Array, v: Array, w: Array, order: int, rtol: float
) -> Bounds:
    """Bounds for the masses `v` of P and `w` of Q on the spheres of these `radii` in R^`d`."""
    entropy, kernel, sums = divergence.entropy, divergence.kernel, KernelSums(divergence.kernel, d)
    # Q's spheres come first. The others can take mass too, if the entropy has a price for it.
    count, ranking = int((w > 0).sum()), np.argsort(w == 0, kind="stable")
    matrix, v, w = averaged(kernel, radii[ranking], d, order), v[ranking], w[ranking]
    size = count if entropy.recession == math.inf else len(w)
    field = matrix @ (v - w)
    anchor = Anchor(w[:size], field[:size], max(float((v - w) @ field), 0.0), 0.0, 0.0)
    fixed, gram = isinstance(entropy, Equality), _Given(sums, matrix[:size, :size].copy())
    lam = float(divergence.lam) / kernel.peak
    problem = EnvelopeProblem(entropy, lam, divergence.tight and not fixed, gram, w[:count], anchor)
    lower, upper = 0.0, math.inf
    with np.errstate(all="ignore"):  # Trial points overflow, and then bound nothing.
        start = problem.evaluate(w[:size], 0.0)
        smooth = size == count and not barrier.has_kink(entropy)
        steps = chain(newton.iterates(problem, start) if smooth else (), barrier.iterates(problem))
        for at in chain([start], () if fixed else steps):
            lower, upper = max(lower, at.value - at.gap), min(upper, at.value)
            if upper - lower <= rtol * lower:
                break
    return Bounds(min(lower, upper), upper)
