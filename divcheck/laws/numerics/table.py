"""Distribution functions and quantiles from a log-density, accurate far into both tails."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebint

from divcheck.core.samples import Array
from divcheck.laws.numerics import chebyshev

LogDensity = Callable[[Array], Array]
FARTHEST = 1e300
_MOST_CELLS = 20_000
_CLOSEST = 1e-14  # Floats tell a node from a landmark at this relative distance.


def finite_logs(logs: Array) -> Array:
    """No density where rounding has put a node on a pole, or a formula has broken down."""
    return np.where(logs < np.inf, logs, -np.inf)


def _ladder(mark: float, length: float, scale: float, deep: bool) -> Array:
    """Distances from a landmark that double up to `length`."""
    least = max(_CLOSEST * abs(mark), 1e-300 if deep else 1e-12 * min(scale, length))
    return np.asarray(np.exp2(np.arange(math.ceil(math.log2(least)), math.log2(length) - 0.3)))


def _first_nodes(
    logpdf: LogDensity, ends: tuple[float, float], marks: Array, scale: float
) -> Array:
    rough = ~np.isfinite(logpdf(marks)) | np.isin(marks, ends)
    nodes = [marks]
    edges = np.union1d(marks, np.clip(ends, -FARTHEST, FARTHEST))
    for low, high in pairwise(edges):
        for mark, side in ((low, 1), (high, -1)):
            if mark in marks:
                deep = bool(rough[marks == mark][0])
                nodes.append(mark + side * _ladder(mark, (high - low) / 2, scale, deep))
    found = np.unique(np.concatenate(nodes))
    for _ in range(60):  # Close in on each peak, which may be far narrower than its cell.
        logs = np.maximum(finite_logs(logpdf(found)), -1e300)
        rise, fall = logs[1:-1] - logs[:-2], logs[1:-1] - logs[2:]
        sharp = (np.minimum(rise, fall) >= 0) & (np.maximum(rise, fall) > 3)
        peaks = np.flatnonzero(sharp & (np.minimum(logs[:-2], logs[2:]) > -1e300)) + 1
        around = np.append(peaks - 1, peaks)
        finer = np.union1d(found, found[around] / 2 + found[around + 1] / 2)
        if not len(found) < len(finer) < _MOST_CELLS / 4:
            break
        found = finer
    return found[(found > ends[0]) & (found < ends[1])]


class Table:
    """The masses of a density between `ends`, which need not be normalised.

    `marks` are its landmarks, at least one, and `scale` the width of its narrowest bulk. Each
    cell holds a polynomial; the little that lies beyond the cells is continued as a power.
    Without `normalise`, mass that is lost at a pole leaves the tails exact.
    """

    def __init__(
        self,
        logpdf: LogDensity,
        ends: tuple[float, float],
        marks: Array,
        scale: float,
        *,
        normalise: bool = True,
    ) -> None:
        self._normalise = normalise
        marks = np.union1d(marks, ends)
        marks = marks[np.isfinite(marks) & (marks >= ends[0]) & (marks <= ends[1])]
        with np.errstate(all="ignore"):
            self._fill(logpdf, ends, _first_nodes(logpdf, ends, marks, scale))

    def _fill(self, logpdf: LogDensity, ends: tuple[float, float], nodes: Array) -> None:
        sizes = finite_logs(logpdf(nodes)) + np.log(np.gradient(nodes))
        unit = float(sizes.max())
        if not math.isfinite(unit):
            raise ValueError("The density is zero wherever it was tried.")
        held = np.flatnonzero(sizes > unit - 760)
        nodes = nodes[max(held[0] - 1, 0) : held[-1] + 2]
        self.nodes, series = _resolved(lambda x: finite_logs(logpdf(x)) - unit, nodes)
        self.ends, self.powers, rests = ends, [1.0, 1.0], [0.0, 0.0]
        for k, end in enumerate(ends):
            if sizes[-k] > unit - 760:
                self.powers[k], log_rest = _beyond(logpdf, end, self.nodes[-k])
                rests[k] = math.exp(min(log_rest - unit, 700))
        masses = np.maximum(chebyshev.mean(series), 0)
        total = float(masses.sum() + sum(rests))
        self.log_total = unit + math.log(total)
        total = total if self._normalise else math.exp(-unit)
        self.below = np.cumsum(np.append(rests[0], masses)) / total
        self.above = np.cumsum(np.append(rests[1], masses[::-1]))[::-1] / total
        self._density: Array = np.ascontiguousarray(series.T) / (2 * total)
        self._from: tuple[Any, Any] = (
            chebint(self._density, lbnd=-1),
            -chebint(self._density, lbnd=1),
        )

    def _distance(self, x: Array, k: int) -> Array:
        return np.abs(x - self.ends[k] if math.isfinite(self.ends[k]) else x)

    def _outside(self, x: Array, k: int) -> Array:
        """The mass beyond points that lie past the first (k = 0) or last (k = 1) node."""
        ratio = self._distance(x, k) / self._distance(self.nodes[-k], k)
        inside = x < self.ends[1] if k else x > self.ends[0]
        return np.where(inside, (self.below, self.above)[k][-k] * ratio ** self.powers[k], 0)

    def mass(self, x: Array, k: int) -> Array:
        """The share of the mass below x (k = 0) or above it (k = 1)."""
        cell = np.clip(np.searchsorted(self.nodes, x) - 1, 0, len(self.nodes) - 2)
        s = 2 * (x - self.nodes[cell]) / (self.nodes[cell + 1] - self.nodes[cell]) - 1
        part = chebyshev.evaluate(self._from[k], cell, np.clip(s, -1, 1))
        inner = (self.below, self.above)[k][cell + k] + np.maximum(part, 0)
        outer = [self._outside(x, j) if j == k else 1 - self._outside(x, j) for j in (0, 1)]
        return np.clip(np.select([x < self.nodes[0], x > self.nodes[-1]], outer, inner), 0, 1)

    def quantile(self, below: Array, above: Array) -> Array:
        """The points with these masses on each side, each from the more accurate one."""
        x = np.full(below.shape, np.nan)
        for k, (u, other) in enumerate(((below, above), (above, below))):
            chosen = (u >= 0) & (u <= other)
            x[chosen] = self._solved(u[chosen], k)
        return x

    def _solved(self, u: Array, k: int) -> Array:
        sign, masses = 1 - 2 * k, (self.below, self.above)[k]
        cell = np.clip(np.searchsorted(sign * masses, sign * u) - 1, 0, len(self.nodes) - 2)
        wanted, low, high = u - masses[cell + k], np.full(u.shape, -1.0), np.ones(u.shape)
        s = sign * (2 * wanted / np.abs(masses[cell + 1] - masses[cell]) - 1)
        s, open_ = np.clip(np.nan_to_num(s), -1, 1), np.arange(len(u))
        for _ in range(60):  # Newton's method, kept within a shrinking bracket.
            at, own = s[open_], cell[open_]
            miss = sign * (chebyshev.evaluate(self._from[k], own, at) - wanted[open_])
            low[open_], high[open_] = (
                np.where(miss <= 0, at, low[open_]),
                np.where(miss >= 0, at, high[open_]),
            )
            step = at - miss / chebyshev.evaluate(self._density, own, at)
            safe = (step >= low[open_]) & (step <= high[open_])
            s[open_] = np.where(safe, step, (low[open_] + high[open_]) / 2)
            open_ = open_[np.abs(s[open_] - at) > np.where(safe, 1e-9, 1e-15)]
            if not len(open_):
                break
        inner = self.nodes[cell] + (self.nodes[cell + 1] - self.nodes[cell]) * ((s + 1) / 2)
        distance = self._distance(self.nodes[-k], k) * (u / masses[-k]) ** (1 / self.powers[k])
        end = self.ends[k]
        outer = end + sign * distance if math.isfinite(end) else -sign * distance
        return np.select([u == 0, u < masses[-k]], [end, outer], inner)


def _beyond(logpdf: LogDensity, end: float, node: float) -> tuple[float, float]:
    """The mass past the last node goes as a power of the distance: that power, and ln(mass)."""
    origin, inwards = (end, 2.0) if math.isfinite(end) else (0.0, 0.5)
    points = origin + (node - origin) * np.array([1, inwards])
    logs = finite_logs(logpdf(points)) + np.log(np.abs(points - origin))
    power = float((logs[1] - logs[0]) / math.log(inwards))
    if not math.isfinite(power) or not (
        logs[1] > logs[0] or abs(node) > 1e299 or math.isfinite(end)
    ):
        return 1.0, -math.inf
    if not logs[1] > logs[0]:
        raise ValueError(f"The density has infinite mass towards {end}.")
    return power, float(logs[0]) - math.log(abs(power))


def _resolved(logpdf: LogDensity, nodes: Array) -> tuple[Array, Array]:
    """Halve cells until each is a polynomial: the nodes, and the series of density times width."""

    def fitted(low: Array, high: Array) -> Array:
        logs = logpdf(chebyshev.OPEN.nodes(low, high)) + np.log(high - low)[:, None]
        return np.asarray(np.exp(np.minimum(logs, 700)) @ chebyshev.OPEN.to_series)

    low, high = nodes[:-1], nodes[1:]
    series = fitted(low, high)
    for _ in range(60):
        masses, errors = np.abs(chebyshev.mean(series)), chebyshev.error(series)
        outer = np.minimum(np.cumsum(masses), np.cumsum(masses[::-1])[::-1])
        blur = _CLOSEST * np.maximum(np.abs(low), np.abs(high)) / (high - low)
        rough = (errors > (1e-9 + blur) * masses + 1e-13 * outer + 1e-300) & (blur < 0.1)
        if not 0 < rough.sum() <= _MOST_CELLS - len(low):
            break
        new_low, new_high = chebyshev.halves(low[rough], high[rough])
        low, high = np.append(low[~rough], new_low), np.append(high[~rough], new_high)
        order = np.argsort(low)
        low, high = low[order], high[order]
        series = np.vstack([series[~rough], fitted(new_low, new_high)])[order]
    return np.append(low, high[-1]), series
