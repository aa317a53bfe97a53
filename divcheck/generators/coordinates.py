"""The coordinates in which models train, where a power tail becomes an exponential one."""

import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from divcheck.core.robust import radii
from divcheck.core.samples import Array
from divcheck.generators.margins import Margin

Squeeze = Literal["none", "radius", "columns"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Coordinates:
    """Each column's own map, then asinh of the columns or of the whitened radius."""

    margins: tuple[Margin, ...]
    squeeze: Squeeze
    centre: Array
    axes: Array  # (k, varying columns); a point is centre + whitened @ axes.

    @classmethod
    def raw(cls, d: int) -> Self:
        return cls(margins=(Margin(),) * d, squeeze="none", centre=np.zeros(d), axes=np.eye(d))

    @classmethod
    def fit(cls, points: Array, rng: np.random.Generator) -> Self:
        """Choose the squeeze under which the data are more nearly isotropic.

        The radius suits columns that are extreme together, as in an elliptical law. Columns that
        are extreme alone would become needles under it, and are squeezed one by one.
        """
        margins = tuple(Margin.fit(column, rng) for column in points.T)
        lines = _lines(margins, points, rng)
        options = [cls._whitening(margins, lines, squeeze) for squeeze in ("radius", "columns")]
        return max(options, key=lambda option: (-len(option.axes), option._likelihood(lines)))

    def encode(self, points: Array, rng: np.random.Generator) -> Array:
        """Training points. Tied values are spread at random; `decode` gathers them again."""
        return self._squeezed(_lines(self.margins, points, rng))

    def decode(self, squeezed: Array) -> Array:
        if self.squeeze == "radius":
            squeezed = _along_rays(np.sinh, squeezed)
        lines = self.centre + squeezed @ self.axes
        varying = iter((np.sinh(lines) if self.squeeze == "columns" else lines).T)
        return np.column_stack(
            [
                margin.decode(next(varying)) if margin.scale else np.full(len(lines), margin.origin)
                for margin in self.margins
            ]
        )

    @classmethod
    def _whitening(cls, margins: tuple[Margin, ...], lines: Array, squeeze: Squeeze) -> Self:
        points = np.arcsinh(lines) if squeeze == "columns" else lines
        centre, axes = _robust_axes(points)
        return cls(margins=margins, squeeze=squeeze, centre=centre, axes=axes)

    def _whitened(self, lines: Array) -> Array:
        points = np.arcsinh(lines) if self.squeeze == "columns" else lines
        return (points - self.centre) @ np.linalg.pinv(self.axes)

    def _squeezed(self, lines: Array) -> Array:
        whitened = self._whitened(lines)
        return _along_rays(np.arcsinh, whitened) if self.squeeze == "radius" else whitened

    def _likelihood(self, lines: Array) -> float:
        """Mean log density of the best elliptical law before the radius is squeezed, + constant."""
        lengths = np.sort(np.log(np.maximum(radii(self._whitened(lines)), 1e-300)))
        lag = max(math.isqrt(len(lengths)) // 2, 1)
        entropy = np.log(np.maximum(lengths[lag:] - lengths[:-lag], 1e-12)).mean()  # Vasicek's.
        volume = np.log(np.linalg.svd(self.axes, compute_uv=False)).sum()
        if self.squeeze == "columns":
            volume += np.log(np.hypot(1, lines)).sum(axis=1).mean()
        return float(-entropy - len(self.axes) * lengths.mean() - volume)


def _lines(margins: tuple[Margin, ...], points: Array, rng: np.random.Generator) -> Array:
    pairs = zip(margins, points.T, strict=True)
    return np.column_stack([margin.encode(column, rng) for margin, column in pairs if margin.scale])


def _along_rays(function: np.ufunc, points: Array) -> Array:
    lengths = np.maximum(radii(points), 1e-300)[:, None]
    moved: Array = points / lengths * function(lengths)
    return moved


def _robust_axes(points: Array) -> tuple[Array, Array]:
    """The centre and axes of a multivariate Cauchy fit, scaled to a median radius of 1.

    It needs no moments. Directions in which the points do not vary are left out.
    """
    centre, axes = np.median(points, axis=0), np.eye(points.shape[1])
    for _ in range(20):
        lengths = radii((points - centre) @ np.linalg.pinv(axes))
        roots = 1 / np.hypot(np.median(lengths), lengths)
        roots /= np.linalg.norm(roots)
        centre = roots**2 @ points
        _, sizes, turns = np.linalg.svd(roots[:, None] * (points - centre), full_matrices=False)
        axes = (sizes[:, None] * turns)[sizes > 1e-9 * sizes[0]]
    return centre, axes * np.median(radii((points - centre) @ np.linalg.pinv(axes)))
