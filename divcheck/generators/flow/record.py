"""What a flow has done so far, in memory and in a file."""

import json
import os
import zipfile
import zlib
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from divcheck.core.arguments import whole
from divcheck.core.samples import Array, Sample, as_pair
from divcheck.core.saving import replacing
from divcheck.core.strict_json import strict
from divcheck.divergences import Regularised
from divcheck.divergences.stored import from_stored, to_stored
from divcheck.generators.flow.steps import Clock, Settings, State

_FORMAT, _VERSION = "divcheck-flow", 1


@dataclass(frozen=True, kw_only=True, eq=False)
class Flow:
    """A flow's particles and history. `divergence` has its kernel's width fixed."""

    divergence: Regularised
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
            "step": self.settings.step,
            "objective": self.objective.tolist(),
            "times": strict(self.times.tolist()),
            "columns": list(self.columns),
            "particles": self.x.points.tolist(),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an .npz file for `load_flow`, completely or not at all."""
        header = {
            "format": _FORMAT,
            "version": _VERSION,
            "divergence": to_stored(self.divergence),
            "settings": asdict(self.settings),
            "clock": asdict(self.clock),
            "planned": self.planned,
            "snapshot_every": self.snapshot_every,
            "columns": self.columns,
            "shape": self.x.shape,
        }
        with replacing(path) as file:
            np.savez(
                file,
                header=json.dumps(header),
                history=self.history,
                snapshots=self.snapshots,
                x_weights=self.x.weights,
                y=self.y.points,
                y_weights=self.y.weights,
            )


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

    def add(self, state: State) -> None:
        if self.state.clock.steps % self.snapshot_every == 0:
            self.frames.append(self.state.x.points)
        self.rows.append(_row(state))
        self.state = state

    def flow(self) -> Flow:
        state, steps = self.state, self.state.clock.steps
        frames = self.frames[: len(range(0, steps, self.snapshot_every))]
        return Flow(
            divergence=state.forces.divergence,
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
    """Read a saved flow. One with your own entropy or kernel needs its `divergence` again."""
    try:
        with open(path, "rb") as file, np.load(file, allow_pickle=False) as stored:
            header = json.loads(stored["header"].item())
            if (header["format"], header["version"]) != (_FORMAT, _VERSION):
                raise ValueError(f"it has version {header['version']}, and this reads {_VERSION}")
            return _rebuild_flow(header, stored, divergence)
    except (ValueError, ArithmeticError) as error:
        reason = "it is not an .npz file" if "pickle" in str(error) else str(error).rstrip(".")
    except (LookupError, TypeError, AttributeError, EOFError, zipfile.BadZipFile, zlib.error):
        reason = "it is damaged, or is another kind of file"
    raise ValueError(f"{os.fspath(path)} cannot be read as a saved flow: {reason}.")


def _rebuild_flow(header: dict[str, Any], stored: Any, divergence: Regularised | None) -> Flow:
    snapshots, history = stored["snapshots"], stored["history"]
    particles = snapshots[-1].reshape(header["shape"])
    x, y = as_pair(particles, stored["y"], stored["x_weights"], stored["y_weights"])
    clock = Clock(**header["clock"])
    whole(clock.steps, "steps", least=0)
    whole(header["planned"], "planned", least=clock.steps)
    whole(header["snapshot_every"], "snapshot_every")
    frames = len(range(0, clock.steps, header["snapshot_every"])) + 1
    if history.shape != (clock.steps + 1, 3) or snapshots.shape != (frames, *x.points.shape):
        raise ValueError("its history does not match its number of steps")
    return Flow(
        divergence=divergence or from_stored(header["divergence"]),
        settings=Settings(**header["settings"]),
        planned=header["planned"],
        snapshot_every=header["snapshot_every"],
        columns=tuple(header["columns"]),
        clock=clock,
        x=x,
        y=y,
        history=history.astype(np.float64),
        snapshots=snapshots.astype(np.float64),
    )
