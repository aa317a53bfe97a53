"""Critics that are sums of broken lines in a few features, and their best heights.

With shares s_k that sum to at most 1, and 1-Lipschitz features r_k, the pair

    g(y) = level + sum_k h_k(r_k(y)),    u(x) = level + sum_k min_r (h_k(r) + s_k c |r_k(x) - r|^p)

has u(x) <= g(y) + c |x - y|^p everywhere. By weak duality E_P u - E_Q f*(g) <= D(P || Q).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import LinearConstraint, minimize

from divcheck.core.samples import Array
from divcheck.entropies import Tsallis
from divcheck.estimation.bias.features import Feature

_LEAST_SHARE = 1e-4


@dataclass(frozen=True)
class Dual:
    """The dual problem of a proximal divergence, with the ratio to Q held below `most`."""

    alpha: float
    c: float
    p: int
    most: float

    @cached_property
    def _entropy(self) -> Tsallis:
        return Tsallis(self.alpha)  # This is alpha times f.

    @property
    def recession(self) -> float:
        return self._entropy.recession / self.alpha

    @cached_property
    def ceiling(self) -> float:
        """f'(most), kept where f* and its square stay finite and f* can be inverted."""
        slope = float(self._entropy.derivative(self.most)) / self.alpha
        return min(slope, self.recession * (1 - 1e-9), 1e100)

    @property
    def ceilings(self) -> list[float]:
        """Heights at which to cut a critic off, so that a rare point of Q cannot cost too much."""
        return [replace(self, most=most).ceiling for most in np.geomspace(1.5, self.most, 12)]

    def ratio(self, g: Array) -> Array:
        return self._entropy.conjugate_derivative(self.alpha * np.minimum(g, self.ceiling))

    def conjugate(self, g: Array) -> Array:
        """f*(g), continued above the ceiling by its tangent."""
        held = np.minimum(g, self.ceiling)
        tangent = (g - held) * self.ratio(np.array(self.ceiling))
        return np.asarray(self._entropy.conjugate(self.alpha * held) / self.alpha + tangent)


def ramps(values: Array, knots: Array) -> Array:
    """For each value, how much of each interval between the knots lies below it, from 0 to 1."""
    return np.clip(values[:, None] - knots[:-1], 0, np.diff(knots)) / np.diff(knots)


@dataclass(frozen=True, eq=False)
class Term:
    """A broken line in one feature, flat outside its knots, with its share of the cost."""

    feature: Feature
    knots: Array
    rises: Array
    share: float

    @property
    def heights(self) -> Array:
        return np.append(0.0, np.cumsum(self.rises))

    def at(self, values: Array) -> Array:
        return np.asarray(np.interp(values, self.knots, self.heights))

    def lowest(self, values: Array, dual: Dual) -> tuple[Array, Array]:
        """min over r of h(r) + share * c * |value - r|^p, and the r that attains it."""
        if dual.p == 1:  # The slopes are at most share * c, so staying put is best.
            return self.at(values), values
        price, heights = self.share * dual.c, self.heights
        starts, ends = np.r_[-np.inf, self.knots], np.r_[self.knots, np.inf]
        slopes = np.r_[0, self.rises / np.diff(self.knots), 0]
        places = np.clip(values[:, None] - slopes / (2 * price), starts, ends)
        lines = np.r_[0, heights] + slopes * (places - np.r_[0, self.knots])
        costs = lines + price * (places - values[:, None]) ** 2
        best = np.arange(len(values)), costs.argmin(axis=1)
        return costs[best], places[best]


class Critic(NamedTuple):
    dual: Dual
    level: float = 0.0
    terms: tuple[Term, ...] = ()

    def g(self, y: Array) -> Array:
        return sum((t.at(t.feature(y)) for t in self.terms), np.full(len(y), self.level))

    def u(self, x: Array) -> Array:
        parts = (t.lowest(t.feature(x), self.dual)[0] for t in self.terms)
        return np.minimum(sum(parts, np.full(len(x), self.level)), self.dual.recession)

    @property
    def span(self) -> tuple[float, float]:
        """Bounds on g over the whole space. The lower one holds for u too, up to f'(inf)."""
        heights = [term.heights for term in self.terms]
        return self.level + sum(map(min, heights)), self.level + sum(map(max, heights))


class _Fit:
    """The sample dual value, which is concave in the level, the shares and the rises.

    The variables are scaled so that those of the optimum are near 1 whatever the size of c.
    """

    def __init__(self, start: Critic, x: Array, y: Array) -> None:
        self.start, self.dual = start, start.dual
        terms = start.terms
        self.x_values = [term.feature(x) for term in terms]
        self.x_ramps = [ramps(v, t.knots) for t, v in zip(terms, self.x_values, strict=True)]
        self.y_ramps = np.hstack([ramps(term.feature(y), term.knots) for term in terms])
        self.widths = [np.diff(term.knots) for term in terms]
        self.unit = min(1.0, self.dual.c)
        self.cuts = np.cumsum([1, len(terms), *map(len, self.widths)])[:-1]

    def pack(self) -> Array:
        terms = self.start.terms
        rises = np.concatenate([term.rises for term in terms])
        return np.hstack(
            [self.start.level / self.unit, [t.share for t in terms], rises / self.unit]
        )

    def unpack(self, variables: Array) -> Critic:
        """The critic, made admissible exactly however the optimiser has rounded."""
        level, shares, *rises = np.split(variables, self.cuts)
        shares = np.maximum(shares, _LEAST_SHARE)
        shares /= max(1, shares.sum())
        terms = []
        for term, share, rise, widths in zip(
            self.start.terms, shares, rises, self.widths, strict=True
        ):
            limit = share * self.dual.c * widths if self.dual.p == 1 else np.inf
            terms.append(replace(term, share=share, rises=np.clip(rise * self.unit, -limit, limit)))
        return Critic(self.dual, level[0] * self.unit, tuple(terms))

    def loss(self, variables: Array) -> tuple[float, Array]:
        """Minus the dual value, and its gradient by the envelope theorem."""
        dual, critic = self.dual, self.unpack(variables)
        g = critic.level + self.y_ramps @ np.concatenate([t.rises for t in critic.terms])
        lowest = [t.lowest(v, dual) for t, v in zip(critic.terms, self.x_values, strict=True)]
        u = critic.level + np.sum([cost for cost, _ in lowest], axis=0)
        moved, received = (u < dual.recession) / len(u), dual.ratio(g) / len(g)
        places = [place for _, place in lowest]
        reached = self.x_ramps
        if dual.p == 2:
            reached = [ramps(at, t.knots) for t, at in zip(critic.terms, places, strict=True)]
        by_share = dual.c * (np.subtract(places, self.x_values) ** 2 @ moved) / self.unit
        by_rise = np.concatenate([moved @ part for part in reached]) - received @ self.y_ramps
        value = np.minimum(u, dual.recession).mean() - dual.conjugate(g).mean()
        return -value / self.unit, -np.r_[moved.sum() - received.sum(), by_share, by_rise]

    def constraints(self) -> list[LinearConstraint]:
        count, size = len(self.widths), sum(map(len, self.widths))
        rows = [LinearConstraint(np.r_[0, np.ones(count), np.zeros(size)], ub=1)]
        if self.dual.p == 1:
            room = block_diag(*[w[:, None] for w in self.widths]) * self.dual.c / self.unit
            for sign in (1, -1):
                matrix = np.c_[np.zeros(size), room, sign * np.eye(size)]
                rows.append(LinearConstraint(matrix / np.maximum(room.sum(axis=1), 1)[:, None], 0))
        return rows


def refit(start: Critic, x: Array, y: Array) -> tuple[Critic, float]:
    """The best critic with these features and knots, and its dual value on x and y.

    The optimiser's status is not checked: any point it returns gives an admissible critic.
    """
    fit = _Fit(start, x, y)
    first = fit.pack()
    bounds = [(None, None)] * len(first)
    bounds[1 : 1 + len(start.terms)] = [(_LEAST_SHARE, 1)] * len(start.terms)  # type: ignore[list-item]
    found = minimize(
        fit.loss,
        first,
        jac=True,
        method="SLSQP",
        bounds=bounds,
        constraints=fit.constraints(),
        options={"maxiter": 60, "ftol": 1e-5},
    )
    return fit.unpack(found.x), -fit.loss(found.x)[0] * fit.unit
