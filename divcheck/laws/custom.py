"""Laws from the user's own sampler or log-density."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from divcheck import tails
from divcheck.core.arguments import whole
from divcheck.core.samples import Array
from divcheck.laws.base import Interval, elementwise, least_where
from divcheck.laws.composite import Built
from divcheck.laws.declared import declared_tail, fitted_tail
from divcheck.laws.numerics.continuation import Continued
from divcheck.laws.numerics.table import Table, finite_logs
from divcheck.laws.tabulated import Tabulated


class Unnormalised(Tabulated):
    """A law on the line from a formula that is its log-density up to a constant."""

    @abstractmethod
    def _formula(self, x: Array) -> Array: ...

    @abstractmethod
    def _hints(self) -> Array:
        """Points at which to start looking for the mass."""

    @cached_property
    def _survey(self) -> Table:
        return Table(self._formula, (-math.inf, math.inf), self._hints(), 1.0)

    @cached_property
    def _quartiles(self) -> Array:
        levels = np.array([0.25, 0.5, 0.75])
        with np.errstate(all="ignore"):
            return self._survey.quantile(levels, 1 - levels)

    def spread(self) -> float:
        return float(np.ptp(self._quartiles))

    def landmarks(self) -> Array:
        points = np.clip([*self._hints(), self._quartiles[1], *self.support()], *self.support())
        return np.unique(points[np.isfinite(points)])

    def support(self) -> Interval:
        return self._support

    @cached_property
    def _support(self) -> Interval:
        with np.errstate(all="ignore"):
            return self._end(-1), self._end(1)

    def _end(self, sign: int) -> float:
        """Where the formula ends on one side. Underflow and overflow are not an end."""

        def logs(x: Array) -> Array:
            return finite_logs(self._formula(sign * x)) - self._survey.log_total

        inner = sign * self._survey.nodes[::sign]
        points = np.append(inner, inner[-1] + self.spread() * np.exp2(np.arange(900)))
        last = int(np.flatnonzero(logs(points) > -np.inf)[-1])
        if abs(points[last]) > 1e100 or last == len(points) - 1:
            return sign * math.inf
        end = least_where(lambda x: logs(x) == -np.inf, points[[last]], points[[last + 1]])
        inside = np.nextafter(end, -np.inf)
        if abs(end[0]) < 1e-100 * self.spread():
            return 0.0
        level = float(logs(inside)[0]) + self._survey.log_total
        return (
            sign * math.inf
            if -750 < level < -700 or level < -1e300
            else sign * float(f"{end[0]:.15g}")
        )

    @cached_property
    def _density(self) -> Continued:
        with np.errstate(all="ignore"):
            return Continued(self._formula, self.tail, float(self._quartiles[1]), self.spread())

    @cached_property
    def _table(self) -> Table:
        return Table(self._density, self.support(), self.landmarks(), self.spread())

    def reach(self) -> Interval:
        return self._density.reach

    @elementwise
    def logpdf(self, x: Array) -> Array:
        return finite_logs(self._density(x)) - self._table.log_total


class Custom(Built):
    """A law in `d` dimensions from your own functions, called `name` where it is printed.

    `sample`(n, rng) returns n points, and `logpdf` takes (n, d) points. On the line
    `logpdf` is enough and need not be normalised; in more dimensions it must be. `tail` is a
    description or its text, and is unknown if left out.

    >>> law = Custom(d=2, sample=lambda n, rng: rng.random((n, 2)), tail="bounded", name="square")
    >>> law, law.sample(5, rng=0).shape
    (Custom(name='square', d=2, tail='bounded support'), (5, 2))
    """

    def __init__(
        self,
        *,
        d: int = 1,
        sample: Callable[[int, np.random.Generator], Any] | None = None,
        logpdf: Callable[[Array], Any] | None = None,
        tail: Any = None,
        name: str = "custom",
    ) -> None:
        functions = [function for function in (sample, logpdf) if function is not None]
        if not functions or not all(map(callable, functions)):
            raise ValueError("Give a function as sample, as logpdf, or both.")
        self.d, self.name, self._sample, self._logpdf = whole(d, "d"), str(name), sample, logpdf
        self._tail = declared_tail(tail, self.d)
        self._record("Custom", sample, logpdf, self.d, self._tail, self.name)
        if self.d == 1 and logpdf is not None:
            self._narrow(_LineCustom)

    def __repr__(self) -> str:
        return f"Custom(name={self.name!r}, d={self.d}, tail={str(self._tail)!r})"

    @property
    def tail(self) -> tails.Tail:
        return self._tail

    @property
    def has_density(self) -> bool:
        return self._logpdf is not None

    def _given_logs(self, points: Array) -> Array:
        if self._logpdf is None:
            raise ValueError(f"{self} has no known density: give it a logpdf.")
        with np.errstate(all="ignore"):
            logs = np.asarray(self._logpdf(points), dtype=float)
        if logs.size != len(points):
            raise ValueError(
                f"logpdf must return one number for each of {len(points)} points, got {logs.shape}."
            )
        return logs.reshape(-1)

    def log_density(self, points: Array) -> Array:
        return self._given_logs(points)

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        if self._sample is None:
            raise ValueError(
                f"{self} cannot be sampled: beyond the line, give it a sample function."
            )
        points = np.asarray(self._sample(n, rng), dtype=float)
        if points.shape != (n, self.d) and (points.shape, self.d) != ((n,), 1):
            raise ValueError(f"sample must return the shape ({n}, {self.d}), got {points.shape}.")
        if np.isnan(points).any():
            raise ValueError(f"The sample function of {self} returned NaN.")
        return points


class _LineCustom(Custom, Unnormalised):
    log_density = Unnormalised.log_density

    def _formula(self, x: Array) -> Array:
        return self._given_logs(x.reshape(-1, 1)).reshape(x.shape) if x.size else x

    def _hints(self) -> Array:
        if self._sample is None:
            return np.zeros(1)
        return np.append(np.quantile(self.sample(256, rng=0), [0.1, 0.5, 0.9]), 0.0)

    @cached_property
    def tail(self) -> tails.Radial | tails.Sides:
        middle = float(self._quartiles[1])
        return fitted_tail(self._tail, self._formula, self.support(), middle, self.spread())

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        return (Custom if self._sample else Unnormalised)._draw(self, n, rng)
