"""The law of one column, as a table of values against scores: the log odds of lying below.

Repeated values keep their own mass. The rest follow a smooth curve through the data's quantiles,
and a generalised Pareto law past them.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import boxcox1p, expit, inv_boxcox, log_expit, logit, pdtrc

from divcheck.core.samples import Array
from divcheck.generators.columnwise.body import body
from divcheck.generators.columnwise.parametric import simpler_margin
from divcheck.generators.margins import grid_step, onto_grid

FARTHEST = 30.0  # Score: one draw in 1e13 lies beyond it.

_COMMON = 30  # Rows that make a value an atom, however coarse the grid.
_SPIKE = 0.005
_FEWEST = 10  # Rows for a smooth law, or for a tail.
_HEAP = 4  # An atom may be a limit if fewer than this many times its rows lie beyond it.
_MISFIT = 0.55  # Anderson and Darling's statistic from which a Pareto tail starts farther out.
_SHARPEST = -0.6  # A shape under this is an edge, not a tail.


@dataclass(frozen=True, kw_only=True, eq=False)
class Quantiles:
    scores: Array
    values: Array  # An atom appears twice, at both ends of its scores.
    step: float  # Of the grid through `origin` that holds every value, or 0.
    origin: float
    is_exact: bool = True  # Whether the scores are logistic, or only a scale on which to fit.

    @classmethod
    def fit(cls, column: Array, is_copy: NDArray[np.bool_]) -> Self:
        """`is_copy` marks the rows that resampling has repeated: they are no sign of an atom."""
        distinct, counts = np.unique(column, return_counts=True)
        step = grid_step(distinct) if len(distinct) > 1 else 0.0
        seen = np.bincount(np.searchsorted(distinct, column[~is_copy]), minlength=len(distinct))
        is_atom = _are_atoms(distinct, seen, step)
        if seen[~is_atom].sum() < _FEWEST:
            is_atom[:] = True
        atoms, masses = distinct[is_atom], counts[is_atom] / len(column)
        share = counts[~is_atom].sum() / len(column)
        values, below, above = np.repeat(atoms, 2), np.zeros(2 * len(atoms)), 0.0
        if share:
            rest = _spread(distinct[~is_atom], counts[~is_atom], step)
            knots, scores = _smooth_part(rest, atoms, distinct[0], distinct[-1], step)
            before = np.searchsorted(rest, atoms)
            beyond = np.minimum(before, len(rest) - before)
            is_heap = (beyond > 0) & (beyond < np.minimum(_HEAP * counts[is_atom], len(rest) / 10))
            scores = _anchored(knots, scores, rest, atoms[is_heap])
            values = np.sort(np.concatenate([values, knots[~np.isin(knots, atoms)]]))
            between = np.interp(values, knots, scores, left=-np.inf, right=np.inf)
            below, above = share * expit(between), share * expit(-between)
        jumps = np.zeros(len(values))
        jumps[np.searchsorted(values, atoms) + 1] = masses
        passed = np.cumsum(jumps)
        with np.errstate(divide="ignore"):
            odds = np.log(below + passed) - np.log(above + (passed[-1] - passed))
        scores = np.maximum.accumulate(np.clip(odds, -FARTHEST, FARTHEST))
        origin = float(distinct[np.abs(distinct).argmin()])
        return cls(scores=scores, values=values, step=step, origin=origin)

    @property
    def atom_scores(self) -> Array:
        """Where the atoms begin and end."""
        first = np.flatnonzero(np.diff(self.values) == 0)
        return np.concatenate([self.scores[first], self.scores[first + 1]])

    @property
    def atom_masses(self) -> Array:
        """The mass of each value but the last."""
        return np.asarray(np.diff(expit(self.scores)) * (np.diff(self.values) == 0))

    @property
    def spike(self) -> float:
        """The heaviest atom, if it holds enough rows to learn where they are; or else NaN."""
        masses = self.atom_masses
        return float(self.values[masses.argmax()]) if masses.max() >= _SPIKE else math.nan

    def sizes(self, column: Array) -> Array:
        """asinh of the scaled values. Unlike the scores, it has no kinks from sampling."""
        centre, unit = self._location()
        return np.arcsinh((column - centre) / unit)

    def of_sizes(self, sizes: Array) -> Array:
        centre, unit = self._location()
        return centre + unit * np.sinh(sizes)

    def by_size(self) -> Self:
        """The same range of values, with twice their sizes in place of their scores."""
        low, high = np.clip(self.sizes(self.values[[0, -1]]), -14, 14)
        sizes = np.linspace(low, high, 2000)
        values = np.clip(self.of_sizes(sizes), self.values[0], self.values[-1])
        return replace(self, scores=2 * sizes, values=values, is_exact=False)

    def log_slopes(self, column: Array) -> Array:
        """ln(d score / d value)."""
        at = np.clip(np.searchsorted(self.values, column), 1, len(self.values) - 1) - 1
        return np.log(np.diff(self.scores)[at]) - np.log(np.diff(self.values)[at])

    def _location(self) -> tuple[float, float]:
        low, centre, high = np.interp([-2, 0, 2], self.scores, self.values)
        return centre, (high - low) / 3 or self.values[-1] - self.values[0] or 1

    def interval(self, column: Array) -> tuple[Array, Array]:
        """The least and the greatest score that give each value."""
        mirrored = -self.values[::-1], -self.scores[::-1]
        low = -np.interp(self.step / 2 - column, *mirrored, left=-FARTHEST, right=FARTHEST)
        high = np.interp(column + self.step / 2, self.values, self.scores, -FARTHEST, FARTHEST)
        return low, high

    def middle(self, column: Array) -> Array:
        """The score that halves each value's mass."""
        low, high = self.interval(column)
        below = np.logaddexp(log_expit(low), log_expit(high))
        return np.asarray(below - np.logaddexp(log_expit(-low), log_expit(-high)))

    def at(self, scores: Array) -> Array:
        column = np.interp(
            np.clip(scores, 1e-9 - FARTHEST, FARTHEST - 1e-9), self.scores, self.values
        )
        return onto_grid(column, self.origin, self.step)


def _are_atoms(distinct: Array, counts: NDArray[np.intp], step: float) -> NDArray[np.bool_]:
    """Values that are repeated more often than rounding explains."""
    expected = np.zeros(len(distinct))
    if step:
        places, totals = np.arange(len(distinct)), np.concatenate([[0], np.cumsum(counts)])
        first, last = np.maximum(places - 8, 0), np.minimum(places + 8, places[-1])
        cells = (distinct[last] - distinct[first]) / step
        expected = (totals[last + 1] - totals[first] - counts) / cells
    unlikely = (counts >= 3) & (pdtrc(np.maximum(counts - 1, 0), expected) < 1e-4)
    return np.asarray(unlikely | (counts >= min(_COMMON, max(counts.sum() / 10, 3))))


def _spread(distinct: Array, counts: NDArray[Any], step: float) -> Array:
    """The ordered rows, with those of one value spread evenly over its cell of the grid."""
    places = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    shares: Array = (places + 0.5) / np.repeat(counts, counts)
    return np.repeat(distinct, counts) + step * (shares - 0.5)


def _smooth_part(
    ordered: Array, atoms: Array, least: float, most: float, step: float
) -> tuple[Array, Array]:
    """Increasing knots and their scores, for the rows that are no atoms."""
    n = len(ordered)
    sides, walls = [], []
    for sign, rows, extreme in ((-1, -ordered[::-1], -least), (1, ordered, most)):
        beyond = sign * atoms[sign * atoms > rows[-1]]
        wall = float(beyond.min()) - step / 2 if len(beyond) else math.inf
        if extreme <= 0:  # A column of one sign keeps it, and gains no zeros.
            wall = min(
                wall, extreme + step * (math.ceil(-extreme / step - 1e-9) - 0.5) if step else 0
            )
        wall = max(wall - 1e-6 * step, rows[-1])
        count, values, scores = _tail(rows, wall, len(beyond) > 0)
        walls.append(sign * wall)
        sides.append((count, sign * values[::sign], sign * scores[::sign]))
    (left, *low), (right, *high) = sides
    *middle, knots = body(ordered, left, n - 1 - right)
    values, scores = map(np.concatenate, zip(low, middle, high, strict=True))
    values, first = np.unique(np.clip(values, -1e307, 1e307), return_index=True)
    free, tails = (values, scores[first]), (left > 0, right > 0)
    return simpler_margin(ordered, free, knots + 2 * sum(tails), tails, walls) or free


def _anchored(values: Array, scores: Array, ordered: Array, heaps: Array) -> Array:
    """The scores, shifted so that as many rows lie beyond each heap as in the data.

    A limit takes its rows from beyond it, so a smooth tail through it would be too heavy there.
    """
    ranks = np.searchsorted(ordered, heaps)
    ranks, first = np.unique(ranks, return_index=True)
    have, want = np.interp(heaps[first], values, scores), logit(ranks / len(ordered))
    if not len(have):
        return scores
    inner = [0.0] * bool((have * want > 0).all())  # The median stays.
    have, want = np.sort(np.r_[have, inner]), np.sort(np.r_[want, inner])
    return np.asarray(scores + np.interp(scores, have, want - have))


def _tail(ordered: Array, wall: float, is_edge: bool) -> tuple[int, Array, Array]:
    """How many of the last rows a tail replaces, and its knots and scores, all under `wall`.

    It starts as far in as a generalised Pareto law fits, and approaches a wall in the logarithm of
    the distance. Rows that stop abruptly, or at an atom, get one more gap and no tail.
    """
    n, is_walled = len(ordered), wall < math.inf
    with np.errstate(divide="ignore"):
        line = -np.log(wall - ordered) if is_walled else ordered
    count = max(n // 10, _FEWEST)
    while not is_edge and 4 * count <= n and np.isfinite(line[-1]):
        excess = line[-count:] - line[-count - 1]
        if not excess[count // 4] > 0:
            break
        shape, scale = _pareto(excess)
        if _misfit(excess, shape, scale) > _MISFIT and count >= 2 * _FEWEST:
            count //= 2
            continue
        if shape < _SHARPEST:
            break
        depths = np.arange(1, 10 * FARTHEST) / 10
        beyond = (count + 1) / (n + 1) * np.exp(-depths)
        with np.errstate(over="ignore"):
            far = line[-count - 1] + scale * boxcox1p(np.expm1(depths), shape)
        # Past 1e-300 a column that was never zero would round to it.
        return count, wall - np.exp(-np.minimum(far, 690)) if is_walled else far, -logit(beyond)
    gap = min((ordered[-1] - ordered[-4]) / 3, 0.999 * (wall - ordered[-1]))
    # The last gap is uniform, which takes many knots on the scale of the scores.
    left = np.exp(-np.arange(1, 30) / 2)
    return 0, ordered[-1] + gap * (1 - left), -logit(left / (n + 1))


def _pareto(excess: Array) -> tuple[float, float]:
    """The shape and scale of a generalised Pareto law, by Zhang and Stephens's posterior mean."""
    n, count = len(excess), 30 + math.isqrt(len(excess))
    unit = excess[n // 4]
    excess = excess / unit
    rates = 1 / excess[-1] + (1 - np.sqrt(count / (np.arange(count) + 0.5))) / 3
    rates = rates[rates != 0]
    shapes = np.log1p(-rates[:, None] * excess).mean(axis=1)
    likelihoods = n * (np.log(-rates / shapes) - shapes - 1)
    odds = np.exp(likelihoods - likelihoods.max())
    rate = odds @ rates / odds.sum()
    shape = float(np.log1p(-rate * excess).mean())
    return shape, float(-shape / rate * unit)


def _misfit(excess: Array, shape: float, scale: float) -> float:
    above = np.clip(1 / inv_boxcox(excess / scale, shape), 1e-300, 1 - 0.1 / len(excess))
    odd = 2 * np.arange(len(excess)) + 1
    return float(-len(excess) - np.mean(odd * (np.log1p(-above) + np.log(above[::-1]))))
