from fractions import Fraction as F
from itertools import product

import pytest
import sympy as sp
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

import divcheck as dc
from divcheck.symbolic.cells import Cells
from divcheck.tails import Power, Sides
from divcheck.testing import laws, refute

X, Y = sp.symbols("x y", positive=True)


def verdict(a, b, alpha=2, kind=dc.W1Proximal):
    return dc.finiteness(kind(alpha), Power(a), Power(b))


def finite(*arguments):
    return verdict(*arguments).condition


def test_finiteness_is_not_transitive():
    a, b, c = refute(lambda a, b, c: (finite(a, b) & finite(b, c)) >> finite(a, c)).values()
    assert [verdict(*pair).status for pair in ((a, b), (b, c), (a, c))] == [
        "finite",
        "finite",
        "infinite",
    ]


def test_true_statements_survive_for_every_alpha():
    assert (
        refute(lambda a, b, alpha: finite(a, b, alpha, dc.W2Proximal) >> finite(a, b, alpha))
        is None
    )
    assert (
        refute(lambda a, b, c, alpha: (finite(a, b, alpha) & (c > a)) >> finite(c, b, alpha))
        is None
    )


def test_a_claim_that_fails_at_a_single_point():
    def claim(a, b):
        return finite(a, b) | (a < 1) | (b > 2)

    assert refute(claim) == {"a": 1, "b": 2}


def test_a_claim_about_rates_in_every_dimension():
    def rate(a, d):
        return dc.sample_complexity(dc.W1Proximal(2), Power(a), Power(a), d=d).condition

    assert refute(lambda a, d: (a > 4) >> rate(a, d)) is None
    assert refute(lambda a, d: ((a > 3) & (d >= 3)) >> rate(a, d)) is None
    assert refute(lambda a, d: ((a >= 3) & (d >= 3)) >> rate(a, d)) == {"a": 3, "d": 3}


def test_what_cannot_be_decided_is_refused():
    assert refute((X**2 < 2) | (F(201, 100) < X**2)) == {"x": F(17, 12)}
    for claim, message in [(sp.Ne(X**2, 2), "irrational"), (sp.exp(X) > 2, "polynomial")]:
        with pytest.raises(ValueError, match=message):
            refute(claim)
    with pytest.raises(ValueError, match="SymPy condition"):
        refute(lambda a, b: verdict(a, b).status == "finite")


def test_symbolic_answers_are_simplified():
    a, b, alpha = sp.symbols("a b alpha")
    for order in (2, alpha):
        itself = verdict(a, a, order)
        assert (itself.status, itself.condition) == ("finite", sp.true)
    assert len(verdict(a, b, alpha).condition.atoms(sp.Rel)) <= 3
    sides = dc.finiteness(dc.W1Proximal(), Sides(Power(a), Power(b)), Sides(Power(a), Power(b)))
    assert sides.status == "finite"
    assert sp.latex(verdict(a, b)).startswith(r"\begin{array}")


SMALL = st.integers(-2, 2)
RELATIONS = st.builds(
    lambda sign, k: sign(k[0] * X + k[1] * Y + k[2] * X * Y, k[3]),
    st.sampled_from([sp.Lt, sp.Le, sp.Eq]),
    st.tuples(SMALL, SMALL, SMALL, SMALL),
)


@given(st.lists(st.lists(RELATIONS, min_size=1, max_size=2), min_size=1, max_size=2))
def test_cells_agree_with_a_grid(clauses):
    condition = sp.Or(*(sp.And(*clause) for clause in clauses))
    cells = Cells([condition], most=10_000)
    grid = [sp.Rational(*pair) for pair in ((1, 3), (1, 2), (2, 3), (1, 1), (3, 2), (2, 1), (4, 1))]
    points = [{X: x, Y: y} for x, y in product(grid, grid)]
    truths = [bool(condition.xreplace(point)) for point in points]
    found = cells.where(condition)
    assert found or not any(truths)
    assert found != cells.everywhere or all(truths)
    assert all(condition.subs(point) for point in cells.examples(found)[:3])
    if cells.complete:
        simple = cells.simplified(condition)
        assert [bool(simple.xreplace(point)) for point in points] == truths


@given(st.sampled_from([1, 3]).flatmap(lambda d: st.tuples(st.just(d), laws(d), laws(d))))
def test_laws_can_be_sampled_and_finiteness_falls_with_alpha(example):
    d, p, q = example
    assert p.sample(5, rng=0).shape == (5, d)
    low, high = (dc.finiteness(dc.W1Proximal(alpha), p, q).status for alpha in (1.5, 3))
    assert (low, high) != ("infinite", "finite")


def test_the_strategy_reaches_composed_laws_without_a_mean():
    def infinite(law):
        status = dc.finiteness(dc.W1Proximal(), law, dc.laws.Normal()).status
        return isinstance(law, dc.laws.Times) and status == "infinite"

    assert find(laws(), infinite, settings=settings(max_examples=500, phases=[Phase.generate]))


@pytest.mark.parametrize("joined", [lambda *parts: dc.laws.Mixture(parts), dc.laws.Sum])
def test_symbols_follow_a_composition(joined):
    def finite(a, b):
        law = joined(dc.laws.StudentT(nu=a), dc.laws.StudentT(nu=b))
        return dc.finiteness(dc.W1Proximal(), law, dc.laws.Normal()).condition

    assert refute(lambda a, b: sp.Equivalent(finite(a, b), (a > 1) & (b > 1))) is None
    assert refute(lambda a, b: finite(a, b) >> (a > 5))


def test_a_symbol_that_a_composition_would_lose_is_refused():
    def claim(a):
        law = dc.laws.Capped(dc.laws.StudentT(d=2, nu=a), low=0)
        return dc.finiteness(dc.W1Proximal(), law, dc.laws.Normal(d=2)).condition >> (a > 5)

    with pytest.raises(ValueError, match="cannot be followed"):
        refute(claim)


def test_a_counter_example_describes_laws_that_exist():
    def claim(d, x, y):
        return dc.finiteness(dc.W1Proximal(), d=d, beta1=x, beta2=y).condition

    found = refute(claim)
    assert min(found["x"], found["y"]) > found["d"]
    assert not claim(**found)
