"""Points and weights, validated once at the public boundary."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
Seed = int | np.random.SeedSequence | np.random.Generator | None


@dataclass(frozen=True, eq=False)
class Sample:
    """Private copies of (n, d) points and of n weights that sum to 1; some may be zero."""

    points: Array
    weights: Array
    shape: tuple[int, ...]  # As the caller gave it, so that gradients can match.


def _as_floats(values: ArrayLike, name: str) -> Array:
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries; remove or fill them.")
    try:
        raw = np.asarray(values)
        if raw.dtype.kind not in "biufO":
            raise TypeError(f"got values of type {raw.dtype}")
        floats = np.array(raw, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be a rectangular array of real numbers: {error}") from None
    if not np.isfinite(floats).all():
        row = np.argwhere(~np.isfinite(np.atleast_1d(floats)))[0][0]
        raise ValueError(f"{name} has a NaN or infinite value at index {row}.")
    return floats


def as_points(values: ArrayLike, name: str) -> Array:
    """Copy `values` to an (n, d) float64 array. A flat list is n points on the line.

    >>> as_points([1, 2, 3], "x").shape
    (3, 1)
    """
    points = _as_floats(values, name)
    if points.ndim > 2:
        raise ValueError(f"{name} must have shape (n,) or (n, d), got {points.shape}.")
    if points.size == 0:
        raise ValueError(f"{name} is empty.")
    return points if points.ndim == 2 else points.reshape(-1, 1)


def as_weights(values: ArrayLike | None, count: int, name: str) -> Array:
    """Normalise `count` non-negative weights; None means equal weights."""
    if values is None:
        return np.full(count, 1 / count)
    weights = _as_floats(values, name)
    if weights.shape not in ((count,), (count, 1)):
        raise ValueError(f"{name} must hold one weight a point ({count}), got {weights.shape}.")
    weights = weights.reshape(count)
    if weights.min() < 0:
        raise ValueError(f"{name} has a negative weight at index {weights.argmin()}.")
    if weights.max() == 0:
        raise ValueError(f"{name} is all zero.")
    weights /= weights.max()  # The plain sum can overflow.
    weights /= weights.sum()
    return weights


def as_sample(points: ArrayLike, weights: ArrayLike | None, name: str) -> Sample:
    array = as_points(points, name)
    shape = array.shape if array.shape[1] > 1 else np.shape(points)
    return Sample(array, as_weights(weights, len(array), f"{name}_weights"), shape)


def as_pair(
    x: ArrayLike,
    y: ArrayLike,
    x_weights: ArrayLike | None = None,
    y_weights: ArrayLike | None = None,
) -> tuple[Sample, Sample]:
    """Validate two samples that are to be compared."""
    first, second = as_sample(x, x_weights, "x"), as_sample(y, y_weights, "y")
    dims = first.points.shape[1], second.points.shape[1]
    if dims[0] != dims[1]:
        raise ValueError(f"x and y must have the same dimension, got {dims[0]} and {dims[1]}.")
    return first, second
