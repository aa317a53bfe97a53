"""The MMD-Moreau envelope between two laws on the line or isotropic laws, by quadrature.

Both laws become weighted points on shared Gauss nodes. The envelope is bounded, so far tails
matter only through their mass. The bracket is the sample solver's, widened by an estimate of the
error of the nodes: unlike that of the proximal divergences, it is not a pair of bounds.
"""

import math
from typing import cast

import numpy as np
from scipy.special import expit, softmax

from divcheck.core.bracket import ConvergenceError
from divcheck.core.samples import Array
from divcheck.divergences import MMDMoreau
from divcheck.estimation.estimate import estimate
from divcheck.estimation.result import Estimate
from divcheck.laws import LineLaw, PointMass
from divcheck.population import spheres
from divcheck.solvers.quadrature import mesh, rules
from divcheck.solvers.quadrature.rules import Bounds
from divcheck.solvers.quadrature.smeared import smeared

MAX_NODES, MAX_SPHERES = 100_000, 2000
_ORDER = 3
_LEVELS = expit(-np.arange(0.0, 22.0, 1.5))


def _edges(laws: list[LineLaw], length: float, fineness: int) -> Array:
    """Cells that are either narrower than the kernel, or so light that it does not matter."""
    pair = mesh.Pair(laws[0], laws[-1])
    quantiles = [f(_LEVELS) for law in laws for f in (law.ppf, law.isf)]
    edges = mesh.resolved(pair, np.unique(np.concatenate([*quantiles, pair.breaks])), 1e-8)
    mass = np.max([mesh.exact_masses(law, edges) for law in laws], axis=0)
    for_kernel = np.minimum(np.diff(edges) / length * math.sqrt(fineness), 100 * mass * fineness**2)
    for_density = fineness * np.minimum(10 * mass**0.25, 1)
    return mesh.split(edges, np.ceil(np.maximum(for_kernel, for_density)).astype(np.int64))


def _weighted(law: LineLaw, edges: Array) -> tuple[Array, Array]:
    """Gauss nodes that carry the exact mass of each cell, and the tails lumped at the ends."""
    if isinstance(law, PointMass):
        return law.centre, np.ones(1)
    points, log_dx = rules.panels(edges[:-1], edges[1:], _ORDER)
    shape = softmax(np.maximum(mesh.log_density(law, points) + log_dx, -1e300), axis=1)
    inside = (shape * mesh.exact_masses(law, edges)[:, None]).ravel()
    weights = np.concatenate([[law.cdf(edges[0])], inside, [law.sf(edges[-1])]])
    weights[weights < rules.LEAST_MASS] = 0
    return np.concatenate([edges[:1], points.ravel(), edges[-1:]]), weights


def _solve(
    divergence: MMDMoreau, p: LineLaw, q: LineLaw, d: int, edges: Array, rtol: float
) -> Bounds:
    with np.errstate(all="ignore"):
        (x, v), (y, w) = _weighted(p, edges), _weighted(q, edges)
    if d > 1:
        radii, place = np.unique(np.concatenate([x, y, [0.0]]), return_inverse=True)
        v, w = (
            np.bincount(at, m, len(radii)).astype(float)
            for at, m in ((place[: len(x)], v), (place[len(x) : -1], w))
        )
        order = (
            16 + len(radii) // 24 + 4 * math.isqrt(d)
        )  # So that its error shrinks with the rest.
        return spheres.solve(divergence, d, radii, v, w, order, rtol / 10)
    try:
        found = estimate(divergence, x, y, v, w, rtol / 10)
    except ConvergenceError as error:
        found = cast(Estimate, error.result)
    return Bounds(found.lower, found.upper)


def _remaining(values: Array) -> tuple[float, float]:
    """How far the last value is from the limit, and the doubt about that."""
    changes, rounding = np.diff(values), 1e-9 * float(values[-1])
    # Twice the last change covers any order of convergence from 0.6 up.
    options = [(0.0, float(max(2 * abs(changes[-1]), abs(changes[-2]) / 8)) + rounding)]
    with np.errstate(all="ignore"):
        ratios = changes[1:] / changes[:-1]
    if len(ratios) >= 2 and ((ratios[-2:] > 0) & (ratios[-2:] < 0.6)).all():
        corrections = changes[-2:] * ratios[-2:] / (1 - ratios[-2:])  # Aitken's.
        drift = abs(float(np.diff(values[-2:] + corrections)[0]))
        options.append((float(corrections[1]), max(2 * drift, abs(corrections[1]) / 4) + rounding))
    return min(options, key=lambda option: option[1])


def bracket(divergence: MMDMoreau, p: LineLaw, q: LineLaw, d: int, rtol: float) -> Bounds:
    """Double the nodes until the values settle. If `d` exceeds 1, the laws are those of radii."""
    if d > divergence.kernel.max_dimension:
        raise ValueError(f"{divergence.kernel} is not positive definite in {d} dimensions.")
    if not all(law.has_density or isinstance(law, PointMass) for law in (p, q)):
        p, q, _ = smeared(p, q)
    laws = [law for law in (p, q) if not isinstance(law, PointMass)]
    if not laws:
        return _solve(divergence, p, q, d, np.empty(0), rtol)
    bounds, values = Bounds(0.0, math.inf), []
    for level in range(12):
        with np.errstate(all="ignore"):
            edges = _edges(laws, divergence.kernel.length, 2**level)
        if _ORDER * len(edges) > (MAX_NODES if d == 1 else MAX_SPHERES):
            break
        found = _solve(divergence, p, q, d, edges, rtol)
        values.append(sum(found) / 2)
        if len(values) >= 3:
            correction, doubt = _remaining(np.array(values))
            lower, upper = found.lower + correction - doubt, found.upper + correction + doubt
            bounds = Bounds(max(lower, 0.0), max(upper, 0.0))
            if bounds.meets(rtol) or doubt < found.gap / 10:
                break
    return bounds
