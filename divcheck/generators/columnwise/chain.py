"""Draw a table one column after another, and store the model that does so."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, logit

from divcheck.core.archives import Arrays, Header
from divcheck.core.samples import Array
from divcheck.generators.columnwise.mixture import (
    AT_HIGH,
    AT_LOW,
    INSIDE,
    OPEN,
    Design,
    Given,
    Mixture,
    Seen,
)
from divcheck.generators.columnwise.quantiles import FARTHEST, Quantiles
from divcheck.generators.columnwise.relations import Relations

_CALIBRATION_ROWS = 80_000
_DEEPEST = 8.5  # The last score that those rows can place: 16 of them lie beyond it.
_ATTEMPTS = 200
_SCALARS = ("step", "origin", "is_exact")
_ARRAYS = ("slopes", "whitening", "weights")

UNWARPED = np.array([[-OPEN, OPEN], [-OPEN, OPEN]])


class Rows:
    """A table whose columns are filled in one by one."""

    def __init__(self, n: int, relations: Relations) -> None:
        shape = n, len(relations.signs)
        self.points, self._scores, self._sizes = (np.zeros(shape, order="F") for _ in range(3))
        self._orders, self._filled = relations.orders, set[int]()

    def fill(self, column: int, margin: Quantiles, values: Array) -> None:
        self.points[:, column] = values
        self._scores[:, column] = np.clip(margin.middle(values), -16, 16)
        self._sizes[:, column] = np.clip(margin.sizes(values), -16, 16)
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
        return Given(self._scores, self._sizes, limits, within & ties)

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
        return Seen(cells, places, np.clip(margin.middle(values), -10, 10))


@dataclass(frozen=True, kw_only=True, eq=False)
class Link:
    """The law of one column, given those before it."""

    column: int
    margin: Quantiles
    mixtures: list[Mixture]
    shares: list[float]
    warp: Array  # Two rows: scores as the mixtures draw them, and as the margin needs them.

    def draw(self, rows: Rows, rng: np.random.Generator) -> tuple[Array, Array]:
        """The column's values, and the scores behind them."""
        given, (low, high) = rows.given(self.column, self.margin), rows.bounds(self.column)[0].T
        limits = np.interp(given.limits, self.warp[1], self.warp[0])
        picks = rng.choice(len(self.shares), len(limits), p=self.shares)
        scores, places = np.zeros(len(limits)), np.zeros(len(limits), np.intp)
        for pick, mixture in enumerate(self.mixtures):
            if (mine := picks == pick).any():
                part = Given(*(field[mine] for field in given))
                scores[mine], places[mine] = mixture.draw(part, limits[mine], rng)
        scores = np.interp(scores, self.warp[0], self.warp[1])
        values = np.choose(places, [np.clip(self.margin.at(scores), low, high), low, high])
        if (tied := places != INSIDE).any():
            start, end = expit(self.margin.interval(values[tied]))
            scores[tied] = logit(rng.uniform(np.minimum(start, end), end))
        return values, np.clip(scores, -FARTHEST, FARTHEST)

    def calibrated(self, rows: Rows, rng: np.random.Generator) -> Self:
        """This link with the warp under which its column has exactly its margin."""
        given = rows.given(self.column, self.margin)
        is_bounded = (np.abs(given.limits) < OPEN).any()
        if not (self.margin.is_exact and any(mixture.design.steps for mixture in self.mixtures)):
            return self
        wanted = np.r_[np.arange(-_DEEPEST, _DEEPEST + 0.1, 0.5), self.margin.atom_scores]
        wanted, link = np.unique(wanted[np.abs(wanted) <= _DEEPEST]), self
        for _ in range(3 if is_bounded else 1):  # The bounds move with the warp.
            drawn = np.quantile(link.draw(rows, rng)[1], expit(wanted))
            drawn = np.interp(drawn, link.warp[1], link.warp[0]) + 1e-9 * wanted
            # Beyond the last knots it goes on at the mean slope of the last two units.
            inner = np.interp([2 - _DEEPEST, _DEEPEST - 2], wanted, drawn)
            slopes = np.maximum(np.abs(drawn[[0, -1]] - inner) / 2, 0.8)
            ends = drawn[[0, -1]] + slopes * [-FARTHEST, FARTHEST]
            far = _DEEPEST + FARTHEST
            warp = [[-OPEN, ends[0], *drawn, ends[1], OPEN], [-OPEN, -far, *wanted, far, OPEN]]
            link = replace(self, warp=np.array(warp))
        return link


@dataclass(frozen=True, eq=False)
class Chain:
    links: list[Link]
    relations: Relations

    def calibrated(self, rng: np.random.Generator) -> Self:
        rows, links = Rows(_CALIBRATION_ROWS, self.relations), []
        for link in self.links:
            links.append(link.calibrated(rows, rng))
            if link is not self.links[-1]:
                rows.fill(link.column, link.margin, links[-1].draw(rows, rng)[0])
        return replace(self, links=links)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Rows that break a relation, as one through a formula can, are drawn again."""
        kept, missing = [], n
        for _ in range(_ATTEMPTS):
            rows = Rows(max(missing, 16), self.relations)
            for link in self.links:
                rows.fill(link.column, link.margin, link.draw(rows, rng)[0])
            for formula in self.relations.formulas:
                rows.points[:, formula.column] = formula.values(rows.points)
            kept.append(rows.points[self.relations.hold(rows.points)][:missing])
            if not (missing := missing - len(kept[-1])):
                return np.concatenate(kept)
        raise RuntimeError("Almost no drawn row keeps the orders between the columns.")

    def to_stored(self) -> tuple[Header, Arrays]:
        links, arrays = [], {}
        for at, link in enumerate(self.links):
            margin = link.margin
            links.append(
                {
                    "column": link.column,
                    **{name: getattr(margin, name) for name in _SCALARS},
                    "shares": link.shares,
                    "mixtures": [{**m.design._asdict(), "scale": m.scale} for m in link.mixtures],
                }
            )
            arrays[f"{at}.margin"] = np.stack([margin.scores, margin.values])
            arrays[f"{at}.warp"] = link.warp
            for pick, mixture in enumerate(link.mixtures):
                arrays |= {f"{at}.{pick}.{name}": getattr(mixture, name) for name in _ARRAYS}
        return {"links": links, "relations": vars(self.relations)}, arrays

    @classmethod
    def from_stored(cls, header: Header, arrays: Arrays) -> Self:
        links = [_link(stored, str(at), arrays) for at, stored in enumerate(header["links"])]
        relations = Relations.from_stored(header["relations"])
        if sorted(link.column for link in links) != relations.free:
            raise ValueError
        return cls(links, relations)


def _link(stored: Header, key: str, arrays: Arrays) -> Link:
    scores, values = arrays[f"{key}.margin"]
    mixtures = [
        Mixture(
            design=Design(tuple(one["parents"]), one["steps"], one["width"], one["parts"]),
            scale=float(one["scale"]),
            **{name: arrays[f"{key}.{pick}.{name}"] for name in _ARRAYS},
        )
        for pick, one in enumerate(stored["mixtures"])
    ]
    if len(mixtures) != len(stored["shares"]) or any(
        mixture.weights.shape != (mixture.design.shape.size,) for mixture in mixtures
    ):
        raise ValueError
    return Link(
        column=stored["column"],
        margin=Quantiles(scores=scores, values=values, **{k: stored[k] for k in _SCALARS}),
        mixtures=mixtures,
        shares=stored["shares"],
        warp=arrays[f"{key}.warp"],
    )
