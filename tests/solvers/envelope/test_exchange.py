import numpy as np
import pytest
from scipy.optimize import minimize

import divcheck as dc
from divcheck import entropies as e
from divcheck import kernels as k


@pytest.fixture(autouse=True)
def _sums_in_numpy(monkeypatch):
    """Compiling them for each kernel would take longer than these tests do."""
    monkeypatch.setattr("divcheck.solvers.envelope.sums._BLOCK", 2**24)


def on_a_grid(divergence, x, y, grid, mass=1):
    """The primal with atoms at fixed places, by L-BFGS-B: an upper bound, and a close one.

    If it is tight, the `mass` of x must be small enough for some of y's to be spare.
    """
    kernel, entropy, n = divergence.kernel, divergence.entropy, len(y)
    support = np.r_[y, x, grid]
    gram, pull, own = kernel(support, support), kernel(support, x).mean(1), kernel(x, x).mean()
    pull, own, refund = mass * pull, mass**2 * own, entropy.recession * divergence.tight

    def primal(a):
        pushed = gram @ a
        value = entropy(n * a[:n]).mean() + entropy.recession * a[n:].sum()
        value += (own - 2 * pull @ a + a @ pushed) / (2 * divergence.lam)
        prices = np.r_[entropy.derivative(n * a[:n]), [entropy.recession] * (len(a) - n)]
        return value + refund * (1 - a.sum()), prices - refund + (pushed - pull) / divergence.lam

    start, bounds = np.full(len(support), 0.2 / len(support)), [(1e-12, None)] * len(support)
    options = {"ftol": 1e-14, "gtol": 1e-9, "maxiter": 600}
    found = minimize(primal, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    assert found.x.sum() < 1 or not divergence.tight
    return found.fun


@pytest.mark.parametrize(
    ("kernel", "entropy"),
    [(k.Matern32(1), e.Burg()), (k.Spline(1, width=3), e.JensenShannon()), (k.IMQ(1), e.Lindsay())],
    ids=str,
)
def test_the_bracket_agrees_with_a_fine_grid_of_atoms(kernel, entropy):
    x, y = np.random.default_rng(2).normal(size=(2, 6, 1))
    divergence = dc.MMDMoreau(entropy, kernel, 0.05)
    found = dc.estimate(divergence, x + 3, y)
    assert found.kept.sum() > 0.3
    oracle = on_a_grid(divergence, x + 3, y, np.linspace(0, 6, 200)[:, None])
    assert found.lower <= oracle <= found.upper * (1 + 2e-4)


@pytest.mark.parametrize(
    ("kernel", "entropy"),
    [
        (k.Gaussian(1), e.Burg()),
        (k.IMQ(1), e.TotalVariation()),
        (k.InverseLog(1), e.Lindsay()),
        (k.Custom(lambda u: (1 + u) ** -2, lambda u: -2 * (1 + u) ** -3), e.JensenShannon()),
    ],
    ids=lambda part: type(part).__name__,
)
def test_spare_mass_agrees_with_a_fine_grid_of_atoms(kernel, entropy):
    x, y = np.random.default_rng(2).normal(size=(2, 6, 1))
    divergence = dc.MMDMoreau(entropy, kernel, 0.02, tight=True)
    found = dc.estimate(divergence, x + 3, y, masses=(0.4, 1))
    solution = found.solution
    assert solution.spare_mass > 0.1
    assert solution.spare_mass + solution.atom_masses.sum() + found.eta.sum() == pytest.approx(1)
    oracle = on_a_grid(divergence, x + 3, y, np.linspace(0, 7, 200)[:, None], 0.4)
    assert found.lower <= oracle <= found.upper * (1 + 2e-4)
    warm = dc.estimate(divergence, x + 3, y, masses=(0.4, 1), warm_start=found)
    assert warm.lower <= oracle <= warm.upper * (1 + 2e-4)


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize(("place", "a", "b"), [(50, 0.5, 1), (50, 1e-9, 3), (0, 2, 7)])
def test_spare_mass_has_a_closed_form(place, a, b, d):
    # A unit that leaves y costs 2, so y keeps 2 lam more than x has there. Atoms match the rest.
    divergence = dc.MMDMoreau(e.TotalVariation(), k.Gaussian(1), 0.1, tight=True)
    found = dc.estimate(divergence, np.full((1, d), place), np.zeros((1, d)), masses=(a, b))
    assert found.lower <= 2 * (b - a * (place == 0) - 0.1) <= found.upper
    assert found.solution.spare_mass == pytest.approx(b - a - 0.2, abs=3e-3)


@pytest.mark.parametrize("way", [[1], [0.6, -0.8]])
@pytest.mark.parametrize("tight", [False, True])
def test_an_atom_on_a_cusp_moves_with_its_point(way, tight):
    # For two points at distance r the value is 2 - lam / (1 - K(r)), with an atom on x.
    shares, way, r, lam = np.array([0.25, 0, 0.75]), np.array(way), 0.4, 0.05
    divergence = dc.MMDMoreau(e.TotalVariation(), k.Spline(1, width=5), lam, tight=tight)
    x, y = np.tile(5 * r * way, (3, 1)), [0 * way]
    found = dc.estimate(divergence, x, y, shares, rtol=1e-9, masses=(3, 3))
    slope = lam * 3 * (1 - r) ** 2 / (1 - (1 - r) ** 3) ** 2 / 5
    assert found.value == pytest.approx(6 - lam / (1 - (1 - r) ** 3))
    assert found.gradient == pytest.approx(slope * np.outer(shares, way), rel=1e-3)


@pytest.mark.parametrize(("seed", "d"), [(0, 1), (2, 1), (3, 2)])
def test_the_gradient_at_a_cusp_is_the_slope_of_the_value(seed, d):
    x, y, way = np.random.default_rng(seed).normal(size=(3, 5, d))
    divergence = dc.MMDMoreau(e.Burg(), k.Spline(1, width=3), 0.05)
    ahead, behind = (dc.estimate(divergence, x + t * way, y, rtol=1e-8) for t in (1e-3, -1e-3))
    slope = (dc.estimate(divergence, x, y).gradient * way).sum()
    assert slope == pytest.approx((ahead.value - behind.value) / 2e-3, abs=2e-4)


@pytest.mark.parametrize("rtol", [0.03, 0.1, 0.5, 0.99])
@pytest.mark.parametrize("kernel", [k.Spline(1), k.Gaussian(1)], ids=str)
def test_a_loose_tolerance_is_met_too(kernel, rtol):
    divergence = dc.MMDMoreau(e.TotalVariation(), kernel, 0.01)
    found = dc.estimate(divergence, [20, 40], [0], rtol=rtol)
    # The critic is 1 on x and -1 on y, so each of the three points saves lam / 2.
    assert found.lower <= 2 - 0.015 <= found.upper <= found.lower * (1 + rtol)


def test_no_mass_is_spare_unless_the_kernel_vanishes_at_infinity():
    # A constant adds its multiple of (a - b)^2 / (2 lam), wherever the mass goes.
    raised = k.Custom(lambda u: 1 + np.exp(-u / 2), lambda u: -np.exp(-u / 2) / 2)
    divergence = dc.MMDMoreau(e.TotalVariation(), raised, 0.1, tight=True)
    with pytest.raises(dc.ConvergenceError) as caught:
        dc.estimate(divergence, [50], [0], masses=(0.5, 1), max_iter=25)
    assert caught.value.result.lower <= 1.8 + 0.25 / 0.2 <= caught.value.result.upper


@pytest.mark.parametrize(
    ("kernel", "entropy", "d", "tight"),
    [
        (k.Gaussian(), e.Burg(), 3, False),
        (k.Matern32(), e.JensenShannon(), 3, True),
        (k.Matern52(), e.TotalVariation(), 3, False),
        (k.Spline2(), e.Tsallis(0.5), 2, False),
        (k.Spline(), e.Perimeter(), 2, True),
        (
            k.Custom(lambda u: (1 + u) ** -2, lambda u: -2 * (1 + u) ** -3, width=2),
            e.Burg(),
            2,
            False,
        ),
    ],
)
def test_the_critic_is_feasible_and_its_dual_value_is_in_the_bracket(kernel, entropy, d, tight):
    rng = np.random.default_rng(0)
    x, y = rng.standard_t(3, (12, d)) / 2 + 2, rng.standard_t(3, (12, d))
    found = dc.estimate(dc.MMDMoreau(entropy, kernel, 0.01, tight), x, y)
    atoms, masses = found.solution.atoms, found.solution.atom_masses
    assert masses.sum() > 0.5
    probes = atoms + rng.normal(size=(60, *atoms.shape)) * np.geomspace(1e-3, 1, 60)[:, None, None]
    assert found.critic(probes.reshape(-1, d)).max() <= entropy.recession * (1 + 3e-6)
    points, c = np.r_[x, y, atoms], np.r_[np.full(12, 1 / 12), -found.eta, -masses]
    square = c @ found.divergence.kernel(points, points) @ c
    on_y = np.minimum(found.critic(y), entropy.recession)
    dual = found.critic(x).mean() - entropy.conjugate(on_y).mean() - square / 0.02
    assert dual == pytest.approx(found.value, rel=1e-6)


@pytest.mark.parametrize("tight", [False, True])
def test_a_warm_start_reaches_the_same_value(tight):
    x, y = np.random.default_rng(3).normal(size=(2, 15, 2))
    divergence = dc.MMDMoreau(e.TotalVariation(), k.Gaussian(1), 0.02, tight)
    warm = dc.estimate(divergence, x + 2.2, y, warm_start=dc.estimate(divergence, x + 2, y))
    assert warm.value == pytest.approx(dc.estimate(divergence, x + 2.2, y).value, rel=2e-6)


def test_atoms_are_placed_when_the_value_is_near_the_rounding():
    # A mass m far from y costs 2 m - lam, as each end leaves lam of it to the MMD.
    divergence = dc.MMDMoreau(e.TotalVariation(), k.Gaussian(1), 1e-6)
    found = dc.estimate(divergence, [0, 50], [0], x_weights=[1 - 1e-5, 1e-5])
    assert found.value == pytest.approx(2e-5 - 1e-6, rel=2e-6)


def test_too_few_atoms_give_a_valid_bracket_and_the_right_cause(monkeypatch):
    x, y = np.random.default_rng(4).normal(size=(2, 12, 2))
    divergence = dc.MMDMoreau(e.Burg(), k.Gaussian(1), 0.01)
    truth = dc.estimate(divergence, x + 3, y).value
    monkeypatch.setattr("divcheck.solvers.envelope.exchange._room", lambda problem: 8)
    with pytest.raises(dc.ConvergenceError, match="Any lam >= ") as caught:
        dc.estimate(divergence, x + 3, y)
    assert caught.value.result.lower < truth < caught.value.result.upper


def test_a_solve_that_just_fails_gives_a_narrow_bracket():
    x, y = np.random.default_rng(4).normal(size=(2, 12, 2))
    divergence = dc.MMDMoreau(e.Burg(), k.Matern32(1), 0.01)
    truth = dc.estimate(divergence, x + 3, y).value
    with pytest.raises(dc.ConvergenceError) as caught:
        dc.estimate(divergence, x + 3, y, rtol=1e-12, max_iter=80)
    assert truth * (1 - 1e-4) < caught.value.result.lower < truth


def test_a_kernel_that_hardly_decays_is_bounded_far_away():
    divergence = dc.MMDMoreau(e.Burg(), k.InverseLog(1), 0.001)
    found = dc.estimate(divergence, [3, 4, 6], [0, 1])
    assert found.critic(np.sinh(np.linspace(-40, 40, 4000))).max() <= 1 + 1e-5


@pytest.mark.parametrize(
    ("entropy", "tight"), [(e.JensenShannon(), False), (e.TotalVariation(), True)], ids=str
)
def test_atoms_are_placed_beside_a_target_too_large_to_store(entropy, tight, monkeypatch):
    rng = np.random.default_rng(5)
    x, y = rng.normal(size=(20, 2)) * 2 + 6, rng.standard_t(2, (200, 2))
    divergence = dc.MMDMoreau(entropy, tight=tight)
    stored = dc.estimate(divergence, x, y)
    monkeypatch.setattr("divcheck.solvers.envelope.gram.DENSE", 170)
    found = dc.estimate(divergence, x, y)
    assert found.kept.sum() > 0.3
    assert max(found.lower, stored.lower) <= min(found.upper, stored.upper)


@pytest.mark.parametrize("far", [1e12, 1e17, 1e250])
def test_remote_points_cost_what_distant_ones_do(far):
    divergence = dc.MMDMoreau(e.Burg(), k.Gaussian(1))
    near, found = (
        dc.estimate(divergence, [[at, 1], [at, 1.5], [0, -at], [3, 3]], [[0, 0], [1, 0]])
        for at in (100, far)
    )
    assert found.value == pytest.approx(near.value, rel=2e-6)
    assert found.kept[2:] == pytest.approx(near.kept[2:], abs=1e-3)


def test_each_peak_is_reported_as_one_atom():
    # As above, but for two points that are far from y and from each other.
    found = dc.estimate(dc.MMDMoreau(e.TotalVariation(), k.Gaussian(1), 0.1), [20, 40], [0])
    assert np.sort(found.solution.atoms.ravel()) == pytest.approx([20, 40], abs=1e-3)
    assert found.solution.atom_masses == pytest.approx([0.4, 0.4], abs=1e-3)
