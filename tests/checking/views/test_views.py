from itertools import combinations

import numpy as np
import pytest
from scipy import stats

import divcheck as dc
from divcheck.checking.views import envelope
from divcheck.checking.views.deals import Deals
from divcheck.checking.views.evidence import Clue, look, unskewed, weigh


def test_the_p_value_of_one_score_is_that_of_enumerating_every_split():
    values = np.array([0.0, 0.4, 1.1, 2.5, 1.7, 3.2, 4.5, 6.0, 9.0])
    centred = values - values.mean()
    sums = np.abs([centred[list(rows)].sum() for rows in combinations(range(9), 4)])
    deals = Deals.pool(centred[:4, None], centred[4:, None], 9999, np.random.default_rng(0))
    looks = [look(Clue("centre", "body", (0,)), deals.standardised(deals.points))]
    exact = np.mean(sums >= sums[0] - 1e-12)
    assert weigh(looks, 9999, (4, 5)).p_value == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize("sizes", [(30, 50), (4321, 1777), (1501, 60_000)])
def test_deals_keep_every_row_and_both_sample_sizes(sizes):
    x, y = np.arange(sizes[0])[:, None], -1.0 - np.arange(sizes[1])[:, None]
    deals = Deals.pool(x, y, 50, np.random.default_rng(0))
    assert sorted(deals.points[deals.is_data, 0]) == sorted(y[:, 0])
    assert sorted(deals.points[~deals.is_data, 0]) == sorted(x[:, 0])
    assert (deals.chosen @ deals.sizes == min(sizes)).all()
    of_data = np.add.reduceat(1.0 * deals.is_data, np.cumsum(deals.sizes) - deals.sizes)[:, None]
    expected = sizes[1] * sizes[0] / sum(sizes)
    assert deals.excess(of_data)[0, 0] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(("count", "share"), [(8, 0.1), (40, 0.02), (30, 0.5)])
def test_a_skewed_count_gets_the_root_of_the_binomial_likelihood_ratio(count, share):
    seen = round(count * share) + 5
    z = (seen - count * share) / np.sqrt(count * share * (1 - share))
    ratio = stats.binom.logpmf(seen, count, seen / count) - stats.binom.logpmf(seen, count, share)
    assert unskewed(np.array([[z]]), np.array([count**-0.5]), share) == pytest.approx(
        np.sqrt(2 * ratio)
    )


def test_the_closed_form_of_the_whole_view_is_the_certified_envelope():
    """With every row a landmark, and a lam at which the density ratio stays positive."""
    rng = np.random.default_rng(0)
    pooled = np.r_[rng.normal(size=(15, 2)), 0.5 + rng.normal(size=(15, 2))]
    values, mixing = envelope.eigenfunctions(pooled, pooled, 1.0)
    features = envelope.gaussian(envelope.squared_distances(pooled, pooled), 1.0) @ mixing
    gaps = features[:15].mean(axis=0) - features.mean(axis=0)
    divergence = dc.MMDMoreau(kernel=dc.kernels.Gaussian(width=1), lam=0.3, tight=True)
    certified = dc.estimate(divergence, pooled[:15], pooled).value
    assert np.sum(values / (values + 0.6) * gaps**2) == pytest.approx(certified, rel=1e-3)


def weighted(rng):
    x = rng.normal(0, 1.5, 150)
    return x, rng.normal(size=60), {"x_weights": np.exp(x**2 / 4.5 - x**2 / 2)}


NULLS = {
    "ties and unequal sizes": lambda r: (*np.split(r.standard_cauchy(120).round(), [25]), {}),
    "bundles": lambda r: (r.pareto(1, 1203), r.pareto(1, 2501), {}),
    "three columns": lambda r: (*r.standard_t(2, (2, 40, 3)), {}),
    "weights": weighted,
    "a law": lambda r: (dc.laws.StudentT(nu=1), r.standard_cauchy(40), {}),
}


@pytest.mark.parametrize("name", NULLS)
def test_the_level_holds(name):
    rng, trials = np.random.default_rng(0), 120
    samples = (NULLS[name](rng) for _ in range(trials))
    p_values = np.array(
        [
            dc.check(x, y, permutations=39, level=0.025, rng=k, jobs=1, **more).p_value
            for k, (x, y, more) in enumerate(samples)
        ]
    )
    assert np.sum(p_values <= 0.2) <= stats.binom.ppf(0.995, trials, 0.2)
    assert np.sum(p_values <= 0.5) >= stats.binom.ppf(0.005, trials, 0.45)


def test_threads_do_not_change_the_result():
    x, y = np.random.default_rng(0).standard_cauchy((2, 80, 4))
    one, three = (dc.check(x, y, jobs=jobs).test.statistics for jobs in (1, 3))
    assert np.array_equal(one, three)
