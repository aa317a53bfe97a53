"""The figures of the page, each as a data URL. Inside an <img>, nothing in one can run."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from itertools import combinations, islice
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from divcheck.checking.direction import Direction
from divcheck.checking.result import Check
from divcheck.divergences import W1Proximal
from divcheck.plots.check import plot_misses, plot_null, plot_sweeps
from divcheck.plots.extremes import plot_corners, plot_exceedance, plot_qq
from divcheck.plots.hill import plot_hill
from divcheck.plots.phase import plot_phase
from divcheck.plots.style import DATA, MODEL
from divcheck.tails import Bounded, Estimated, Sides, Tail, Unknown

_DRAWN_PAIRS = 4
# Text stays text, so the browser's fonts draw names in any script. The salt fixes the ids.
_SVG: Any = {"svg.fonttype": "none", "svg.hashsalt": "divcheck", "text.usetex": False}


def _figure(draw: Callable[..., object]) -> str:
    image = io.BytesIO()
    with matplotlib.rc_context(_SVG), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(4.8, 3.6), layout="constrained")
        draw(ax=figure.subplots())
        figure.savefig(image, format="svg", dpi=160, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"


def of_column(checks: Mapping[str, Check], k: int) -> list[tuple[str, str]]:
    """A description and an image: the QQ plot, and each side on which the data have a tail."""
    left, right = next(iter(checks.values())).pair.ordered(k)[1].edges
    sides = ["right"] * (left or not right) + ["left"] * (not left)
    return [
        ("Quantiles of the models against those of the data", _figure(partial(plot_qq, checks, k))),
        *((f"The {s} tail", _figure(partial(plot_exceedance, checks, k, s))) for s in sides),
    ]


def of_corners(checks: Mapping[str, Check]) -> list[str]:
    """The pairs with findings, and then the first ones."""
    columns = next(iter(checks.values())).y.columns
    found = [f.columns for check in checks.values() for f in check.findings if len(f.columns) == 2]
    named = [(columns.index(a), columns.index(b)) for a, b in found]
    first = islice(combinations(range(len(columns)), 2), _DRAWN_PAIRS)
    pairs = list(dict.fromkeys([*named, *first]))[:_DRAWN_PAIRS]
    return [_figure(partial(plot_corners, checks, pair)) for pair in pairs]


def _hill(check: Check, ax: Axes) -> None:
    for side, label, colour in ((check.x, "model", MODEL), (check.y, "data", DATA)):
        if not side.constant and side.law is None:
            plot_hill(side.points, side.weights, ax=ax, label=label, color=colour)


def _heavy_pair(p: Tail, q: Tail) -> tuple[Tail, Tail]:
    """Drop a side of the line that is light in both samples: it would only stretch the axes."""
    if not (isinstance(p, Sides) and isinstance(q, Sides)):
        return p, q
    heavy = [
        pair
        for pair in ((p.left, q.left), (p.right, q.right))
        if not all(isinstance(t, Bounded) or (isinstance(t, Estimated) and t.low > 6) for t in pair)
    ]
    return heavy[0] if len(heavy) == 1 else (p, q)


def _phases(check: Check, direction: Direction) -> str | None:
    """None for tails that have no place on the diagram's axes."""
    divergence = check.settings.divergence
    shown = divergence if divergence.parts else W1Proximal()
    pair = _heavy_pair(direction.tails.p, direction.tails.q)
    if Unknown() in pair:
        return None
    try:
        return _figure(partial(plot_phase, shown, *pair, d=check.pair.d, names=direction.names))
    except ValueError:
        return None


def of_appendix(check: Check) -> dict[str, Any]:
    return {
        "null": _figure(partial(plot_null, check, check.test.null_values(999))),
        "misses": _figure(partial(plot_misses, check)),
        "hill": None if check.y.constant else _figure(partial(_hill, check)),
        "phases": [_phases(check, direction) for direction in check.directions],
        "sweep": _figure(partial(plot_sweeps, check.sweeps)),
    }
