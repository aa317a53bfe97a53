"""The two standard views of a tail: Hill's estimator at every threshold, and the survival curve."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from numpy.typing import ArrayLike

from divcheck.core.samples import Array
from divcheck.plots import style
from divcheck.tail_estimation.index import TailIndex, distances
from divcheck.tail_estimation.tally import TIE

_MOST_VERTICES = 400
_FEWEST = 5  # On fewer points Hill's estimator is noise that would set the axis limits.


def _ranked(x: ArrayLike, weights: ArrayLike | None) -> tuple[Array, Array]:
    radii, mass = distances(x, weights)
    order = np.argsort(-radii)[: np.count_nonzero(radii)]
    return radii[order], mass[order]


def _thinned(count: int) -> np.ndarray:
    """Positions below `count`, evenly spaced on a logarithmic axis."""
    ranks = np.geomspace(1, max(count, 1), _MOST_VERTICES).astype(int)
    return np.unique(ranks - 1)[:count]


def _rows(mass: Array, weights: ArrayLike | None, counts: bool) -> np.ndarray:
    """The number of rows up to and including each ranked point."""
    if counts and weights is not None:
        return np.asarray(np.rint(np.cumsum(mass) * np.sum(weights)).astype(np.int64))
    return np.arange(1, len(mass) + 1)


def hill_curve(
    x: ArrayLike, weights: ArrayLike | None = None, *, counts: bool = False
) -> tuple[np.ndarray, Array]:
    """Numbers k of farthest points, and Hill's estimate 1 / mean(ln(r_i / r_(k+1))) for each.

    `x`, `weights` and `counts` are as in `tail_index`.
    A threshold within a tie has no meaning, so those k are left out.

    >>> k, index = hill_curve([0.0] * 20 + [np.e**j for j in range(8)])
    >>> k, index.round(3)
    (array([5, 6, 7]), array([0.333, 0.286, 0.25 ]))
    """
    radii, mass = _ranked(x, weights)
    logs = np.log(radii)
    rows = _rows(mass, weights, counts)
    last = np.flatnonzero((np.diff(logs) < -TIE) & (rows[:-1] >= _FEWEST))
    return rows[last], 1 / (np.cumsum(mass * logs)[last] / np.cumsum(mass)[last] - logs[last + 1])


def plot_hill(
    x: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    counts: bool = False,
    estimate: TailIndex | None = None,
    ax: Axes | None = None,
    label: str | None = None,
    color: str = style.DATA,
) -> Axes:
    """Hill's estimate against the number of points used; a power tail makes it level off leftwards.

    `x`, `weights` and `counts` are as in `tail_index`. `estimate` adds an index and its interval,
    over the points that it used. The curve is drawn on `ax`, with this `label` and `color`.
    """
    ax = style.axes(ax)
    k, index = hill_curve(x, weights, counts=counts)
    total = np.sum(weights) if counts and weights is not None else len(np.asarray(x))
    shown = _thinned(int(np.count_nonzero(k <= max(total / 2, 2 * _FEWEST))))
    ax.plot(k[shown], index[shown], color=color, label=style.literal(label or "Hill's estimate"))
    if estimate is not None and np.isfinite(estimate.index):
        span = min(_FEWEST, estimate.points), estimate.points
        ceiling = 2 * max(estimate.index, index[shown].max(initial=0))
        name = None if label else "Fitted index and 95% interval"
        ax.plot(span, [estimate.index] * 2, color=color, linestyle="--", label=name)
        top = min(estimate.high, ceiling)
        ax.fill_between(span, estimate.low, top, color=color, alpha=0.15, linewidth=0)
    if len(shown) == 0:
        ax.update_datalim([(1, 1), (10, 10)])  # Logarithmic axes need some range.
    ax.set(xscale="log", yscale="log", xlabel="Number of farthest points", ylabel="Tail index")
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7)))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
        axis.set_minor_formatter(NullFormatter())
    ax.legend(frameon=False)
    return ax


def plot_survival(
    x: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    counts: bool = False,
    estimate: TailIndex | None = None,
    ax: Axes | None = None,
    label: str | None = None,
    color: str = style.DATA,
) -> Axes:
    """The share of points at or beyond each distance, on axes that make a power tail straight.

    `x`, `weights` and `counts` are as in `tail_index`. `estimate` adds a line with the slope of its
    index, through the far tail. The curve is drawn on `ax`, with this `label` and `color`.
    """
    ax = style.axes(ax)
    radii, mass = _ranked(x, weights)
    last_of_tie = np.flatnonzero(np.diff(radii, append=0) < 0)
    radii, share = radii[last_of_tie], np.cumsum(mass)[last_of_tie]
    shown = _thinned(max(int(np.count_nonzero(share <= 0.8)), 1))
    name = style.literal(label or "Sample")
    ax.plot(radii[shown], share[shown], ".-", color=color, markersize=3, linewidth=0.8, label=name)
    if estimate is not None and np.isfinite(estimate.index):
        rows = _rows(mass, weights, counts)[last_of_tie]
        anchor = min(
            int(np.searchsorted(rows, estimate.capped + estimate.points**0.6)), len(radii) - 1
        )
        levels = np.array([share[0], min(10 * share[anchor], 1)])
        reach = radii[anchor] * (share[anchor] / levels) ** (1 / estimate.index)
        name = f"Slope −{estimate.index:.2f}"
        ax.plot(reach, levels, color=color, linestyle="--", linewidth=1, label=name)
    on_line = np.ndim(x) == 1 or np.shape(x)[1] == 1
    xlabel = "Distance from the median" + ("" if on_line else " (largest scaled coordinate)")
    ax.set(xscale="log", yscale="log", xlabel=xlabel, ylabel="Share at or beyond")
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.legend(frameon=False)
    return ax


def tail_figure(
    x: ArrayLike, weights: ArrayLike | None, estimate: TailIndex, *, counts: bool, title: str
) -> Figure:
    """Both views of `x`, with its `weights` or `counts` and its `estimate`, under a `title`."""
    figure = Figure(figsize=(10, 4), layout="constrained")
    for ax, draw in zip(figure.subplots(1, 2), (plot_hill, plot_survival), strict=True):
        draw(x, weights, counts=counts, estimate=estimate, ax=ax)
    figure.suptitle(style.literal(title))
    return figure
