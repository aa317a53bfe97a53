"""Several columns. The index of their norm is the least of their own indices."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from divcheck.core import robust
from divcheck.core.samples import Array
from divcheck.tail_estimation.line import pool, sides_of
from divcheck.tail_estimation.result import TailIndex
from divcheck.tail_estimation.tally import TIE, Tally
from divcheck.tail_estimation.thresholds import estimate, high_among
from divcheck.tail_estimation.tuning import TUNED

MOST_COLUMNS = 12  # Of a wider table only the few that look heaviest are fitted alone.
_SUSPECTS = 3


def deviations(points: Array, weights: Array | None) -> Array:
    """The points less their medians, with each column on one robust scale."""
    columns = np.ascontiguousarray(points.T) / 2  # The difference of two numbers can overflow.
    for column in columns:
        floor = (column == 0) & (column.min() == 0 or column.max() == 0)
        column -= robust.quantile(column, weights, 0.5)
        scale = robust.spread(column, weights, TUNED.column_scale_level)
        column /= max(scale, np.abs(column).max() * 1e-300, 5e-324)
        column[floor] = 0  # The zeros among losses are no tail, however far from the median.
    return columns.T


def heavy_columns(signed: Array) -> NDArray[np.bool_]:
    """The columns that may carry the tail. The others would only put a kink in it."""
    sizes = np.abs(signed)
    radii = np.sort(sizes.max(axis=1))[::-1]
    far, farthest = ((sizes >= radii[rank] * (1 - TIE)).sum(axis=0) for rank in (_depth(signed), 2))
    behind = TUNED.column_errors * np.sqrt(far.max())
    return np.asarray((far >= far.max() - behind) | (farthest > 0))


def in_space(
    points: Array, weights: Array | None, column_index: Callable[[int], TailIndex]
) -> TailIndex:
    signed, d = deviations(points, weights), points.shape[1]
    varying = points.min(axis=0) < points.max(axis=0)
    heavy = heavy_columns(signed) & signed.any(axis=0)
    examined = np.flatnonzero(varying) if d <= MOST_COLUMNS else _suspects(signed, varying)
    columns = {int(at): column_index(at) for at in examined}
    # A light column bounds nothing unless it reaches as far as the others do.
    parts = [part for at, part in columns.items() if heavy[at] or part.index < math.inf]
    parts = parts or list(columns.values())
    rivals = int(heavy.sum())
    if rivals < 2 or any(part.capped for part in parts):  # Limits are a matter of each column.
        whole = _least(parts, max(rivals, len(parts)))
    else:
        whole = _no_lighter(_largest_coordinate(signed[:, heavy], weights), parts, rivals, d)
    return replace(
        whole,
        capped=sum(part.capped for part in parts),
        limits=(),
        left=None,
        right=None,
        columns=tuple(columns.get(at) for at in range(d)) if d <= MOST_COLUMNS else (),
    )


def _depth(signed: Array) -> int:
    return int(TUNED.column_depth * math.sqrt(len(signed)))


def _suspects(signed: Array, varying: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The columns whose farthest points are farthest out."""
    far = np.partition(np.abs(signed.T), -_depth(signed))[:, -_depth(signed) :]
    order = np.argsort(-np.log1p(far).mean(axis=1), kind="stable")
    return np.asarray(order[varying[order]][:_SUSPECTS])


def _largest_coordinate(signed: Array, weights: Array | None) -> TailIndex:
    """The index is the same in every norm.

    In the Euclidean one, a heavy column drowns among many others, and the sum of many light ones
    looks heavy.
    """
    signed = _spread_ties(signed)
    line = signed[np.arange(len(signed)), np.abs(signed).argmax(axis=1)]
    distances, symmetric = pool(*sides_of(Tally.of(line, weights), 0.0))
    return estimate(distances, [], symmetric=symmetric, sources=2 * signed.shape[1])


def _spread_ties(signed: Array) -> Array:
    """Spread rounded values evenly over the intervals that they stand for.

    Columns rounded to different steps would otherwise interleave into a ragged tail.
    """
    spread = signed.T.copy()
    # Rows are taken in an order of their own, so that the given one does not matter.
    keys = np.arcsinh(signed) @ np.random.default_rng(0).random(signed.shape[1])
    for at, column in enumerate(spread):
        if len(levels := np.unique(column)) in (1, len(column)):
            continue
        cells = np.searchsorted(levels, column)
        tied = np.flatnonzero(np.bincount(cells)[cells] > 1)
        tied = tied[np.argsort(keys[tied], kind="stable")]
        padded = np.pad(levels / 2, 1, mode="reflect", reflect_type="odd")
        edges = padded[:-1] + padded[1:]
        lower, upper = edges[cells[tied]], edges[cells[tied] + 1]
        column[tied] = lower + (upper - lower) * np.random.default_rng(at).random(len(tied))
    return spread.T


def _least(parts: list[TailIndex], rivals: int) -> TailIndex:
    """The least index, with an upper bound that allows for its being picked among `rivals`."""
    high = min(high_among(part, rivals) for part in parts)
    heaviest = min(parts, key=lambda part: (part.index, part.low))
    return replace(heaviest, low=min(p.low for p in parts), high=high)


def _no_lighter(joint: TailIndex, parts: list[TailIndex], rivals: int, d: int) -> TailIndex:
    least = _least(parts, max(rivals, len(parts)))
    refuted = least.high < joint.index
    # Among very many columns some look heavy by chance, so there only a refutation counts.
    if d > MOST_COLUMNS and not refuted:
        return joint
    # A column too coarse for an index of its own takes part through the joint fit.
    low = min([joint.low, *(part.low for part in parts if part.low > 0)])
    heavier = least if least.index < joint.index else joint
    return replace(heavier, low=min(low, heavier.index), high=min(least.high, joint.high))
