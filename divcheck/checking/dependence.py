"""Serial dependence, and the groups of rows that can be exchanged in spite of it."""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from divcheck.core.robust import fit_scaling
from divcheck.core.samples import Array

Rows = NDArray[np.intp]

# Volatility stays correlated for hundreds of days, far longer than its first autocorrelations
# suggest. A few long blocks come closest to the level under such memory, at some cost in power.
BLOCKS = 6
_LAGS = 10


def _magnitudes(points: Array) -> Array:
    return fit_scaling(points).radii(points)


def dependence_score(points: Array) -> float:
    """The summed autocorrelation of the rows' magnitudes: standard normal for independent rows.

    Ranks stand in for the magnitudes, whose variance may be infinite.
    """
    ranks = rankdata(_magnitudes(points))
    ranks -= ranks.mean()
    if not ranks.any():
        return 0.0
    lags = range(1, min(_LAGS, len(ranks) // 4) + 1)
    total = sum(ranks[k:] @ ranks[:-k] for k in lags) / (ranks @ ranks)
    return float(total * np.sqrt(len(ranks) / len(lags)))


def arranged_like(series: Array, points: Array, rng: np.random.Generator) -> Array:
    """Independent rows, no more than the series has, ordered to rise and fall in size with it.

    Calm blocks of independent rows would dilute the series' variance in the permutations, and a
    right model would be rejected too often.
    """
    rows = rng.permutation(points)[: len(series)]
    times = np.sort(rng.choice(len(series), len(rows), replace=False))
    ranks = np.argsort(np.argsort(_magnitudes(series)[times], kind="stable"))
    return rows[np.argsort(_magnitudes(rows), kind="stable")[ranks]]


def block_labels(count: int, length: int) -> Rows:
    """Label consecutive rows by block, with blocks as near to `length` rows as can be.

    >>> block_labels(7, 3).tolist()
    [0, 0, 0, 0, 1, 1, 1]
    """
    return np.arange(count) * max(round(count / length), 1) // count


def choose_blocks(labels: Rows, count: int, rng: np.random.Generator) -> NDArray[np.bool_]:
    """A mask of the rows in `count` blocks drawn at random."""
    chosen: NDArray[np.bool_] = (rng.permutation(labels[-1] + 1) < count)[labels]
    return chosen


def halves(points: Array, block_length: int, rng: np.random.Generator) -> tuple[Array, Array]:
    labels = block_labels(len(points), block_length)
    first = choose_blocks(labels, (labels[-1] + 1) // 2, rng)
    return points[first], points[~first]
