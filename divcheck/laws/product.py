"""Laws with independent coordinates."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from divcheck import tails
from divcheck.core.samples import Array
from divcheck.laws.base import Law, LineLaw
from divcheck.laws.wrapped import as_law


@dataclass(frozen=True, init=False)
class Product(Law):
    """Independent coordinates: `Product(StudentT(nu=1), scipy.stats.norm())`."""

    factors: tuple[LineLaw, ...]

    def __init__(self, *factors: Any) -> None:
        listed = (
            factors[0] if len(factors) == 1 and isinstance(factors[0], list | tuple) else factors
        )
        laws = tuple(as_law(factor) for factor in listed)
        if len(laws) < 2 or not all(isinstance(law, LineLaw) and law.d == 1 for law in laws):
            raise ValueError(f"A product needs two or more laws on the line, got {laws}.")
        self._set(factors=laws, d=len(laws))

    def __repr__(self) -> str:
        return f"Product({', '.join(map(repr, self.factors))})"

    @property
    def tail(self) -> tails.Product:
        whole_line = all(law.intervals() == ((-math.inf, math.inf),) for law in self.factors)
        return tails.Product(tuple(law.tail for law in self.factors), self.regular and whole_line)

    @property
    def regular(self) -> bool:
        return all(law.regular for law in self.factors)

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        return np.hstack([law.sample(n, rng) for law in self.factors])
