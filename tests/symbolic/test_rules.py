"""Each rule against its statement, written here a second time in plain Python, and mutated."""

from dataclasses import replace
from fractions import Fraction as F
from functools import cache
from itertools import product
from math import inf
from types import SimpleNamespace

import pytest
import sympy as sp

from divcheck.symbolic import bounds, estimability, rates, symbols, theorems
from divcheck.symbolic.profiles import point
from divcheck.symbolic.rules import truth

# Every boundary is hit exactly, with a point on either side.
GRID = {
    "alpha": [2, 1, F(1, 2)],
    "p": [1, 2],
    "d": [1, 2],
    "a": [1, F(1, 2), 2, 3],
    "b": [2, 1, 4, 5, F(1, 2), inf],
    "sigma": [2, 1, 4, 5, inf],
    "s": [1, F(1, 2), 2, inf],
    "k1": [1, 0, 2],
    "k2": [1, 0, 3],
}
RATE_GRID = {
    "alpha": [2, 1, F(1, 2)],
    "d": [3, 1, 2, 4],
    "a": [inf, 1, F(3, 2), 2, 3, 8, 9, 12, 13],
    "b": [inf, 2, 3, 4, 5, 18, 19, 24, 25],
}


def converges(power, log_power):
    """Is r^power (ln r)^-log_power integrable at infinity?"""
    return power < -1 or (power == -1 and log_power > 1)


def moment(order, index, log_power=0):
    return order < inf and converges(order - index - 1, log_power)


def tail_integral(v, b, k1=0, k2=0):
    """Is p^alpha q^(1 - alpha) integrable far out?"""
    return converges((v.alpha - 1) * b - v.alpha * v.a - 1, v.alpha * k1 - (v.alpha - 1) * k2)


def moves(v):
    return v.alpha > 1 and moment(v.p, v.a)


def stays(v):
    return v.alpha > 1 and tail_integral(v, v.b)


def escapes(v):
    return v.alpha > 1 and not moves(v) and not stays(v)


def kl(v):
    return v.alpha == 1


def no_moment(v):
    return not moment(v.p, v.a, v.k1)


def both_moments(v):
    return moment(v.p, v.a, v.k1) and moment(v.p, v.b, v.k2)


def stray_cost(v):
    """The power of n in (the gap between Q's points around P's farthest)^p / n."""
    return v.p * (1 / F(v.a) - (1 - v.b / F(v.a)) / v.d) - 1


def with_sum(statement):
    return lambda v: statement(SimpleNamespace(**vars(v), b=v.sigma))


def rate(holds):
    """The paper's rate conditions are in the density exponents."""
    return lambda v: v.alpha > 1 and holds(v.d, v.alpha / F(v.alpha - 1), v.a + v.d, v.b + v.d)


BOOKS = {
    "proximal": (
        theorems.PROXIMAL,
        [
            ("Example 1", moves),
            ("Theorem 1(ii)", moves),
            ("Theorem 1(i)", stays),
            ("Theorem 1 (only if)", escapes),
            ("Theorem 2(ii)", moves),
            ("Theorem 2(i)", stays),
            ("Proposition 1", kl),
            ("Converse of Theorem 2", escapes),
            ("Proposition 1 for W2", kl),
            ("I13", lambda v: v.alpha < 1),
            ("T1", lambda v: v.alpha >= 1 and not no_moment(v)),
            ("T1", lambda v: not no_moment(v)),
            ("Logarithmic", lambda v: v.alpha > 1 and tail_integral(v, v.b, v.k1, v.k2)),
            (
                "Logarithmic",
                lambda v: v.alpha > 1 and no_moment(v) and not tail_integral(v, v.b, v.k1, v.k2),
            ),
            ("T6", stays),
            ("T6", escapes),
            ("T7", lambda v: v.alpha >= 1 and no_moment(v)),
            ("T8", with_sum(stays)),
            ("T8", with_sum(escapes)),
            ("T9", kl),
            ("T9", escapes),
            (
                "T2",
                lambda v: (
                    v.alpha > 1 and no_moment(v) and moment(v.p * v.alpha / F(v.alpha - 1), v.b)
                ),
            ),
            ("T4", kl),
            ("T3", lambda v: kl(v) and moment(v.s, v.a, v.k1)),
            ("T3", lambda v: kl(v) and not moment(min(v.p, v.s), v.a, v.k1)),
            ("Lemma S", stays),
            ("T11", lambda v: v.alpha > 1 and tail_integral(v, v.b + v.d)),
            ("T11", kl),
            ("Corollary N", escapes),
            ("I3", lambda v: True),
        ],
    ),
    "alpha-divergence": (
        theorems.ALPHA_DIVERGENCE,
        [
            ("Example 1", lambda v: v.alpha > 1),
            ("I13", lambda v: v.alpha < 1),
            ("I3", lambda v: True),
            ("P1", lambda v: v.alpha >= 1),
            ("P2", lambda v: True),
            ("P3", stays),
            ("P3", lambda v: v.alpha > 1 and not stays(v)),
            ("P4", kl),
            ("P5", lambda v: kl(v) and moment(v.s, v.a, v.k1)),
            ("P5", lambda v: kl(v) and not moment(v.s, v.a, v.k1)),
        ],
    ),
    "wasserstein": (
        theorems.WASSERSTEIN,
        [
            ("Example 1", lambda v: moment(v.p, v.a)),
            ("P6", both_moments),
            (
                "P7",
                lambda v: v.a != v.b and not moment(v.p, *min((v.a, v.k1), (v.b, v.k2))),
            ),
            ("I3", lambda v: True),
        ],
    ),
    "estimability": (
        estimability.PROXIMAL,
        [
            ("E6", lambda v: v.alpha < 1),
            ("E3", lambda v: v.alpha >= 1 and not no_moment(v)),
            ("E8", lambda v: v.alpha >= 1 and v.a <= v.p and stray_cost(v) < 0),
            ("E5", lambda v: v.alpha >= 1 and v.a <= min(v.p, v.b)),
            ("E5", lambda v: v.alpha >= 1 and v.a <= v.p and stray_cost(v) >= 0),
            ("E5", lambda v: v.alpha >= 1 and v.a < min(v.p, v.b)),
        ],
    ),
    "expectation": (
        estimability.EXPECTATION,
        [
            ("E4", lambda v: v.alpha < 1 or both_moments(v)),
            ("E4", lambda v: v.alpha >= 1 and no_moment(v)),
        ],
    ),
    "bounds": (
        bounds.RULES,
        [("Equation 11", both_moments), ("Equation 11", lambda v: not both_moments(v))],
    ),
    "rates": (
        rates.RULES,
        [
            (
                "Proposition 3",
                rate(
                    lambda d, c, beta1, beta2: (
                        d == 1
                        and (beta1 > 7 and beta2 > 13)
                        and (2 * c + 4 < beta1 - 1 and 6 * c < beta2 - 7)
                    )
                ),
            ),
            (
                "Proposition 2",
                rate(
                    lambda d, c, beta1, beta2: (
                        d == 2
                        and (beta1 > 10 and beta2 > 18)
                        and (4 * c + 4 < beta1 - 2 and 8 * c < beta2 - 10)
                    )
                ),
            ),
            (
                "Theorem 3",
                rate(
                    lambda d, c, beta1, beta2: (
                        d >= 3
                        and (beta1 > 3 * d and beta2 > 5 * d)
                        and (2 * d * c < beta1 - d and 2 * c < beta2 / F(d) - 3)
                    )
                ),
            ),
            (
                "Weaker",
                rate(lambda d, c, beta1, beta2: d <= 2 and min(beta1 - d, (beta2 - d) / c) > 2),
            ),
            (
                "Weaker",
                rate(
                    lambda d, c, beta1, beta2: (
                        d >= 3 and min(beta1 - d, (beta2 - d) / c) > F(d, d - 1)
                    )
                ),
            ),
        ],
    ),
}
CASES = [
    pytest.param(rule, name, statement, id=f"{book}-{name}-{rule.status}")
    for book, (rules, statements) in BOOKS.items()
    for rule, (name, statement) in zip(rules, statements, strict=True)
]


@cache
def holds(relation, values):
    return truth(relation, {symbol: point(value) for symbol, value in values}) is sp.true


def disagreement(rule, statement):
    """The first point of the grid where the two differ."""
    grid = RATE_GRID if rule.status == rates.RATE else GRID
    free = sorted(rule.condition.free_symbols, key=str)
    needs = {relation: relation.free_symbols for clause in rule.clauses for relation in clause}
    for values in product(*(grid[symbol.name] for symbol in free)):
        at = dict(zip(free, values, strict=True))
        fires = any(
            all(holds(r, tuple((x, v) for x, v in at.items() if x in needs[r])) for r in clause)
            for clause in rule.clauses
        )
        if fires != statement(SimpleNamespace(**{x.name: v for x, v in at.items()})):
            return at
    return None


def mutants(rule):
    """The rule with one relation reversed, or moved across its boundary."""
    for relation in rule.condition.atoms(sp.Rel):
        if isinstance(relation, sp.Eq):
            changes = [relation.negated]
        else:
            shifted = relation.weak if relation.rel_op in ("<", ">") else relation.strict
            changes = [shifted, shifted.negated]
        for change in changes:
            yield replace(rule, condition=rule.condition.xreplace({relation: change}))


@pytest.mark.parametrize(("rule", "name", "statement"), CASES)
def test_rule_matches_its_statement(rule, name, statement):
    assert rule.name.startswith(name)
    assert disagreement(rule, statement) is None


@pytest.mark.parametrize(("rule", "name", "statement"), CASES)
def test_flipping_any_inequality_is_caught(rule, name, statement):
    assert [m.condition for m in mutants(rule) if disagreement(m, statement) is None] == []


def test_predicate_is_the_papers_inequality():
    d, alpha, beta1, beta2 = symbols.d, symbols.alpha, symbols.beta1, symbols.beta2
    rule = next(rule for rule in theorems.PROXIMAL if rule.name == "Theorem 1(i)")
    (ratio,) = set(rule.predicate.args) - {alpha > 1}
    paper = beta2 - beta1 < (beta1 - d) / (alpha - 1)
    assert ratio.rel_op == "<"
    assert sp.simplify((ratio.rhs - ratio.lhs) - (paper.rhs - paper.lhs)) == 0
