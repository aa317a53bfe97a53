import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import divcheck as dc
from divcheck.generators.columnwise.chain import PartialTable
from divcheck.generators.columnwise.choice import Choice
from divcheck.generators.columnwise.hurdle import Cut, Gate, Hurdle
from divcheck.generators.columnwise.quantiles import Quantiles
from divcheck.generators.columnwise.relations import Relations
from divcheck.generators.columnwise.rivals import Rung
from divcheck.generators.columnwise.screening import Suspects
from divcheck.generators.columnwise.students import Students


def margin_of(column):
    return Quantiles.fit(column, np.zeros(len(column), bool))


@pytest.mark.parametrize("cut", [Cut(-30.0, 0.5), Cut(-0.3, 0.2), Cut(4.0, 30.0)])
def test_closing_a_spike_rescales_the_other_masses(cut):
    among_rest = np.linspace(-12, 12, 49)
    scores, mass = cut.opened(among_rest), expit(cut.high) - expit(cut.low)
    assert_allclose(cut.closed(scores), among_rest, atol=1e-5)
    below = expit(scores) - mass * (scores >= cut.high)
    assert_allclose(below / (1 - mass), expit(among_rest), atol=1e-9)


def test_a_hurdles_draws_agree_with_its_likelihood():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    y = np.rint(3 * x + 4 * rng.normal(size=3000)) * (rng.random(3000) > expit(x - 1))
    margin, values = margin_of(y), np.arange(y.min() - 9, y.max() + 10)

    def view(parents, own):
        rows = PartialTable(len(own), Relations([], [], [0, 0]))
        rows.fill(0, margin_of(x), parents)
        return rows.given(1, margin), rows.seen(1, margin, own)

    cut, training = Cut.of(margin), view(x, y)
    rest = Students.fit((0,), 1, *cut.rest(*training), rng, copula=8.0)
    hurdle = Hurdle(cut=cut, gate=Gate.fit((0,), (0,), *training), rest=rest)
    chances = np.exp(hurdle.log_likelihoods(*view(np.ones(len(values)), values)))
    given = view(np.ones(40_000), np.zeros(40_000))[0]
    drawn = margin.at(hurdle.draw(given, given.limits, rng)[0])
    assert_allclose(chances, (drawn[:, None] == values).mean(axis=0), atol=0.006)
    # Half of the rows at x = 1 are set to zero, and 7.5% of the others round to it.
    assert chances[values == 0] == pytest.approx(0.5 + 0.075 / 2, abs=0.05)


@np.errstate(divide="ignore")
def test_rows_at_a_spike_count_when_orders_are_compared():
    rng = np.random.default_rng(0)
    data = rng.exponential(size=(1000, 1)) * (rng.random((1000, 1)) < 0.3)
    sides = [(PartialTable(1000, Relations([], [], [0])), data)] * 2
    chosen = Choice(0, Suspects([], 0), sides, rng).by_score(np.zeros(1000, bool), 0, [])
    assert_allclose(chosen.log_densities[data[:, 0] == 0], np.log(np.mean(data == 0)), rtol=1e-4)


@np.errstate(divide="ignore")
def test_a_spike_that_comes_and_goes_is_followed_among_many_columns():
    rng = np.random.default_rng(0)
    data = rng.uniform(-3, 3, (3000, 11))
    data[:, 10] = rng.exponential(size=3000) * (np.sin(3 * data[:, 0]) > 0)
    sides = [(PartialTable(1500, Relations([], [], [0] * 11)), x) for x in np.split(data, 2)]
    for rows, side in sides:
        rows.fill(0, margin_of(data[:, 0]), side[:, 0])
    choice = Choice(10, Suspects(list(range(10)), 1), sides, rng)
    chosen = choice.by_score(np.zeros(1500, bool), 0, [Rung(60, 16, 2), *[Rung(400, 32, 4)] * 2])
    assert chosen.gain > 0.7 * np.log(2)  # The parent settles one fair toss.


def test_zeros_amid_dependent_returns_keep_their_own_pattern(tmp_path):
    """Holidays stop both markets, and each has some other days without trade."""
    rng = np.random.default_rng(0)
    data = dc.laws.StudentT(d=2, nu=3).sample(2500, rng=rng) @ [[1, 0.7], [0, 0.7]]
    data *= (rng.random((2500, 1)) > 0.05) * (rng.random((2500, 2)) > 0.04)
    generator = dc.fit_generator("auto", data, rng=0, steps=60)
    generator.save(tmp_path / "model")
    points = dc.load_generator(tmp_path / "model").sample(40_000, rng=1)
    assert_array_equal(points, generator.sample(40_000, rng=1))
    drawn, wanted = (np.bincount((x == 0) @ [1, 2]) / len(x) for x in (points, data))
    assert_allclose(drawn, wanted, atol=0.006)


@pytest.mark.parametrize("name", ["bmw_siemens_logreturns", "eustock_logreturns"])
def test_real_returns_are_zero_as_often_as_in_the_data_alone_and_together(name, shared):
    data = dc.io.read_table(shared(f"data/{name}.csv")).points[::2, :3]
    points = dc.fit_generator("auto", data, rng=1, steps=100).sample(40_000, rng=1)
    drawn, wanted = ((x == 0).T @ (1.0 * (x == 0)) / len(x) for x in (points, data))
    assert_allclose(drawn, wanted, atol=0.008)
