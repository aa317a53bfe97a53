"""Weighted samples of two laws, drawn so that their divergence has little bias."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from divcheck.core.robust import distances
from divcheck.core.samples import Array
from divcheck.laws import IsotropicLaw, Law, PointMass
from divcheck.solvers.quadrature.rules import LEAST_MASS


class Drawn(NamedTuple):
    x: Array
    y: Array
    x_weights: Array
    y_weights: Array


Draw = Callable[[int], Drawn]


def has_density(law: Law) -> bool:
    return law.has_density or isinstance(law, PointMass)


def log_density(law: Law, points: Array) -> Array:
    """ln of the density at each of (n, d) points. An atom counts as an enormous density."""
    if isinstance(law, PointMass):
        return np.where((points == law.centre).all(axis=1), 1e300, -np.inf)
    return law.log_density(points)


def log_shares(p: Law, q: Law, points: Array) -> tuple[Array, Array]:
    """ln of p / (p + q) and of q / (p + q) at the points."""
    with np.errstate(all="ignore"):
        # Rounding can put a draw just outside its own support, or on a pole.
        logs = [
            np.nan_to_num(log_density(law, points), posinf=1e300, neginf=-np.inf) for law in (p, q)
        ]
        odds = np.nan_to_num(logs[0] - logs[1], posinf=np.inf, neginf=-np.inf)
        return -np.logaddexp(0, -odds), -np.logaddexp(0, odds)


def _folded(points: Array, p: IsotropicLaw, q: IsotropicLaw) -> Array:
    """The position along the line through both centres, and the distance from that line."""
    axis, offsets = (p.centre - q.centre) / math.dist(p.centre, q.centre), points - q.centre
    along = offsets @ axis
    return np.column_stack([along, distances(offsets, np.outer(along, axis))])


def sampler(p: Law, q: Law, rng: np.random.Generator, *, fold: bool) -> Draw:
    """A function that draws n points from each law.

    With known densities, both laws are put on all 2n points and differ only in their weights, so
    the distance between two samples of one law does not enter the value.

    Two isotropic laws are symmetric about the line through their centres. Folding them onto a
    half-plane keeps a transport divergence, by the argument that reduces concentric laws to their
    radii, and it leaves the bias of two dimensions instead of d.
    """

    def draw(n: int) -> Drawn:
        x, y = p.sample(n, rng), q.sample(n, rng)
        if not (has_density(p) and has_density(q)):
            return Drawn(x, y, np.full(n, 1 / n), np.full(n, 1 / n))
        points = np.vstack([x, y])
        v, w = (softmax(share) for share in log_shares(p, q, points))
        if fold and isinstance(p, IsotropicLaw) and isinstance(q, IsotropicLaw):
            points = _folded(points, p, q)
        in_p, in_q = v > LEAST_MASS, w > LEAST_MASS
        return Drawn(points[in_p], points[in_q], v[in_p], w[in_q])

    return draw
