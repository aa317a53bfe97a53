"""The order of the columns, and which earlier ones each may depend on, from their ranks."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from scipy.special import ndtri, xlogy

from divcheck.core.samples import Array

_LEVELS = (0.03, 0.15, 0.4, 0.6, 0.85, 0.97)  # Cut each column into cells.
_CATEGORIES = 30  # The most values of a category or a count.
_CLEAR = 4  # Standard errors.
_TELLING = 1.0  # The variance of other columns that one must explain, to be drawn early.


class Suspects(NamedTuple):
    ranked: list[int]  # The earlier columns, the closest first.
    clear: int  # How many of them clearly matter.

    def first(self, count: int) -> tuple[int, ...]:
        return tuple(sorted(self.ranked[:count]))


def column_orders(points: Array, columns: list[int]) -> list[list[int]]:
    """Causes first: y is more nearly a function of x than x of y, by Chatterjee's coefficient.

    A category can be told from what it causes, so a second order, if it differs, starts with those
    of few values.
    """
    columns = [columns[at] for at in _most_telling_first(points[:, columns])]
    table = points[:2000, columns].T
    told = np.nan_to_num([stats.chatterjeexi(x, table, axis=1).statistic for x in table])
    lead = told - told.T
    lead[np.abs(lead) < 3.5 / np.sqrt(table.shape[1])] = 0
    is_many = np.array([len(np.unique(x)) > _CATEGORIES for x in table])
    orders = (tuple(np.lexsort((-lead.sum(axis=1), key))) for key in (0 * is_many, is_many))
    return [[columns[at] for at in order] for order in dict.fromkeys(orders)]


def _most_telling_first(points: Array) -> list[int]:
    """A few columns that pin down the common factors leave simple laws for all the others."""
    scores = ndtri(stats.rankdata(points, axis=0) / (len(points) + 1))
    left = np.atleast_2d(np.nan_to_num(np.corrcoef(scores.T))) + 1e-6 * np.eye(points.shape[1])
    order, rest = [], list(range(points.shape[1]))
    while len(rest) > 2:
        among = left[np.ix_(rest, rest)]
        told = (among**2).sum(axis=1) / np.diag(among) - np.diag(among)
        if told.max() < _TELLING:
            break
        order.append(first := rest.pop(int(told.argmax())))
        left = left - np.outer(left[first], left[first]) / left[first, first]
    return order + rest


def rank_cells(points: Array) -> NDArray[np.intp]:
    levels: Array = stats.rankdata(points, axis=0) / (len(points) + 1)
    return np.searchsorted(_LEVELS, levels)


def suspects_of(column: int, earlier: list[int], cells: NDArray[np.intp]) -> Suspects:
    """By a likelihood-ratio test on the cells, or by their correlation if that is stronger."""
    size, evidence = len(_LEVELS) + 1, []
    for other in earlier:
        counts = np.bincount(cells[:, column] * size + cells[:, other], minlength=size * size)
        table = counts.reshape(size, size)
        sums = table.sum(axis=0), table.sum(axis=1)
        statistic = (
            2 * xlogy(table, table * len(cells) / np.maximum(np.outer(*sums[::-1]), 1)).sum()
        )
        freedom = max(math.prod(int(np.count_nonzero(side)) - 1 for side in sums), 1)
        trend = np.nan_to_num(np.corrcoef(cells[:, column], cells[:, other])[0, 1])
        evidence.append(
            max((statistic - freedom) / np.sqrt(2 * freedom), abs(trend) * len(cells) ** 0.5 * 1.2)
        )
    ranked = [earlier[at] for at in np.argsort(evidence)[::-1]]
    return Suspects(ranked, int(np.count_nonzero(np.array(evidence) > _CLEAR)))
