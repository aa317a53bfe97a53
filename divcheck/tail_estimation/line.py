"""One column: the index of each side, and of the whole, which is the lesser of the two."""

import math
from dataclasses import replace

import numpy as np

from divcheck.tail_estimation.counts import Distances, tail_share
from divcheck.tail_estimation.result import NO_TAIL, TailIndex
from divcheck.tail_estimation.tally import TIE, Tally
from divcheck.tail_estimation.thresholds import estimate, find_limits, high_among
from divcheck.tail_estimation.tuning import TUNED

_SIGNS = (-1, 1)


def on_line(tally: Tally) -> TailIndex:
    (median,) = tally.quantiles(0.5)
    sides = sides_of(tally, median)
    ends = tally.values[[-1, 0]]
    present = [_is_tail(sides[k], sides[1 - k], ends[k]) for k in (0, 1)]
    limits = [
        find_limits(side) if there else [] for side, there in zip(sides, present, strict=True)
    ]
    pooled, symmetric = pool(*sides) if all(present) and not any(limits) else (None, False)

    def side_index(k: int) -> TailIndex:
        if not present[k]:
            return NO_TAIL
        side = sides[k] if symmetric else _from_floor(sides[k], tally, median, _SIGNS[k])
        result = estimate(side, limits[k], symmetric=symmetric, sources=1)
        places = [_value_at(tally, median, _SIGNS[k] * side.tally.values[at]) for at in limits[k]]
        capped = int(side.tally.rows[limits[k]].sum())
        return replace(result, capped=capped, limits=tuple(sorted(places)))

    left, right = side_index(0), side_index(1)
    if pooled is not None and symmetric:
        both = estimate(pooled, [], symmetric=True, sources=2)
        if min(high_among(side, 2) for side in (left, right)) >= both.index:
            high = min(both.high, max(left.high, right.high))  # What bounds both sides, bounds it.
            return _shared(replace(both, high=high), left, right)
    return _heavier(_dominated(left, right, *sides), _dominated(right, left, *sides[::-1]))


def sides_of(tally: Tally, centre: float) -> list[Distances]:
    """The distances to the left and to the right."""
    count, mass = tally.rows.sum(), tally.mass.sum()
    sides = (tally.beyond(centre, sign, 2 * tail_share(count)) for sign in _SIGNS)
    return [Distances(side.merged(TIE), count, mass) for side in sides]


def pool(left: Distances, right: Distances) -> tuple[Distances, bool]:
    """Both sides' distances, and whether the farthest fall on either as evenly as chance allows."""
    both = Tally(*map(np.concatenate, zip(left.tally, right.tally, strict=True)))
    order = np.argsort(-both.values, kind="stable")  # This merges two sorted runs in one pass.
    both = both.take(order)
    ends = np.flatnonzero(np.append(both.values[1:], 0) < both.values * (1 - TIE))  # Not in a tie.
    depth = TUNED.side_depth * left.tail_share * left.count
    ends = ends[: np.searchsorted(np.cumsum(both.rows)[ends] - 1, depth) + 1]
    far = slice(ends[-1] + 1)
    pulls = np.where(order[far] < len(left.tally.values), -both.mass[far], both.mass[far])
    lead, variance = np.cumsum(pulls)[ends], np.cumsum(both.square[far])[ends]
    least, growth = TUNED.side_errors
    allowed = least + growth * math.log(left.count)
    return replace(left, tally=both.merged(TIE)), bool((lead**2 <= allowed**2 * variance).all())


def _value_at(tally: Tally, median: float, offset: float) -> float:
    """The value as it was given, which the sum of the median and a distance may miss."""
    return float(tally.values[np.abs(tally.values / 2 - median / 2 - offset / 2).argmin()])


def _farther(other: Distances, side: Distances) -> float:
    """The rows of the other side that lie farther out than all of this one."""
    return float(other.tally.rows[other.tally.values > side.tally.values[:1].max(initial=0)].sum())


def _is_tail(side: Distances, other: Distances, end: float) -> bool:
    """Not if the side is empty or stops at a floor, as losses do at zero: that hides no tail."""
    if len(side.tally.values) == 0:
        return False
    if end == 0 and side.tally.rows[0] > 1:
        return False
    return not (side.piled and _farther(other, side) >= TUNED.floor_share * side.count)


def _from_floor(side: Distances, tally: Tally, median: float, sign: int) -> Distances:
    """Losses and sizes start at a floor, and their tails are simplest as seen from there."""
    levels = TUNED.origin_levels if sign > 0 else [1 - level for level in TUNED.origin_levels]
    behind, ahead = sign * (tally.quantiles(*levels) / 2 - median / 2)
    floored = 0 <= -behind < ahead
    return replace(side, origin=-2 * float(behind), floored=True) if floored else side


def _dominated(
    result: TailIndex, other: TailIndex, side: Distances, opposite: Distances
) -> TailIndex:
    """A light side that ends within the other's bulk is no heavier than that one."""
    if result.index == math.inf and _farther(opposite, side) >= TUNED.fewest_beyond / 2:
        return replace(result, low=max(result.low, other.low), capped=0, limits=())
    return result


def _weight(side: TailIndex) -> tuple[float, float]:
    return side.index, side.low


def _heavier(left: TailIndex, right: TailIndex) -> TailIndex:
    return replace(
        min(left, right, key=_weight),
        low=min(left.low, right.low),
        high=min(left.high, right.high),
        capped=left.capped + right.capped,
        outliers=left.outliers + right.outliers,
        limits=left.limits + right.limits,
        left=left,
        right=right,
    )


def _shared(both: TailIndex, left: TailIndex, right: TailIndex) -> TailIndex:
    """Sides that look alike share one fit. It is the heavier one's, and bounds the other."""
    heavier = min(left, right, key=_weight)

    def held(side: TailIndex) -> TailIndex:
        if side is heavier:
            return replace(both, outliers=side.outliers)
        bounds = {
            name: max(vars(side)[name], vars(both)[name]) for name in ("index", "low", "high")
        }
        return replace(side, **bounds)

    return replace(both, left=held(left), right=held(right))
