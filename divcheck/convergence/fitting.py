"""Fit a power law to errors over sizes, and compare it with a yardstick."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from divcheck.convergence.yardstick import Bound
from divcheck.core.samples import Array
from divcheck.core.strict_json import strict

CONSISTENT, SLOWER, NOISY = (
    "consistent with the bound",
    "slower than the bound",
    "too noisy to tell",
)
LEVEL = 0.95
STATISTICS: dict[str, Any] = {"mean": np.mean, "median": np.median}
_RESAMPLES = 1000
_FEWEST = 5  # With fewer replicates the spread itself is too uncertain for a conclusion.
_RESOLVED = 5  # Errors must be this many times the width of the brackets.


class SampleSize(NamedTuple):
    """Where a fitted line reaches an error, with a 95% interval; inf if it never does."""

    error: float
    size: float
    low: float
    high: float
    extrapolated: bool

    def to_dict(self) -> dict[str, Any]:
        return dict(strict(self._asdict()))

    def __str__(self) -> str:
        size, low, high = (_rounded(x) for x in self[1:4])
        if self.size == math.inf:
            return f"an error of {self.error:g} is out of reach at the fitted slope"
        how = "an extrapolation" if self.extrapolated else "within the sizes measured"
        return f"an error of {self.error:g} needs about {size} points ({low} to {high}; {how})"


def _rounded(size: float) -> str:
    if size == math.inf:
        return "no limit"
    return f"{float(f'{size:.2g}'):,.0f}" if size < 1e9 else f"{size:.0e}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Fit:
    """ln(error) = intercept + slope * ln(size), for one estimator.

    `errors` holds the mean or median at each size. [`low`, `high`] is a 95% interval for the slope
    over these sizes, which need not be the slope in the limit.
    """

    sizes: Array = field(repr=False)
    errors: Array = field(repr=False)
    quartiles: Array = field(repr=False)
    bound: Bound
    slope: float
    low: float
    high: float
    intercept: float
    conclusion: str
    reason: str
    resampled: Array = field(repr=False)  # (slope, intercept) for each bootstrap resample.

    def to_dict(self) -> dict[str, Any]:
        numbers = {name: getattr(self, name) for name in ("slope", "low", "high", "intercept")}
        return {
            **{name: None if math.isnan(x) else x for name, x in numbers.items()},
            "errors": self.errors.tolist(),
            "yardstick": self.bound.formula,
            "conclusion": self.conclusion,
            "reason": self.reason,
        }

    def size_for(self, error: float, shrink: int | None) -> SampleSize:
        """With `shrink`, the line is one of changes from size / shrink, which sum to the error."""
        slopes, intercepts = np.vstack([[self.slope, self.intercept], self.resampled]).T
        with np.errstate(all="ignore"):
            if shrink:
                intercepts = intercepts - np.log(float(shrink) ** -slopes - 1)
            sizes = np.where(slopes < 0, np.exp((np.log(error) - intercepts) / slopes), np.inf)
        tail = (1 - LEVEL) / 2
        low, high = np.quantile(np.ceil(sizes), [tail, 1 - tail], method="nearest")
        if len(self.resampled) == 0:
            low, high = 1, math.inf
        size = float(np.ceil(sizes[0]))
        inside = self.sizes[0] <= size <= self.sizes[-1]
        return SampleSize(error, size, float(low), float(high), not inside)


def conclude(low: float, high: float, bound: float) -> tuple[str, str]:
    """Judge an interval for the slope against the bound's slope.

    The bound is asymptotic, and at finite sizes a slope within 0.07 of it (or a quarter of it, if
    that is less) does not speak against it.

    >>> [conclude(*ends, -0.5)[0] for ends in [(-0.55, -0.4), (-0.3, -0.2), (-0.6, -0.1)]]
    ['consistent with the bound', 'slower than the bound', 'too noisy to tell']
    """
    slack = min(0.07, abs(bound) / 4)
    if low > bound + slack:
        if high >= 0:
            return SLOWER, "the error may not be falling at all"
        return SLOWER, f"the interval is more than {slack:.2g} above {bound:.3f}"
    if high > bound / 2:
        return NOISY, "the interval admits the bound and half its rate; add replicates or sizes"
    if high < bound:
        return CONSISTENT, "the error falls faster than the bound requires"
    if low <= bound:
        return CONSISTENT, f"the interval contains {bound:.3f}"
    return CONSISTENT, f"the interval comes within {slack:.2g} of {bound:.3f}"


Groups = Sequence[Array] | Array  # The replicates of each size.


def _resampled_lines(log_sizes: Array, errors: Groups, statistic: str) -> Array:
    rng, summary = np.random.default_rng(0), STATISTICS[statistic]
    summaries = [summary(rng.choice(e, (_RESAMPLES, len(e))), axis=1) for e in errors]
    floor = min(e[e > 0].min() / len(e) for e in errors)  # A resample may hold nothing but zeros.
    return np.asarray(np.polyfit(log_sizes, np.log(np.maximum(summaries, floor)), 1).T)


def _jackknife_error(log_sizes: Array, errors: Groups) -> float:
    """The standard error of the slope of ln(mean). Resampling understates it if one error rules."""
    variances = [(len(e) - 1) * np.log(np.maximum(1 - e / e.sum(), 1e-16)).var() for e in errors]
    centred = log_sizes - log_sizes.mean()
    return float(np.sqrt(centred**2 @ variances) / (centred @ centred))


def fit_errors(sizes: Array, errors: Groups, blur: Groups, statistic: str, bound: Bound) -> Fit:
    """Fit the absolute `errors` at these `sizes`; each is known only to within its `blur`.

    The interval is Student's, with a standard error from resampling the replicates of each size.
    There is none without replicates. The `statistic` sums up a size, for comparison with `bound`.
    """
    count, log_sizes = min(map(len, errors)), np.log(sizes)
    typical, unresolved = (
        np.array([STATISTICS[statistic](group) for group in groups]) for groups in (errors, blur)
    )
    slope = intercept = margin = math.nan
    resampled = np.empty((0, 2))
    if typical.min() > 0:
        slope, intercept = map(float, np.polyfit(log_sizes, np.log(typical), 1))
    if typical.min() > 0 and count > 1:
        resampled = _resampled_lines(log_sizes, errors, statistic)
        spread = resampled[:, 0].std() * math.sqrt(count / (count - 1))
        if statistic == "mean":
            spread = max(spread, _jackknife_error(log_sizes, errors))
        # The two outer sizes carry most of a slope's variance, and so its degrees of freedom.
        margin = float(stdtrit(2 * (count - 1), (1 + LEVEL) / 2) * spread)
    conclusion, reason = conclude(slope - margin, slope + margin, bound.slope(sizes))
    if typical.min() == 0:
        conclusion, reason = NOISY, f"the {statistic} error is zero at some size"
    elif (typical < _RESOLVED * unresolved).any():
        conclusion, reason = NOISY, "the errors are as small as the brackets; lower rtol"
    elif count < _FEWEST:
        conclusion, reason = NOISY, f"a conclusion needs at least {_FEWEST} replicates"
    return Fit(
        sizes=sizes,
        errors=typical,
        quartiles=np.array([np.quantile(group, [0.25, 0.75]) for group in errors]).T,
        bound=bound,
        slope=slope,
        low=slope - margin,
        high=slope + margin,
        intercept=intercept,
        conclusion=conclusion,
        reason=reason,
        resampled=resampled,
    )
