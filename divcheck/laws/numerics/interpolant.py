"""A quick stand-in for a log-density that costs an integral at every point."""

import math

import numpy as np

from divcheck import tails
from divcheck.core.samples import Array
from divcheck.laws.numerics import chebyshev
from divcheck.laws.numerics.table import LogDensity, finite_logs

_FARTHEST = 1e120
_STEPS = np.array([-60.0, -20, -8, -3, -1, 0, 1, 3, 8, 20, 60])
_MOST_CELLS = 600
_FLOOR = -1e300


class Interpolant:
    """asinh of `logpdf`, as polynomials in ln(distance) on both sides of each of the `marks`.

    Power tails, light tails and poles are all nearly straight lines there, and go on as such.
    `scale` is the width of the narrowest bulk, and `tail` gives the exact slope of a power.
    `size` is that of any numbers that `logpdf` adds to its argument, which blur it.
    """

    def __init__(
        self,
        logpdf: LogDensity,
        tail: tails.Radial | tails.Sides,
        marks: Array,
        scale: float,
        *,
        tolerance: float = 1e-9,
        size: float = 0.0,
    ) -> None:
        # Ray 2 i runs left from mark i, and ray 2 i + 1 right, each half way to the next mark.
        self._marks, gaps = marks, np.diff(marks) / 2
        self._middles = marks[:-1] + gaps
        self._tops = np.log(np.concatenate([[_FARTHEST], np.repeat(gaps, 2), [_FARTHEST]]))
        self._sizes = np.maximum(np.abs(marks), size)
        closest = np.log(np.maximum(1e-10 * self._sizes, 1e-60 * scale)).repeat(2)
        self._bottoms = np.minimum(closest, self._tops - 1)
        limits = self._bottoms[:, None], self._tops[:, None]
        edges = np.hstack([limits[0], np.clip(math.log(scale) + _STEPS, *limits), limits[1]])
        ray, place = np.nonzero(np.diff(edges) > 0)
        with np.errstate(all="ignore"):
            self._fit(logpdf, ray, edges[ray, place], edges[ray, place + 1], tolerance)
            rays = np.arange(len(self._tops))
            self._inner, self._outer = (
                self._within(rays, end) - self._within(rays, end + step)
                for end, step in ((self._bottoms, 1), (self._tops, -1))
            )
        for k, side in enumerate(tails.sides(tail)):
            if isinstance(side, tails.Power) and side.log_power == 0:
                self._outer[-k] = -1 - float(side.index)

    def _fit(
        self, logpdf: LogDensity, ray: chebyshev.Indices, low: Array, high: Array, tolerance: float
    ) -> None:
        kept, count = [], len(ray)
        while len(ray):
            marks, distances = self._marks[ray // 2, None], np.exp(chebyshev.OPEN.nodes(low, high))
            x = marks + (2 * (ray % 2) - 1)[:, None] * distances
            logs = np.maximum(finite_logs(logpdf(x.ravel())), _FLOOR).reshape(x.shape)
            series = np.arcsinh(logs) @ chebyshev.OPEN.to_series
            lost = logs.max(axis=1) < -800  # Only ratios of such densities matter.
            allowed = (
                np.where(lost, 1e-6, tolerance) + 1e-15 * self._sizes[ray // 2] / distances[:, 0]
            )
            rough = (chebyshev.error(series) > allowed) & (high - low > np.where(lost, 1e-2, 1e-7))
            rough &= (logs.max(axis=1) < -1e12) <= (logs.min(axis=1) > _FLOOR)
            count += int(rough.sum())
            rough &= count <= _MOST_CELLS
            kept.append((ray[~rough], low[~rough], high[~rough], series[~rough]))
            ray, (low, high) = np.tile(ray[rough], 2), chebyshev.halves(low[rough], high[rough])
        ray, low, high, series = map(np.concatenate, zip(*kept, strict=True))
        order = np.lexsort((low, ray))
        self._low, self._high = low[order], high[order]
        self._keys, self._terms = 2000 * ray[order] + self._low, series[order].T.copy()

    def _within(self, ray: chebyshev.Indices, t: Array) -> Array:
        cell = np.maximum(np.searchsorted(self._keys, 2000 * ray + t, side="right") - 1, 0)
        s = 2 * (t - self._low[cell]) / (self._high[cell] - self._low[cell]) - 1
        return np.asarray(np.sinh(chebyshev.evaluate(self._terms, cell, s)))

    def __call__(self, x: Array) -> Array:
        nearest = np.searchsorted(self._middles, x)
        offset = x - self._marks[nearest]
        ray, t = (
            2 * nearest + (offset >= 0),
            np.log(np.maximum(np.abs(offset), 1e-17 * np.abs(x) + 1e-320)),
        )
        inside = np.clip(t, self._bottoms[ray], self._tops[ray])
        slope = np.where(t < inside, self._inner[ray], self._outer[ray])
        # A density that is smooth at its mark has the slope 0 there, but for rounding.
        logs = self._within(ray, inside) + np.where(np.abs(slope) < 1e-6, 0, slope) * np.abs(
            t - inside
        )
        return np.where((logs < _FLOOR / 2) | np.isinf(x), -np.inf, logs)
