"""Likelihood fits to the counts beyond a threshold u.

The family is P(R > r | R > u) = (1 + g ((r/u)^s - 1))^(-a/s): a power tail of index a whose
local index starts at g * a and settles at the speed s. It holds Pareto (g = 1), generalised
Pareto (s = 1) and Burr tails exactly and Student-t tails closely (s = 2). As g -> 0 it becomes
exp(-c r^s), so exponential and Gaussian tails are its boundary, a = infinity. The bias that
spoils Hill's estimator is thus a parameter, and the profile likelihood of a allows for it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_ndtr, ndtri

from divcheck.estimation.tail_counts import Ladder
from divcheck.samples import Array

_SPEEDS = np.array([0.5, 0.7, 1.0, 1.2, 1.45, 1.7, 2.0, 3.0])[:, None]
# No method can tell an index from one that drifts arbitrarily slowly. A speed under 1 is allowed
# only while the second-order parameter, -s/a, is at most minus this.
_LEAST_RHO = 0.4
_COARSE = np.linspace(np.log(1e-4), np.log(30), 48)  # ln g. The first stands for g = 0.
_FINE = np.linspace(0, 1, 64)


class _Grid(NamedTuple):
    """The best fit at each (s, g)."""

    index: Array
    deviance: Array
    information: Array  # About the logarithm of the index.
    hazards: Array


@dataclass(frozen=True, eq=False)
class Fit:
    ladder: Ladder
    grid: _Grid
    light_deviance: float  # Of the best tail that is exponential or lighter.

    @property
    def deviance(self) -> float:
        return float(self.grid.deviance.min())

    @property
    def index(self) -> float:
        return float(self.grid.index.flat[self.grid.deviance.argmin()])

    @property
    def hazards(self) -> Array:
        """The fitted -ln P(pass), for each step."""
        return np.asarray(
            self.grid.hazards.reshape(self.grid.index.size, -1)[self.grid.deviance.argmin()]
        )

    def interval(self, slack: float) -> tuple[float, float]:
        """The range of the indices whose deviance is within `slack` of the least."""
        room = self.deviance + slack - self.grid.deviance
        inside = room >= 0
        # At fixed (s, g) the likelihood has a gamma shape, which the cube root makes normal.
        reach = np.sqrt(room[inside] / self.grid.information[inside]) / 3
        index = self.grid.index[inside]
        low, high = index * np.maximum(1 - reach, 0) ** 3, index * (1 + reach) ** 3
        return float(low.min()), float(high.max())


def deviance(ladder: Ladder, hazards: Array) -> Array:
    """Twice the log-likelihood that these hazards lose against a perfect fit to the counts."""
    ending, passing = ladder.ending, ladder.passing
    counts = np.stack([ending, passing])
    perfect = (counts * np.log(np.where(counts > 0, counts / counts.sum(axis=0), 1))).sum()
    fitted = np.log(-np.expm1(-np.maximum(hazards, 1e-300))) @ ending - hazards @ passing
    return np.asarray(2 * (perfect - fitted))


def _evaluate(ladder: Ladder, log_g: Array) -> _Grid:
    powers = _SPEEDS[..., None] * (np.log(ladder.rungs) - np.log(ladder.rungs[-1]))
    # ln(1 + g (e^p - 1)), in a form that cannot overflow.
    curve = powers + np.log1p(-np.expm1(log_g)[..., None] * np.expm1(-powers))
    steps = np.maximum(-np.diff(curve) / _SPEEDS[..., None], 1e-100)
    ending, exposure = ladder.ending, steps @ ladder.passing
    index = ending.sum() / (exposure + steps @ ending / 2)
    for _ in range(4):  # Newton's method; the start is below the root and the score is convex.
        hazards = np.minimum(index[..., None] * steps, 300)
        ratio = hazards / np.expm1(hazards)
        information = (ratio * (ratio + hazards)) @ ending + 1e-100
        index = index * (1 + (ratio @ ending - index * exposure) / information)
    hazards = index[..., None] * steps
    allowed = (_SPEEDS >= 1) | (_LEAST_RHO * index <= _SPEEDS)
    return _Grid(index, np.where(allowed, deviance(ladder, hazards), np.inf), information, hazards)


def fit_power(ladder: Ladder) -> Fit:
    """Fit on a coarse grid of g, then on a fine one around the likely part, for each speed."""
    coarse = _evaluate(ladder, _COARSE[None, :]).deviance
    likely = coarse <= coarse.min(axis=1, keepdims=True) + 12
    spacing = _COARSE[1] - _COARSE[0]
    first = np.maximum(_COARSE[likely.argmax(axis=1)] - spacing, _COARSE[0])
    last = _COARSE[::-1][likely[:, ::-1].argmax(axis=1)] + spacing
    # Even in the square root of g, so that few points are spent near 0.
    start, stop = np.exp(first / 2)[:, None], np.exp(last / 2)[:, None]
    fine = _evaluate(ladder, 2 * np.log(start + (stop - start) * _FINE))
    return Fit(ladder, fine, float(coarse[:, 0].min()))


def lognormal_deviance(fit: Fit, sources: int) -> float:
    """The deviance of the best shifted lognormal tail, at about the observed level.

    Left free, the level could go so far out that the lognormal imitates any power law.
    `sources` counts the sides and columns among which the share beyond the threshold may be split.
    """
    ladder = fit.ladder
    excess = np.expm1(np.minimum(np.log(ladder.rungs) - np.log(ladder.rungs[-1]), 600))
    local_index = fit.hazards[-1] / np.log1p(excess[-2])

    def loss(parameters: Array) -> float:
        log_slope, log_shift, level = parameters
        hazard = np.exp(-(level**2) / 2 - log_ndtr(-level)) / np.sqrt(2 * np.pi)
        scale = local_index * np.exp(log_slope - log_shift) / hazard
        scores = level + scale * np.log1p(np.exp(log_shift) * excess)
        return float(deviance(ladder, np.diff(log_ndtr(-scores))))

    share = min(ladder.shares[-1], 0.6)
    levels = -ndtri(1.5 * share), -ndtri(max(share / sources / 1.5, 1e-300))
    bounds = [(-3, 3), (-6, 6), levels]
    return float(minimize(loss, [0, 0, np.mean(levels)], method="L-BFGS-B", bounds=bounds).fun)
