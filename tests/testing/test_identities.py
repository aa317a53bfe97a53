"""The identities hold for `dc.estimate`, and it agrees with independent solvers."""

import numpy as np
import oracles
import ot
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import divcheck as dc
from divcheck import testing

DIMENSIONS = pytest.mark.parametrize("dimensions", [(1,), (2, 3)], ids=["line", "space"])
EXAMPLES = [dc.W1Proximal(0.5), dc.W2Proximal(0.5)]
PROXIMAL_IDENTITIES = [
    (name, example.p)
    for name, identity in testing.IDENTITIES.items()
    for example in EXAMPLES
    if identity.applies(example)
]


def arguments(case):
    return case.divergence, case.p.points, case.q.points, case.p.weights, case.q.weights


def test_every_identity_of_the_theory_is_checked():
    assert {name for name, _ in PROXIMAL_IDENTITIES} == {f"I{k}" for k in range(1, 14)}


@DIMENSIONS
@pytest.mark.parametrize(("name", "p"), PROXIMAL_IDENTITIES)
def test_proximals_obey(name, p, dimensions):
    counts = testing.check_divergence(
        dc.estimate,
        testing.proximals(p),
        identities=[name],
        dimensions=dimensions,
        rtol=3e-6,
        atol=1e-13,
        max_examples=20,
    )
    assert counts[name] >= 20


@pytest.mark.parametrize("name", ["I3", "I8", "I9", "I10", "M1", "M3"])
def test_envelopes_obey(name):
    counts = testing.check_divergence(
        dc.estimate, testing.envelopes(), identities=[name], rtol=3e-6, atol=1e-13, max_examples=20
    )
    assert counts[name] >= 20


@DIMENSIONS
@settings(max_examples=25)
@given(data=st.data())
def test_proximals_agree_with_linear_programs(dimensions, data):
    moderate = testing.proximals(alpha=st.sampled_from([2, 1, 0.5, 1.5, 3]))
    case = data.draw(testing.cases(moderate, dimensions=dimensions, outliers=False))
    lower, upper = oracles.cutting_planes(*arguments(case))
    result = dc.estimate(*arguments(case))
    slack = 1e-8 * (1 + upper)  # The linear programs' own tolerance.
    assert result.lower <= upper + slack
    assert result.upper >= lower - slack


@settings(max_examples=30)
@given(testing.cases(testing.envelopes(st.sampled_from([2, 1, 1.5, 3]))))
def test_envelopes_agree_with_a_dense_solver(case):
    lower, upper = oracles.dense_envelope(*arguments(case))
    result = dc.estimate(*arguments(case))
    assert result.lower <= upper + 1e-11
    assert result.upper >= lower - 1e-11
    assert result.value == pytest.approx(upper, rel=1e-5, abs=1e-11)


@pytest.mark.parametrize("d", [1, 2, 12])
@pytest.mark.parametrize("alpha", [0.5, 1, 2])
@pytest.mark.parametrize("kind", [dc.W1Proximal, dc.W2Proximal])
def test_pot_finds_no_cheaper_way_to_eta(kind, alpha, d):
    rng = np.random.default_rng(d)
    x, y = rng.standard_t(2, (150, d)), rng.standard_t(3, (110, d))
    result = dc.estimate(kind(alpha, 0.5), x, y)
    costs, moved = 0.5 * cdist(x, y) ** kind.p, np.maximum(1 / 150 - result.kept, 0)
    penalty = np.mean([float(oracles.f(alpha, 110 * mass)) for mass in result.eta])
    staying = result.kept.sum() / (1 - alpha) if alpha < 1 else 0
    total = ot.emd2(moved, result.eta, costs) + penalty + staying
    assert total == pytest.approx(result.value, rel=2e-6)

    weak = dc.estimate(kind(alpha, 1e-12), x, y).value / 1e-12
    assert weak == pytest.approx(ot.emd2([], [], 2 * costs), rel=2e-6)
