"""The tail of a density that is given as a SymPy expression."""

from dataclasses import dataclass

import sympy as sp

from divcheck import tails
from divcheck.laws.expressions.deriving import derived_tail, prepared
from divcheck.symbolic import profiles
from divcheck.symbolic.symbols import Expr


@dataclass(frozen=True)
class DerivedTail:
    """`tail` goes to `finiteness`. It is `tails.Unknown()` if it could not be derived.

    `exponent` is the density exponent beta: that of the heavier side on the line, infinite for a
    tail lighter than any power, and None if it is not known or no single one exists.
    """

    tail: tails.Tail
    exponent: Expr | None

    def __str__(self) -> str:
        if self.tail == tails.Unknown():
            return "The tail could not be derived. Declaring parameters positive may help."
        power = self.exponent not in (None, sp.oo)
        return str(self.tail) + (f" (β = {self.exponent})" if power else "")


def _exponent(tail: tails.Tail, d: int) -> Expr | None:
    index = profiles.index(tail)
    if isinstance(tail, tails.Product) or index.low != index.high:
        return None
    return index.low + d


def tail_of_density(density: Expr, *coordinates: Expr) -> DerivedTail:
    """Derive the tail of a `density`, which need not be normalised, in the given `coordinates`.

    It handles densities on the line, and isotropic, elliptical, Pareto and product densities in
    R^d. A coordinate that is declared positive or negative has no mass on its other side.

    >>> x, y = sp.symbols("x y")
    >>> print(tail_of_density((1 + x**2 + y**2) ** sp.Rational(-3, 2), x, y))
    power tail with index 1 (β = 3)
    """
    tail = derived_tail(*prepared(density, coordinates))
    return DerivedTail(tail, _exponent(tail, len(coordinates)))
