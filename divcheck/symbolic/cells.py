"""Decide a condition exactly, by one point in each cell that its boundaries cut out.

This is a cylindrical decomposition (Collins; McCallum's projection). Every polynomial keeps its
sign on a cell, so what holds at the sample points holds everywhere. The theorems' boundaries are
linear in the tail indices, which keeps the cells few and their corners rational.
"""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import combinations, pairwise
from typing import Any

import sympy as sp

from divcheck.symbolic import regions
from divcheck.symbolic.rules import alternatives
from divcheck.symbolic.symbols import Expr

Point = tuple[Fraction, ...]
Terms = list[tuple[tuple[int, ...], int]]
Truths = int  # A set of sample points, as bits.

_SIGNS = {">": {1}, ">=": {0, 1}, "<": {-1}, "<=": {-1, 0}, "==": {0}, "!=": {-1, 1}}
_MOST_BOUNDARIES = 150


class OutOfReachError(ValueError):
    """The condition is not polynomial, or has too many cells."""


def _without_extremes(condition: Expr) -> Expr:
    while extreme := {r for r in condition.atoms(sp.Rel) if r.has(sp.Min, sp.Max)}:
        cases = {r: regions.by_cases(r, r.atoms(sp.Min, sp.Max).pop()) for r in extreme}
        condition = condition.xreplace(cases)
    return condition


def _terms(polynomial: Expr) -> Terms:
    return [(powers, int(coefficient)) for powers, coefficient in polynomial.terms()]


def _value(terms: Terms, point: Point) -> Fraction | int:
    return sum(c * math.prod(x**k for x, k in zip(point, ks, strict=False) if k) for ks, c in terms)


def _simplest(low: Fraction | float, high: Fraction | float) -> Fraction:
    """A fraction strictly between the ends, with the least denominator."""
    if low < 0 < high:
        return Fraction(0)
    if high <= 0:
        return -_simplest(-high, -low)
    whole = math.floor(low)
    if whole + 1 < high:
        return Fraction(whole + 1)
    return whole + 1 / _simplest(1 / (high - whole), 1 / (low - whole) if low > whole else math.inf)


class Cells:
    """Sample points for all `conditions`, within `domain` and the assumptions on the symbols.

    `complete` is false if a boundary with no rational point, such as alpha^2 = 2, was stepped over.
    """

    def __init__(self, conditions: Iterable[Expr], domain: Expr = sp.true, *, most: int) -> None:
        given = [_without_extremes(sp.S(condition)) for condition in (domain, *conditions)]
        relations = set().union(*(condition.atoms(sp.Rel) for condition in given))
        free = set().union(*(condition.free_symbols for condition in given))
        # The first symbols are chosen first: whole ones, then those that bend the boundaries.
        sides = {r: sp.together(r.lhs - r.rhs).as_numer_denom() for r in relations}
        self.symbols = sorted(free, key=lambda x: (not x.is_integer, -_bends(x, sides), str(x)))
        if sum(bool(x.is_integer) for x in free) > 1:
            raise OutOfReachError("At most one symbol may be an integer.")
        self._allowed = [regions.allowed(x) for x in self.symbols]
        self._levels = self._project([self._polynomial(p) for pair in sides.values() for p in pair])
        self.complete, self.points = True, list[Point]()
        for point in self._lift(()):
            self.points.append(point)
            if len(self.points) > most:
                raise OutOfReachError(f"The boundaries cut out more than {most:,} cells.")
        self._signs: dict[Expr, list[int | None]] = {}
        self.everywhere = (1 << len(self.points)) - 1
        self.everywhere = self.where(given[0])

    def _polynomial(self, expression: Expr) -> Expr:
        exact = sp.nsimplify(expression, rational=True) if expression.has(sp.Float) else expression
        try:
            return sp.Poly(exact, *self.symbols, domain=sp.QQ).clear_denoms(convert=True)[1]
        except sp.BasePolynomialError:
            raise OutOfReachError(f"{expression} is not a rational polynomial.") from None

    def _project(self, polynomials: list[Expr]) -> list[list[Terms]]:
        """For each symbol, the polynomials in it and the earlier ones whose roots bound cells."""
        ring, *variables = sp.ring(self.symbols or [sp.Dummy()], sp.ZZ)
        pending = [ring.from_dict(dict(_terms(p))) for p in polynomials] + variables
        levels = []
        for at in reversed(range(len(self.symbols))):
            factors = {factor for p in set(pending) for factor, _ in p.factor_list()[1]}
            here = [factor for factor in factors if factor.degree(at) > 0]
            if len(here) > _MOST_BOUNDARIES:
                raise OutOfReachError("The condition has too many boundaries.")
            levels.append([_terms(factor) for factor in here])
            pending = [factor for factor in factors if factor.degree(at) <= 0]
            pending += [p.coeff_wrt(at, k) for p in here for k in range(p.degree(at) + 1)]
            pairs = [*combinations(here, 2), *((p, p.diff(at)) for p in here if p.degree(at) > 1)]
            pending += [_resultant(*pair, at) for pair in pairs if at]
        return levels[::-1]

    def _lift(self, point: Point) -> Iterator[Point]:
        at = len(point)
        if at == len(self.symbols):
            yield point
            return
        rational, curves = set[Fraction](), list[Expr]()
        for terms in self._levels[at]:
            degree = max(powers[at] for powers, _ in terms)
            coefficients = [
                _value([term for term in terms if term[0][at] == k], point)
                for k in range(degree, -1, -1)
            ]
            if degree > 1:
                curves.append(sp.Poly(coefficients, sp.Symbol("x"), domain=sp.QQ))
            elif coefficients[0]:
                rational.add(-Fraction(coefficients[1]) / coefficients[0])
        for value in self._samples(at, rational, curves):
            yield from self._lift((*point, value))

    def _samples(self, at: int, rational: set[Fraction], curves: list[Expr]) -> list[Fraction]:
        """The roots in one symbol, and a value in each gap between them."""
        allowed, x = self._allowed[at], sp.Symbol("x")
        low, high = float(allowed.inf), float(allowed.sup)
        ends: list[tuple[Any, ...]] = sorted((root, root) for root in rational)
        if curves:
            lines = [sp.Poly([1, -root], x, domain=sp.QQ) for root in rational]
            factors = {f for p in curves if not p.is_zero for f, _ in p.factor_list()[1]}
            lines += [f for f in factors if f.degree() == 1]
            exact = {_fraction(-f.nth(0) / f.nth(1)) for f in lines}
            bent = [f for f in factors if f.degree() > 1]
            found = sp.intervals(bent, eps=sp.Rational(1, 10**30)) if bent else []
            rough = [tuple(map(_fraction, interval)) for interval, _ in found]
            ends = sorted([*((root, root) for root in exact), *rough])
            if not self.symbols[at].is_integer and any(low < end < high for end, _ in rough):
                self.complete = False
        gaps = pairwise([(-math.inf, -math.inf), *ends, (math.inf, math.inf)])
        values = [_simplest(left[1], right[0]) for left, right in gaps]
        values += [start for start, stop in ends if start == stop]
        if self.symbols[at].is_integer:
            values = [value for value in values if value.denominator == 1]
        return [v for v in values if low < v < high or (v == 0 and allowed.contains(0))]

    def where(self, condition: Expr) -> Truths:
        """The sample points at which `condition` holds, as the bits of a number."""
        condition = sp.S(condition)
        if condition.is_Relational and condition.has(sp.Min, sp.Max):
            return self.where(_without_extremes(condition))
        if condition.is_Relational:
            return self._relation(condition) & self.everywhere
        if condition in (sp.true, sp.false):
            return self.everywhere if condition else 0
        if not isinstance(condition, sp.And | sp.Or | sp.Not):
            if not isinstance(condition, sp.logic.boolalg.BooleanFunction):
                raise OutOfReachError(f"{condition} is not a condition on numbers.")
            return self.where(condition.to_nnf(simplify=False))
        found = self.everywhere if isinstance(condition, sp.And) else 0
        for part in map(self.where, condition.args):
            found = found & part if isinstance(condition, sp.And) else found | part
        return self.everywhere & ~found if isinstance(condition, sp.Not) else found

    def _relation(self, relation: Expr) -> Truths:
        difference = relation.lhs - relation.rhs
        if difference not in self._signs:
            parts = sp.together(difference).as_numer_denom()
            top, bottom = (_terms(self._polynomial(part)) for part in parts)
            pairs = ((_value(top, point), _value(bottom, point)) for point in self.points)
            self._signs[difference] = [(u * v > 0) - (u * v < 0) if v else None for u, v in pairs]
        wanted = _SIGNS[relation.rel_op]
        return sum(1 << k for k, sign in enumerate(self._signs[difference]) if sign in wanted)

    def examples(self, truths: Truths) -> list[dict[Expr, Fraction]]:
        """The points in `truths`, the one with the smallest numerators and denominators first."""
        chosen = [point for k, point in enumerate(self.points) if truths >> k & 1]
        chosen.sort(key=lambda point: (sum(abs(x.numerator) + x.denominator for x in point), point))
        return [dict(zip(self.symbols, point, strict=True)) for point in chosen]

    def simplified(self, condition: Expr) -> Expr:
        """The same `condition` on the domain, without the parts that add nothing there."""
        target = self.where(condition)
        if target in (0, self.everywhere):
            return sp.S(target != 0)
        if not condition.is_Relational and not isinstance(condition, sp.And | sp.Or):
            return condition
        clauses = []
        for clause in alternatives(condition):
            parts = sorted(clause, key=sp.default_sort_key, reverse=True)
            for part in list(parts):
                others = [other for other in parts if other != part]
                for wider in (others, [*others, getattr(part, "weak", part)]):
                    if not self.where(sp.And(*wider)) & ~target:
                        parts = wider
                        break
            clauses.append(sp.And(*parts))
        clauses = sorted(set(clauses), key=sp.default_sort_key, reverse=True)
        for clause in list(clauses):
            if self.where(sp.Or(*(other for other in clauses if other != clause))) == target:
                clauses.remove(clause)
        return sp.Or(*clauses)


def _fraction(number: Expr) -> Fraction:
    return Fraction(int(number.p), int(number.q))


def _bends(symbol: Expr, sides: dict[Expr, tuple[Expr, Expr]]) -> int:
    """With how many other symbols this one is multiplied."""
    slopes = (sp.diff(top, symbol) for top, _ in sides.values())
    return len(set().union(*(slope.free_symbols for slope in slopes)))


def _resultant(first: Expr, second: Expr, at: int) -> Expr:
    if first.degree(at) == second.degree(at) == 1:
        (a, b), (c, d) = ((p.coeff_wrt(at, 1), p.coeff_wrt(at, 0)) for p in (first, second))
        return a * d - b * c
    ring = first.ring
    return ring(sp.resultant(first.as_expr(), second.as_expr(), ring.symbols[at]))
