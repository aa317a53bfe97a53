"""From a condition on one free symbol to the set of its values."""

import sympy as sp

from divcheck.symbolic.symbols import Expr

_HALF_LINES = {
    ">": lambda root: sp.Interval.open(root, sp.oo),
    ">=": lambda root: sp.Interval(root, sp.oo),
    "<": lambda root: sp.Interval.open(-sp.oo, root),
    "<=": lambda root: sp.Interval(-sp.oo, root),
    "==": sp.FiniteSet,
}


def by_cases(relation: Expr, extreme: Expr) -> Expr:
    """Remove a Min or Max by naming the argument that attains it."""
    order = sp.Le if isinstance(extreme, sp.Min) else sp.Ge
    cases = (
        sp.And(relation.xreplace({extreme: one}), *(order(one, other) for other in extreme.args))
        for one in extreme.args
    )
    return sp.Or(*cases)


def _solve_relation(relation: Expr, x: Expr) -> Expr:
    if extremes := relation.atoms(sp.Min, sp.Max):
        return solve(by_cases(relation, extremes.pop()), x)
    line = (relation.lhs - relation.rhs).as_poly(x)
    if line is None or line.degree() != 1:
        free = sp.Dummy(real=True)
        return sp.solveset(relation.xreplace({x: free}), free, sp.Reals)
    # The usual case, and a hundred times quicker than solveset.
    slope, offset = line.all_coeffs()
    sign = relation.rel_op if slope > 0 else relation.reversed.rel_op
    return _HALF_LINES[sign](-offset / slope)


def solve(condition: Expr, x: Expr) -> Expr:
    """The real x that meet a condition.

    >>> x = sp.Symbol("x")
    >>> solve((x > 1) & (2 * x <= 3), x)
    Interval.Lopen(1, 3/2)
    """
    if isinstance(condition, sp.And):
        return sp.Intersection(*(solve(part, x) for part in condition.args))
    if isinstance(condition, sp.Or):
        return sp.Union(*(solve(part, x) for part in condition.args))
    if condition.is_Relational:
        return _solve_relation(condition, x)
    return sp.Interval(-sp.oo, sp.oo) if condition else sp.EmptySet


def listed(values: Expr) -> Expr:
    """One spelling for a set of whole numbers, which SymPy may leave in several runs."""
    if not values.has(sp.Range, sp.Naturals):
        return values
    runs = values.args if isinstance(values, sp.Union) else (values,)
    if values.sup.is_infinite:
        start = max(run.inf for run in runs if run.sup.is_infinite)
        while start - 1 in values:
            start -= 1
        return sp.FiniteSet(*(n for n in range(start) if n in values)) | sp.Range(start, sp.oo)
    return sp.FiniteSet(*values) if values.sup <= 20 else values


def allowed(x: Expr) -> Expr:
    """The values that the assumptions on a symbol leave."""
    if x.is_positive:
        return sp.Interval.open(0, sp.oo)
    if x.is_negative:
        return sp.Interval.open(-sp.oo, 0)
    return sp.Interval(0 if x.is_nonnegative else -sp.oo, 0 if x.is_nonpositive else sp.oo)
