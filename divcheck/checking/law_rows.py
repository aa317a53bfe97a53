"""Rows that stand for a law: so many, and on the line so even, that they add no noise."""

import numpy as np
from scipy.special import logit

from divcheck.core.samples import Array
from divcheck.laws import Law, LineLaw, on_line

_TIMES = 50  # As many rows as the data have,
_VALUES = 1_000_000  # or this many values if that is fewer, but at least four times.
_KNOTS = 257
_SLACK = 0.02  # An interpolated row may be off by this share of the data's standard error.


def exact_quantiles(law: LineLaw, levels: Array) -> Array:
    values, is_upper = np.empty(len(levels)), levels > 0.5
    values[is_upper], values[~is_upper] = law.isf(1 - levels[is_upper]), law.ppf(levels[~is_upper])
    if not np.isfinite(values).all():
        level = levels[~np.isfinite(values)][0]
        raise ValueError(f"{law} has no quantile in float64 at the level {level:g}.")
    return values


def _even_rows(law: LineLaw, count: int, data_rows: int) -> Array:
    """The quantiles at (k + 1/2) / count. Some cost milliseconds, so most are interpolated."""
    levels = (np.arange(count) + 0.5) / count
    places, values = logit(levels), np.full(count, np.nan)
    knots = np.searchsorted(places, np.linspace(places[0], places[-1], _KNOTS))
    knots = np.unique(knots.clip(max=count - 1))
    values[knots] = exact_quantiles(law, levels[knots])
    low, high = knots[:-1], knots[1:]
    while (is_open := high - low > 1).any():
        low, high = low[is_open], high[is_open]
        middle = (low + high) // 2
        values[middle] = exact_quantiles(law, levels[middle])
        rise = values[high] / 2 - values[low] / 2
        along = (places[middle] - places[low]) / (places[high] - places[low])
        miss = np.abs(values[middle] / 2 - values[low] / 2 - along * rise)
        slack = _SLACK * np.sqrt(np.minimum(middle, count - middle) * count / data_rows)
        rough = miss > slack / (high - low) * rise
        low, high = np.r_[low[rough], middle[rough]], np.r_[middle[rough], high[rough]]
    known = ~np.isnan(values)
    return np.asarray(np.interp(places, places[known], values[known]))


def rows_of(law: Law, data_rows: int, rng: np.random.Generator) -> Array:
    count = min(_TIMES * data_rows, max(_VALUES // law.d, min(4 * data_rows, 4 * _VALUES)))
    if not on_line(law):
        return law.sample(count, rng)
    return rng.permutation(_even_rows(law, count, data_rows))[:, None]
