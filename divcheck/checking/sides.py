"""One side of a check: its rows, what is known of their order, and its tail."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from divcheck import tails
from divcheck.checking.law_rows import rows_of
from divcheck.checking.options import CheckOptions
from divcheck.checking.serial import dependence_score, is_sorted
from divcheck.checking.views.deals import Integers
from divcheck.core.robust import Scaling, fit_scaling
from divcheck.core.samples import Array, as_weights
from divcheck.core.spelling import option
from divcheck.core.threads import once
from divcheck.laws import Law, LineLaw, on_line
from divcheck.table import Table
from divcheck.tail_estimation.index import MIN_POINTS, TailIndex, tail_index
from divcheck.tail_estimation.result import NO_TAIL

MAX_COUNTED_ROWS = 20_000_000
_DEPENDENT = 3.0  # Independent rows pass this in about one file of a hundred.
_PLAINLY_DEPENDENT = 5.0


def index_of(points: Array, weights: Array | None) -> TailIndex:
    if (points == points[0]).all():  # A collapsed model is a result, not an error.
        return NO_TAIL
    return tail_index(points, weights, missing=())


def known_index(tail: tails.Tail | None) -> TailIndex | None:
    """A declared tail as an index; None if it has no one index."""
    match tail:
        case tails.Power(index) | tails.Cone(index):
            return TailIndex(index=float(index), low=float(index), high=float(index))
        case tails.Lognormal() | tails.Light() | tails.Steep() | tails.Bounded():
            return NO_TAIL
        case tails.Survival(low, high) | tails.Estimated(low, high) if low > 0:
            return TailIndex(index=float(low + high) / 2, low=float(low), high=float(high))
        case tails.Sides(left, right) if (a := known_index(left)) and (b := known_index(right)):
            return replace(min(a, b, key=lambda each: each.index), left=a, right=b)
    return None


@dataclass(frozen=True, kw_only=True, eq=False)
class Side:
    """`weights` are positive and sum to 1, or None if all are equal.

    `positions` index the rows of `table`. If `dependent`, the rows are in time order. For a `law`
    they only stand in for it.
    """

    name: str
    columns: tuple[str, ...]
    points: Array = field(repr=False)
    positions: Integers = field(repr=False)
    weights: Array | None = field(default=None, repr=False)
    dependent: bool = False
    declared: tails.Tail | None = None
    notes: tuple[str, ...] = ()
    table: Table | None = field(default=None, repr=False)
    law: Law | None = None

    @property
    def masses(self) -> Array:
        return as_weights(self.weights, len(self.points), "weights")

    @property
    def line_law(self) -> LineLaw | None:
        """The law, if it has exact quantiles."""
        return self.law if self.law is not None and on_line(self.law) else None

    @property
    def constant(self) -> bool:
        return bool((self.points == self.points[0]).all())

    @once
    def index(self) -> TailIndex:
        known = known_index(self.declared) if self.law else None
        return known or index_of(self.points, self.weights)

    @property
    def tail(self) -> tails.Tail:
        """What the verdicts rest on. On the line each side counts apart."""
        if self.declared is None:
            left, right = self.index.left, self.index.right
            return tails.Sides(left.tail, right.tail) if left and right else self.index.tail
        if self.law is None and len(self.columns) == 1 and isinstance(self.declared, tails.Radial):
            # One declared tail for a column of one sign, such as losses, is that side's tail.
            if self.points.min() >= 0:
                return tails.Sides(tails.Bounded(), self.declared)
            if self.points.max() <= 0:
                return tails.Sides(self.declared, tails.Bounded())
        return self.declared

    def _only(self, rows: Integers, weights: Array | None) -> "Side":
        kept = self.positions[rows]
        return replace(self, points=self.points[rows], positions=kept, weights=weights)

    def at_most(self, count: int, rng: np.random.Generator) -> "Side":
        """A random subset of the rows, in their order."""
        if len(self.points) <= count:
            return self
        rows = np.sort(rng.choice(len(self.points), count, replace=False))
        weights = None if self.weights is None else as_weights(self.weights[rows], count, "weights")
        return self._only(rows, weights)

    def unweighted(self, rng: np.random.Generator) -> "Side":
        """Keep each row with a chance in proportion to its weight.

        Weighted rows are not exchangeable. Those that survive are plain draws of the weighted law.
        """
        if self.weights is None:
            return self
        kept = np.flatnonzero(rng.random(len(self.weights)) * self.weights.max() < self.weights)
        if len(kept) < MIN_POINTS:
            raise ValueError(
                f"{self.name}: the weights are so uneven that only {len(kept)} rows are left for "
                f"the test, which needs {MIN_POINTS}. If they count repeated rows, pass "
                f"{option('counts', True)}."
            )
        return self._only(kept, None)

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "rows": len(self.points),
            "law": self.law is not None,
            "weighted": self.weights is not None,
            "serially_dependent": self.dependent,
            "notes": list(self.notes),
            "sha256": self.table and self.table.sha256,
        }


def _repeated(name: str, rows: Integers, counts: Array) -> Integers:
    if (counts % 1).any():
        raise ValueError(f"{name}: counts must be whole numbers, got {counts[counts % 1 > 0][0]}.")
    if counts.sum() > MAX_COUNTED_ROWS:
        raise ValueError(
            f"{name}: the counts add up to more than {MAX_COUNTED_ROWS:,} rows; "
            f"use them as plain weights, without {option('counts', True)}."
        )
    return np.repeat(rows, counts.astype(np.intp))


def _in_time_order(table: Table, rng: np.random.Generator) -> Integers:
    """The order of the rows within one date is not time, so it is drawn at random."""
    if table.dates is None:
        return np.arange(len(table.points))
    shuffled = rng.permutation(len(table.points))
    return shuffled[np.argsort(table.dates[shuffled], kind="stable")]


def _dependence(points: Array, dated: bool, time_series: bool | None) -> tuple[bool, list[str]]:
    """Whether the rows are a series, and what to say if they only look like one."""
    if time_series is False or len(points) < MIN_POINTS or (not dated and is_sorted(points)):
        return False, []
    score = dependence_score(points)
    if dated or time_series:
        return score > _DEPENDENT, []
    # Without dates, the order may as well come from grouping the file.
    hint = f"rows are in no random order; if that is time order, pass {option('time_series', True)}"
    return False, [hint] if score > _PLAINLY_DEPENDENT else []


def _declared(tail: Any) -> tails.Tail | None:
    if tail is None or isinstance(tail, tails.Tail):
        return tail
    return tails.parse_tail(str(tail))


def from_table(
    table: Table, options: CheckOptions, weights: ArrayLike | None = None, tail: Any = None
) -> Side:
    """Put dated rows in time order, settle what the weights mean, and test for dependence."""
    name, given = table.source, table.weights if weights is None else weights
    mass = as_weights(given, len(table.points), f"{name}_weights")
    rows = _in_time_order(table, np.random.default_rng([options.seed, 7]))
    rows = rows[mass[rows] > 0]
    points, mass = table.points[rows], mass[rows]
    dependent, hints = _dependence(points, table.dates is not None, options.time_series)
    weighted = mass.min() < mass.max()
    if given is not None and options.counts:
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
        notes=(*table.notes, *hints),
        table=table,
    )


def from_law(law: Law, name: str, data: Side, options: CheckOptions, tail: Any = None) -> Side:
    if law.d != len(data.columns):
        raise ValueError(
            f"{name} has dimension {law.d}, but {data.name} has {len(data.columns)} numeric "
            f"columns: {', '.join(data.columns[:12])}. Choose among them with {option('columns')}."
        )
    points = rows_of(law, len(data.points), np.random.default_rng([options.seed, 8]))
    return Side(
        name=name,
        columns=data.columns,
        points=points,
        positions=np.arange(len(points)),
        declared=_declared(tail) or law.tail,
        law=law,
    )


def pooled_scaling(sides: Sequence[Side], rescale: bool) -> Scaling:
    """The scaling of all rows together, which does not depend on the side that each came from."""
    points = np.vstack([side.points for side in sides])
    if all(side.weights is None for side in sides):
        return fit_scaling(points, rescale=rescale)
    weights = np.concatenate([side.masses * len(side.points) for side in sides])
    return fit_scaling(points, weights, rescale=rescale)
