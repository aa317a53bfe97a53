"""Errors against sample size, on logarithmic axes."""

import re

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from divcheck.convergence.tables import Rates
from divcheck.convergence.yardstick import Bound
from divcheck.plots import style

_SIZE_LABELS = {"both": "sample size m = n", "m": "sample size m", "n": "sample size n"}
_MARKERS = "os^DvPX"  # They tell the estimators apart in grey print too.


def _typeset(bound: Bound) -> str:
    if bound.function is not None:
        return "yardstick"
    return "$" + re.sub(r"\^\((.*?)\)", r"^{\1}", bound.formula).replace("ln", r"\ln") + "$"


def plot_rates(
    study: Rates, ax: Axes | None = None, *, label: str | None = None, bound: bool = True
) -> Axes:
    """Each estimator's errors with their quartiles and fitted line, and the yardstick if `bound`.

    `study` is from `rate_study` or `fit_rates`. A rate has no constant, so its curve is drawn
    through the first error. To compare studies, draw them on one `ax`, each with a `label`.
    """
    ax, sizes = style.axes(ax), study.sizes
    for name, fit in study.fits.items():
        drawn = sum(str(line.get_marker()) in _MARKERS for line in ax.lines)
        color, marker = style.CYCLE[drawn % len(style.CYCLE)], _MARKERS[drawn % len(_MARKERS)]
        names = [] if label is None else [label]
        names += [name] if label is None or len(study.fits) > 1 else []
        text = style.literal(", ".join(names)) + f": {fit.slope:.2f}".replace("-", "−")
        text += f" ± {max(fit.high - fit.slope, 0.01):.2f}" * bool(np.isfinite(fit.high))
        ax.fill_between(fit.sizes, *fit.quartiles, color=color, alpha=0.15, linewidth=0)
        ax.plot(fit.sizes, fit.errors, marker, color=color, markersize=4.5, label=text)
        ax.plot(fit.sizes, np.exp(fit.intercept) * fit.sizes**fit.slope, color=color, linewidth=1.2)
    first = next(iter(study.fits.values()))
    if bound:
        dense = np.geomspace(first.sizes[0], first.sizes[-1], 50)
        curve = study.bound(dense) * first.errors[0] / study.bound(dense)[0]
        text = _typeset(study.bound) + ", proved for the plug-in" * study.conditions_hold
        ax.plot(dense, curve, "--", color=style.MUTED, label=text)
    ax.set_xscale("log")
    if any(fit.errors.any() for fit in study.fits.values()):
        ax.set_yscale("log")
        low, high = ax.get_ylim()
        steps = (1,) if high > 300 * low else (1, 2, 5) if high > 5 * low else range(1, 10)
        ax.yaxis.set_major_locator(LogLocator(subs=tuple(steps)))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_locator(NullLocator())
    ticks = sizes[:: len(sizes) // 7 + 1]
    ax.set_xticks(ticks, [f"{size:,.0f}" for size in ticks])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xlabel(_SIZE_LABELS[study.vary])
    ax.set_ylabel(f"{study.statistic} |{study.measure}|, with quartiles")
    ax.legend(frameon=False, fontsize="small")
    return ax


def rates_figure(study: Rates, *, width: float = 5.0) -> Figure:
    """The plot of a `study` for a paper: `width` inches wide, with the legend clear of the data."""
    columns = max(1, int(width / 2.4))
    rows = -(-(len(study.fits) + 1) // columns)
    figure = Figure(figsize=(width, 0.65 * width + 0.2 * rows), layout="constrained")
    ax = plot_rates(study, figure.subplots())
    ax.legend().remove()
    figure.legend(loc="outside lower center", ncols=columns, frameon=False, fontsize="small")
    return figure
