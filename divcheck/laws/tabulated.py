"""Laws on the line that are known by their density alone."""

import math
from abc import abstractmethod
from functools import cached_property

from divcheck.core.samples import Array
from divcheck.laws.base import LineLaw, elementwise
from divcheck.laws.numerics.table import LogDensity, Table


class Tabulated(LineLaw):
    """Its distribution functions and quantiles come from a table that is built on first use."""

    @abstractmethod
    def support(self) -> tuple[float, float]: ...

    @abstractmethod
    def landmarks(self) -> Array: ...

    @abstractmethod
    def spread(self) -> float: ...

    @cached_property
    def _table(self) -> Table:
        return self._checked_table(self.logpdf, 1.0)

    def _checked_table(self, logpdf: LogDensity, mass: float) -> Table:
        table = Table(logpdf, self.support(), self.landmarks(), self.spread())
        if not abs(table.log_total - math.log(mass)) < 1e-6:
            raise ValueError(
                f"The density of {self} has a mass of {math.exp(min(table.log_total, 700)):.7g}, "
                f"not {mass:.7g}: it is not normalised, or too rough, narrow or heavy-tailed to "
                "be tabulated in float64."
            )
        return table

    @elementwise
    def cdf(self, x: Array) -> Array:
        return self._table.mass(x, 0)

    @elementwise
    def sf(self, x: Array) -> Array:
        return self._table.mass(x, 1)

    def _inverted(self, below: Array, above: Array) -> Array:
        return self._table.quantile(below, above)
