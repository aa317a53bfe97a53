"""Fill the page's template with a result and its figures."""

import base64
import io
import os
import warnings
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from divcheck.checking import summary
from divcheck.checking.diagnostics import drivers, sweep
from divcheck.checking.direction import Direction
from divcheck.checking.ranking import Ranking
from divcheck.checking.result import Check
from divcheck.core.saving import replacing
from divcheck.divergences import W1Proximal
from divcheck.plots.check import plot_misses, plot_null, plot_radii, plot_sweeps
from divcheck.plots.hill import plot_hill
from divcheck.plots.phase import plot_phase
from divcheck.plots.style import DATA, MODEL
from divcheck.tails import Bounded, Estimated, Sides, Tail

_NULL_DRAWS = 99
# Text stays text, so the browser's fonts draw names in any script. The salt fixes the ids.
_SVG: Any = {"svg.fonttype": "none", "svg.hashsalt": "divcheck", "text.usetex": False}


def _figure(draw: Callable[[Axes], object]) -> str:
    """A figure as a data URL. Inside an <img>, nothing in it can run."""
    image = io.BytesIO()
    with matplotlib.rc_context(_SVG), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(4.8, 3.9), layout="constrained")
        draw(figure.subplots())
        figure.savefig(image, format="svg", dpi=160, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"


def _hill_figure(check: Check) -> str:
    def draw(ax: Axes) -> None:
        for source, label, colour in ((check.x, "model", MODEL), (check.y, "data", DATA)):
            if not source.constant:
                plot_hill(source.points, source.weights, ax=ax, label=label, color=colour)

    return _figure(draw)


def _without_idle_side(p: Tail, q: Tail) -> tuple[Tail, Tail]:
    """Drop a side of the line that is light in both samples: it would only stretch the axes."""
    if not (isinstance(p, Sides) and isinstance(q, Sides)):
        return p, q
    pairs = [(p.left, q.left), (p.right, q.right)]
    heavy = [
        pair
        for pair in pairs
        if not all(isinstance(t, Bounded) or (isinstance(t, Estimated) and t.low > 6) for t in pair)
    ]
    return heavy[0] if len(heavy) == 1 else (p, q)


def _phase_figure(check: Check, direction: Direction) -> str:
    divergence = check.settings.divergence
    shown = divergence if divergence.parts else W1Proximal()
    d = len(check.y.columns)
    pair = _without_idle_side(direction.tails.p, direction.tails.q)
    return _figure(lambda ax: plot_phase(shown, *pair, d=d, names=direction.names, ax=ax))


def render(result: Check | Ranking) -> str:
    """The page as text. For a ranking it holds the table, and then the best model's check."""
    ranking = result if isinstance(result, Ranking) else None
    check = result.entries[0].check if isinstance(result, Ranking) else result
    settings = check.settings
    null = check.test.null_values(_NULL_DRAWS, jobs=settings.jobs, progress=settings.progress)
    sweeps = {direction.label: sweep(direction, settings) for direction in check.directions}
    spread = not (check.x.constant and check.y.constant)
    environment = Environment(
        loader=PackageLoader("divcheck.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
    )
    page = environment.get_template("page.html").render(
        check=check,
        ranking=ranking,
        words=summary,
        version=version("divcheck"),
        transport=bool(settings.divergence.parts),
        drivers=[(direction, drivers(direction)) for direction in check.directions],
        sweep=sweeps[check.forward.label],
        zip=zip,
        figures={
            "null": _figure(lambda ax: plot_null(check, null, ax)),
            "misses": _figure(lambda ax: plot_misses(check, ax)),
            "survival": _figure(lambda ax: plot_radii(check, ax)) if spread else None,
            "hill": _hill_figure(check),
            "phases": [_phase_figure(check, direction) for direction in check.directions],
            "sweep": _figure(lambda ax: plot_sweeps(sweeps, ax)),
        },
    )
    return page.lstrip()


def write_report(result: Check | Ranking, path: str | os.PathLike[str]) -> None:
    """Write the page for a result of `check` or `rank`."""
    page = render(result)
    with replacing(path) as file:
        file.write(page.encode(errors="backslashreplace"))
