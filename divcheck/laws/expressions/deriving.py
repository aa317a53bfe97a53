"""The tail of a density that is given as a SymPy expression."""

import sympy as sp
from sympy.calculus.util import continuous_domain

from divcheck import tails
from divcheck.laws import algebra
from divcheck.laws.expressions.leading import Expr, UndecidedError, growth, leading, sign
from divcheck.laws.expressions.leading import r as _r

_INFINITE_MASS = (
    "This is not a density: it decays no faster than |x|^-{d}, so its mass is infinite. "
    "If it lives on part of the space, say so with a Piecewise."
)


def _limit(expression: Expr) -> Expr:
    """The limit as r grows, or NaN if SymPy cannot find one."""
    try:
        value = sp.limit(expression, _r, sp.oo)
    except (NotImplementedError, TypeError, ValueError, sp.PoleError):
        return sp.nan
    return sp.nan if value.has(sp.Limit, sp.AccumBounds, _r) else value


def _eventually(condition: Expr) -> bool:
    """Whether a condition holds for all large r, or else fails for all of them."""
    if isinstance(condition, sp.And | sp.Or):
        return (all if isinstance(condition, sp.And) else any)(map(_eventually, condition.args))
    if isinstance(condition, sp.Rel):
        return bool(condition.func(sign(leading(condition.lhs - condition.rhs).factor), 0))
    if condition in (sp.true, sp.false):
        return bool(condition)
    raise UndecidedError


def _last_branch(*branches: Expr) -> Expr:
    """The branch of a Piecewise that holds for all large r."""
    try:
        return next((value for value, condition in branches if _eventually(condition)), sp.nan)
    except UndecidedError:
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


def _power(beta: Expr, log_power: Expr, d: int) -> tails.Radial:
    critical = (beta - d).is_zero
    if (beta - d).is_extended_negative or (critical and (log_power - 1).is_extended_nonpositive):
        raise ValueError(_INFINITE_MASS.format(d=d))
    return tails.Unknown() if critical else tails.Power(sp.expand(beta - d), log_power)


def _by_limits(profile: Expr, d: int) -> tails.Radial:
    """Guess each exponent from a limit, and accept it only if what is left tends to a constant."""
    decay = -sp.expand_log(sp.log(profile))
    beta = _limit(decay / sp.log(_r))
    if beta is sp.oo:
        return _lighter_than_power(decay)
    if (beta - d).is_extended_negative:
        raise ValueError(_INFINITE_MASS.format(d=d))
    if not beta.is_real:
        return tails.Unknown()
    log_power = _limit((decay - beta * sp.log(_r)) / sp.log(sp.log(_r)))
    if not log_power.is_real:
        return tails.Unknown()
    rest = _limit(decay - beta * sp.log(_r) - log_power * sp.log(sp.log(_r)))
    return _power(beta, log_power, d) if rest.is_real else tails.Unknown()


def _by_structure(profile: Expr, d: int) -> tails.Radial:
    term = leading(profile)
    if term.factor.is_negative:
        raise ValueError(
            "This is not a density: far out it is negative. Declare a coordinate positive, or use "
            "a Piecewise, if it lives on part of the space."
        )
    if term.rest == 0:
        return _power(-term.power, -term.logs, d)
    if growth(term) > 0:
        raise ValueError(_INFINITE_MASS.format(d=d))
    decay = leading(term.rest)
    if decay.rest != 0:
        return tails.Steep() if sign(leading(decay.rest).power) > 0 else tails.Unknown()
    if decay.logs == 0:
        return tails.Light(decay.power)
    return tails.Lognormal() if (decay.power, decay.logs) == (0, 2) else tails.Unknown()


def _radial_tail(profile: Expr, d: int) -> tails.Radial:
    profile = _far_out(profile)
    if profile.has(sp.nan, sp.I) or profile.is_zero:
        return tails.Bounded() if profile.is_zero else tails.Unknown()
    try:
        return _by_structure(profile.replace(sp.erf, lambda z: 1 - sp.erfc(z)), d)
    except UndecidedError:
        # With parameters, a limit can take minutes, and assumes values that suit it.
        return tails.Unknown() if profile.free_symbols - {_r} else _by_limits(profile, d)


def _refuse_poles(density: Expr, x: Expr, side: int) -> None:
    """A rational function with a real pole is meant for part of the line only."""
    if density.free_symbols == {x} and density.is_rational_function(x):
        below = sp.Poly(sp.denom(sp.cancel(density)), x)
        if (below.domain.is_ZZ or below.domain.is_QQ) and below.count_roots(
            *{1: (0, None), -1: (None, 0)}.get(side, ())
        ):
            raise ValueError(
                "This is not a density: at a pole its mass is infinite. Declare the coordinate "
                "positive, or use a Piecewise, if it lives on part of the line."
            )


def _on_line(density: Expr, x: Expr, side: int) -> tails.Radial | tails.Sides:
    """`side` is the sign that x is confined to, or 0."""
    left, right = (
        tails.Bounded() if side == -k else _radial_tail(density.subs(x, k * _r), 1) for k in (-1, 1)
    )
    return tails.joined(left, right)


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


def _product(density: Expr, xs: list[Expr], signs: list[int]) -> tails.Tail | None:
    factors = sp.separatevars(density, symbols=xs, dict=True)
    if factors is None:
        return None
    regular = not any(signs) and all(
        not factors[x].has(sp.Piecewise, sp.Heaviside)
        and factors[x].is_positive
        and continuous_domain(factors[x], x, sp.Reals) == sp.Reals
        for x in xs
    )
    lines = tuple(_on_line(factors[x], x, side) for x, side in zip(xs, signs, strict=True))
    return tails.Product(lines, bool(regular))


def _orthant(density: Expr, xs: list[Expr], signs: list[int]) -> tails.Tail | None:
    """A power of a polynomial in the |x_i| whose top terms are positive, as for Pareto laws."""
    sizes = [sp.Dummy(positive=True) for _ in xs]
    for x, size, side in zip(xs, sizes, signs, strict=True):
        density = density.subs(x, side * size) if side else density.subs(abs(x), size)
    base, power = density.as_independent(*sizes, *xs, as_Add=False)[1].as_base_exp()
    polynomial = None if base.has(*xs) or power.has(*xs, *sizes) else base.as_poly(*sizes)
    if polynomial is None or not (degree := polynomial.total_degree()):
        return None
    top = [factor for powers, factor in polynomial.terms() if sum(powers) == degree]
    top += [polynomial.coeff_monomial(size**degree) for size in sizes]
    return (
        _radial_tail(_r ** (degree * power), len(xs)) if all(c.is_positive for c in top) else None
    )


def _peeled(density: Expr, xs: list[Expr], signs: list[int]) -> tuple[Expr, list[int]]:
    """Take off a Piecewise that confines coordinates to half-lines, which a shift starts at 0."""
    folded = sp.piecewise_fold(density) if density.has(sp.Piecewise) else density
    if not (isinstance(folded, sp.Piecewise) and folded.args[1:] == ((0, True),)):
        return density, signs
    value, condition = folded.args[0]
    confined = list(signs)
    for relation in sp.And.make_args(condition):
        if not isinstance(relation, sp.Ge | sp.Gt | sp.Le | sp.Lt):
            return density, signs
        side, x, start = (
            (1, relation.gts, relation.lts)
            if relation.gts in xs
            else (-1, relation.lts, relation.gts)
        )
        if (
            x not in xs
            or start.has(*xs)
            or confined[xs.index(x)] == -side
            or (confined[xs.index(x)] and not signs[xs.index(x)])
        ):
            return density, signs
        confined[xs.index(x)], value = side, value.subs(x, x + start)
    return value, confined


def _in_space(density: Expr, xs: list[Expr], signs: list[int]) -> tails.Tail:
    density, signs = _peeled(density, xs, signs)
    if any(signs) and (product := _product(density, xs, signs)):
        return product
    radial = _elliptical(density, xs) or _orthant(density, xs, signs) or _isotropic(density, xs)
    if radial is None:
        return _product(density, xs, signs) or tails.Unknown()
    if not any(signs):
        return radial
    plain = isinstance(radial, tails.Power) and radial.log_power == 0
    return tails.Cone(vars(radial)["index"], tuple(signs)) if plain else algebra.embedded(radial)


def prepared(density: Expr, coordinates: tuple[Expr, ...]) -> tuple[Expr, list[Expr], list[int]]:
    """`density` with exact numbers and real `coordinates`, and the sign each was confined to."""
    if not isinstance(density, sp.Expr):
        raise ValueError(f"density must be a SymPy expression, got {type(density).__name__}.")
    distinct = {x for x in coordinates if isinstance(x, sp.Symbol)}
    if not coordinates or len(distinct) < len(coordinates):
        raise ValueError("Name each coordinate once, as a symbol, after the density.")
    if any(x.is_integer or x.is_real is False for x in coordinates):
        raise ValueError("A density needs real coordinates, not integer or imaginary ones.")
    xs = [sp.Dummy(x.name, real=True) for x in coordinates]
    exact = {value: sp.sympify(tails.exact(value)) for value in density.atoms(sp.Float)}
    signs = [1 if x.is_nonnegative else -1 if x.is_nonpositive else 0 for x in coordinates]
    return density.xreplace(exact).xreplace(dict(zip(coordinates, xs, strict=True))), xs, signs


def derived_tail(density: Expr, xs: list[Expr], signs: list[int]) -> tails.Tail:
    """The tail of a `density` in the coordinates `xs` with these `signs`, all from `prepared`."""
    if len(xs) > 1:
        return _in_space(density, xs, signs)
    _refuse_poles(density, xs[0], signs[0])
    return _on_line(density, xs[0], signs[0])
