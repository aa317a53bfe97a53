"""Fit the counts beyond a threshold u.

The family is P(R > r | R > u) = (1 + g ((r/u)^s - 1))^(-a/s): a power tail of index a whose
local index starts at g * a and settles at the speed s. It holds Pareto (g = 1), generalised
Pareto (s = 1) and Burr tails exactly and Student-t tails closely (s = 2). As g -> 0 it becomes
exp(-c r^s), so exponential and Gaussian tails are its boundary, a = infinity. The bias that
spoils Hill's estimator is thus a parameter, which is integrated out on a grid.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_ndtr, ndtri

from divcheck.core.samples import Array
from divcheck.tail_estimation.counts import Ladder
from divcheck.tail_estimation.tuning import TUNED

_SPEEDS, _SKEWED, _SYMMETRIC = (
    np.array(values)[:, None] for values in (TUNED.speeds, TUNED.skewed, TUNED.symmetric)
)
_COARSE = np.linspace(np.log(1e-5), np.log(30), 32)  # ln g
_NUDGE = 1e-8
_NO_G = np.array([[-100.0]])
_FINE = np.linspace(0, 1, 40)
_SCORES = ndtri((np.arange(9) + 0.5) / 9)
_SCORES /= _SCORES.std()


@dataclass(frozen=True, eq=False)
class Fit:
    """The best index at each point (s, g) of a grid, and how well it fits."""

    ladder: Ladder
    log_g: Array
    indices: Array
    deviances: Array
    information: Array  # About the logarithm of the index.
    hazards: Array  # -ln P(pass), for each step of the ladder.

    @cached_property
    def deviance(self) -> float:
        return float(self.deviances.min())

    @property
    def best_hazards(self) -> Array:
        return np.asarray(self.hazards.reshape(self.indices.size, -1)[self.deviances.argmin()])

    @property
    def power_deviance(self) -> float:
        """The least deviance of a power tail that settles at a speed that could be seen."""
        visible = (_SPEEDS >= 1) | (TUNED.slow * self.indices <= _SPEEDS)
        return float(self.deviances[visible].min())

    @cached_property
    def dispersion(self) -> float:
        """How much rougher than chance the counts are, as they are where values heap."""
        freedom = max(len(self.ladder.ending) - 2, 1)
        return max(1.0, self.deviance / float(freedom + np.sqrt(2 * freedom)))

    @cached_property
    def evidence(self) -> Array:
        """The log-likelihood of each grid cell, with a prior on g that peaks at Pareto's 1."""
        # On few points a firm prior would outweigh the data, and pull towards heavy tails.
        least, scale, most = TUNED.firmness
        firmness = min(least + self.ladder.count / scale, most)
        prior = np.where(self.log_g < 0, firmness * self.log_g, -self.log_g)
        cell = np.gradient(self.log_g, axis=1)
        return np.asarray(-self.deviances / (2 * self.dispersion) + prior + np.log(cell))


def deviance(ladder: Ladder, hazards: Array) -> Array:
    """Twice the log-likelihood that these hazards lose against a perfect fit to the counts."""
    ending, passing = ladder.ending, ladder.passing
    fitted = np.log(-np.expm1(-np.maximum(hazards, 1e-300))) @ ending - hazards @ passing
    return np.asarray(2 * (ladder.perfect - fitted))


def _evaluate(ladder: Ladder, log_g: Array) -> Fit:
    powers = _SPEEDS[..., None] * ladder.log_ratios
    # ln(1 + g (e^p - 1)), in a form that cannot overflow.
    logs = log_g[..., None] + (powers + np.log(np.maximum(-np.expm1(-powers), 1e-300)))
    curve = np.maximum(logs, 0) + np.log1p(np.exp(-np.abs(logs)))  # Quicker than logaddexp.
    steps = np.maximum(-np.diff(curve) / _SPEEDS[..., None], 1e-100)
    ending, exposure = ladder.ending, steps @ ladder.passing
    index = ending.sum() / (exposure + steps @ ending / 2)
    for _ in range(4):  # Newton's method; the start is below the root and the score is convex.
        hazards = np.clip(index[..., None] * steps, 1e-300, 300)
        ratio = hazards / np.expm1(hazards)
        information = (ratio * (ratio + hazards)) @ ending + 1e-100
        index = index * (1 + (ratio @ ending - index * exposure) / information)
    index = np.maximum(index, 1e-100)
    hazards = index[..., None] * steps
    return Fit(ladder, log_g, index, deviance(ladder, hazards), information, hazards)


def fit_power(ladder: Ladder) -> Fit:
    """Fit on a coarse grid of g, then on a fine one around the likely part, for each speed."""
    coarse = _evaluate(ladder, _COARSE[None, :])
    likely = coarse.deviances <= coarse.deviances.min(axis=1, keepdims=True) + 12
    spacing = _COARSE[1] - _COARSE[0]
    first = np.maximum(_COARSE[likely.argmax(axis=1)] - spacing, _COARSE[0])
    last = _COARSE[::-1][likely[:, ::-1].argmax(axis=1)] + spacing
    # Even in the cube root of g, so that few points are spent near 0.
    start, stop = np.exp(first / 3)[:, None], np.exp(last / 3)[:, None]
    return _evaluate(ladder, 3 * np.log(start + (stop - start) * _FINE))


def light_deviance(ladder: Ladder, least_speed: float = 1.0) -> float:
    """The least deviance of a tail exp(-c r^s) with s at least `least_speed`."""
    return float(_evaluate(ladder, _NO_G).deviances[least_speed <= _SPEEDS].min())


def speed_prior(wide: Fit, symmetric: bool) -> Array:
    """Log weights of the speeds, with a hint from a fit that reaches further into the bulk."""
    hint = np.logaddexp.reduce(wide.evidence, axis=1, keepdims=True)
    hint = np.maximum(hint - hint.max(), -TUNED.strongest_hint)
    if symmetric:
        return np.asarray(np.log(_SYMMETRIC) + TUNED.hint_if_symmetric * hint)
    trust = TUNED.hint_from_floor if wide.ladder.origin else TUNED.hint_from_median
    return np.asarray(np.log(_SKEWED) + trust * hint)


def index_quantiles(
    fits: Sequence[Fit], shares: Sequence[float], prior: Array, levels: Sequence[float]
) -> list[float]:
    """Quantiles of the index in the mixture of these fits' posteriors."""
    logs, masses = [], []
    for fit, share in zip(fits, shares, strict=True):
        slowness = np.minimum(np.log(_SPEEDS / fit.indices / TUNED.slow), 0) * (_SPEEDS < 1)
        weight = fit.evidence + prior + TUNED.slow_penalty * slowness
        mass = np.exp(weight - weight.max())
        mass /= mass.sum()
        kept = mass > 1e-6
        error = np.sqrt(fit.dispersion / np.maximum(fit.information[kept], 0.1))[:, None]
        logs.append((np.log(fit.indices[kept])[:, None] + error * _SCORES).ravel())
        masses.append(np.repeat(share * mass[kept], len(_SCORES)))
    values, mass = np.concatenate(logs), np.concatenate(masses)
    order = values.argsort()
    below = np.cumsum(mass[order])
    return [float(x) for x in np.exp(np.interp(levels, below / below[-1], values[order]))]


def lognormal_deviance(fit: Fit, sources: int) -> float:
    """The deviance of the best shifted lognormal tail, at about the observed level.

    Left free, the level could go so far out that the lognormal imitates any power law.
    `sources` counts the sides and columns among which the share beyond the threshold may be split.
    """
    ladder = fit.ladder
    excess = np.expm1(np.minimum(ladder.log_ratios, 600))
    local_index = fit.best_hazards[-1] / np.log1p(excess[-2])

    nudges = np.vstack([np.zeros(3), _NUDGE * np.eye(3)])

    def loss(parameters: Array) -> tuple[float, Array]:
        """The deviance and its gradient, from four points at the price of one."""
        log_slope, log_shift, level = (parameters + nudges).T[..., None]
        hazard = np.exp(-(level**2) / 2 - log_ndtr(-level)) / np.sqrt(2 * np.pi)
        scale = local_index * np.exp(log_slope - log_shift) / hazard
        scores = level + scale * np.log1p(np.exp(log_shift) * excess)
        values = deviance(ladder, np.diff(log_ndtr(-scores)))
        return values[0], (values[1:] - values[0]) / _NUDGE

    share, slack = min(ladder.shares[-1], 0.6), TUNED.lognormal_slack
    levels = -ndtri(slack * share), -ndtri(max(share / sources / slack, 1e-300))
    start, bounds = [0, 0, np.mean(levels)], [(-3, 3), (-6, 6), levels]
    return float(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).fun)
