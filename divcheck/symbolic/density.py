"""The tail of a density that is given as a SymPy expression."""

from dataclasses import dataclass

import sympy as sp
from sympy.calculus.util import continuous_domain

from divcheck import tails
from divcheck.symbolic import profiles
from divcheck.symbolic.symbols import Expr

_r = sp.Dummy("r", positive=True)
_INFINITE_MASS = (
    "This is not a density: it decays no faster than |x|^-{d}, so its mass is infinite. "
    "If it lives on part of the space, say so with a Piecewise."
)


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


def _limit(expression: Expr) -> Expr:
    """The limit as r grows, or NaN if SymPy cannot find one."""
    try:
        value = sp.limit(expression, _r, sp.oo)
    except (NotImplementedError, TypeError, ValueError, sp.PoleError):
        return sp.nan
    return sp.nan if value.has(sp.Limit, sp.AccumBounds, _r) else value


def _last_branch(*branches: Expr) -> Expr:
    """The branch of a Piecewise that holds for all large r."""
    for value, condition in branches:
        if condition.free_symbols - {_r} or condition.has(sp.sin, sp.cos, sp.tan, sp.floor, sp.Mod):
            break
        if (where := condition.as_set()) is sp.UniversalSet or (where and where.sup is sp.oo):
            return value
    return sp.nan


def _far_out(profile: Expr) -> Expr:
    """The profile for large r, without factors that oscillate between positive constants."""
    stepped = profile.rewrite([sp.Heaviside, sp.Min, sp.Max], sp.Piecewise)
    smooth = stepped.replace(sp.Piecewise, _last_branch)
    waves = dict.fromkeys(smooth.atoms(sp.sin, sp.cos), sp.AccumBounds(-1, 1))

    def settled(factor: Expr) -> Expr:
        if not factor.has(*waves):
            return factor
        span = factor.xreplace(waves)
        bounded = isinstance(span, sp.AccumBounds) and span.min.is_positive and span.max.is_finite
        return sp.S.One if bounded else sp.nan

    return sp.Mul(*map(settled, sp.Mul.make_args(smooth)))


def _lighter_than_power(decay: Expr) -> tails.Radial:
    if _limit(decay / sp.log(_r) ** 2).is_positive:
        return tails.Lognormal()
    shape = _limit(sp.log(decay) / sp.log(_r))
    if shape.is_positive and _limit(decay / _r**shape).is_positive:
        return tails.Light(shape)
    return tails.Unknown()


def _radial_tail(profile: Expr, d: int) -> tails.Radial:
    """Guess each exponent from a limit, and accept it only if what is left tends to a constant."""
    profile = _far_out(profile)
    if profile.has(sp.nan) or profile.is_zero:
        return tails.Bounded() if profile.is_zero else tails.Unknown()
    decay = -sp.expand_log(sp.log(profile))
    beta = _limit(decay / sp.log(_r))
    if beta is sp.oo:
        return _lighter_than_power(decay)
    if (beta - d).is_extended_negative:
        raise ValueError(_INFINITE_MASS.format(d=d))
    if not beta.is_real:
        return tails.Unknown()
    log_power = _limit((decay - beta * sp.log(_r)) / sp.log(sp.log(_r)))
    if (beta - d).is_zero and (log_power - 1).is_extended_negative:
        raise ValueError(_INFINITE_MASS.format(d=d))
    if not log_power.is_real or (beta - d).is_zero:
        return tails.Unknown()
    rest = _limit(decay - beta * sp.log(_r) - log_power * sp.log(sp.log(_r)))
    return tails.Power(sp.expand(beta - d), log_power) if rest.is_real else tails.Unknown()


def _on_line(density: Expr, x: Expr) -> tails.Radial | tails.Sides:
    left, right = (_radial_tail(density.subs(x, sign * _r), 1) for sign in (-1, 1))
    return left if left == right else tails.Sides(left, right)


def _isotropic(density: Expr, xs: list[Expr]) -> tails.Tail | None:
    """Put x_1 = ±sqrt(r^2 - the other squares), and see whether only r is left."""
    root = sp.sqrt(_r**2 - sum(x**2 for x in xs[1:]))
    halves = {sp.simplify(density.subs(xs[0], sign * root)) for sign in (-1, 1)}
    profile = halves.pop()
    return None if halves or profile.has(*xs) else _radial_tail(profile, len(xs))


def _grows_like_square(expression: Expr, xs: list[Expr]) -> bool:
    polynomial = expression.as_poly(*xs)
    if polynomial is None or polynomial.total_degree() != 2:
        return False
    return bool(sp.hessian(expression, xs).is_positive_definite)


def _elliptical(density: Expr, xs: list[Expr]) -> tails.Tail | None:
    """A power, or the exponential, of a definite quadratic, as for t and normal laws."""
    varying = sp.powsimp(density).as_independent(*xs, as_Add=False)[1]
    base, power = varying.as_base_exp()
    if base is sp.E:
        return tails.GAUSSIAN if _grows_like_square(-power, xs) else None
    if not power.has(*xs) and _grows_like_square(base, xs):
        return _radial_tail(_r ** (2 * power), len(xs))
    return None


def _product(density: Expr, xs: list[Expr]) -> tails.Tail | None:
    factors = sp.separatevars(density, symbols=xs, dict=True)
    if factors is None:
        return None
    regular = all(
        not factors[x].has(sp.Piecewise, sp.Heaviside)
        and factors[x].is_positive
        and continuous_domain(factors[x], x, sp.Reals) == sp.Reals
        for x in xs
    )
    return tails.Product(tuple(_on_line(factors[x], x) for x in xs), bool(regular))


def _exponent(tail: tails.Tail, d: int) -> Expr | None:
    index = profiles.index(tail)
    if isinstance(tail, tails.Product) or index.low != index.high:
        return None
    return index.low + d


def tail_of_density(density: Expr, *coordinates: Expr) -> DerivedTail:
    """Derive the tail of a density, which need not be normalised, in the given coordinates.

    It handles densities on the line, and isotropic, elliptical and product densities in R^d.

    >>> x, y = sp.symbols("x y")
    >>> print(tail_of_density((1 + x**2 + y**2) ** sp.Rational(-3, 2), x, y))
    power tail with index 1 (β = 3)
    """
    if not isinstance(density, sp.Expr):
        raise ValueError(f"density must be a SymPy expression, got {type(density).__name__}.")
    distinct = {x for x in coordinates if isinstance(x, sp.Symbol)}
    if not coordinates or len(distinct) < len(coordinates):
        raise ValueError("Name each coordinate once, as in tail_of_density(f, x, y).")
    xs = [sp.Dummy(x.name, real=True) for x in coordinates]
    exact = {value: profiles.number(value) for value in density.atoms(sp.Float)}
    density = density.xreplace(exact).xreplace(dict(zip(coordinates, xs, strict=True)))
    if len(xs) == 1:
        tail: tails.Tail = _on_line(density, xs[0])
    else:
        attempts = (derive(density, xs) for derive in (_elliptical, _isotropic, _product))
        tail = next(filter(None, attempts), tails.Unknown())
    return DerivedTail(tail, _exponent(tail, len(xs)))
