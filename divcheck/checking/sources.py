"""A table made ready for a check: its rows, what is known of their order, and its tail."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from divcheck import tails
from divcheck.checking.dependence import BLOCKS, Rows, arranged_like, dependence_score
from divcheck.checking.settings import CheckOptions
from divcheck.core.robust import Scaling, fit_scaling
from divcheck.core.samples import Array, as_weights
from divcheck.table import Table
from divcheck.tail_estimation.index import MIN_POINTS, TailIndex, tail_index

MAX_COUNTED_ROWS = 20_000_000
_DEPENDENT = 1.28  # One-sided 10%: blocks used without need cost only a little power.
_PLAINLY_DEPENDENT = 4.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Side:
    """One side of a check. `weights` are positive and sum to 1, or None if all are equal.

    `positions` index the rows of the table. If `dependent`, the rows are in time order.
    """

    name: str
    columns: tuple[str, ...]
    points: Array = field(repr=False)
    positions: Rows = field(repr=False)
    weights: Array | None = field(default=None, repr=False)
    dependent: bool = False
    declared: tails.Tail | None = None
    notes: tuple[str, ...] = ()

    @property
    def masses(self) -> Array:
        return as_weights(self.weights, len(self.points), "weights")

    @property
    def constant(self) -> bool:
        return bool((self.points == self.points[0]).all())

    @cached_property
    def index(self) -> TailIndex:
        if self.constant:  # A collapsed model is a result, not an error.
            return TailIndex(index=math.inf, low=math.inf, high=math.inf)
        return tail_index(self.points, self.weights, missing=())

    @property
    def tail(self) -> tails.Tail:
        """What the verdicts rest on. On the line each side counts apart."""
        left, right = self.index.left, self.index.right
        if left is None or right is None:
            return self.declared or self.index.tail
        if self.declared is None:
            return tails.Sides(left.tail, right.tail)
        if isinstance(self.declared, tails.Radial):
            # One declared tail for a column of one sign, such as losses, is that side's tail.
            if self.points.min() >= 0:
                return tails.Sides(tails.Bounded(), self.declared)
            if self.points.max() <= 0:
                return tails.Sides(self.declared, tails.Bounded())
        return self.declared

    def at_most(self, count: int, rng: np.random.Generator) -> "Side":
        """A random subset of the rows, in their order."""
        if len(self.points) <= count:
            return self
        rows = np.sort(rng.choice(len(self.points), count, replace=False))
        weights = None if self.weights is None else as_weights(self.weights[rows], count, "weights")
        return replace(
            self, points=self.points[rows], positions=self.positions[rows], weights=weights
        )

    def unweighted(self, rng: np.random.Generator) -> "Side":
        """Keep each row with a chance in proportion to its weight.

        Weighted rows are not exchangeable. Those that survive are plain draws of the weighted law.
        """
        if self.weights is None:
            return self
        kept = rng.random(len(self.weights)) * self.weights.max() < self.weights
        if kept.sum() < MIN_POINTS:
            raise ValueError(
                f"{self.name}: the weights are so uneven that only {kept.sum()} rows are left for "
                f"the test, which needs {MIN_POINTS}. If they count repeated rows, pass --counts."
            )
        return replace(self, points=self.points[kept], positions=self.positions[kept], weights=None)

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "rows": len(self.points),
            "weighted": self.weights is not None,
            "serially_dependent": self.dependent,
            "notes": list(self.notes),
        }


def _repeated(name: str, rows: Rows, counts: Array) -> Rows:
    if (counts % 1).any():
        raise ValueError(f"{name}: counts must be whole numbers, got {counts[counts % 1 > 0][0]}.")
    if counts.sum() > MAX_COUNTED_ROWS:
        raise ValueError(
            f"{name}: the counts add up to more than {MAX_COUNTED_ROWS:,} rows; "
            "use them as plain weights, without --counts."
        )
    return np.repeat(rows, counts.astype(np.intp))


def _dependence(points: Array, dated: bool, time_series: bool | None) -> tuple[bool, list[str]]:
    """Whether to permute blocks, and what to say if the rows only look as if they need them."""
    if time_series is not None:
        return time_series, []
    score = dependence_score(points)
    if dated:
        return score > _DEPENDENT, []
    # Without dates, the order may as well come from sorting the file.
    hint = "rows are in no random order; if that is time order, pass --time-series"
    return False, [hint] if score > _PLAINLY_DEPENDENT else []


def _declared(tail: Any) -> tails.Tail | None:
    if tail is None or isinstance(tail, tails.Tail):
        return tail
    return tails.parse_tail(str(tail))


def prepare(
    table: Table, settings: CheckOptions, weights: ArrayLike | None = None, tail: Any = None
) -> Side:
    """Put dated rows in time order, settle what the weights mean, and test for dependence."""
    name, points, notes = table.source, table.points, list(table.notes)
    given = table.weights if weights is None else weights
    mass = as_weights(given, len(points), f"{name}_weights")
    rows = np.arange(len(points)) if table.dates is None else np.argsort(table.dates, kind="stable")
    rows = rows[mass[rows] > 0]
    points, mass = points[rows], mass[rows]
    dependent = False
    if len(points) >= MIN_POINTS:
        dependent, hints = _dependence(points, table.dates is not None, settings.time_series)
        notes += hints
    weighted = mass.min() < mass.max()
    if given is not None and settings.counts:
        rows = _repeated(name, rows, np.ravel(given).astype(float)[rows])
        points, weighted = table.points[rows], False
    if len(points) < MIN_POINTS:
        raise ValueError(f"{name} has too few points: {len(points)}; a check needs {MIN_POINTS}.")
    return Side(
        name=name,
        columns=table.columns,
        points=points,
        positions=rows,
        weights=mass if weighted else None,
        dependent=dependent,
        declared=_declared(tail),
        notes=tuple(notes),
    )


def pooled_scaling(sources: Sequence[Side], rescale: bool) -> Scaling:
    """The scaling of all rows together, which does not depend on the side that each came from."""
    points = np.vstack([source.points for source in sources])
    if all(source.weights is None for source in sources):
        return fit_scaling(points, rescale=rescale)
    weights = np.concatenate([source.masses * len(source.points) for source in sources])
    return fit_scaling(points, weights, rescale=rescale)


def exchangeable(
    sources: Sequence[Side], limit: int, rng: np.random.Generator
) -> tuple[list[Array], int]:
    """Unweighted rows of each source, and the length of the blocks that may be exchanged."""
    plain = [source.unweighted(rng).at_most(limit, rng) for source in sources]
    series = min((source.points for source in plain if source.dependent), key=len, default=None)
    if series is None:
        return [source.points for source in plain], 1
    points = [
        source.points if source.dependent else arranged_like(series, source.points, rng)
        for source in plain
    ]
    return points, min(len(rows) for rows in points) // BLOCKS
