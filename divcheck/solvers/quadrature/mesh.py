"""Meshes of the line on which two densities are smooth, and the tails beyond them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from divcheck import tails
from divcheck.core.samples import Array
from divcheck.laws import LineLaw
from divcheck.laws.algebra import survival
from divcheck.solvers.quadrature.rules import log_sum, panels

SIDES = (-1, 1)
_LEVELS = expit(-np.arange(0.0, 60.0, 0.75))
ASYMPTOTIC = 1e10  # From this many scales out, most power tails are their leading term.
_SETTLED = 1e-9  # They are taken as that once the log-density is this close to it.
_LEAST_INDEX = 1e-3
_FINEST = 1e-11  # The least width of a cell, relative to its position.


@dataclass(frozen=True)
class Tail:
    """One law beyond the mesh, continued as a power: mass * (r / radius)^-index lies beyond r."""

    log_mass: float
    index: float
    radius: float
    is_power: bool
    shape: float = 0.0  # For a lighter tail, the power of r at which the index itself is growing.
    steepest: float = math.inf  # The density stays above the power with this index.

    @property
    def mass(self) -> float:
        return math.exp(self.log_mass)

    def moment(self, power: float) -> float:
        """The integral of r^power over the tail."""
        if self.log_mass == -math.inf:
            return 0.0
        if not self.index > power:
            return math.inf
        size = np.exp(self.log_mass + power * math.log(self.radius))
        return float(size * self.index / (self.index - power))


@dataclass(frozen=True)
class Pair:
    """Two laws with densities on the line."""

    p: LineLaw
    q: LineLaw

    @cached_property
    def _quartiles(self) -> Array:
        return np.concatenate([law.ppf([0.25, 0.5, 0.75]) for law in (self.p, self.q)])

    @property
    def centre(self) -> float:
        return float(self._quartiles[4])

    @property
    def scale(self) -> float:
        return float(np.ptp(self._quartiles))

    @cached_property
    def breaks(self) -> Array:
        """Where a density may jump."""
        ends = np.ravel([*self.p.intervals(), *self.q.intervals()])
        return np.unique(ends[np.isfinite(ends)])

    def is_open(self, side: int) -> bool:
        return any(math.isinf(law.support()[side > 0]) for law in (self.p, self.q))

    def tail(self, law: LineLaw, end: float) -> Tail:
        """The tail of `law` beyond the last node `end`."""
        side, radius = (1 if end > self.centre else -1), abs(end - self.centre)
        steps = np.exp([-0.101, -0.1, -0.001, 0])
        logs = law.logpdf(self.centre + side * radius * steps)
        if math.isfinite(law.support()[side > 0]) or not logs[-1] > -math.inf:
            return Tail(-math.inf, math.inf, radius, is_power=False)
        earlier, slope = np.maximum(-np.diff(logs)[::2] / 0.001, 1.001)
        # The density may grow heavier again, or near its leading power slowly, so follow it out.
        out = np.geomspace(0.5, max(math.log(1e300) - math.log(radius), 1), 60)
        far = law.logpdf(self.centre + side * np.exp(math.log(radius) + out))
        out, far = out[np.isfinite(far)], far[np.isfinite(far)]
        secants, described = (logs[-1] - far) / out - 1, tails.sides(law.tail)[side > 0]
        known = _power_index(law, side)
        if known and (np.abs(secants - known) * out <= _SETTLED * (10 + np.abs(far))).all():
            return Tail(float(logs[-1] + np.log(radius / known)), known, radius, True, 0, known)
        bounds = survival(described)
        limits = (
            [float(described.index)] * 2
            if isinstance(described, tails.Power)
            else [float(bounds.low), float(bounds.high) if bounds.dense else math.inf]
        )
        index = max(float(secants.min(initial=min(slope - 1, limits[0] or math.inf))), _LEAST_INDEX)
        floored = isinstance(described, tails.Exact) or bounds.dense
        return Tail(
            float(logs[-1] + np.log(radius / index)),
            index if limits[0] else _LEAST_INDEX,
            radius,
            is_power=False,
            shape=max(math.log(slope / earlier) / 0.1, 0) if floored else math.inf,
            steepest=float(secants.max(initial=limits[1])),
        )


def log_density(law: LineLaw, x: Array) -> Array:
    """`logpdf`, but 0 density at a node that rounding has put on a pole."""
    return np.nan_to_num(law.logpdf(x), nan=-np.inf, posinf=-np.inf, neginf=-np.inf)


def _power_index(law: LineLaw, side: int) -> float | None:
    tail = tails.sides(law.tail)[side > 0]
    return float(tail.index) if isinstance(tail, tails.Power) and tail.log_power == 0 else None


def ladder(pair: Pair, start: float, stop: float) -> Array:
    """Nodes from `start` to `stop`, even near the centre and doubling far from it."""
    first, last = np.arcsinh((np.array([start, stop]) - pair.centre) / pair.scale)
    steps = np.linspace(first, last, int(abs(last - first) / 0.7) + 2)
    return np.concatenate([[start], pair.centre + pair.scale * np.sinh(steps[1:-1]), [stop]])


def first_mesh(pair: Pair, limit: float) -> Array:
    """Quantiles of both laws, out to where the tails are negligible or `limit` from the centre."""
    laws = (pair.p, pair.q)
    points = np.concatenate([f(_LEVELS) for law in laws for f in (law.ppf, law.isf)])
    points = np.concatenate([points[np.isfinite(points)], pair.breaks])
    ends = []
    for side in SIDES:
        reach = float(np.max(side * (points - pair.centre)))
        if any(_power_index(law, side) for law in laws):
            bulk = [float((law.isf if side > 0 else law.ppf)(1e-3)) for law in laws]
            reach = max(ASYMPTOTIC * pair.scale, *(side * (x - pair.centre) for x in bulk))
        inside = float(np.max(side * pair.breaks, initial=-np.inf))
        far = side * pair.centre + min(reach, limit)
        ends.append(side * (max(far, inside) if pair.is_open(side) else inside))
    # The potential bends sharply where the ratio of the densities jumps.
    steps = np.outer(np.abs(pair.breaks - pair.centre) + pair.scale, 4.0 ** -np.arange(1, 16))
    points = np.append(points, pair.breaks[:, None] + np.hstack([-steps, steps]))
    points = np.union1d(points[(points > ends[0]) & (points < ends[1])], ladder(pair, *ends))
    return resolved(pair, _spaced(points, np.union1d(pair.breaks, ends)))


def _spaced(points: Array, fixed: Array) -> Array:
    """`fixed`, and those points that rounding can tell from their neighbours."""
    points = np.union1d(points, fixed)
    apart = np.diff(points) > _FINEST * np.maximum(np.abs(points[1:]), np.abs(points[:-1]))
    crowded = np.append(~apart, False) | np.insert(~apart, 0, False)
    return np.union1d(points[~crowded], fixed)


def log_masses(law: LineLaw, nodes: Array) -> Array:
    points, log_weights = panels(nodes[:-1], nodes[1:])
    return log_sum(log_density(law, points) + log_weights)


def exact_masses(law: LineLaw, nodes: Array) -> Array:
    below, above = law.cdf(nodes), law.sf(nodes)
    return np.maximum(np.where(below[1:] < 0.5, np.diff(below), -np.diff(above)), 0)


def mass_errors(pair: Pair, nodes: Array) -> Array:
    """How far the quadrature of each cell is from the laws' own distribution functions."""
    return np.asarray(
        np.maximum(
            *(
                np.abs(np.exp(log_masses(law, nodes)) - exact_masses(law, nodes))
                for law in (pair.p, pair.q)
            )
        )
    )


def resolved(pair: Pair, nodes: Array, error: float = 1e-12) -> Array:
    """Halve the cells that hide a jump, a kink or a peak of a density."""
    for _ in range(40):
        finer = split(nodes, np.where(mass_errors(pair, nodes) > error, 2, 1))
        if len(finer) == len(nodes) or len(finer) > 20_000:
            break
        nodes = finer
    return nodes


def split(nodes: Array, counts: NDArray[np.int64]) -> Array:
    """Cut each cell into its count of equal parts, as far as rounding allows."""
    width = np.diff(nodes)
    room = width / (_FINEST * np.maximum(np.abs(nodes[1:]), np.abs(nodes[:-1])) + 1e-300)
    counts = np.maximum(np.minimum(counts, room), 1).astype(np.int64)
    cell, place = ragged(counts)
    return np.append(nodes[cell] + width[cell] * (place / counts[cell]), nodes[-1])


def ragged(counts: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The pairs (i, k) with k < counts[i].

    >>> [row.tolist() for row in ragged(np.array([2, 0, 1]))]
    [[0, 0, 2], [0, 1, 0]]
    """
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]


def pieces(low: Array, high: Array, cuts: Array) -> tuple[NDArray[np.int64], Array, Array]:
    """Divide each interval at the sorted `cuts`: the owner and the two ends of every piece."""
    first = np.searchsorted(cuts, low, side="right")
    inner = np.searchsorted(cuts, high, side="left") - first
    owner, place = ragged(np.where(high > low, inner + 1, 0))
    padded = np.concatenate([[-np.inf], cuts, [np.inf]])
    start = first[owner] + place
    return owner, np.maximum(padded[start], low[owner]), np.minimum(padded[start + 1], high[owner])
