"""What every training loop is given."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from divcheck.generators.models.network import Floats
from divcheck.generators.models.priors import Prior

_LIMITS = {"batch": 100_000, "width": 1024, "moves": 100_000, "steps": 10**9, "time_steps": 256}


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """The options of a fit. Each model reads only some of those after `width`."""

    raw: bool = False  # The paper's algorithms, in the data's own coordinates.
    steps: int = 1200  # Updates of the network.
    rate: float = 7e-3  # The first learning rate.
    batch: int = 256
    width: int = 64
    alpha: float = 2.0
    L: float = 0.25  # A small L moves misplaced mass where a large one would reweight it.
    lam: float = 0.05  # The weight of the kinetic energy.
    moves: int = 80  # Of the particles.
    dt: float = 0.15  # The time step of the first move.
    time_steps: int = 16  # Of the paper's two flows.

    def __post_init__(self) -> None:
        if not isinstance(self.raw, bool):
            raise ValueError(f"raw must be True or False, got {self.raw!r}.")
        for field in fields(self)[1:]:
            name, value = field.name, getattr(self, field.name)
            if name in _LIMITS:
                if not (isinstance(value, Integral) and 1 <= int(value) <= _LIMITS[name]):
                    raise ValueError(
                        f"{name} must be a whole number from 1 to {_LIMITS[name]:,}, got {value!r}."
                    )
            elif not (isinstance(value, Real) and 0 < float(value) < math.inf):
                raise ValueError(f"{name} must be a positive, finite number, got {value!r}.")
            # NumPy's own scalars would promote the float32 arithmetic, and are not JSON.
            object.__setattr__(self, name, int(value) if name in _LIMITS else float(value))

    def rates(self) -> Iterator[float]:
        """One learning rate a step, falling to zero so that the last steps average the noise."""
        return (self.rate * (1 - step / self.steps) ** 1.5 for step in range(self.steps))


class TrainingTask(NamedTuple):
    data: Floats  # In the training coordinates.
    prior: Prior
    settings: TrainingOptions
    rng: np.random.Generator

    def data_batch(self) -> Floats:
        return self.data.take(self.rng.integers(len(self.data), size=self.settings.batch), axis=0)


# After each step a loop yields the weights of the networks that define its model so far.
Training = Iterator[list[Floats]]
