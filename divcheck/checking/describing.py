"""Put a clue into words and give its size, in the user's units and on all their rows."""

from typing import NamedTuple

import numpy as np

from divcheck.checking.numerals import amount, digits_for, level_text, listed, percent, rows_text
from divcheck.checking.pair import Ordered, Pair
from divcheck.checking.regions import Region, surprise
from divcheck.checking.views.cells import depths, levels_of
from divcheck.checking.views.envelope import decorrelated, squared_distances, squeezed
from divcheck.checking.views.evidence import Clue, End
from divcheck.checking.views.pairs import CORNERS
from divcheck.core.samples import Array

_ROWS = 50_000  # Ranks in several columns are taken on this many rows a side.
_CUTS = np.r_[0.005, 0.01, 0.02, 0.035, np.arange(1, 20) / 20, 0.965, 0.98, 0.99, 0.995]
_TELLING = 4  # A likelihood ratio below which counts of rows show no fault.
_CORNER_DEPTHS = np.array([0.5, 0.2, 0.1, 0.05, 0.02, 0.01])
_CORNER_SIDES: dict[str, End] = {"upper": "right", "lower": "left"}


class Description(NamedTuple):
    columns: tuple[str, ...]
    side: End | None
    text: str
    measure: str
    model: float
    data: float
    corner: str | None = None
    region: Region | None = None


def _gap(pair: Pair, model: Array, data: Array) -> Array:
    """How surprising the gap between the two shares of a region is, signed as data - model."""
    sizes = np.array([side.size for side in pair.ordered(0)], dtype=float)
    return np.asarray(np.sign(data - model) * surprise(np.array([model, data]), sizes))


def _counted(pair: Pair, where: str, model: float, data: float) -> tuple[str, str, float, float]:
    """The text, the measure and both values for the shares of rows that lie `where`."""
    expected, seen = (float(f"{share * len(pair.y.points):.10g}") for share in (model, data))
    subject = {0: "no row lies", 1: "1 row lies"}.get(seen, f"{rows_text(seen)} rows lie")  # type: ignore[call-overload]
    is_drawn = pair.x.law is not None and pair.x.line_law is None
    none = "expects next to none" if is_drawn else "has none"
    against = f"expects {rows_text(expected)}" if expected else none
    return f"{subject} {where}, where the model {against}", f"rows {where}", expected, seen


class _Column:
    def __init__(self, pair: Pair, k: int) -> None:
        self.pair, self.name, (self.x, self.y) = pair, pair.columns[k], pair.ordered(k)
        self.k = k

    def text(self, value: float) -> str:
        """Three digits, or more near a sample that lies many of its scales from zero."""
        nearer = min(self.x, self.y, key=lambda side: abs(side.median / 2 - value / 2) / side.scale)
        return amount(float(value), digits_for(nearer.median, nearer.scale))

    def tidy(self, values: Array) -> Array:
        """Cuts that are exactly what is printed, so that a reader can count the rows again."""
        return np.unique([float(self.text(value).replace(",", "")) for value in values])

    def shares(self, cuts: Array, is_right: bool) -> tuple[Array, Array]:
        return self.pair.model_beyond(self.k, cuts, is_right), self.y.beyond(cuts, is_right)

    def point(self, level: float, name: str = "") -> tuple[str, str, float, float]:
        model, data = (float(side.quantile(level)) for side in (self.x, self.y))
        name = name or f"{level_text(level)} point"
        return f"the {name} is {self.text(data)}, the model's {self.text(model)}", name, model, data


def _outermost(side: Ordered, is_right: bool) -> Array:
    at = np.r_[0, depths(len(side.values) // 2)]
    return np.asarray(side.values[-1 - at] if is_right else side.values[at])


def _tail(column: _Column, is_right: bool, way: float) -> tuple[float, Description]:
    """The farthest cut that shows most of the fault, and the quantile that gives its size."""
    usual = np.array([0.05, 0.01, 0.005, 0.001])
    points = column.x.quantile(1 - usual if is_right else usual)
    cuts = column.tidy(np.r_[points, *(_outermost(s, is_right) for s in (column.x, column.y))])
    cuts = cuts if is_right else cuts[::-1]
    model, data = column.shares(cuts, is_right)
    gaps = way * _gap(column.pair, model, data)
    at = gaps.argmax()
    if min(model[at], data[at]) > 0:  # Otherwise one sample ends there, which says the most.
        at = np.flatnonzero(gaps >= gaps.max() - 0.2 * abs(gaps.max()))[-1]
    where = f"{'above' if is_right else 'below'} {column.text(cuts[at])}"
    text, *size = _counted(column.pair, where, model[at], data[at])
    share = max(model[at], data[at]) / 2
    level = next((u for u in (0.05, 0.01, 0.005, 0.001, 0.0001) if u <= share), 0)
    if level * column.y.size >= 2:
        text += f"; {column.point(1 - level if is_right else level)[0]}"
    elif way > 0:
        text += f"; the farthest is {column.text(column.y.values[-1 if is_right else 0])}"
    if gaps.max() < _TELLING:  # The fault is in how far the rows lie, and not in how many.
        outermost = max(0.02, 5 / column.y.size)
        means = [
            s.mean_beyond(1 - outermost if is_right else outermost) for s in (column.x, column.y)
        ]
        size = [f"mean of the outermost {percent(outermost)}", *means]
        text = f"the {size[0]} is {column.text(means[1])}, the model's {column.text(means[0])}"
    side: End = "right" if is_right else "left"
    cut = f"{column.name} {'>' if is_right else '<'} {cuts[at]:.15g}"
    region = Region(cut, float(model[at]), float(data[at]), 1, (column.k,))
    text = f"{column.name}, {side}: {text}"
    return gaps.max(), Description((column.name,), side, text, *size, region=region)  # type: ignore[arg-type, misc]


def _tails(column: _Column, clue: Clue) -> tuple[float, Description]:
    sides = [clue.side == "right"] if clue.side else [False, True]
    found = [_tail(column, is_right, np.sign(clue.z)) for is_right in sides]
    (strength, best), *other = sorted(found, key=lambda each: -each[0])
    if not other or other[0][0] < strength / 4:
        return strength, best
    text = best.text.replace(f", {best.side}: ", ", both sides: ", 1)
    return strength, best._replace(side=None, text=text)


def _interval(column: _Column, side: End | None) -> tuple[float, Description]:
    """The stretch, or the single value, whose share of the rows is most surprising."""
    values = np.unique(np.r_[column.x.quantile(_CUTS), column.y.quantile(_CUTS)])
    edges = np.r_[-np.inf, column.tidy(values), np.inf]
    low, high = np.triu_indices(len(edges), 1)
    if side is not None:
        low, high = (
            each[low == 0 if side == "left" else high == len(edges) - 1] for each in (low, high)
        )
    model, data = (above[low] - above[high] for above in column.shares(edges, True))
    on_x, on_y = (
        1 - a - b
        for a, b in zip(*(column.shares(values, way) for way in (0, 1)), strict=True)  # type: ignore[arg-type]
    )
    # The complement of a small miss is as surprising as the miss, and says less.
    gaps = np.abs(_gap(column.pair, model, data)) * (np.minimum(model, data) <= 0.5)
    on_x, on_y = on_x.round(12), on_y.round(12)
    atoms = np.abs(_gap(column.pair, on_x.clip(0), on_y.clip(0))) * (np.maximum(on_x, on_y) > 0.02)
    if atoms.max() >= 0.8 * gaps.max():
        at = atoms.argmax()
        where, shares = f"at exactly {values[at]:,.10g}", (max(on_x[at], 0), max(on_y[at], 0))
    else:
        at = gaps.argmax()
        start, end = (column.text(edges[each[at]]) for each in (low, high))
        where, shares = f"between {start} and {end}", (model[at], data[at])
        if low[at] == 0 or high[at] == len(edges) - 1:
            where = f"at or below {end}" if low[at] == 0 else f"above {start}"
    text, *size = _counted(column.pair, where, *shares)
    found = Description((column.name,), side, f"{column.name}: {text}", *size)  # type: ignore[arg-type]
    return max(gaps.max(), atoms.max()), found


def _body(column: _Column, clue: Clue) -> tuple[float, Description]:
    """A median or a width where that tells most of the story, and otherwise an interval."""
    strength, found = _interval(column, clue.side)
    x, y = column.x, column.y
    if "exactly" in found.measure or clue.kind not in ("location", "spread"):
        return strength, found
    if clue.kind == "location":
        text, *size = column.point(0.5, "median")
        shown = abs(
            _gap(column.pair, *column.shares((x.quantile(0.5) + y.quantile(0.5)) / 2, True))
        )
    else:
        ours, theirs = x.quantile(np.array([0.1, 0.9])), y.quantile(np.array([0.1, 0.9]))
        spans = [" to ".join(map(column.text, ends)) for ends in (theirs, ours)]
        text = f"the middle 80% spans {spans[0]}, the model's {spans[1]}"
        size = ["width of the middle 80%", float(np.ptp(ours)), float(np.ptp(theirs))]
        inside = (-np.diff(above) for above in column.shares(ours / 2 + theirs / 2, True))
        shown = abs(_gap(column.pair, *inside)[0])
    if shown < 0.4 * strength or size[1] == size[2]:
        return strength, found
    return strength, Description((column.name,), None, f"{column.name}: {text}", *size)  # type: ignore[arg-type]


def _some(pair: Pair, columns: tuple[int, ...]) -> list[Array]:
    rng = np.random.default_rng([0, 10])
    return [s.unweighted(rng).at_most(_ROWS, rng).points[:, columns] for s in (pair.x, pair.y)]


def own_levels(pair: Pair, columns: tuple[int, ...]) -> list[Array]:
    """(columns, rows) levels of the model and of the data, each by its own ranks."""
    return [np.array([levels_of(column) for column in rows.T]) for rows in _some(pair, columns)]


def corner_shares(levels: Array, corner: str, depths: Array) -> Array:
    """The share of the rows that lie within each depth of a corner in both columns."""
    outer = np.max(0.5 - np.array(CORNERS[corner])[:, None] * (levels - 0.5), axis=0)
    return np.asarray(np.mean(outer <= depths[:, None], axis=1))


def _dependence(clue: Clue, pair: Pair) -> tuple[float, Description]:
    (x, y), found = own_levels(pair, clue.columns), []
    edges = np.array([pair.ordered(k)[1].edges for k in clue.columns])
    for (corner, ways), wrong in zip(CORNERS.items(), clue.corners or [1] * 4, strict=True):
        model, data = (corner_shares(levels, corner, _CORNER_DEPTHS) for levels in (x, y))
        gaps = _gap(pair, model, data)
        gaps = np.abs(gaps) * np.where(gaps > 0, 1, 0.5) * np.where(_CORNER_DEPTHS < 0.5, 1, 0.2)
        # The test's own view counts too, and a corner of two far tails before one at hard edges.
        at_edges = edges[[0, 1], (np.array(ways) + 1) // 2].sum()
        gaps *= wrong**2 * 0.6**at_edges * (1 if corner in _CORNER_SIDES else 0.3)
        found += [(gaps[k], corner, _CORNER_DEPTHS[k], model[k], data[k]) for k in range(len(gaps))]
    strength, corner, depth, *shares = max(found)
    names = tuple(pair.columns[k] for k in clue.columns)
    ends = []
    for way, k, levels in zip(CORNERS[corner], clue.columns, y, strict=True):
        column, inner = _Column(pair, k), levels[0.5 - way * (levels - 0.5) <= depth]
        level = way * np.min(way * inner) if len(inner) else 0.5 + way * (0.5 - depth)
        ends.append(f"{'≥' if way > 0 else '≤'} {column.text(float(column.y.quantile(level)))}")
    parts = dict.fromkeys("top" if way > 0 else "bottom" for way in CORNERS[corner])
    where = f"in the {' and '.join(parts)} {percent(depth)} of both ({' and '.join(ends)})"
    text, *size = _counted(pair, where, *shares)
    side = _CORNER_SIDES.get(corner)
    if clue.kind == "correlation":
        ours, theirs = (12 * float(np.mean((u[0] - 0.5) * (u[1] - 0.5))) for u in (x, y))
        if f"{ours:z.2f}" != f"{theirs:z.2f}":
            text = f"the rank correlation is {theirs:z.2f}, the model's {ours:z.2f}; {text}"
            size = ["rank correlation", ours, theirs]
    text = f"{listed(names)}, {corner} corner: {text}"
    return strength, Description(names, side, text, *size, corner)  # type: ignore[arg-type, call-arg]


def _neighbourhood(clue: Clue, pair: Pair) -> Description:
    """The ball about some row whose share of the rows is most surprising."""
    x, y = (rows[:: len(rows) // 10_000 + 1] for rows in _some(pair, clue.columns))
    pooled = np.vstack([x, y])
    points, rng = decorrelated(squeezed(pooled)), np.random.default_rng(0)
    centres = np.r_[rng.choice(len(x), 100), len(x) + rng.choice(len(y), 100)]
    order = np.argsort(squared_distances(points[centres], points), axis=1)
    sizes = depths(len(pooled))
    of_data = np.cumsum(order >= len(x), axis=1)[:, sizes - 1]
    model, data = (sizes - of_data) / len(x), of_data / len(y)
    at = np.unravel_index(np.abs(_gap(pair, model, data)).argmax(), model.shape)
    ball = pooled[order[at[0], : sizes[at[1]]]]
    columns = [_Column(pair, k) for k in clue.columns[:4]]
    place = [
        f"{c.name} = {c.text(v)}" for c, v in zip(columns, np.median(ball, axis=0), strict=False)
    ]
    where = f"near {', '.join(place)}{', …' * (len(clue.columns) > 4)}"
    names = tuple(pair.columns[k] for k in clue.columns)
    return Description(names, None, *_counted(pair, where, model[at], data[at]))


def _of_one_place(clue: Clue, pair: Pair) -> tuple[float, Description]:
    if clue.view == "dependence":
        return _dependence(clue, pair)
    column = _Column(pair, clue.columns[0])
    return _tails(column, clue) if clue.view == "tail" else _body(column, clue)


def describe(clue: Clue, pair: Pair) -> Description:
    if clue.view == "whole" and len(clue.columns) > 1:
        return _neighbourhood(clue, pair)
    width = 2 if clue.view == "dependence" else 1
    if len(clue.columns) == width:
        return _of_one_place(clue, pair)[1]
    # A fault that all columns share is shown in the worst of the first few.
    places = [clue.columns[k : k + width] for k in range(min(len(clue.columns) + 1 - width, 30))]
    examples = (_of_one_place(clue._replace(columns=place), pair) for place in places)
    worst = max(examples, key=lambda each: each[0])[1]
    together = "pairs" if width == 2 else "columns"
    return worst._replace(
        columns=tuple(pair.columns[k] for k in clue.columns),
        side=clue.side if clue.view == "tail" else worst.side,
        text=f"all {together} together, as in {worst.text}",
    )
