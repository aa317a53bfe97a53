"""What lies behind a value: the rows that drive it, and how it depends on L or lambda."""

from dataclasses import dataclass

import numpy as np

from divcheck.checking.direction import ROUGH_RTOL, Direction
from divcheck.checking.views.deals import Integers
from divcheck.core.robust import radii
from divcheck.core.samples import Array
from divcheck.core.threads import in_threads
from divcheck.estimation.estimate import bracket

_FACTORS = 4.0 ** np.arange(-2, 3)
_SWEPT_ROWS = 2_000
_APART = 10  # A row this many times farther out than the next may be a typing error.


@dataclass(frozen=True, eq=False)
class Drivers:
    """Rows of the first sample, in the user's units, and how much of the value each adds.

    `positions` index the table's points, and `places` say where they are in its file.
    """

    positions: Integers
    places: tuple[str, ...]
    points: Array
    effects: Array


def drivers(direction: Direction, count: int = 5) -> Drivers:
    """The `count` rows whose removal would lower the value of a `direction` most, to first order.

    The critic is the derivative of the value in a row's weight, so no further solve is needed.
    """
    rows, mass = direction.rows, direction.p.masses
    critic = direction.estimate.critic(direction.p.points)
    effects = mass * (critic - mass @ critic)
    reach = direction.scaling.radii(rows.points)
    top = np.lexsort((-reach, -effects))[:count]  # Clipped rows tie; the farthest come first.
    top = top[effects[top] > 0]
    places = tuple(rows.table.place(k) if rows.table else "" for k in rows.positions[top])
    return Drivers(rows.positions[top], places, rows.points[top], effects[top])


def lone_driver(direction: Direction) -> str | None:
    """Name a row that stands far apart and sets the value by itself."""
    if direction.rows.law is not None:
        return None
    second, first = np.partition(radii(direction.p.points), -2)[-2:]
    if first <= _APART * second:
        return None
    top = drivers(direction, 1)
    if top.effects.sum() <= direction.estimate.value / 2:
        return None
    return (
        f"Most of {direction.label} comes from {top.places[0]} of the {direction.names[0]} alone."
    )


@dataclass(frozen=True, eq=False)
class Sweep:
    """The value at each setting of `parameter`, and the same for one random split of the rows."""

    parameter: str
    settings: Array
    values: Array
    noise: Array
    rows: tuple[int, int]


def sweep(direction: Direction) -> Sweep:
    """Vary L or lambda from a sixteenth to sixteen times the setting used."""
    options = direction.options
    divergence, rng = options.divergence, np.random.default_rng([options.seed, 11])
    name, grid = divergence.weight_symbol, divergence.weight * _FACTORS
    limit = _SWEPT_ROWS if divergence.cost_power and len(direction.p.columns) < 4 else 500
    x, y = (side.unweighted(rng).at_most(limit, rng).points for side in (direction.p, direction.q))
    shuffled = np.split(rng.permutation(np.vstack([x, y])), [len(x)])

    def solve(k: int) -> list[float]:
        varied = divergence.with_weight(float(grid[k]))
        return [sum(bracket(varied, *pair, rtol=ROUGH_RTOL)) / 2 for pair in ((x, y), shuffled)]

    results = in_threads(solve, len(grid), options.jobs, name, options.progress)
    values, noise = np.array(list(results)).T
    return Sweep(name, grid, values, noise, (len(x), len(y)))
