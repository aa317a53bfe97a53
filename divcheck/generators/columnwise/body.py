"""The middle of a column's law: a monotone cubic through as few of its quantiles as fit.

Every needless knot copies sampling noise, which a classifier finds again in the samples.
"""

import math
from collections.abc import Callable
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import PchipInterpolator
from scipy.special import expit, logit

from divcheck.core.samples import Array

_SPACING = 0.8  # Of the first knots, in score.
_KINK = 1.45  # Kolmogorov's statistic, between two knots, that earns one more.
_SHARP = 2.0  # From here on the misfit is no noise, and the knot goes where it is greatest.
_KNOT_COST = 1.5  # In log-likelihood.
_MOST_PROBES = 10_000
_TABLE_SPACING = 0.05  # In score.

Curve = Callable[[Array], Array]


def body(ordered: Array, first: int, last: int) -> tuple[Array, Array, int]:
    """Increasing values and their scores between two ranks, and the number of knots."""
    n = len(ordered)
    spaced = _evenly_spaced(first, last, n, _TABLE_SPACING)
    probes = np.union1d(np.arange(first, last, n // _MOST_PROBES + 1), spaced)
    values = np.unique(ordered[probes])
    ranks = (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right") - 1) / 2
    ranks = ranks.clip(first, last)
    levels = (ranks + 1) / (n + 1)
    start = np.searchsorted(ranks, _evenly_spaced(first, last, n, _SPACING)).clip(0, len(ranks) - 1)
    start = np.union1d(start[np.abs(logit(levels[start])) < 4], [0, len(ranks) - 1])
    fits = [
        _refined(axis, by_score, values, levels, start, n)
        for axis, by_score in product(_axes(values), (False, True))
    ]
    if not fits:
        return values, logit(levels), len(values)
    _, knots, curve = max(fits, key=lambda fit: fit[0])
    between = np.linspace(values[knots[:-1]], values[knots[1:]], 9)
    table = np.union1d(between, ordered[spaced])
    return table, np.maximum.accumulate(logit(curve(table))), len(knots)


def _evenly_spaced(first: int, last: int, n: int, spacing: float) -> NDArray[np.intp]:
    """Ranks at even steps of score."""
    low, high = logit((np.array([first, last]) + 1) / (n + 1))
    scores = np.linspace(low, high, math.ceil((high - low) / spacing) + 1)
    return np.unique(np.rint(expit(scores) * (n + 1) - 1).astype(np.intp))


def _axes(values: Array) -> list[Curve]:
    """Scales on which the law may be simple, among those that keep the values apart."""
    low, centre, high = values[np.arange(1, 4) * len(values) // 4]
    if not high > low:
        return []
    axes: list[Curve] = [
        lambda x: (x - centre) / (high - low),
        lambda x: np.arcsinh(2 * (x - centre) / (high - low)),
    ]
    if values[0] > 0 or values[-1] < 0:
        axes.append(lambda x: np.sign(x) * np.log(np.abs(x)))
    steps = [np.diff(axis(values)) for axis in axes]
    return [
        axis
        for axis, step in zip(axes, steps, strict=True)
        if 1e-90 < step.min() <= step.max() < 1e90
    ]


def _refined(
    axis: Curve, by_score: bool, values: Array, levels: Array, knots: NDArray[np.intp], n: int
) -> tuple[float, NDArray[np.intp], Curve]:
    """A penalised log-likelihood, the knots, and the level of any value between them."""
    places, heights = axis(values), logit(levels) if by_score else levels

    def curve(at: Array) -> Array:
        found = cubic(axis(at).clip(places[0], places[-1]))
        return np.asarray(expit(found) if by_score else found)

    while True:
        cubic = PchipInterpolator(places[knots], heights[knots])
        fitted, more = curve(values), []
        errors = np.abs(fitted - levels)
        for start, end in pairwise(knots):
            worst = start + int(errors[start:end].argmax())
            statistic = errors[worst] * math.sqrt(n / (levels[end] - levels[start]))
            if statistic > _KINK and end - start > 1:
                more.append(worst if statistic > _SHARP else (start + end) // 2)
        if not more:
            masses = np.maximum(np.diff(fitted), 1e-300)
            fit = float(n * np.diff(levels) @ np.log(masses))
            return fit - _KNOT_COST * len(knots), knots, curve
        knots = np.union1d(knots, more)
