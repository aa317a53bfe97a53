"""Pictures of a particle flow: its particles, its objective, and an animation."""

from os import PathLike

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from divcheck.core.samples import Array
from divcheck.core.saving import replacing
from divcheck.generators.flow.record import Flow
from divcheck.plots.style import DATA, MODEL, axes, literal

_MAX_FRAMES = 120


def plot_particles(flow: Flow, *, frame: int = -1, ax: Axes | None = None) -> Axes:
    """Snapshot `frame` of `flow` on `ax`: the first two coordinates, or on a line, the two CDFs.

    Every frame of a flow gets the same limits. An axis with far outliers has an asinh scale.
    """
    ax = axes(ax, (5, 5))
    _draw(ax, flow, frame)
    _frame_axes(ax, flow)
    return ax


def plot_objective(
    flow: Flow, *, ax: Axes | None = None, label: str | None = None, color: str = MODEL
) -> Axes:
    """The objective of `flow` at each step, on `ax`, as a line with this `label` and `color`."""
    ax = axes(ax)
    marker = "o" if flow.steps == 0 else ""
    ax.plot(flow.objective, color=color, marker=marker, label=label and literal(label))
    if flow.objective.min() > 0:
        ax.set_yscale("log")
    ax.set(xlabel="step", ylabel="objective")
    if label:
        ax.legend(frameon=False)
    return ax


def overview(flow: Flow) -> Figure:
    """The first and last particles and the objective of `flow`, side by side."""
    figure = Figure(figsize=(12, 4.2), layout="constrained")
    first, last, curve = figure.subplots(1, 3)
    plot_particles(flow, frame=0, ax=first)
    plot_particles(flow, ax=last)
    plot_objective(flow, ax=curve)
    figure.legend(
        *last.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False
    )
    return figure


def save_gif(flow: Flow, path: str | PathLike[str]) -> None:
    """Animate up to 120 evenly spaced snapshots of `flow`, as a GIF at `path`."""
    figure = Figure(figsize=(4.8, 4.8), dpi=90, layout="constrained")
    canvas, ax = FigureCanvasAgg(figure), figure.subplots()
    plot_particles(flow, ax=ax)
    canvas.draw()
    figure.set_layout_engine("none")  # The axes must not jitter as the title changes.
    ax.set_autoscale_on(False)
    images = []
    for frame in np.unique(np.linspace(0, len(flow.snapshots) - 1, _MAX_FRAMES).round()):
        for line in list(ax.lines):
            line.remove()
        _draw(ax, flow, int(frame))
        canvas.draw()
        image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        images.append(image.quantize(64, method=Image.Quantize.FASTOCTREE))
    durations = [80] * (len(images) - 1) + [1500]
    with replacing(path) as file:
        images[0].save(
            file, "GIF", save_all=True, append_images=images[1:], duration=durations, loop=0
        )


def _draw(ax: Axes, flow: Flow, frame: int) -> None:
    for points, weights, color, label in (
        (flow.y.points, flow.y.weights, DATA, "target"),
        (flow.snapshots[frame], flow.x.weights, MODEL, "particles"),
    ):
        if points.shape[1] == 1:
            ax.ecdf(points[:, 0], weights, color=color, label=label)
        else:
            size = float(np.clip(70 / len(flow.y.points) ** 0.5, 1.5, 6))
            x, y = points[weights > 0, :2].T
            ax.plot(x, y, "o", ms=size, mew=0, alpha=0.7, color=color, label=label)
    ax.set_title(f"step {flow.snapshot_steps[frame]:,}")


def _frame_axes(ax: Axes, flow: Flow) -> None:
    d = flow.y.points.shape[1]
    names = [literal(name) for name in flow.columns or ("x1", "x2")]
    ax.set(xlabel=names[0], ylabel=names[1] if d > 1 else "share at or below")
    target = flow.y.points[flow.y.weights > 0]
    points = np.concatenate([target, *flow.snapshots[:, flow.x.weights > 0]])
    spans = []
    scales = (ax.set_xscale, ax.set_xlim, ax.xaxis), (ax.set_yscale, ax.set_ylim, ax.yaxis)
    for k, (set_scale, set_limits, axis) in enumerate(scales[:d]):
        low, high = points[:, k].min(), points[:, k].max()
        if width := _linear_width(target[:, k]):
            set_scale("asinh", linear_width=width)
            axis.set_ticks(_decades(width, max(-low, high)))
            axis.set_ticks([], minor=True)
            set_limits(low - 0.2 * (abs(low) + width), high + 0.2 * (abs(high) + width))
        else:
            margin = 0.05 * ((high - low) or abs(high) or 1)
            set_limits(low - margin, high + margin)
            spans.append(high - low + 2 * margin)
    if len(spans) == 2 and max(spans) < 4 * min(spans):
        ax.set_aspect("equal")


def _decades(width: float, top: float) -> Array:
    """Zero, and up to four powers of ten on each side that are clear of it."""
    exponents = np.arange(np.ceil(np.log10(width)), np.log10(top))
    powers = 10 ** exponents[::-1][:: len(exponents) // 5 + 1]
    return np.concatenate([-powers, [0], powers[::-1]])


def _linear_width(values: Array) -> float | None:
    """The size of the body, if outliers would squeeze it into a twentieth of a linear axis."""
    body = float(np.quantile(abs(values), 0.8))
    return body if 0 < 20 * body < abs(values).max() else None
