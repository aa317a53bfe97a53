"""What lies behind a value: the rows that drive it, and how it depends on L or lambda."""

from dataclasses import dataclass

import numpy as np

from divcheck.checking.dependence import Rows
from divcheck.checking.direction import Direction
from divcheck.checking.permutation import ROUGH_RTOL, Shuffler
from divcheck.checking.settings import CheckOptions
from divcheck.checking.sources import exchangeable
from divcheck.core.samples import Array
from divcheck.core.threads import in_threads
from divcheck.estimation.estimate import bracket

_FACTORS = 4.0 ** np.arange(-2, 3)
_SWEPT_ROWS = 2_000


@dataclass(frozen=True, eq=False)
class Drivers:
    """Rows of the first sample, in the user's units, and how much of the value each adds."""

    positions: Rows
    points: Array
    effects: Array


def drivers(direction: Direction, count: int = 5) -> Drivers:
    """The rows whose removal would lower the value most, to first order.

    The critic is the derivative of the value in a row's weight, so no further solve is needed.
    """
    mass, critic = direction.p.masses, direction.estimate.critic(direction.p.points)
    effects = mass * (critic - mass @ critic)
    reach = np.abs(direction.rows.points - np.median(direction.rows.points, axis=0)).sum(axis=1)
    top = np.lexsort((-reach, -effects))[:count]  # Clipped rows tie; the farthest come first.
    top = top[effects[top] > 0]
    return Drivers(direction.rows.positions[top], direction.rows.points[top], effects[top])


@dataclass(frozen=True, eq=False)
class Sweep:
    """The value at each setting of `parameter`, and the same for one random split of the rows."""

    parameter: str
    settings: Array
    values: Array
    noise: Array
    rows: tuple[int, int]


def sweep(direction: Direction, settings: CheckOptions) -> Sweep:
    """Vary L or lambda from a sixteenth to sixteen times the setting used."""
    divergence = settings.divergence
    name, grid = divergence.weight_symbol, divergence.weight * _FACTORS
    limit = min(_SWEPT_ROWS, settings.test_rows(direction.p.points.shape[1]))
    rng = np.random.default_rng(settings.seed)
    (x, y), block_length = exchangeable((direction.p, direction.q), limit, rng)
    shuffled = Shuffler.pool(x, y, block_length, settings.seed).deal(0)

    def solve(k: int) -> list[float]:
        varied = divergence.with_weight(float(grid[k]))
        return [sum(bracket(varied, *pair, rtol=ROUGH_RTOL)) / 2 for pair in ((x, y), shuffled)]

    results = in_threads(solve, len(grid), settings.jobs, name, settings.progress)
    values, noise = np.array(list(results)).T
    return Sweep(name, grid, values, noise, (len(x), len(y)))
