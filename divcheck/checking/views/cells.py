"""One column of the pooled rows, cut by rank into cells that narrow to single rows at both ends."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from divcheck.checking.views.deals import Integers
from divcheck.core.robust import spread
from divcheck.core.samples import Array
from divcheck.core.threads import in_threads

EDGE_DEPTH = 0.015  # At a hard edge, the least share of the rows that counts as a difference.
_EDGE_WIDTH = 0.2  # An end is an edge if that share lies within this many robust scales.
_EDGE_REACH = 4  # A pile farther from the median than this is a capped tail.
_RATIO = 1.4


def depths(rows: int) -> Integers:
    """Numbers of outermost rows, from one up to a quarter of all."""
    count = int(np.log(max(rows / 4, 1)) / np.log(_RATIO)) + 1
    return np.unique(np.round(_RATIO ** np.arange(count)).astype(np.intp))


def hard_edges(ordered: Array) -> tuple[bool, bool]:
    """Whether sorted values stop short on the left and on the right, as losses do at zero."""
    halves, depth = ordered / 2, max(int(EDGE_DEPTH * len(ordered)), min(8, len(ordered) // 4))
    some = halves[:: len(halves) // 10_000 + 1]
    middle = halves[len(halves) // 2]
    scale = spread(some - middle)
    left, right = (
        bool(abs(end - inner) < _EDGE_WIDTH * scale and abs(end - middle) / _EDGE_REACH <= scale)
        for end, inner in (halves[[0, depth]], halves[[-1, -1 - depth]])
    )
    return left, right


def mid_levels(ordered: Array) -> Array:
    """The level of each sorted value: the share of rows below it, and half of those equal."""
    bounds = np.r_[0, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1, len(ordered)]
    return np.repeat((bounds[:-1] + bounds[1:]) / (2 * len(ordered)), np.diff(bounds))


def levels_of(values: Array) -> Array:
    """`mid_levels`, in the order of the rows."""
    order, levels = np.argsort(values), np.empty(len(values))
    levels[order] = mid_levels(values[order])
    return levels


def normal_scores(points: Array, jobs: int | None = 1) -> Array:
    """Each column sent by its ranks to a standard normal margin."""
    columns = in_threads(lambda k: ndtri(levels_of(points[:, k])), points.shape[1], jobs)
    return np.asarray(np.array([column.astype(np.float32) for column in columns]).T)


@dataclass(frozen=True, eq=False)
class RankCells:
    """Cell k holds the ranks from `bounds[k]` up to `bounds[k + 1]`. Ties are never parted."""

    bounds: Integers
    members: Integers  # The cell of each row.
    reach: Array  # Each cell's signed distance from the median: asinh of robust scales.
    edges: tuple[bool, bool]
    fineness: int  # How many equal parts the body can be told apart in.

    @classmethod
    def cut(cls, values: Array, parts: int) -> Self:
        order, count = np.argsort(values), len(values)
        ordered, ends = values[order], depths(count)
        places = np.r_[ends, count - 1 - ends, 0, np.arange(1, parts) * count // parts, count - 1]
        ties = [np.searchsorted(ordered, ordered[places], side) for side in ("left", "right")]
        is_tied = ties[1] - ties[0] > 1
        # A depth k on the right leaves k rows above its cut, and one on the left k below.
        bounds = np.unique(
            np.r_[0, np.where(places < count / 2, *ties), ties[0][is_tied], ties[1][is_tied], count]
        )
        members = np.empty(count, dtype=np.intp)
        members[order] = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
        halves = ordered / 2
        scale = spread(halves[:: count // 10_000 + 1] - halves[count // 2])
        with np.errstate(over="ignore"):
            offsets = (halves[(bounds[:-1] + bounds[1:]) // 2] - halves[count // 2]) / scale
        # Heaps at round numbers are rounding too, so the body is read no finer than they are.
        heaps = np.sort((ties[1] - ties[0])[np.unique(ties[0], return_index=True)[1]])
        fineness = min(parts, count // (4 * heaps[-4])) if len(heaps) > 8 else parts
        reach = np.arcsinh(offsets.clip(-1e300, 1e300))
        return cls(bounds, members, reach, hard_edges(ordered), int(max(fineness, 4)))

    @property
    def counts(self) -> Integers:
        return np.diff(self.bounds)

    @property
    def levels(self) -> Array:
        return np.asarray((self.bounds[:-1] + self.bounds[1:]) / (2 * self.bounds[-1]))
