"""The plain divergences between samples: W_p by exact transport, and D_alpha on shared points."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np
from scipy.sparse import coo_array
from scipy.spatial.distance import cdist

from divcheck.core.bracket import ConvergenceError
from divcheck.core.samples import Array, Sample
from divcheck.divergences import Divergence
from divcheck.entropies import Entropy, Tsallis
from divcheck.estimation.result import Estimate

MOST_PAIRS = 4 * 10**7  # Off the line, the network simplex holds every cost several times over.
_EPS = float(np.finfo(np.float64).eps)


class Transport(NamedTuple):
    """W_p^p, bounds on it, and the part of their gap that is only an allowance for rounding."""

    cost: float
    lower: float
    upper: float
    rounding: float
    plan: Any


def _on_line(x: Array, y: Array, v: Array, w: Array, power: int) -> Transport:
    """The monotone coupling is optimal."""
    first, second = np.argsort(x), np.argsort(y)
    if np.ptp(v) == np.ptp(w) == 0:  # Whole numbers, so that equal levels are exactly equal.
        levels: list[Any] = [np.arange(1, len(x) + 1) * len(y), np.arange(1, len(y) + 1) * len(x)]
        drift = 0.0
    else:
        levels = [np.cumsum(part, dtype=np.longdouble) for part in (v[first], w[second])]
        levels = [part / part[-1] for part in levels]
        drift = 8 * _EPS + (len(x) + len(y)) * float(np.finfo(np.longdouble).eps)
    cuts = np.union1d(*levels)
    rows, columns = (
        o[np.searchsorted(part, cuts)] for o, part in zip((first, second), levels, strict=True)
    )
    masses = (np.diff(cuts, prepend=0) / cuts[-1]).astype(float)
    cost = float((masses * np.abs(x[rows] - y[columns]) ** power).sum())
    # Moving a distribution function by `drift` moves the cost by that times the dual's variation.
    span = float(max(x.max(), y.max()) - min(x.min(), y.min()))
    slack = 64 * _EPS * cost + 2 * drift * power * span**power
    plan = coo_array((masses, (rows, columns)), shape=(len(x), len(y)))
    return Transport(cost, max(cost - slack, 0.0), cost + slack, 2 * slack, plan)


def _in_space(x: Array, y: Array, v: Array, w: Array, power: int) -> Transport:
    """POT's network simplex, whose plan and duals are then checked and not trusted."""
    import ot

    if len(x) * len(y) > MOST_PAIRS:
        raise ValueError(
            f"Off the line, plain W_p takes at most {MOST_PAIRS:,} pairs of points; got "
            f"{len(x):,} by {len(y):,}. A proximal divergence takes far more."
        )
    costs = cdist(x, y) ** power
    unit = float(v @ costs @ w) or 1.0  # POT's tolerances are absolute.
    dense, log = ot.emd(v, w, costs / unit, numItermax=10**9, log=True)
    plan = coo_array(dense)
    cost = float(plan.data @ costs[plan.row, plan.col])
    unplaced = float(np.abs(plan.sum(axis=1) - v).sum() + np.abs(plan.sum(axis=0) - w).sum())
    # Any potential and its c-transform give a lower bound.
    g = log["v"] * unit
    u = (costs - g).min(axis=1)
    size = float(v @ np.abs(u) + w @ np.abs(g)) + cost
    slack = (x.shape[1] + 64) * _EPS * size + 8 * _EPS * float(costs.max())
    lower = math.fsum(v * u) + math.fsum(w * g) - slack
    misplaced = unplaced * float(costs.max())
    rounding = 2 * slack + min(misplaced, (len(x) + len(y)) * _EPS * float(costs.max()))
    return Transport(cost, min(max(lower, 0.0), cost), cost + misplaced + slack, rounding, plan)


def transport(x: Array, y: Array, v: Array, w: Array, power: int) -> Transport:
    """W_p^p for p = `power`, between the points `x` and `y` with masses `v` and `w` of sum 1."""
    rows, columns = np.flatnonzero(v), np.flatnonzero(w)
    if x.shape[1] == 1:
        found = _on_line(x[rows, 0], y[columns, 0], v[rows], w[columns], power)
    else:
        found = _in_space(x[rows], y[columns], v[rows], w[columns], power)
    places = rows[found.plan.row], columns[found.plan.col]
    return found._replace(plan=coo_array((found.plan.data, places), shape=(len(x), len(y))).tocsr())


def on_common_points(x: Array, y: Array, v: Array, w: Array) -> tuple[Array, Array, Array]:
    """The distinct points of `x` and `y`, and the share of `v` and of `w` that lies on each."""
    points, labels = np.unique(np.vstack([x, y]), axis=0, return_inverse=True)
    first, second = np.split(labels.ravel(), [len(x)])
    ours = np.bincount(first, v, len(points)) / v.sum()
    return points, ours, np.bincount(second, w, len(points)) / w.sum()


def f_divergence(entropy: Entropy, v: Array, w: Array) -> float:
    """E_w F(v / w) for the `entropy` F, plus F'(inf) for each unit of `v` where `w` has none."""
    singular = v[w == 0].sum()
    regular = w[w > 0] @ entropy(v[w > 0] / w[w > 0])
    return float(regular + singular * entropy.recession if singular else regular)


@dataclass(frozen=True)
class _PlanOnly:
    plan: Any = None

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"A plain divergence has no {name}; a regularised one has.")


def _alpha_bounds(alpha: float, x: Sample, y: Sample) -> tuple[float, float, float]:
    _, v, w = on_common_points(x.points, y.points, x.weights, y.weights)
    entropy = Tsallis(alpha)  # This is alpha times f.
    with np.errstate(over="ignore"):
        value = max(f_divergence(entropy, v, w) / alpha, 0.0)
        if value == math.inf and (alpha >= 1 and v[w == 0].any()):
            return value, value, value
        if value == math.inf:
            raise ValueError("The value is finite, but too large for float64.")
        # Each mass is a rounded sum. F is convex, so it moves most at an end of the ratio's range.
        drift = 4 * _EPS * (len(x.points) + len(y.points) + 16)
        ratios = v[w > 0] / w[w > 0]
        moves = [np.abs(entropy(ratios * (1 + by)) - entropy(ratios)) for by in (-drift, drift)]
    slack = drift * (value + 1) + float(w[w > 0] @ np.maximum(*moves)) / alpha
    return value, max(value - slack, 0.0), value + slack


def estimate_plain(divergence: Divergence, x: Sample, y: Sample, rtol: float) -> Estimate:
    """The plain `divergence` between `x` and `y`, within `rtol` or the error of rounding."""
    plan, loose = None, False
    if divergence.entropy_order is not None:
        value, lower, upper = _alpha_bounds(float(divergence.entropy_order), x, y)
    else:
        power = divergence.cost_power or 1
        # A power of two changes no digit, and keeps the squares within range.
        largest = max(np.abs(side.points[side.weights > 0]).max() for side in (x, y))
        exponent = math.frexp(largest)[1]
        with np.errstate(over="ignore"):
            a, b = (np.ldexp(side.points, -exponent) for side in (x, y))
            found = transport(a, b, x.weights, y.weights, power)
            roots = np.ldexp(np.array(found[:3]) ** (1 / power), exponent)
        if not np.isfinite(roots).all():
            raise ValueError("The points are too far apart for float64; rescale them.")
        value, lower, upper = map(float, roots)
        plan, loose = found.plan, found.upper - found.lower > rtol * found.upper + found.rounding
    solution: Any = _PlanOnly(plan)
    result = Estimate(
        value=value, lower=lower, upper=upper, divergence=divergence, solution=solution
    )
    if loose:
        raise ConvergenceError("The exact transport solver missed rtol; raise it.", result)
    return result
