"""Choose a chain on held-out rows, pool it with those of other splits, and refit it."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from divcheck.core.samples import Array
from divcheck.generators.columnwise.balance import LARGEST_BLOCK
from divcheck.generators.columnwise.chain import UNWARPED, WIDE, Chain
from divcheck.generators.columnwise.choice import BY_SCORE, Choice
from divcheck.generators.columnwise.quantiles import Quantiles
from divcheck.generators.columnwise.relations import Relations
from divcheck.generators.columnwise.rivals import Rung
from divcheck.generators.columnwise.screening import column_orders, rank_cells, suspects_of
from divcheck.generators.columnwise.sources import Sources
from divcheck.generators.columnwise.stacking import NOISE

# Every set of parents gets the first two; the best climbs while it gains.
_LADDER = (
    Rung(60, 16, 2),
    Rung(200, 32, 4),
    Rung(600, 32, 6, 0.5),
    Rung(1800, 48, 8),
    Rung(5400, 64, 8),
)
_USUAL_ROWS = 4000
_USUAL_COLUMNS = 12  # Wider tables share the time of this many among their columns.
_MOST_MIXED = 30  # Parents of a mixture of Student-t laws.
_SCREENED_ROWS = 4000
_MOST_SOURCES = 40
_WORK = 45  # Seconds, as `Rivals` counts them, within which a second order or a split must fit.
_MOST_WORK = 60  # For one chain of the usual rows. While it runs behind, it tries fewer laws.


class Training(NamedTuple):
    points: Array
    is_copy: NDArray[np.bool_]  # Rows that resampling by weight has repeated.
    rng: np.random.Generator
    tick: Callable[[], object]  # Called after each column.

    @property
    def block(self) -> int:
        """The number of observations, whose sampling error a model inherits."""
        return min(int(np.count_nonzero(~self.is_copy)), LARGEST_BLOCK)


Split = tuple[Training, Array]  # With the held-out rows.


class _Judged(NamedTuple):
    chain: Chain
    log_densities: Array  # Of the held-out rows.
    work: float

    def beats(self, other: "_Judged") -> bool:
        gains = np.nan_to_num(self.log_densities - other.log_densities).clip(-10, 10)
        return bool(gains.sum() > max(NOISE, 1.5 * gains.std() * len(gains) ** 0.5))


def select(splits: Iterable[Split], relations: Relations, most_steps: int | None) -> list[Chain]:
    """An uncalibrated chain for each split, for as long as there is time.

    The first fixes the order and the coordinates, and the others choose each column's laws anew.
    """
    splits = iter(splits)
    training, held_out = next(splits)
    ladder = _ladder(len(training.points), len(relations.free), most_steps)
    last, spent = _first(training, held_out, relations, ladder)
    chains, order = [last.chain], [link.column for link in last.chain.links]
    for training, held_out in splits:
        if len(order) == 1 or spent + last.work > _WORK:
            break
        last = _chain(training, held_out, chains[0], order, ladder)
        chains.append(last.chain)
        spent += last.work
    return chains


def _first(
    training: Training, held_out: Array, relations: Relations, ladder: list[Rung]
) -> tuple[_Judged, float]:
    """The best of the orders and coordinates, and the work of trying them."""
    quiet = training._replace(tick=lambda: None)
    usual, *others = column_orders(_screened(training.points, training.rng), relations.free)
    best = _chain(training, held_out, Chain([], relations), usual, ladder)
    spent = best.work
    if others and 2 * spent < _WORK:
        rival = _chain(quiet, held_out, Chain([], relations), others[0], ladder)
        best, spent = best if best.beats(rival) else rival, spent + rival.work
    if _may_be_mixed(best.chain):
        with suppress(np.linalg.LinAlgError):
            links = sorted(best.chain.links, key=lambda link: link.column)
            sources = Sources.fit(training.points, [link.margin for link in links])
            mixed = _screened(sources.of(training.points), training.rng)
            order = column_orders(mixed, relations.free)[0]
            # Networks only if it wins without them, and if there is time.
            for rungs in [[], ladder[:BY_SCORE]][: 1 + (len(order) <= _USUAL_COLUMNS)]:
                rival = _chain(quiet, held_out, Chain([], relations, sources=sources), order, rungs)
                spent += rival.work
                if not rival.beats(best):
                    break
                best = rival
    return best, spent


def pooled(chains: list[Chain]) -> Chain:
    """Each column by the laws of all the chains, whose chance errors then largely cancel."""
    links = []
    for same in zip(*(chain.links for chain in chains), strict=True):
        distinct = list(dict.fromkeys(same))
        laws = [law for link in distinct for law in link.mixtures]
        shares = [share / len(distinct) for link in distinct for share in link.shares]
        links.append(replace(same[0], mixtures=laws, shares=shares))
    return replace(chains[0], links=links)


def refit(chain: Chain, training: Training) -> Chain:
    """The same choices, fitted on to more rows."""
    points, is_copy, rng, tick = training
    points = chain.sources.of(points) if chain.sources else points
    rows, links = chain.table(len(points)), []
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
    return calibrated(replace(chain, links=links), training)


def calibrated(chain: Chain, training: Training) -> Chain:
    return replace(chain, block=training.block).calibrated(training.points, training.rng)


def _may_be_mixed(chain: Chain) -> bool:
    """Whether the columns depend on each other, and have nothing that a linear map would blur."""
    relations, links = chain.relations, chain.links
    return (
        len(links) <= _MOST_SOURCES
        and relations == Relations([], relations.orders, relations.signs)
        and any(mixture.parents for link in links for mixture in link.mixtures)
        and not any(len(link.margin.atom_scores) for link in links)
    )


def _chain(
    training: Training,
    held_out: Array,
    chain: Chain,
    order: list[int],
    ladder: list[Rung],
) -> _Judged:
    """The `chain` with new links. Any that it has on a scale of sizes took long, and stay."""
    points, is_copy, rng, tick = training
    earlier, sources, total = chain.links, chain.sources, np.zeros(len(held_out))
    if sources:
        points, held_out, total = (
            sources.of(points),
            sources.of(held_out),
            total - sources.log_volume,
        )
    cells, links, work = rank_cells(_screened(points, rng)), [], 0.0
    most_mixed = int(_MOST_MIXED * min(WIDE / len(order), 1) ** 2) if ladder else 0
    pace = _MOST_WORK * max(len(points) / _USUAL_ROWS, 1) / len(order)
    sides = [(chain.table(len(side)), side) for side in (points, held_out)]

    for at, column in enumerate(order):
        if earlier and not earlier[at].margin.is_exact:
            links.append(earlier[at])
        else:
            choice = Choice(column, suspects_of(column, order[:at], cells), sides, rng)
            if work > pace * (at + 1):
                chosen = choice.by_score(is_copy, 0, ladder[:2])
            else:
                chosen = choice.by_score(is_copy, most_mixed, ladder)
            chosen = chosen if earlier else choice.or_by_size(chosen, ladder)
            links.append(chosen.link)
            total, work = total + chosen.log_densities, work + chosen.work
        for rows, side in sides:
            rows.fill(column, links[-1].margin, side[:, column])
        tick()
    return _Judged(replace(chain, links=links), total, work)


def _screened(points: Array, rng: np.random.Generator) -> Array:
    return points[rng.permutation(len(points))[:_SCREENED_ROWS]]


def _ladder(n: int, d: int, most_steps: int | None) -> list[Rung]:
    effort = min(n / _USUAL_ROWS, 4) ** 0.5
    longest = _LADDER[-1].steps * min(_USUAL_COLUMNS / d, 1) ** 1.5
    rungs = [rung for rung in _LADDER if rung.steps <= max(longest, _LADDER[1].steps)]
    steps = [min(round(rung.steps * effort), most_steps or 10**9) for rung in rungs]
    return [rung._replace(steps=count) for count, rung in zip(steps, rungs, strict=True)]
