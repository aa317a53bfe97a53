"""One column given earlier ones, under a mixture of Student-t laws for their joint values.

It has far fewer parameters than a network, so it wins on elliptical laws and on clusters. Only
its dependence is used: the column's own law stays its margin.
"""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special
from scipy.cluster.vq import kmeans2

from divcheck.core.samples import Array
from divcheck.generators.columnwise.mixture import INSIDE, NARROWEST_CELL, Given, Seen

_ROUNDS = 40
_MOST_ROWS = 10_000
_FREEDOMS = np.geomspace(0.3, 100, 48)


@dataclass(frozen=True, kw_only=True, eq=False)
class Students:
    """The coordinates are the scaled values of the parents, and last of the column."""

    parents: tuple[int, ...]
    freedom: float
    odds: Array
    centres: Array
    whitenings: Array  # Upper triangular, so that the parents' coordinates ignore the column.

    is_thin = False

    @classmethod
    def fit(
        cls,
        parents: tuple[int, ...],
        count: int,
        given: Given,
        seen: Seen,
        rng: np.random.Generator,
    ) -> Self:
        """`count` laws with one number of degrees of freedom, by EM from k-means."""
        rows = rng.permutation(len(seen.sizes))[:_MOST_ROWS]
        sizes = np.column_stack([given.sizes[:, parents], seen.sizes])[rows]
        with warnings.catch_warnings(action="ignore"):  # An empty cluster only starts empty.
            inner = np.clip(sizes, *np.quantile(sizes, [0.05, 0.95], axis=0))
            labels = kmeans2(inner, count, minit="++", rng=rng)[1]
        points, d = np.sinh(sizes), sizes.shape[1]
        shares = 1.0 * (labels == np.arange(count)[:, None])
        pulls, freedom = shares / (1 + (points**2).sum(axis=1)), 3.0
        for round_ in range(_ROUNDS):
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
            logs = np.log(odds * np.einsum("kii->ki", whitenings).prod(axis=1))[:, None]
            if round_ % 4 == 3:
                own = squares[shares.argmax(axis=0), np.arange(len(points))]
                freedom = _FREEDOMS[_log_density(own, _FREEDOMS[:, None], d).sum(axis=1).argmax()]
            shares = special.softmax(logs + _log_density(squares, freedom, d), axis=0)
            pulls = shares * (freedom + d) / (freedom + squares)
        return cls(
            parents=parents,
            freedom=float(freedom),
            odds=odds,
            centres=centres,
            whitenings=whitenings,
        )

    def refitted(self, given: Given, seen: Seen, rng: np.random.Generator) -> Self:
        """The best of a few starts, as EM can end in a poor local maximum."""
        starts = 1 if len(self.odds) == 1 else 3
        fits = [self.fit(self.parents, len(self.odds), given, seen, rng) for _ in range(starts)]
        return max(fits, key=lambda fit: fit.log_likelihoods(given, seen).mean())

    def log_likelihoods(self, given: Given, seen: Seen) -> Array:
        """Of the same cells of scores as a network's, so that the two can be mixed."""
        values = np.sinh(np.interp(seen.middles, *self._table()))
        own = self._log_mixture(values, *self._conditional(given), self._own_freedom)
        ratios = own - self._log_mixture(values, *self._marginal(), self.freedom)
        low, high = seen.cells.T
        logistic = np.log(-np.expm1(-np.maximum(high - low, NARROWEST_CELL)))
        return np.asarray(ratios + logistic + special.log_expit(high) + special.log_expit(-low))

    def draw(
        self, given: Given, limits: Array, rng: np.random.Generator
    ) -> tuple[Array, np.ndarray]:
        """A score for each row. It is for columns without bounds, so `limits` are open."""
        log_odds, centres, scales = self._conditional(given)
        rows = np.arange(len(limits))
        picks = (np.cumsum(np.exp(log_odds), axis=0)[:-1] < rng.random(len(rows))).sum(axis=0)
        noise = rng.standard_t(self._own_freedom, len(rows))
        sizes = np.arcsinh(centres[picks, rows] + scales[picks, rows] * noise)
        return np.interp(sizes, *self._table()[::-1]), np.full(len(rows), INSIDE)

    @staticmethod
    def _log_mixture(
        at: Array, log_odds: Array, centres: Array, scales: Array, freedom: float
    ) -> Array:
        terms = log_odds - np.log(scales) + _log_density(((at - centres) / scales) ** 2, freedom, 1)
        return np.asarray(special.logsumexp(terms, axis=0))

    def _marginal(self) -> tuple[Array, Array, Array]:
        """The log odds, centre and scale of each law's last coordinate."""
        scales = np.linalg.norm(np.linalg.inv(self.whitenings)[:, :, -1], axis=1)
        return np.log(self.odds)[:, None], self.centres[:, -1:], scales[:, None]

    def _table(self) -> tuple[Array, Array]:
        """Scores under that marginal law, and asinh of their values."""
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
        """The log odds, centre and scale of each law at each row."""
        values, d = np.sinh(given.sizes[:, self.parents]), len(self.parents)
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


def _log_density(squares: Array, freedom: Any, d: int) -> Array:
    """Of the standard Student-t law in d dimensions, at these squared radii."""
    constant = special.gammaln((freedom + d) / 2) - special.gammaln(freedom / 2)
    falls = (freedom + d) / 2 * np.log1p(squares / freedom)
    return np.asarray(constant - d / 2 * np.log(freedom * np.pi) - falls)
