"""A lower end for laws too close for the sample problem to tell apart (theory/simulation.md)."""

import math
from itertools import combinations
from typing import cast

import numpy as np

from divcheck.core.samples import Array
from divcheck.divergences import Divergence, MMDMoreau
from divcheck.laws import Law
from divcheck.population.drawing import many
from divcheck.population.folding import projections
from divcheck.solvers.quadrature.rules import entropy

_KNOTS = (0.001, 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99, 0.999)
_CENTRES = 8  # From each law.
_ERRORS = 2.0  # For each of two means, so at least 2.8 for their difference.


def _ramp(z: Array, low: float, high: float) -> tuple[float, float]:
    """The mean of a ramp from 0 at `low` to 1 at `high`, and its standard error."""
    heights = np.clip((z - low) / (high - low), 0, 1)
    return float(heights.mean()), math.sqrt((heights.var() + 2 / len(z)) / len(z))


def _by_ramp(divergence: Divergence, p: Law, q: Law, rng: np.random.Generator) -> float:
    x, y = (many(law, rng)[0] for law in (p, q))
    candidates = []
    for fold in projections(x, y):
        a, b = fold(x), fold(y)
        for low, high in combinations(np.unique(np.quantile(np.vstack([a, b]), _KNOTS)), 2):
            (u, e), (v, f) = _ramp(a, low, high), _ramp(b, low, high)
            candidates.append((abs(u - v) / (e + f), fold, (low, high) if u > v else (high, low)))
    if not candidates:
        return 0.0
    _, fold, (start, end) = max(candidates, key=lambda candidate: candidate[0])
    (u, e), (v, f) = (_ramp(fold(many(law, rng)[0]), start, end) for law in (p, q))
    u, v = u - _ERRORS * e, v + _ERRORS * f
    if u <= v:
        return 0.0
    # The intermediate law has its mean between two of these, or does no better than at an end.
    means, order = np.linspace(v, u, 65), divergence.entropy_order
    fares = (abs(end - start) * (u - means)) ** (divergence.cost_power or 1)
    if order is None:
        return float(fares[0])
    with np.errstate(all="ignore"):
        prices = sum(entropy(np.log(m), np.log(m[:1]), float(order)) for m in (means, 1 - means))
    return float(np.min(np.asarray(prices)[:-1] + getattr(divergence, "weight", 1) * fares[1:]))


def _by_bumps(divergence: MMDMoreau, p: Law, q: Law, rng: np.random.Generator) -> float:
    """The dual value of a sum of a few kernel bumps."""
    kernel, conjugate = divergence.kernel, divergence.entropy.conjugate
    centres = np.vstack([law.sample(_CENTRES, rng) for law in (p, q)])
    gram = kernel(centres, centres)

    def bumps(law: Law) -> Array:
        return np.vstack([kernel(x, centres) for x in np.array_split(many(law, rng)[0], 50)])

    def value(weights: Array, a: Array, b: Array) -> float:
        square = float(weights @ gram @ weights)
        if math.sqrt(max(square, 0) * kernel.peak) > divergence.entropy.recession:
            return 0.0  # The function might pass F'(inf) where no point was drawn.
        gains, costs = a @ weights, conjugate(b @ weights)
        error = (gains.std() + costs.std()) / math.sqrt(len(a))
        dual = gains.mean() - costs.mean() - divergence.weight * square / 2 - _ERRORS * error
        return float(np.nan_to_num(dual, neginf=0.0))

    a, b = bumps(p), bumps(q)
    curvature = divergence.weight * gram + b.T @ b / len(b)
    best = np.linalg.lstsq(curvature, a.mean(axis=0) - b.mean(axis=0), rcond=1e-8)[0]
    with np.errstate(all="ignore"):
        scale = max(2.0 ** np.arange(-8, 5), key=lambda k: value(k * best, a, b))
        return max(value(scale * best, bumps(p), bumps(q)), 0.0)


def floor(divergence: Divergence, p: Law, q: Law, rng: np.random.Generator) -> float:
    """A lower end for the `divergence` from `p` to `q`; for W_p, of its p-th power.

    One test function is chosen on draws from `rng`, and its means are measured on fresh ones.
    """
    if divergence.cost_power:
        return _by_ramp(divergence, p, q, rng)
    return _by_bumps(cast(MMDMoreau, divergence), p, q, rng)
