"""Errors against sample size, on logarithmic axes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator

from divcheck.convergence.result import RateStudy
from divcheck.plots import style

_SIZE_LABELS = {"both": "sample size m = n", "m": "sample size m", "n": "sample size n"}


def plot_rates(
    study: RateStudy, ax: Axes | None = None, *, label: str | None = None, bound: bool = True
) -> Axes:
    """Each estimator's errors with their quartiles and fitted line, and the theorem's rate.

    The theorem gives no constant, so its curve is drawn through the first error. To compare
    studies, draw them on one Axes, each with a `label`.
    """
    ax, sizes = style.axes(ax), study.sizes
    for name, fit in study.fits.items():
        drawn = sum(line.get_marker() == "o" for line in ax.lines)
        color = style.CYCLE[drawn % len(style.CYCLE)]
        names = [] if label is None else [style.literal(label)]
        names += [name] if label is None or len(study.fits) > 1 else []
        text = f"{', '.join(names)}: {fit.slope:.2f} ± {fit.high - fit.slope:.2f}"
        quartiles = np.quantile(abs(study.grid(name, study.measure)), [0.25, 0.75], axis=1)
        ax.fill_between(sizes, *quartiles, color=color, alpha=0.15, linewidth=0)
        ax.plot(sizes, fit.errors, "o", color=color, markersize=5, label=text)
        ax.plot(sizes, np.exp(fit.intercept) * sizes**fit.slope, color=color, linewidth=1.2)
    errors = [fit.errors for fit in study.fits.values()]
    if bound:
        dense = np.geomspace(sizes[0], sizes[-1], 50)
        curve = study.bound(dense) * errors[0][0] / study.bound(dense)[0]
        formula = study.bound.formula.replace("(", "{").replace(")", "}").replace("ln", r"\ln")
        proved = "proved" if study.conditions_hold else "not proved here"
        ax.plot(dense, curve, "--", color=style.MUTED, label=f"${formula}$, {proved}")
    ax.set_xscale("log")
    if np.any(errors):
        ax.set_yscale("log")
        low, high = ax.get_ylim()
        steps = (1,) if high > 300 * low else (1, 2, 5) if high > 5 * low else range(1, 10)
        ax.yaxis.set_major_locator(LogLocator(subs=tuple(steps)))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_locator(NullLocator())
    ticks = sizes[:: len(sizes) // 7 + 1]
    ax.set_xticks(ticks, [f"{size:,.0f}" for size in ticks])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xlabel(_SIZE_LABELS[study.design.vary])
    ax.set_ylabel(f"{study.statistic} |{study.measure}|, with quartiles")
    ax.legend(frameon=False, fontsize="small")
    return ax
