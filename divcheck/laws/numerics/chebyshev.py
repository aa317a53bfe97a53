"""Many Chebyshev series at once, one on each cell of a mesh."""

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from divcheck.core.samples import Array

Indices = NDArray[np.intp]


class Rule:
    """Points of [-1, 1], and the matrix that takes a row of values there to its coefficients."""

    def __init__(self, points: Array) -> None:
        self.points = points
        self.to_series = np.linalg.inv(chebyshev.chebvander(points, len(points) - 1)).T

    def nodes(self, low: Array, high: Array) -> Array:
        return low[:, None] + (high - low)[:, None] * ((self.points + 1) / 2)


OPEN, CLOSED = Rule(chebyshev.chebpts1(16)), Rule(chebyshev.chebpts2(17))


def mean(series: Array) -> Array:
    """The mean of each series over its cell."""
    return np.asarray(series[:, ::2] @ (1 / (1 - np.arange(0, series.shape[1], 2) ** 2.0)))


def error(series: Array) -> Array:
    """The size of the last terms, which bounds what was left out if the series has converged."""
    return np.asarray(np.abs(series[:, -2:]).sum(axis=1))


def evaluate(terms: Array, cell: Indices, s: Array) -> Array:
    """Clenshaw's recurrence at each s, for the series terms[:, cell]."""
    last, before = np.zeros_like(s), np.zeros_like(s)
    for row in terms[:0:-1]:
        last, before = row[cell] + 2 * s * last - before, last
    return np.asarray(terms[0][cell] + s * last - before)


def halves(low: Array, high: Array) -> tuple[Array, Array]:
    """All the left halves of the cells, then all the right ones."""
    middle = low + (high - low) / 2
    return np.append(low, middle), np.append(middle, high)
