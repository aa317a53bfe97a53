import json
import math
from fractions import Fraction as F
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import divcheck as dc
from divcheck import W1Proximal as W1
from divcheck import W2Proximal as W2
from divcheck import laws, tails
from divcheck.divergences import AlphaDivergence, Wasserstein
from divcheck.symbolic import theorems
from divcheck.symbolic.finiteness import judge
from divcheck.symbolic.problem import pose
from divcheck.symbolic.ranges import finite_alphas
from divcheck.tails import (
    EXPONENTIAL,
    GAUSSIAN,
    Bounded,
    Cone,
    Estimated,
    Lognormal,
    Power,
    Product,
    Sides,
    Unknown,
)

LINES = (Path(__file__).parents[1] / "cases" / "verdicts.jsonl").read_text().splitlines()
CASES = [json.loads(line) for line in LINES]
MMD = dc.MMDMoreau(entropy=dc.entropies.Tsallis(3), kernel=dc.kernels.IMQ(0.05), lam=0.01)
KL, D2 = AlphaDivergence(1), AlphaDivergence(2)
HALF = F(1, 2)


def t(nu, d=1):
    return laws.StudentT(d=d, nu=nu)


def t_product(*nus):
    return laws.Product(*map(t, nus))


@pytest.mark.parametrize("case", CASES)
def test_reference_verdicts(case):
    divergence = getattr(dc, case["divergence"])(alpha=F(case["alpha"]))
    verdict = dc.finiteness(divergence, d=case["d"], beta1=F(case["beta1"]), beta2=F(case["beta2"]))
    assert verdict.status == case["status"]


TABLE = [
    (W1(2), Power(2), Power(9), "finite", "Theorem 1(ii)"),
    (W1(2), Power(1), Power(1.9), "finite", "Theorem 1(i)"),
    (W1(2), Power(1), Power(2), "infinite", "Theorem 1 (only if)"),
    (W1(1), Power(HALF), Power(9), "finite", "Proposition 1"),
    (W2(2), Power(3), Power(9), "finite", "Theorem 2(ii)"),
    (W2(2), Power(2), Power(3), "finite", "Theorem 2(i)"),
    (W2(2), Power(2), Power(4), "infinite", "Converse of Theorem 2"),
    (W2(1), Power(HALF), Power(9), "finite", "Proposition 1 for W2"),
    (W2(HALF), Unknown(), Bounded(), "finite", "I13 (α below 1)"),
    (W1(2), *laws.example_1(0.1), "finite", "Example 1"),
    (W2(2), *laws.example_1(0.1), "finite", "T5 (side by side) with Theorem 2(i)"),
    (W1(2), laws.Normal(d=2), t(1, 2), "finite", "T1 (finite moment)"),
    (W2(2), Lognormal(), Unknown(), "finite", "T1 (finite moment)"),
    (W1(2), Power(1, 2), Bounded(), "finite", "T1 (finite moment)"),
    (W1(2), t(1, 2), laws.Normal(d=2), "infinite", "T2 (light target)"),
    (W1(2), Power(1, 1), Lognormal(), "infinite", "T2 (light target)"),
    (W1(1), t(1, 2), laws.Normal(d=2), "infinite", "T3 (KL, light target)"),
    (W2(1), Power(1.5), EXPONENTIAL, "finite", "T3 (KL, light target)"),
    (W2(1), Power(1), EXPONENTIAL, "infinite", "T3 (KL, light target)"),
    (W2(1), t(2, 3), laws.UniformBall(d=3), "infinite", "T3 (KL, light target)"),
    (W2(1), Power(HALF), Lognormal(), "finite", "T4 (KL, heavy target)"),
    (W1(1), Power(HALF, -3), Power(2, 5), "finite", "T4 (KL, heavy target)"),
    (W1(2), laws.Pareto(0.8), laws.Pareto(1), "finite", "T5 (side by side) with Theorem 1(i)"),
    (W1(2), t(1), laws.Pareto(1), "infinite", "T5 (side by side) with T2 (light target)"),
    (W1(1), t(1), laws.Lognormal(), "infinite", "T5 (side by side) with T3 (KL, light target)"),
    (
        W1(1),
        stats.levy(),
        stats.lognorm(1),
        "finite",
        "T5 (side by side) with T4 (KL, heavy target)",
    ),
    (W1(2), Cone(1, (1, 1)), Cone(1.5, (1, 0)), "finite", "T6 (nested cones)"),
    (W1(2), Cone(1, (1, 1)), Power(2), "infinite", "T6 (nested cones)"),
    (W1(1), Cone(1, (1, 0)), Cone(HALF, (1, 1)), "infinite", "T7 (uncovered cone)"),
    (W1(2), t(1, 2), laws.Product(laws.Pareto(0.1), t(0.1)), "infinite", "T7 (uncovered cone)"),
    (W1(2), Cone(2, (1, 1)), Cone(1, (-1, -1)), "finite", "T1 (finite moment)"),
    (W1(2), tails.Survival(1), t(0.9, 1), "finite", "T11 (smoothing)"),
    (W2(1), tails.Survival(HALF), t(9, 3), "finite", "T11 (smoothing)"),
    (W1(2), t(1, 2), t_product(1, 0.9), "finite", "T8 (product target)"),
    (W1(2), t(1, 2), t_product(1, 1), "infinite", "T8 (product target)"),
    (W1(1), t(1, 2), t_product(1, 1), "finite", "T4 (KL, heavy target)"),
    (W2(1), t_product(1, 3), t(5, 2), "finite", "T9 (product source)"),
    (W1(2), t_product(1, 3), t(2, 2), "infinite", "T9 (product source)"),
    (W1(2), t_product(1, 1), t(1, 2), "unknown", "no rule applies"),
    (
        W1(2),
        t_product(1, 3),
        t_product(1.5, 9),
        "finite",
        "T10 (coordinate by coordinate) with Theorem 1(i)",
    ),
    (
        W1(2),
        t_product(1, 3),
        t_product(2, HALF),
        "infinite",
        "T10 (coordinate by coordinate) with Theorem 1 (only if)",
    ),
    (W1(2), Power(1, 1), Power(2, 0.9), "finite", "Logarithmic corrections"),
    (W1(2), Power(1, 1), Power(2, 1), "infinite", "Logarithmic corrections"),
    (W1(2), Estimated(0.8), Estimated(1, 1.5), "finite", "Lemma S"),
    (W1(2), Estimated(0.5, 0.6), Estimated(1.5), "infinite", "Corollary N"),
    (W1(2), Unknown(), Power(1), "unknown", "no rule applies"),
    (W1(2), Power(1), Unknown(), "unknown", "no rule applies"),
    (W1(2), stats.mielke(1, 1), stats.mielke(1, 1), "finite", "I3 (equal laws)"),
    (MMD, Power(0.01), Bounded(), "finite", "Moreau envelope"),
    (D2, *laws.example_1(), "infinite", "Example 1"),
    (KL, *laws.example_1(), "infinite", "P1 (singular part)"),
    (KL, laws.Normal(), laws.Uniform(), "infinite", "P1 (singular part)"),
    (KL, laws.PointMass(d=2), laws.Normal(d=2), "infinite", "P1 (singular part)"),
    (AlphaDivergence(HALF), laws.PointMass(), t(1), "finite", "I13 (α below 1)"),
    (D2, laws.Uniform(0, 1), laws.Uniform(-1, 1), "finite", "P2 (bounded ratio)"),
    (D2, laws.Normal(), laws.Normal(), "finite", "I3 (equal laws)"),
    (D2, laws.Normal(scale=2), laws.Normal(), "unknown", "no rule applies"),
    (D2, t(3, 2), t(5, 2), "finite", "P3 (tail integral)"),
    (D2, Power(3), Power(5), "unknown", "no rule applies"),
    (D2, Power(3), Power(6), "infinite", "P3 (tail integral)"),
    (KL, Power(3), Power(6), "unknown", "no rule applies"),
    (KL, t(1), t(6), "finite", "P4 (KL, heavy target)"),
    (KL, t(3), laws.Normal(), "finite", "P5 (KL, light target)"),
    (KL, Power(2), GAUSSIAN, "infinite", "P5 (KL, light target)"),
    (Wasserstein(1), *laws.example_1(), "infinite", "Example 1"),
    (Wasserstein(2), Power(3), GAUSSIAN, "finite", "P6 (both moments)"),
    (Wasserstein(2), Power(3), Power(2), "infinite", "P7 (unequal tails)"),
    (Wasserstein(1), Power(1), Power(1), "unknown", "no rule applies"),
    (Wasserstein(1), t(1), t(1), "finite", "I3 (equal laws)"),
    (Wasserstein(1), t(1), laws.Pareto(1), "infinite", "T5 (side by side) with P7 (unequal tails)"),
]


@pytest.mark.parametrize(("divergence", "p", "q", "status", "rule"), TABLE)
def test_each_kind_of_pair_gets_its_rule(divergence, p, q, status, rule):
    verdict = dc.finiteness(divergence, p, q)
    assert (verdict.status, verdict.rule) == (status, rule)
    assert json.loads(json.dumps(verdict.to_dict(), allow_nan=False))["status"] == status
    assert not {"{", "\n"} & set(verdict.reason)
    assert verdict._repr_latex_().count("{") == verdict._repr_latex_().count("}")


def test_the_table_reaches_every_rule():
    rules = theorems.PROXIMAL + theorems.ALPHA_DIVERGENCE + theorems.WASSERSTEIN + theorems.ENVELOPE
    assert {(rule.status, rule.name) for rule in rules} <= {row[3:] for row in TABLE}


INDICES = st.sampled_from([F(1, 3), HALF, F(3, 4), 1, F(3, 2), 2, 3, 4, 6])
ALPHAS = st.sampled_from([HALF, 1, F(4, 3), F(3, 2), 2, 3])
DIVERGENCES = st.builds(lambda kind, alpha: kind(alpha), st.sampled_from([W1, W2]), ALPHAS)
EXACT = st.builds(Power, INDICES, st.sampled_from([0, 0, 0, -1, 1, 2])) | st.sampled_from(
    [GAUSSIAN, EXPONENTIAL, Lognormal(), Bounded()]
)
ON_LINE = EXACT | st.builds(Sides, EXACT, EXACT)
IN_PLANE = (
    EXACT
    | st.builds(Cone, INDICES, st.tuples(*[st.sampled_from([-1, 0, 1])] * 2))
    | st.builds(Product, st.tuples(ON_LINE, ON_LINE))
)


@given(DIVERGENCES, ON_LINE, ON_LINE)
def test_every_pair_of_exact_tails_on_the_line_is_decided(divergence, p, q):
    assert dc.finiteness(divergence, p, q).status != "unknown"


@given(DIVERGENCES, st.tuples(ON_LINE, ON_LINE) | st.tuples(IN_PLANE, IN_PLANE))
def test_verdicts_respect_the_inequalities_between_divergences(divergence, pair):
    """D is at most D_alpha and c W_p^p, and W2Proximal is finite only if W1Proximal is."""
    if dc.finiteness(divergence, *pair).status == "infinite":
        larger = AlphaDivergence(divergence.alpha), Wasserstein(divergence.p), W2(divergence.alpha)
        assert "finite" not in {dc.finiteness(other, *pair).status for other in larger}


@given(DIVERGENCES, st.tuples(ON_LINE, ON_LINE) | st.tuples(IN_PLANE, IN_PLANE))
def test_no_two_rules_contradict_each_other(divergence, pair):
    problem = pose(divergence, *pair)
    statuses = {judge(problem, [rule]).status for rule in theorems.PROXIMAL}
    assert not {"finite", "infinite"} <= statuses


@pytest.mark.parametrize("number", [1.1, np.float32(1.1), F(11, 10), sp.Rational(11, 10)])
def test_a_float_means_the_decimal_that_was_written(number):
    # alpha' = 11 exactly, and in floating point (1.1 - 1) * 11 > 1.1.
    assert dc.finiteness(W1(number), d=1, beta1=2, beta2=12).margin == 0
    assert dc.finiteness(W1(2), d=1, beta1=number, beta2=1.2).status == "infinite"
    assert dc.finiteness(W1(2), t(number), t(2.2)).margin == F(1, 10)


def test_irrational_boundaries_are_exact():
    root = sp.sqrt(2)
    assert dc.finiteness(W2(2), Power(root), Power(2 * root)).status == "infinite"
    assert dc.finiteness(W2(2), Power(root), Power("2.828427124746190097")).status == "finite"


def test_a_verdict_shows_its_numbers_and_its_source():
    verdict = dc.finiteness(W1(F(3, 2)), d=2, beta1=3, beta2="9/2", names=("model", "data"))
    assert verdict.inequality.endswith("5/2 < 3")
    assert verdict.margin == HALF
    assert verdict.reason.startswith("data's tail index (5/2) is below 3")
    assert "Chen" in verdict.source
    assert verdict.assumes is None
    assert r"\frac{5}{2} < 3" in verdict._repr_latex_()
    assert "model-derived, not peer reviewed" in str(dc.finiteness(W2(2), Power(1), Power(2)))


@pytest.mark.parametrize(("divergence", "p", "q", "status", "rule"), TABLE)
def test_paper_only_keeps_exactly_the_published_verdicts(divergence, p, q, status, rule):
    published = rule.startswith(("Theorem", "Example", "Moreau")) or rule == "Proposition 1"
    published |= rule.startswith("T1 ") and divergence.p == 1
    verdict = dc.finiteness(divergence, p, q, paper_only=True)
    assert verdict.status == (status if published else "unknown")
    assert not verdict.derived


@pytest.mark.parametrize(
    ("beta2", "embedding", "status", "derived"),
    [
        (3.5, None, "finite", False),
        (5, None, "unknown", False),
        (5, "lipschitz", "unknown", False),
        (5, "bi-lipschitz", "infinite", True),
    ],
)
def test_corollary_1_says_infinite_only_for_bi_lipschitz_maps(beta2, embedding, status, derived):
    verdict = dc.finiteness(
        W1(2), d=784, intrinsic_dim=2, beta1=3, beta2=beta2, embedding=embedding
    )
    assert (verdict.status, verdict.derived) == (status, derived)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"d": 2, "beta1": 2, "beta2": 5}, "beta1 = 2 must exceed.*density exponent.*tail index"),
        ({"d": 2, "beta1": 3, "beta2": 1.5}, "beta2 = 1.5 must exceed"),
        ({"d": 2, "beta1": math.nan, "beta2": 5}, "beta1 must be a finite number"),
        ({"d": 2, "beta1": math.inf, "beta2": 5}, "beta1 must be a finite number"),
        ({"d": 2, "beta1": "1e999999999", "beta2": 5}, "beta1 must be a finite number"),
        ({"d": 1.5, "beta1": 3, "beta2": 5}, "d must be a whole number"),
        ({"d": 0, "beta1": 3, "beta2": 5}, "d must be a whole number"),
        ({"beta1": 3, "beta2": 5}, "needs the dimension"),
        ({"d": 2, "beta1": 3}, "Give either q"),
        ({"p": t(1), "beta1": 3, "q": t(1)}, "Give either p"),
        ({"p": 3, "q": 5}, "ambiguous"),
        ({"p": t(1, 2), "q": t(1, 3)}, "dimensions"),
        ({"p": Sides(Bounded(), Power(1)), "q": Power(1), "d": 2}, "dimensions"),
        ({"p": np.zeros(5), "q": t(1)}, "Expected a law"),
        ({"d": 2, "intrinsic_dim": 3, "beta1": 5, "beta2": 5}, "cannot exceed"),
        ({"d": 2, "embedding": "smooth", "beta1": 5, "beta2": 5}, "embedding must be"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        dc.finiteness(W1(), **arguments)


INTERVALS = st.lists(INDICES, min_size=2, max_size=2).map(sorted)


@given(DIVERGENCES, INTERVALS, INTERVALS, st.booleans(), st.booleans())
def test_an_interval_is_decided_exactly_when_all_of_it_is(divergence, a, b, a_open, b_open):
    def members(ends, is_open):
        return [*map(Power, ends), *([Power(1000), Lognormal(), Bounded()] if is_open else [])]

    statuses = {
        dc.finiteness(divergence, p, q).status
        for p in members(a, a_open)
        for q in members(b, b_open)
    }
    p, q = Estimated(*a[: 2 - a_open]), Estimated(*b[: 2 - b_open])
    expected = statuses.pop() if len(statuses) == 1 else "unknown"
    assert dc.finiteness(divergence, p, q, d=2).status == expected


def test_an_estimated_index_states_what_it_assumes():
    assert "every direction" in dc.finiteness(W1(2), Estimated(0.7, 0.9), Estimated(1, 1.2)).assumes
    straddling = dc.finiteness(W1(2), Estimated(0.8, 1.2), Estimated(3, 4))
    assert straddling.rule == "intervals too wide"
    assert "P's tail index above 1" in straddling.reason


def test_rounding_never_shows_a_false_inequality():
    assert dc.finiteness(W1(2), Estimated(1.00004, 2), GAUSSIAN).inequality.endswith("1.00004 > 1")


def test_an_index_of_the_radius_does_not_place_the_tail():
    heavy = Estimated(0.5, 0.6)
    assert dc.finiteness(W1(2), heavy, Sides(Bounded(), Power(HALF))).status == "unknown"
    assert dc.finiteness(W1(2), heavy, Sides(Bounded(), Power(3))).status == "infinite"
    assert dc.finiteness(W1(2), heavy, Cone(HALF, (1, 1))).status == "unknown"
    assert dc.finiteness(W1(2), heavy, t_product(1, 1)).status == "unknown"


alpha, nu, x = sp.symbols("alpha nu x")


@pytest.mark.parametrize(
    ("divergence", "arguments", "region"),
    [
        (W1(alpha), {"d": 2, "beta1": 3, "beta2": 5}, sp.Interval.open(0, sp.Rational(3, 2))),
        (W1(alpha), {"p": t(1), "q": laws.Normal()}, sp.Interval.open(0, 1)),
        (W1(alpha), {"p": Power(1), "q": Lognormal()}, sp.Interval.Lopen(0, 1)),
        (W1(alpha), {"p": Power(1, 1), "q": Power(2, 0)}, sp.Interval.Lopen(0, 2)),
        (Wasserstein(2), {"p": Power(x), "q": Power(3)}, sp.Interval.open(2, sp.oo)),
        (W1(2), {"d": 2, "beta1": 3, "beta2": x}, sp.Interval.open(2, 4)),
        (W2(2), {"d": 2, "beta1": x, "beta2": 9}, sp.Interval.open(4, sp.oo)),
        (W1(2), {"d": x, "beta1": 5, "beta2": 8}, sp.FiniteSet(1, 2, 3)),
        (W1(2), {"p": t(1, 2), "q": t_product(nu, 1)}, sp.Interval.open(0, 1)),
        (W1(2), {"p": t_product(nu, 3), "q": laws.Normal(d=2)}, sp.Interval.open(1, sp.oo)),
        (W1(2), {"p": laws.Pareto(nu), "q": t(1)}, sp.Interval.open(sp.S.Half, sp.oo)),
        (
            W2(2),
            {
                "p": Power(x**2),
                "q": Power(8),
            },
            sp.Interval.open(-sp.oo, -sp.sqrt(2)) | sp.Interval.open(sp.sqrt(2), sp.oo),
        ),
    ],
)
def test_a_free_symbol_gives_the_set_of_finite_values(divergence, arguments, region):
    verdict = dc.finiteness(divergence, **arguments)
    assert verdict.status == "unknown"
    assert verdict.region == region
    assert (verdict.regions["infinite"] & region).is_empty
    assert json.dumps(verdict.to_dict())


def test_alternatives_that_imply_each_other_are_not_both_dropped():
    verdict = dc.finiteness(Wasserstein(2), Power(x), Power(2))
    assert verdict.regions["infinite"] == sp.Interval.open(0, sp.oo) - sp.FiniteSet(2)


def test_a_status_that_holds_for_every_value_is_given():
    assert dc.finiteness(W1(alpha), d=2, beta1=5, beta2=9).status == "finite"
    assert dc.finiteness(W1(2), t(nu), t(nu)).status == "finite"
    assert dc.finiteness(W1(alpha), d=2, beta1=5, beta2=x).status == "finite"


def test_several_free_symbols_give_a_condition():
    d, beta1, beta2 = sp.symbols("d beta1 beta2")
    verdict = dc.finiteness(W1(alpha), d=d, beta1=beta1, beta2=beta2)
    for case in CASES:
        if case["divergence"] == "W1Proximal":
            values = {name: sp.Rational(case[name.name]) for name in (alpha, d, beta1, beta2)}
            assert verdict.conditions[case["status"]].xreplace(values) is sp.true
            assert bool(verdict.condition.xreplace(values)) == (case["status"] == "finite")
    with pytest.raises(ValueError, match="exactly one free symbol"):
        _ = verdict.region


@given(DIVERGENCES, ON_LINE | INTERVALS.map(lambda ends: Estimated(*ends)), ON_LINE)
def test_the_range_of_alpha_agrees_with_the_verdicts(divergence, p, q):
    finite = dc.finiteness(divergence, p, q).status == "finite"
    assert (divergence.alpha in finite_alphas(divergence, p, q)) == finite


@pytest.mark.parametrize(
    ("p", "q", "text", "high"),
    [
        (Estimated(0.8, 1.2), Estimated(1.5, 2.5), "α < 1.47", 2.5 / 1.7),
        (Estimated(0.8, 1.2), Estimated(3), "α < 1", 1),
        (Power(1), Power(1001), "α < 1.0010", 1.001),
        (Power(1), Lognormal(), "α ≤ 1", 1),
        (Estimated(1.2), Estimated(3), "every α", math.inf),
    ],
)
def test_ranges_of_alpha_are_plain_numbers(p, q, text, high):
    found = finite_alphas(W1(), p, q)
    assert (str(found), found.low, found.high) == (text, 0, pytest.approx(high))
    assert json.dumps(found.to_dict(), allow_nan=False)


def test_the_envelope_is_finite_for_every_alpha():
    assert str(finite_alphas(MMD, Power(0.1), tails.Bounded())) == "every α"
