"""Does the value on samples approach the value on the laws? Finite is not enough for that."""

from dataclasses import replace
from typing import Any

import sympy as sp

from divcheck import tails
from divcheck.divergences import Divergence, MMDMoreau, Proximal
from divcheck.symbolic import profiles, scopes, symbols
from divcheck.symbolic.deciding import decide, resolve
from divcheck.symbolic.problem import Problem, pose
from divcheck.symbolic.rules import Rule
from divcheck.symbolic.symbols import BELOW_KL, FROM_KL, LOG_MOMENT, MOMENT, NO_MOMENT, a, b, d
from divcheck.symbolic.theorems import EXTRAPOLATES, FINITE, INFINITE, Q_MOMENT
from divcheck.symbolic.verdict import UNKNOWN, Verdict

ESTIMABLE, NOT_ESTIMABLE = "estimable", "not estimable"
_CONVERGES = "the sample value converges to the true one"
_STRAYS = (
    "the farthest points of {P} are too far from those of {Q}, and the unclipped sample value "
    "does not settle; its expectation is infinite too"
)
_HEAVY = FROM_KL & MOMENT.negated
# Q's points lie so thickly around P's farthest that moving those costs nothing in the limit.
_SURROUNDED = b < a - d * (1 - a / symbols.p)


def _spread(problem: Problem) -> bool:
    """P's far points are spread over all d dimensions."""
    spread = problem.d == 1 or scopes.p_spread(problem)
    return problem.d is not None and spread and scopes.no_logs(problem)


def _surrounds(problem: Problem) -> bool:
    """Q's density is known to follow its power law wherever P goes far out."""
    first, second = problem.first, problem.second
    if problem.d is None or problem.estimated or not scopes.no_logs(problem):
        return False
    if isinstance(first, tails.Sides) or isinstance(second, tails.Sides):
        return all(
            ours == tails.Bounded()
            or (
                profiles.has_ceiling(ours)
                and profiles.is_spread(theirs)
                and profiles.index(theirs) == profiles.index(second)
            )
            for ours, theirs in zip(tails.sides(first), tails.sides(second), strict=True)
        )
    return profiles.is_spread(second) and scopes.dominated(problem)


def _rule(
    name: str, status: str, condition: Any, scope: Any = scopes.anything, **rest: Any
) -> Rule:
    return Rule(name, status, condition, scope, page="estimability", **rest)


_HAS_MOMENT = f"{{P}} has a finite {{moment}} and {_CONVERGES}"
_strays = {"gist": _STRAYS, "assumes": EXTRAPOLATES}
PROXIMAL = (
    _rule(
        "E6 (α below 1)",
        ESTIMABLE,
        BELOW_KL,
        gist=f"with α below 1 far points have a bounded effect, and {_CONVERGES}",
    ),
    _rule(
        "E3 (consistency)", ESTIMABLE, FROM_KL & LOG_MOMENT, gist=_HAS_MOMENT, assumes=EXTRAPOLATES
    ),
    _rule(
        "E8 (heavier target)",
        ESTIMABLE,
        _HEAVY & _SURROUNDED,
        _surrounds,
        gist=f"{_CONVERGES} in probability, though its expectation is infinite",
    ),
    _rule("E5 (stray points)", NOT_ESTIMABLE, _HEAVY & (b >= a), scopes.no_logs, **_strays),
    _rule("E5 (stray points)", NOT_ESTIMABLE, _HEAVY & _SURROUNDED.negated, _spread, **_strays),
    _rule("E5 (stray points)", NOT_ESTIMABLE, FROM_KL & (a < symbols.p) & (b > a), **_strays),
)
EXPECTATION = (
    _rule(
        "E4 (expectation)",
        FINITE,
        BELOW_KL | (LOG_MOMENT & Q_MOMENT),
        gist="the sample value has a finite expectation",
        assumes=EXTRAPOLATES,
    ),
    _rule(
        "E4 (expectation)",
        INFINITE,
        FROM_KL & NO_MOMENT,
        gist="the unclipped sample value has an infinite expectation at every sample size",
        assumes=EXTRAPOLATES,
    ),
)
ENVELOPE = (
    Rule(
        "E7 (envelope)",
        ESTIMABLE,
        sp.true,
        gist=f"the kernel is bounded, so {_CONVERGES} whatever the tails",
        page="estimability",
    ),
)


def expectation(problem: Problem) -> Verdict:
    """Whether a proximal's plug-in value has a "finite" or an "infinite" expectation."""
    return resolve(decide(EXPECTATION, problem, (FINITE, INFINITE)), problem)


def estimability(divergence: Divergence, p: Any = None, q: Any = None, **given: Any) -> Verdict:
    """Decide whether the plug-in value is "estimable" or "not estimable", or say "unknown".

    Estimable means that it converges in probability, on samples of equal size. `divergence`, `p`,
    `q` and the `given` arguments (`d`, `beta1`, `beta2`, `paper_only`, `names`) are those of
    `finiteness`. Two equal Cauchy laws have divergence 0, which is finite but not estimable:

    >>> from divcheck import W1Proximal, laws
    >>> estimability(W1Proximal(), laws.StudentT(nu=1), laws.StudentT(nu=1)).status
    'not estimable'
    >>> estimability(W1Proximal(), laws.StudentT(nu=1), laws.StudentT(nu=0.5)).status
    'estimable'
    """
    problem = pose(divergence, p, q, **given)
    rules: tuple[Rule, ...] = ()
    if isinstance(divergence, Proximal | MMDMoreau):
        rules = ENVELOPE if isinstance(divergence, MMDMoreau) else PROXIMAL
    verdict = resolve(decide(rules, problem, (ESTIMABLE, NOT_ESTIMABLE)), problem)
    if rules and verdict.status == UNKNOWN and (mean := expectation(problem)).status == INFINITE:
        return replace(verdict, reason=f"{verdict.reason} {mean.reason}")
    return verdict
