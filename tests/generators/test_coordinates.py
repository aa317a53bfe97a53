import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from divcheck.core.robust import radii
from divcheck.generators.coordinates import Coordinates
from divcheck.generators.margins import Margin
from divcheck.generators.models.priors import Prior
from divcheck.laws import StudentT

N = 2000
COLUMNS = {
    "cauchy": lambda r: r.standard_cauchy(N),
    "shifted": lambda r: 1e9 + r.standard_t(3, N),
    "tiny": lambda r: 1e-200 * r.standard_t(3, N),
    "huge": lambda r: 1e200 * r.standard_t(3, N),
    "pareto": lambda r: 1 + r.pareto(1.5, N),
    "negative": lambda r: -r.lognormal(0, 2, N),
    "uniform": lambda r: r.uniform(-3, 5, N),
    "counts": lambda r: r.zipf(2, N).astype(float),
    "negative counts": lambda r: -r.zipf(2, N).astype(float),
    "cents": lambda r: np.round(r.lognormal(0, 1, N), 2),
    "thousands": lambda r: 500 + 1000 * np.round(r.standard_t(2, N)),
    "binary": lambda r: 1.0 * (r.random(N) < 0.2),
    "rare": lambda r: 1.0 * (np.arange(N) == 7),
    "zero-inflated": lambda r: (r.random(N) < 0.3) * r.pareto(1.5, N),
    "zero-inflated counts": lambda r: (r.random(N) < 0.3) * np.round(1e4 * r.pareto(1.5, N)),
    "capped": lambda r: np.minimum(r.pareto(1, N), 20.5),
    "inner atom": lambda r: (r.random(N) < 0.9) * r.standard_t(3, N),
}


def fitted(name):
    rng = np.random.default_rng(0)
    column = COLUMNS[name](rng)
    return column, Margin.fit(column, rng), rng


def anywhere(margin):
    return margin.decode(np.sinh(np.linspace(-12, 12, 20_001)))


@pytest.mark.parametrize("name", COLUMNS)
def test_a_margin_removes_ties_and_is_undone(name):
    column, margin, rng = fitted(name)
    line = margin.encode(column, rng)
    assert len(np.unique(line)) >= N - 2
    assert_allclose(margin.decode(line), column, rtol=1e-9, atol=1e-11 * margin.scale)
    assert (np.diff(anywhere(margin)) >= 0).all()


@pytest.mark.parametrize("name", ["pareto", "negative", "counts", "cents", "negative counts"])
def test_a_column_of_one_sign_keeps_it(name):
    column, margin, _ = fitted(name)
    assert (anywhere(margin) * np.sign(column[0]) > 0).all()


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [("pareto", 1, np.inf), ("uniform", -3, 5), ("binary", 0, 1), ("capped", 0, 20.5)],
)
def test_edges_are_found(name, low, high):
    values = anywhere(fitted(name)[1])
    assert values.min() == pytest.approx(low, abs=0.02)
    assert values.max() > 1e4 if high == np.inf else values.max() == pytest.approx(high, abs=0.02)


def test_a_heavy_tail_is_not_taken_for_an_edge():
    for seed in range(50):
        rng = np.random.default_rng(seed)
        margin = Margin.fit(rng.standard_t(3, 500), rng)
        assert (margin.low, margin.high) == (None, None)


def test_rounded_columns_stay_on_their_grid():
    assert (anywhere(fitted("thousands")[1]) % 1000 == 500).all()
    cents = anywhere(fitted("cents")[1])
    assert_array_equal(cents, np.round(cents, 2))
    assert set(anywhere(fitted("binary")[1])) == {0, 1}


def test_atoms_come_back_exactly():
    column, margin, rng = fitted("inner atom")
    assert_array_equal(margin.decode(margin.encode(column, rng)) == 0, column == 0)


@pytest.mark.parametrize("d", [2, 10])
def test_the_squeeze_follows_the_dependence(d):
    rng = np.random.default_rng(0)
    elliptical = StudentT(d=d, nu=1).sample(N, rng=rng) @ rng.normal(size=(d, d))
    for points, squeeze in ((elliptical, "radius"), (rng.standard_cauchy((N, d)), "columns")):
        coordinates = Coordinates.fit(points, rng)
        encoded = coordinates.encode(points, rng)
        assert coordinates.squeeze == squeeze
        assert radii(encoded).max() < 15
        assert_allclose(coordinates.decode(encoded), points, rtol=1e-6, atol=1e-8)


def test_constant_and_dependent_columns_are_kept_exactly():
    rng = np.random.default_rng(0)
    a, b = rng.standard_t(2, (2, N))
    coordinates = Coordinates.fit(np.c_[a, np.full(N, 7.0), b, a - 2 * b], rng)
    new = coordinates.decode(rng.normal(size=(100, 2)))
    assert (new[:, 1] == 7).all()
    assert_allclose(new[:, 3], new[:, 0] - 2 * new[:, 2], atol=1e-9)


def test_the_prior_matches_a_gamma_radius():
    rng = np.random.default_rng(0)
    points = Prior(3, scale=0.5, shape=4).sample(20_000, rng).astype(float)
    assert stats.kstest(radii(points), stats.gamma(4, scale=0.5).cdf).pvalue > 0.01
    prior = Prior.matching(points)
    assert (prior.shape, prior.scale) == pytest.approx((4, 0.5), rel=0.05)


def test_a_steep_network_cannot_run_away_past_the_data():
    rng = np.random.default_rng(0)
    limit = Prior.matching(rng.laplace(size=(10_000, 1))).limit
    assert (limit.reach, limit.summit) == pytest.approx(np.log([1000, 2000]), rel=0.06)
    assert limit.stretch == pytest.approx(1, abs=0.25)
    latent = np.array([[1], [limit.reach + 9], [-limit.reach - 9]])
    points = limit.carry(latent, lambda z: np.where(z > 0, 10 * z, z / 10))
    assert_allclose(points[:, 0], [10, limit.summit + 9 * limit.stretch, latent[2, 0] / 10])


def test_a_stray_value_barely_moves_the_coordinates_or_the_prior():
    rng = np.random.default_rng(0)
    clean = rng.standard_t(3, (N, 2))
    priors = [
        Prior.matching(Coordinates.fit(points, rng).encode(points, rng))
        for points in (clean, np.r_[clean, [[1e200, 0]]])
    ]
    assert priors[1].limit.reach == pytest.approx(priors[0].limit.reach, rel=0.15)
