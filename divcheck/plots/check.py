"""The figures of a check: permutations, misses, radii and the dependence on L."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, YAxis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from divcheck.checking.diagnostics import Sweep
from divcheck.checking.regions import Masses
from divcheck.checking.result import Check
from divcheck.core.samples import Array
from divcheck.plots.style import DATA, MODEL, MUTED, UNKNOWN, axes, literal

_EDGES = np.array([0, 0.002, 0.01, 0.03, 0.1, 0.2, 0.35])
_MAP_LEVELS = np.r_[_EDGES, 0.5, 1 - _EDGES[::-1]]
_FULL_COLOUR = 5  # Standard errors.


def plot_null(check: Check, values: Array, ax: Axes | None = None) -> Axes:
    """A `check`'s statistic, beside its `values` from `check.test.null_values`, on `ax`."""
    ax = axes(ax)
    observed = check.test.statistic
    start, end = min(values.min(), observed), max(3 * values.max(), 1)
    is_far, observed = bool(observed > end), min(observed, end)
    bins = np.linspace(start - 0.2, max(values.max(), observed) + 0.5, 61)
    ax.hist(values, bins.tolist(), color=MUTED, label=f"{len(values)} by chance")
    ax.axvline(
        observed, color=MODEL, linewidth=2, label="these samples" + ", off the chart" * is_far
    )
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="strongest evidence in any view", ylabel="count")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    return ax


def _mapped_columns(check: Check) -> list[int]:
    return sorted([k for k in check.focus if k < check.pair.d][:2])


def _cells(masses: Masses, column: int) -> tuple[Array, list[str]]:
    """Each row's cell along a column, and the labels of the cells' edges."""
    values = masses.points[:, column]
    cuts = masses.cuts(values, _MAP_LEVELS[1:-1])
    cuts = cuts[(values.min() <= cuts) & (cuts < values.max())]
    return np.searchsorted(cuts, values).astype(float), ["", *(f"{cut:.8g}" for cut in cuts), ""]


def _label_edges(axis: Axis, labels: list[str], name: str) -> None:
    upright = isinstance(axis, YAxis)
    axis.set_ticks(range(len(labels)), labels, fontsize=8, rotation=0 if upright else 90)
    axis.set_label_text(literal(name))


def _excess(masses: Masses, cells: Array, count: int) -> Array:
    """The model's excess in standard errors; NaN where neither sample has a point."""
    shares = masses.shares(cells.astype(int), count)
    signed = np.sign(shares[0] - shares[1]) * np.sqrt(masses.surprise(shares))
    return np.where(shares.any(axis=0), signed, np.nan)


def plot_misses(check: Check, ax: Axes | None = None) -> Axes:
    """Where a `check`'s model has too much and too little mass, in narrowing cells, on `ax`."""
    ax = axes(ax)
    masses = check.masses
    columns = _mapped_columns(check)
    across, labels = _cells(masses, columns[0])
    _label_edges(ax.xaxis, labels, check.y.columns[columns[0]])
    width, scale = len(labels) - 1, "model − data, in standard errors"
    if len(columns) == 1:
        excess = _excess(masses, across, width)
        ax.axhspan(-2, 2, color=UNKNOWN, label="noise", zorder=0)
        for sign, colour, label in ((1, MODEL, "too much"), (-1, DATA, "too little")):
            heights = np.where(sign * excess > 0, excess, 0)
            ax.bar(np.arange(width) + 0.5, heights, 0.9, color=colour, label=label)
        ax.set(ylabel=scale, xlim=(0, width))
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
        return ax
    up, labels = _cells(masses, columns[1])
    _label_edges(ax.yaxis, labels, check.y.columns[columns[1]])
    excess = _excess(masses, up * width + across, width * (len(labels) - 1)).reshape(-1, width)
    # Pale up to two standard errors, so that noise does not look like a pattern.
    stops = [(0, DATA), (0.32, "#E8F1F7"), (0.5, "white"), (0.68, "#FBEFE6"), (1, MODEL)]
    colours = LinearSegmentedColormap.from_list("excess", stops).with_extremes(bad=UNKNOWN)
    mesh = ax.pcolormesh(excess, cmap=colours, vmin=-_FULL_COLOUR, vmax=_FULL_COLOUR)
    ax.figure.colorbar(mesh, ax=ax, label=scale, extend="both")
    return ax


def plot_radii(check: Check, ax: Axes | None = None) -> Axes:
    """The share of each sample of a `check` beyond each radius, in one scale, on `ax`."""
    ax = axes(ax)
    for source, label, colour in ((check.x, "model", MODEL), (check.y, "data", DATA)):
        radii = check.scaling.radii(source.points)
        order = np.argsort(-radii)
        radii, shares = radii[order], source.masses[order].cumsum()
        shown = np.unique(np.geomspace(1, 0.8 * len(radii), 300).astype(int)) - 1
        shown = shown[radii[shown] > 0]
        ax.plot(radii[shown], shares[shown], ".-", color=colour, label=label, ms=3, lw=0.8)
    ax.set(xscale="log", yscale="log", xlabel="radius", ylabel="share at or beyond")
    low, high = ax.get_xlim()
    if high < 300 * low:  # Powers of ten alone would leave too few labels.
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.legend(frameon=False)
    return ax


def plot_sweeps(sweeps: Mapping[str, Sweep], ax: Axes | None = None) -> Axes:
    """The value in each of the labelled `sweeps` against L or lambda, and its noise, on `ax`."""
    ax = axes(ax)
    for (label, sweep), colour in zip(sweeps.items(), (MODEL, DATA), strict=False):
        ax.plot(sweep.settings, sweep.values, "o-", color=colour, label=label)
        ax.plot(sweep.settings, sweep.noise, ":", color=colour, label="its noise")
    ax.axvline(np.median(sweep.settings), color=MUTED, linewidth=0.8)
    ax.set(xscale="log", xlabel=sweep.parameter, ylabel="divergence")
    if all(s.values.min() > 0 and s.noise.min() > 0 for s in sweeps.values()):
        ax.set_yscale("log")
    ax.set_xticks(sweep.settings, [f"{setting:.3g}" for setting in sweep.settings])
    ax.tick_params(axis="x", which="minor", bottom=False)
    ax.legend(frameon=False)
    return ax
