"""Apply a list of rules to a problem."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import sympy as sp

from divcheck.symbolic import regions, wording
from divcheck.symbolic.cells import Cells, OutOfReachError
from divcheck.symbolic.problem import Problem
from divcheck.symbolic.rules import DERIVED, Clause, Rule, any_of, corner, remainder, slack, truth
from divcheck.symbolic.symbols import Expr
from divcheck.symbolic.verdict import UNKNOWN, Verdict

_MOST_CELLS = 3000  # Simplifying is a courtesy, and must stay quick.


def _margin(relations: list[Expr], problem: Problem) -> Fraction | float | None:
    slacks = [slack(r).xreplace(corner(r, problem.spans)) for r in relations]
    if not slacks or any(value.free_symbols for value in slacks):
        return None
    least = min(slacks)
    if least.is_Rational and not problem.estimated:
        return Fraction(int(least.p), int(least.q))
    return math.inf if least.is_infinite else float(least)


def _proved(rule: Rule, clause: Clause, problem: Problem, statuses: Sequence[str]) -> Verdict:
    relations = wording.tail_relations(clause, problem)
    gist = wording.fill(rule.gist, problem)
    reason = f"{wording.facts(relations, problem)}, so {gist}" if relations else gist
    shown = relations or clause
    assumes = rule.assumes if problem.estimated else None
    return Verdict(
        status=rule.status,
        rule=rule.name,
        reason=wording.sentence(reason, problem),
        source=rule.source,
        inequality=wording.inequality(shown, problem) or None,
        margin=_margin(relations, problem),
        assumes=assumes and wording.fill(assumes, problem),
        page=f"theory/{rule.page}.md",
        conditions={status: sp.S(status == rule.status) for status in statuses},
        latex=wording.latex(shown, problem),
    )


def _lacking(rules: Sequence[Rule], problem: Problem, *, reachable: bool) -> list[str]:
    """What each clause that fails on the tails alone lacks; if `reachable`, within the ranges."""
    wishes = {}
    for clause in (clause for rule in rules for clause in rule.clauses):
        failed = [r for r in clause if truth(r, problem.spans) is sp.false]
        on_tails = wording.tail_relations(tuple(failed), problem)
        possible = not reachable or remainder(clause, problem.spans, best=True) is not None
        if len(on_tails) == len(failed) > 0 and possible:
            # Of two clauses that differ only in their bounds, the later asks less.
            bounded = wording.tail_relations(clause, problem)
            kind = frozenset(r.lhs if r in bounded else r for r in clause)
            wishes[kind] = wording.wishes(on_tails, problem)
    return list(dict.fromkeys(wishes.values()))


def _undecided(rules: Sequence[Rule], problem: Problem, statuses: Sequence[str]) -> Verdict:
    known = f"{problem.names[0]}: {problem.first}; {problem.names[1]}: {problem.second}"
    in_favour = [rule for rule in rules if rule.status == statuses[0]]
    if problem.estimated and (wishes := _lacking(in_favour, problem, reachable=True)):
        rule, reason = "intervals too wide", f"The index intervals do not decide it ({known})"
    else:
        wishes = _lacking(in_favour, problem, reachable=False)
        kind = "rule of the papers" if problem.paper_only else "proved rule"
        rule, reason = "no rule applies", f"No {kind} applies ({known})"
    goal = "a rate" if len(statuses) == 1 else f'"{statuses[0]}"'
    needs = f"; {goal} needs {', or '.join(wishes[:2])}" if wishes else ""
    return Verdict(
        status=UNKNOWN,
        rule=rule,
        reason=f"{reason}{needs}.",
        conditions=dict.fromkeys(statuses, sp.false),
        latex=rf"\text{{{rule}}}",
    )


def decide(rules: Sequence[Rule], problem: Problem, statuses: Sequence[str]) -> Verdict:
    """The verdict of the first rule that holds. `statuses` lists the possible ones, "yes" first.

    If only free symbols stand in the way, the verdict carries the conditions on them.
    """
    allowed = (rule for rule in rules if not (problem.paper_only and rule.source == DERIVED))
    rules = [rule for rule in allowed if rule.scope(problem)]
    pending = []
    for rule in rules:
        for clause in rule.clauses:
            rest = remainder(clause, problem.spans)
            if rest == frozenset():
                return _proved(rule, clause, problem, statuses)
            if rest is not None:
                pending.append((rule, rest))
    if not pending:
        return _undecided(rules, problem, statuses)
    conditions = {s: any_of(rest for rule, rest in pending if rule.status == s) for s in statuses}
    if problem.free_symbols != {problem.alpha}:  # A set of alphas is simple already.
        conditions = _simplified(conditions, problem)
    used = _contributors([pair for pair in pending if conditions[pair[0].status] is not sp.false])
    if not used:
        return _undecided(rules, problem, statuses)
    assumptions = dict.fromkeys(r.assumes for r in used if r.assumes and problem.estimated)
    verdict = Verdict(
        status=UNKNOWN,
        rule=", ".join(dict.fromkeys(rule.name for rule in used)),
        reason="",  # `resolve` words it, once the conditions are complete.
        source=DERIVED if any(rule.source == DERIVED for rule in used) else used[0].source,
        assumes=wording.fill("; ".join(assumptions), problem) or None,
        conditions=conditions,
    )
    return _settled(verdict, problem)


def _contributors(pending: list[tuple[Rule, frozenset[Expr]]]) -> list[Rule]:
    """The rules that do not merely repeat an earlier one."""
    return [
        rule
        for i, (rule, rest) in enumerate(pending)
        if not any(earlier <= rest for _, earlier in pending[:i])
    ]


def _simplified(conditions: Mapping[str, Expr], problem: Problem) -> dict[str, Expr]:
    """Drop what the conditions ask in vain, given that alpha and the indices are positive."""
    if not any(condition.free_symbols for condition in conditions.values()):
        return dict(conditions)
    whole = {x: sp.Dummy(integer=True) for x in problem.free_symbols if x == problem.d}
    back = {dummy: x for x, dummy in whole.items()}
    domain = sp.And(*(value > 0 for value in problem._positives if value.free_symbols))
    given = {status: condition.xreplace(whole) for status, condition in conditions.items()}
    with suppress(OutOfReachError):
        cells = Cells(given.values(), domain.xreplace(whole), most=_MOST_CELLS)
        if cells.complete and cells.everywhere:
            return {status: cells.simplified(c).xreplace(back) for status, c in given.items()}
    return dict(conditions)


def _settled(verdict: Verdict, problem: Problem) -> Verdict:
    """A conditional verdict gets a status if one of its conditions always holds."""
    always = [status for status, condition in verdict.conditions.items() if condition is sp.true]
    if verdict.reason or not always:
        return verdict
    symbols = ", ".join(sorted(map(wording.formula, problem.free_symbols)))
    reason, latex = f"This holds for every {symbols}.", r"\text{for all values}"
    return replace(verdict, status=always[0], reason=reason, latex=latex)


def resolve(verdict: Verdict, problem: Problem) -> Verdict:
    """Solve a verdict's conditions for the problem's free symbol, and put them in words."""
    if not problem.free_symbols:
        return verdict
    conditions = _simplified(verdict.conditions, problem)
    verdict = _settled(replace(verdict, conditions=conditions), problem)
    free = set().union(*(c.free_symbols for c in conditions.values())) or problem.free_symbols
    if len(free) > 1:
        texts = {
            s: (wording.formula(c), sp.latex(c)) for s, c in conditions.items() if c != sp.false
        }
        return _worded(verdict, texts)
    (x,) = free
    domain = regions.solve(problem.domain(x), x) & regions.allowed(x)
    if x == problem.d:
        domain &= sp.Naturals
    if domain.is_empty:
        raise ValueError(f"No value of {x} gives a positive alpha and positive tail indices.")
    sets = {
        status: regions.listed(regions.solve(c, x) & domain) for status, c in conditions.items()
    }
    status = next(
        (status for status, values in sets.items() if values == regions.listed(domain)),
        verdict.status,
    )
    texts = {
        s: (f"{wording.formula(x)} ∈ {wording.set_text(v)}", rf"{sp.latex(x)} \in {sp.latex(v)}")
        for s, v in sets.items()
        if not v.is_empty
    }
    if not (texts or verdict.reason):  # The conditions hold for no admissible value.
        nowhere = dict.fromkeys(conditions, sp.false)
        verdict = Verdict(status=status, rule="no rule applies", reason="", conditions=nowhere)
    return _worded(replace(verdict, status=status, regions=sets), texts)


def _worded(verdict: Verdict, texts: dict[str, tuple[str, str]]) -> Verdict:
    """Word a conditional verdict from the plain and LaTeX form of each status's condition."""
    if verdict.reason:
        return verdict
    cases = "; ".join(f"{status} if {plain}" for status, (plain, _) in texts.items())
    rows = r" \\ ".join(rf"\text{{{status} if }} {tex}" for status, (_, tex) in texts.items())
    reason = f"{cases[0].upper()}{cases[1:]}." if cases else "No proved rule applies to any value."
    return replace(verdict, reason=reason, latex=rows)
