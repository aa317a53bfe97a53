"""Every finiteness rule. The first that applies decides, so the paper's come first.

Each is stated and proved on the page of theory/ that it names.
"""

from functools import partial

import sympy as sp

from divcheck.symbolic import scopes
from divcheck.symbolic.problem import Overlap
from divcheck.symbolic.rules import NEUMAYER, PAPER, PUBLISHED, Rule
from divcheck.symbolic.scopes import every
from divcheck.symbolic.symbols import (
    ABOVE_KL,
    BELOW_KL,
    CONJUGATE,
    FROM_KL,
    KL,
    LOG_MOMENT,
    LOG_RATIO,
    MOMENT,
    NO_MOMENT,
    NO_RATIO,
    RATIO,
    Expr,
    a,
    b,
    d,
    k1,
    k2,
    p,
    s,
    sigma,
)

FINITE, INFINITE = "finite", "infinite"

Q_MOMENT, NO_Q_MOMENT = (c.xreplace({a: b, k1: k2}) for c in (LOG_MOMENT, NO_MOMENT))
_ENTROPY, _NO_ENTROPY = (c.xreplace({p: s}) for c in (LOG_MOMENT, NO_MOMENT))  # E|X|^s.
_Q_LIGHT = RATIO.negated.strict.xreplace({a: p})  # Q has a moment of order p alpha'.

_MOVES = ABOVE_KL & MOMENT
_STAYS = ABOVE_KL & RATIO
_ESCAPES = ABOVE_KL & MOMENT.negated & RATIO.negated

EXTRAPOLATES = "the tails go on beyond the data as they do within it"
_COVERS = (
    "{Q}'s tail reaches every direction that {P}'s does, and both densities follow their power "
    "laws there, which an index of the radius cannot show"
)


def _finite(name: str, condition: Expr, scope: scopes.Scope = scopes.anything, **rest: str) -> Rule:
    return Rule(name, FINITE, condition, scope, **rest)


def _infinite(
    name: str, condition: Expr, scope: scopes.Scope = scopes.anything, **rest: str
) -> Rule:
    return Rule(name, INFINITE, condition, scope, **{"assumes": EXTRAPOLATES, **rest})


# The ways in which a proximal divergence is decided.
_moved = partial(
    _finite,
    gist="{P} has a finite {moment} and its tail can be moved at finite cost",
    assumes=EXTRAPOLATES,
)
_kept = partial(_finite, gist="{Q}'s tail is heavy enough to account for {P}'s", assumes=_COVERS)
_logarithm = partial(
    _finite,
    gist="KL charges only the logarithm of the density ratio, which has a finite mean as {Q} is "
    "heavy-tailed ({q_tail})",
    assumes=_COVERS,
)
_entropy = partial(
    _finite, gist="the logarithm of the density ratio has a finite mean", assumes=_COVERS
)
_escaped = partial(
    _infinite, gist="{P}'s tail is too heavy to move at finite cost, and {Q}'s too light to match"
)

_EQUAL = _finite(
    "I3 (equal laws)",
    sp.true,
    scopes.overlap(Overlap.EQUAL),
    gist="the two laws are equal, so the value is 0",
    page="identities",
)
_BELOW_KL = _finite(
    "I13 (α below 1)",
    BELOW_KL,
    gist="with α below 1 the value is at most 1/(α(1 − α)), whatever the tails",
    page="below-kl",
)
_EXAMPLE = scopes.overlap(Overlap.EXAMPLE_1)
_W1, _W2 = every(scopes.w1, scopes.polynomial), every(scopes.w2, scopes.polynomial)
_OTHER = scopes.beyond_paper
_T8 = {b: sigma}

PROXIMAL = (
    _moved("Example 1", _MOVES, every(scopes.w1, _EXAMPLE), page="example-1", source=PAPER),
    _moved("Theorem 1(ii)", _MOVES, _W1, page="theorem-1", source=PAPER),
    _kept("Theorem 1(i)", _STAYS, _W1, page="theorem-1", source=PAPER),
    _escaped("Theorem 1 (only if)", _ESCAPES, _W1, page="theorem-1", source=PAPER),
    _moved("Theorem 2(ii)", _MOVES, _W2, page="theorem-2", source=PAPER),
    _kept("Theorem 2(i)", _STAYS, _W2, page="theorem-2", source=PAPER),
    _logarithm("Proposition 1", KL, _W1, page="kl", source=PAPER),
    _escaped("Converse of Theorem 2", _ESCAPES, _W2, page="theorem-2"),
    _logarithm("Proposition 1 for W2", KL, _W2, page="kl"),
    _BELOW_KL,
    _moved(
        "T1 (finite moment)",
        FROM_KL & LOG_MOMENT,
        every(_OTHER, scopes.w1),
        page="finite-moment",
        source=PUBLISHED,
    ),
    _moved("T1 (finite moment)", LOG_MOMENT, _OTHER, page="finite-moment"),
    _kept("Logarithmic corrections", ABOVE_KL & LOG_RATIO, scopes.logs, page="logarithms"),
    _escaped(
        "Logarithmic corrections", ABOVE_KL & NO_MOMENT & NO_RATIO, scopes.logs, page="logarithms"
    ),
    _kept("T6 (nested cones)", _STAYS, scopes.cones, page="cones"),
    _escaped("T6 (nested cones)", _ESCAPES, scopes.cones, page="cones"),
    _infinite(
        "T7 (uncovered cone)",
        FROM_KL & NO_MOMENT,
        scopes.uncovered,
        gist="{P} has no finite {moment} in directions where {Q} has no tail at all",
        page="cones",
    ),
    _kept("T8 (product target)", _STAYS.xreplace(_T8), scopes.q_product, page="products"),
    _escaped(
        "T8 (product target)",
        _ESCAPES.xreplace(_T8),
        every(scopes.q_product, scopes.p_spread, scopes.no_logs),
        page="products",
    ),
    _logarithm("T9 (product source)", KL, every(scopes.p_product, scopes.q_heavy), page="products"),
    _escaped(
        "T9 (product source)", _ESCAPES, every(scopes.p_product, scopes.no_logs), page="products"
    ),
    _escaped("T2 (light target)", ABOVE_KL & NO_MOMENT & _Q_LIGHT, _OTHER, page="light-target"),
    _logarithm("T4 (KL, heavy target)", KL, every(_OTHER, scopes.q_heavy), page="kl"),
    _entropy("T3 (KL, light target)", KL & _ENTROPY, scopes.q_maybe_light, page="kl"),
    _escaped("T3 (KL, light target)", KL & NO_MOMENT & _NO_ENTROPY, scopes.q_light, page="kl"),
    _kept("Lemma S", _STAYS, every(_OTHER, scopes.dominated), page="lemma-s"),
    _kept(
        "T11 (smoothing)", ABOVE_KL & (b < CONJUGATE * a - d), scopes.p_smoothed, page="smoothing"
    ),
    _logarithm("T11 (smoothing)", KL, every(scopes.p_smoothed, scopes.q_slow), page="smoothing"),
    _escaped("Corollary N", _ESCAPES, every(_OTHER, scopes.no_logs), page="lemma-n"),
    _EQUAL,
)

_LOCAL = scopes.overlap(Overlap.BOUNDED_RATIO)
_NO_DENSITY = "{P} has mass where {Q} has none"
_TOO_LIGHT = "{Q}'s tail is too light to account for {P}'s"

ALPHA_DIVERGENCE = (
    _infinite("Example 1", ABOVE_KL, _EXAMPLE, gist=_NO_DENSITY, page="example-1", source=PAPER),
    _BELOW_KL,
    _EQUAL,
    _infinite(
        "P1 (singular part)",
        FROM_KL,
        scopes.overlap(Overlap.SINGULAR, Overlap.EXAMPLE_1),
        gist=_NO_DENSITY,
        page="plain",
    ),
    _finite(
        "P2 (bounded ratio)",
        sp.true,
        every(_LOCAL, scopes.p_bounded),
        gist="the density ratio is bounded on the support of {P}",
        page="plain",
    ),
    _kept("P3 (tail integral)", _STAYS, every(_LOCAL, scopes.dominated), page="plain"),
    _infinite(
        "P3 (tail integral)",
        ABOVE_KL & RATIO.negated,
        scopes.no_logs,
        gist=_TOO_LIGHT,
        page="plain",
    ),
    _logarithm("P4 (KL, heavy target)", KL, every(_LOCAL, scopes.q_heavy), page="plain"),
    _entropy(
        "P5 (KL, light target)",
        KL & _ENTROPY,
        every(_LOCAL, scopes.q_maybe_light),
        page="plain",
    ),
    _infinite(
        "P5 (KL, light target)", KL & _NO_ENTROPY, scopes.q_light, gist=_TOO_LIGHT, page="plain"
    ),
)

_UNEQUAL = "the heavier tail has no finite {moment}, and the other cannot match it"

WASSERSTEIN = (
    _infinite(
        "Example 1",
        MOMENT,
        every(scopes.w1, _EXAMPLE),
        gist="{P} has a finite mean and {Q} has none",
        page="example-1",
        source=PAPER,
    ),
    _finite(
        "P6 (both moments)",
        LOG_MOMENT & Q_MOMENT,
        gist="both laws have a finite {moment}",
        page="plain",
        assumes=EXTRAPOLATES,
    ),
    _infinite(
        "P7 (unequal tails)",
        (NO_MOMENT & (a < b)) | (NO_Q_MOMENT & (b < a)),
        gist=_UNEQUAL,
        page="plain",
    ),
    _EQUAL,
)

ENVELOPE = (
    _finite(
        "Moreau envelope",
        sp.true,
        gist="the kernel is bounded, so the MMD envelope is finite whatever the tails",
        page="envelope",
        source=NEUMAYER,
    ),
)
