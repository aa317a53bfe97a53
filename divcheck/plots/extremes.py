"""Models against data in the user's units: quantiles, survival and the corners of a pair."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import AsinhLocator, FuncFormatter, LogLocator, MaxNLocator, NullLocator
from scipy.special import betaincinv, expit, logit

from divcheck.checking.describing import corner_shares, own_levels
from divcheck.checking.numerals import amount, digits_for, level_text
from divcheck.checking.pair import Ordered
from divcheck.checking.quantiles import interval, worth
from divcheck.checking.result import Check
from divcheck.core.samples import Array
from divcheck.plots.style import CYCLE, DATA, MUTED, axes, literal

Checks = Check | Mapping[str, Check]
_BAND = {"color": DATA, "alpha": 0.15, "linewidth": 0, "label": "data, 95% band"}
_LARGEST = 1e150  # Matplotlib overflows on the way to larger values.


def _named(checks: Checks) -> list[tuple[Check, dict[str, str]]]:
    """Each check, with its line's label and colour."""
    named = {"model": checks} if isinstance(checks, Check) else checks
    styles = [(colour, line) for line in ("-", "--", ":") for colour in CYCLE[1:]]
    return [
        (check, {"label": literal(name if len(name) < 32 else f"…{name[-30:]}"), "c": c, "ls": ls})
        for (name, check), (c, ls) in zip(named.items(), styles, strict=False)
    ]


def _levels(rows: float) -> Array:
    reach = logit(1 - 0.5 / rows)
    return np.asarray(expit(np.linspace(-reach, reach, 161)))


def _in_units(ax: Axes, axis: Axis, values: Array, data: Ordered) -> None:
    """A scale that shows both the body and the far values, with plain numbers on it."""
    low, high, middle = values.min(), values.max(), abs(float(data.quantile(0.5)))
    set_scale = ax.set_xscale if axis is ax.xaxis else ax.set_yscale
    if low > 0 and high > 20 * low and data.values[0] >= 0:
        set_scale("log")
        axis.set_major_locator(LogLocator(subs=(1,) if high > 1e3 * low else (1, 3), numticks=5))
    elif high - low > 60 * data.scale > 6 * middle:
        set_scale("asinh", linear_width=3 * data.scale)
        axis.set_major_locator(AsinhLocator(3 * data.scale, numticks=6, symthresh=0, base=10))
    else:
        axis.set_major_locator(MaxNLocator(5))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda v, _: amount(v, digits_for(middle, data.scale))))


def plot_qq(checks: Checks, column: int = 0, ax: Axes | None = None) -> Axes:
    """Each model's quantiles of a `column` against the data's, on `ax`.

    `checks` is one check, or several of the same data by name. A right model stays in the band.
    """
    ax, named = axes(ax), _named(checks)
    pair = named[0][0].pair
    data = pair.ordered(column)[1]
    levels = _levels(data.size)
    seen = data.quantile(levels).clip(-_LARGEST, _LARGEST)
    curves = [
        c.pair.ordered(column)[0].quantile(levels).clip(-_LARGEST, _LARGEST) for c, _ in named
    ]
    anchors = np.array([0.001, 0.05, 0.5, 0.95, 0.999])
    worths = np.interp(levels, anchors, [worth(pair.y, column, data, each) for each in anchors])
    ends = np.array([interval(data, *each) for each in zip(levels, worths, strict=True)])
    shown = np.concatenate([seen, *curves])
    ax.fill_between(seen, *ends.clip(shown.min(), shown.max()).T, **_BAND)  # type: ignore[arg-type]
    ax.plot(seen, seen, color=DATA, linewidth=0.8)
    for curve, (_, style) in zip(curves, named, strict=True):
        ax.plot(seen, curve, linewidth=1.4, **style)  # type: ignore[arg-type]
    _in_units(ax, ax.xaxis, seen, data)
    _in_units(ax, ax.yaxis, shown, data)
    name = literal(pair.columns[column])
    ax.set(xlabel=f"{name}: quantile of the data", ylabel="quantile of the model")
    ax.legend(frameon=False, fontsize=8, loc="upper left")
    return ax


def _share_band(shares: Array, rows: float) -> tuple[Array, Array]:
    """Jeffreys' 95% interval for each share."""
    low, high = (
        betaincinv(shares * rows + 0.5, (1 - shares) * rows + 0.5, q) for q in (0.025, 0.975)
    )
    return low, high


def plot_exceedance(
    checks: Checks, column: int = 0, side: str = "right", ax: Axes | None = None
) -> Axes:
    """The share of rows beyond each value of a `column`, on its left or right `side`, on `ax`.

    `checks` is one check, or several of the same data by name.
    """
    ax, named, is_right = axes(ax), _named(checks), side == "right"
    pair = named[0][0].pair
    data = pair.ordered(column)[1]

    def curve(ordered: Ordered, least: float) -> tuple[Array, Array]:
        shares = np.geomspace(0.5, min(max(least, 0.5 / ordered.size), 0.25), 200)
        return ordered.quantile(1 - shares if is_right else shares).clip(
            -_LARGEST, _LARGEST
        ), shares

    values, shares = curve(data, 0)
    rows = worth(pair.y, column, data, 0.99 if is_right else 0.01)
    ax.fill_between(values, *_share_band(shares, rows), **_BAND)  # type: ignore[arg-type]
    ax.plot(values, shares, color=DATA, linewidth=1.4, label="data")
    curves = [curve(check.pair.ordered(column)[0], shares[-1] / 2) for check, _ in named]
    for each, (_, style) in zip(curves, named, strict=True):
        ax.plot(*each, linewidth=1.4, **style)  # type: ignore[arg-type]
    _in_units(ax, ax.xaxis, np.concatenate([values, *(each[0] for each in curves)]), data)
    ax.set(yscale="log", ylim=(shares[-1] / 2.5, 0.6), xlabel=literal(pair.columns[column]))
    ax.set_ylabel(f"share of rows {'above' if is_right else 'below'}")
    ax.yaxis.set_major_formatter(FuncFormatter(lambda share, _: level_text(share)))
    ax.yaxis.set_minor_locator(NullLocator())
    ax.legend(frameon=False, fontsize=8, loc="upper right" if is_right else "upper left")
    return ax


def plot_corners(checks: Checks, columns: tuple[int, int] = (0, 1), ax: Axes | None = None) -> Axes:
    """Of the rows that are extreme in one of two `columns`, the share that are in both, on `ax`.

    `checks` is one check, or several of the same data by name.
    """
    ax, named = axes(ax), _named(checks)
    first = named[0][0]
    depths = np.geomspace(min(max(10 / first.telling_rows, 0.002), 0.2), 0.5, 30)
    shares, places = np.r_[depths, depths[::-1]], logit(np.r_[depths, 1 - depths[::-1]])

    def curve(levels: Array) -> Array:
        lower, upper = (corner_shares(levels, corner, depths) for corner in ("lower", "upper"))
        return np.asarray(np.r_[lower, upper[::-1]] / shares).clip(max=1)

    seen = curve(own_levels(first.pair, columns)[1])
    ax.fill_between(places, *_share_band(seen, shares * first.telling_rows), **_BAND)  # type: ignore[arg-type]
    ax.plot(places, seen, color=DATA, linewidth=1.4, label="data")
    for check, style in named:
        ax.plot(places, curve(own_levels(check.pair, columns)[0]), linewidth=1.4, **style)  # type: ignore[arg-type]
    ax.plot(places, shares, color=MUTED, linewidth=0.8, linestyle=":", label="independent")
    ticks = [(k, share) for k in (0, 1) for share in (0.01, 0.1) if share >= depths[0]]
    ax.set_xticks(
        [0, *(logit(1 - share if k else share) for k, share in ticks)],
        ["half", *(f"{'top' if k else 'bottom'}\n{level_text(share)}" for k, share in ticks)],
    )
    names = " and ".join(literal(first.pair.columns[k]) for k in columns)
    ax.set(xlabel=names, ylabel="share that are in both", ylim=(0, 1))
    ax.legend(frameon=False, fontsize=8, loc="best", ncols=2)
    return ax
