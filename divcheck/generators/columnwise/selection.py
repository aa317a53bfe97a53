"""Choose each column's model by the likelihood of rows that it was not fitted to."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from scipy.special import logsumexp, xlogy

from divcheck.core.samples import Array
from divcheck.generators.columnwise.chain import UNWARPED, Chain, Link, PartialTable
from divcheck.generators.columnwise.mixture import OPEN, Design, Given, Mixture, Seen
from divcheck.generators.columnwise.quantiles import Quantiles
from divcheck.generators.columnwise.relations import Relations
from divcheck.generators.columnwise.students import Students

# Steps, width and parts. Every set of parents gets the first two; the best climbs while it gains.
_LADDER = ((60, 16, 2), (200, 32, 4), (600, 32, 6), (1800, 48, 8), (5400, 64, 8))
_BY_SCORE = 4  # Rungs for scores. The last is only worth its time on a thin curve.
_GAIN = 0.01  # In log-likelihood a row, for the next rung to be worth its time.
_DETERMINED = 1.2  # The parents' gain in log-likelihood, from which sizes are tried for scores.
_THIN = 3  # The same, from which the column is taken to lie on a curve.
_NOISE = 4  # In total held-out log-likelihood: what more parents must add.
_USUAL_ROWS = 4000
_USUAL_COLUMNS = 12  # Wider tables share the time of this many among their columns.
_SCREENED_ROWS = 4000
_LEVELS = (0.03, 0.15, 0.4, 0.6, 0.85, 0.97)  # Cut each column into cells, to screen for parents.
_MOST_PARENTS, _MOST_MIXTURES = 6, 3
_MOST_SEEN = 30
_INDEPENDENT = Design((), True, 0, 1, 1)

Tried = tuple[Mixture | Students, Array]  # With the log-likelihood of each held-out row.
Parents = tuple[tuple[int, ...], bool]  # The columns, and whether they are only summarised.


class Training(NamedTuple):
    points: Array
    is_copy: NDArray[np.bool_]  # Rows that resampling by weight has repeated.
    rng: np.random.Generator
    tick: Callable[[], object]  # Called after each column.


def select(
    training: Training, held_out: Array, relations: Relations, most_steps: int | None
) -> Chain:
    """The best chain that the training rows give, as judged by the held-out ones."""
    points, is_copy, rng, tick = training
    screened = points[rng.permutation(len(points))[:_SCREENED_ROWS]]
    order, links = _order(screened, relations.free), []
    cells = _cells(screened)
    ladder = _ladder(len(points), len(order), most_steps)
    sides = [(PartialTable(len(side), relations), side) for side in (points, held_out)]
    for at, column in enumerate(order):
        margin = Quantiles.fit(points[:, column], is_copy)
        parent_sets, clear = _parent_sets(cells, column, order[:at])
        link, fit, gain = _best_link(
            column, margin, parent_sets, clear, ladder[:_BY_SCORE], sides, rng
        )
        # The kinks of a margin would blur a column that the others all but determine.
        if gain > _DETERMINED and not len(margin.atom_scores):
            best = link.mixtures[int(np.argmax(link.shares))]
            parents = best.parents, len(best.parents) > _MOST_PARENTS
            # On a thin curve the longest fit is the best, and calibration would spoil a rival.
            is_thin = gain > _THIN
            rungs = [ladder[1], ladder[-1]] if is_thin else ladder
            other, other_fit, _ = _best_link(
                column, margin.by_size(), [parents], clear, rungs, sides, rng
            )
            link = other if other_fit + is_thin / 2 > fit else link
        links.append(link)
        for rows, side in sides:
            rows.fill(column, link.margin, side[:, column])
        tick()
    return Chain(links, relations).calibrated(sides[0][0], rng)


def _best_link(
    column: int,
    margin: Quantiles,
    parent_sets: list[Parents],
    clear: int,
    ladder: list[tuple[int, int, int]],
    sides: list[tuple[PartialTable, Array]],
    rng: np.random.Generator,
) -> tuple[Link, float, float]:
    """A link, its held-out log-likelihood a row, and how much of that is due to the parents."""
    views = [
        (rows.given(column, margin), rows.seen(column, margin, side[:, column]))
        for rows, side in sides
    ]
    tried = _race(parent_sets, ladder, views, rng)
    is_bounded = (np.abs(views[0][0].limits) < OPEN).any()
    if margin.is_exact and not (is_bounded or len(margin.atom_scores)):
        for parents in dict.fromkeys(parents for parents, _ in parent_sets):
            tried += _students(parents, views, rng)
    mixtures, likelihoods = zip(*tried, strict=True)
    table = np.array(likelihoods)
    # A bound piles up or thins out mass, which only a fitted mixture describes.
    first = int(is_bounded and len(table) > 1)
    counts = np.array([len(mixture.parents) for mixture in mixtures])
    shares = np.r_[np.zeros(first), _simplest_stack(table[first:], counts[first:], clear)]
    link = Link(
        column=column,
        margin=margin,
        mixtures=[mixtures[pick] for pick in np.flatnonzero(shares)],
        shares=shares[shares > 0].tolist(),
        tilt=np.zeros(sides[0][1].shape[1]),
        warp=UNWARPED,
    )
    found = np.maximum(logsumexp(table, axis=0, b=shares[:, None]), table[0] - 10)
    slopes = 0 if margin.step else margin.log_slopes(sides[1][1][:, column])
    return link, float(np.mean(found + slopes)), float(np.mean(found - table[0]))


def refit(chain: Chain, training: Training) -> Chain:
    """The same choices, fitted afresh to other rows."""
    points, is_copy, rng, tick = training
    rows, links = PartialTable(len(points), chain.relations), []
    for link in chain.links:
        values = points[:, link.column]
        margin = Quantiles.fit(values, is_copy)
        margin = margin if link.margin.is_exact else margin.by_size()
        view = rows.given(link.column, margin), rows.seen(link.column, margin, values)
        mixtures = [mixture.refitted(*view, rng) for mixture in link.mixtures]
        links.append(
            replace(link, margin=margin, mixtures=mixtures, tilt=0 * link.tilt, warp=UNWARPED)
        )
        rows.fill(link.column, margin, values)
        tick()
    return Chain(links, chain.relations).calibrated(rows, rng)


def _ladder(n: int, d: int, most_steps: int | None) -> list[tuple[int, int, int]]:
    effort = min(n / _USUAL_ROWS, 4) ** 0.5
    longest = _LADDER[-1][0] * min(_USUAL_COLUMNS / d, 1) ** 1.5
    rungs = [rung for rung in _LADDER if rung[0] <= max(longest, _LADDER[1][0])]
    steps = [min(round(rung[0] * effort), most_steps or 10**9) for rung in rungs]
    return [(count, *rung[1:]) for count, rung in zip(steps, rungs, strict=True)]


def _order(points: Array, columns: list[int]) -> list[int]:
    """Causes first: y is more nearly a function of x than x of y, by Chatterjee's coefficient."""
    table = points[:2000, columns].T
    told = np.nan_to_num([stats.chatterjeexi(x, table, axis=1).statistic for x in table])
    lead = told - told.T
    lead[np.abs(lead) < 3.5 / np.sqrt(table.shape[1])] = 0
    return [columns[at] for at in np.argsort(-lead.sum(axis=1), kind="stable")]


def _cells(points: Array) -> NDArray[np.intp]:
    levels: Array = stats.rankdata(points, axis=0) / (len(points) + 1)
    return np.searchsorted(_LEVELS, levels)


def _parent_sets(
    cells: NDArray[np.intp], column: int, earlier: list[int]
) -> tuple[list[Parents], int]:
    """The closest earlier column, those that clearly matter, and all; and how many clearly do."""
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
    ranked = np.argsort(evidence)[::-1]
    clear = [at for at in ranked[:_MOST_PARENTS] if evidence[at] > 4]
    sets = [tuple(sorted(earlier[at] for at in chosen)) for chosen in (ranked[:1], clear, ranked)]
    # Many parents are tried through their summary, and singly only up to a point.
    singly = [(parents, False) for parents in dict.fromkeys(sets) if 0 < len(parents) <= _MOST_SEEN]
    return singly + [(sets[-1], True)] * (len(earlier) > 1), len(clear)


def _race(
    parent_sets: list[Parents],
    ladder: list[tuple[int, int, int]],
    views: list[tuple[Given, Seen]],
    rng: np.random.Generator,
) -> list[Tried]:
    """Networks on each set of parents, and ever longer fits of the best."""
    tried: list[Tried] = []

    def attempt(design: Design) -> float:
        mixture = Mixture.fit(design, *views[0], rng)
        tried.append((mixture, mixture.log_likelihoods(*views[1])))
        # A few wild rows must not end the climb; `_stack` covers them with a broader mixture.
        return float(np.maximum(tried[-1][1] - tried[0][1], -10).mean())

    attempt(_INDEPENDENT)
    gains = {parents: [0.0] for parents in parent_sets}
    for rung in ladder:
        for parents, so_far in gains.items():
            so_far.append(attempt(Design(*parents, *rung)))
        if rung != ladder[0]:
            best = max((so_far[-1] for so_far in gains.values()), default=0)
            gains = {
                parents: so_far
                for parents, so_far in gains.items()
                if so_far[-1] > max(so_far[:-1]) + _GAIN or rung == ladder[1]
                if so_far[-1] >= best - 0.03 * (rung == ladder[1])
            }
    return tried


def _students(
    parents: tuple[int, ...], views: list[tuple[Given, Seen]], rng: np.random.Generator
) -> list[Tried]:
    """Mixtures of ever more Student-t laws, for as long as they gain and the rows allow."""
    tried: list[Tried] = []
    for count in (1, 4, 8) if len(parents) <= _MOST_PARENTS else (1,):
        if len(views[0][1].sizes) < 10 * count * (len(parents) + 1):
            break
        try:
            students = Students.fit(parents, count, *views[0], rng)
        except np.linalg.LinAlgError:  # Some far rows lie on a plane, to within rounding.
            break
        tried.append((students, np.nan_to_num(students.log_likelihoods(*views[1]), nan=-1e6)))
        if count > 1 and np.mean(tried[-1][1] - tried[-2][1]) < _GAIN:
            break
    return tried


def _simplest_stack(log_likelihoods: Array, counts: NDArray[np.intp], clear: int) -> Array:
    """The stack with the fewest parents, but at least `clear`, that is nearly as good as the best.

    Noise alone earns a small share for any mixture, and with it a false dependence in the tails.
    """
    stacks = []
    for most in np.unique(counts[counts >= min(clear, counts.max())]):
        shares = np.zeros(len(counts))
        shares[counts <= most] = _stack(log_likelihoods[counts <= most])
        found = logsumexp(log_likelihoods, axis=0, b=shares[:, None])
        stacks.append((np.maximum(found, log_likelihoods.max(axis=0) - 10).sum(), shares))
    best = max(total for total, _ in stacks)
    return next(shares for total, shares in stacks if not total < best - _NOISE)


def _stack(log_likelihoods: Array) -> Array:
    """The shares of a few mixtures that make the held-out rows likeliest, by EM."""
    odds = np.exp(np.maximum(log_likelihoods - log_likelihoods.max(axis=0), -10))
    shares = np.ones(len(odds))
    while True:
        for _ in range(100):
            shares = shares * (odds / (shares @ odds)).mean(axis=1)
        least = np.where(shares > 0, shares, 2).argmin()
        if np.count_nonzero(shares) <= _MOST_MIXTURES and shares[least] > 0.1:
            return np.asarray(shares / shares.sum())
        shares[least] = 0
