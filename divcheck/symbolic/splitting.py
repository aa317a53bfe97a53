"""Pairs that are decided piece by piece: side by side on the line, or coordinate by coordinate."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import sympy as sp

from divcheck import tails
from divcheck.symbolic.problem import Overlap, Problem
from divcheck.symbolic.rules import DERIVED
from divcheck.symbolic.theorems import FINITE, INFINITE
from divcheck.symbolic.verdict import UNKNOWN, Verdict


class Split(NamedTuple):
    rule: str
    page: str
    pieces: dict[str, Problem]
    proves_infinite: bool = True


def split(problem: Problem) -> Split | None:
    first, second = problem.first, problem.second
    # The pieces of a singular pair need not be singular, nor those of Example 1 be Example 1.
    overlap = problem.overlap if problem.overlap is Overlap.BOUNDED_RATIO else Overlap.UNKNOWN

    def piece(pair: tuple[tails.Tail, tails.Tail]) -> Problem:
        return replace(problem, first=pair[0], second=pair[1], d=sp.S.One, overlap=overlap)

    if isinstance(first, tails.Product) and isinstance(second, tails.Product):
        pairs = enumerate(zip(first.factors, second.factors, strict=True), start=1)
        pieces = {f"Coordinate {i}": piece(pair) for i, pair in pairs}
        return Split("T10 (coordinate by coordinate)", "products", pieces)
    if isinstance(first, tails.Cone | tails.Product) or isinstance(
        second, tails.Cone | tails.Product
    ):
        return None
    if not (isinstance(first, tails.Sides) or isinstance(second, tails.Sides)):
        return None
    left, right = map(piece, zip(tails.sides(first), tails.sides(second), strict=True))
    # An index of the radius does not say on which side the heavy tail lies.
    placed = not isinstance(first, tails.Estimated | tails.Survival)
    if problem.divergence.cost_power and problem.divergence.entropy_order is None:  # Plain W_p.
        placed &= not isinstance(second, tails.Estimated | tails.Survival)
    return Split("T5 (side by side)", "sides", {"Left side": left, "Right side": right}, placed)


def _tightness(verdict: Verdict) -> tuple[bool, float]:
    """The piece worth reporting has the least margin; one without a tail comes last."""
    return verdict.margin == math.inf, math.inf if verdict.margin is None else float(verdict.margin)


def combine(whole: Verdict, parts: Split, judge: Callable[[Problem], Verdict]) -> Verdict:
    """Finite if every piece is, and infinite if any piece is. `whole` is what was known before."""
    verdicts = {label: judge(piece) for label, piece in parts.pieces.items()}
    finite = sp.And(*(v.conditions[FINITE] for v in verdicts.values()))
    some = sp.Or if parts.proves_infinite else sp.And
    infinite = some(*(v.conditions[INFINITE] for v in verdicts.values()))
    conditions = {
        FINITE: finite | whole.conditions[FINITE],
        INFINITE: infinite | whole.conditions[INFINITE],
    }
    if any(condition.free_symbols for condition in conditions.values()):
        assumptions = dict.fromkeys(v.assumes for v in verdicts.values() if v.assumes)
        return Verdict(
            status=UNKNOWN,
            rule=parts.rule,
            reason="",
            source=DERIVED,
            assumes="; ".join(assumptions) or None,
            conditions=conditions,
        )
    status = next((status for status, c in conditions.items() if c is sp.true), UNKNOWN)
    deciding = [label for label, verdict in verdicts.items() if verdict.status == status]
    if not deciding:
        return whole
    label = min(deciding, key=lambda label: _tightness(verdicts[label]))
    chosen = verdicts[label]
    if status == UNKNOWN:
        return replace(chosen, reason=f"{label}: {chosen.reason}")
    assumptions = dict.fromkeys(verdicts[label].assumes or "" for label in deciding)
    return replace(
        chosen,
        rule=f"{parts.rule} with {chosen.rule}",
        reason=f"{label}: {chosen.reason}" + " The rest is finite too." * (status == FINITE),
        source=DERIVED,
        assumes="; ".join(filter(None, assumptions)) or None,
        page=f"theory/{parts.page}.md",
        conditions=conditions,
    )
