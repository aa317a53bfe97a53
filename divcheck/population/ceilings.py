"""Upper ends where the sample value has no variance (theory/simulation.md).

Within a ball the sample value has one. The mass outside is priced by an explicit plan, and what
lies beyond the farthest draws is continued by the index that the tails prove.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from divcheck import tails
from divcheck.core.robust import distances, medians
from divcheck.core.samples import Array
from divcheck.divergences import Divergence
from divcheck.estimation.clipping import project
from divcheck.laws import Law
from divcheck.population import drawing
from divcheck.population.drawing import Drawn, has_density, least_index
from divcheck.solvers.quadrature.rules import slope

_TOP, _FEWEST = 1000, 20  # The largest values that a tail is continued from.
_ERRORS = 3.0
Near = Callable[[Callable[[Drawn], Drawn]], float]  # An upper end for the samples, so changed.


class _Many(NamedTuple):
    """Many weighted draws of one law, and their distances from a centre."""

    points: Array
    weights: Array
    centre: Array
    radii: Array

    @classmethod
    def of(cls, law: Law, rng: np.random.Generator, centre: Array | None = None) -> "_Many":
        points, weights = drawing.many(law, rng, min(6 * least_index(law), 12))
        centre = medians(points, weights) if centre is None else centre
        return cls(points, weights, centre, distances(points, centre))

    def radius(self, beyond: float) -> float:
        return float(
            np.quantile(self.radii, 1 - beyond, weights=self.weights, method="inverted_cdf")
        )

    def mean(self, values: ArrayLike, errors: float = _ERRORS) -> float:
        terms = np.multiply(values, self.weights)
        return float(terms.mean() + errors * terms.std() / math.sqrt(len(terms)))

    def continued(self, values: Array, index: float, logs: float) -> tuple[float, float]:
        """A level, and a bound on the mean excess over it, for `values` with this tail `index`
        and a logarithm to the power `logs`."""
        count = min(_TOP, int((values > 0).sum()) // 2)
        if count < _FEWEST or not np.isfinite(values).all():
            return math.inf, 0.0 if values.max() <= 0 else math.inf
        top = np.argpartition(values, -count)[-count:]
        far, weights = values[top], self.weights[top]
        level, error = float(far.min()), _ERRORS * math.sqrt(weights @ weights) / weights.sum()
        spacing = float(np.average(np.log(far / level), weights=weights))  # Hill's 1 / index.
        # Half of the way to 1 leaves room for a tail that sets in late.
        spare = (min(index, 4) - 1) / 2
        if spacing * (1 + spare) > 1 + error:
            spare = ((1 - error) / spacing - 1) / 2
        if spare <= 0:
            return level, math.inf
        reached = max(math.log(level / np.median(values[values > 0])), 1)
        growth = (1 + max(logs, 1) / (2 * spare * reached)) ** logs
        excess = max((1 + error) * growth * weights.sum() * level / spare, weights @ (far - level))
        return level, float(excess) / len(values)

    def heavy_mean(self, values: Array, index: float, logs: float) -> float:
        level, excess = self.continued(values, index, logs)
        return excess if excess == math.inf else self.mean(np.minimum(values, level)) + excess


def _logs(law: Law) -> float:
    """The largest power of a logarithm in its tail, or in a part's, which a map would hide."""
    own = [abs(part.log_power) for part in tails.parts(law.tail) if isinstance(part, tails.Power)]
    return float(max([0, *own, *map(_logs, getattr(law, "parts", ()))]))


def _price_logs(alpha: float, p: Law, q: Law) -> float:
    return alpha * _logs(p) + (alpha - 1) * _logs(q)


def _clipping(
    law: Law, power: int, rng: np.random.Generator, mass: float
) -> tuple[Callable[[Array], Array], float]:
    """The projection that moves this `mass`, and a bound on W_p from the law to its image."""
    many = _Many.of(law, rng)
    radius = many.radius(mass)
    level, excess = many.continued(many.radii**power, least_index(law) / power, _logs(law))
    legs = np.minimum(many.radii, level ** (1 / power)) - radius
    cost = many.mean(np.maximum(legs, 0) ** power) + excess
    return partial(project, centre=many.centre, radius=radius), cost ** (1 / power)


def _moving(
    divergence: Divergence, p: Law, q: Law, rng: np.random.Generator, near: Near, mass: float
) -> float:
    """Far mass is moved onto the ball. The p-th root of the value obeys the triangle inequality."""
    power, plain = divergence.cost_power or 1, divergence.entropy_order is None
    first, leg = _clipping(p, power, rng, mass)
    second, other = _clipping(q, power, rng, mass) if plain else (np.asarray, 0.0)
    if leg + other == math.inf:
        return math.inf
    inner = near(lambda drawn: drawn._replace(x=first(drawn.x), y=second(drawn.y)))
    fare = float(getattr(divergence, "weight", 1)) ** (1 / power)
    return float((inner ** (1 / power) + fare * (leg + other)) ** power)


def _within(points: Array, weights: Array, centre: Array, radius: float) -> tuple[Array, Array]:
    inside = distances(points, centre) <= radius
    return points[inside], weights[inside] / weights[inside].sum()


def _staying(
    alpha: float, p: Law, q: Law, rng: np.random.Generator, near: Near, mass: float, index: float
) -> float:
    """Far mass stays, and both laws are conditioned on the ball."""
    second = _Many.of(q, rng)
    first = _Many.of(p, rng, second.centre)
    radius = max(first.radius(mass), second.radius(0.5))
    prices = slope(np.subtract(*drawing.log_shares(p, q, first.points)), alpha)
    far = first.heavy_mean(
        np.where(first.radii > radius, prices.clip(-1e3), 0.0), index, _price_logs(alpha, p, q)
    )
    if far == math.inf:
        return far

    def conditioned(drawn: Drawn) -> Drawn:
        x, v = _within(drawn.x, drawn.x_weights, second.centre, radius)
        y, w = _within(drawn.y, drawn.y_weights, second.centre, radius)
        return Drawn(x, y, v, w)

    inside = first.radii <= radius
    ratio = (1 - first.mean(~inside, -_ERRORS)) / (1 - second.mean(second.radii > radius))
    rescaling = float(slope(np.log(ratio), alpha)) * first.mean(inside, 0)
    return (far + rescaling) / alpha + max(ratio ** (alpha - 1), 1) * near(conditioned)


def _blurring(
    divergence: Divergence, p: Law, q: Law, rng: np.random.Generator, near: Near, mass: float
) -> float:
    """For KL: each far point is spread over a cube, which needs only the density of Q."""
    many, power = _Many.of(p, rng), divergence.cost_power or 1
    radius, weight = many.radius(mass), float(getattr(divergence, "weight", 1))
    side = (weight ** (-1 / power)) / math.sqrt(p.d) * 2
    steps = side * (rng.random(many.points.shape) - 0.5)
    prices = weight * distances(steps, np.zeros(p.d)) ** power - p.d * math.log(side)
    prices -= q.log_density(many.points + steps)
    far = many.heavy_mean(
        np.where(many.radii > radius, prices, 0.0), drawing.log_moments(p, q), _logs(p)
    )
    if far == math.inf:
        return far

    def conditioned(drawn: Drawn) -> Drawn:
        x, v = _within(drawn.x, drawn.x_weights, many.centre, radius)
        return drawn._replace(x=x, x_weights=v)

    return far + near(conditioned)


def ceiling(
    divergence: Divergence, p: Law, q: Law, rng: np.random.Generator, near: Near, mass: float
) -> float:
    """An upper end for a `divergence` from `p` to `q` that is proved finite; for W_p, of its power.

    `near` bounds the problem within a ball, which leaves out this `mass`. The result is infinite
    if no plan can be priced, or the draws from `rng` are too heavy to be continued.
    """
    power, order, ends = divergence.cost_power or 1, divergence.entropy_order, [math.inf]
    with np.errstate(all="ignore"):
        if min(map(least_index, (p, q) if order is None else (p,))) > power:
            ends.append(_moving(divergence, p, q, rng, near, mass))
        if (
            order is not None
            and (index := drawing.staying_moments(divergence, p, q, fine=True)) > 1
        ):
            ends.append(_staying(float(order), p, q, rng, near, mass, index))
        if min(ends) == math.inf and order == 1 and q.has_density and not has_density(p):
            ends.append(_blurring(divergence, p, q, rng, near, mass))
    return min(ends)


def entropy_ceiling(divergence: Divergence, p: Law, q: Law, rng: np.random.Generator) -> float:
    """An upper end for the plain `divergence` D_alpha from `p` to `q`, by draws from `rng`."""
    alpha, many = float(divergence.entropy_order or 1), _Many.of(p, rng)
    with np.errstate(all="ignore"):
        prices = slope(np.subtract(*drawing.log_shares(p, q, many.points)), alpha).clip(-1e3)
        index = drawing.staying_moments(divergence, p, q, fine=True)
        return many.heavy_mean(prices, index, _price_logs(alpha, p, q)) / alpha
