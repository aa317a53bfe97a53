"""The logarithm of an expression, evaluated so that far tails neither underflow nor overflow."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import sympy as sp

from divcheck.core.samples import Array
from divcheck.laws.expressions.leading import Expr

_log_add = sp.Function("log_add")
_scaled_k = sp.Function("scaled_k")


def _logarithm(expression: Expr, x: Expr) -> Expr:
    """ln |expression|, with the logarithm pushed as far inwards as the signs allow."""
    match expression:
        case sp.Mul():
            return sp.Add(*(_logarithm(factor, x) for factor in expression.args))
        case sp.exp():
            return expression.args[0]
        case sp.Pow():
            return expression.exp * _logarithm(expression.base, x)
        case sp.Add() if expression.has(x) and all(t.is_nonnegative for t in expression.args):
            first, rest = expression.as_two_terms()
            return _log_add(_logarithm(first, x), _logarithm(rest, x))
        case sp.cosh():
            return _log_add(expression.args[0], -expression.args[0]) - sp.log(2)
        case sp.besselk():
            return sp.log(_scaled_k(*expression.args)) - expression.args[1]
    return sp.log(sp.Abs(expression, evaluate=False), evaluate=False)


def _compiled(expression: Expr, x: Expr) -> Callable[[Array], Array]:
    from scipy import special

    names = {"log_add": np.logaddexp, "scaled_k": special.kve}
    function = sp.lambdify(x, expression, [names, "scipy", "numpy"])
    return lambda points: np.broadcast_to(function(points), points.shape)


@lru_cache(maxsize=32)
def log_function(density: Expr, x: Expr, side: int) -> Callable[[Array], Array]:
    """ln of a `density` in `x`, which is -inf where x has not the sign `side`, if that is set."""
    folded = sp.piecewise_fold(density.rewrite(sp.Heaviside, sp.Piecewise))
    branches = folded.args if isinstance(folded, sp.Piecewise) else [(folded, sp.true)]
    size = sp.Dummy(positive=True)  # Each side by itself, so that the signs of terms are known.
    pieces = [
        (
            k,
            _compiled(condition, x),
            _compiled(value, x),
            _compiled(_logarithm(value.subs(x, k * size), size), size),
        )
        for k in ((side,) if side else (-1, 1))
        for value, condition in branches
    ]

    def logs(points: Array) -> Array:
        result, open_ = np.full(points.shape, -np.inf), np.ones(points.shape, dtype=bool)
        for k, holds, value, logarithm in pieces:
            chosen = open_ & (k * points >= 0) & holds(points).astype(bool)
            plain = value(points[chosen])
            if (np.real(plain) < -1e-12).any() or np.iscomplexobj(plain):
                raise ValueError(
                    f"This is not a density: {density} takes negative or complex values."
                )
            result[chosen], open_ = logarithm(np.abs(points[chosen])), open_ & ~chosen
        return result

    return logs


def rough_points(density: Expr, x: Expr) -> list[float]:
    """Where a linear part of `density` is 0 or a condition on `x` changes: jumps, poles, modes."""
    parts = [part.lhs - part.rhs for part in density.atoms(sp.Rel)] + list(density.atoms(sp.Add))
    lines = [line for part in parts if (line := part.as_poly(x)) and line.degree() == 1]
    return sorted({0.0, *(float(-line.nth(0) / line.nth(1)) for line in lines)})
