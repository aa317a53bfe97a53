"""Does the value on samples approach the value on the laws? Finite is not enough for that."""

from typing import Any

import sympy as sp

from divcheck.divergences import Divergence, MMDMoreau, Proximal
from divcheck.symbolic.deciding import decide, resolve
from divcheck.symbolic.problem import pose
from divcheck.symbolic.rules import Rule
from divcheck.symbolic.symbols import BELOW_KL, FROM_KL, LOG_MOMENT, NO_MOMENT
from divcheck.symbolic.theorems import EXTRAPOLATES
from divcheck.symbolic.verdict import Verdict

ESTIMABLE, NOT_ESTIMABLE = "estimable", "not estimable"
_CONVERGES = "the sample value converges to the true one"

PROXIMAL = (
    Rule(
        "E6 (α below 1)",
        ESTIMABLE,
        BELOW_KL,
        gist=f"with α below 1 far points have a bounded effect, and {_CONVERGES}",
        page="estimability",
    ),
    Rule(
        "E3 (consistency)",
        ESTIMABLE,
        FROM_KL & LOG_MOMENT,
        gist=f"{{P}} has a finite {{moment}} and {_CONVERGES}",
        page="estimability",
        assumes=EXTRAPOLATES,
    ),
    Rule(
        "E4 (infinite mean)",
        NOT_ESTIMABLE,
        FROM_KL & NO_MOMENT,
        gist="{P} has no finite {moment}, and the unclipped sample value has an infinite "
        "expectation at every sample size",
        page="estimability",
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


def estimability(divergence: Divergence, p: Any = None, q: Any = None, **given: Any) -> Verdict:
    """Decide whether the plug-in value is "estimable" or "not estimable", or say "unknown".

    The other arguments (`d`, `beta1`, `beta2`, `paper_only`, `names`) are those of `finiteness`.
    Two equal Cauchy laws have divergence 0, which is finite but not estimable:

    >>> from divcheck import W1Proximal, laws
    >>> estimability(W1Proximal(), laws.StudentT(nu=1), laws.StudentT(nu=1)).status
    'not estimable'
    """
    problem = pose(divergence, p, q, **given)
    rules: tuple[Rule, ...] = ()
    if isinstance(divergence, Proximal | MMDMoreau):
        rules = ENVELOPE if isinstance(divergence, MMDMoreau) else PROXIMAL
    verdict = decide(rules, problem, (ESTIMABLE, NOT_ESTIMABLE))
    return resolve(verdict, problem)
