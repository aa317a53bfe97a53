"""A theorem as a value, and its exact evaluation over ranges of the symbols."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple

import sympy as sp

from divcheck.symbolic import symbols
from divcheck.symbolic.profiles import Span
from divcheck.symbolic.scopes import Scope, anything
from divcheck.symbolic.symbols import Expr

Clause = tuple[Expr, ...]  # Relations that must all hold.
Spans = Mapping[Expr, Span]

PAPER = "Chen et al. (2024)"
PUBLISHED = "Chen et al., arXiv:2405.13962v3"
NEUMAYER = "Neumayer et al. (2024)"
DERIVED = "derived here (model-derived, not peer reviewed)"


@dataclass(frozen=True)
class Rule:
    """Laws within `scope` that meet `condition` get `status`.

    `gist` says why in plain words, in a template for `wording.fill`.
    `assumes` is what the proof needs beyond an index that was estimated from data.
    """

    name: str
    status: str
    condition: Expr
    scope: Scope = anything
    _: KW_ONLY
    gist: str
    page: str
    source: str = DERIVED
    assumes: str | None = None

    @property
    def predicate(self) -> Expr:
        """The condition in (d, alpha, beta1, beta2), as the paper writes it."""
        return self.condition.xreplace(symbols.IN_EXPONENTS)

    @cached_property
    def clauses(self) -> list[Clause]:
        """The alternatives of the condition, shortest first."""
        return sorted(alternatives(self.condition), key=len)


def alternatives(condition: Expr) -> list[Clause]:
    """The `condition` as clauses, one of which must hold."""
    if isinstance(condition, sp.Or):
        return [clause for part in condition.args for clause in alternatives(part)]
    if isinstance(condition, sp.And):
        return [sum(chosen, ()) for chosen in product(*map(alternatives, condition.args))]
    return [()] if condition is sp.true else [(condition,)]


def slack(relation: Expr) -> Expr:
    """Positive where an inequality holds strictly."""
    return relation.rhs - relation.lhs if "<" in relation.rel_op else relation.lhs - relation.rhs


class _Form(NamedTuple):
    sides: tuple[Expr, Expr]  # Times the denominator, which the rest of a clause keeps positive.
    helps: dict[Expr, bool]  # Does raising the symbol raise the slack?


@cache
def _form(relation: Expr) -> _Form:
    # Every slack is affine in each ranged symbol, with a slope of one sign on its clause.
    reference = dict.fromkeys(relation.free_symbols, sp.Integer(3))
    room = slack(relation)
    raised = {x: room.xreplace(reference | {x: sp.Integer(4)}) for x in reference}
    helps = {x: bool(value > room.xreplace(reference)) for x, value in raised.items()}
    top, bottom = relation.rhs.as_numer_denom()
    return _Form((relation.lhs * bottom, top), helps)


def corner(relation: Expr, spans: Spans, *, best: bool = False) -> dict[Expr, Expr]:
    """The ends of the ranges at which a relation is hardest (or easiest) to meet."""
    return {x: spans[x][helps == best] for x, helps in _form(relation).helps.items()}


def truth(relation: Expr, spans: Spans, *, best: bool = False) -> Expr:
    """Does it hold over the whole ranges? True, false, or a relation in the free symbols."""
    form, values = _form(relation), corner(relation, spans, best=best)
    pulls = [(values[x] == sp.oo) == form.helps[x] for x in values if values[x].is_infinite]
    if pulls:
        return sp.S(all(pulls))
    return relation.func(*(side.xreplace(values) for side in form.sides))


def remainder(clause: Clause, spans: Spans, *, best: bool = False) -> frozenset[Expr] | None:
    """What a clause still asks of the free symbols, or None if it fails."""
    open_relations = set()
    for relation in clause:
        value = truth(relation, spans, best=best)
        if value is sp.false:
            return None
        if value is not sp.true:
            open_relations.add(value)
    return frozenset(open_relations)


def any_of(remainders: Iterable[frozenset[Expr]]) -> Expr:
    """Their disjunction, without alternatives that ask more than another does."""
    kept: list[frozenset[Expr]] = []
    for one in sorted(set(remainders), key=lambda one: (len(one), len(_implied(one)))):
        if not any(earlier <= _implied(one) for earlier in kept):
            kept.append(one)
    return sp.Or(*(sp.And(*one) for one in kept))


def _implied(relations: frozenset[Expr]) -> frozenset[Expr]:
    return relations | {relation.weak for relation in relations}
