"""Bounds on a proximal divergence between Gaussian laws, from a fitted map and potential.

In several dimensions they are often closer than the sample values. Any map and any potential give
a bound, so the fit only has to be good; each is then evaluated on fresh draws.
"""

import math
from collections.abc import Callable
from typing import cast

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from divcheck.core.samples import Array
from divcheck.divergences import Divergence, Proximal
from divcheck.laws import Law
from divcheck.population.gaussians import Gaussians, alpha_divergence, gaussians
from divcheck.solvers.quadrature import rules
from divcheck.solvers.quadrature.rules import Bounds

_MOST_DIMENSIONS = 10  # The fits take finite differences in d^2 numbers.
_FITTING, _FRESH, _MARGIN = 3000, 200_000, 3.5
Terms = Callable[[Array, Array], Array]  # From parameters and normal draws, to what is averaged.


def _least_mean(terms: Terms, start: Array, d: int, rng: np.random.Generator) -> float:
    """An upper confidence bound on the mean of the terms, at fitted parameters."""
    z = rng.standard_normal((_FITTING, d))

    def objective(parameters: Array) -> float:
        return float(np.nan_to_num(terms(parameters, z).mean(), nan=1e6, posinf=1e6))

    best = minimize(objective, start, method="BFGS", options={"maxiter": 40, "gtol": 1e-3}).x
    fresh = terms(best, rng.standard_normal((_FRESH, d)))
    bound = float(fresh.mean() + _MARGIN * fresh.std() / math.sqrt(_FRESH))
    return bound if math.isfinite(bound) else math.inf


def _by_map(alpha: float, c: float, power: int, pair: Gaussians, rng: np.random.Generator) -> float:
    """Carry P by an affine map, and pay the entropy of the Gaussian law that it reaches."""
    offset, a, b = pair
    left, _, right = np.linalg.svd(b.T @ a)

    def terms(parameters: Array, z: Array) -> Array:
        shift, root = np.split(b @ parameters.reshape(len(b), -1), [1], axis=1)
        entropy = alpha_divergence(alpha, shift[:, 0], root, b)
        moves = offset - shift[:, 0] + z @ (a - root).T
        costs = np.einsum("ij,ij->i", moves, moves) ** (power / 2)
        return np.asarray(c * costs + (entropy.upper if entropy else math.inf))

    return _least_mean(terms, np.column_stack([0 * offset, left @ right]).ravel(), len(b), rng)


def _by_potential(alpha: float, c: float, pair: Gaussians, rng: np.random.Generator) -> float:
    """For W2: g(y) = level + |R y|^2 + 2 t y - c |y|^2 has a quadratic transform."""
    offset, a, b = pair
    d, moment = len(b), offset @ offset + (a**2).sum()

    def terms(parameters: Array, z: Array) -> Array:
        level, tilt, root = parameters[0], parameters[1 : d + 1], parameters[d + 1 :].reshape(d, d)
        pulls = np.linalg.solve(root.T, np.column_stack([c * offset - tilt, c * a]))
        y = z @ b.T
        g = level + np.einsum("ij,ij->i", y @ (root.T @ root - c * np.eye(d)) + 2 * tilt, y)
        return np.asarray(
            rules.conjugate(g, 0 * g, alpha) - (level + c * moment - (pulls**2).sum())
        )

    start = np.append(np.zeros(d + 1), math.sqrt(c) * np.eye(d))
    return -_least_mean(terms, start, d, rng)


def _by_cones(alpha: float, c: float, pair: Gaussians, rng: np.random.Generator) -> float:
    """For W1: g is a level plus one rounded elliptical cone, less another."""
    offset, a, b = pair
    d = len(b)
    roots = [np.linalg.svd(root) for root in (a, b)]
    first, second = ((axes * widths) @ axes.T for axes, widths, _ in roots)
    gains, axes = np.linalg.eigh(first - second)
    least = -1 / (alpha - 1) if alpha > 1 else -math.inf  # Below it f* is flat, and g only loses.
    tip = np.full(d, 0.05 * max(c, 1) ** 1.5)  # A steep cone must start blunt.

    def terms(parameters: Array, z: Array) -> Array:
        level, share = parameters[0], expit(parameters[1])
        cones = parameters[2:].reshape(2, d + 2, d)  # A matrix, an apex and a rounding each.
        # By Cauchy-Schwarz, no gradient of the difference is longer than the root of this norm.
        squares = cones[0, :d] @ cones[0, :d].T / share + cones[1, :d] @ cones[1, :d].T / (
            1 - share
        )
        slope = c / np.sqrt(np.abs(np.linalg.eigvalsh(np.nan_to_num(squares))).max())

        def g(y: Array) -> Array:
            legs = [(y @ cone[:d] + cone[d], cone[-1] @ cone[-1]) for cone in cones]
            up, down = (np.sqrt(np.einsum("ij,ij->i", leg, leg) + tip) for leg, tip in legs)
            return np.asarray(np.maximum(level + slope * (up - down), least))

        return rules.conjugate(g(z @ second), np.zeros(len(z)), alpha) - g(offset + z @ first)

    start = [
        np.vstack([axes * np.sqrt((k * gains).clip(0.01)), k * 0.1 * offset @ axes, tip])
        for k in (1, -1)
    ]
    return -_least_mean(terms, np.append([0.0, 0.0], start), d, rng)


def gaussian_bounds(divergence: Divergence, p: Law, q: Law, rng: np.random.Generator) -> Bounds:
    """Bounds on a proximal `divergence`, from `rng`; trivial unless `p` and `q` are Gaussian."""
    pair = gaussians(p, q) if p.d <= _MOST_DIMENSIONS and p.has_density and q.has_density else None
    if not (pair and divergence.parts):
        return Bounds(0.0, math.inf)
    divergence = cast(Proximal, divergence)
    alpha, power = float(divergence.alpha), divergence.p
    unit = float(np.abs(pair.second).max())  # The fits start from numbers of size 1.
    pair, c = Gaussians(*(part / unit for part in pair)), divergence.weight * unit**power
    with np.errstate(all="ignore"):
        below = _by_cones if power == 1 else _by_potential
        # Near KL, f* is nearly an exponential, whose mean the draws find only for gentle slopes.
        gentle = alpha >= 1 and power == 1 and c * np.linalg.norm(pair.second, 2) <= 2
        lower = below(alpha, c, pair, rng) if gentle or alpha >= 1.5 else 0.0
        return Bounds(max(lower, 0.0), _by_map(alpha, c, power, pair, rng))
