"""From distances to an index: choose the limits and the thresholds, fit, and try the rivals."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from divcheck.tail_estimation.counts import Distances, Ladder
from divcheck.tail_estimation.fitting import (
    Fit,
    deviance,
    fit_power,
    index_quantiles,
    light_deviance,
    lognormal_deviance,
    speed_prior,
)
from divcheck.tail_estimation.result import UNKNOWN, TailIndex
from divcheck.tail_estimation.tuning import TUNED


def find_limits(distances: Distances) -> list[int]:
    """Places in the tally of the values at which losses were cut off.

    A value that people round to is repeated too, but its rows come from nearby and leave the
    counts smooth. So a spike is a limit where the tail fits better with it as one.
    """
    cap = [0] * distances.piled
    spikes = [at for at in distances.spikes() if at > 0][: TUNED.most_limits]
    if not spikes:
        return cap

    def misfit(count: int) -> float:
        ladder = distances.ladder(spikes, cap + spikes[:count])
        tail = ladder.top(_depths(ladder, distances.tail_share)[0])
        return fit_power(tail).deviance + TUNED.limit_penalty * count

    return sorted(cap + spikes[: min(range(len(spikes) + 1), key=misfit)])


def estimate(
    distances: Distances, limits: list[int], *, symmetric: bool, sources: int
) -> TailIndex:
    """`sources` counts the sides and columns that the distances come from."""
    if distances.tally.rows.sum() < 5:
        return UNKNOWN
    ladder = distances.ladder(limits, limits)
    if len(ladder.ending) == 0:
        return UNKNOWN
    depths = _depths(ladder, distances.tail_share)
    tail = ladder.top(depths[0])
    if len(tail.ending) < TUNED.fewest_steps:
        return _described(replace(UNKNOWN, low=_bound_from_absence(tail)), tail)
    tried = [fit_power(ladder.top(depth)) for depth in depths]
    fits = _suitable(tried)
    unsuited = tried[: len(tried) - len(fits)]
    # A misfit that only just escapes the test still biases, so the widest fit gives only hints,
    # unless the values are so coarse that the next has far fewer points, or limits leave few.
    wide = fits[0]
    kinked = symmetric and len(unsuited) > 1  # Outliers around a light bulk.
    for _ in range(0 if limits else 2 if kinked else 1):
        if fits[1:] and fits[1].ladder.count > TUNED.next_threshold_share * fits[0].ladder.count:
            fits = fits[1:]
    prior = speed_prior(wide, symmetric)
    (pilot,) = index_quantiles(fits[:1], [1], prior, [0.5])
    shares = votes(fits, pilot)
    low, index, high = index_quantiles(fits, shares, prior, TUNED.levels)
    if symmetric or (sources == 1 and not distances.floored):  # Losses are covered without this.
        wary = index_quantiles(fits, _wary_votes(fits, shares), prior, TUNED.levels)
        low, high = min(low, wary[0]), max(high, wary[2]) if kinked else high
    # The farthest rows of a panel are one or two firms, whose own scatter looks light. So the
    # lower bound also answers to the far thresholds that they made unsuitable.
    for fit in unsuited:
        if fit.ladder.shares[-1] <= TUNED.clump_share:
            low = min(low, *index_quantiles([fit], [1], prior, TUNED.levels[:1]))
    high = high if high <= 2 * TUNED.lightest else math.inf
    fitted = _described(TailIndex(index=index, low=low, high=high), fits[0].ladder)
    return _against_rivals(fitted, wide, fits, symmetric, sources)


def high_among(part: TailIndex, rivals: int) -> float:
    """The upper bound of `part`, allowing for its being picked as the least of `rivals`."""
    if part.high == math.inf:
        return math.inf
    miss = 1 - TUNED.levels[-1]
    return float(part.index * (part.high / part.index) ** (ndtri(miss / rivals) / ndtri(miss)))


def _against_rivals(
    fitted: TailIndex, wide: Fit, fits: list[Fit], symmetric: bool, sources: int
) -> TailIndex:
    """Withdraw the index where another kind of tail fits better, and `high` where one fits too."""
    none = replace(fitted, index=math.inf, high=math.inf)
    gains = [(light_deviance(f.ladder) - f.deviance) / f.dispersion for f in (wide, fits[0])]
    lenient = symmetric and wide.ladder.count > TUNED.many_points
    bar = TUNED.not_light_if_symmetric if lenient else TUNED.not_light
    if fitted.index > TUNED.lightest or max(gains) < bar or gains[1] < bar / 2:
        return none
    rivals = light_deviance(wide.ladder, TUNED.stretched_speed), lognormal_deviance(wide, sources)
    stretched, lognormal = ((rival - wide.power_deviance) / wide.dispersion for rival in rivals)
    doubt = lognormal < TUNED.not_lognormal
    if (stretched < 0 and not lenient) or min(stretched, lognormal) < -TUNED.not_light:
        return replace(none, may_be_lognormal=doubt)
    rivalled = stretched < TUNED.rival_as_good or lognormal < -TUNED.rival_as_good
    if max(gains) < TUNED.surely_not_light or rivalled or _fades(*fits):
        return replace(fitted, high=math.inf, may_be_lognormal=doubt)
    return replace(fitted, may_be_lognormal=doubt)


def _fades(fit: Fit, *higher: Fit) -> bool:
    """Whether a light tail suits the farthest points better, as in a mixture of Gaussians."""
    return any(
        _deviance_beyond(fit, other) - light_deviance(other.ladder) > TUNED.fading * fit.dispersion
        for other in higher
    )


def _deviance_beyond(fit: Fit, higher: Fit) -> float:
    """The deviance of one fit on the points beyond the threshold of another."""
    return float(deviance(higher.ladder, fit.best_hazards[: len(higher.ladder.ending)]))


def votes(fits: list[Fit], index: float) -> list[float]:
    """How much each threshold counts. Higher ones guard against bias and cost precision.

    The relative error on k points is about (1 + a) / sqrt(k), so a heavier tail can afford more.
    """
    rows = np.array([max(fit.ladder.observed, 1e-300) for fit in fits])
    part, least = TUNED.vote_rows
    affordable = min((1 + index) ** 2 * max(rows[0] / part, least), TUNED.vote_ceiling * rows[0])
    return list(np.minimum(rows / affordable, 1) ** TUNED.vote_power)


def _wary_votes(fits: list[Fit], shares: list[float]) -> list[float]:
    """Votes for a tail that may be only just emerging from a bulk of another kind.

    Far thresholds count for more in a small sample, and where the first fit misses their points.
    """
    first, (scale, most) = fits[0], TUNED.wary_power
    rows = np.array([max(fit.ladder.observed, 1e-300) for fit in fits])
    least = (rows / rows[0]) ** min(rows[0] / scale, most)
    misses = np.array([_deviance_beyond(first, fit) - fit.deviance for fit in fits])
    raised = np.maximum(shares, least) * np.exp(np.maximum(misses, 0) / first.dispersion)
    return list(np.minimum(raised, 1))


def _described(result: TailIndex, tail: Ladder) -> TailIndex:
    return replace(
        result, threshold=float(tail.rungs[-1]), points=int(tail.rows[-1]), outliers=tail.outliers
    )


def _depths(ladder: Ladder, share: float) -> list[int]:
    """The numbers of steps to try, from the lowest threshold up."""
    enough = int(np.searchsorted(ladder.rows, ladder.rows[0] + TUNED.fewest_beyond))
    nearest = math.sqrt(TUNED.rank_ratio) * min(share, TUNED.side_share * ladder.shares[-1])
    most = int(np.searchsorted(ladder.shares, nearest)) - 1
    depths = [min(max(most, enough), len(ladder.ending))]
    for depth in range(depths[0] - 1, max(enough, TUNED.fewest_steps) - 1, -1):
        if TUNED.threshold_ratio * ladder.rows[depth] <= ladder.rows[depths[-1]]:
            depths.append(depth)
    return depths


def _bound_from_absence(tail: Ladder) -> float:
    """The least index at which a power tail could well have left no point beyond the top rung."""
    span = math.log(tail.rungs[0]) - math.log(tail.rungs[-1])
    if tail.rows[0] or not span > 0 < tail.count:
        return 0.0
    return -math.log(-math.expm1(math.log(0.025) / tail.count)) / span


def _suitable(fits: list[Fit]) -> list[Fit]:
    """The fits from the first that also suits the points beyond every higher threshold."""
    while any(
        _deviance_beyond(fits[0], higher) - higher.deviance > TUNED.threshold_too_low
        for higher in fits[1:]
    ):
        fits = fits[1:]
    return fits
