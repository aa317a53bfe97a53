"""The loop around a flow's steps: progress, saving and resuming."""

import os
import time
import warnings
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Literal

from numpy.typing import ArrayLike

from divcheck.core.arguments import whole
from divcheck.core.progress import progress_bar
from divcheck.core.saving import guarding
from divcheck.divergences import Regularised
from divcheck.generators.flow import steps as flow_steps
from divcheck.generators.flow.fields import FlowError
from divcheck.generators.flow.record import Flow, Recorder
from divcheck.generators.flow.steps import Settings, init, step

_CHECKPOINT_SECONDS = 5


def particle_flow(
    divergence: Regularised,
    x0: ArrayLike,
    y: ArrayLike,
    step: float | Literal["safe"] | None = None,
    steps: int = 200,
    *,
    x_weights: ArrayLike | None = None,
    y_weights: ArrayLike | None = None,
    anneal: float | Literal["auto", "representer"] | None = "auto",
    anneal_steps: int | None = None,
    snapshot_every: int | None = None,
    rtol: float | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    columns: tuple[str, ...] = (),
    progress: bool = True,
) -> Flow:
    """Move the particles `x0` towards the sample `y`, down the gradient of the `divergence`.

    A given `step` makes this Euler's method, x <- x - step * grad h(x) for the critic h (Neumayer
    et al.); "safe" is the envelope's `safe_step`. Without one, each step is sized so that the
    objective does not rise.

    By default a transport flow with no `step` that stalls short of some of the target lowers L (or
    lam), and raises it again as fast as the objective allows; `anneal=None` keeps it fixed. A
    number for `anneal` is a first value, from which it moves geometrically to the `divergence`'s
    own in `anneal_steps` steps, by default half of the `steps`. "representer" keeps lam just large
    enough that no mass leaves the target's points.

    `x_weights` and `y_weights` weigh the points, and `rtol` is the tolerance of each solve. The
    particles are kept every `snapshot_every` steps. `checkpoint` names a file that is brought up
    to date every few seconds, `columns` are names to keep with the coordinates, and `progress`
    shows a bar on a terminal.

    After Ctrl-C this warns and returns the flow so far. A FlowError carries it as `result`.

    >>> from divcheck import MMDMoreau
    >>> flow = particle_flow(MMDMoreau(), [0.0, 0.5], [1.0, 2.0], steps=100)
    >>> flow.particles.round(2), len(flow.objective)
    (array([1., 2.]), 101)
    """
    whole(steps, "steps", least=0)
    every = max(steps // 50, 1) if snapshot_every is None else snapshot_every
    whole(every, "snapshot_every")
    if anneal_steps is not None and anneal in (None, "auto", "representer"):
        raise ValueError("anneal_steps needs a number for anneal.")
    anneal_steps = max(steps // 2, 1) if anneal_steps is None else anneal_steps
    settings = Settings(
        step=None if step == "safe" else step, anneal=anneal, anneal_steps=anneal_steps, rtol=rtol
    )
    with _guarding(checkpoint):
        state = init(divergence, x0, y, settings, x_weights=x_weights, y_weights=y_weights)
        if step == "safe":
            settings = replace(settings, step=state.forces.safe_step(state.parameter))
            state = replace(state, settings=settings)
        recorder = Recorder.starting(state, int(steps), int(every), tuple(columns))
        return _run(recorder, checkpoint, progress)


def resume_flow(
    flow: Flow,
    steps: int | None = None,
    *,
    step: float | Literal["auto"] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> Flow:
    """Go on to the planned end of `flow`, or for `steps` more. `step` replaces its step size.

    `checkpoint` and `progress` are as in `particle_flow`.
    """
    if steps is not None:
        whole(steps, "steps", least=0)
    settings, clock = flow.settings, flow.clock
    if step is not None:
        settings = replace(settings, step=None if step == "auto" else step)
        clock = replace(clock, least=float(flow.objective[-1]), rises=0.0)
    last = float(flow.parameters[-1])
    planned = flow.planned if steps is None else flow.steps + int(steps)
    with _guarding(checkpoint):
        state = flow_steps.restore(flow.requested, flow.x, flow.y, settings, clock, last)
        return _run(Recorder.continuing(flow, state, planned), checkpoint, progress)


def _guarding(checkpoint: str | os.PathLike[str] | None) -> AbstractContextManager[None]:
    return nullcontext() if checkpoint is None else guarding(checkpoint, "flow")


def _run(recorder: Recorder, checkpoint: str | os.PathLike[str] | None, progress: bool) -> Flow:
    try:
        _advance(recorder, checkpoint, progress)
    except KeyboardInterrupt:
        done = recorder.state.clock.steps
        warnings.warn(f"The flow was interrupted after {done} steps.", stacklevel=3)
    except FlowError as error:
        error.result = recorder.flow()
        raise
    finally:
        if checkpoint is not None:
            recorder.flow().save(checkpoint)
    return recorder.flow()


def _advance(recorder: Recorder, checkpoint: str | os.PathLike[str] | None, progress: bool) -> None:
    remaining, due = recorder.planned - recorder.state.clock.steps, 0.0
    with progress_bar(remaining, "flow", progress) as bar:
        for _ in range(remaining):
            if checkpoint is not None and time.monotonic() >= due:
                recorder.flow().save(checkpoint)
                due = time.monotonic() + _CHECKPOINT_SECONDS
            recorder.add(step(recorder.state))
            bar.set_postfix_str(f"objective {recorder.state.objective:.4g}", refresh=False)
            bar.update()
