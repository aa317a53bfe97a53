"""Values for composed laws, Gaussian pairs and isotropic envelopes."""

import math

import numpy as np
import pytest
from law_compositions import composition
from scipy import stats
from scipy.special import expit

import divcheck as dc
from divcheck import W1Proximal as W1
from divcheck import W2Proximal as W2
from divcheck import entropies, kernels
from divcheck import laws as L
from divcheck.population.gaussians import closed_form


def holds(result, truth, slack=1e-9):
    return result.lower - slack <= truth <= result.upper + slack


def on_shared_grid(divergence, p, q):
    levels = expit(np.linspace(-30, 0, 3000))
    nodes = np.unique([f(levels) for law in (p, q) for f in (law.ppf, law.isf)])
    v, w = (law.between(np.append(-np.inf, nodes[:-1]), nodes) for law in (p, q))
    return dc.estimate(divergence, nodes[v > 0], nodes[w > 0], v[v > 0], w[w > 0], 1e-4).value


@pytest.mark.parametrize("seed", [3, 72, 82, 118])
def test_random_compositions_agree_with_the_sample_solver(seed):
    rng, divergence = np.random.default_rng(seed), W1({0: 2, 1: 1, 3: 0.5}[seed % 9])
    p, q = composition(rng, 1), composition(rng, seed % 2)
    assert dc.integrate(divergence, p, q).value == pytest.approx(
        on_shared_grid(divergence, p, q), rel=0.01
    )


def test_atoms_have_their_closed_forms():
    p, q = (L.Capped(stats.expon(scale=scale), high=1) for scale in (1, 2))
    beyond = math.exp(-1)
    kl = (1 - beyond) * math.log(2) - (1 - 2 * beyond) / 2 - beyond / 2
    assert holds(dc.integrate(dc.AlphaDivergence(1), p, q), kl)
    assert dc.integrate(dc.AlphaDivergence(1), p, stats.expon()).value == math.inf
    assert holds(dc.integrate(dc.Wasserstein(1), stats.expon(), p), beyond)
    for divergence in (W1(), W2(), W1(0.5), dc.MMDMoreau(kernel=kernels.Gaussian(1))):
        exact = dc.estimate(divergence, [0, 1, 2], [0, 1], [1, 2, 1], [7, 3]).value
        assert holds(
            dc.integrate(divergence, stats.binom(2, 0.5), stats.bernoulli(0.3)), exact, 1e-6
        )


TURN = stats.special_ortho_group.rvs(5, random_state=0)
SEPARABLE = [W2(1, 0.7), dc.Wasserstein(2), *map(dc.AlphaDivergence, (0.5, 1, 1.2))]


@pytest.mark.parametrize("divergence", SEPARABLE, ids=repr)
def test_gaussian_formulas_match_quadrature_along_the_axes(divergence):
    p = L.Product(*(L.Normal(loc=k / 5, scale=0.4 + k / 3) for k in range(5)))
    q = L.Product(*(L.Normal(scale=1 + k / 10) for k in range(5)))
    turned = dc.integrate(divergence, L.Affine(p, TURN), L.Affine(q, TURN))
    assert turned.method == "exact"
    assert holds(dc.integrate(divergence, p, q), turned.value)


def test_the_kl_proximal_of_any_gaussians_is_the_best_gaussian_step():
    from scipy.optimize import minimize

    p, q = L.Affine(L.Normal(d=2), [[2, 0], [1, 1]]), L.Affine(L.Normal(d=2), [[1, 0], [-1, 3]])

    def objective(entries):
        root = entries.reshape(2, 2)
        entropy = closed_form(dc.AlphaDivergence(1), L.Affine(L.Normal(d=2), root), q).upper
        return entropy + ((root - p.matrix) ** 2).sum()

    assert holds(dc.integrate(W2(1, 1), p, q), minimize(objective, p.matrix.ravel()).fun, 1e-7)


def test_flat_laws_are_compared_within_their_subspace():
    p, q = (L.Affine(L.StudentT(nu=nu), [[0.6], [0.8], [0]], [1, 2, 3]) for nu in (1, 1.5))
    line = dc.integrate(W1(), L.StudentT(nu=1), L.StudentT(nu=1.5))
    assert dc.integrate(W1(), p, q).value == pytest.approx(line.value, rel=1e-4)


@pytest.mark.parametrize("d", [2, 100])
def test_the_isotropic_envelope_without_an_entropy_is_half_the_squared_mmd(d):
    divergence = dc.MMDMoreau(entropies.Equality(), kernels.Gaussian(d / 10), lam=1)
    square = sum(c * (1 + 10 * s / d) ** (-d / 2) for c, s in ((1, 0.08), (1, 0.02), (-2, 0.05)))
    result = dc.integrate(divergence, L.Normal(d=d, scale=0.2), L.Normal(d=d, scale=0.1))
    assert result.method == "quadrature"
    assert holds(result, square / 2)


@pytest.mark.parametrize("entropy", [entropies.Tsallis(2), entropies.Tsallis(0.5)], ids=repr)
def test_the_isotropic_envelope_matches_a_grid_in_the_plane(entropy):
    divergence = dc.MMDMoreau(entropy, kernels.IMQ(1))
    p, q = L.Normal(d=2, scale=0.7), L.Normal(d=2)
    grid = np.stack(np.meshgrid(*[np.arange(-5, 5.1, 0.4)] * 2), axis=-1).reshape(-1, 2)
    direct = dc.estimate(
        divergence, grid, grid, *(np.exp(f.log_density(grid)) for f in (p, q)), 1e-4
    )
    assert dc.integrate(divergence, p, q).value == pytest.approx(direct.value, rel=1e-3)
