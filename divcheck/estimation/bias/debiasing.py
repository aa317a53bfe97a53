"""Take the upward bias out of a sample value, and bound the true value from below.

The plug-in's mean is above D, by an amount of order n^(-p/d). The mean of a critic's dual value on
rows that it has not seen is below D. An extrapolation in n says where D lies between the two.
"""

import math
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from divcheck.core.arguments import Seed, real
from divcheck.core.robust import distances, medians
from divcheck.core.samples import Array, Data, as_pair
from divcheck.core.strict_json import strict
from divcheck.divergences import Proximal, Regularised
from divcheck.estimation.bias import betting
from divcheck.estimation.bias.selection import CriticSearch
from divcheck.estimation.estimate import bracket

MIN_ROWS = 64
_PARTS = 4
_RTOL = 1e-3
_STEEPEST = 1.5  # A larger response to the noise floor is itself noise.
_MODEL_ERROR = 0.06  # The share of a correction by which it typically errs (benchmarks/bias.py).
_STUDENT = 3.18  # The 97.5% point of Student's law, for a standard error from four parts.
_LEAST_INDEX = 1.4  # Times p. Below it, much of the value lies beyond the farthest row.


@dataclass(frozen=True, kw_only=True)
class Debiased:
    """What two samples say about the divergence between their laws.

    `corrected` is an estimate with a rough `margin` of error, and no guarantee. It is None where
    the bias is lost in the sampling noise, so that `plug_in` is as good, and where the tail of x
    may be too heavy for any margin, which is then inf. `lower_bound` is at most the true value
    with probability `level` or more. `held_out` and `extrapolated` are the ingredients of
    `corrected`.
    """

    plug_in: float
    corrected: float | None
    margin: float
    lower_bound: float
    level: float
    held_out: float
    extrapolated: float

    @property
    def value(self) -> float:
        """The best estimate."""
        return self.plug_in if self.corrected is None else self.corrected

    def to_dict(self) -> dict[str, Any]:
        return dict(strict(asdict(self)))

    def __str__(self) -> str:
        """The parts that tell the user something, which may be none."""
        parts = []
        if self.corrected is not None:
            decimals = math.ceil(-math.log10(self.margin / 10))
            value, margin = (round(x, decimals) for x in (self.corrected, self.margin))
            parts.append(f"about {value:g} ± {margin:g} without the sample-size bias")
        if self.margin == math.inf:
            parts.append("the tail may be too heavy to correct the sample-size bias")
        if self.lower_bound > 0:
            parts.append(f"at least {self.lower_bound:.3g} with {100 * self.level:g}% confidence")
        return "; ".join(parts)


class _Split(NamedTuple):
    held_out: float
    lower_bound: float


def _split(divergence: Proximal, x: Array, y: Array, level: float, rng: Any) -> _Split:
    """Learn a critic on each half of the shuffled rows, and try it on the other."""
    halves = [(x[k::2], y[k::2]) for k in (0, 1)]
    values, outcomes = [], []
    for seen, (new_x, new_y) in (halves, halves[::-1]):
        critic = CriticSearch.fit(divergence, *seen, rng)
        u, g, dual = critic.u(new_x), critic.g(new_y), critic.dual
        outcomes.append(betting.place(critic, *seen, (len(u), len(g)), level).settle(u, g))
        cut = ((np.minimum(u, top), np.minimum(g, top)) for top in dual.ceilings)
        values.append(max(gain.mean() - dual.conjugate(loss).mean() for gain, loss in cut))
    return _Split(max(0.0, float(np.mean(values))), betting.lower_bound(outcomes, level))


def _values(divergence: Proximal, x: Array, y: Array, parts: int) -> Array:
    """The plug-in on disjoint parts of shuffled rows, whose first-order noise is that of all."""
    pairs = ((x[k::parts], y[k::parts]) for k in range(parts))
    return np.array([sum(bracket(divergence, *pair, rtol=_RTOL)) / 2 for pair in pairs])


def _noise(values: Array) -> float:
    """The standard error of a value on all rows, from those on its parts and their brackets."""
    spread = np.hypot.reduce(values - values.mean()) / math.sqrt(_PARTS * (_PARTS - 1))
    return float(spread + _RTOL * values.mean())


def _bias(divergence: Proximal, x: Array, y: Array, rise: float, rng: Any) -> tuple[float, float]:
    """The bias, and its standard error, of a value that rises so much on a quarter of the rows.

    The noise floor, which is the plug-in between random parts of the pooled rows, is all bias. So
    it shows how bias falls with n for these very data, whatever their tails or true dimension.
    The value is followed against it, from a quarter of the rows to all, and on to a floor of 0.
    """
    a, b = np.split(rng.permutation(np.vstack([x, y])), [len(x)])
    floor, quarters = float(_values(divergence, a, b, 1)[0]), _values(divergence, a, b, _PARTS)
    floor_rise = float(quarters.mean()) - floor
    if floor_rise <= 0:
        return floor, floor
    response = min(max(rise / floor_rise, 0), _STEEPEST)
    # Below 1 the laws differ, and the response will go on falling: the bias ends up like the
    # floor squared, not like the floor. Take it as floor^(2 - response), which joins the two.
    share = response / max(1, 2 - response)
    doubt = 2 * _noise(quarters) / floor_rise  # The share's slope in the response is up to 2.
    return floor * share, floor * min(1, doubt)


def _unseen(divergence: Proximal, x: Array) -> float:
    """The cost of moving the tail that lies beyond the rows of x; inf if it may be most of all.

    A sample usually falls short of its law by this, and its noise does not show it. The tail is
    given the lower bound of Hill's estimate, which errs towards heavy tails.
    """
    radii = np.sort(distances(x, medians(x)))[::-1]
    radii = radii[radii > 0]
    if divergence.alpha < 1 or len(radii) == 0:
        return 0.0
    k = min(int(2 * math.sqrt(len(x))), len(radii) - 1)
    if k <= 4:
        return math.inf
    ratio = divergence.p * np.mean(np.log(radii[:k]) - np.log(radii[k])) / (1 - 2 / math.sqrt(k))
    if ratio * _LEAST_INDEX >= 1:  # The ratio is p over the index.
        return math.inf
    # A sample that looks light has a short farthest row too, so meet the expected one halfway.
    farthest = math.sqrt(radii[0]) * math.sqrt(radii[k] * k ** (ratio / divergence.p))
    cost = (divergence.c ** (1 / divergence.p) * farthest) ** divergence.p
    return float(cost / len(x) * ratio / (1 - ratio))


def debias(
    divergence: Regularised,
    x: Data,
    y: Data,
    x_weights: ArrayLike | None = None,
    y_weights: ArrayLike | None = None,
    *,
    value: float | None = None,
    level: float = 0.95,
    rng: Seed = 0,
) -> Debiased | None:
    """A bias-corrected estimate and a lower confidence bound, from independent rows.

    `divergence`, `x`, `y`, `x_weights` and `y_weights` are as in `estimate`. `value` is the plug-in
    on x and y, if it is already known. `level` is that of the bound, and `rng` splits the rows.

    The result is None where the methods do not apply: to an envelope, whose bias is only of order
    1/n; to unequal weights, which say nothing of how the rows were drawn; and to fewer than 64
    rows a side.

    >>> from divcheck import W1Proximal
    >>> x, y = np.random.default_rng(0).normal(size=(2, 500, 5))
    >>> result = debias(W1Proximal(), x, y)
    >>> round(result.plug_in, 1), result.corrected < 0.1, result.lower_bound
    (0.9, True, 0.0)
    """
    Regularised.checked(divergence)
    if not 0.5 <= real(level, "level") < 1:
        raise ValueError(f"level must be at least 0.5 and below 1, such as 0.95; got {level}.")
    samples = as_pair(x, y, x_weights, y_weights)
    present = [sample.weights[sample.weights > 0] for sample in samples]
    even = all(len(weights) >= MIN_ROWS and np.ptp(weights) == 0 for weights in present)
    if not (even and divergence.parts):
        return None
    divergence = cast(Proximal, divergence)
    rng = np.random.default_rng(rng)
    a, b = (rng.permutation(sample.points[sample.weights > 0]) for sample in samples)
    plug_in = float(_values(divergence, a, b, 1)[0]) if value is None else real(value, "value")
    quarters = _values(divergence, a, b, _PARTS)
    bias, doubt = _bias(divergence, a, b, float(quarters.mean()) - plug_in, rng)
    held_out, lower_bound = _split(divergence, a, b, level, rng)
    best, noise = max(plug_in - bias, held_out, lower_bound), _noise(quarters)
    margin = math.hypot(_STUDENT * noise, 2 * doubt, 2 * _MODEL_ERROR * (plug_in - best))
    # However erratic the floor is, the truth lies between the bound and about the plug-in.
    widest = max(best - lower_bound, abs(plug_in - best) + _STUDENT * noise)
    unseen = _unseen(divergence, a)
    return Debiased(
        plug_in=plug_in,
        corrected=best if plug_in - best > noise and unseen < math.inf else None,
        margin=min(margin, widest) + unseen,
        lower_bound=lower_bound,
        level=level,
        held_out=held_out,
        extrapolated=plug_in - bias,
    )
