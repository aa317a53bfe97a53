"""Rules and relations in words, in Unicode and in LaTeX, with the numbers filled in."""

import re
from collections.abc import Iterable
from itertools import count

import sympy as sp

from divcheck import tails
from divcheck.symbolic import profiles, symbols
from divcheck.symbolic.problem import Problem
from divcheck.symbolic.rules import Clause, corner
from divcheck.symbolic.symbols import Expr, a, b, k1, k2, sigma
from divcheck.tails import LONGEST

_WORDS = {">": "above", ">=": "at least", "<": "below", "<=": "at most"}
_SIGNS = {">=": "≥", "<=": "≤", "==": "="}
_LATEX_SIGNS = {">=": r"\ge", "<=": r"\le", "==": "="}
_LETTERS = {"alpha": "α", "beta1": "β₁", "beta2": "β₂", "k1": "k₁", "k2": "k₂", "oo": "∞"}
_LETTERS |= {"sigma": "Σνᵢ", "nu": "ν"}
_SUBJECTS = {
    a: "{P}'s tail index",
    b: "{Q}'s tail index",
    sigma: "the sum of {Q}'s tail indices",
    k1: "{P}'s log power",
    k2: "{Q}'s log power",
}


def fill(template: str, problem: Problem) -> str:
    moment = "variance" if getattr(problem.divergence, "p", 1) == 2 else "mean"
    first, second = problem.names
    return template.format(P=first, Q=second, moment=moment, q_tail=problem.second)


def sentence(text: str, problem: Problem) -> str:
    """Capitalise it, unless it starts with a name, which stays as the user wrote it."""
    start = text[0] if text.startswith(problem.names) else text[0].upper()
    return f"{start}{text[1:]}."


def formula(expression: Expr) -> str:
    """A SymPy expression or condition as Unicode text."""
    if isinstance(expression, sp.Or):
        return ", or ".join(map(formula, expression.args))
    if isinstance(expression, sp.And):
        parts = (f"({formula(x)})" if isinstance(x, sp.Or) else formula(x) for x in expression.args)
        return " and ".join(parts)
    if expression.is_Relational:
        sign = _SIGNS.get(expression.rel_op, expression.rel_op)
        return f"{formula(expression.lhs)} {sign} {formula(expression.rhs)}"
    text = re.sub(r"\w+", lambda word: _LETTERS.get(word[0], word[0]), str(expression))
    return text.replace("**", "^").replace("*", "·").replace("-", "−")


def set_text(region: Expr) -> str:
    """A set of reals in interval notation."""
    if isinstance(region, sp.Union):
        return " ∪ ".join(map(set_text, sorted(region.args, key=lambda part: part.inf)))
    if isinstance(region, sp.Interval):
        ends = f"{formula(region.start)}, {formula(region.end)}"
        return "[("[bool(region.left_open)] + ends + "])"[bool(region.right_open)]
    if isinstance(region, sp.Range):
        last = "" if region.sup.is_infinite else f", {region.sup}"
        return f"{{{region.inf}, …{last}}}"
    return formula(region)


def _numbers(values: list[Expr], rounded: bool) -> list[str]:
    """Exact, or to three digits and as many more as it takes to keep unequal numbers apart."""
    exact = [formula(value) for value in values]
    if not (rounded or max(map(len, exact)) > LONGEST) or not all(x.is_number for x in values):
        return exact
    for digits in count(3):
        texts = [f"{float(value):.{digits}g}".replace("inf", "∞") for value in values]
        if len(set(texts)) >= len(set(values)) or digits == 17:
            break
    return texts


def _sides(relation: Expr, problem: Problem) -> list[Expr]:
    """Both sides of a relation at the ends of the intervals where it is hardest to meet."""
    values = corner(relation, problem.spans)
    return [side.xreplace(values) for side in relation.args]


def tail_relations(clause: Clause, problem: Problem) -> list[Expr]:
    """The relations of a clause that speak of the tails, with P's first."""
    logs = profiles.has_logs(problem.first) or profiles.has_logs(problem.second)
    wanted = {a, b, sigma, k1, k2} if logs else {a, b, sigma}
    chosen = [relation for relation in clause if relation.free_symbols & wanted]
    return sorted(chosen, key=lambda relation: (relation.lhs != a, str(relation)))


def _bound(relation: Expr, number: str) -> str:
    """A right-hand side as a number, and what it stands for."""
    if relation.rhs == symbols.RATIO.rhs:
        return f"{number} (α/(α − 1) times {{P}}'s)"
    if relation.rhs == symbols.s:
        return f"{number} (the exponent of {{Q}}'s decay)"
    return {a: "{P}'s", b: "{Q}'s"}.get(relation.rhs, number)


def _fact(relation: Expr, problem: Problem) -> str:
    left, right = _sides(relation, problem)
    if right.is_infinite and relation.rhs in (a, b, symbols.s, symbols.RATIO.rhs):
        lighter = "P" if a in relation.rhs.free_symbols else "Q"
        return _description(lighter, problem)
    if left.is_infinite:
        return _description("P" if relation.lhs == a else "Q", problem)
    span = problem.spans.get(relation.lhs, (left, left))
    low, high, bound = _numbers([*span, right], problem.estimated)
    value = low if low == high else f"at least {low}" if high == "∞" else f"{low} to {high}"
    subject = _SUBJECTS.get(relation.lhs, formula(relation.lhs))
    words = f"{subject} ({value}) is {_WORDS[relation.rel_op]} {_bound(relation, bound)}"
    return fill(words, problem)


def _description(who: str, problem: Problem) -> str:
    name, tail = (
        (problem.names[0], problem.first) if who == "P" else (problem.names[1], problem.second)
    )
    if isinstance(tail, tails.Sides | tails.Product):
        return f"{name} has no power tail" + " in some coordinate" * isinstance(tail, tails.Product)
    article = (
        "" if isinstance(tail, tails.Bounded) else "an " if tail == tails.EXPONENTIAL else "a "
    )
    return f"{name} has {article}{tail}"


def facts(relations: Iterable[Expr], problem: Problem) -> str:
    """Relations that hold, in words that need no symbols."""
    return " and ".join(dict.fromkeys(_fact(relation, problem) for relation in relations))


def wishes(relations: Iterable[Expr], problem: Problem) -> str:
    """Relations that fail, as what would have to be known."""
    phrases = []
    for relation in relations:
        (bound,) = _numbers(_sides(relation, problem)[1:], problem.estimated)
        subject = _SUBJECTS.get(relation.lhs, formula(relation.lhs))
        phrase = f"{subject} {_WORDS[relation.rel_op]} {_bound(relation, bound)}"
        phrases.append("a heavy tail for {Q}" if bound == "∞" else phrase)
    return fill(" and ".join(phrases), problem)


def _in_exponents(relation: Expr, problem: Problem) -> Expr:
    order = {symbols.p: problem.spans[symbols.p].low} if symbols.p in problem.spans else {}
    return relation.xreplace(order).xreplace(symbols.IN_EXPONENTS)


def inequality(relations: Iterable[Expr], problem: Problem) -> str:
    """Each relation in the density exponents, and again with its numbers."""
    rows = []
    for relation in relations:
        left, right = _numbers(_sides(relation, problem), problem.estimated)
        sign = _SIGNS.get(relation.rel_op, relation.rel_op)
        numbers = "" if sign == "=" else f": {left} {sign} {right}"
        rows.append(formula(_in_exponents(relation, problem)) + numbers)
    return "; ".join(rows)


def latex(relations: Iterable[Expr], problem: Problem) -> str:
    rows = []
    for relation in relations:
        sides = _sides(relation, problem)
        rounded = problem.estimated or any(x.is_number and len(str(x)) > LONGEST for x in sides)
        left, right = (sp.latex(sp.N(side, 4) if rounded else side) for side in sides)
        sign = _LATEX_SIGNS.get(relation.rel_op, relation.rel_op)
        general = sp.latex(_in_exponents(relation, problem), symbol_names={sigma: r"\sum_i \nu_i"})
        rows.append(general if sign == "=" else rf"{general}:\quad {left} {sign} {right}")
    return r" \\ ".join(rows)
