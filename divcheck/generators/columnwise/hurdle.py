"""A column with a spike, in two steps: whether a row is at the spike, and if not, where it is.

A smooth law of the scores puts mass on the spike wherever it passes it. Days without trade, or
policies without claims, have causes of their own.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit, logit

from divcheck.core.samples import Array
from divcheck.generators.columnwise.line import Line
from divcheck.generators.columnwise.mixture import Given, Mixture, Seen
from divcheck.generators.columnwise.quantiles import FARTHEST, Quantiles
from divcheck.generators.columnwise.students import Students
from divcheck.generators.columnwise.summary import Summary

_STANDS_OUT = 1.5  # The mass of the spike over that of the next atom.
_FEWEST_ROWS = 10
_RIDGE = 0.3
_ROUNDS = 25


class Cut(NamedTuple):
    """The scores at which a spike begins and ends."""

    low: float
    high: float

    @classmethod
    def of(cls, margin: Quantiles) -> Self:
        return cls(*map(float, margin.scores[margin.values == margin.spike][[0, -1]]))

    @classmethod
    def worth_trying(cls, training: Seen, held_out: Seen) -> Self | None:
        """If one value stands out from the others, and enough rows lie on it and off it."""
        masses = np.sort(training.margin.atom_masses)
        if np.isnan(training.margin.spike) or masses[-1] < _STANDS_OUT * masses[:-1].max(initial=0):
            return None
        cut = cls.of(training.margin)
        rest = training.sizes[~cut.holds(training)]
        is_enough = _FEWEST_ROWS <= len(rest) <= len(training.sizes) - _FEWEST_ROWS
        return cut if is_enough and np.ptp(rest) and not cut.holds(held_out).all() else None

    def holds(self, seen: Seen) -> NDArray[np.bool_]:
        return np.asarray((seen.middles > self.low) & (seen.middles < self.high))

    def closed(self, scores: Array) -> Array:
        """Scores among the rows that are not at the spike."""
        left, right = expit(self.low), expit(-self.high)
        below = np.minimum(expit(scores), left) + np.maximum(right - expit(-scores), 0)
        above = np.minimum(expit(-scores), right) + np.maximum(left - expit(scores), 0)
        return np.asarray(np.log(below / above).clip(-FARTHEST, FARTHEST))

    def opened(self, scores: Array) -> Array:
        """The inverse of `closed`."""
        left, right = expit(self.low), expit(-self.high)
        side = np.where(scores < np.log(left / right), 1, -1)
        return np.asarray(side * logit((left + right) * expit(side * scores)))

    def rest(self, given: Given, seen: Seen) -> tuple[Given, Seen]:
        """The other rows, as they would look if the column had no spike."""
        rows, margin = ~self.holds(seen), seen.margin
        kept = np.arange(len(margin.values)) != np.searchsorted(margin.values, margin.spike)
        margin = replace(
            margin, values=margin.values[kept], scores=self.closed(margin.scores[kept])
        )
        sizes = margin.sizes(seen.margin.of_sizes(seen.sizes[rows])).clip(-16, 16)
        cells = np.clip(self.closed(seen.cells[rows]), [-FARTHEST, -10], [10, FARTHEST])
        middles = self.closed(seen.middles[rows]).clip(-10, 10)
        return given.part(rows), Seen(cells, seen.places[rows], middles, sizes, margin)


class Gate(NamedTuple):
    """The log odds of the spike: a logistic regression on the parents."""

    parents: tuple[int, ...]  # Seen through their summary, and by whether they are at a spike.
    closest: tuple[int, ...]  # Also seen singly.
    summary: Summary
    slopes: Array

    @classmethod
    def fit(
        cls, parents: tuple[int, ...], closest: tuple[int, ...], given: Given, seen: Seen
    ) -> Self:
        """By Newton's method. The constant is free, so the spike keeps its mass."""
        own = given.scores[:, parents], given.sizes[:, parents]
        gate = cls(parents, closest, Summary.fit(*own, seen.middles, seen.sizes), np.zeros(0))
        terms, is_spike = gate._terms(given), Cut.of(seen.margin).holds(seen)
        slopes, ridge = np.zeros(terms.shape[1]), np.full(terms.shape[1], _RIDGE)
        ridge[0] = 1e-6
        for _ in range(_ROUNDS):
            chances = expit(terms @ slopes)
            curvature = (terms.T * chances * (1 - chances)) @ terms + np.diag(ridge)
            step = np.linalg.solve(curvature, (is_spike - chances) @ terms - ridge * slopes)
            slopes += step / max(np.abs(terms @ step).max() / 4, 1)
        return gate._replace(slopes=slopes)

    def log_odds(self, given: Given) -> Array:
        return self._terms(given) @ self.slopes

    def _terms(self, given: Given) -> Array:
        summary = self.summary.columns(given.scores[:, self.parents], given.sizes[:, self.parents])
        own = np.arcsinh(np.column_stack([summary[:, -1], given.scores[:, self.closest]]) / 2)
        count, total = given.spiked[:, self.parents].sum(axis=1), len(self.parents)
        # The log odds part the nearly empty rows of a wide table, which the share hardly does.
        spiked = (
            3 * count / total,
            logit((count + 0.5) / (total + 1)),
            3 * given.spiked[:, self.closest],
        )
        return np.column_stack([np.ones(len(own)), own, np.hypot(own, 0.3), *spiked])


@dataclass(frozen=True, kw_only=True, eq=False)
class Hurdle:
    """For columns without bounds."""

    cut: Cut
    gate: Gate
    rest: Mixture | Students | Line

    @property
    def parents(self) -> tuple[int, ...]:
        return tuple(sorted({*self.gate.parents, *self.rest.parents}))

    @property
    def spike(self) -> float:
        return (self.cut.low + self.cut.high) / 2

    def refitted(
        self, given: Given, seen: Seen, rng: np.random.Generator
    ) -> Self | Mixture | Students | Line:
        if np.isnan(seen.margin.spike):  # Among more rows it has proved too light.
            return self.rest.refitted(given, seen, rng)
        cut, gate = Cut.of(seen.margin), Gate.fit(*self.gate[:2], given, seen)
        rest = self.rest.refitted(*cut.rest(given, seen), rng)
        return replace(self, cut=cut, gate=gate, rest=rest)

    def log_likelihoods(self, given: Given, seen: Seen) -> Array:
        is_spike, others = self.cut.holds(seen), self.cut.rest(given, seen)
        found = log_expit(self.gate.log_odds(given) * np.where(is_spike, 1, -1))
        # An unrounded value counts as a cell of one width, on either scale of scores.
        shares = seen.log_masses[~is_spike] - others[1].log_masses
        shares -= np.log(expit(self.cut.low) + expit(-self.cut.high))
        found[~is_spike] += self.rest.log_likelihoods(*others) + shares
        return np.asarray(found)

    def draw(
        self, given: Given, limits: Array, rng: np.random.Generator, levels: Array | None = None
    ) -> tuple[Array, np.ndarray]:
        """As a network's. One level decides the spike, and what is left of it places the rest."""
        first, second = rng.random((2, len(limits))) if levels is None else levels
        chances = expit(self.gate.log_odds(given)).clip(1e-12, 1 - 1e-12)
        is_spike = first < chances
        first = np.where(is_spike, first / chances, (first - chances) / (1 - chances))
        first = first.clip(1e-16, 1 - 1e-16)
        scores, places = self.rest.draw(given, limits, rng, np.array([first, second]))
        inside = logit(expit(self.cut.low) * (1 - first) + expit(self.cut.high) * first)
        return np.where(is_spike, inside, self.cut.opened(scores)), places
