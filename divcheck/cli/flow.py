"""divcheck flow: move particles towards a target."""

import os
import warnings
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from divcheck.cli.divergence import divergence_options
from divcheck.cli.files import TABLE, load, reading_options
from divcheck.cli.output import echo_json, guard, json_option, output_option, seed_option

if TYPE_CHECKING:
    from divcheck.divergences import Regularised
    from divcheck.generators.flow import Flow
    from divcheck.io import ReadOptions, Table

_FILE = click.Path(dir_okay=False)
_POSITIVE = click.IntRange(min=1)
_WITH_RESUME = ("resume", "steps", "step", "out", "save", "plot", "gif", "as_json")


def _number_or(*words: str) -> Callable[[str], float | str]:
    return lambda text: text if text in words else float(text)


@click.command()
@click.argument("files", nargs=-1, type=TABLE, metavar="[START] TARGET")
@divergence_options
@click.option("--steps", type=click.IntRange(min=0), help="Steps to take.  [default: 200]")
@click.option(
    "--step",
    type=_number_or("auto", "safe"),
    metavar="SIZE",
    help="Euler step size, or 'safe' (mmd).  [default: auto, which never lets the objective rise]",
)
@click.option(
    "--anneal",
    type=_number_or("auto", "none", "representer"),
    default="auto",
    metavar="FIRST",
    help="Start lam (or L) here; 'none'; or 'representer', for entropies of finite recession.  "
    "[default: auto, which lowers it until a transport flow reaches the whole target]",
)
@click.option("--anneal-steps", type=_POSITIVE, help="Steps that takes.  [default: half]")
@click.option("--particles", type=_POSITIVE, help="Number to draw if there is no START.")
@click.option("--rtol", type=float, help="Tolerance of each solve.")
@click.option("--snapshot-every", type=_POSITIVE, help="Steps between frames of the GIF.")
@output_option("--out", "-o", kind="points", help="Write the particles: .csv, .tsv or .npy.")
@click.option("--save", type=_FILE, help="Keep the run in this .npz file, updated as it goes.")
@click.option("--resume", type=_FILE, help="Go on from a file of --save, and keep it updated.")
@output_option(
    "--plot", kind="figure", help="Draw the particles and objective: .png, .pdf or .svg."
)
@output_option("--gif", kind="animation", help="Write an animation.")
@reading_options
@seed_option
@json_option
def command(files: tuple[str, ...], resume: str | None, as_json: bool, **options: Any) -> int:
    """Move the particles in START towards the points in TARGET.

    TARGET is a file, or one of three-rings, neals-cross, bananas, two-gaussians and moons.
    Without START, the particles begin as a small cloud at the target's median.
    """
    from divcheck.generators.flow import FlowError

    outputs = {name: options.pop(name) for name in ("out", "save", "plot", "gif")}
    save = outputs["save"] or resume
    earlier = _earlier(resume) if resume else None
    if save:
        _guard_save(save, resume)
    try:
        with warnings.catch_warnings():  # The command reports an interrupt in its own words.
            warnings.filterwarnings("ignore", "The flow was interrupted")
            flow = _resumed(earlier, save, options) if earlier else _started(files, save, **options)
    except FlowError as error:
        if error.result is None or error.result.steps == 0:
            raise
        raise RuntimeError(f"{error} {_keep(error.result, save)}") from None
    if not flow.finished:
        click.echo(f"divcheck: interrupted. {_keep(flow, save)}", err=True)
        return 130
    _write(flow, outputs)
    if as_json:
        echo_json(flow.to_dict())
    else:
        click.echo(_summary(flow, outputs["out"]))
    return 0


def _guard_save(path: str, resume: str | None) -> None:
    """Only the run that resumes an unfinished flow may write over it."""
    from divcheck.core.saving import same_file
    from divcheck.generators.flow import load_flow

    resumed = resume is not None and same_file(path, resume)
    guard(path, "flow", "save", "resume")
    if (
        not resumed
        and os.path.isfile(path)
        and os.path.getsize(path)
        and not load_flow(path).finished
    ):
        raise ValueError(f"{path} holds an unfinished flow: use --resume {path}, or remove it.")


def _started(
    files: tuple[str, ...],
    save: str | None,
    *,
    divergence: "Regularised",
    reading: "ReadOptions",
    particles: int | None,
    seed: int,
    steps: int | None,
    step: Any,
    anneal: Any,
    **options: Any,
) -> "Flow":
    import numpy as np

    from divcheck.generators.flow import particle_flow
    from divcheck.generators.targets import cloud

    if len(files) not in (1, 2):
        raise ValueError("Give a TARGET, or START and TARGET, or --resume FILE.")
    if len(files) == 2 and particles:
        raise ValueError("--particles draws starting particles, so it cannot go with START.")
    rng = np.random.default_rng(seed)
    *starts, target = _tables(files, reading, rng)
    count = particles or min(len(target.points), 2000)
    return particle_flow(
        divergence,
        starts[0].points if starts else cloud(target.points, count, rng),
        target.points,
        None if step == "auto" else step,
        200 if steps is None else steps,
        x_weights=starts[0].weights if starts else None,
        y_weights=target.weights,
        anneal=None if anneal == "none" else anneal,
        checkpoint=save,
        columns=(starts[0] if starts else target).columns,
        **options,
    )


def _tables(files: tuple[str, ...], reading: "ReadOptions", rng: Any) -> list["Table"]:
    from divcheck.generators.targets import BY_NAME
    from divcheck.table import as_tables

    if files[-1] not in BY_NAME or Path(files[-1]).is_file():
        return load(files, reading)
    starts = load(files[:-1], reading) if len(files) > 1 else []
    return [*starts, *as_tables({files[-1]: BY_NAME[files[-1]](900, rng)})]


def _earlier(path: str) -> "Flow":
    from divcheck.generators.flow import load_flow

    context = click.get_current_context()
    for parameter in context.command.params:
        source = context.get_parameter_source(parameter.name or "")
        if parameter.name not in _WITH_RESUME and source is ParameterSource.COMMANDLINE:
            name = "a file to read" if parameter.name == "files" else parameter.opts[0]
            raise ValueError(f"--resume takes its settings from {path}, so leave out {name}.")
    return load_flow(path)


def _resumed(flow: "Flow", save: str | None, options: dict[str, Any]) -> "Flow":
    from divcheck.generators.flow import resume_flow

    return resume_flow(flow, options["steps"], step=options["step"], checkpoint=save)


def _keep(flow: "Flow", save: str | None) -> str:
    """Make sure that a run which stopped early is in a file, and say how to go on from it."""
    if save is None:
        names = (f"divcheck-flow-{number}.npz" for number in count(1))
        save = next(name for name in names if not os.path.lexists(name))
        flow.save(save)
    return f"{flow.steps:,} of {flow.planned:,} steps are kept; go on with --resume {save}"


def _write(flow: "Flow", outputs: dict[str, Any]) -> None:
    if outputs["out"]:
        from divcheck.io import write_points

        write_points(outputs["out"], flow.x.points, flow.columns)
    if outputs["plot"] or outputs["gif"]:
        from divcheck.plots import flow as plots
        from divcheck.plots import style

        if outputs["plot"]:
            style.save(plots.overview(flow), outputs["plot"])
        if outputs["gif"]:
            plots.save_gif(flow, outputs["gif"])


def _summary(flow: "Flow", out: str | None) -> str:
    size = "chosen at each step" if flow.settings.step is None else f"{flow.settings.step:g}"
    annealed = f" (annealed; {flow.requested.weight:g} was asked for)"
    lines = [
        f"Divergence  {flow.divergence.label}" + annealed * (flow.divergence != flow.requested),
        f"Particles   {len(flow.x.points):,}, towards {len(flow.y.points):,} points",
        f"Steps       {flow.steps:,}, of size {size}",
        f"Objective   {flow.objective[0]:.6g} -> {flow.objective[-1]:.6g}",
        f"Unreached   {flow.unreached:.2%} of the target",
        f"Written to  {out}" if out else "Use --out FILE to write the particles.",
    ]
    return "\n".join(lines)
