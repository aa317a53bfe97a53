"""Draw a table one column after another."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.polynomial import Polynomial
from scipy.special import expit, logit

from divcheck.core.samples import Array
from divcheck.generators.columnwise.balance import balanced_levels
from divcheck.generators.columnwise.hurdle import Hurdle
from divcheck.generators.columnwise.line import Line
from divcheck.generators.columnwise.mixture import (
    AT_HIGH,
    AT_LOW,
    INSIDE,
    OPEN,
    Given,
    Mixture,
    Seen,
)
from divcheck.generators.columnwise.quantiles import FARTHEST, Quantiles
from divcheck.generators.columnwise.relations import Relations
from divcheck.generators.columnwise.sieve import Sieve
from divcheck.generators.columnwise.sources import Sources
from divcheck.generators.columnwise.students import Students

WIDE = 50  # Columns past which a fit does less for each, to end within three minutes.

_CALIBRATION_ROWS = 2**16
_BEYOND = 13  # Rows that lie past the last score which they can place.
_RIPPLES = 20  # The chi-squared that a fitted margin has from sampling alone.
_ATTEMPTS = 200

UNWARPED = np.array([[-OPEN, OPEN], [-OPEN, OPEN]])

Conditional = Mixture | Students | Line | Hurdle


class PartialTable:
    """A table whose columns are filled in one by one."""

    def __init__(self, n: int, relations: Relations) -> None:
        shape = n, len(relations.signs)
        self.points = np.zeros(shape, order="F")
        self.scores, self._sizes, self._spiked = (np.zeros_like(self.points) for _ in range(3))
        self._relations, self._filled = relations, set[int]()

    def fill(self, column: int, margin: Quantiles, values: Array) -> None:
        self.points[:, column] = values
        self.scores[:, column] = np.clip(margin.middle(values), -16, 16)
        self._sizes[:, column] = np.clip(margin.sizes(values), -16, 16)
        self._spiked[:, column] = values == margin.spike
        self._filled.add(column)

    def bounds(self, column: int, margin: Quantiles) -> tuple[Array, tuple[bool, bool]]:
        """The (n, 2) values between which a column lies, and whether it may equal them."""
        bounds, ties = np.tile([-np.inf, np.inf], (len(self.points), 1)), [False, False]
        for order in self._relations.orders:
            for side, tighter in enumerate((np.maximum, np.minimum)):
                if order[1 - side] == column and order[side] in self._filled:
                    bounds[:, side] = tighter(bounds[:, side], self.points[:, order[side]])
                    ties[side] |= order.ties
        for budget in self._relations.budgets:
            if set(budget.terms) - self._filled == {column}:
                side, bound = budget.bound(column, self.points, margin.origin, margin.step)
                bounds[:, side] = (np.maximum, np.minimum)[side](bounds[:, side], bound)
                ties[side] |= budget.ties
        return bounds, (ties[0], ties[1])

    def given(self, column: int, margin: Quantiles) -> Given:
        bounds, ties = self.bounds(column, margin)
        limits = np.column_stack(
            [margin.interval(bounds[:, 0])[1], margin.interval(bounds[:, 1])[0]]
        )
        limits = np.where(np.isfinite(bounds), limits, [-OPEN, OPEN])
        if not margin.is_exact:
            limits = np.clip(limits, margin.scores[0], margin.scores[-1])
        within = (bounds >= margin.values[0]) & (bounds <= margin.values[-1])
        return Given(self.scores, self._sizes, self._spiked, limits, within & ties)

    def seen(self, column: int, margin: Quantiles, values: Array) -> Seen:
        """How `values` would look as the next column."""
        bounds = self.bounds(column, margin)[0]
        places = np.select(
            [values == bounds[:, 0], values == bounds[:, 1]], [AT_LOW, AT_HIGH], INSIDE
        )
        cells = np.column_stack(margin.interval(values))
        # A held-out row can lie past an edge. It then counts as the outermost that is likely.
        cells = np.clip(cells, [-FARTHEST, -10], [10, FARTHEST])
        is_outside = (values < margin.values[0]) | (values > margin.values[-1])
        cells[is_outside] = np.clip(cells[is_outside], -10, 10)
        sizes = np.clip(margin.sizes(values), -16, 16)
        return Seen(cells, places, np.clip(margin.middle(values), -10, 10), sizes, margin)


@dataclass(frozen=True, kw_only=True, eq=False)
class Link:
    """The law of one column, given those before it."""

    column: int
    margin: Quantiles
    mixtures: list[Conditional]
    shares: list[float]
    tilt: Array  # Of the drawn scores, along those of every column.
    warp: Array  # Two rows: scores as the mixtures draw them, and as the margin needs them.

    def draw(
        self, rows: PartialTable, rng: np.random.Generator, levels: Array | None = None
    ) -> tuple[Array, Array]:
        """The column's values, and the scores behind them, from (2, n) uniform `levels`."""
        given, (low, high) = (
            rows.given(self.column, self.margin),
            rows.bounds(self.column, self.margin)[0].T,
        )
        limits = np.interp(given.limits, self.warp[1], self.warp[0])
        picks = rng.choice(len(self.shares), len(limits), p=self.shares)
        scores, places = np.zeros(len(limits)), np.zeros(len(limits), np.intp)
        for pick, mixture in enumerate(self.mixtures):
            if (mine := picks == pick).any():
                own = None if levels is None else levels[:, mine]
                scores[mine], places[mine] = mixture.draw(given.part(mine), limits[mine], rng, own)
        scores = np.interp(scores + given.scores @ self.tilt, self.warp[0], self.warp[1])
        values = np.choose(places, [np.clip(self.margin.at(scores), low, high), low, high])
        if (tied := places != INSIDE).any():
            start, end = expit(self.margin.interval(values[tied]))
            scores[tied] = logit(rng.uniform(np.minimum(start, end), end))
        return values, np.clip(scores, -FARTHEST, FARTHEST)

    def calibrated(
        self, rows: PartialTable, data: PartialTable, rng: np.random.Generator, levels: Array
    ) -> Self:
        """This link with the data's correlations, and the warp that gives it its margin."""
        if not self.margin.is_exact:  # A warp would move the rows off their curve.
            return self
        is_bounded = (np.abs(rows.given(self.column, self.margin).limits) < OPEN).any()
        if not (is_bounded or any(mixture.parents for mixture in self.mixtures)):
            return self
        deepest = math.floor(2 * math.log(len(rows.points) / _BEYOND)) / 2
        wanted = np.r_[
            np.arange(-deepest, deepest + 0.1, 0.5),
            np.arange(-2.75, 3, 0.5),
            self.margin.atom_scores,
        ]
        wanted, link = np.unique(wanted[np.abs(wanted) <= deepest]), self
        pins = self._pins(deepest)
        is_crowding = (np.abs(wanted[:, None] - pins) < 0.3).any(axis=1)
        wanted = wanted[~is_crowding | np.isin(wanted, self.margin.atom_scores)]
        # A tilt would carry rows across a bound or off an atom, and would blur a thin curve.
        main = self.mixtures[int(np.argmax(self.shares))]
        is_drifting = isinstance(main, Mixture) and len(main.parents) > 2 and not main.is_thin
        if is_drifting and not (is_bounded or len(self.margin.atom_scores)):
            link = self._tilted(rows, data, self.draw(rows, rng, levels)[1])
        for _ in range(3 if is_bounded else 1):  # The bounds move with the warp.
            drawn = np.quantile(link.draw(rows, rng, levels)[1], expit(wanted))
            drawn = np.interp(drawn, link.warp[1], link.warp[0]) + 1e-9 * wanted
            for pin in pins:
                held = np.where(wanted < pin, np.minimum(drawn, pin), np.maximum(drawn, pin))
                drawn = np.where(wanted == pin, pin, held) + 1e-9 * (wanted - pin)
            if not (is_bounded or len(self.margin.atom_scores)):
                drawn = _without_noise(drawn, wanted, len(data.points))
            # Beyond the last knots it goes on at the mean slope of the last two units.
            inner = np.interp([2 - deepest, deepest - 2], wanted, drawn)
            slopes = np.maximum(np.abs(drawn[[0, -1]] - inner) / 2, 0.8)
            ends = drawn[[0, -1]] + slopes * [-FARTHEST, FARTHEST]
            far = deepest + FARTHEST
            warp = [[-OPEN, ends[0], *drawn, ends[1], OPEN], [-OPEN, -far, *wanted, far, OPEN]]
            link = replace(link, warp=np.array(warp))
        return link

    def _pins(self, deepest: float) -> Array:
        """The ends of a lone spike that a network draws, which a warp must leave in place.

        Any excess of the spike would otherwise pile up just beside it.
        """
        if all(getattr(mixture, "spike", None) is None for mixture in self.mixtures):
            return np.zeros(0)
        ends = self.margin.scores[self.margin.values == self.margin.spike]
        is_lone = (np.abs(self.margin.atom_scores[:, None] - ends) < 0.05).sum(axis=0) == 1
        return np.asarray(ends[is_lone & (np.abs(ends) <= deepest)])

    def _tilted(self, rows: PartialTable, data: PartialTable, drawn: Array) -> Self:
        """Small errors of the networks add up along a long chain, unless each link undoes them."""
        parents = sorted({parent for mixture in self.mixtures for parent in mixture.parents})
        model = np.corrcoef(rows.scores[:, parents].T, drawn)
        wanted = np.corrcoef(data.scores[:, [*parents, self.column]].T)
        among, tilt = model[:-1, :-1] + 0.02 * np.eye(len(parents)), np.zeros(len(self.tilt))
        tilt[parents] = np.nan_to_num(np.linalg.solve(among, (wanted - model)[:-1, -1]))
        return replace(self, tilt=tilt)


def _without_noise(drawn: Array, wanted: Array, n: int) -> Array:
    """The knots of a warp, less such ripples as the sampling error of a margin of `n` rows makes.

    They would blur a column that its parents predict closely.
    """
    density = expit(wanted) * expit(-wanted)
    trend = Polynomial.fit(np.arcsinh(wanted / 2), drawn - wanted, 2, w=np.sqrt(density))
    ripples = (
        (drawn - wanted - trend(np.arcsinh(wanted / 2))) * np.clip(6 - np.abs(wanted), 0, 2) / 2
    )
    masses = np.diff(expit(wanted))
    misfit = n * (np.diff(ripples * density) ** 2 / masses).sum()
    return np.sort(drawn - ripples * min(_RIPPLES / (misfit + 1e-9), 1))


@dataclass(frozen=True, eq=False)
class Chain:
    links: list[Link]
    relations: Relations
    block: int = 0  # Rows that a balanced draw spreads evenly; 0 in version 2 files.
    sieve: Sieve | None = None
    sources: Sources | None = None  # If the links draw these, and not the columns.

    def calibrated(self, points: Array, rng: np.random.Generator) -> Self:
        """With the margins and correlations of the `points`, and a sieve for what remains."""
        count = round(_CALIBRATION_ROWS * min(WIDE / len(self.links), 1) ** 2)
        rows, data, links = self.table(count), self.table(len(points)), []
        own_points = self.sources.of(points) if self.sources else points
        for link in self.links:
            data.fill(link.column, link.margin, own_points[:, link.column])
        levels = balanced_levels(count, len(self.links), count, rng)
        for link, own in zip(self.links, levels, strict=True):
            links.append(link.calibrated(rows, data, rng, own))
            rows.fill(link.column, link.margin, links[-1].draw(rows, rng, own)[0])
        drawn = self._completed(rows)
        drawn = drawn[self.relations.hold(drawn)]
        sieve = Sieve.fit(drawn, points, self.block) if len(drawn) > len(rows.points) / 20 else None
        return replace(self, links=links, sieve=sieve)

    def rehearse(self) -> None:
        """Use every mixture once, so that one whose parts do not fit together fails now."""
        rows, rng = self.table(1), np.random.default_rng(0)
        for link in self.links:
            for mixture, _ in zip(link.mixtures, link.shares, strict=True):
                replace(link, mixtures=[mixture], shares=[1]).draw(rows, rng)

    def sample(self, n: int, rng: np.random.Generator, balanced: bool = False) -> Array:
        """Rows that break a relation, or that the sieve turns away, are drawn again."""
        kept, missing, share = [], n, self.sieve.share if self.sieve else 1
        for _ in range(_ATTEMPTS):
            count = max(math.ceil(missing / share), 16)
            rows, levels = self.table(count), None
            if balanced:
                levels = balanced_levels(count, len(self.links) + 1, round(self.block / share), rng)
            for at, link in enumerate(self.links):
                values = link.draw(rows, rng, None if levels is None else levels[at])[0]
                rows.fill(link.column, link.margin, values)
            points = self._completed(rows)
            is_kept = self.relations.hold(points)
            if self.sieve:
                lots = rng.random(count) if levels is None else levels[-1, 0]
                is_kept &= lots < self.sieve.chances(points)
            kept.append(points[is_kept][:missing])
            if not (missing := missing - len(kept[-1])):
                return self.relations.without_gaps(np.concatenate(kept))
        raise RuntimeError("Almost no drawn row keeps the relations between the columns.")

    def table(self, n: int) -> PartialTable:
        """The relations hold among the columns, not among their sources."""
        return PartialTable(
            n, replace(self.relations, orders=[]) if self.sources else self.relations
        )

    def _completed(self, rows: PartialTable) -> Array:
        for formula in self.relations.formulas:
            rows.points[:, formula.column] = formula.values(rows.points)
        return self.sources.mixed(rows.points) if self.sources else rows.points
