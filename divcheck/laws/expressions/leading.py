"""The leading term of an expression as r grows, read off its structure.

`sympy.limit` can run for minutes on symbolic exponents. This visits each part about once, and
gives up where leading terms cancel or the assumptions on the symbols do not order them.
"""

from functools import reduce
from typing import Any, NamedTuple

import sympy as sp

Expr = Any
r = sp.Dummy("r", positive=True)


class UndecidedError(Exception):
    """The structure does not give the leading term."""


class Term(NamedTuple):
    """factor * r^power * (ln r)^logs * exp(rest), where `rest` is 0 or outgrows ln r."""

    factor: Expr
    power: Expr = sp.S.Zero
    logs: Expr = sp.S.Zero
    rest: Expr = sp.S.Zero


def sign(value: Expr) -> int:
    value = sp.expand(value)
    for answer, known in ((0, value.is_zero), (1, value.is_positive), (-1, value.is_negative)):
        if known:
            return answer
    raise UndecidedError


def growth(term: Term) -> int:
    """1 if the term grows without bound, -1 if it vanishes, and 0 if it has a limit."""
    if term.rest != 0:
        return sign(leading(term.rest).factor)
    return sign(term.power) or sign(term.logs)


def _times(a: Term, b: Term) -> Term:
    exponent = _exp(a.rest + b.rest) if a.rest != 0 != b.rest else Term(1, rest=a.rest + b.rest)
    return Term(
        a.factor * b.factor * exponent.factor, a.power + b.power, a.logs + b.logs, exponent.rest
    )


def _raised(term: Term, k: Expr) -> Term:
    if not (k.is_integer or term.factor.is_positive):
        raise UndecidedError
    return Term(term.factor**k, term.power * k, term.logs * k, term.rest * k)


def _plus(a: Term, b: Term) -> Term:
    ratio = _times(a, _raised(b, sp.S.NegativeOne))
    plain = all(t.factor.is_positive and t.logs == 0 and t.rest == 0 for t in (a, b))
    if (
        plain
        and ratio.power.free_symbols
        and not (ratio.power.is_positive or ratio.power.is_negative)
    ):
        return Term(sp.Dummy(positive=True), sp.Max(a.power, b.power))
    if order := growth(ratio):
        return a if order > 0 else b
    total = b.factor * (1 + ratio.factor)
    if sp.expand(total).is_zero:
        raise UndecidedError
    return b._replace(factor=sp.expand(total))


def _exp(argument: Expr) -> Term:
    term, fast = Term(sp.S.One), []
    for part in sp.Add.make_args(sp.expand_mul(argument)):
        constant, varying = part.as_independent(r, as_Add=False)
        if isinstance(varying, sp.log):
            term = _times(term, _raised(leading(varying.args[0]), constant))
        elif part != 0 and (order := growth(lead := leading(part))) >= 0:
            if order == 0:
                term = term._replace(factor=term.factor * sp.exp(lead.factor))
            else:
                fast.append(part)
    rest = sp.Add(*fast)
    if fast and growth(_times(leading(rest), Term(sp.S.One, logs=sp.S.NegativeOne))) <= 0:
        raise UndecidedError
    return term._replace(rest=term.rest + rest)


def _log(term: Term) -> Term:
    if term.rest != 0:
        return leading(term.rest)
    if sign(term.power):
        return Term(term.power, logs=sp.S.One)
    if sign(term.logs) or not sign(sp.log(term.factor)):
        raise UndecidedError
    return Term(sp.log(term.factor))


def _special(expression: Expr) -> Term:
    z = expression.args[-1]
    term = leading(z)
    if growth(term) > 0 and sign(term.factor) > 0:
        if isinstance(expression, sp.besselk) and not expression.args[0].has(r):
            return leading(sp.sqrt(sp.pi / (2 * z)) * sp.exp(-z))
        if isinstance(expression, sp.erfc):
            return leading(sp.exp(-(z**2)) / (sp.sqrt(sp.pi) * z))
    raise UndecidedError


def leading(expression: Expr) -> Term:
    """The term whose ratio to `expression` tends to 1, or `UndecidedError`."""
    if not expression.has(r):
        return Term(expression)
    match expression:
        case sp.Symbol():
            return Term(sp.S.One, sp.S.One)
        case sp.Add():
            return reduce(_plus, map(leading, expression.args))
        case sp.Mul():
            return reduce(_times, map(leading, expression.args))
        case sp.exp():
            return _exp(expression.args[0])
        case sp.Pow() if expression.exp.has(r):
            return _exp(expression.exp * sp.log(expression.base))
        case sp.Pow():
            return _raised(leading(expression.base), expression.exp)
        case sp.log():
            return _log(leading(expression.args[0]))
        case sp.Abs():
            term = leading(expression.args[0])
            return term._replace(factor=abs(term.factor))
        case sp.cosh() | sp.sinh() | sp.sech():
            return leading(expression.rewrite(sp.exp))
        case sp.besselk() | sp.erfc():
            return _special(expression)
    raise UndecidedError
