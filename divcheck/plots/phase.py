"""Phase diagrams: where a divergence is finite, estimable and has a rate, and where data sit."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import MaxNLocator

from divcheck import tails
from divcheck.core.samples import Array
from divcheck.divergences import Divergence
from divcheck.plots import style
from divcheck.symbolic import profiles
from divcheck.symbolic.estimability import NOT_ESTIMABLE, estimability
from divcheck.symbolic.finiteness import finiteness
from divcheck.symbolic.problem import Problem, pose
from divcheck.symbolic.rates import sample_complexity
from divcheck.symbolic.symbols import Expr
from divcheck.symbolic.theorems import FINITE, INFINITE

PHASES = {
    "unknown": style.UNKNOWN,
    "infinite": style.INFINITE,
    "finite, not estimable": "#F7EBB5",
    "finite": style.FINITE,
    "finite, with a rate": "#86C7B0",
}
_PIXELS = 500
_STRIP = 0.12  # The share of an axis that stands for tails lighter than any power.
_X, _Y = sp.symbols("x y", positive=True)


def _phases(divergence: Divergence, p: Any, q: Any, problem: Problem, x: Array, y: Array) -> Array:
    """Positions in PHASES on the grid x by y, from verdicts that leave _X and _Y free."""

    def holds(condition: Expr) -> Any:
        grid = sp.lambdify((_X, _Y), condition, "numpy")(*np.meshgrid(x, y))
        return np.broadcast_to(grid, (len(y), len(x)))

    given: dict[str, Any] = {"d": problem.d, "paper_only": problem.paper_only}
    value = finiteness(divergence, p, q, **given).conditions
    finite = holds(value[FINITE])
    lost = holds(estimability(divergence, p, q, **given).conditions[NOT_ESTIMABLE])
    rate = holds(sample_complexity(divergence, p, q, **given).condition)
    return np.select([rate, finite & lost, finite, holds(value[INFINITE])], [4, 2, 3, 1], 0)


class _IndexAxis(NamedTuple):
    """Tail indices up to `end`, then a strip for "no power tail", drawn as density exponents."""

    d: int
    end: float

    @property
    def edge(self) -> float:
        return self.end / (1 - _STRIP)

    def grids(self) -> tuple[Array, Array]:
        centres = (np.arange(_PIXELS) + 0.5) * self.edge / _PIXELS
        return centres[centres < self.end], centres[centres >= self.end]

    def place(self, tail: tails.Tail) -> tuple[float, float]:
        """Where the low end and the high end of an index go."""
        low, high = map(float, profiles.index(tail))
        strip = (self.end + self.edge) / 2
        return self.d + min(low, strip), self.d + min(high, strip)

    def label(self, ax: Axes, which: str, symbol: str, name: str) -> None:
        axis, rule = (ax.xaxis, ax.axvline) if which == "x" else (ax.yaxis, ax.axhline)
        ticks = MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(self.d, self.d + self.end)
        ticks = [tick for tick in ticks if self.d <= tick <= self.d + 0.9 * self.end]
        labels = [f"{tick:.10g}" for tick in ticks]
        axis.set_ticks([*ticks, self.d + (self.end + self.edge) / 2], [*labels, "no power\ntail"])
        axis.set_label_text(f"{symbol} = {self.d} + tail index of {style.literal(name)}")
        rule(self.d + self.end, color="white", linewidth=3, zorder=1)


def _index_axis(problem: Problem, tail: tails.Tail, least: float) -> _IndexAxis:
    ends = [float(end) for part in profiles.parts(tail) for end in profiles.index(part)]
    furthest = max((end for end in ends if end < math.inf), default=0)
    return _IndexAxis(int(problem.d or 0), max(least, 1.25 * furthest))


def _numeric(divergence: Divergence, p: Any, q: Any, given: dict[str, Any]) -> Problem:
    problem = pose(divergence, p, q, **given)
    if problem.d is None or problem.free_symbols:
        raise ValueError("A phase diagram needs the dimension d, and numbers rather than symbols.")
    return problem


def _light(tail: tails.Tail) -> tails.Tail:
    """The tail that colours the strip: the user's own, if it belongs there."""
    own = isinstance(tail, tails.Light | tails.Lognormal | tails.Bounded)
    return tail if own else tails.Estimated(math.inf)


def _paint(ax: Axes, phases: Array, extent: tuple[float, float, float, float]) -> None:
    colours = ListedColormap(list(PHASES.values()))
    ax.imshow(
        phases,
        cmap=colours,
        vmin=-0.5,
        vmax=len(PHASES) - 0.5,
        extent=extent,
        origin="lower",
        aspect="auto",
        interpolation="nearest",
    )
    shown = [
        Patch(color=c, label=name) for i, (name, c) in enumerate(PHASES.items()) if i in phases
    ]
    ax.legend(
        handles=shown[::-1],
        loc="upper center",
        bbox_to_anchor=(0.5, -0.24),
        ncols=2,
        frameon=False,
        fontsize="small",
    )


def _mark(ax: Axes, x: tuple[float, ...], y: tuple[float, ...], label: str) -> None:
    """A point if both indices are known, and otherwise the box of their intervals.

    A box gets no point: its middle is not the estimate, least of all where it is open above.
    """
    corner, width, height = (x[0], y[0]), x[1] - x[0], y[1] - y[0]
    ax.add_patch(Rectangle(corner, width, height, facecolor="#0002", edgecolor="black", lw=1.5))
    if width == height == 0:
        ax.plot(*corner, "o", color="black", markersize=5)
    ax.annotate(label, corner, (4, 4), textcoords="offset points", size="small")


def _title(ax: Axes, problem: Problem, status: str) -> None:
    alpha = "" if problem.alpha is None else f", α = {problem.alpha}"
    first, second = map(style.literal, problem.names)
    kind = type(problem.divergence).__name__
    ax.set_title(f"{kind}({first} ‖ {second}){alpha}: {status}", fontsize="medium")


def _has_exponents(problem: Problem) -> bool:
    shapes = tails.Cone | tails.Product
    return not (isinstance(problem.first, shapes) or isinstance(problem.second, shapes))


def _marks(problem: Problem) -> dict[str, tuple[tails.Tail, tails.Tail]]:
    first, second = problem.first, problem.second
    if not _has_exponents(problem):
        raise ValueError("Cones and products have no single density exponent; use plot_alpha.")
    if not (isinstance(first, tails.Sides) or isinstance(second, tails.Sides)):
        return {"": (first, second)}
    pairs = zip(tails.sides(first), tails.sides(second), strict=True)
    return dict(zip(("left", "right"), pairs, strict=True))


def plot_phase(
    divergence: Divergence, p: Any = None, q: Any = None, *, ax: Axes | None = None, **given: Any
) -> Axes:
    """Draw the (beta1, beta2) plane at the divergence's alpha, with the two laws in it.

    `divergence`, `p`, `q` and `given` are as in `finiteness`. Laws on the line get a mark on `ax`
    for each side.
    """
    problem = _numeric(divergence, p, q, given)
    marks = _marks(problem)
    across, up = _index_axis(problem, problem.first, 4), _index_axis(problem, problem.second, 7)
    columns = list(zip((tails.Power(_X), _light(problem.first)), across.grids(), strict=True))
    rows = zip((tails.Power(_Y), _light(problem.second)), up.grids(), strict=True)
    blocks = [
        [_phases(divergence, first, second, problem, x, y) for first, x in columns]
        for second, y in rows
    ]
    ax, d = style.axes(ax, (6, 5)), across.d
    _paint(ax, np.block(blocks), (d, d + across.edge, d, d + up.edge))
    for label, (first, second) in marks.items():
        _mark(ax, across.place(first), up.place(second), label)
    across.label(ax, "x", "β₁", problem.names[0])
    up.label(ax, "y", "β₂", problem.names[1])
    _title(ax, problem, finiteness(divergence, p, q, **given).status)
    return ax


def _with_heaviest(tail: tails.Tail, other: tails.Radial) -> tails.Tail:
    """The tail with its heavier side, or all of it, replaced."""
    if isinstance(tail, tails.Sides):
        left_heavier = profiles.index(tail.left).low < profiles.index(tail.right).low
        return replace(tail, left=other) if left_heavier else replace(tail, right=other)
    if isinstance(tail, tails.Product):
        least = min(tail.factors, key=lambda factor: profiles.index(factor).low)
        factors: Any = (_with_heaviest(f, other) if f == least else f for f in tail.factors)
        return replace(tail, factors=factors)
    if isinstance(tail, tails.Cone) and isinstance(other, tails.Power):
        return replace(tail, index=other.index)
    return other


def plot_alpha(
    divergence: Divergence, p: Any = None, q: Any = None, *, ax: Axes | None = None, **given: Any
) -> Axes:
    """Draw the (alpha, beta1) plane for Q as it is, with P at the divergence's alpha.

    `divergence`, `p`, `q`, `ax` and `given` are as in `plot_phase`.
    A colour holds for the whole of Q's interval. KL is widened to a thin column at alpha = 1.
    """
    if divergence.entropy_order is None:
        raise ValueError(f"The phases of {type(divergence).__name__} do not depend on an alpha.")
    problem = _numeric(divergence, p, q, given)
    alpha, up = float(divergence.entropy_order), _index_axis(problem, problem.first, 4)
    widest = max(5, 1.5 * alpha)
    alphas = (np.arange(_PIXELS) + 0.5) * widest / _PIXELS
    alphas[np.abs(alphas - 1) < 2 * widest / _PIXELS] = 1
    free = divergence.with_alpha(_X)
    firsts = (
        _with_heaviest(problem.first, t) for t in (tails.Power(_Y), tails.Estimated(math.inf))
    )
    blocks = [
        _phases(free, first, problem.second, problem, alphas, y)
        for first, y in zip(firsts, up.grids(), strict=True)
    ]
    ax = style.axes(ax, (6, 5))
    _paint(ax, np.vstack(blocks), (0, widest, up.d, up.d + up.edge))
    _mark(ax, (alpha, alpha), up.place(problem.first), "")
    up.label(ax, "y", "β₁", problem.names[0])
    ax.set_xlabel("α")
    _title(ax, problem, finiteness(divergence, p, q, **given).status)
    return ax


def plot_phases(
    divergence: Divergence,
    p: Any = None,
    q: Any = None,
    *,
    figure: Figure | None = None,
    **given: Any,
) -> Figure:
    """Draw, side by side, whichever of the two diagrams apply, on `figure` or a new one.

    `divergence`, `p`, `q` and `given` are as in `plot_phase`.
    """
    figure = figure or Figure(figsize=(11, 5), layout="constrained")
    plots = [] if divergence.entropy_order is None else [plot_alpha]
    if not plots or _has_exponents(_numeric(divergence, p, q, given)):
        plots.insert(0, plot_phase)
    for plot, ax in zip(plots, figure.subplots(1, len(plots), squeeze=False)[0], strict=True):
        plot(divergence, p, q, ax=ax, **given)
    return figure
