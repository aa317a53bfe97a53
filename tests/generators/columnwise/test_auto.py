import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import log_expit, logit

import divcheck as dc
from divcheck.generators.columnwise import chain, parametric, selection
from divcheck.generators.columnwise.mixture import OPEN, Design, Given, Mixture, Seen
from divcheck.generators.columnwise.quantiles import Quantiles
from divcheck.generators.columnwise.relations import Relations
from divcheck.generators.columnwise.students import Students
from divcheck.scores import measures

LEVELS = (np.arange(20_000) + 0.5) / 20_000


@pytest.fixture(autouse=True)
def quick_calibration(monkeypatch):
    monkeypatch.setattr(chain, "_CALIBRATION_ROWS", 10_000)


def margin_of(column):
    return Quantiles.fit(np.asarray(column, float), np.zeros(len(column), bool))


@pytest.mark.parametrize(
    "law",
    [stats.cauchy(), stats.lomax(1.5), stats.pareto(2), stats.norm(1e9), stats.arcsine()],
    ids=lambda law: law.dist.name,
)
def test_a_margin_follows_its_law_and_keeps_its_support(law):
    values = margin_of(law.rvs(4000, random_state=0)).at(logit(LEVELS))
    assert abs(law.cdf(values) - LEVELS).max() < 0.025
    assert 1e-4 < law.sf(values[-20]) < 4e-3  # One in a thousand.
    assert law.support()[0] - 1e-3 < values.min() < values.max() < law.support()[1] + 1e-3


def test_a_margin_keeps_atoms_caps_grids_and_gaps():
    rng = np.random.default_rng(0)
    column = np.minimum(1000 * rng.pareto(1, 3000) + 1, 50_000).round(2) * (rng.random(3000) < 0.7)
    column[:6] = 25_000
    values = margin_of(column).at(logit(LEVELS))
    for atom in (0, 25_000, 50_000):
        assert np.mean(values == atom) == pytest.approx(np.mean(column == atom), abs=2e-4)
    assert (values.min(), values.max()) == (0, 50_000)
    assert_array_equal(values, values.round(2))
    apart = margin_of(np.r_[rng.random(500), 100 + rng.random(1500)]).at(logit(LEVELS))
    assert np.mean(abs(apart - 50.5) < 49) < 0.002
    assert set(margin_of(rng.choice([np.pi, 7], 99)).at(logit(LEVELS))) == {np.pi, 7}


@pytest.mark.parametrize("spike", [None, 0.2])
def test_the_mixtures_gradient_and_its_draws_agree_with_its_likelihood(spike):
    rng, edges = np.random.default_rng(0), np.linspace(-1, 3, 9)
    limits, ties = np.tile([-1.0, 3], (10, 1)), np.ones((10, 2), bool)
    given = Given(*np.ones((3, 10, 1)), limits, ties)
    cells = np.r_[np.c_[edges[:-1], edges[1:]], [[-2, -1], [3, OPEN]]]
    seen = Seen(cells, np.r_[[0] * 8, 1, 2], cells[:, 0], cells[:, 0], margin_of(edges))
    mixture = Mixture.fit(Design((0,), False, 0, 4, 3), given, seen, rng)
    mixture = replace(mixture, spike=spike)
    mixture.weights[:] = rng.normal(0, 0.4, len(mixture.weights))

    def likelihood(outputs):
        parts = mixture._parts(mixture._inputs(given).astype(float), outputs.copy(), ties)
        return mixture._likelihood(parts, limits, cells, seen.places)

    at = rng.normal(size=(10, 11))
    slopes = [(likelihood(at + e)[0] - likelihood(at - e)[0]) / 2e-6 for e in 1e-6 * np.eye(11)]
    assert_allclose(likelihood(at)[1], slopes, atol=1e-6)
    many = Given(*(np.repeat(field, 4000, axis=0) for field in given))
    scores, places = mixture.draw(many, many.limits, rng)
    counts = [*np.histogram(scores[places == 0], edges)[0], *np.bincount(places)[1:]]
    assert_allclose(
        np.exp(mixture.log_likelihoods(given, seen)), np.divide(counts, 40_000), atol=0.01
    )


def test_students_find_the_conditional_law_of_clusters():
    """Given x, a planar Student-t(2) law about c is t(3) with the variance (2 + (x - c)^2) / 3."""
    rng = np.random.default_rng(0)
    centres = 30.0 * rng.choice([-1, 1], (3000, 1))
    x, y = (dc.laws.StudentT(d=2, nu=2).sample(3000, rng=rng) + centres).T
    rows, margin = chain.PartialTable(3000, Relations([], [], [0, 0])), margin_of(y)
    rows.fill(0, margin_of(x), x)
    given, seen = rows.given(1, margin), rows.seen(1, margin, y)
    students = Students.fit((0,), 2, given, seen, rng)
    truth = stats.t(3, centres[:, 0], np.sqrt((2 + (x - centres[:, 0]) ** 2) / 3))
    log_ratios = (
        students.log_likelihoods(given, seen) - stats.logistic.logpdf(seen.middles) - np.log(1e-6)
    )
    marginal = (stats.t(2, -30).pdf(y) + stats.t(2, 30).pdf(y)) / 2
    assert np.median(abs(log_ratios - np.log(truth.pdf(y) / marginal))) < 0.05
    drawn = margin.at(students.draw(given, given.limits, rng)[0])
    assert stats.kstest(truth.cdf(drawn), "uniform").statistic < 0.04


def test_relations_are_found_and_not_invented():
    a, b, c = np.random.default_rng(0).pareto(1, (3, 500)) * 100 + 1
    names = tuple("abcde")

    def found(*columns):
        return Relations.find(np.column_stack(columns)).describe(names)

    assert found(a, b, c, 1.7e9 + a, a > 200) == ["d = a + 1.7e+09"]
    assert found(a, b, np.floor(c) % 2, a - 1e-3 * c) == ["d < a"]
    assert found(a.round(2), b.round(2), (a + b).round(2))[0] in ("c = a + b", "c = b + a")
    assert found(a, b, a * b)[0] in ("c = a × b", "c = b × a")
    assert found(a, a, np.full(500, 7)) == ["c = 7", "b = a"]


def claims(n, rng):
    incurred = np.minimum(2000 * rng.pareto(1.2, n) + 100, 50_000).round(2)
    paid = (incurred * np.minimum(1.5 * rng.random(n), 1)).round(2)
    return pd.DataFrame({"paid": paid, "incurred": incurred, "open": (incurred - paid).round(2)})


def test_samples_keep_orders_ties_sums_and_caps(tmp_path):
    data = claims(1500, np.random.default_rng(0))
    generator = dc.fit_generator("auto", data, rng=0, steps=150)
    paid, incurred, rest = generator.sample(20_000, rng=1).T
    assert ((paid >= 0) & (paid <= incurred)).all()
    assert_allclose(paid + rest, incurred, atol=1e-6)
    assert np.mean(paid == incurred) == pytest.approx(1 / 3, abs=0.04)
    assert np.mean(incurred == 50_000) == pytest.approx(np.mean(data.incurred == 50_000), abs=0.01)
    assert "paid ≤ incurred" in str(generator)
    generator.save(tmp_path / "model")
    loaded = dc.load_generator(tmp_path / "model")
    assert loaded.to_dict() == generator.to_dict()
    assert_array_equal(loaded.sample(99, rng=2), generator.sample(99, rng=2))


def test_joint_extremes_are_learnt_and_independence_is_kept():
    rng = np.random.default_rng(0)
    data = np.c_[dc.laws.StudentT(d=2, nu=1).sample(2000, rng=rng), rng.standard_cauchy(2000)]
    generator = dc.fit_generator("auto", data, rng=0, steps=400)
    points = generator.sample(20_000, rng=1)
    # For a planar Cauchy law the limit is 2 - sqrt(2).
    assert measures.joint_extremes(points[:, :2]) == pytest.approx(2 - 2**0.5, abs=0.15)
    assert measures.joint_extremes(points[:, 1:]) < 0.06
    assert stats.kstest(points, stats.cauchy.cdf).statistic.max() < 0.04
    assert (generator.check.rows, generator.check.rejected) == (400, False)


def test_columns_that_are_zero_together_stay_so():
    rng = np.random.default_rng(0)
    data = rng.standard_t(3, (1500, 2)) * (rng.random((1500, 1)) > 0.04)
    zeros = dc.fit_generator("auto", data, rng=0, steps=400).sample(20_000, rng=1) == 0
    assert zeros.all(axis=1).mean() > 0.8 * zeros[:, 1].mean() > 0.02


def test_a_spike_that_is_drawn_too_often_spills_nothing_beside_it():
    rng, relations = np.random.default_rng(0), Relations([], [], [0, 0])
    x, y = rng.normal(size=2000), rng.uniform(1, 2, 2000)
    rows = chain.PartialTable(2000, relations)
    rows.fill(0, margin_of(x), x)
    often, margin = np.where(x > 0, 0, y), margin_of(np.where(x > 0.1, 0, y))
    view = rows.given(1, margin), rows.seen(1, margin, often)
    mixture = Mixture.fit(Design((0,), False, 100, 16, 3), *view, rng)
    link = chain.Link(
        column=1, margin=margin, mixtures=[mixture], shares=[1], tilt=[0, 0], warp=chain.UNWARPED
    )
    drawn = link.calibrated(rows, rows, rng, None).draw(rows, rng)[0]
    assert np.mean((drawn > 0) & (drawn < 1.01)) < 0.015  # The law has 0.005 there.


def test_a_thin_curve_is_followed_and_not_copied():
    t = np.random.default_rng(0).standard_t(3, 1000)
    data = np.c_[np.hypot(1, t - 1) - 9, t]
    y, x = dc.fit_generator("auto", data, rng=0, steps=300).sample(2000, rng=1).T
    assert np.median(abs(y + 9 - np.hypot(1, x - 1))) < 0.02
    assert not np.isin(x, t).any()


def test_a_bad_fit_says_so():
    t = np.random.default_rng(0).standard_t(2, 1500)
    generator = dc.fit_generator("auto", np.c_[t, t**2 - 5], rng=0, steps=1)
    assert generator.check.rejected
    assert "does not match 300 held-out rows" in str(generator)


@pytest.mark.parametrize("scale", [1e-250, 1, 1e250])
def test_few_rows_in_any_units(scale):
    data = scale * np.random.default_rng(0).standard_t(2, (20, 2))
    generator = dc.fit_generator("auto", data, rng=0, steps=5)
    assert 0.3 < np.median(abs(generator.sample(500, rng=0))) / np.median(abs(data)) < 3
    assert generator.check is None


def test_weights_make_no_atoms():
    x = np.random.default_rng(0).normal(size=3000)
    points = dc.fit_generator("auto", x, weights=np.exp(x), rng=0).sample(5000, rng=1)[:, 0]
    assert stats.kstest(points, stats.norm(1).cdf).statistic < 0.05
    assert np.mean(np.isin(points, x)) < 0.01


def test_the_command_fits_auto_by_default(run, tmp_path):
    claims(150, np.random.default_rng(0)).to_csv(tmp_path / "data.csv", index=False)
    done = run("fit", tmp_path / "data.csv", "-o", tmp_path / "m.npz", "--json")
    found = json.loads(done.out)
    assert (found["model"], found["check"]["rows"]) == ("auto", 30)
    assert "paid ≤ incurred" in found["keeps"]


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0]])
def test_samples_keep_a_budget_and_its_ties(order, tmp_path):
    rng = np.random.default_rng(0)
    c = np.ceil(1000 * rng.pareto(1.5, 600) + 100)
    a = np.floor(c * rng.beta(2, 3, 600))
    b = np.floor((c - a) * np.minimum(1.4 * rng.random(600), 1))
    dc.fit_generator("auto", np.c_[a, b, c][:, order], rng=0, steps=80).save(tmp_path / "model")
    x, y, z = dc.load_generator(tmp_path / "model").sample(5000, rng=1)[:, order].T
    assert (x + y <= z).all()
    assert np.mean(x + y == z) == pytest.approx(np.mean(a + b == c), abs=0.05)


def test_extremes_of_mixed_sources_stay_on_their_rays(tmp_path):
    mixing = np.array([[1, 1, 0.5], [1, -1, 0.5], [0, 1, -1]])
    data = (np.random.default_rng(0).standard_t(1.5, (800, 3)) @ mixing).round(3)
    dc.fit_generator("auto", data, rng=0, steps=10).save(tmp_path / "model")
    points = dc.load_generator(tmp_path / "model").sample(20_000, rng=1)
    is_far = abs(points @ np.linalg.inv(mixing)) > stats.t(1.5).isf(0.025)
    assert np.mean(is_far[:, 0] & is_far[:, 1]) < 2.5 * 0.05**2
    assert_array_equal(points, points.round(3))


def test_a_short_span_between_large_times_is_learnt(tmp_path):
    """Beside the times, the spans are as small as the rounding of single precision."""
    rng = np.random.default_rng(0)
    start = 1.7e9 + rng.integers(0, 3e7, 400)
    data = np.c_[start, start + rng.integers(10, 1800, 400)]
    dc.fit_generator("auto", data, rng=0, steps=10).save(tmp_path / "model")
    generator = dc.load_generator(tmp_path / "model")
    assert generator.relations == ["x1 < x2"]
    spans = np.diff(generator.sample(2000, rng=1))[:, 0]
    assert stats.kstest(spans, stats.uniform(10, 1790).cdf).statistic < 0.08
    assert_array_equal(spans, spans.round())


def test_equalities_are_found_in_single_precision_and_beside_tiny_units():
    a, b = np.random.default_rng(0).standard_t(2, (2, 300)).astype(np.float32)
    for total in (a + b, (a + b).astype(str)):
        assert len(Relations.find(np.c_[a, b, total.astype(float)]).formulas) == 1
    a, b = a.astype(float), b.astype(float)
    data = np.c_[1e200 * a, 1e-200 * b, 1e200 * a]
    assert dc.fit_generator("auto", data[:40], rng=0, steps=1).relations == ["x3 = x1"]


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_samples_keep_a_share_and_their_grid(order):
    rng = np.random.default_rng(0)
    value = np.ceil(100 * rng.pareto(2, 500) + 20)
    loan = np.floor(0.8 * value * np.minimum(1.3 * rng.random(500), 1))
    generator = dc.fit_generator("auto", np.c_[loan, value][:, order], rng=0, steps=60)
    x, y = points = generator.sample(5000, rng=1)[:, order].T
    assert (x <= 0.8 * y).all()
    assert np.mean(x + 1 > 0.8 * y) == pytest.approx(np.mean(loan + 1 > 0.8 * value), abs=0.07)
    assert_array_equal(points, points.round())


def test_samples_keep_a_deductible_and_a_limit(tmp_path):
    def paid(loss):
        return np.clip(loss - 500, 0, 4000).round(2)

    loss = (1000 * np.random.default_rng(0).pareto(1.5, 300)).round(2)
    dc.fit_generator("auto", np.c_[paid(loss), loss], rng=0).save(tmp_path / "model")
    generator = dc.load_generator(tmp_path / "model")
    assert generator.relations[0] == "x1 = min(max(x2 - 500, 0), 4000)"
    x, y = generator.sample(2000, rng=1).T
    assert_array_equal(x, paid(y))


def test_a_positive_margin_inherits_the_error_of_few_parameters():
    """A fit of k parameters is off by a chi-squared of k: here four, and two for the tail."""
    law, rng, errors = stats.burr12(2, 0.7), np.random.default_rng(0), []
    for rows in law.rvs((20, 2000), random_state=rng):
        counts = np.histogram(law.cdf(margin_of(rows).at(logit(LEVELS))), 40, (0, 1))[0]
        errors.append(stats.chisquare(counts).statistic * 2000 / len(LEVELS))
    assert np.mean(errors) < 6 + 2 * np.sqrt(12 / 20)


@pytest.mark.parametrize(("left", "right"), [(-5, 0), (0, -5)])
def test_a_beta_law_with_a_sharp_corner_keeps_the_mass_past_it(left, right):
    """If one shape is 1, the mass on the other's side is a power of the logistic function."""
    at, side = np.geomspace(0.01, 100, 9), 1 if left else -1
    odds = np.exp(3) * np.sqrt((np.exp(5) + 1) / 2) * np.log(at) + left - right
    found = parametric._betas(np.array([0, right, left, 3]), at, side, np.inf)
    assert_allclose(found, np.exp(np.exp(-5) * log_expit(side * odds)), atol=1e-7)


@pytest.mark.parametrize(("power", "n", "seed"), [(5, 200, 4), (1, 400, 3)])
def test_a_margin_that_rises_to_an_edge_fits_its_own_rows(power, n, seed):
    rng = np.random.default_rng(seed)
    rows = rng.beta(power, 1, n) if power > 1 else rng.random(n)
    assert stats.ks_2samp(rows, margin_of(rows).at(logit(LEVELS))).pvalue > 0.01


def test_the_body_of_a_positive_margin_does_not_set_its_tail():
    """A Pareto law fits the body of few lognormal rows, and would put this point far too high."""
    law, rng = stats.lognorm(2), np.random.default_rng(0)
    ends = [margin_of(x).at(logit([0.999])) for x in law.rvs((30, 300), random_state=rng)]
    assert 0.6 < np.median(ends) / law.isf(0.001) < 1.6


def test_a_far_positive_margin_stays_positive_and_keeps_both_tails():
    law = stats.t(2, 1e5)
    values = margin_of(law.rvs(3000, random_state=0)).at(np.array([-29, *logit([1e-3, 0.999])]))
    assert values[0] > 0
    assert_allclose(values[1:] - 1e5, law.ppf([1e-3, 0.999]) - 1e5, rtol=0.35)


def test_pooling_gives_each_split_one_vote():
    def link(shares):
        laws = [object() for _ in shares]
        return chain.Link(column=0, margin=None, mixtures=laws, shares=shares, tilt=0, warp=0)

    kept, relations = link([1.0]), Relations([], [], [0, 0])
    chains = [chain.Chain([link(shares), kept], relations) for shares in ([0.2, 0.8], [1.0])]
    first, second = selection.pooled(chains).links
    assert first.shares == [0.1, 0.4, 0.5]
    assert first.mixtures == [law for each in chains for law in each.links[0].mixtures]
    assert (second.mixtures, second.shares) == (kept.mixtures, [1.0])


def chains_of(data, most_steps=1):
    training = selection.Training(data[:500], np.zeros(500, bool), np.random.default_rng(0), int)
    with np.errstate(all="ignore"):
        return selection.select([(training, data[500:])] * 5, Relations.find(data), most_steps)


def test_without_time_a_flag_is_drawn_after_the_column_that_sets_it(monkeypatch):
    """With no time to compare two orders, it must not take the riskier one."""
    monkeypatch.setattr(selection, "_WORK", 0)
    x = np.random.default_rng(0).normal(size=600)
    (found,) = chains_of(np.column_stack([abs(x) > 1, x]))
    assert [link.column for link in found.links] == [1, 0]


def test_longer_fits_leave_time_for_fewer_splits(monkeypatch):
    data = np.random.default_rng(0).normal(size=(600, 2))
    monkeypatch.setattr(selection, "_WORK", 0.15)
    assert len(chains_of(data)) == 5
    assert len(chains_of(data, 200)) < 5


def test_a_chain_that_runs_behind_tries_no_mixtures(monkeypatch):
    x = np.random.default_rng(0).normal(size=600)
    data = np.c_[x, np.sin(3 * x) + np.random.default_rng(1).normal(0, 0.4, 600)]
    monkeypatch.setattr(selection, "_WORK", 0)

    def most_parts():
        laws = chains_of(data)[0].links[1].mixtures
        return max((len(law.odds) for law in laws if isinstance(law, Students)), default=1)

    assert most_parts() > 1
    monkeypatch.setattr(selection, "_MOST_WORK", 0)
    assert most_parts() == 1
