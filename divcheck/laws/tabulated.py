"""Laws on the line that are known by their density alone."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from divcheck.core.samples import Array
from divcheck.laws.base import LineLaw, elementwise
from divcheck.laws.numerics.table import Table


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
        table = Table(self.logpdf, self.support(), self.landmarks(), self.spread())
        mass = np.exp(table.log_total) + sum((self.atoms() or {}).values())
        if not abs(mass - 1) < 1e-6:
            raise ValueError(
                f"The density of {self} integrates to {mass:.7g}, not 1: it is too rough, too "
                "narrow or too heavy-tailed to be tabulated in float64."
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
