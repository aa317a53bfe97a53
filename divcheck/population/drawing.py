"""Weighted samples of two laws, drawn so that their divergence has little bias and a variance."""

import math
from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np
from scipy.special import softmax

from divcheck import tails
from divcheck.core.robust import distances
from divcheck.core.samples import Array
from divcheck.divergences import AlphaDivergence, Divergence, Proximal, W2Proximal
from divcheck.laws import Law, PointMass
from divcheck.laws.algebra import survival
from divcheck.laws.base import Weighted
from divcheck.population.folding import Fold
from divcheck.population.trust import LARGEST
from divcheck.solvers.quadrature.rules import LEAST_MASS
from divcheck.symbolic.finiteness import finiteness
from divcheck.symbolic.theorems import FINITE

_ORDERS = (4, 3, 2, 1.5, 1.25, 1.15, 1.1, 1.05)
_FINE_ORDERS = tuple(1 + 0.05 / 1.5**k for k in range(1, 21))
_BATCH, _BATCHES = 20_000, 10  # A network maps a batch at once.


class Drawn(NamedTuple):
    x: Array
    y: Array
    x_weights: Array
    y_weights: Array

    def folded(self, fold: Fold) -> "Drawn":
        return self._replace(x=fold(self.x), y=fold(self.y))


Draw = Callable[[int], Drawn]


class Plan(NamedTuple):
    """How far to stretch the draws of each law, and whether the sample value then has a mean,
    and a variance that a few replicates can measure."""

    stretches: tuple[float, float] = (1.0, 1.0)
    has_mean: bool = True
    has_variance: bool = True


def has_density(law: Law) -> bool:
    return law.has_density or isinstance(law, PointMass)


def _log_density(law: Law, points: Array) -> Array:
    """An atom counts as an enormous density."""
    if isinstance(law, PointMass):
        return np.where((points == law.centre).all(axis=1), 1e300, -np.inf)
    return law.log_density(points)


def log_shares(p: Law, q: Law, points: Array) -> tuple[Array, Array]:
    """ln of p / (p + q) and of q / (p + q) at the points."""
    with np.errstate(all="ignore"):
        # Rounding can put a draw just outside its own support, or on a pole.
        logs = [
            np.nan_to_num(_log_density(law, points), nan=-np.inf, posinf=1e300, neginf=-np.inf)
            for law in (p, q)
        ]
        odds = np.nan_to_num(logs[0] - logs[1], posinf=np.inf, neginf=-np.inf)
        return -np.logaddexp(0, -odds), -np.logaddexp(0, odds)


def check_densities(p: Law, q: Law) -> None:
    """Over as many draws from each law, p / (p + q) has the mean 1/2 if both are normalised."""
    n = min(20_000, 2_000_000 // p.d + 100)
    shares = [np.exp(log_shares(p, q, law.sample(n, rng=k))[0]) for k, law in enumerate((p, q))]
    error = math.sqrt(sum(share.var() for share in shares) / n) + 2 / n
    if abs(sum(share.mean() for share in shares) - 1) > 6 * error:
        raise ValueError(
            f"The densities of {p} and {q} do not fit their samples. Beyond the line a logpdf "
            "must be normalised, and belong to the same law as the sampler."
        )


def least_index(law: Law) -> float:
    """Moments of lower order are known to be finite."""
    return float(survival(law.tail).low)


def log_moments(p: Law, q: Law) -> float:
    """Far out, the log-density of `q` has moments under `p` up to this order."""
    shapes = [survival(part).shape for part in tails.parts(q.tail) if part != tails.Bounded()]
    shape = float(max(shapes, default=0))
    return least_index(p) / shape if shape else math.inf


def staying_moments(divergence: Divergence, p: Law, q: Law, *, fine: bool = False) -> float:
    """The price of leaving far mass of `p` in place has moments of this order, or 0 if none is
    known. With `fine`, orders close to 1 are tried too."""
    if divergence.entropy_order is None or not (has_density(p) and has_density(q)):
        return 0.0

    # The k-th power of the price belongs to a divergence of another order.
    def stays(order: float) -> bool:
        plain = finiteness(AlphaDivergence(order), p, q).status == FINITE
        by_tails = (
            divergence.cost_power and least_index(p) <= 2
        )  # Then only staying makes it finite.
        return plain or bool(
            by_tails and finiteness(W2Proximal(order), p.tail, q.tail, d=p.d).status == FINITE
        )

    if (alpha := divergence.entropy_order) > 1:
        orders = _ORDERS + _FINE_ORDERS * fine
        return next((k for k in orders if stays(k * (alpha - 1) + 1)), 0.0)
    return log_moments(p, q) if stays(1) else 0.0


def _cost_moments(divergence: Divergence, p: Law, q: Law) -> float:
    """What one point adds to the sample value has moments up to this order."""
    power, alpha = divergence.cost_power, divergence.entropy_order
    if alpha is None:
        return min(least_index(p), least_index(q)) / power if power else math.inf
    if alpha < 1:
        return math.inf
    moved = least_index(p) / power if power else 0.0
    return moved if moved > _ORDERS[0] else max(moved, staying_moments(divergence, p, q))


def plan(divergence: Divergence, p: Law, q: Law) -> Plan:
    """Stretch the draws until weight times cost is bounded (theory/simulation.md)."""
    moments = _cost_moments(divergence, p, q)
    if not moments > 1:
        return Plan(has_mean=False, has_variance=False)
    wanted, stretches, enough = 1 / (1 - 1 / moments), [], True
    plain = divergence.entropy_order is None
    for law, counts in (
        (p, not plain or least_index(p) < math.inf),
        (q, plain and least_index(q) < math.inf),
    ):
        heavy = survival(law.tail).shape < 1 or (counts and moments < math.inf)
        with np.errstate(all="ignore"):
            able = heavy and law.draw_far(8, np.random.default_rng(0), 1.0) is not None
        limit = 12 * least_index(law) if able else 1.0  # Further, the draws would leave the floats.
        stretches.append(max(min(max(2.0, wanted * counts), limit), 1.0))
        enough &= not counts or stretches[-1] > 2 / 3 * wanted  # This leaves a third moment.
    return Plan((stretches[0], stretches[1]), has_variance=enough)


def weighted(law: Law, n: int, rng: np.random.Generator, stretch: float) -> Weighted:
    """`n` points of `law` from `rng`, and weights of mean 1 that undo the `stretch`."""
    with np.errstate(all="ignore"):
        drawn = law.draw_far(n, rng, stretch) if stretch > 1 else None
    points, weights = drawn or (law.sample(n, rng), np.ones(n))
    if not np.abs(points).max() < LARGEST:
        raise ValueError(
            f"{law} is too large or too heavy-tailed to simulate in float64: its draws pass "
            f"{LARGEST:g}. If they are only large, change the units."
        )
    return points, weights / weights.mean()


def many(law: Law, rng: np.random.Generator, stretch: float = 1.0) -> Weighted:
    """Far more `weighted` points than a transport problem can take."""
    size = min(_BATCH, 1_000_000 // law.d + 100)
    points, weights = zip(
        *(weighted(law, size, rng, stretch) for _ in range(_BATCHES)), strict=True
    )
    return np.vstack(points), np.concatenate(weights)


def weighed_radius(divergence: Divergence, p: Law, q: Law, planned: Plan) -> float:
    """Near KL, far mass may do best to stay where Q's weight underflows. This is how far from
    Q's centre that starts, or infinity if it does not."""
    if not divergence.parts or abs(float(divergence.entropy_order or 0) - 1) > 0.05:
        return math.inf
    divergence = cast(Proximal, divergence)
    x = weighted(p, 4096, np.random.default_rng(0), planned.stretches[0])[0]
    logs, radii = log_shares(p, q, x)[1], distances(x, np.median(q.sample(1000, rng=0), axis=0))
    lost = (logs < 0.8 * math.log(LEAST_MASS)) & (logs > -np.inf)
    if divergence.p == 1:  # Where Q falls faster than the fare rises, the mass moves anyway.
        lost &= -logs < 4 * divergence.weight * radii
    return float(radii[lost].min(initial=math.inf))


def sampler(
    p: Law, q: Law, rng: np.random.Generator, stretches: tuple[float, float], *, shared: bool
) -> Draw:
    """A function that draws n points from each law.

    If `shared`, both laws are put on all 2n points and differ only in their weights, so the
    distance between two samples of one law does not enter the value.
    """

    def draw(n: int) -> Drawn:
        (x, v), (y, w) = weighted(p, n, rng, stretches[0]), weighted(q, n, rng, stretches[1])
        if shared:
            x = y = np.vstack([x, y])
            logs = np.log(np.append(v, w).clip(LEAST_MASS))
            v, w = (softmax(share + logs) for share in log_shares(p, q, x))
        in_p, in_q = v > LEAST_MASS, w > LEAST_MASS
        return Drawn(x[in_p], y[in_q], v[in_p] / v.sum(), w[in_q] / w.sum())

    return draw
