"""Move the far points of two samples onto one ball, so that no single point sets the value."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from divcheck.core.arguments import real
from divcheck.core.robust import distances, medians
from divcheck.core.samples import Array, as_pair


class Clipped(NamedTuple):
    """The (m, d) and (n, d) points after clipping. `share` is the pooled mass that was moved."""

    x: Array
    y: Array
    centre: Array
    radius: float
    share: float


def clipped_count(total: int) -> int:
    """The rank k, from the far end, of the one among `total` pooled points that sets the radius.

    sqrt(N) alone leaves the plug-in inconsistent for the heaviest tails (theory/clipping.md).

    >>> clipped_count(2_000), clipped_count(1_000_000)
    (45, 5240)
    """
    if total < 2:
        return total
    return min(total, math.ceil(max(math.sqrt(total), total / math.log(total) ** 2)))


def project(points: Array, centre: Array, radius: float) -> Array:
    """The nearest `points` within `radius` of `centre`. Those inside keep every bit."""
    lengths = distances(points, centre)
    far = lengths > radius
    moved = points.copy()
    moved[far] = centre + (points[far] - centre) / lengths[far, None] * radius
    return moved


def _radius(lengths: Array, masses: Array) -> float:
    """The least radius that moves fewer than k rows, and less than their mean mass times k.

    Rows at the centre count as one. Otherwise data that are nearly all zero would get the
    radius 0, and any two such samples would look equal.
    """
    away = lengths > 0
    if not away.any():
        return 0.0
    order = np.argsort(-lengths[away], kind="stable")
    lengths, masses = lengths[away][order], masses[away][order]
    rank = min(len(lengths), clipped_count(len(lengths) + int(not away.all())))
    by_mass = np.searchsorted(np.cumsum(masses), rank * masses.mean() * (1 - 1e-12))
    return float(lengths[min(rank - 1, by_mass)])


def _masses(weights: Array) -> Array:
    """Weights with a mean of 1 over the rows present, so that plain rows of x and y weigh alike."""
    relative = weights / weights.max()
    return np.asarray(relative * (np.count_nonzero(relative) / relative.sum()))


def clip(
    x: ArrayLike,
    y: ArrayLike,
    *,
    x_weights: ArrayLike | None = None,
    y_weights: ArrayLike | None = None,
    radius: float | None = None,
) -> Clipped:
    """Project `x` and `y` onto a ball about the coordinatewise median of the pooled rows.

    `x_weights` and `y_weights` are as in `estimate`.
    By default the `radius` is the k-th largest of the N pooled distances, with k about sqrt(N).
    Without weights the ball depends on the pooled rows only, so a permutation test stays exact.
    A divergence between the results estimates D_R, which is at most D.

    >>> clipped = clip([-3, -1, 0, 1, 1000], [-2, 0, 0, 4])
    >>> clipped.x.ravel().tolist(), clipped.radius
    ([-3.0, -1.0, 0.0, 1.0, 3.0], 3.0)
    """
    first, second = as_pair(x, y, x_weights, y_weights)
    masses = np.concatenate([_masses(first.weights), _masses(second.weights)])
    points, masses = np.vstack([first.points, second.points])[masses > 0], masses[masses > 0]
    centre = medians(points, masses)
    lengths = distances(points, centre)
    radius = _radius(lengths, masses) if radius is None else real(radius, "radius", above=0)
    return Clipped(
        x=project(first.points, centre, radius),
        y=project(second.points, centre, radius),
        centre=centre,
        radius=radius,
        share=float(masses[lengths > radius].sum() / masses.sum()),
    )
