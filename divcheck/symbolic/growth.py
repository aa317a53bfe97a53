"""How an infinite divergence grows as the laws are clipped further and further out."""

from typing import Any

import sympy as sp

from divcheck import tails
from divcheck.divergences import Divergence
from divcheck.symbolic import profiles, symbols
from divcheck.symbolic.problem import Problem, pose
from divcheck.symbolic.rules import slack, truth
from divcheck.symbolic.splitting import split
from divcheck.symbolic.symbols import ABOVE_KL, KL, MOMENT, RATIO, Expr, alpha

# The orders in R of the two ways to pay for P's tail up to R: move it, or leave it in place.
_MOVING = -slack(MOMENT)
_STAYING = -(alpha - 1) * slack(RATIO)


def _exponent(problem: Problem) -> Expr | None:
    first, second, spans = problem.first, problem.second, problem.spans
    if pieces := split(problem):
        tailed = [one for one in pieces.pieces.values() if one.first != tails.Bounded()]
        orders = [_exponent(one) for one in tailed]
        known = orders and None not in orders and not isinstance(first, tails.Product)
        return sp.Max(*orders) if known else None
    if problem.estimated or not profiles.is_polynomial(first):
        return None
    values = {symbol: span.low for symbol, span in spans.items()}
    above_kl = truth(ABOVE_KL, spans) is sp.true
    if above_kl and profiles.is_polynomial(second):
        return sp.Min(_MOVING.xreplace(values), sp.simplify(_STAYING.xreplace(values)))
    light_enough = truth(KL, spans) is sp.true and truth(symbols.s >= symbols.p, spans) is sp.true
    if (above_kl and spans[symbols.b].low is sp.oo) or light_enough:
        return _MOVING.xreplace(values)
    return None


def growth_exponent(
    divergence: Divergence, p: Any = None, q: Any = None, **given: Any
) -> Expr | None:
    """The kappa for which the `divergence`, clipped at radius R, is of order R^kappa.

    It grows like ln R if kappa = 0 and levels off if kappa < 0. The result is a SymPy number,
    or None where no order is proved. `p`, `q` and what else is `given` are those of `finiteness`.

    >>> from divcheck import W1Proximal
    >>> growth_exponent(W1Proximal(alpha=2), d=1, beta1=1.5, beta2=2.25)
    1/4
    """
    problem = pose(divergence, p, q, **given)
    return _exponent(problem) if divergence.parts and not problem.paper_only else None
