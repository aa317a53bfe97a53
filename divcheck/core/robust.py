"""Quantiles, scales and lengths that heavy tails, ties and huge values do not upset."""

from dataclasses import dataclass

import numpy as np

from divcheck.core.samples import Array

_ROUNDING = 1e-9  # Summed weights this close to the level count as a tie.


def quantile(values: Array, weights: Array | None, level: float) -> float:
    """The least value with `level` of the weight at or below it; midway to the next in a tie."""
    if weights is None or weights.min() == weights.max():
        return float(np.quantile(values / 2, level, method="averaged_inverted_cdf")) * 2
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    at = np.searchsorted(below, level * below[-1] * np.array([1 - _ROUNDING, 1 + _ROUNDING]))
    return float((values[order[np.minimum(at, len(order) - 1)]] / 2).sum())


def medians(points: Array, weights: Array | None = None) -> Array:
    """The median of each column."""
    return np.array([quantile(column, weights, 0.5) for column in points.T])


def spread(offsets: Array, weights: Array | None = None, level: float = 0.5) -> float:
    """A quantile of the sizes that are not zero, or 1 if all are.

    Leaving out the zeros keeps a scale positive when most rows tie, as claim sizes do.
    """
    moved = offsets != 0
    if not moved.any():
        return 1.0
    return quantile(np.abs(offsets[moved]), None if weights is None else weights[moved], level)


def radii(points: Array) -> Array:
    """Euclidean norms of the rows, also where their squares would overflow or underflow."""
    lengths: Array = np.hypot.reduce(points, axis=1, initial=0.0)
    return lengths


def distances(points: Array, centre: Array) -> Array:
    with np.errstate(over="ignore"):
        lengths = radii(points - centre)
    if not np.isfinite(lengths).all():
        raise ValueError("The points are too far apart for float64; rescale them.")
    return lengths


@dataclass(frozen=True, eq=False)
class Scaling:
    centre: Array
    scale: Array

    def apply(self, points: Array) -> Array:
        return (points - self.centre) / self.scale

    def squeezed(self, points: Array) -> Array:
        """asinh of the scaled points, which turns a power tail into an exponential one."""
        with np.errstate(over="ignore"):
            return np.asarray(np.arcsinh(self.apply(points).clip(-1e300, 1e300)))

    def radii(self, points: Array) -> Array:
        return radii(self.apply(points))


def fit_scaling(points: Array, weights: Array | None = None, *, rescale: bool = True) -> Scaling:
    """Each column's median and its `spread` about that median.

    >>> fit_scaling(np.array([[0.0], [0], [0], [0], [2], [3], [1e9]])).scale
    array([3.])
    """
    centre = medians(points, weights)
    if not rescale:
        return Scaling(centre, np.ones_like(centre))
    scales = [spread(column - at, weights) for column, at in zip(points.T, centre, strict=True)]
    return Scaling(centre, np.array(scales))
