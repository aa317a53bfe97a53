"""Radial CCDF and QQ plots of samples against a law or held-out data."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from divcheck.core.robust import radii
from divcheck.core.samples import Array
from divcheck.plots import style
from divcheck.scores.references import Reference, as_reference
from divcheck.table import Table


def plot_ccdf(
    samples: ArrayLike | Table,
    reference: Any,
    *,
    standardise: bool | None = None,
    ax: Axes | None = None,
    label: str = "samples",
) -> Axes:
    """The share of `samples`, and of `reference`, beyond each radius, on logarithmic axes.

    `standardise` is as in `score`. It is drawn on `ax`, with `label` for the samples.
    """
    ax = style.axes(ax)
    truth, ordered = _radii(samples, reference, standardise)
    ranks = _ranks(len(ordered))
    shares = np.geomspace(1, 1 / (truth.size or len(ordered)), 300)
    true_radii = truth.quantile(1 - shares)
    name = "law" if truth.size is None else "held-out data"
    ax.plot(true_radii, shares, color=style.DATA, label=name)
    ax.plot(ordered[-ranks], ranks / len(ordered), color=style.MODEL, label=style.literal(label))
    ax.set(xlabel=_radius_label(truth), ylabel="share of points beyond")
    _logarithmic(ax, true_radii, ordered)
    ax.set_yscale("log")
    ax.legend(frameon=False, loc="lower left")
    return ax


def plot_qq(
    samples: ArrayLike | Table,
    reference: Any,
    *,
    standardise: bool | None = None,
    ax: Axes | None = None,
    label: str = "samples",
) -> Axes:
    """The radii of `samples` against those of `reference`, with an exact sampler's 90% band.

    `standardise` is as in `score`. It is drawn on `ax`, with `label` for the samples.
    """
    ax = style.axes(ax)
    truth, ordered = _radii(samples, reference, standardise)
    # The noise of two samples is that of one sample of this size.
    n = len(ordered) if truth.size is None else round(1 / (1 / len(ordered) + 1 / truth.size))
    ranks = _ranks(max(n, 1))
    levels = 1 - ranks / (n + 1)
    ours, theirs = np.quantile(ordered, levels, method="weibull"), truth.quantile(levels)
    low, high = (truth.quantile(betaincinv(n + 1 - ranks, ranks, side)) for side in (0.05, 0.95))
    ax.fill_between(theirs, low, high, color=style.UNKNOWN, label="exact sampler, 90%")
    ax.plot(theirs, theirs, color=style.DATA, linewidth=1)
    ax.plot(theirs, ours, ".", color=style.MODEL, markersize=4, label=style.literal(label))
    ax.set(xlabel=f"reference {_radius_label(truth)}", ylabel=f"sample {_radius_label(truth)}")
    left = _logarithmic(ax, theirs, ours)
    if left:
        ax.set_yscale("log")
        ax.set_ylim(bottom=left)
    ax.legend(frameon=False, loc="upper left")
    return ax


def overview(
    samples: ArrayLike | Table, reference: Any, *, standardise: bool | None = None
) -> Figure:
    """Both plots of `samples` against `reference`, side by side. `standardise` is as in `score`."""
    figure = Figure(figsize=(10, 4), layout="constrained")
    for ax, draw in zip(figure.subplots(1, 2), (plot_ccdf, plot_qq), strict=True):
        draw(samples, reference, standardise=standardise, ax=ax)
    return figure


def _radii(
    samples: ArrayLike | Table, reference: Any, standardise: bool | None
) -> tuple[Reference, Array]:
    truth, points, _ = as_reference(samples, reference, None, standardise, np.random.default_rng(0))
    return truth, np.sort(radii(points))


def _ranks(n: int) -> Any:
    """Ranks from the top: all of the first, then enough of the rest for a smooth curve."""
    return np.unique(np.geomspace(1, n, 300).round().astype(int))


def _radius_label(truth: Reference) -> str:
    return "radius" if (truth.scales == 1).all() else "radius (standardised)"


def _logarithmic(ax: Axes, *curves: Array) -> float:
    """Use a logarithmic radius that starts inside the body. Returns that start, or 0."""
    starts = [np.quantile(curve[curve > 0], 0.05) for curve in curves if (curve > 0).any()]
    if not starts:
        return 0.0
    ax.set_xscale("log")
    ax.set_xlim(left=float(min(starts)))
    return float(min(starts))
