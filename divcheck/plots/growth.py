"""The growth of a clipped divergence with the radius."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from divcheck.plots import style
from divcheck.population.growth import GrowthCurve


def _reference(curve: GrowthCurve, exponent: float, ax: Axes) -> None:
    """The proved order, through the last point, or the last two for a logarithm."""
    radii, last = curve.radii[len(curve.radii) // 3 :], curve.values[-1]
    logs = np.log(radii / radii[-1])
    if exponent > 0:
        line, name = last * np.exp(exponent * logs), f"$R^{{{exponent:.3g}}}$"
    else:
        line, name = last + logs * (curve.values[-2] - last) / logs[-2], r"$\ln R$"
    ax.plot(radii, line, "--", color=style.MUTED, label=f"proved order {name}", zorder=1)


def plot_growth(curve: GrowthCurve, *, limit: float | None = None, ax: Axes | None = None) -> Axes:
    """Draw the `curve` on `ax`, with its proved order if it diverges, or else its `limit`."""
    ax = style.axes(ax)
    shown = np.isfinite(curve.values)
    ax.plot(curve.radii[shown], curve.values[shown], "o-", color=style.DATA, label="clipped value")
    if not shown.all():
        start = curve.radii[~shown][0]
        ax.axvspan(start, curve.radii[-1], color=style.INFINITE, label="infinite, or beyond 1e300")
    elif curve.exponent is not None and curve.exponent >= 0 and len(curve.radii) > 2:
        _reference(curve, curve.exponent, ax)
    if limit is not None and math.isfinite(limit):
        ax.axhline(limit, color=style.ACCENT, linestyle=":", label=f"limit {limit:.5g}")
    positive = curve.values[shown & (curve.values > 0)]
    steep = len(positive) > 2 and positive[-1] > 10 * positive[len(positive) // 2]
    ax.set(xscale="log", yscale="log" if steep else "linear")
    ax.set(xlabel="clipping radius $R$", ylabel="$D_R$", title=style.literal(curve.divergence))
    ax.legend(frameon=False)
    return ax


def growth_figure(curve: GrowthCurve, *, limit: float | None = None) -> Figure:
    """A figure of its own for the `curve` and its `limit`, as `plot_growth` draws them."""
    figure = Figure(figsize=(6, 4), layout="constrained")
    plot_growth(curve, limit=limit, ax=figure.subplots())
    return figure
