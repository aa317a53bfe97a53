"""The envelope over a finite set of points, and the certificate of any masses on them.

With masses a on the target's points (weights w) and on further atoms, and sigma their measure:

    primal   sum w F(a / w) + recession * (mass on atoms) + |m_P - m_sigma|^2 / (2 lam)
    critic   h = (m_P - m_sigma) / lam, less a constant `shift` when the mass is held at 1

The dual value of theta * h falls short of the primal by a sum of non-negative terms, which is how
it is computed here. It is a lower bound when theta * h <= recession on the whole space.

If the mass is held at 1, some may be spare: spread ever more thinly, it still costs the recession
constant, but drops out of a kernel that vanishes at infinity. It acts as an atom where h is 0.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from divcheck.core.bracket import Bracket
from divcheck.core.samples import Array
from divcheck.entropies import Entropy
from divcheck.solvers.envelope.gram import Gram
from divcheck.solvers.envelope.sums import EPS


class Anchor(NamedTuple):
    """The difference m_P - m_sigma at known masses, from which all others are reached."""

    masses: Array
    field: Array  # Its values at the points.
    square: float  # Its squared norm.
    field_error: float
    square_error: float


class Iterate(NamedTuple):
    """Masses, what follows from them, and a duality gap with no allowance for rounding."""

    masses: Array
    spare: float
    shift: float
    potential: Array  # h - shift at the points.
    entropy: Array  # F(a / w) at the target's points.
    quadratic: float
    value: float
    gap: float
    brackets: dict[float, Bracket]  # Those worked out so far, by ceiling.


@dataclass(frozen=True, eq=False)
class EnvelopeProblem:
    """`gram` holds the target's points and then the atoms. lam is in units of the kernel's peak."""

    entropy: Entropy
    lam: float
    tight: bool
    gram: Gram
    weights: Array
    anchor: Anchor
    may_spare: bool = False  # Whether masses under 1 in all leave the rest spare.

    @cached_property
    def count(self) -> int:
        return len(self.weights)

    def evaluate(self, masses: Array, shift: float) -> Iterate:
        spare = max(-float(self._surplus(masses).sum()), 0) if self.may_spare else 0.0
        if self.tight and not spare:
            total = masses.sum()  # The weights must come through unchanged, for F may have a kink.
            masses = masses / (1 + self._surplus(masses).sum() if total > 0.5 else total)
        moved = self.anchor.masses - masses
        field = self.anchor.field + self.gram.apply(moved)
        square = max(self.anchor.square + float(moved @ (self.anchor.field + field)), 0)
        entropy = self.entropy(masses[: self.count] / self.weights)
        quadratic = square / self.lam / 2
        value = float(self.weights @ entropy) + quadratic
        if len(masses) > self.count:
            value += self.entropy.recession * (masses[self.count :].sum() + spare)
        potential = field / self.lam - shift
        at = Iterate(masses, spare, shift, potential, entropy, quadratic, value, math.inf, {})
        theta = self._shrinkage(at, at.potential.max())
        gap = float(self.weights @ self._young(at, theta * at.potential)) + self._rest(at, theta, 0)
        return at._replace(gap=gap) if gap < math.inf else at

    def step(self, mobility: Array, r: Array) -> tuple[Array, Array, float]:
        """The changes in masses, potential and shift, if the first is r + mobility * the second.

        Each array may have one more entry than there are points, for the spare mass.
        """
        size = self.gram.size
        on_points = self.gram.solver(mobility[:size] / self.lam)

        def with_spare(r: Array) -> tuple[Array, Array]:
            x, product = on_points(r[:size])
            return np.append(x, r[size]), np.append(product, 0)

        solve = with_spare if len(r) > size else on_points
        change, product = solve(r)
        shift = 0.0
        if self.tight and mobility.any():
            response, image = solve(mobility)
            shift = change.sum() / response.sum()
            change, product = change - shift * response, product - shift * image
        return change, -product / self.lam - shift, shift

    def errors(self, at: Iterate) -> tuple[float, float]:
        """Bounds on the error in the critic at any one point, and in the quadratic term."""
        anchor, moved = self.anchor, float(abs(self.anchor.masses - at.masses).sum())
        field = anchor.field_error + self.gram.error * moved
        size = abs(anchor.field).max() + self.lam * abs(at.potential + at.shift).max()
        square = anchor.square_error + moved * (anchor.field_error + field)
        square += (self.gram.size + 8) * EPS * (moved * size + anchor.square)
        return field / self.lam, square / self.lam / 2

    def plain_ceiling(self, at: Iterate) -> float:
        """A bound on h - shift everywhere, from |h(z)| <= |h| sqrt(K(z, z))."""
        square = 2 * (at.quadratic + self.errors(at)[1]) / self.lam
        return math.sqrt(square) * (1 + 4 * EPS) - at.shift

    def certify(self, at: Iterate, ceiling: float = -math.inf) -> Bracket:
        """Bounds on the envelope, given that h - shift <= ceiling off the problem's points."""
        if ceiling not in at.brackets:
            at.brackets[ceiling] = self._bracket(at, ceiling)
        return at.brackets[ceiling]

    def _bracket(self, at: Iterate, ceiling: float) -> Bracket:
        blur, error = self.errors(at)
        blurs = blur + 4 * EPS * (abs(at.potential) + abs(at.shift))
        theta = self._shrinkage(at, max(ceiling, (at.potential + blurs).max()))
        # Each term of the gap is convex in the critic, so it is largest at an end of its interval.
        low, high = theta * (at.potential - blurs), theta * (at.potential + blurs)
        young = np.maximum(self._young(at, low), self._young(at, high))
        ratios, potential = at.masses[: self.count] / self.weights, at.potential[: self.count]
        size = at.entropy + self.entropy.cancels * abs(ratios - 1)
        slopes = np.where(ratios > 0, abs(self.entropy.derivative(ratios)), 0)
        # An error of one ulp in a / w moves F by that much of its slope, and a kink has one too.
        slopes[ratios == 1] = 0
        in_entropy = float(self.weights @ (self._ulps(size) + 2 * EPS * ratios * slopes))
        error += in_entropy + (self.count + 64) * EPS * at.value
        if self.tight:  # The masses add up to 1 only to within rounding.
            slopes = np.maximum(slopes, self.entropy.derivative(1 + 64 * EPS))
            pull = at.masses[: self.count] @ slopes + at.masses @ abs(at.potential)
            pull += self.entropy.recession if at.spare else 0
            surplus = np.append(self._surplus(at.masses), at.spare)
            error += (abs(surplus.sum()) + 32 * EPS * abs(surplus).sum()) * (pull + abs(at.shift))
        in_conjugate = self._ulps(abs(theta * potential * ratios) + abs(young) + at.entropy)
        gap = float(self.weights @ (young + in_conjugate)) + self._rest(at, theta, blurs.max())
        lower = at.value - gap * (1 + self.count * EPS) - 2 * error
        upper = at.value + error
        return Bracket(
            value=float(at.value),
            lower=float(lower) if lower > 0 else 0.0,
            upper=float(upper) if upper >= 0 else math.inf,
        )

    def _surplus(self, masses: Array) -> Array:
        return np.concatenate([masses[: self.count] - self.weights, masses[self.count :]])

    def _ulps(self, size: Array) -> Array:
        """The rounding in F or F* of this size; an exponential errs in step with its argument."""
        return np.asarray(EPS * size * (self.entropy.ulps + 2 * np.log1p(size)))

    def _shrinkage(self, at: Iterate, highest: float) -> float:
        highest = max(highest, -at.shift) if self.may_spare else highest
        limit = self.entropy.recession * (1 - 8 * EPS)
        return limit / highest if highest > limit else 1.0

    def _young(self, at: Iterate, potential: Array) -> Array:
        """F(t) + F*(s) - t s at each of the target's points."""
        s = potential[: self.count]
        ratios = at.masses[: self.count] / self.weights
        return at.entropy + (self.entropy.conjugate(s) - ratios * s)

    def _rest(self, at: Iterate, theta: float, blur: float) -> float:
        """The terms of the gap that come from the atoms and from shrinking the critic."""
        rest = (1 - theta) ** 2 * at.quadratic
        if len(at.masses) > self.count:
            slack = self.entropy.recession - theta * (at.potential[self.count :] - blur)
            rest += float(at.masses[self.count :] @ slack)
            rest += at.spare * (self.entropy.recession + theta * (at.shift + blur))
        return rest
