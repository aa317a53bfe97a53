"""Estimate the tail index of a sample, with an interval that allows for bias."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from divcheck.core.robust import quantile
from divcheck.core.samples import Array, as_points, as_weights
from divcheck.tail_estimation.counts import (
    TIE,
    Ladder,
    build_ladder,
    cap,
    deviations,
    heavy_columns,
    spread_ties,
)
from divcheck.tail_estimation.fitting import (
    Fit,
    deviance,
    fit_power,
    index_quantiles,
    light_deviance,
    lognormal_deviance,
    speed_prior,
)
from divcheck.tails import Estimated

MIN_POINTS = 20
MAX_INDEX = 10.0  # Samples cannot tell a lighter power tail from none.

_FEWEST_BEYOND = 20  # Thresholds go no higher than this many points, where the data allow.
_FEWEST_STEPS = 3  # Fewer levels show no shape, only that nothing lies farther out.
_LEVELS = (0.015, 0.5, 0.965)  # The posterior leans right, so this 95% is about the shortest.
# Differences of deviance, which are roughly chi-squared; benchmarks/tails.py measures their effect.
_THRESHOLD_TOO_LOW = 16.0
_NOT_LIGHT = 12.0
_NOT_LIGHT_IF_SYMMETRIC = 6.5
_SURELY_NOT_LIGHT = 15.0
_NOT_LOGNORMAL = 8.0
_FADING = 8.0


@dataclass(frozen=True, kw_only=True)
class TailIndex:
    """The index a in P(distance from the median > r) ~ r^-a, with a 95% interval.

    Where the data show no power tail, `index` and `high` are inf, and `low` still bounds the
    index of any power tail that could have given them. `high` alone is inf where a lighter kind
    of tail fits about as well. The density exponent is a + d.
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
            upper = f"to {self.high:.2f}" if self.high < math.inf else "and up"
            text = f"index {self.index:.2f} (95% interval {self.low:.2f} {upper})"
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
    signed, mass = _centred(x, weights)
    if signed.shape[1] == 1:
        return _on_line(signed[:, 0], mass)
    signed = signed[:, heavy_columns(signed)]
    if signed.shape[1] == 1:
        return replace(_on_line(signed[:, 0], mass), left=None, right=None)
    # The index is the same in every norm. In the Euclidean one, a heavy column drowns among many
    # others, and the sum of many light ones looks heavy. So take the largest coordinate.
    limit = cap(signed)
    signed = spread_ties(signed, limit)
    line = signed[np.arange(len(signed)), np.abs(signed).argmax(axis=1)]
    symmetric = _sides_look_alike(line, mass)
    ladder = build_ladder(np.abs(line), mass, limit)
    return _estimate(ladder, len(line), symmetric, sources=2 * signed.shape[1])


def distances(x: ArrayLike, weights: ArrayLike | None = None) -> tuple[Array, Array]:
    """The distances from the median whose tail `tail_index` describes, and their weights."""
    signed, mass = _centred(x, weights)
    return np.abs(signed[:, heavy_columns(signed)]).max(axis=1), mass


def _on_line(line: Array, weights: Array) -> TailIndex:
    symmetric = _sides_look_alike(line, weights)
    left, right = (_side(values, weights, symmetric) for values in (-line, line))
    if symmetric:
        ladder = build_ladder(np.abs(line), weights, cap(line[:, None]))
        both = _estimate(ladder, len(line), symmetric, sources=2)
    else:
        both = _heavier(left, right, line)
    return replace(both, left=left, right=right)


def _centred(x: ArrayLike, weights: ArrayLike | None) -> tuple[Array, Array]:
    """Validate a sample; return its deviations from the median, and their positive weights."""
    points = as_points(x, "x")
    mass = as_weights(weights, len(points), "weights")
    points, mass = points[mass > 0], mass[mass > 0]
    if len(points) < MIN_POINTS:
        raise ValueError(f"A tail index needs at least {MIN_POINTS} points, got {len(points)}.")
    if (points == points[0]).all():
        raise ValueError("All points are equal, so there is no tail to estimate.")
    return deviations(points, mass), mass


def _side(line: Array, weights: Array, symmetric: bool) -> TailIndex:
    if line.max() <= 0:
        return TailIndex(index=math.inf, low=math.inf, high=math.inf)
    outward = np.maximum(line, 0)
    ladder = build_ladder(outward, weights, cap(outward[:, None]))
    # Losses and sizes start at a floor, and their tails are simplest as seen from there.
    floor = -quantile(line, weights, 0.001)
    if ladder and not symmetric and 0 < floor < quantile(line, weights, 0.97):
        ladder = replace(ladder, origin=floor)
    return _estimate(ladder, len(line), symmetric, sources=1)


def _tail_share(count: int) -> float:
    """The most of a sample that may be called its tail. It shrinks so that bias does."""
    return min(0.5, 44 / math.sqrt(count))


def _sides_look_alike(line: Array, weights: Array) -> bool:
    """Whether the farthest points fall on either side as evenly as chance allows."""
    order = np.argsort(-np.abs(line))
    radii, pulls = np.abs(line[order]), np.sign(line[order]) * weights[order]
    ends = np.flatnonzero(np.append(radii[1:], 0) < radii * (1 - TIE))  # Never within a tie.
    ends = ends[: np.searchsorted(ends, 0.6 * _tail_share(len(line)) * len(line)) + 1]
    lead, variance = np.cumsum(pulls)[ends], np.cumsum(pulls**2)[ends]
    allowed = 1.6 + 0.26 * math.log(len(line))  # Standard errors: 2.8 at 100 points, 4 at 10,000.
    return bool((lead**2 <= allowed**2 * variance).all())


def _heavier(left: TailIndex, right: TailIndex, line: Array) -> TailIndex:
    """The lesser of the two indices. A light side that ends within the other's bulk is ignored."""
    for side, other, outward in ((left, right, -line), (right, left, line)):
        if side.index == math.inf and (-outward > outward.max()).sum() >= _FEWEST_BEYOND / 2:
            return other
    heavier = min(left, right, key=lambda side: (side.index, side.low))
    return replace(
        heavier,
        low=min(left.low, right.low),
        capped=left.capped + right.capped,
        outliers=left.outliers + right.outliers,
    )


def _estimate(ladder: Ladder | None, count: int, symmetric: bool, sources: int) -> TailIndex:
    unknown = TailIndex(index=math.inf, low=0.0, high=math.inf)
    if ladder is None or ladder.rows[-1] < 5 or len(ladder.ending) == 0:
        return unknown
    depths = _depths(ladder, count)
    tail = ladder.top(depths[0])
    if len(tail.ending) < _FEWEST_STEPS:
        return _described(replace(unknown, low=_bound_from_absence(tail)), tail)
    fits = _suitable([fit_power(ladder.top(depth)) for depth in depths])
    # A misfit that only just escapes the test still biases, so the widest fit gives only hints,
    # unless the values are so coarse that the next has far fewer points.
    wide = fits[0]
    kinked = symmetric and len(depths) - len(fits) > 1  # Outliers around a light bulk.
    for _ in range(2 if kinked else 1):
        if len(fits) > 1 and fits[1].ladder.count > 0.4 * fits[0].ladder.count:
            fits = fits[1:]
    prior = speed_prior(wide, symmetric)
    (pilot,) = index_quantiles(fits[:1], [1], prior, [0.5])
    low, index, high = index_quantiles(fits, _votes(fits, pilot), prior, _LEVELS)
    fitted = _described(TailIndex(index=index, low=low, high=high), fits[0].ladder)
    return _against_rivals(fitted, wide, fits, symmetric, sources)


def _against_rivals(
    fitted: TailIndex, wide: Fit, fits: list[Fit], symmetric: bool, sources: int
) -> TailIndex:
    """Withdraw the index where another kind of tail fits better, and `high` where one fits too."""
    none = replace(fitted, index=math.inf, high=math.inf)
    gains = [(light_deviance(f.ladder) - f.deviance) / f.dispersion for f in (wide, fits[0])]
    # Student-t with 5 degrees of freedom needs the lower bar even at 10,000 points.
    bar = _NOT_LIGHT_IF_SYMMETRIC if symmetric and wide.ladder.count > 3000 else _NOT_LIGHT
    if fitted.index > MAX_INDEX or max(gains) < bar or gains[1] < bar / 2:
        return none
    stretched, lognormal = (
        (rival - wide.power_deviance) / wide.dispersion
        for rival in (light_deviance(wide.ladder, 0.5), lognormal_deviance(wide, sources))
    )
    doubt = lognormal < _NOT_LOGNORMAL
    if (stretched < 0 and bar == _NOT_LIGHT) or min(stretched, lognormal) < -_NOT_LIGHT:
        return replace(none, may_be_lognormal=doubt)
    if max(gains) < _SURELY_NOT_LIGHT or stretched < 2 or lognormal < -2 or _fades(*fits):
        return replace(fitted, high=math.inf, may_be_lognormal=doubt)
    return replace(fitted, may_be_lognormal=doubt)


def _fades(fit: Fit, *higher: Fit) -> bool:
    """Whether a light tail suits the farthest points better, as in a mixture of Gaussians."""
    return any(
        _deviance_beyond(fit, other) - light_deviance(other.ladder) > _FADING * fit.dispersion
        for other in higher
    )


def _deviance_beyond(fit: Fit, higher: Fit) -> float:
    """The deviance of one fit on the points beyond the threshold of another."""
    return float(deviance(higher.ladder, fit.best_hazards[: len(higher.ladder.ending)]))


def _votes(fits: list[Fit], index: float) -> list[float]:
    """How much each threshold counts. Higher ones guard against bias and cost precision.

    The relative error on k points is about (1 + a) / sqrt(k), so a heavier tail can afford more.
    """
    rows = np.array([fit.ladder.count for fit in fits])
    affordable = min((1 + index) ** 2 * max(rows[0] / 30, 60), 0.9 * rows[0])
    return list(np.minimum(rows / affordable, 1) ** 3)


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
    most = int(np.searchsorted(ladder.shares, 1.14 * min(share, 0.8 * ladder.shares[-1]))) - 1
    depths = [min(max(most, enough), len(ladder.ending))]
    for depth in range(depths[0] - 1, max(enough, _FEWEST_STEPS) - 1, -1):
        if 1.5 * ladder.rows[depth] <= ladder.rows[depths[-1]]:
            depths.append(depth)
    return depths


def _bound_from_absence(tail: Ladder) -> float:
    """The least index at which a power tail could well have left no point beyond the top rung."""
    if tail.rows[0]:
        return 0.0
    chance = -math.expm1(math.log(0.025) / tail.count)
    return float(-math.log(chance) / (math.log(tail.rungs[0]) - math.log(tail.rungs[-1])))


def _suitable(fits: list[Fit]) -> list[Fit]:
    """The fits from the first that also suits the points beyond every higher threshold."""
    while any(
        _deviance_beyond(fits[0], higher) - higher.deviance > _THRESHOLD_TOO_LOW
        for higher in fits[1:]
    ):
        fits = fits[1:]
    return fits
