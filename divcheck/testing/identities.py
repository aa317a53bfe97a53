"""The identities of theory/identities.md and theory/envelope.md, as checks on one example.

Each takes a `Trial`, which evaluates the estimator and compares within a tolerance. Limits are
checked through an explicit error bound, so that a right estimator can never fail.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist, pdist

from divcheck.core.samples import Array
from divcheck.divergences import MMDMoreau, Proximal, Regularised, W1Proximal, W2Proximal
from divcheck.entropies import Tsallis
from divcheck.testing import plain
from divcheck.testing.strategies import Measure


class Violation(Exception):
    """An inequality that failed, with its numbers."""


@dataclass(frozen=True)
class Trial:
    """One example: two measures, a spare one, and the estimator under test."""

    evaluate: Callable[[Regularised, Measure, Measure], float]
    divergence: Any  # Of a kind that the identity applies to.
    p: Measure
    q: Measure
    spare: Measure
    rtol: float
    atol: float

    def value(self, p: Measure | None = None, q: Measure | None = None, c: float = 0) -> float:
        """The estimate, with other measures or another L or lam if they are given."""
        divergence = self.divergence.with_weight(c) if c else self.divergence
        return self.evaluate(divergence, p or self.p, q or self.q)

    def mapped(self, function: Callable[[Array], Array], c: float = 0) -> float:
        """The estimate after both measures are pushed through a function."""
        p, q = (Measure(function(m.points), m.weights) for m in (self.p, self.q))
        return self.value(p, q, c)

    def at_most(self, left: float, right: float, claim: str) -> None:
        if not left <= right + self.rtol * abs(right) + self.atol:
            raise Violation(f"{claim}, but {left:.9g} > {right:.9g}")

    def equal(self, left: float, right: float, claim: str) -> None:
        if not math.isclose(left, right, rel_tol=self.rtol, abs_tol=self.atol):
            raise Violation(f"{claim}, but {left:.9g} != {right:.9g}")


class Identity(NamedTuple):
    statement: str
    check: Callable[[Trial], None]
    applies: Callable[[Regularised], bool]


def _alpha_divergence(t: Trial, p: Measure) -> float:
    alpha = float(t.divergence.alpha)
    return plain.f_divergence(Tsallis(alpha), p, t.q) / alpha


def _ceiling(t: Trial) -> float:
    """f'(inf): the price of mass that stays off the support of Q."""
    return 1 / (1 - float(t.divergence.alpha)) if t.divergence.alpha < 1 else math.inf


def _mixture(a: Measure, b: Measure) -> Measure:
    """The even mixture, still with whole-number weights."""
    weights = np.concatenate([a.weights * b.weights.sum(), b.weights * a.weights.sum()])
    return Measure(np.vstack([a.points, b.points]), weights / np.gcd.reduce(weights.astype(int)))


def _plain_bounds(t: Trial) -> None:
    value, c = t.value(), t.divergence.c
    t.at_most(0, value, "0 <= D")
    t.at_most(value, _alpha_divergence(t, t.p), "D <= D_alpha(P||Q)")
    t.at_most(value, c * plain.transport_cost(t.p, t.q, t.divergence.p), "D <= c W_p^p(P, Q)")


def _support_bound(t: Trial) -> None:
    distances = cdist(t.p.points, t.q.points[t.q.weights > 0]).min(axis=1)
    costs = np.minimum(t.divergence.c * distances**t.divergence.p, _ceiling(t))
    t.at_most(float(t.p.masses @ costs), t.value(), "E min(c dist(X, supp Q)^p, f'(inf)) <= D")


def _separation(t: Trial) -> None:
    t.equal(t.value(t.q, t.q), 0, "D(Q||Q) = 0")
    _, v, w = plain.on_common_points(t.p, t.q)
    if not np.array_equal(v, w) and not (value := t.value()) > 0:
        raise Violation(f"D > 0 as P != Q, but D = {value:.9g}")


def _shape_in_weight(t: Trial) -> None:
    low, middle, high = (t.value(c=k * t.divergence.c) for k in (1, 2, 3))
    t.at_most(low, middle, "D(c) <= D(2c)")
    t.at_most(middle / 2, low, "D(2c) / 2 <= D(c)")
    t.at_most((low + high) / 2, middle, "(D(c) + D(3c)) / 2 <= D(2c)")


def _transport_limit(t: Trial) -> None:
    # c times a Kantorovich potential is within `reach` of 0, where f*(g) <= g + g^2.
    power, reach = t.divergence.p, 2.0**-10 / max(1, float(t.divergence.alpha))
    largest = max(cdist(t.p.points, t.q.points).max() ** power, 1)
    c = 2.0 ** math.floor(math.log2(reach / largest))
    cost, value = c * plain.transport_cost(t.p, t.q, power), t.value(c=c)
    t.at_most(value, cost, "D <= c W_p^p(P, Q)")
    t.at_most(cost - (c * largest) ** 2, value, "c W_p^p(P, Q) - (c diameter^p)^2 <= D")


def _alpha_limit(t: Trial) -> None:
    # Once the shortest move costs more than the range of f'(dP/dQ), nothing moves.
    alpha, held = float(t.divergence.alpha), t.q.points[t.q.weights > 0]
    p = Measure(held, np.resize(t.spare.weights, len(held)) + 1)
    p = _mixture(p, t.p) if alpha < 1 else p
    points, v, w = plain.on_common_points(p, t.q)
    slopes = Tsallis(alpha).derivative(v[w > 0] / w[w > 0]) / alpha
    spread = (_ceiling(t) if alpha < 1 else slopes.max()) - slopes.min()
    needed = max(spread, 1) / pdist(points).min(initial=1) ** t.divergence.p
    value = t.value(p, c=2.0 ** math.ceil(math.log2(needed)))
    t.equal(value, _alpha_divergence(t, p), "D = D_alpha(P||Q) at this c")


def _data_processing(t: Trial) -> None:
    value, c = t.value(), t.divergence.c
    t.at_most(t.mapped(np.abs), value, "D(|P| || |Q|) <= D(P||Q)")
    t.at_most(t.mapped(lambda z: z.clip(-1, 1)), value, "clipping does not raise D")
    doubled = t.mapped(lambda z: 2 * np.maximum(z, 0), c / 2**t.divergence.p)
    t.at_most(doubled, value, "D(TP||TQ) at c / 2^p <= D(P||Q) for T = 2 max(., 0)")


def _rotated(points: Array) -> Array:
    """Turn the first two axes by the angle of the 3-4-5 triangle; on the line, reflect."""
    if points.shape[1] == 1:
        return -points
    a, b = points[:, 0], points[:, 1]
    return np.column_stack([0.6 * a - 0.8 * b, 0.8 * a + 0.6 * b, points[:, 2:]])


def _isometry(t: Trial) -> None:
    value = t.value()
    t.equal(t.mapped(_rotated), value, "a rotation or reflection keeps D")
    t.equal(t.mapped(lambda z: z + 2.0**30), value, "a shift keeps D")
    if isinstance(t.divergence, Proximal):
        scaled = t.mapped(lambda z: 4 * z, t.divergence.c / 4**t.divergence.p)
        t.equal(scaled, value, "scaling by 4 and dividing c by 4^p keeps D")


def _convexity(t: Trial) -> None:
    value, claim = t.value(), "D at an even mixture <= the mean of the two values"
    t.at_most(t.value(_mixture(t.p, t.spare)), (value + t.value(t.spare)) / 2, claim)
    both = t.value(_mixture(t.p, t.q), _mixture(t.q, t.spare))
    t.at_most(both, (value + t.value(t.q, t.spare)) / 2, claim)


def _representation(t: Trial) -> None:
    changes: dict[str, Callable[[Measure], Measure]] = {
        "reversing the points": lambda m: Measure(m.points[::-1], m.weights[::-1]),
        "doubling the weights": lambda m: Measure(m.points, 2 * m.weights),
        "splitting the first point": lambda m: Measure(
            np.vstack([m.points, m.points[:1]]),
            np.r_[m.weights[0], 2 * m.weights[1:], m.weights[0]],
        ),
        "adding points of weight 0": lambda m: Measure(
            np.vstack([m.points, t.spare.points]), np.r_[m.weights, 0 * t.spare.weights]
        ),
    }
    value = t.value()
    for name, change in changes.items():
        t.equal(t.value(p=change(t.p)), value, f"{name} of P keeps D")
        t.equal(t.value(q=change(t.q)), value, f"{name} of Q keeps D")


def _triangle(t: Trial) -> None:
    power, value = t.divergence.p, t.value()
    claim = "L W_1(P, P') + D(P'||Q)" if power == 1 else "(√lam W_2(P, P') + √D(P'||Q))^2"
    # The bound is tightest for a small step towards Q.
    for other in (t.spare, *(Measure(t.p.points + step, t.p.weights) for step in (0.25, -0.25))):
        detour = (t.divergence.c * plain.transport_cost(t.p, other, power)) ** (1 / power)
        bound = (detour + max(t.value(other), 0) ** (1 / power)) ** power
        t.at_most(value, bound, f"D(P||Q) <= {claim}")


def _bounded_below_kl(t: Trial) -> None:
    t.at_most(t.value(), _ceiling(t) / float(t.divergence.alpha), "D <= 1 / (alpha (1 - alpha))")


def _envelope_bounds(t: Trial) -> None:
    value, entropy, kernel = t.value(), t.divergence.entropy, t.divergence.kernel
    penalty = 1 / (2 * t.divergence.lam)
    t.at_most(0, value, "0 <= M")
    t.at_most(value, plain.f_divergence(entropy, t.p, t.q), "M <= D_F(P||Q)")
    t.at_most(value, penalty * plain.squared_mmd(kernel, t.p, t.q), "M <= MMD^2 / (2 lam)")
    if not t.divergence.tight:
        t.at_most(value, float(entropy(0)) + penalty * kernel.peak, "M <= F(0) + K(x, x) / (2 lam)")


def _shape_in_lam(t: Trial) -> None:
    low, middle, high = (t.value(c=k * t.divergence.lam) for k in (1, 2, 3))
    t.at_most(middle, low, "M(2 lam) <= M(lam)")
    t.at_most(middle, (low + high) / 2, "M(2 lam) <= (M(lam) + M(3 lam)) / 2")


def _of(kind: Any) -> Callable[[Regularised], bool]:
    return lambda divergence: isinstance(divergence, kind)


IDENTITIES = {
    "I1": Identity("D lies below both plain divergences", _plain_bounds, _of(Proximal)),
    "I2": Identity("all mass pays to reach the support of Q", _support_bound, _of(Proximal)),
    "I3": Identity("D = 0 exactly when P = Q", _separation, _of(Regularised)),
    "I4": Identity("D is nondecreasing and concave in c", _shape_in_weight, _of(Proximal)),
    "I5": Identity("D / c tends to W_p^p as c shrinks", _transport_limit, _of(Proximal)),
    "I6": Identity("D tends to D_alpha as c grows", _alpha_limit, _of(Proximal)),
    "I7": Identity("Lipschitz maps do not raise D", _data_processing, _of(Proximal)),
    "I8": Identity("isometries keep D, and scale acts through c", _isometry, _of(Regularised)),
    "I9": Identity("D is jointly convex", _convexity, _of(Regularised)),
    "I10": Identity("D depends only on the two laws", _representation, _of(Regularised)),
    "I11": Identity("D is L-Lipschitz in P for W_1", _triangle, _of(W1Proximal)),
    "I12": Identity("√D is √lam-Lipschitz in P for W_2", _triangle, _of(W2Proximal)),
    "I13": Identity(
        "D is bounded for alpha < 1",
        _bounded_below_kl,
        lambda divergence: isinstance(divergence, Proximal) and divergence.alpha < 1,
    ),
    "M1": Identity("M lies below its three candidates", _envelope_bounds, _of(MMDMoreau)),
    "M3": Identity("M is nonincreasing and convex in lam", _shape_in_lam, _of(MMDMoreau)),
}
