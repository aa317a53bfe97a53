"""Sums and products of independent variables."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np

from divcheck import tails
from divcheck.core.samples import Array
from divcheck.laws import algebra
from divcheck.laws.base import (
    Interval,
    IsotropicLaw,
    Law,
    LineLaw,
    elementwise,
    gathered,
    listed,
    merged,
    on_line,
)
from divcheck.laws.composite import Composite, same_dimension
from divcheck.laws.mixing import heaviest_sides, slowest_decay
from divcheck.laws.numerics.interpolant import Interpolant
from divcheck.laws.numerics.rays import convolved
from divcheck.laws.numerics.table import LogDensity, Table, finite_logs
from divcheck.laws.tabulated import Tabulated
from divcheck.laws.wrapped import as_law

_MOST_MARKS, _MOST_PIECES = 12, 60
_BATCH = 128


def _atoms(law: LineLaw) -> dict[float, float]:
    return law.atoms() or {}


def _are_convolvable(laws: tuple[Law, ...]) -> bool:
    return all(
        listed(law) and len(law.intervals()) + len(_atoms(law)) <= _MOST_PIECES for law in laws
    )


def _smooth_mass(law: LineLaw) -> float:
    """The mass beside the atoms, with rounding taken for none."""
    mass = 1 - math.fsum(_atoms(law).values())
    return mass if mass > 1e-12 else 0.0


def _atom_mass(atoms: dict[float, float], x: Array, k: int) -> Array:
    masses = np.array(list(atoms.values()))
    sums = np.append(np.cumsum(masses[::-1])[::-1], 0) if k else np.append(0, np.cumsum(masses))
    return np.asarray(sums[np.searchsorted(list(atoms), x, side="right")])


class _Arithmetic(Composite, Tabulated):
    """On the line. The two densities are convolved, and each atom adds a copy of the other law."""

    parts: tuple[LineLaw, LineLaw]

    @abstractmethod
    def _of_densities(self, x: Array) -> Array:
        """ln of the density that the two densities give."""

    @abstractmethod
    def _undone(self, atom: float, x: Array) -> tuple[Array, float]:
        """The value that `atom` takes to x, and the slope of that map."""

    @property
    def _size(self) -> float:
        """The size of the numbers that are added to a point, which limits its precision."""
        return 0.0

    def _outer(self, first: Any, second: Any) -> Array:
        with np.errstate(all="ignore"):
            results = self._combined(np.reshape(first, (-1, 1)), np.ravel(second))
        return np.where(np.isnan(results), 0.0, results)  # Zero times an infinite end.

    def intervals(self) -> tuple[Interval, ...]:
        corners = (self._outer(*pair) for pair in product(*(law.intervals() for law in self.parts)))
        return merged((ends.min(), ends.max()) for ends in corners)

    def support(self) -> Interval:
        return self.intervals()[0][0], self.intervals()[-1][1]

    def landmarks(self) -> Array:
        points = np.append(self._outer(*(law.landmarks() for law in self.parts)), self.support())
        points = np.unique(points[np.isfinite(points)])
        # Sums that differ by rounding alone are one landmark.
        return np.asarray(points[np.append(True, np.diff(points) > 1e-12 * np.abs(points[1:]))])

    def reach(self) -> Interval:
        limited = [(np.abs(law.reach()) < 1e100).any() for law in self.parts]
        if not any(limited):
            return -math.inf, math.inf
        far = (float(self.ppf(1e-280)), float(self.isf(1e-280)))
        open_ = [
            math.isinf(end) and not isinstance(side, tails.Power)
            for end, side in zip(self.support(), tails.sides(self.tail), strict=True)
        ]
        return far[0] if open_[0] else -math.inf, far[1] if open_[1] else math.inf

    def atoms(self) -> dict[float, float]:
        return self._atoms

    @cached_property
    def _atoms(self) -> dict[float, float]:
        pairs = product(*(_atoms(law).items() for law in self.parts))
        return gathered((self._outer(x, y).item(), m * w) for (x, m), (y, w) in pairs)

    @cached_property
    def _convolution(self) -> LogDensity | None:
        if not all(map(_smooth_mass, self.parts)):
            return None

        def batched(x: Array) -> Array:
            starts = range(0, len(x), _BATCH)
            return np.concatenate([self._of_densities(x[k : k + _BATCH]) for k in starts])

        marks = self.landmarks()
        if len(marks) > _MOST_MARKS:  # Refinement finds the rest.
            marks = marks[np.linspace(0, len(marks) - 1, _MOST_MARKS).round().astype(int)]
        return Interpolant(batched, self.tail, marks, self.spread(), size=self._size)

    @cached_property
    def _table(self) -> Table:
        assert self._convolution
        return self._checked_table(self._convolution, math.prod(map(_smooth_mass, self.parts)))

    def _copies(self, x: Array) -> Iterator[tuple[LineLaw, float, Array, float]]:
        """For each atom: the other law, the atom's mass, and what `_undone` gives."""
        for law, other in (self.parts, self.parts[::-1]):
            for atom, mass in _atoms(other).items() if _smooth_mass(law) else ():
                source, slope = self._undone(atom, x)
                if slope:
                    yield law, mass, source, slope

    @elementwise
    def logpdf(self, x: Array) -> Array:
        logs = self._convolution(x) if self._convolution else np.full(x.shape, -np.inf)
        for law, mass, source, slope in self._copies(x):
            logs = np.logaddexp(logs, finite_logs(law.logpdf(source)) + math.log(mass / abs(slope)))
        low, high = self.support()
        return np.where((x < low) | (x > high), -np.inf, logs)

    def _mass(self, x: Array, k: int) -> Array:
        """The mass up to x (k = 0) or beyond it (k = 1)."""
        total = _atom_mass(self._atoms, x, k)
        if self._convolution:
            total = total + math.prod(map(_smooth_mass, self.parts)) * self._table.mass(x, k)
        for law, mass, source, slope in self._copies(x):
            side = k ^ (slope < 0)
            smooth = (law.sf if side else law.cdf)(source) - _atom_mass(_atoms(law), source, side)
            total = total + mass * np.maximum(smooth, 0)
        return np.asarray(np.minimum(total, 1))

    @elementwise
    def cdf(self, x: Array) -> Array:
        return self._mass(x, 0)

    @elementwise
    def sf(self, x: Array) -> Array:
        return self._mass(x, 1)

    def _inverted(self, below: Array, above: Array) -> Array:
        smooth = all(law.has_density for law in self.parts)
        return (Tabulated if smooth else LineLaw)._inverted(self, below, above)


class Sum(Composite):
    """The sum of independent draws from `first` and `second`.

    >>> from divcheck.laws import Normal, StudentT
    >>> print(Sum(StudentT(nu=3), Normal()).tail)
    power tail with index 3
    """

    def __init__(self, first: Any, second: Any) -> None:
        self.parts = as_law(first), as_law(second)
        self.d = same_dimension("A sum", self.parts)
        self._record("Sum", *self.parts)
        if _are_convolvable(self.parts):
            self._narrow(_LineSum)

    @property
    def tail(self) -> tails.Radial | tails.Sides:
        if self.d == 1:
            return heaviest_sides(self.parts)
        return algebra.heaviest(law.tail for law in self.parts)

    def _combined(self, *points: Array) -> Array:
        return points[0] + points[1]


class _LineSum(Sum, _Arithmetic):
    parts: tuple[LineLaw, LineLaw]

    @property
    def regular(self) -> bool:
        line = ((-math.inf, math.inf),)
        return any(law.regular and law.intervals() == line for law in self.parts)

    def spread(self) -> float:
        return max(law.spread() for law in self.parts) or 1.0

    def exponential(self, side: int) -> tuple[Any, Any] | None:
        match sorted(slowest_decay(self.parts, side)):
            case [only]:
                return only
            case [(rate, j), (_, k)] if j > -1:
                return rate, j + k + 1
        return None

    def _of_densities(self, x: Array) -> Array:
        first, second = self.parts
        return convolved(first.logpdf, second.logpdf, self._marks, self.spread(), x)

    @cached_property
    def _marks(self) -> tuple[Array, Array]:
        return self.parts[0].landmarks(), self.parts[1].landmarks()

    @property
    def _size(self) -> float:
        return min(float(np.abs(marks).max()) for marks in self._marks)

    def _undone(self, atom: float, x: Array) -> tuple[Array, float]:
        return x - atom, 1.0


def _signs(law: Law) -> dict[int, tails.Radial]:
    """The tail of each sign that the law takes; without a support, of each that it may take."""
    pairs = dict(zip((-1, 1), tails.sides(law.tail), strict=True))
    return {
        k: tail for k, tail in pairs.items() if not on_line(law) or k * law.support()[k > 0] > 0
    }


def _takes(law: Law, sign: int) -> bool:
    """Is the law known to take this sign?"""
    tail = tails.sides(law.tail)[sign > 0]
    proved = isinstance(tail, tails.Power | tails.Lognormal | tails.Light)
    return on_line(law) or proved or algebra.survival(tail).high < math.inf


class Times(Composite):
    """The product of independent draws from `first` and `second`, of which one is on the line.

    >>> from divcheck.laws import Pareto
    >>> print(Times(Pareto(2), Pareto(2)).tail.right)
    power tail with index 2 and log power -1
    """

    def __init__(self, first: Any, second: Any) -> None:
        self.parts = as_law(first), as_law(second)
        least, self.d = sorted(law.d for law in self.parts)
        if least > 1:
            raise ValueError(
                f"One factor must be on the line, got dimensions {least} and {self.d}."
            )
        self._record("Times", *self.parts)
        if _are_convolvable(self.parts):
            self._narrow(_LineTimes)

    @property
    def tail(self) -> tails.Radial | tails.Sides:
        if self.d > 1:
            return self._scale_mixture(*sorted(self.parts, key=lambda law: law.d))
        first, second = self.parts
        terms: dict[int, list[tails.Radial]] = {-1: [], 1: []}
        for (j, a), (k, b) in product(_signs(first).items(), _signs(second).items()):
            tail = algebra.times(a, b)
            sure = _takes(first, j) and _takes(second, k)
            terms[j * k].append(tail if sure else algebra.contracted(tail))
        return tails.joined(algebra.heaviest(terms[-1]), algebra.heaviest(terms[1]))

    @staticmethod
    def _scale_mixture(factor: Law, vector: Law) -> tails.Radial:
        tail = algebra.times(algebra.heaviest(tails.sides(factor.tail)), vector.tail)
        nonzero = any(_takes(factor, k) for k in _signs(factor))
        if nonzero and isinstance(vector, IsotropicLaw) and vector.has_density and vector.loc == 0:
            return tail
        if nonzero and (vector.has_density or algebra.survival(vector.tail).high < math.inf):
            return algebra.embedded(tail)
        return algebra.contracted(tail)

    def _combined(self, *points: Array) -> Array:
        return points[0] * points[1]


def _of_logarithm(law: LineLaw, sign: int, s: Array) -> Array:
    """ln of the density of ln|X|, for the X of one sign."""
    return law.logpdf(sign * np.exp(s)) + s


class _LineTimes(Times, _Arithmetic):
    parts: tuple[LineLaw, LineLaw]

    def spread(self) -> float:
        return math.prod(float(np.abs(law.ppf([0.25, 0.75])).max()) or 1.0 for law in self.parts)

    def landmarks(self) -> Array:
        return np.union1d(super().landmarks(), np.clip(0.0, *self.support()))

    @cached_property
    def _atoms(self) -> dict[float, float]:
        first, second = self.parts
        zero = sum(
            _atoms(a).get(0.0, 0) * _smooth_mass(b) for a, b in ((first, second), (second, first))
        )
        return gathered([*super()._atoms.items(), (0.0, zero)])

    @cached_property
    def _halves(self) -> list[dict[int, tuple[LogDensity, Array]]]:
        """For each factor and sign, the log-density of ln|X| and its landmarks."""
        found = []
        for law in self.parts:
            halves: dict[int, tuple[LogDensity, Array]] = {}
            for sign in _signs(law):
                beyond, inverse = (law.sf, law.isf) if sign > 0 else (law.cdf, law.ppf)
                points = sign * np.append(law.landmarks(), inverse(beyond(0.0) / 2))
                halves[sign] = (
                    partial(_of_logarithm, law, sign),
                    np.log(np.unique(points[points > 0])),
                )
            found.append(halves)
        return found

    def _of_densities(self, x: Array) -> Array:
        logs, s = np.full(x.shape, -np.inf), np.log(np.abs(x))
        for (j, (f, a)), (k, (g, b)) in product(*(halves.items() for halves in self._halves)):
            if (chosen := j * k * x > 0).any():
                term = convolved(f, g, (a, b), 1.0, s[chosen]) - s[chosen]
                logs[chosen] = np.logaddexp(logs[chosen], term)
        return logs

    def _undone(self, atom: float, x: Array) -> tuple[Array, float]:
        return x / (atom or 1), atom
