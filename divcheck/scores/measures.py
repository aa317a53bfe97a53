"""The formulas behind the scores."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.spatial import KDTree

from divcheck.core.robust import spread
from divcheck.core.samples import Array

Curve = Callable[[Array], Array]

LEVELS = (0.9, 0.95, 0.99, 0.995, 0.999)

_BINS, _BINS_A_DECADE = 5000, 550


def empirical_survival(ordered: Array, at: Array) -> Array:
    """The share of the sorted values above each point of `at`."""
    return 1 - np.searchsorted(ordered, at, side="right") / len(ordered)


def ccdf_error(radii: Array, survival: Curve, window: float) -> float:
    """The integral over [0, window] of |empirical - true survival function| (Chen et al., eq. 15).

    >>> round(ccdf_error(np.array([1.0]), lambda r: 1.0 * (r < 3), window=10), 2)
    2.0
    """
    # Bins that grow with the radius resolve the body, however far out the window ends.
    start = max(1e-7 * min(window, spread(radii)), 1e-320)
    count = math.ceil(_BINS_A_DECADE * (math.log10(window) - math.log10(start))) + 2
    edges = np.concatenate([[0], np.geomspace(min(start, window), window, max(count, 2))])
    middles = edges[1:] / 2 + edges[:-1] / 2
    gaps = empirical_survival(np.sort(radii), middles) - survival(middles)
    return float(np.abs(gaps) @ np.diff(edges))


def paper_ccdf_error(radii: Array, survival: Curve, window: float) -> float:
    """The same error as the paper's code computes it, for comparison with its figures.

    Points beyond the window are dropped and the rest renormalised, and radii below 1 do not count.
    """
    counts, edges = np.histogram(radii, _BINS, (0, window))
    above = np.cumsum(counts[::-1])[::-1] / max(counts.sum(), 1)
    gaps = np.abs(above - survival((edges[1:] + edges[:-1]) / 2))
    return float(gaps[edges[:-1] >= 1].sum() * window / _BINS)


def tail_quantile_error(radii: Array, quantile: Curve, levels: Sequence[float] = LEVELS) -> float:
    """TQE: the mean over the levels u of |ln(sample quantile / true quantile)|.

    >>> round(tail_quantile_error(np.linspace(0, np.e, 1001), lambda u: u), 12)
    1.0
    """
    ours, theirs = np.quantile(radii, levels), quantile(np.array(levels))
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.where(ours == theirs, 0, np.abs(np.log(ours / theirs))).mean())


def joint_extremes(points: Array, share: float = 0.01) -> float:
    """P(column j is extreme | column i is), pooled over all ordered pairs of columns.

    A value is extreme if it is among its column's `share` farthest from the median. Independent
    columns give `share`, and columns that are always extreme together give 1.

    >>> joint_extremes(np.arange(400.0).repeat(2).reshape(400, 2) ** [3, 5])
    1.0
    """
    columns = np.ascontiguousarray(points.T)
    sizes = np.abs(columns - np.median(columns, axis=1, keepdims=True))
    cuts = np.quantile(sizes, 1 - share, axis=1, keepdims=True)
    capped = (sizes == sizes.max(axis=1, keepdims=True)) & (sizes > 0)  # Nothing is past a cap.
    counts = np.count_nonzero((sizes > cuts) | capped, axis=0)
    return float(counts @ (counts - 1) / max(counts.sum() * (len(columns) - 1), 1))


def nearest_distances(points: Array, training: Array) -> Array:
    distances: Array = KDTree(np.unique(training, axis=0)).query(points)[0]
    return distances
