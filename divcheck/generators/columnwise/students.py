"""One column given earlier ones, under a mixture of Student-t laws for their joint values.

It has far fewer parameters than a network, so it wins on elliptical laws and on clusters. Either
it draws the values, or only its dependence is used and the column's own law stays its margin. As a
copula it is fitted to ranks laid on a Student-t scale, so that the margins play no part at all.
"""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from scipy import special
from scipy.cluster.vq import kmeans2

from divcheck.core.robust import radii
from divcheck.core.samples import Array
from divcheck.generators.columnwise.mixture import INSIDE, Given, Seen
from divcheck.generators.columnwise.quantiles import Quantiles

_ROUNDS = 12  # Of EM, in one spell.
_WIDE_CELL = 0.01  # In score: from here on the density at the middle does not give the mass.
_LEAK = 1e-4  # The most mass that may lie beyond the ends of the margin.
_GOLDEN = (5**0.5 - 1) / 2
_MOST_ROWS = 10_000
_FREEDOMS = np.geomspace(0.3, 100, 96)


class StudentParts(ABC):
    """A column whose scaled value, given its parents, follows a mixture of Student-t laws."""

    table: Array | None  # Two rows: the margin's scores and its sizes, if the values are drawn.

    def log_likelihoods(self, given: Given, seen: Seen) -> Array:
        """Of the same cells of scores as a network's, so that the two can be mixed."""
        table, laws = self._table(), self._conditional(given)
        values = np.sinh(np.interp(seen.middles, *table))
        own = self._log_mixture(values, *laws, self._own_freedom)
        found = own - self._log_marginal(values) + seen.log_masses
        wide = np.diff(seen.cells)[:, 0] > _WIDE_CELL
        log_odds, centres, scales = (part[:, wide] for part in laws)
        ends = (np.sinh(np.interp(seen.cells[wide].T, *table))[:, None] - centres) / scales
        start, end = special.stdtr(self._own_freedom, np.where(ends[0] > 0, -ends, ends))
        found[wide] = np.log((np.exp(log_odds) * np.abs(end - start)).sum(axis=0) + 1e-300)
        return np.asarray(found)

    def draw(
        self, given: Given, limits: Array, rng: np.random.Generator, levels: Array | None = None
    ) -> tuple[Array, np.ndarray]:
        """As a network's. It is for columns without bounds, so `limits` are open."""
        log_odds, centres, scales = self._conditional(given)
        rows = np.arange(len(limits))
        if levels is None:
            choices, noise = rng.random(len(rows)), rng.standard_t(self._own_freedom, len(rows))
        else:
            choices = levels[1]
            noise = np.sinh(_student_sizes(special.logit(levels[0]), self._own_freedom))
        picks = (np.cumsum(np.exp(log_odds), axis=0)[:-1] < choices).sum(axis=0)
        sizes = np.arcsinh(centres[picks, rows] + scales[picks, rows] * noise)
        return np.interp(sizes, *self._table()[::-1]), np.full(len(rows), INSIDE)

    @staticmethod
    def _log_mixture(
        at: Array, log_odds: Array, centres: Array, scales: Array, freedom: float
    ) -> Array:
        terms = log_odds - np.log(scales) + _log_density(((at - centres) / scales) ** 2, freedom, 1)
        return np.asarray(special.logsumexp(terms, axis=0))

    @property
    @abstractmethod
    def _own_freedom(self) -> float: ...

    @abstractmethod
    def _conditional(self, given: Given) -> tuple[Array, Array, Array]:
        """The log odds, centre and scale of each law at each row."""

    def stays_inside(self, given: Given) -> bool:
        """Whether next to no draws would pile up at an edge of the column."""
        log_odds, centres, scales = self._conditional(given)
        low, high = (np.sinh(self._table()[1][[0, -1], None, None]) - centres) / scales
        beyond = special.stdtr(self._own_freedom, [low, -high]) * np.exp(log_odds)
        return bool(beyond.sum() < _LEAK * len(given.limits))

    def _table(self) -> tuple[Array, Array]:
        """Scores, and asinh of the values that stand for them."""
        assert self.table is not None
        return self.table[0], self.table[1]

    def _log_marginal(self, values: Array) -> Array:
        """The log density of the values under logistic scores."""
        scores, sizes = self._table()
        at = np.searchsorted(sizes, np.arcsinh(values)).clip(1, len(sizes) - 1) - 1
        slopes = (np.diff(scores) / np.diff(sizes))[at] / np.hypot(1, values)
        own = np.interp(np.arcsinh(values), sizes, scores)
        return np.asarray(np.log(slopes) + special.log_expit(own) + special.log_expit(-own))


@dataclass(frozen=True, kw_only=True, eq=False)
class Students(StudentParts):
    """The coordinates are the scaled values of the parents, and last of the column."""

    parents: tuple[int, ...]
    freedom: float
    odds: Array
    centres: Array
    whitenings: Array  # Upper triangular, so that the parents' coordinates ignore the column.
    copula: float = 0.0  # If not 0, the values are Student-t quantiles of this freedom instead.
    table: Array | None = None

    @classmethod
    def fit(
        cls,
        parents: tuple[int, ...],
        count: int,
        given: Given,
        seen: Seen,
        rng: np.random.Generator,
        copula: float = 0.0,
        coarser: Self | None = None,
    ) -> Self:
        """`count` laws with one number of degrees of freedom, by EM from the best start.

        One start halves each law of a `coarser` fit.
        """
        sizes = _joint_sizes(parents, copula, given, seen)
        points, fits = np.sinh(sizes), []
        for labels in _starts(sizes, count, rng) + ([coarser._halves(points)] if coarser else []):
            shares = 1.0 * (labels == np.arange(count)[:, None])
            pulls = shares / (1 + (points**2).sum(axis=1))
            fits.append(cls._climbed(parents, copula, points, shares, pulls, 3.0))
        best = max(fits, key=lambda fit: fit._total(points))
        return best if count == 1 else best._climbed_on(points, 2)

    def refitted(self, given: Given, seen: Seen, rng: np.random.Generator) -> Self:
        """EM goes on from here, as a fresh start could end in a poorer local maximum.

        Then the rarest laws go, for as long as they are not worth their parameters.
        """
        points = np.sinh(_joint_sizes(self.parents, self.copula, given, seen))
        fit, d = self._climbed_on(points, 2), points.shape[1]
        while len(fit.odds) > 2:
            kept = np.argsort(fit.odds)[1:]
            fewer = replace(
                fit, odds=fit.odds[kept], centres=fit.centres[kept], whitenings=fit.whitenings[kept]
            )._climbed_on(points, 1)
            if not fewer._total(points) > fit._total(points) - 0.75 * (d + 1) * (d + 2):
                break
            fit = fewer
        return fit if self.table is None else replace(fit, table=table_of(seen.margin))

    def log_density(self, given: Given, seen: Seen) -> float:
        """The mean over the rows, of the joint law."""
        points = np.sinh(_joint_sizes(self.parents, self.copula, given, seen))
        return self._total(points) / len(points)

    def _climbed_on(self, points: Array, spells: int) -> Self:
        weights = _weights(self.odds, self.whitenings, self._squares(points), self.freedom)
        return self._climbed(self.parents, self.copula, points, *weights, self.freedom, spells)

    def _total(self, points: Array) -> float:
        return float(special.logsumexp(self._log_joint(points), axis=0).sum())

    def _halves(self, points: Array) -> Array:
        """Labels that cut each law across its longest axis."""
        labels = self._log_joint(points).argmax(axis=0)
        longest = np.linalg.svd(self.whitenings)[0][:, :, -1]
        return np.asarray(
            2 * labels + (((points - self.centres[labels]) * longest[labels]).sum(axis=1) > 0)
        )

    def _squares(self, points: Array) -> Array:
        return np.asarray((((points - self.centres[:, None]) @ self.whitenings) ** 2).sum(axis=2))

    def _log_joint(self, points: Array) -> Array:
        return _log_joint(self.odds, self.whitenings, self._squares(points), self.freedom)

    @classmethod
    def _climbed(
        cls,
        parents: tuple[int, ...],
        copula: float,
        points: Array,
        shares: Array,
        pulls: Array,
        freedom: float,
        spells: int = 1,
    ) -> Self:
        d, is_single = points.shape[1], len(shares) == 1
        for round_ in range(spells * _ROUNDS):
            centres = pulls @ points / (pulls.sum(axis=1, keepdims=True) + 1e-12)
            offsets = points - centres[:, None]
            scatters = (offsets * pulls[..., None]).transpose(0, 2, 1) @ offsets
            scatters /= pulls.sum(axis=1)[:, None, None] + 1e-12
            # As if d more rows were uncorrelated, so that no law collapses onto a few.
            ridge = np.einsum("kii->ki", scatters) * (d / (shares.sum(1, keepdims=True) + 1)) ** 2
            scatters += (ridge + 1e-8)[:, None] * np.eye(d)
            whitenings = np.linalg.inv(np.linalg.cholesky(scatters)).transpose(0, 2, 1)
            white, odds = offsets @ whitenings, shares.mean(axis=1) + 1e-12
            squares = np.einsum("kij,kij->ki", white, white)
            if copula and is_single:
                freedom = copula
            elif round_ % 4 == 3:
                # One law for each row, at even steps through the shares: the likeliest one alone
                # would leave each law without its far rows.
                lots = np.arange(len(points)) * _GOLDEN % 1
                picks = (np.cumsum(shares, axis=0)[:-1] < lots).sum(axis=0)
                freedom = likeliest_freedom(squares[picks, np.arange(len(points))], d)
            shares, pulls = _weights(odds, whitenings, squares, freedom)
        return cls(
            parents=parents,
            freedom=float(freedom),
            odds=odds,
            centres=centres,
            whitenings=whitenings,
            copula=copula,
        )

    def _log_marginal(self, values: Array) -> Array:
        if self.table is not None:
            return super()._log_marginal(values)
        return self._log_mixture(values, *self._marginal(), self.freedom)

    def _marginal(self) -> tuple[Array, Array, Array]:
        """The log odds, centre and scale of each law's last coordinate."""
        scales = np.linalg.norm(np.linalg.inv(self.whitenings)[:, :, -1], axis=1)
        return np.log(self.odds)[:, None], self.centres[:, -1:], scales[:, None]

    def _table(self) -> tuple[Array, Array]:
        if self.table is not None:
            return super()._table()
        _, centres, scales = self._marginal()
        values = np.unique(centres + scales * np.sinh(np.sinh(np.linspace(-4.5, 4.5, 200))))
        below, above = (
            self.odds @ special.stdtr(self.freedom, side * (values - centres) / scales) + 1e-300
            for side in (1, -1)
        )
        return np.maximum.accumulate(np.log(below) - np.log(above)), np.arcsinh(values)

    @property
    def _own_freedom(self) -> float:
        return self.freedom + len(self.parents)

    def _conditional(self, given: Given) -> tuple[Array, Array, Array]:
        values, d = np.sinh(_parent_sizes(self.parents, self.copula, given)), len(self.parents)
        parts = []
        for odds, centre, whitening in zip(self.odds, self.centres, self.whitenings, strict=True):
            white, own = (values - centre[:-1]) @ whitening[:-1], whitening[-1, -1]
            squares = (white[:, :-1] ** 2).sum(axis=1)
            log_odds = np.log(odds * np.diag(whitening)[:-1].prod())
            scales = np.sqrt((self.freedom + squares) / self._own_freedom) / own
            log_odds += _log_density(squares, self.freedom, d)
            parts.append((log_odds, centre[-1] - white[:, -1] / own, scales))
        log_odds, centres, scales = np.array(parts).transpose(1, 0, 2)
        return special.log_softmax(log_odds, axis=0), centres, scales


def table_of(margin: Quantiles) -> Array:
    sizes, first = np.unique(margin.sizes(margin.values), return_index=True)
    return np.array([margin.scores[first], sizes])


@lru_cache(maxsize=256)
def _student_table(freedom: float) -> tuple[Array, Array]:
    scores = np.sinh(np.linspace(-4.3, 4.3, 400))
    return scores, -np.sign(scores) * np.arcsinh(
        special.stdtrit(freedom, special.expit(-abs(scores)))
    )


def _student_sizes(scores: Array, freedom: float) -> Array:
    """asinh of the Student-t quantiles that have these scores."""
    return np.asarray(np.interp(scores, *_student_table(freedom)))


def _parent_sizes(parents: tuple[int, ...], copula: float, given: Given) -> Array:
    return _student_sizes(given.scores[:, parents], copula) if copula else given.sizes[:, parents]


def _joint_sizes(parents: tuple[int, ...], copula: float, given: Given, seen: Seen) -> Array:
    own = _student_sizes(seen.middles, copula) if copula else seen.sizes
    rows = np.random.default_rng(0).permutation(len(own))[:_MOST_ROWS]
    return np.column_stack([_parent_sizes(parents, copula, given), own])[rows]


def _starts(sizes: Array, count: int, rng: np.random.Generator) -> list[Array]:
    """Labels by place, for clusters; and by the line through the centre, for rays of extremes."""
    if count == 1:
        return [np.zeros(len(sizes))]
    inner = np.clip(sizes, *np.quantile(sizes, [0.05, 0.95], axis=0))
    offsets = np.sinh(sizes) - np.median(np.sinh(sizes), axis=0)
    white = np.linalg.svd(offsets / (1 + radii(offsets))[:, None], full_matrices=False)[0]
    white /= radii(white)[:, None] + 1e-300
    lines = white[rng.choice(np.argsort(radii(offsets))[-len(white) // 5 :], count)]
    for _ in range(5):
        cosines = white @ lines.T
        by_line = np.abs(cosines).argmax(axis=1)
        lines = (cosines * (by_line[:, None] == np.arange(count))).T @ white
        lines /= radii(lines)[:, None] + 1e-300
    with warnings.catch_warnings(action="ignore"):  # An empty cluster only starts empty.
        return [kmeans2(inner, count, minit="++", rng=rng)[1], by_line]


def _log_joint(odds: Array, whitenings: Array, squares: Array, freedom: float) -> Array:
    logs = np.log(odds) + np.log(np.einsum("kii->ki", whitenings)).sum(axis=1)
    return np.asarray(logs[:, None] + _log_density(squares, freedom, whitenings.shape[1]))


def _weights(odds: Array, whitenings: Array, squares: Array, freedom: float) -> tuple[Array, Array]:
    """Each law's share of each row, and how hard the row pulls on it."""
    shares = special.softmax(_log_joint(odds, whitenings, squares, freedom), axis=0)
    return shares, shares * (freedom + whitenings.shape[1]) / (freedom + squares)


def likeliest_freedom(squares: Array, d: int) -> float:
    """Among every eighth candidate, and then among those near the best."""
    coarse = 8 * _log_density(squares, _FREEDOMS[::8, None], d).sum(axis=1).argmax()
    near = _FREEDOMS[max(coarse - 7, 0) : coarse + 8]
    return float(near[_log_density(squares, near[:, None], d).sum(axis=1).argmax()])


def _log_density(squares: Array, freedom: Any, d: int) -> Array:
    """Of the standard Student-t law in d dimensions, at these squared radii."""
    constant = special.gammaln((freedom + d) / 2) - special.gammaln(freedom / 2)
    falls = (freedom + d) / 2 * np.log1p(squares / freedom)
    return np.asarray(constant - d / 2 * np.log(freedom * np.pi) - falls)
