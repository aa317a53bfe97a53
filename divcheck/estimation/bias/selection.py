"""Choose the features of a critic one at a time, while the samples still differ along one."""

from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Self

import numpy as np
from scipy.special import chdtri

from divcheck.core.robust import distances, spread
from divcheck.core.samples import Array
from divcheck.divergences import Proximal
from divcheck.estimation.bias.additive import Critic, Dual, Term, ramps, refit
from divcheck.estimation.bias.features import Feature, propose

_PIECES = (1, 2, 4, 8, 16)
_MOST_TERMS = 4
_MOST_ROWS = 4_000  # More rows of a sample than this barely improve so simple a critic.
_FALSE_ALARMS = 0.5  # The mean number of features that pass the screen by chance.
_BLOCK = 20_000


class _Candidate:
    """A feature at one resolution, and the score test of adding it."""

    def __init__(self, feature: Feature, knots: Array, values: Array, rows: int) -> None:
        self.term = Term(feature, knots, np.zeros(len(knots) - 1), 0.0)
        basis = ramps(values, knots)
        basis -= basis.mean(axis=0)
        self.x_mean, self.y_basis = basis[:rows].mean(axis=0), basis[rows:]
        noise = basis.T @ basis / (rows * len(self.y_basis))
        self.precision = np.linalg.inv(noise + 1e-9 / rows * np.eye(len(noise)))

    def screen(self, ratios: Array, level: float) -> tuple[float, float]:
        """The chi-squared in excess of chance, and the distance that mass has yet to move."""
        excess = self.x_mean - ratios @ self.y_basis / ratios.sum()
        evidence = excess @ self.precision @ excess - chdtri(len(excess), level)
        return float(evidence), float(abs(excess) @ np.diff(self.term.knots))


def _resolutions(feature: Feature, x: Array, y: Array) -> list[_Candidate]:
    """Knots at pooled quantiles that crowd towards both tails."""
    values = np.r_[feature(x), feature(y)]
    levels = (1 - np.cos(np.linspace(0, np.pi, _PIECES[-1] + 1))) / 2
    finest = np.quantile(values, np.clip(levels, 2 / len(values), 1 - 2 / len(values)))
    grids = (np.unique(finest[:: _PIECES[-1] // pieces].round(12)) for pieces in _PIECES)
    return [_Candidate(feature, knots, values, len(x)) for knots in grids if len(knots) > 1]


def _shortlist(groups: list[list[_Candidate]], ratios: Array) -> list[tuple[int, Term]]:
    """The most telling feature, and the one that is worth most where the slope is the limit."""
    passed = []
    for at, group in enumerate(groups):
        scores = [
            candidate.screen(ratios, _FALSE_ALARMS / (len(groups) + 1)) for candidate in group
        ]
        if scores and max(scores)[0] > 0:
            passed.append((*max(scores), at, group[scores.index(max(scores))].term))
    leaders = (max(passed, key=itemgetter(k)) for k in (0, 1) if passed)
    return list({at: term for _, _, at, term in leaders}.items())


def _with_term(critic: Critic, term: Term) -> Critic:
    new = 1 / (len(critic.terms) + 1) ** 2
    old = (replace(t, share=t.share * (1 - new), rises=t.rises * (1 - new)) for t in critic.terms)
    return Critic(critic.dual, critic.level * (1 - new), (*old, replace(term, share=new)))


def _select(dual: Dual, features: list[Feature], x: Array, y: Array) -> Critic:
    groups = [_resolutions(feature, x, y) for feature in features]
    critic, value = Critic(dual), 0.0
    for _ in range(_MOST_TERMS):
        trials = [
            (*refit(_with_term(critic, term), x, y), at)
            for at, term in _shortlist(groups, dual.ratio(critic.g(y)) + 1e-9)
        ]
        better = [trial for trial in trials if trial[1] > 1.02 * value]
        if not better:
            break
        critic, value, at = max(better, key=lambda trial: trial[1])
        groups[at] = []
    return critic


@dataclass(frozen=True, eq=False)
class CriticSearch:
    """The mean of two critics, in the units of the data. A mean of admissible pairs is one."""

    centre: Array
    scale: float
    critics: tuple[Critic, ...]

    @classmethod
    def fit(cls, divergence: Proximal, x: Array, y: Array, rng: np.random.Generator) -> Self:
        """Learn from shuffled rows. Each half proposes features, which the other half weighs."""
        x, y = x[: 2 * _MOST_ROWS], y[: 2 * _MOST_ROWS]
        pooled = np.vstack([x, y])
        centre = np.median(pooled, axis=0)
        scale = spread(distances(pooled, centre))
        # Two products, as scale**2 alone can overflow. Lowering c keeps a critic admissible.
        c = min(divergence.c * scale * scale ** (divergence.p - 1), 1e12)
        dual = Dual(float(divergence.alpha), c, divergence.p, most=len(y))
        empty = cls(centre, scale, (Critic(dual),))
        if c < 1e-100:
            return empty
        halves = [(empty._standard(x[k::2]), empty._standard(y[k::2])) for k in (0, 1)]
        critics = [
            _select(dual, propose(*scouts, c, rng), *judges)
            for scouts, judges in (halves, halves[::-1])
        ]
        return cls(centre, scale, tuple(critics))

    @property
    def dual(self) -> Dual:
        return self.critics[0].dual

    @property
    def span(self) -> tuple[float, float]:
        low, high = np.mean([critic.span for critic in self.critics], axis=0)
        return float(low), float(high)

    def _standard(self, points: Array) -> Array:
        with np.errstate(over="ignore"):  # The box is a contraction that keeps squares finite.
            return np.clip((points - self.centre) / self.scale, -1e30, 1e30)

    def _blocks(self, points: Array) -> list[Array]:
        return np.array_split(self._standard(points), len(points) // _BLOCK + 1)

    def u(self, x: Array) -> Array:
        return np.hstack([np.mean([c.u(b) for c in self.critics], axis=0) for b in self._blocks(x)])

    def g(self, y: Array) -> Array:
        return np.hstack([np.mean([c.g(b) for c in self.critics], axis=0) for b in self._blocks(y)])
