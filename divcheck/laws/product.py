"""Laws with independent coordinates."""

import math
from typing import Any

import numpy as np

from divcheck import tails
from divcheck.core.samples import Array
from divcheck.laws.base import on_line
from divcheck.laws.composite import Composite
from divcheck.laws.wrapped import as_law


class Product(Composite):
    """The `factors` as independent coordinates: `Product(StudentT(nu=1), scipy.stats.norm())`."""

    def __init__(self, *factors: Any) -> None:
        given = (
            factors[0] if len(factors) == 1 and isinstance(factors[0], list | tuple) else factors
        )
        self.factors = self.parts = tuple(map(as_law, given))
        self.d = len(self.parts)
        if self.d < 2 or any(law.d != 1 for law in self.parts):
            raise ValueError(f"A product needs two or more laws on the line, got {self.parts}.")
        self._record("Product", *self.parts)

    @property
    def tail(self) -> tails.Product:
        line = ((-math.inf, math.inf),)
        everywhere = self.regular and all(on_line(f) and f.intervals() == line for f in self.parts)
        return tails.Product(
            tuple(tails.joined(*tails.sides(f.tail)) for f in self.parts), everywhere
        )

    @property
    def regular(self) -> bool:
        return all(law.regular for law in self.parts)

    @property
    def has_density(self) -> bool:
        return all(law.has_density for law in self.parts)

    def log_density(self, points: Array) -> Array:
        return np.asarray(sum(f.log_density(points[:, [i]]) for i, f in enumerate(self.parts)))

    def _combined(self, *points: Array) -> Array:
        return np.hstack(points)
