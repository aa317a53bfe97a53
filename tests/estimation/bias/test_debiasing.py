import json
import math

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import binom

import divcheck as dc
from divcheck.estimation.bias import betting
from divcheck.estimation.bias.additive import Critic, Dual, Term
from divcheck.estimation.bias.debiasing import debias
from divcheck.estimation.bias.selection import CriticSearch
from divcheck.laws import Normal, PowerBall, StudentT, UniformBall

W1 = dc.W1Proximal()
DIVERGENCES = [
    W1,
    dc.W1Proximal(0.5, 3),
    dc.W1Proximal(1, 0.01),
    dc.W1Proximal(40, 1000),
    dc.W2Proximal(),
    dc.W2Proximal(3, 0.05),
    dc.W2Proximal(0.3, 20),
]


def shifted(n, d, shift, seed=0):
    x, y = np.random.default_rng(seed).normal(size=(2, n, d))
    return x + shift / math.sqrt(d), y


@pytest.mark.parametrize("divergence", DIVERGENCES, ids=repr)
@pytest.mark.parametrize("d", [1, 3])
def test_a_critic_is_admissible_far_from_its_data(divergence, d):
    rng = np.random.default_rng(d)
    x, y = StudentT(d=d, nu=1, loc=2).sample(400, rng) * 7, Normal(d=d).sample(300, rng) * 7
    critic = CriticSearch.fit(divergence, x, y, rng)
    points = np.vstack([x, y, y + rng.normal(size=y.shape) / 100, x * 1000])
    u, g = critic.u(points), critic.g(points)
    low, high = critic.span
    assert np.ptp(g) > 0
    assert (u[:, None] - g <= divergence.c * cdist(points, points) ** divergence.p + 1e-9).all()
    assert low - 1e-9 <= min(u.min(), g.min())
    assert g.max() <= high + 1e-9


def test_the_transform_of_a_broken_line_matches_a_grid_search():
    term = Term(np.ravel, np.array([-1, 0, 0.5, 2]), np.array([3, -4, 0.5]), share=0.5)
    values, grid = np.linspace(-5, 5, 41), np.linspace(-6, 6, 12_001)
    expected = (term.at(grid) + (values[:, None] - grid) ** 2).min(axis=1)
    assert term.lowest(values, Dual(1, 2, 2, 100))[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("share", "level"), [(0.1, 0.95), (0.02, 0.95), (0.2, 0.6)])
def test_the_bound_holds_over_every_outcome_with_an_optimal_critic(share, level):
    # On two distant points D is chi-squared / 2, and g = dP/dQ - 1 leaves no slack to hide in.
    p, q, n = 0.7, share, 45
    truth = (p - q) ** 2 / (2 * q * (1 - q))
    low, high = (1 - p) / (1 - q) - 1, p / q - 1
    term = Term(np.ravel, np.array([0.0, 1]), np.array([high - low]), 1)
    critic = CriticSearch(np.zeros(1), 1, (Critic(Dual(2, 100, 1, 1000), low, (term,)),))
    seen = [(np.arange(100) < 100 * mass)[:, None] * 1.0 for mass in (p, q)]
    bet = betting.place(critic, *seen, (n, n), level)
    rows = [np.where(np.arange(n) < count, high, low) for count in range(n + 1)]
    bounds = np.array(
        [[betting.lower_bound([bet.settle(u, g)], level) for g in rows] for u in rows]
    )
    chances = np.outer(*(binom.pmf(np.arange(n + 1), n, mass) for mass in (p, q)))
    assert chances[bounds > truth].sum() <= 1 - level
    assert chances[bounds > 0].sum() > 0.5


def test_the_error_in_five_dimensions_falls_to_a_fifth():
    x, y = PowerBall(d=5).sample(2000, rng=1), UniformBall(d=5).sample(2000, rng=2)
    result = debias(dc.W1Proximal(L=2), x, y)
    assert abs(result.corrected - 1 / 70) < (result.plug_in - 1 / 70) / 5
    assert result.lower_bound <= 1 / 70


@pytest.mark.parametrize(
    ("divergence", "truth"), [(dc.W1Proximal(alpha=1), 1.5), (dc.W2Proximal(), 4 / 3)], ids=repr
)
def test_a_shift_is_bounded_closely_and_corrected(divergence, truth):
    result = debias(divergence, *shifted(1000, 8, 2))
    assert 0.65 * truth < result.lower_bound <= truth
    assert abs(result.corrected - truth) < (result.plug_in - truth) / 4
    assert "without the sample-size bias; at least" in str(result)
    json.dumps(result.to_dict(), allow_nan=False)


def test_a_good_plug_in_is_left_alone():
    x, y = shifted(1000, 1, 4)
    result = debias(W1, x, y, value=dc.estimate(W1, x, y).value)
    assert (result.corrected, result.value) == (None, dc.estimate(W1, x, y).value)
    assert str(result).startswith("at least")


def test_equal_laws_without_a_mean_give_no_evidence():
    law = StudentT(d=2, nu=0.7)
    for seed in range(3):
        assert debias(W1, law.sample(200, seed), law.sample(300, seed + 9)).lower_bound == 0


def test_the_dimension_is_read_from_the_data():
    x, y = (np.pad(points, [(0, 0), (0, 27)]) for points in shifted(1000, 3, 0))
    result = debias(W1, x, y)
    assert abs(result.extrapolated) < result.plug_in / 4


def test_few_rows_in_many_dimensions_get_a_margin_that_admits_it():
    results = [debias(W1, *shifted(80, 30, 0, seed)) for seed in range(8)]
    assert sum(result.corrected <= result.margin for result in results) >= 7


def test_a_heavy_second_sample_does_not_blow_up_the_margin():
    x, y = Normal(d=2).sample(300, rng=0), StudentT(d=2, nu=1).sample(300, rng=1)
    result = debias(dc.W2Proximal(), x, y)
    truth = dc.integrate(dc.W2Proximal(), Normal(d=2), StudentT(d=2, nu=1)).value
    assert abs(result.value - truth) <= result.margin <= result.plug_in


@pytest.mark.parametrize(("divergence", "nu"), [(W1, 1.1), (W1, 1.2), (dc.W2Proximal(2), 2.4)])
def test_a_tail_that_hides_the_value_gets_no_margin_and_no_correction(divergence, nu):
    for seed in range(3):
        x, y = StudentT(d=3, nu=nu).sample(300, seed), StudentT(d=3, nu=3).sample(300, seed + 9)
        result = debias(divergence, x, y)
        assert (result.corrected, result.margin, result.value) == (None, math.inf, result.plug_in)
        assert "±" not in str(result)
        assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["margin"] is None


def test_sorted_rows_do_no_harm():
    x, y = shifted(500, 3, 0)
    x[::2, 0], x[1::2, 0] = np.sort(x[:, 0]).reshape(2, -1)
    assert debias(W1, x, y).value < 0.1


@pytest.mark.parametrize("divergence", DIVERGENCES, ids=repr)
@pytest.mark.parametrize("d", [1, 2])
def test_point_masses(divergence, d):
    x, y = np.full((64, d), 2.0), np.zeros((80, d))
    exact = dc.estimate(divergence, x[:1], y[:1]).value
    result = debias(divergence, x, y)
    assert 0 < result.lower_bound <= exact
    assert result.value == pytest.approx(exact, rel=1e-3)
    assert debias(divergence, y, y).value == 0


@pytest.mark.parametrize(("scale", "offset"), [(1e-150, 0), (1e150, 0), (1, 1e9)])
def test_units_do_not_matter(scale, offset):
    x, y = shifted(300, 3, 2)
    plain = debias(W1, x, y)
    moved = debias(dc.W1Proximal(L=1 / scale), x * scale + offset, y * scale + offset)
    assert (moved.value, moved.lower_bound) == pytest.approx(
        (plain.value, plain.lower_bound), rel=0.01
    )


def test_where_it_does_not_apply():
    x, y = shifted(100, 2, 1)
    assert debias(dc.MMDMoreau(), x, y) is None
    assert debias(W1, x[:63], y) is None
    assert debias(W1, x, y, np.arange(100)) is None
    assert debias(W1, x, y, [3] * 70 + [0] * 30) == debias(W1, x[:70], y)


@pytest.mark.parametrize("level", [0.05, 1, 95, math.nan])
def test_a_bad_level_is_refused(level):
    with pytest.raises(ValueError, match="level"):
        debias(W1, [0], [1], level=level)
