"""A column's law from a family of few parameters, if that fits as well as a free curve does.

It inherits less sampling error. Every family can have power tails.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from divcheck.core.samples import Array

_MOST_LAWS = 6
_FEWEST_ROWS = 200
_DEVIANCE = 1.7  # That each spared parameter may cost; by chance alone it costs 1.
_SPLICED_DEVIANCE = 3  # The same, where a wrong choice cannot spoil the tail.
_TAIL_DEVIANCE = 8  # That the outer twentieth of a side may cost.
_DEEP = 11  # The score that a law must reach before a wall cuts it off.
_SPLICE = 1.5, 4  # The scores between which a spliced law passes over to the free tail.
_POWER_LAW = 20  # The log odds past which a beta law falls as a power, to six digits.
_FREEDOMS = 0.2, 1e3
_GRID = np.sinh(np.sinh(np.linspace(-5.8, 5.8, 1200)))

Table = tuple[Array, Array]  # Increasing values, and their scores.


class _Family(NamedTuple):
    """Laws of (value - centre) / unit, each given by an array of parameters."""

    centre: float
    unit: float
    start: Array
    beyond: Callable[[Array, Array, int], Array]  # The mass below (1) or above (-1) some points.
    knots: Callable[[Array], Array]
    is_spliced: bool = False  # If the body would set the right tail, which misleads on real data.


def simpler_margin(
    ordered: Array, free: Table, parameters: int, tails: tuple[bool, bool], walls: list[float]
) -> Table | None:
    """A table to replace the `free` one, which took so many `parameters`; or None.

    `tails` says on which sides the rows thin out, and do not stop at an edge. The values stay
    between the `walls`.
    """
    n = len(ordered)
    if n < _FEWEST_ROWS:
        return None
    levels = np.r_[special.expit(np.arange(-10, 10.1, 0.5)), np.arange(1, 80) / 80]
    ranks = np.unique(np.rint(levels * n).astype(int).clip(2, n - 2))
    cuts = np.unique(ordered[ranks - 1] / 2 + ordered[ranks] / 2)
    below = np.searchsorted(ordered, cuts, "right")
    counts = np.diff(np.r_[0, below, n])

    def residuals(shares: Array) -> Array:
        expected = np.maximum(n * np.diff(np.r_[0, shares, 1]), 1e-9)
        return np.asarray(
            np.sign(counts - expected) * np.sqrt(2 * special.kl_div(counts, expected).clip(0))
        )

    def misfits(law: Array, family: _Family, edges: Array) -> Array:
        return residuals(np.nan_to_num(family.beyond(law, edges, 1)))

    least = residuals(special.expit(np.interp(cuts, *free))) ** 2
    sides = np.r_[below, n] <= n / 20, np.r_[0, below] >= n - n / 20
    best, fewest, lowest = None, parameters, np.inf
    for family in _families(ordered, free[0], tails):
        edges, count = (cuts - family.centre) / family.unit, len(family.start)
        if count > min(fewest + 2, parameters) or not np.isfinite(edges).all():
            break
        fit = optimize.least_squares(
            misfits, family.start, method="trf", ftol=1e-3, max_nfev=25, args=(family, edges)
        )
        excess = fit.fun**2 - least
        cost = excess.sum() + 2 * count  # Akaike's criterion.
        price = _SPLICED_DEVIANCE if family.is_spliced else _DEVIANCE
        if cost < lowest and excess.sum() < price * (parameters - count):
            best, fewest, lowest = None, parameters, cost
            values, scores = _table(family, fit.x, free)
            inside = (values > walls[0]) & (values < walls[1])
            is_whole = inside.any() and np.abs(scores[inside][[0, -1]]).min() > _DEEP
            if is_whole and all(excess[side].sum() < _TAIL_DEVIANCE for side in sides):
                best, fewest = (values[inside], scores[inside]), count
    return best


def _families(ordered: Array, values: Array, tails: tuple[bool, bool]) -> Iterator[_Family]:
    """The simplest first. `values` end where the column does."""
    if all(tails) and ordered[0] < 0 < ordered[-1]:
        yield from (_student_family(ordered, count) for count in range(1, _MOST_LAWS + 1))
        return
    if all(tails):
        yield _student_family(ordered, 1)
    if ordered[0] >= 0 or not tails[0]:
        unit = ordered[len(ordered) // 2] - values[0]
        cap = np.inf if tails[1] else (values[-1] - values[0]) / unit
        for start in np.zeros(2), np.zeros(4):
            beyond, knots = partial(_betas, cap=cap), partial(_beta_knots, cap=cap)
            yield _Family(values[0], unit, start, beyond, knots, is_spliced=tails[1])


def _student_family(ordered: Array, count: int) -> _Family:
    n = len(ordered)
    centre, unit = ordered[n // 2], ordered[3 * n // 4] - ordered[n // 4]
    low, middle, high = (
        (ordered[((np.arange(count) + at) / count * n).astype(int)] - centre) / unit
        for at in (0.25, 0.5, 0.75)
    )
    start = np.r_[1, middle, np.log((high - low) / 2 + 1e-9), np.zeros(count - 1)]
    return _Family(centre, unit, start, _students, _student_knots)


def _student_parts(law: Array) -> tuple[float, Array, Array, Array]:
    """The degrees of freedom, and the centre, scale and share of each part of a mixture."""
    centres, log_scales, log_odds = np.append(law[1:], 0).reshape(3, -1, 1)
    freedom = float(np.clip(np.exp(min(law[0], 10)), *_FREEDOMS))
    return freedom, centres, np.exp(log_scales.clip(-25, 25)), special.softmax(log_odds[:, 0])


def _students(law: Array, at: Array, side: int) -> Array:
    freedom, centres, scales, shares = _student_parts(law)
    return np.asarray(shares @ special.stdtr(freedom, side * (at - centres) / scales))


def _student_knots(law: Array) -> Array:
    _, centres, scales, _ = _student_parts(law)
    return np.unique(centres + scales * _GRID)


def _betas(law: Array, at: Array, side: int, cap: float) -> Array:
    """McDonald's generalised beta law of the second kind, cut off at `cap`.

    Two parameters make it a Pareto law. With four it includes Burr's, and comes as close as one
    likes to the lognormal, gamma, Weibull and Fréchet laws.
    """
    shift, right, left, width = np.r_[law, 0, 0][:4].clip(-5, 5)
    # On this scale the median and the spread hardly move with the shapes.
    p, q = np.exp([left, right])
    power = np.exp(width) if len(law) == 2 else np.exp(width) * np.sqrt((1 / p + 1 / q) / 2)
    odds = power * (np.log(np.append(at, cap)) - 3 * shift) + left - right
    # Under a small shape much mass lies where the odds would round to certainty.
    past = odds - (inner := odds.clip(-_POWER_LAW, _POWER_LAW))
    masses = special.betainc(p, q, special.expit(inner))
    masses = masses * np.exp(p * past.clip(max=0)) - (1 - masses) * np.expm1(-q * past.clip(0))
    below = np.minimum(masses[:-1] / masses[-1], 1)
    return np.asarray(below if side > 0 else 1 - below)


def _beta_knots(law: Array, cap: float) -> Array:
    at = np.exp(np.sinh(np.linspace(-6, 6, 6000)) / 2)
    return at if cap == np.inf else np.unique(cap / (1 + cap / at))


def _table(family: _Family, law: Array, free: Table) -> Table:
    at = family.knots(law)
    scores = np.log(family.beyond(law, at, 1) + 1e-300) - np.log(
        family.beyond(law, at, -1) + 1e-300
    )
    if family.is_spliced:
        own = (np.interp(scores, *free[::-1]) - family.centre) / family.unit
        at = np.maximum.accumulate(at * (own / at) ** np.interp(scores, _SPLICE, (0, 1)))
    values = np.clip(family.centre + family.unit * at, -1e307, 1e307)
    # One value for each small step in score, or in the size of the value within a gap.
    travelled = np.r_[0, np.cumsum(np.abs(np.diff(scores)) + np.diff(np.arcsinh(at)))]
    kept = np.unique(travelled // 0.05, return_index=True)[1]
    values, first = np.unique(values[kept := kept[np.abs(scores[kept]) < 35]], return_index=True)
    return values, np.maximum.accumulate(scores[kept][first])
