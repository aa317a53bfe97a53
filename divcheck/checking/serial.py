"""Serial dependence: whether rows have it, and how much it widens the error of a mean."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from divcheck.checking.views.cells import hard_edges, levels_of
from divcheck.core.samples import Array

# Volatility stays correlated for hundreds of days, far longer than its first autocorrelations
# suggest. So errors are read from the slowest waves alone, which is like using this many blocks.
WAVES = 8
_LAGS = (3, 10, 50)
_SCORED_ROWS, _SCORED_COLUMNS = 50_000, 30


def dependence_score(points: Array) -> float:
    """The largest summed autocorrelation of the rows' ranks and magnitudes.

    Each sum is standard normal for independent rows. Ranks have a variance, as the values may not.
    """
    ranks = np.array([levels_of(c) for c in points[:_SCORED_ROWS, :_SCORED_COLUMNS].T]) - 0.5
    sizes = np.abs(ranks) - np.abs(ranks).mean(axis=1, keepdims=True)
    count, best = ranks.shape[1], 0.0
    for each in (ranks, sizes):
        # Summed over the columns, a lag's products have the variance of this Gram matrix.
        if (deviation := np.linalg.norm(each @ each.T) / np.sqrt(count)) > 1e-9:
            lags = np.arange(1, min(max(_LAGS), count // 4) + 1)
            sums = np.cumsum([np.einsum("cr,cr->", each[:, k:], each[:, :-k]) for k in lags])
            scores = (sums / deviation / np.sqrt(lags))[np.minimum(_LAGS, len(lags)) - 1]
            best = max(best, float(scores.max()))
    return best


def is_sorted(points: Array) -> bool:
    """Whether the rows are listed by the size of some column, which says nothing of time."""
    rises, falls = (points[1:] > points[:-1]).any(axis=0), (points[1:] < points[:-1]).any(axis=0)
    return bool((rises != falls).any())


def slow_waves(series: Array, count: int = WAVES) -> Array:
    """The first cosine coefficients of (k, n) series.

    The mean square of the slowest estimates n times the variance of a mean (Müller, 2007).
    """
    length = series.shape[1]
    starts = np.unique(np.linspace(0, length, 1024, endpoint=False).astype(np.intp))
    middles = (starts + np.r_[starts[1:], length]) / (2 * length)
    sums = np.add.reduceat(series - series.mean(axis=1, keepdims=True), starts, axis=1)
    orders = np.arange(1, min(count, len(starts) - 1) + 1)
    return np.asarray(sums @ np.cos(np.pi * middles[:, None] * orders) * np.sqrt(2 / length))


def widening(flags: NDArray[Any], count: int = WAVES) -> float:
    """How many rows of a series say as much about its share of `flags` as one independent row."""
    series = flags[None].astype(float)
    return max(float(np.mean(slow_waves(series, count) ** 2) / max(series.var(), 1e-300)), 1.0)


def worst_widening(values: Array) -> float:
    """The largest widening of any share below a cut, or outside two."""
    levels = levels_of(values)
    flags = [levels < cut for cut in (0.1, 0.3, 0.5, 0.7, 0.9)]
    return max(map(widening, [*flags, *(np.abs(levels - 0.5) > cut for cut in (0.25, 0.4))]))


def has_spells(levels: Array) -> bool:
    """Whether the top rows come together, or both ends do and no drift accounts for it."""
    top, bottom = levels > 0.9, levels < 0.1
    return (
        max(widening(top, 30), widening(top | bottom, 30) / widening(1.0 * top - bottom, 30)) > 1.6
    )


def clustering(values: Array) -> float:
    """From 0 to 1, how plainly the extremes of a series come in spells. A drift need not."""
    levels, (left, right) = levels_of(values), hard_edges(np.sort(values))
    flags = (levels < 0.1) & (not left) | (levels > 0.9) & (not right)
    return min(max((widening(flags, 30) - 1.3) / 1.5, 0), 1)


def groups(count: int, dependent: bool, rng: np.random.Generator) -> NDArray[np.intp]:
    """Labels that cut rows into parts which are nearly independent: 40, or a few long stretches.

    >>> groups(16, True, np.random.default_rng(0))[:5].tolist()
    [0, 0, 1, 1, 2]
    """
    if dependent:
        return np.arange(count) * WAVES // count
    return rng.permutation(count) % min(40, count)


def half(labels: NDArray[np.intp], rng: np.random.Generator) -> NDArray[np.bool_]:
    """Which of the groups are in a random half of them."""
    count = int(labels.max()) + 1
    return np.asarray(rng.permutation(count) < count // 2)
