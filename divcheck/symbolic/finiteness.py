"""Is a divergence finite for two laws, or two tails?"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from divcheck.divergences import AlphaDivergence, Divergence, MMDMoreau, Wasserstein
from divcheck.symbolic import theorems
from divcheck.symbolic.deciding import decide, resolve
from divcheck.symbolic.problem import Overlap, Problem, intrinsic, pose
from divcheck.symbolic.rules import DERIVED, Rule
from divcheck.symbolic.splitting import combine, split
from divcheck.symbolic.theorems import FINITE, INFINITE
from divcheck.symbolic.verdict import UNKNOWN, Verdict
from divcheck.symbolic.wording import fill

EMBEDDINGS = ("lipschitz", "bi-lipschitz")


def rules_for(divergence: Divergence) -> Sequence[Rule]:
    match divergence:
        case MMDMoreau():
            return theorems.ENVELOPE
        case AlphaDivergence():
            return theorems.ALPHA_DIVERGENCE
        case Wasserstein():
            return theorems.WASSERSTEIN
    return theorems.PROXIMAL


def _embedded(rules: Sequence[Rule], embedding: str) -> list[Rule]:
    """Corollary 1: a Lipschitz map keeps "finite", and only a bi-Lipschitz one keeps "infinite"."""
    if embedding not in EMBEDDINGS:
        raise ValueError(f"embedding must be {' or '.join(EMBEDDINGS)}, got {embedding!r}.")
    return [
        replace(
            rule,
            name=f"Corollary 1 with {rule.name}",
            page="corollary-1",
            source=rule.source if rule.name in ("Theorem 1(i)", "Theorem 1(ii)") else DERIVED,
        )
        for rule in rules
        if rule.status == FINITE or embedding == "bi-lipschitz"
    ]


def judge(problem: Problem, rules: Sequence[Rule]) -> Verdict:
    """The verdict on a posed problem, with any free symbols still unsolved."""
    whole = decide(rules, problem, (FINITE, INFINITE))
    pieces = split(problem) if whole.status == UNKNOWN and not problem.paper_only else None
    return combine(whole, pieces, lambda piece: judge(piece, rules)) if pieces else whole


def _explained(verdict: Verdict, problem: Problem) -> Verdict:
    plain = isinstance(problem.divergence, AlphaDivergence) and problem.overlap is Overlap.UNKNOWN
    if not plain or verdict.status != UNKNOWN:
        return verdict
    note = fill("Tails cannot prove it finite, as {P} may have mass where {Q} has none.", problem)
    return replace(verdict, reason=f"{verdict.reason} {note}")


def finiteness(
    divergence: Divergence,
    p: Any = None,
    q: Any = None,
    *,
    d: Any = None,
    beta1: Any = None,
    beta2: Any = None,
    intrinsic_dim: Any = None,
    embedding: str | None = None,
    paper_only: bool = False,
    names: tuple[str, str] = ("P", "Q"),
) -> Verdict:
    """Decide whether `divergence`(P || Q) is "finite" or "infinite", or else say "unknown".

    Describe each law by `p` or `q` (a law, a frozen `scipy.stats` law, or a description from
    `divcheck.tails`), or by its density exponent, `beta1` or `beta2`, in dimension `d`. Numbers
    are read exactly, and any may be a SymPy symbol. An index interval gets a status only if all
    of it does.

    With `intrinsic_dim` or `embedding`, the laws are described before a "lipschitz" (the
    default) or "bi-lipschitz" embedding in R^d. `paper_only` leaves out the rules derived here.
    `names` are the words for P and Q in the reason.

    >>> from divcheck import W1Proximal
    >>> verdict = finiteness(W1Proximal(alpha=2), d=2, beta1=3, beta2=3.5)
    >>> verdict.status, verdict.rule, verdict.margin
    ('finite', 'Theorem 1(i)', Fraction(1, 2))
    """
    rules = rules_for(divergence)
    if intrinsic_dim is not None or embedding is not None:
        d, rules = intrinsic(d, intrinsic_dim), _embedded(rules, embedding or EMBEDDINGS[0])
    problem = pose(
        divergence, p, q, d=d, beta1=beta1, beta2=beta2, paper_only=paper_only, names=names
    )
    return _explained(resolve(judge(problem, rules), problem), problem)
