import json
import math

import pandas as pd
import pytest

import divcheck as dc
from divcheck import generator_objectives
from divcheck.laws import Mapped, Normal, StudentT


def statuses(prior, data, name):
    found = generator_objectives(prior, data).objectives
    return tuple(one.verdict.status for one in found if one.name == name)


@pytest.mark.parametrize(
    ("prior", "name", "expected"),
    [
        (Normal(d=5), "W1 proximal, α = 2", ("finite", "infinite")),
        (Normal(d=5), "W1 proximal, α = 1", ("finite", "infinite")),
        (Normal(d=5), "W2 proximal, α = 0.5", ("finite", "finite")),
        (Normal(d=5), "W1", ("infinite", "infinite")),
        ("2", "W1 proximal, α = 2", ("finite", "infinite")),
        ("1.99", "W1 proximal, α = 2", ("finite", "unknown")),
        ("1/2", "W1 proximal, α = 1", ("finite", "unknown")),
        ("unknown", "MMD envelope", ("finite", "finite")),
    ],
)
def test_objectives_against_cauchy_data(prior, name, expected):
    assert statuses(prior, StudentT(d=2, nu=1), name) == expected


@pytest.mark.parametrize("alpha", [1.5, 3])
def test_the_limit_on_the_prior_is_where_the_verdict_turns(alpha):
    data = StudentT(d=2, nu=0.75)
    limit = generator_objectives("gaussian", data, alpha=alpha).objectives[1].prior_below
    for nu, status in ((limit, "infinite"), (0.99 * limit, "finite")):
        # The identity is a Lipschitz network, so the limit cannot be improved.
        assert dc.finiteness(dc.W1Proximal(alpha), data, StudentT(d=2, nu=nu)).status == status
    model = Mapped(StudentT(d=2, nu=limit), abs, lipschitz=1)
    assert dc.finiteness(dc.W1Proximal(alpha), data, model).status == "infinite"


@pytest.mark.parametrize("d", [1, 3])
def test_rows_are_judged_by_their_index_interval(d):
    rows = pd.DataFrame(StudentT(d=d, nu=0.5).sample(3000, rng=0)).add_prefix("x")
    result = generator_objectives(Normal(d=4), rows)
    assert 0.45 < result.prior_to_match < 0.8
    assert result.objectives[1].verdict.status == "infinite"
    assert "needs a prior of index below" in str(result)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["objectives"]


def test_light_data_ask_nothing_of_the_prior():
    result = generator_objectives(Normal(), Normal(d=3))
    assert (result.finite, result.prior_to_match) == (result.objectives, math.inf)


def test_kl_asks_for_a_shape_and_not_for_a_power_tail():
    data = StudentT(nu=1.5)
    assert dc.finiteness(dc.W2Proximal(1), data, "exponential").status == "finite"
    back = generator_objectives("exponential", data).objectives[9]
    assert (back.name, back.shape_below) == ("W2 proximal, α = 1", 1.5)
    assert dc.finiteness(dc.W2Proximal(1), data, dc.tails.Light(1.5)).status == "infinite"


def test_data_that_owe_their_mean_to_a_logarithm_ask_nothing_for_w1():
    result = generator_objectives("gaussian", dc.tails.Power(1, log_power=2), d=2)
    assert result.objectives[1] in result.finite
    assert all(one.prior_below is None for one in result.finite)
