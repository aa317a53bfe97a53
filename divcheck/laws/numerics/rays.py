"""Integrals of functions given by their logarithms, along rays from their rough points.

Each ray is integrated in t = ln(distance), in which poles and power tails are plain exponentials.
"""

from collections.abc import Callable

import numpy as np

from divcheck.core.samples import Array
from divcheck.laws.numerics import chebyshev
from divcheck.laws.numerics.chebyshev import Indices
from divcheck.laws.numerics.table import LogDensity, finite_logs

_ABOUT_SCALE = np.array([-40.0, -12, -4, 0, 4, 12, 40])
_BELOW_END = np.array([-1500.0, -40, -12, -4, 0])
_LEAST_STEP = 1e-8
_MOST_CELLS = 400  # For each integral, on average.


def _log_sums(logs: Array, owner: Indices, count: int) -> Array:
    top = np.full(count, -1e308)
    np.maximum.at(top, owner, logs)
    return np.asarray(top + np.log(np.bincount(owner, np.exp(logs - top[owner]), count)))


def log_integrals(
    integrand: Callable[[Indices, Array], Array], lengths: Array, scale: float
) -> Array:
    """ln of the sum, over each row of `lengths`, of the integrals along rays of those lengths.

    `integrand(ray, distances)` is a logarithm; rays are numbered as in `lengths.ravel()`.
    """
    count, per_row = lengths.shape
    top = np.log(lengths.reshape(-1, 1))
    edges = np.hstack([np.minimum(np.log(scale) + _ABOUT_SCALE, top), top + _BELOW_END])
    edges = np.sort(np.maximum(edges, -740), axis=1)
    ray, place = np.nonzero(np.diff(edges) > 0)
    low, high, done = edges[ray, place], edges[ray, place + 1], np.full(count, -np.inf)
    for depth in range(60, -1, -1):
        t, owner = chebyshev.CLOSED.nodes(low, high), ray // per_row
        logs = np.maximum(finite_logs(integrand(ray, np.exp(t))) + t, -1e308)
        rows, best = np.arange(len(t)), logs.argmax(axis=1)
        peak = logs[rows, best]
        series = np.exp(logs - peak[:, None]) @ chebyshev.CLOSED.to_series
        size = np.where(peak > -1e308, peak + np.log(high - low), -np.inf)
        masses = size + np.log(chebyshev.mean(series))
        total = np.logaddexp(done, _log_sums(masses, owner, count))[owner]
        slack = np.abs(total) * np.where(total < -800, 1e-9, 1e-12)
        drop = peak - np.minimum(
            logs[rows, np.maximum(best - 1, 0)], logs[rows, np.minimum(best + 1, 16)]
        )
        hidden = (best % 16 > 0) & (drop > 10) & (np.minimum(drop, 1e300) + peak > total - 40)
        wrong = chebyshev.error(series) * np.exp(size - total) > 1e-9 + np.minimum(slack, 1e-3)
        rough = (wrong | hidden) & (drop > slack) & (depth > 0) & (len(t) < _MOST_CELLS * count)
        done = np.logaddexp(done, _log_sums(masses[~rough], owner[~rough], count))
        if not rough.any():
            break
        ray, (low, high) = np.tile(ray[rough], 2), chebyshev.halves(low[rough], high[rough])
    return done


def _slopes(logpdf: LogDensity, marks: Array) -> Array:
    """The power of the distance by which the density meets each mark, from below and above."""
    steps = _LEAST_STEP * np.abs(marks) * np.array([[-1], [1]])
    slopes = (logpdf(marks + 2 * steps) - logpdf(marks + steps)) / np.log(2)
    return np.where(np.isfinite(slopes) & (slopes > -1), slopes, 0)


def convolved(
    first: LogDensity, second: LogDensity, marks: tuple[Array, Array], scale: float, x: Array
) -> Array:
    """ln of the integral of first(y) second(x - y), given the landmarks of both."""
    # Each ray starts at a landmark of one density, whose own argument is then free of rounding.
    own = [np.tile(points, (len(x), 1)) for points in marks]
    y, z = np.hstack([own[0], x[:, None] - own[1]]), np.hstack([x[:, None] - own[0], own[1]])
    order = np.lexsort((-z, y))
    y, z = np.take_along_axis(y, order, 1), np.take_along_axis(z, order, 1)
    smaller = np.abs(y[:, 1:]) + np.abs(y[:, :-1]) < np.abs(z[:, 1:]) + np.abs(z[:, :-1])
    gaps = np.abs(np.where(smaller, np.diff(y), np.diff(z))) / 2
    outer = 1e20 * (gaps.sum(axis=1, keepdims=True) + scale)
    lengths = np.stack([np.hstack([outer, gaps]), np.hstack([gaps, outer])], axis=2)

    near = _LEAST_STEP * np.abs(np.concatenate(marks))
    slopes = np.hstack([_slopes(first, marks[0]), _slopes(second, marks[1])[::-1]])

    def integrand(ray: Indices, distances: Array) -> Array:
        start, upwards = ray[:, None] // 2, ray[:, None] % 2
        mark = order.ravel()[start]
        # Closer to its landmark than floats can follow, a density goes on as a power.
        own, of_first = np.maximum(distances, near[mark]), mark < len(marks[0])
        logs = first(y.ravel()[start] + (2 * upwards - 1) * np.where(of_first, own, distances))
        logs += second(z.ravel()[start] - (2 * upwards - 1) * np.where(of_first, distances, own))
        return np.asarray(logs + slopes[upwards, mark] * np.log(distances / own))

    return log_integrals(integrand, lengths.reshape(len(x), -1), scale)
