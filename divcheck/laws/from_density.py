"""A law from a SymPy density."""

from functools import cached_property
from typing import Any

import numpy as np

from divcheck import tails
from divcheck.core.samples import Array
from divcheck.laws.composite import Built
from divcheck.laws.custom import Unnormalised
from divcheck.laws.declared import declared_tail, fitted_tail


class FromDensity(Built):
    """The law whose density is in proportion to `expression`, in the SymPy `coordinates`.

    Its tail is derived as by `tail_of_density`; declare a `tail` where that fails. On the line,
    and with no other symbols, it has everything that a law can have. Otherwise it has its tail.

    >>> import sympy
    >>> x = sympy.Symbol("x", positive=True)
    >>> round(float(FromDensity((1 + x) ** -3, x).sf(9)), 9)
    0.01
    """

    def __init__(self, expression: Any, *coordinates: Any, tail: Any = None) -> None:
        from divcheck.laws.expressions.deriving import derived_tail, prepared

        self._expression, self._xs, self._signs = prepared(expression, coordinates)
        self.d, self._is_declared = len(coordinates), tail is not None
        if self._is_declared:
            self._tail = declared_tail(tail, self.d)
        else:
            self._tail = derived_tail(self._expression, self._xs, self._signs)
        self._record("FromDensity", expression, *coordinates, tail=self._tail)
        if self.d == 1 and self._expression.free_symbols <= set(self._xs):
            self._narrow(_LineDensity)

    @property
    def tail(self) -> tails.Tail:
        return self._tail

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        raise ValueError(
            f"{self} has a tail but no sampler: that needs one coordinate and no other symbols. "
            "Use laws.Custom with a sample function and this law's tail."
        )


class _LineDensity(FromDensity, Unnormalised):
    _draw = Unnormalised._draw

    def _formula(self, x: Array) -> Array:
        from divcheck.laws.expressions.evaluating import log_function

        return log_function(self._expression, self._xs[0], self._signs[0])(x)

    def _hints(self) -> Array:
        from divcheck.laws.expressions.evaluating import rough_points

        return np.array(rough_points(self._expression, self._xs[0]))

    @cached_property
    def tail(self) -> tails.Radial | tails.Sides:
        if not self._is_declared:
            return tails.joined(*tails.sides(self._tail))
        middle = float(self._quartiles[1])
        return fitted_tail(self._tail, self._formula, self.support(), middle, self.spread())
