"""The paper's upper bounds on W1Proximal, each obtained from Lemma 1 by substitution."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import sympy as sp

from divcheck.divergences import W1Proximal
from divcheck.symbolic.deciding import decide, resolve
from divcheck.symbolic.problem import pose
from divcheck.symbolic.rules import Rule
from divcheck.symbolic.symbols import LOG_MOMENT, NO_MOMENT, Expr
from divcheck.symbolic.theorems import EXTRAPOLATES, FINITE, INFINITE, NO_Q_MOMENT, Q_MOMENT
from divcheck.symbolic.verdict import Verdict

D, W1 = sp.Function("D"), sp.Function("W_1")
P, Q, P_m, Q_n, eta, L = sp.symbols("P Q P_m Q_n eta L")

LEMMA_1 = D(P, Q) <= L * W1(P, eta) + D(eta, Q)


def _by_way_of(*stops: Expr) -> Expr:
    """Apply Lemma 1 to each step of a path of laws, and D(Q || Q) = 0 if it ends at Q."""
    bound = D(stops[0], Q)
    for start, stop in pairwise(stops):
        bound = bound.xreplace({D(start, Q): LEMMA_1.rhs.xreplace({P: start, eta: stop})})
    return D(stops[0], Q) <= bound.xreplace({D(Q, Q): 0})


COROLLARY_2 = _by_way_of(P_m, Q_n)
COROLLARY_3 = _by_way_of(P, Q)
EQUATION_11 = _by_way_of(P, P_m, Q_n, Q)

RULES = (
    Rule(
        "Equation 11",
        FINITE,
        LOG_MOMENT & Q_MOMENT,
        gist="both laws have a finite mean and the a-posteriori bound is finite",
        page="bounds",
        assumes=EXTRAPOLATES,
    ),
    Rule(
        "Equation 11",
        INFINITE,
        NO_MOMENT | NO_Q_MOMENT,
        gist="one law is infinitely far from every sample of it and the bound says nothing",
        page="bounds",
        assumes=EXTRAPOLATES,
    ),
)


def sides(
    bound: Expr,
    divergence: Callable[[Any, Any], float],
    distance: Callable[[Any, Any], float],
    *,
    weight: float,
    **laws: Any,
) -> tuple[float, float]:
    """Both sides of a `bound`, from D as `divergence`, W1 as `distance`, L as `weight` and `laws`.

    >>> sides(COROLLARY_3, lambda x, y: 1.5, lambda x, y: abs(x - y), weight=2, P=0, Q=1)
    (1.5, 2.0)
    """
    values = {L: weight}
    for term in bound.atoms(D, W1):
        function = divergence if term.func == D else distance
        if missing := [law.name for law in term.args if law.name not in laws]:
            raise ValueError(f"This bound needs the law {missing[0]}.")
        values[term] = function(*(laws[law.name] for law in term.args))
    left, right = (float(side.xreplace(values)) for side in bound.args)
    return left, right


def a_posteriori(p: Any = None, q: Any = None, **given: Any) -> Verdict:
    """Is the right side of equation 11 finite? `p`, `q` and `given` are as in `finiteness`.

    >>> a_posteriori(d=2, beta1=5, beta2=3).status
    'infinite'
    """
    problem = pose(W1Proximal(), p, q, **given)
    return resolve(decide(RULES, problem, (FINITE, INFINITE)), problem)
