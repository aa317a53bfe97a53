"""The views of one column: its body, each far tail, and waves that run through it.

Every score is constant on the column's cells, so the deals meet the rows only once, in the counts.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from divcheck.checking.views.cells import EDGE_DEPTH, RankCells, depths
from divcheck.checking.views.deals import Deals, Integers
from divcheck.checking.views.evidence import Clue, End, Look, from_squares, look, unskewed
from divcheck.core.samples import Array

ENDS: tuple[End, End] = ("left", "right")
_BODY = 0.04  # Body scores are flat beyond this level at each end, so a tail cannot move them.
_CENTRE_KINDS = ["location", "location", "spread", "spread"]
SHARED_KINDS = ["location", "spread", "left", "right", "both"]


class ColumnLooks(NamedTuple):
    looks: list[Look]
    shared: Array  # (units, SHARED_KINDS) scores, to be summed over the columns.


class _Counted:
    """The counts of a column's cells in every unit and every deal."""

    def __init__(self, cells: RankCells, deals: Deals) -> None:
        self.counts, self.share, self.sizes = cells.counts, deals.share, deals.sizes
        starts = np.r_[0, np.cumsum(deals.sizes)]
        self.table = sparse.csr_array((np.ones(len(cells.members)), cells.members, starts))
        if isinstance(deals.chosen, np.ndarray):
            self.table = self.table.toarray()
        gram = self.table.T @ self.table
        self.gram = gram.toarray() if sparse.issparse(gram) else gram
        self.excess = deals.excess(self.table)

    def centred(self, scores: Array) -> Array:
        return np.asarray(scores - (scores @ self.counts / self.counts.sum())[:, None])

    def standardised(self, scores: Array) -> Array:
        centred = self.centred(scores)
        variances = self.share * (1 - self.share) * ((centred @ self.gram) * centred).sum(axis=1)
        scaled = centred / np.sqrt(np.maximum(variances, 1e-9))[:, None]
        return np.asarray(scaled.astype(np.float32) @ self.excess)

    def deviates(self, scores: Array) -> Array:
        centred = self.centred(scores)
        squares = centred * centred
        skews = (squares * centred) @ self.counts / np.maximum(squares @ self.counts, 1e-9) ** 1.5
        return unskewed(self.standardised(scores), skews, self.share)


def _centre_scores(levels: Array) -> Array:
    """Two scores each for location and spread: one suits normal bodies, the other Cauchy's."""
    held = levels.clip(_BODY, 1 - _BODY)
    turn = 2 * np.pi * held
    return np.array([held, levels.clip(0.25, 0.75), ndtri(held) ** 2, np.cos(turn)])


def _interval_scores(levels: Array, fineness: int) -> Array:
    """Overlapping stretches of the body, of every width from the finest up to a quarter."""
    widths = 0.25 / 2 ** np.arange(max(int(np.log2(fineness / 4)), 1))
    spans = [
        (low, low + width) for width in widths for low in np.arange(0, 1 - width / 2, width / 2)
    ]
    lows, highs = np.array(spans).T[:, :, None]
    held = levels.clip(_BODY, 1 - _BODY)
    return np.asarray((lows <= held) & (held < highs), dtype=float)


def _wave_deviates(counted: _Counted, cells: RankCells) -> Array:
    """The chi-squared divergence's envelope for kernels whose eigenfunctions are cosines."""
    orders = np.arange(1, cells.fineness // 2 + 1)
    z = counted.standardised(np.cos(np.pi * orders[:, None] * cells.levels))
    cutoffs = 2.0 ** np.arange(2, np.log2(len(orders)) + 0.1) if len(orders) >= 4 else np.ones(1)
    return from_squares(z, 1 / (1 + (orders / cutoffs[:, None]) ** 8))


def _end_scores(counts: Integers, reach: Array, at: Integers) -> Array:
    """(kinds, depths, cells) scores for cells that run inwards from one end.

    The kinds are the count beyond a depth, the ranks beyond it, and the logarithmic excess, both
    as it is and apart from the count.
    """
    through = np.cumsum(counts)
    beyond = through <= at[:, None]
    first_inside = np.minimum(beyond.sum(axis=1), len(counts) - 1)
    ranks = beyond * np.log(at[:, None] / (through - counts / 2))
    excess = beyond * (reach - reach[first_inside, None])
    mean = excess @ counts / np.maximum(beyond @ counts, 1)
    return np.array([beyond, ranks, excess, excess - beyond * mean[:, None]])


def _tail_looks(counted: _Counted, cells: RankCells, column: int) -> Iterator[Look]:
    rows, fewer = int(cells.bounds[-1]), min(counted.share, 1 - counted.share)
    at = depths(rows)
    # Shallower depths could not stand out even if one sample held all their rows.
    at = at[at >= min(np.log(0.005) / np.log(fewer), at[-1])]
    left = _end_scores(cells.counts, -cells.reach, at)
    right = _end_scores(cells.counts[::-1], cells.reach[::-1], at)[:, :, ::-1]
    for side, scores, is_edge in zip(ENDS, (left, right), cells.edges, strict=True):
        if not is_edge:
            z = counted.deviates(scores.reshape(-1, len(cells.reach)))
            yield look(Clue("tail", "tail", (column,), side), z)
        elif (deep := at >= EDGE_DEPTH * rows * 0.7).any():
            z = counted.deviates(scores[0, deep])
            yield look(Clue("tail", "body", (column,), side, "edge"), z)
    if not any(cells.edges):
        z = counted.deviates((left + right)[1:].reshape(-1, len(cells.reach)))
        yield look(Clue("tail", "tail", (column,)), z)


def _shared_scores(counted: _Counted, cells: RankCells) -> Array:
    location, _, width, _ = _centre_scores(cells.levels)
    left, right = (
        np.log(0.15 / share).clip(0) * (not is_edge)
        for share, is_edge in zip((cells.levels, 1 - cells.levels), cells.edges, strict=True)
    )
    scores = counted.centred(np.array([location, width, left, right, left + right]))
    return np.asarray(counted.table @ scores.T)


def column_looks(values: Array, column: int, deals: Deals, parts: int) -> ColumnLooks:
    """Look at `values`, one for each pooled row, with the body in at most `parts` cells."""
    cells = RankCells.cut(values, parts)
    if len(cells.reach) == 1:
        return ColumnLooks([], np.zeros((len(deals.sizes), len(SHARED_KINDS))))
    counted, own = _Counted(cells, deals), (column,)
    centre = counted.deviates(_centre_scores(cells.levels))
    intervals = counted.deviates(_interval_scores(cells.levels, cells.fineness))
    looks = [
        look(Clue("centre", "body", own), centre, _CENTRE_KINDS),
        look(Clue("interval", "body", own, kind="interval"), intervals),
        look(Clue("waves", "whole", own), _wave_deviates(counted, cells)),
        *_tail_looks(counted, cells, column),
    ]
    return ColumnLooks(looks, _shared_scores(counted, cells))


def shared_looks(shared: Array, columns: tuple[int, ...], deals: Deals) -> Iterator[Look]:
    """Faults that are slight in each column and alike in all."""
    z = deals.standardised(shared)
    yield look(Clue("centres", "body", columns), z[:2], SHARED_KINDS[:2])
    for side, values in zip((*ENDS, None), z[2:], strict=True):
        yield look(Clue("tails", "tail", columns, side), values[None])
