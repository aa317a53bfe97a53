"""Estimate the tail index of a sample, with an interval that allows for bias."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from divcheck.estimation.tail_counts import Ladder, build_ladder, cap, deviations
from divcheck.estimation.tail_fit import Fit, deviance, fit_power, lognormal_deviance
from divcheck.samples import Array, as_points, as_weights
from divcheck.tails import Estimated

MIN_POINTS = 20
MAX_INDEX = 10.0  # Samples cannot tell a lighter power tail from none.

_FEWEST_BEYOND = 20  # Thresholds go no higher than this many points, where the data allow.
# Differences of deviance, which are about chi-squared.
_INTERVAL = 3.84  # 95%, one degree of freedom.
_NOT_LIGHT = 9.5  # 0.1%, one-sided.
_THRESHOLD_TOO_LOW = 14.0
_NOT_LOGNORMAL = 6.0


@dataclass(frozen=True, kw_only=True)
class TailIndex:
    """The index a in P(distance from the median > r) ~ r^-a, with a 95% interval.

    Where the data show no power tail, `index` and `high` are inf, and `low` still bounds the
    index of any power tail that could have given them. The density exponent is a + d.
    """

    index: float
    low: float
    high: float
    may_be_lognormal: bool = False
    threshold: float = 0.0  # A distance from the median; in robust units if d > 1.
    points: int = 0  # How many lie beyond the threshold.
    capped: int = 0  # How many of those sit at a limit and count as "at least this far",
    outliers: int = 0  # and how many stand so far apart that they count likewise.
    left: "TailIndex | None" = None
    right: "TailIndex | None" = None

    @property
    def tail(self) -> Estimated:
        """The description that `finiteness` takes."""
        return Estimated(self.low, self.high)

    def __str__(self) -> str:
        if self.low == math.inf:
            return "no tail"
        if self.low == 0 and self.index == math.inf:
            return "too few distinct values to tell"
        if self.index == math.inf:
            text = f"no power tail found (any index is above {_rounded_down(self.low)})"
        else:
            text = f"index {self.index:.2f} (95% interval {self.low:.2f} to {self.high:.2f})"
        return text + ("; may be lognormal, not a power law" if self.may_be_lognormal else "")

    def to_dict(self) -> dict[str, Any]:
        """Plain data, with None for inf."""
        plain = {name: None if value == math.inf else value for name, value in vars(self).items()}
        for name, side in (("left", self.left), ("right", self.right)):
            del plain[name]
            if side is not None:
                plain[name] = side.to_dict()
        return plain


def _rounded_down(value: float) -> str:
    return f"{math.floor(10 * min(value, 100)) / 10:g}"


def tail_index(x: ArrayLike, weights: ArrayLike | None = None) -> TailIndex:
    """Estimate the survival index of the distance from the median.

    Shifting or rescaling any column changes nothing. In one dimension the result is that of the
    heavier side, or of both together where they look alike, and `.left` and `.right` give each.
    The points are taken as independent.

    >>> rng = np.random.default_rng(0)
    >>> cauchy = tail_index(rng.standard_cauchy(5000))
    >>> cauchy.low < 1 < cauchy.high
    True
    >>> tail_index(rng.normal(size=(5000, 3))).index
    inf
    """
    signed, mass = centred_sample(x, weights)
    limit = cap(signed)
    # The index is the same in every norm. In the Euclidean one, a heavy column drowns among many
    # others, and the sum of many light ones looks heavy.
    radii = np.abs(signed).max(axis=1)
    if signed.shape[1] > 1:
        return _estimate(radii, mass, limit, sources=2 * signed.shape[1])
    line = signed[:, 0]
    left, right = (_side(values, mass) for values in (-line, line))
    if _sides_look_alike(line, mass):
        both = _estimate(radii, mass, limit, sources=2)
    else:
        both = _heavier(left, right, line)
    return replace(both, left=left, right=right)


def centred_sample(x: ArrayLike, weights: ArrayLike | None) -> tuple[Array, Array]:
    """Validate a sample; return its deviations from the median, and their positive weights."""
    points = as_points(x, "x")
    mass = as_weights(weights, len(points), "weights")
    points, mass = points[mass > 0], mass[mass > 0]
    if len(points) < MIN_POINTS:
        raise ValueError(f"A tail index needs at least {MIN_POINTS} points, got {len(points)}.")
    if (points == points[0]).all():
        raise ValueError("All points are equal, so there is no tail to estimate.")
    return deviations(points, mass), mass


def _side(line: Array, weights: Array) -> TailIndex:
    if line.max() <= 0:
        return TailIndex(index=math.inf, low=math.inf, high=math.inf)
    outward = np.maximum(line, 0)
    return _estimate(outward, weights, cap(outward[:, None]), sources=1)


def _tail_share(count: int) -> float:
    """The most of a sample that may be called its tail. It shrinks so that bias does."""
    return min(0.4, 25 / math.sqrt(count))


def _sides_look_alike(line: Array, weights: Array) -> bool:
    """Whether the farthest points fall on either side as evenly as chance allows."""
    order = np.argsort(-np.abs(line))[: int(_tail_share(len(line)) * len(line))]
    distances, pulls = np.abs(line[order]), np.sign(line[order]) * weights[order]
    ends = np.flatnonzero(distances[1:] < distances[:-1] * (1 - 1e-6))  # Never within a tie.
    lead, variance = np.cumsum(pulls)[ends], np.cumsum(pulls**2)[ends]
    # The median's own error moves points of the bulk from side to side, and adds to the lead.
    return len(ends) > 0 and bool((lead**2 <= 3.5**2 * variance * (1 + 4 * ends / len(line))).all())


def _heavier(left: TailIndex, right: TailIndex, line: Array) -> TailIndex:
    """The lesser of the two indices. A light side that ends within the other's bulk is ignored."""
    for side, other, outward in ((left, right, -line), (right, left, line)):
        if side.index == math.inf and (-outward > outward.max()).sum() >= _FEWEST_BEYOND / 2:
            return other
    heavier = min(left, right, key=lambda side: (side.index, side.low))
    return replace(heavier, low=min(left.low, right.low))


def _estimate(radii: Array, weights: Array, limit: float, sources: int) -> TailIndex:
    ladder = build_ladder(radii, weights, limit)
    unknown = TailIndex(index=math.inf, low=0.0, high=math.inf)
    if ladder is None or ladder.rows[-1] < 5 or len(ladder.ending) == 0:
        return unknown
    depths = _depths(ladder, len(radii))
    tail = ladder.top(depths[0])
    if len(tail.ending) < 3:  # Too few levels for a shape: ask only why nothing lies farther out.
        return _described(replace(unknown, low=_bound_from_absence(tail)), tail)
    fits = [fit_power(ladder.top(depth)) for depth in depths]
    fit = _lowest_threshold(fits)
    spread = _dispersion(fit)
    low, high = fit.interval(_INTERVAL * spread)
    if fit.light_deviance - fit.deviance < _NOT_LIGHT * spread or fit.index > MAX_INDEX:
        return _described(replace(unknown, low=low), fit.ladder)
    doubt = lognormal_deviance(fit, sources) - fit.deviance < _NOT_LOGNORMAL * spread
    result = TailIndex(index=fit.index, low=low, high=high, may_be_lognormal=doubt)
    return _described(result, fit.ladder)


def _described(result: TailIndex, tail: Ladder) -> TailIndex:
    return replace(
        result,
        threshold=float(tail.rungs[-1]),
        points=int(tail.rows[-1]),
        capped=tail.capped,
        outliers=tail.outliers,
    )


def _depths(ladder: Ladder, count: int) -> list[int]:
    """The numbers of steps to try, from the lowest threshold up."""
    share = _tail_share(count)
    enough = int(np.searchsorted(ladder.rows, ladder.rows[0] + _FEWEST_BEYOND))
    fewest = min(max(enough, 3), len(ladder.ending))
    most = int(np.searchsorted(ladder.shares, 1.14 * share)) - 1
    return list(range(max(most, fewest), fewest - 1, -2))


def _bound_from_absence(tail: Ladder) -> float:
    """The least index at which a power tail could well have left no point beyond the top rung."""
    if tail.rows[0]:
        return 0.0
    count = tail.ending[-1] + tail.passing[-1]
    chance = -math.expm1(math.log(0.025) / count)
    return float(-math.log(chance) / math.log(tail.rungs[0] / tail.rungs[-1]))


def _dispersion(fit: Fit) -> float:
    """How much rougher than chance the counts are, as they are where values heap."""
    freedom = max(len(fit.ladder.ending) - 2, 1)
    return max(1.0, fit.deviance / (freedom + math.sqrt(2 * freedom)))


def _lowest_threshold(fits: list[Fit]) -> Fit:
    """The first fit that also suits the points beyond every higher threshold (Lepski's rule)."""
    for at, fit in enumerate(fits):
        losses = (
            deviance(higher.ladder, fit.hazards[: len(higher.ladder.ending)]) - higher.deviance
            for higher in fits[at + 1 :]
        )
        if all(loss < _THRESHOLD_TOO_LOW for loss in losses):
            # A misfit that only just escapes the test still biases, so step further from one.
            return fits[min(at + 1, len(fits) - 1)] if at else fit
    return fits[-1]
