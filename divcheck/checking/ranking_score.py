"""A model's distance from the data, by scores whose expectation is least at the true law.

A plug-in divergence is no such score: in several dimensions its bias favours a model that is too
narrow. The margins get a quantile score, weighted so that each tenfold step into a tail counts
alike (Gneiting and Ranjan, 2011). The dependence gets squared differences of means of fixed
functions of the ranks. What a model loses by having few rows is taken out by halving it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, ndtri

from divcheck.checking.serial import half
from divcheck.checking.views.cells import normal_scores
from divcheck.checking.views.deals import Integers
from divcheck.checking.views.pairs import CORNERS, choose_pairs
from divcheck.core.robust import Scaling, fit_scaling
from divcheck.core.samples import Array

_LEVELS = 200
_JOINT_ROWS = 20_000
_WAVES = 200
_SPLITS = 4
_CORNER_SHARES = (0.2, 0.05, 0.01)


@dataclass(frozen=True, eq=False)
class Yardstick:
    """What is fixed before any model is seen, so that no rival can move a score."""

    scaling: Scaling
    levels: Array
    width: float  # Of each level, in log odds.
    pairs: list[tuple[int, int]]
    frequencies: Array

    @classmethod
    def of(cls, y: Array, d: int, rng: np.random.Generator) -> Self:
        odds, width = np.linspace(-np.log(len(y)), np.log(len(y)), _LEVELS, retstep=True)
        some = y[:: len(y) // _JOINT_ROWS + 1]
        pairs = choose_pairs(normal_scores(some[:, :d])) if d > 1 else []
        # Random Fourier features of two Gaussian kernels, one wide and one narrow.
        lengths = np.sqrt(d) * np.repeat([0.5, 0.15], _WAVES // 2)
        frequencies = (rng.standard_normal((d, _WAVES)) / lengths).astype(np.float32)
        return cls(fit_scaling(some), expit(odds), float(width), pairs, frequencies)

    def _joint_means(self, points: Array, labels: Integers) -> Array:
        """(groups, features): sums of the functions of the ranks, after a column of counts."""
        some = slice(None, None, len(points) // _JOINT_ROWS + 1)
        z = normal_scores(points[some, : len(self.frequencies)])
        members = (labels[some] == np.arange(labels.max() + 1)[:, None]).astype(np.float32)
        angles, d = z @ self.frequencies, z.shape[1]
        sums = [members @ np.c_[np.ones(len(z)), np.cos(angles), np.sin(angles)]]
        sums[0][:, 1:] *= np.sqrt(2 / _WAVES)
        unit = (d * np.sqrt(d - 1)) ** -0.5
        for a, b in self.pairs:
            features = [z[:, a] * z[:, b]]
            for across, up in CORNERS.values():
                depth = np.minimum(across * z[:, a], up * z[:, b])
                features += [
                    (depth > -ndtri(share)) * (2 / share) ** 0.5 for share in _CORNER_SHARES
                ]
            sums.append(unit * members @ np.array(features, dtype=np.float32).T)
        return np.hstack(sums)

    def joint_noise(self, points: Array, labels: Integers, rng: np.random.Generator) -> float:
        """What a sample's own noise adds to its squared differences. Each half is ranked afresh."""
        some, gaps = slice(None, None, len(points) // _JOINT_ROWS + 1), []
        for _ in range(_SPLITS if self.pairs else 0):
            first = half(labels, rng)[labels[some]]
            halves = points[some][first], points[some][~first]
            a, b = (self._joint_means(rows, np.zeros(len(rows), np.intp))[0] for rows in halves)
            gaps.append(np.sum((a[1:] / a[0] - b[1:] / b[0]) ** 2) / 4)
        return float(np.sum(gaps)) / _SPLITS

    def prepared(self, points: Array, labels: Integers) -> "Grouped":
        squeezed = self.scaling.squeezed(points).T
        order = np.argsort(squeezed, axis=1)
        joint = self._joint_means(points, labels) if self.pairs else np.ones((labels.max() + 1, 1))
        ordered = np.take_along_axis(squeezed, order, axis=1)
        return Grouped(ordered, labels.astype(np.int8)[order], joint, self)


@dataclass(frozen=True, eq=False)
class Part:
    """Some rows of a sample: sorted columns, their quantiles, and the means of joint features."""

    columns: Array
    quantiles: Array
    joint: Array


@dataclass(frozen=True, eq=False)
class Grouped:
    """A sample whose rows are in groups, so that any half of it is quick to take."""

    columns: Array
    labels: np.ndarray
    joint: Array
    yardstick: Yardstick

    def part(self, groups: np.ndarray | None = None) -> Part:
        columns, joint = self.columns, self.joint
        if groups is not None:
            columns, joint = columns[groups[self.labels]].reshape(len(columns), -1), joint[groups]
        at = (self.yardstick.levels * columns.shape[1]).astype(np.intp)
        return Part(columns, columns[:, at], joint[:, 1:].sum(axis=0) / max(joint[:, 0].sum(), 1))


class Scorer:
    """Scores any model against some rows of the data."""

    def __init__(self, data: Part, yardstick: Yardstick) -> None:
        self.data, self.yardstick = data, yardstick
        self.sums = np.c_[np.zeros(len(data.columns)), np.cumsum(data.columns, axis=1)]
        self.least = self._quantile_loss(data.quantiles)

    def _quantile_loss(self, quantiles: Array) -> float:
        total, levels, rows = 0.0, self.yardstick.levels, self.data.columns.shape[1]
        for values, sums, cuts in zip(self.data.columns, self.sums, quantiles, strict=True):
            below = np.searchsorted(values, cuts)
            total += np.sum(levels * (sums[-1] - rows * cuts) + below * cuts - sums[below]) / rows
        return total * self.yardstick.width / len(quantiles)

    def of_margins(self, model: Part) -> float:
        return self._quantile_loss(model.quantiles) - self.least

    def __call__(self, model: Part) -> float:
        return self.of_margins(model) + float(np.sum((model.joint - self.data.joint) ** 2))
