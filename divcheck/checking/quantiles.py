"""The figures that people use: quantiles with intervals, breaches, and the mean beyond."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.special import bdtrik, roots_legendre

from divcheck.checking.law_rows import exact_quantiles
from divcheck.checking.pair import Ordered, Pair
from divcheck.checking.serial import clustering, widening
from divcheck.checking.sides import Side
from divcheck.core.strict_json import strict
from divcheck.laws import LineLaw
from divcheck.tail_estimation.index import TailIndex

_LEVELS = (0.5, 0.9, 0.99, 0.995, 0.999)
# The widening of a series is itself an estimate, and too low in the tails of a calm stretch.
_UNSURE, _CALM = 1.4, 0.8
_LEAST_BEYOND = 5  # Rows, for their mean to be shown.


@dataclass(frozen=True, kw_only=True)
class Quantile:
    """One level of one column.

    `low` and `high` are the data's 95% interval, infinite where the rows cannot bound it, and
    `model_low` and `model_high` the model's. `beyond` counts the data's rows past the model's
    quantile, outwards from the median, and `expected` is that number under the model. The means
    are those beyond each one's own quantile: None unless the tail index shows that it exists.
    """

    column: str
    level: float
    model: float
    model_low: float
    model_high: float
    data: float
    low: float
    high: float
    beyond: float
    expected: float
    model_mean_beyond: float | None
    data_mean_beyond: float | None

    def to_dict(self) -> dict[str, Any]:
        plain: dict[str, Any] = strict(asdict(self))
        return plain


def default_levels(data: Ordered) -> list[float]:
    """Those that the data reach, and the left tail too unless it is a hard edge."""
    levels = [level for level in _LEVELS if level <= 0.99 or (1 - level) * data.size > 0.99]
    return levels if data.edges[0] else [0.01, *levels]


def worth(side: Side, k: int, ordered: Ordered, level: float) -> float:
    """How many plain, independent rows would fix this quantile as well as the side's do."""
    rows = float(len(side.points))
    if side.weights is not None:  # Only the weights about the quantile matter.
        misses = side.weights * ((side.points[:, k] <= ordered.quantile(level)) - level)
        plain = min(level, 1 - level) * ordered.size < _LEAST_BEYOND
        rows = ordered.size if plain else min(level * (1 - level) / (misses @ misses), 1e12)
    if side.dependent:  # Read where there are rows enough to show the spells.
        values, cut = side.points[:, k], ordered.quantile(min(max(level, 0.05), 0.95))
        # Farther out, fewer rows share a spell.
        spells = (widening(values > cut) - 1) * min(min(level, 1 - level) / 0.05, 1) ** 0.5
        rows /= (_UNSURE + _CALM * clustering(values) * abs(2 * level - 1)) * (1 + spells)
    return rows


def interval(ordered: Ordered, level: float, rows: float) -> tuple[float, float]:
    """Order statistics that hold the quantile with a chance of at least 95%, whatever the law."""
    count = max(round(rows), 1)

    def rank(share: float) -> int:
        return 0 if (1 - share) ** count > 0.025 else math.ceil(bdtrik(0.025, count, share))

    low, high = rank(level), count + 1 - rank(1 - level)
    return (
        float(ordered.quantile((low - 0.5) / count)) if low > 0 else -math.inf,
        float(ordered.quantile((high - 0.5) / count)) if high <= count else math.inf,
    )


def _mean_beyond(ordered: Ordered, level: float) -> float | None:
    has_rows = min(level, 1 - level) * len(ordered.values) >= _LEAST_BEYOND - 1e-9
    return ordered.mean_beyond(level) if has_rows else None


def _law_mean_beyond(law: LineLaw, level: float, index: float) -> float:
    """The mean of the quantiles beyond, on a logarithmic grid, with a power tail past its end."""
    share, outer = (1 - level, law.isf) if level > 0.5 else (level, law.ppf)
    nodes, weights = roots_legendre(8)
    logs = (np.arange(40)[:, None] + (nodes + 1) / 2) / 2
    inner = np.sum(weights / 4 * np.exp(-logs) * outer(share * np.exp(-logs)))
    return float(inner + outer(share * math.exp(-20)) * math.exp(-20) / (1 - 1 / index))


def _has_mean(index: TailIndex, level: float) -> bool:
    side = (index.right if level > 0.5 else index.left) or index
    return level != 0.5 and side.low > 1


def column_quantiles(
    pair: Pair, k: int, levels: list[float], indices: tuple[TailIndex, TailIndex]
) -> list[Quantile]:
    y, law, found = pair.ordered(k)[1], pair.x.line_law if k == 0 else None, []
    rows, own = len(pair.y.points), pair.unrounded(k)
    for level in levels:
        is_right, has_means = level >= 0.5, [_has_mean(index, level) for index in indices]
        model = float(own.quantile(level))
        model_ends = interval(own, level, worth(pair.x, k, own, level))
        model_mean = None
        if law is not None:
            model = float(exact_quantiles(law, np.array([level]))[0])
            model_ends = model, model
            side = (indices[0].right if is_right else indices[0].left) or indices[0]
            model_mean = _law_mean_beyond(law, level, side.index) if has_means[0] else None
        elif has_means[0]:
            model_mean = _mean_beyond(own, level)
        low, high = interval(y, level, worth(pair.y, k, y, level))
        beyond = round(float(y.beyond(model, is_right)) * rows, 6)
        found.append(
            Quantile(
                column=pair.columns[k],
                level=level,
                model=model,
                model_low=model_ends[0],
                model_high=model_ends[1],
                data=float(y.quantile(level)),
                low=low,
                high=high,
                beyond=round(beyond) if pair.y.weights is None else beyond,
                expected=round(float(pair.model_beyond(k, np.array(model), is_right)) * rows, 9),
                model_mean_beyond=model_mean,
                data_mean_beyond=_mean_beyond(y, level) if has_means[1] else None,
            )
        )
    return found
