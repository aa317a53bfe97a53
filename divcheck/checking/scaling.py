"""A robust centre and scale for each column, which give L and lambda their units."""

from dataclasses import dataclass

import numpy as np

from divcheck.samples import Array


@dataclass(frozen=True, eq=False)
class Scaling:
    centre: Array
    scale: Array

    def apply(self, points: Array) -> Array:
        return (points - self.centre) / self.scale

    def radii(self, points: Array) -> Array:
        radii: Array = np.hypot.reduce(
            self.apply(points), axis=1, initial=0
        )  # No square overflows.
        return radii


def medians(points: Array, weights: Array | None) -> Array:
    return np.quantile(points, 0.5, axis=0, weights=weights, method="inverted_cdf")


def fit_scaling(points: Array, weights: Array | None = None, *, rescale: bool = True) -> Scaling:
    """Each column's median, and the median of its non-zero distances from that median.

    Leaving out the zeros keeps the scale positive when most rows tie, as claim sizes do.

    >>> fit_scaling(np.array([[0.0], [0], [0], [0], [2], [3], [1e9]])).scale
    array([3.])
    """
    centre = medians(points, weights)
    scale = np.ones_like(centre)
    for k, distance in enumerate(np.abs(points - centre).T):
        moved = distance > 0
        if rescale and moved.any():
            scale[k] = medians(distance[moved], None if weights is None else weights[moved])
    return Scaling(centre, scale)
