"""What a flow has done so far, in memory and in a file."""

import math
import os
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from divcheck.core.archives import (
    Arrays,
    Format,
    Header,
    UnreadableError,
    read_archive,
    write_archive,
)
from divcheck.core.arguments import real, whole
from divcheck.core.samples import Array, Sample, as_pair
from divcheck.core.spelling import option
from divcheck.core.strict_json import strict
from divcheck.divergences import Regularised
from divcheck.divergences.stored import from_stored, to_stored
from divcheck.generators.flow.reach import unreached_share
from divcheck.generators.flow.steps import Clock, Settings, State

FORMAT = Format("flow", "flow", version=1)
MOST_KEPT = 250_000_000  # 2 GB.


@dataclass(frozen=True, kw_only=True, eq=False)
class Flow:
    """A flow's particles and history. `requested` is the divergence asked for, its width fixed."""

    requested: Regularised
    settings: Settings
    planned: int
    snapshot_every: int = field(repr=False)
    columns: tuple[str, ...] = field(repr=False)
    clock: Clock = field(repr=False)
    x: Sample = field(repr=False)
    y: Sample = field(repr=False)
    history: Array = field(repr=False)  # A row for each step, from 0: objective, time, L or lam.
    snapshots: Array = field(repr=False)  # (frames, particles, d); the last is the present.

    @property
    def divergence(self) -> Regularised:
        """The divergence of the last objective: annealing may have left it another L or lam."""
        used = float(self.parameters[-1])
        return self.requested if used == self.requested.weight else self.requested.with_weight(used)

    @cached_property
    def unreached(self) -> float:
        """The share of the target that lies beyond every particle, or has none nearby."""
        return unreached_share(self.x, self.y)

    @property
    def particles(self) -> Array:
        """Where the particles are, shaped like x0."""
        return self.x.points.reshape(self.x.shape).copy()

    @property
    def steps(self) -> int:
        return self.clock.steps

    @property
    def finished(self) -> bool:
        return self.steps >= self.planned

    @property
    def objective(self) -> Array:
        """The divergence before the first step and after each."""
        return self.history[:, 0]

    @property
    def times(self) -> Array:
        """The sum of the step sizes so far."""
        return self.history[:, 1]

    @property
    def parameters(self) -> Array:
        """The L or lam at which each objective was taken."""
        return self.history[:, 2]

    @property
    def snapshot_steps(self) -> list[int]:
        return [*range(0, self.steps, self.snapshot_every), self.steps]

    def to_dict(self) -> dict[str, Any]:
        return {
            "divergence": to_stored(self.divergence),
            "steps": self.steps,
            "planned": self.planned,
            "finished": self.finished,
            "unreached": self.unreached,
            "step": self.settings.step,
            "objective": self.objective.tolist(),
            "times": strict(self.times.tolist()),
            "columns": list(self.columns),
            "particles": self.x.points.tolist(),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `path` for `load_flow`, completely or not at all, and over no other kind."""
        header = {
            "divergence": to_stored(self.requested),
            "settings": asdict(self.settings),
            "clock": asdict(self.clock),
            "planned": self.planned,
            "snapshot_every": self.snapshot_every,
            "columns": self.columns,
            "shape": self.x.shape,
        }
        arrays = {
            "history": self.history,
            "snapshots": self.snapshots,
            "x_weights": self.x.weights,
            "y": self.y.points,
            "y_weights": self.y.weights,
        }
        write_archive(path, FORMAT, header, arrays)


@dataclass
class Recorder:
    """Collects a flow's history. An interrupt anywhere in `add` leaves it consistent."""

    state: State
    planned: int
    snapshot_every: int
    columns: tuple[str, ...]
    rows: list[Any]
    frames: list[Array]

    @classmethod
    def starting(cls, state: State, planned: int, every: int, columns: tuple[str, ...]) -> Self:
        if len(columns) not in (0, state.x.points.shape[1]):
            raise ValueError(f"columns must name every coordinate, got {len(columns)} names.")
        return cls(state, planned, every, tuple(map(str, columns)), [_row(state)], [])

    @classmethod
    def continuing(cls, flow: Flow, state: State, planned: int) -> Self:
        rows, frames = list(flow.history), list(flow.snapshots[:-1])
        return cls(state, planned, flow.snapshot_every, flow.columns, rows, frames)

    def __post_init__(self) -> None:
        frames = self.planned // self.snapshot_every + 2
        if frames * self.state.x.points.size > MOST_KEPT:
            raise ValueError(
                f"A flow keeps at most {MOST_KEPT:,} coordinates, and {frames:,} snapshots of "
                f"these particles have more. Raise {option('snapshot_every')}, or use fewer."
            )

    def add(self, state: State) -> None:
        if self.state.clock.steps % self.snapshot_every == 0:
            self.frames.append(self.state.x.points)
        self.rows.append(_row(state))
        self.state = state

    def flow(self) -> Flow:
        state, steps = self.state, self.state.clock.steps
        frames = self.frames[: len(range(0, steps, self.snapshot_every))]
        return Flow(
            requested=state.forces.divergence,
            settings=state.settings,
            planned=self.planned,
            snapshot_every=self.snapshot_every,
            columns=self.columns,
            clock=state.clock,
            x=state.x,
            y=state.y,
            history=np.array(self.rows[: steps + 1]),
            snapshots=np.stack([*frames, state.x.points]),
        )


def _row(state: State) -> tuple[float, float, float]:
    return state.objective, state.clock.time, state.parameter


def load_flow(path: str | os.PathLike[str], divergence: Regularised | None = None) -> Flow:
    """Read the flow at `path`. One with your own entropy or kernel needs its `divergence` again."""
    return read_archive(path, FORMAT, partial(_rebuild_flow, divergence))


def _stored_divergence(stored: Any) -> Regularised:
    try:
        return Regularised.checked(from_stored(stored))
    except ValueError as error:
        raise UnreadableError(str(error)) from None


def _rebuild_flow(divergence: Regularised | None, header: Header, stored: Arrays) -> Flow:
    snapshots, history = stored["snapshots"], stored["history"]
    particles = snapshots[-1].reshape(header["shape"])
    x, y = as_pair(particles, stored["y"], stored["x_weights"], stored["y_weights"])
    clock = Clock(**header["clock"])
    for number in asdict(clock).values():
        math.isnan(number)  # Raises for what is no number.
    whole(clock.steps, "steps", least=0)
    whole(header["planned"], "planned", least=clock.steps)
    whole(header["snapshot_every"], "snapshot_every")
    frames = len(range(0, clock.steps, header["snapshot_every"])) + 1
    if history.shape != (clock.steps + 1, 3) or snapshots.shape != (frames, *x.points.shape):
        raise UnreadableError("its history does not match its number of steps")
    own = divergence and divergence.with_weight(
        from_stored(header["divergence"][divergence.weight_name])
    )
    real(history[-1, 2], "weight", above=0)
    return Flow(
        requested=own or _stored_divergence(header["divergence"]),
        settings=Settings(**header["settings"]),
        planned=header["planned"],
        snapshot_every=header["snapshot_every"],
        columns=tuple(map(str, header["columns"])),
        clock=clock,
        x=x,
        y=y,
        history=history.astype(np.float64),
        snapshots=snapshots.astype(np.float64),
    )
