"""Estimate the tail index of a sample, with an interval that allows for bias."""

import numpy as np
from numpy.typing import ArrayLike

from divcheck.core.codes import as_codes, is_coded, refuse_codes
from divcheck.core.robust import quantile
from divcheck.core.samples import Array, Data, as_points, as_sample, as_weights
from divcheck.table import Table
from divcheck.tail_estimation.joint import deviations, heavy_columns, in_space
from divcheck.tail_estimation.line import on_line
from divcheck.tail_estimation.result import TailIndex
from divcheck.tail_estimation.tally import Tally

__all__ = ["MIN_POINTS", "TailIndex", "distances", "tail_index"]

MIN_POINTS = 20
_MOST_COUNTED = 2**53  # Beyond this, float64 does not count exactly.
_MOST_EXPANDED = 2 * 10**7


def tail_index(
    x: Data,
    weights: ArrayLike | None = None,
    *,
    counts: bool = False,
    missing: ArrayLike | None = None,
) -> TailIndex:
    """Estimate the survival index of the distance from the median of the rows `x`.

    `weights` are relative, or with `counts` the number of times that each row occurred. Rows that
    hold a value in `missing` are left out. By default a repeated value far from all others, such
    as -999, is an error; `missing=()` says that every value is data.

    Rescaling a column changes nothing. Extremes that come in runs of unweighted rows widen the
    interval. On the line, `.left` and `.right` give each side.

    >>> rng = np.random.default_rng(0)
    >>> cauchy = tail_index(rng.standard_cauchy(5000))
    >>> cauchy.low < 1 < cauchy.high
    True
    >>> tail_index(rng.normal(size=(5000, 3))).index
    inf
    """
    if isinstance(x, Table):
        weights = x.weights if weights is None else weights
        missing = () if missing is None and x.screened else missing
    points, mass = _checked(x, weights, counts, missing)
    if points.shape[1] == 1:
        return on_line(Tally.of(points[:, 0], mass, counts))
    if counts:
        points, mass = _expanded(points, mass), None
    return in_space(points, mass, lambda at: on_line(Tally.of(points[:, at], mass)))


def distances(x: ArrayLike, weights: ArrayLike | None = None) -> tuple[Array, Array]:
    """The distances of `x` whose tail `tail_index` describes, and their share of the `weights`."""
    sample = as_sample(x, weights, "x")
    points, mass = sample.points[sample.weights > 0], sample.weights[sample.weights > 0]
    if points.shape[1] == 1:
        halves = np.abs(points[:, 0] / 2 - quantile(points[:, 0], mass, 0.5) / 2)
        return 2 * np.minimum(halves, 8e307), mass
    signed = deviations(points, mass)
    return np.abs(signed[:, heavy_columns(signed)]).max(axis=1), mass


def _checked(
    x: Data, weights: ArrayLike | None, counts: bool, missing: ArrayLike | None
) -> tuple[Array, Array | None]:
    """The rows that count, and their counts or weights. Equal weights are None."""
    points = as_points(x, "x")
    if counts and weights is None:
        raise ValueError("counts=True says that weights are counts, but there are no weights.")
    mass = None if weights is None else as_weights(weights, len(points), "weights")
    if counts:
        mass = as_points(weights, "weights")[:, 0]  # type: ignore[arg-type]
        if (mass % 1).any() or (mass / _MOST_COUNTED).sum() > 1:
            raise ValueError(
                "With counts=True, weights must be whole numbers with a sum below 9e15."
            )
    kept = np.ones(len(points), dtype=bool) if mass is None else mass > 0
    codes = as_codes(missing)
    for at, column in enumerate(points.T):
        if codes is None:
            where = "x" if points.shape[1] == 1 else f"x, column {at}"
            refuse_codes(column, where, mass if counts or mass is None else kept.astype(float))
        elif codes:
            kept &= ~is_coded(column, codes)
    if not kept.all():
        points, mass = points[kept], None if mass is None else mass[kept]
    rows = int(mass.sum()) if counts and mass is not None else len(points)
    if rows < MIN_POINTS:
        raise ValueError(f"A tail index needs at least {MIN_POINTS} points, got {rows}.")
    if (points == points[0]).all():
        raise ValueError("All points are equal, so there is no tail to estimate.")
    return points, None if mass is None or (not counts and np.ptp(mass) == 0) else mass


def _expanded(points: Array, counts: Array | None) -> Array:
    assert counts is not None
    if counts.sum() * points.shape[1] > _MOST_EXPANDED:
        raise ValueError(
            f"With several columns, counts may stand for at most {_MOST_EXPANDED:,} values. "
            "Take one column at a time, which has no such limit."
        )
    rows = np.repeat(np.arange(len(points)), counts.astype(np.intp))
    np.random.default_rng(0).shuffle(rows)  # A table of counts has no order.
    return np.asarray(points[rows])
