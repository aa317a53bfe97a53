"""Extremes that come in runs, as in returns or in a panel, say less than as many separate ones."""

import math

import numpy as np

from divcheck.core.samples import Array
from divcheck.tail_estimation.tuning import TUNED

_FEWEST_ROWS = 100
_SHUFFLES = 8


def design_effect(values: Array) -> float:
    """The factor by which the order of `values` raises the variance of a sum over their tail.

    It compares neighbouring blocks of rows, so that a sorted or grouped table does not count as
    dependent, and is 1 unless shuffled rows are clearly smoother.
    """
    changes = values[1:] != values[:-1]
    if not changes.all():  # A value that is repeated at once is a count, written out.
        values = values[np.append(True, changes)]
    n, rises = len(values), np.count_nonzero(values[1:] > values[:-1])
    if n < _FEWEST_ROWS or min(rises, n - rises) < TUNED.sorted_share * n:
        return 1.0
    glance = values[:: n // 10_000 + 1] / 2
    sizes = np.abs(values / 2 - np.median(glance))
    threshold = np.quantile(sizes[:: n // 10_000 + 1], 1 - min(0.1, TUNED.cluster_depth / n**0.5))
    far = np.flatnonzero(sizes > threshold)
    if threshold == 0 or len(far) < TUNED.fewest_beyond / 2:
        return 1.0
    scores = np.argsort(np.argsort(sizes[far])) + 1.0
    scores = -np.log1p(-scores / (len(far) + 1))  # Hill's log excesses, if the index were 1.
    length = int(TUNED.block_length * math.sqrt(n))

    def roughness(places: np.ndarray) -> float:
        sums = np.bincount(places // length, scores, n // length + 1)[: n // length]
        return float(np.mean(np.diff(sums) ** 2))

    rng = np.random.default_rng(0)
    shuffled = np.mean([roughness(rng.choice(n, len(far), False)) for _ in range(_SHUFFLES)])
    effect = roughness(far) / shuffled
    error = math.sqrt(3 * length / n)  # Of the logarithm of a mean of squared differences.
    return float(effect) if effect > math.exp(TUNED.cluster_errors * error) else 1.0
