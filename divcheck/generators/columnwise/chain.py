"""Draw a table one column after another."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, logit

from divcheck.core.samples import Array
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
from divcheck.generators.columnwise.students import Students

_CALIBRATION_ROWS = 80_000
_DEEPEST = 8.5  # The last score that those rows can place: 16 of them lie beyond it.
_ATTEMPTS = 200

UNWARPED = np.array([[-OPEN, OPEN], [-OPEN, OPEN]])


class PartialTable:
    """A table whose columns are filled in one by one."""

    def __init__(self, n: int, relations: Relations) -> None:
        shape = n, len(relations.signs)
        self.points = np.zeros(shape, order="F")
        self.scores, self._sizes, self._spiked = (np.zeros_like(self.points) for _ in range(3))
        self._orders, self._filled = relations.orders, set[int]()

    def fill(self, column: int, margin: Quantiles, values: Array) -> None:
        self.points[:, column] = values
        self.scores[:, column] = np.clip(margin.middle(values), -16, 16)
        self._sizes[:, column] = np.clip(margin.sizes(values), -16, 16)
        self._spiked[:, column] = values == margin.spike
        self._filled.add(column)

    def bounds(self, column: int) -> tuple[Array, tuple[bool, bool]]:
        """The (n, 2) values between which a column lies, and whether it may equal them."""
        bounds, ties = np.tile([-np.inf, np.inf], (len(self.points), 1)), [False, False]
        for order in self._orders:
            for side, tighter in enumerate((np.maximum, np.minimum)):
                if order[1 - side] == column and order[side] in self._filled:
                    bounds[:, side] = tighter(bounds[:, side], self.points[:, order[side]])
                    ties[side] |= order.ties
        return bounds, (ties[0], ties[1])

    def given(self, column: int, margin: Quantiles) -> Given:
        bounds, ties = self.bounds(column)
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
        bounds = self.bounds(column)[0]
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
    mixtures: list[Mixture | Students]
    shares: list[float]
    tilt: Array  # Of the drawn scores, along those of every column.
    warp: Array  # Two rows: scores as the mixtures draw them, and as the margin needs them.

    def draw(self, rows: PartialTable, rng: np.random.Generator) -> tuple[Array, Array]:
        """The column's values, and the scores behind them."""
        given, (low, high) = rows.given(self.column, self.margin), rows.bounds(self.column)[0].T
        limits = np.interp(given.limits, self.warp[1], self.warp[0])
        picks = rng.choice(len(self.shares), len(limits), p=self.shares)
        scores, places = np.zeros(len(limits)), np.zeros(len(limits), np.intp)
        for pick, mixture in enumerate(self.mixtures):
            if (mine := picks == pick).any():
                part = Given(*(field[mine] for field in given))
                scores[mine], places[mine] = mixture.draw(part, limits[mine], rng)
        scores = np.interp(scores + given.scores @ self.tilt, self.warp[0], self.warp[1])
        values = np.choose(places, [np.clip(self.margin.at(scores), low, high), low, high])
        if (tied := places != INSIDE).any():
            start, end = expit(self.margin.interval(values[tied]))
            scores[tied] = logit(rng.uniform(np.minimum(start, end), end))
        return values, np.clip(scores, -FARTHEST, FARTHEST)

    def calibrated(self, rows: PartialTable, data: PartialTable, rng: np.random.Generator) -> Self:
        """This link with the data's correlations, and the warp that gives it exactly its margin."""
        given = rows.given(self.column, self.margin)
        is_bounded = (np.abs(given.limits) < OPEN).any()
        if not (self.margin.is_exact and any(mixture.parents for mixture in self.mixtures)):
            return self
        wanted = np.r_[
            np.arange(-_DEEPEST, _DEEPEST + 0.1, 0.5),
            np.arange(-2.75, 3, 0.5),
            self.margin.atom_scores,
        ]
        wanted, link = np.unique(wanted[np.abs(wanted) <= _DEEPEST]), self
        # A tilt would carry rows across a bound or off an atom, and would blur a thin curve.
        is_thin = any(mixture.is_thin for mixture in self.mixtures)
        if not (is_bounded or is_thin or len(self.margin.atom_scores)):
            link = self._tilted(rows, data, rng)
        for _ in range(3 if is_bounded else 1):  # The bounds move with the warp.
            drawn = np.quantile(link.draw(rows, rng)[1], expit(wanted))
            drawn = np.interp(drawn, link.warp[1], link.warp[0]) + 1e-9 * wanted
            # Beyond the last knots it goes on at the mean slope of the last two units.
            inner = np.interp([2 - _DEEPEST, _DEEPEST - 2], wanted, drawn)
            slopes = np.maximum(np.abs(drawn[[0, -1]] - inner) / 2, 0.8)
            ends = drawn[[0, -1]] + slopes * [-FARTHEST, FARTHEST]
            far = _DEEPEST + FARTHEST
            warp = [[-OPEN, ends[0], *drawn, ends[1], OPEN], [-OPEN, -far, *wanted, far, OPEN]]
            link = replace(link, warp=np.array(warp))
        return link

    def _tilted(self, rows: PartialTable, data: PartialTable, rng: np.random.Generator) -> Self:
        """Small errors of the networks add up along a long chain, unless each link undoes them."""
        parents = sorted({parent for mixture in self.mixtures for parent in mixture.parents})
        drawn = self.draw(rows, rng)[1]
        model = np.corrcoef(rows.scores[:, parents].T, drawn)
        wanted = np.corrcoef(data.scores[:, [*parents, self.column]].T)
        among, tilt = model[:-1, :-1] + 0.02 * np.eye(len(parents)), np.zeros(len(self.tilt))
        tilt[parents] = np.nan_to_num(np.linalg.solve(among, (wanted - model)[:-1, -1]))
        return replace(self, tilt=tilt)


@dataclass(frozen=True, eq=False)
class Chain:
    links: list[Link]
    relations: Relations

    def calibrated(self, data: PartialTable, rng: np.random.Generator) -> Self:
        rows, links = PartialTable(_CALIBRATION_ROWS, self.relations), []
        for link in self.links:
            links.append(link.calibrated(rows, data, rng))
            if link is not self.links[-1]:
                rows.fill(link.column, link.margin, links[-1].draw(rows, rng)[0])
        return replace(self, links=links)

    def rehearse(self) -> None:
        """Use every mixture once, so that one whose parts do not fit together fails now."""
        rows, rng = PartialTable(1, self.relations), np.random.default_rng(0)
        for link in self.links:
            for mixture, _ in zip(link.mixtures, link.shares, strict=True):
                replace(link, mixtures=[mixture], shares=[1]).draw(rows, rng)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """PartialTable that break a relation, as one through a formula can, are drawn again."""
        kept, missing = [], n
        for _ in range(_ATTEMPTS):
            rows = PartialTable(max(missing, 16), self.relations)
            for link in self.links:
                rows.fill(link.column, link.margin, link.draw(rows, rng)[0])
            for formula in self.relations.formulas:
                rows.points[:, formula.column] = formula.values(rows.points)
            kept.append(rows.points[self.relations.hold(rows.points)][:missing])
            if not (missing := missing - len(kept[-1])):
                return np.concatenate(kept)
        raise RuntimeError("Almost no drawn row keeps the orders between the columns.")
