"""The envelope against closed forms, stored cases and a general-purpose optimiser."""

import json
from itertools import product
from pathlib import Path

import mpmath
import numpy as np
import pytest
from scipy.optimize import minimize

import divcheck as dc
from divcheck import entropies as e
from divcheck import kernels as k
from divcheck.estimation.estimate import bracket
from divcheck.solvers.envelope import gram

CASES = [
    case
    for name in ("brackets", "pitfalls")
    for line in (Path(__file__).parents[1] / "cases" / f"{name}.jsonl").read_text().splitlines()
    if (case := json.loads(line))["divergence"] == "MMDMoreau" and not case.get("error")
]
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(9, 1)) + 1.5, RNG.standard_t(3, size=(7, 1))
INFINITE = [e.KL(), e.Tsallis(1.5), e.Tsallis(7.5), e.Jeffreys(), e.Chi(1.5), e.Chi(3)]
FINITE = [e.Tsallis(0.5), e.Lindsay(0.5), e.Perimeter(0.5), e.Burg(), e.JensenShannon()]


def holds(result, truth, rtol=1e-6):
    return result.lower <= truth <= result.upper <= result.lower * (1 + rtol) + 1e-20


def primal(divergence, x, y, eta, atoms, atom_masses):
    """The objective at any measure, from its definition."""
    points = np.concatenate([x, y, atoms])
    signed = np.concatenate([np.full(len(x), 1 / len(x)), -eta, -atom_masses])
    value = divergence.entropy(eta * len(y)).mean()
    value += divergence.entropy.recession * atom_masses.sum() if len(atoms) else 0
    return value + signed @ divergence.kernel(points, points) @ signed / (2 * divergence.lam)


def optimised(divergence, x, y, atoms):
    """An upper bound from SLSQP, which may also put mass on the given atoms."""
    entropy, n, support = divergence.entropy, len(y), np.concatenate([y, atoms])
    matrix, pull = divergence.kernel(support, support), divergence.kernel(support, x).mean(axis=1)

    def gradient(a):
        slopes = np.append(entropy.derivative(a[:n] * n), [entropy.recession] * len(atoms))
        return slopes + (matrix @ a - pull) / divergence.lam

    mass = {"type": "eq", "fun": lambda a: a.sum() - 1, "jac": np.ones_like}
    return minimize(
        lambda a: primal(divergence, x, y, a[:n], atoms, a[n:]),
        np.full(len(support), 1 / len(support)),
        jac=gradient,
        method="SLSQP",
        bounds=[(1e-12, None)] * len(support),
        constraints=[mass] * divergence.tight,
        options={"ftol": 1e-13, "maxiter": 500},
    ).fun


@pytest.mark.parametrize("max_iter", [None, 1])
@pytest.mark.parametrize("case", CASES, ids=range(len(CASES)))
def test_stored_cases(case, max_iter):
    divergence = dc.MMDMoreau(
        e.Tsallis(case["alpha"]), getattr(k, case["kernel"])(case["s"]), case["lam"]
    )
    data = case["x"], case["y"], case.get("x_weights"), case.get("y_weights")
    truth = case.get("value") or case["lower"]
    try:
        result, rtol = dc.estimate(divergence, *data, max_iter=max_iter), 1e-6
    except dc.ConvergenceError as error:
        result, rtol = error.result, None
    assert result.lower <= truth <= result.upper
    assert holds(result, truth) if rtol else max_iter == 1


@pytest.mark.parametrize(
    ("lam", "distance"),
    [*product([1e-12, 1e-3, 0.5, 1e6, 1e40], [1e-9, 1e-5, 1, 30]), (1e-40, 1), (1e-40, 30)],
)
def test_two_points(lam, distance):
    with mpmath.workdps(150):
        near, twice = mpmath.exp(-(mpmath.mpf(distance) ** 2) / 2), 2 * mpmath.mpf(lam)
        truth = 1 + 1 / twice - (twice + near) ** 2 / (twice * (twice + 1))
    divergence = dc.MMDMoreau(e.Tsallis(2), k.Gaussian(1), lam)
    result = dc.estimate(divergence, [distance], [0])
    assert holds(result, truth)
    assert result.value == pytest.approx(float(truth), rel=1e-6, abs=0)


@pytest.mark.parametrize("tight", [False, True])
@pytest.mark.parametrize("entropy", INFINITE, ids=str)
def test_infinite_recession_against_slsqp(entropy, tight):
    divergence = dc.MMDMoreau(entropy, k.IMQ(0.5), 0.1, tight)
    result, oracle = dc.estimate(divergence, X, Y), optimised(divergence, X, Y, X[:0])
    assert result.lower <= oracle * (1 + 1e-11)
    assert result.value == pytest.approx(oracle, rel=2e-6)
    assert (result.eta.sum() == pytest.approx(1, abs=1e-12)) == tight


@pytest.mark.parametrize("tight", [False, True])
@pytest.mark.parametrize("entropy", FINITE, ids=str)
def test_mass_leaves_the_target_outside_the_representer_condition(entropy, tight):
    divergence = dc.MMDMoreau(entropy, k.Gaussian(0.5), 0.03, tight)
    result = dc.estimate(divergence, X + 2, Y)
    atoms, masses = result.solution.atoms, result.solution.atom_masses
    assert result.value == pytest.approx(primal(divergence, X + 2, Y, result.eta, atoms, masses))
    assert result.kept.sum() == pytest.approx(masses.sum())
    assert result.upper < 0.9 * optimised(divergence, X + 2, Y, X[:0])
    on_grid = optimised(divergence, X + 2, Y, np.linspace(2, 5, 41)[:, None])
    assert result.lower <= on_grid <= result.upper * 1.001
    assert result.critic(np.linspace(-9, 9, 5001)).max() <= entropy.recession * (1 + 1e-4)


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("lam", [1e-6, 0.01, 0.4])
def test_total_variation_of_distant_points(d, lam):
    # Each point keeps all but lam of its mass: the value is 2 (1 - lam) + 2 lam^2 / (2 lam).
    divergence = dc.MMDMoreau(e.TotalVariation(), k.Gaussian(1), lam)
    assert holds(dc.estimate(divergence, [[50] * d], [[0] * d]), 2 - lam)


def test_a_far_outlier_does_not_blur_the_search_for_the_critics_peaks():
    divergence = dc.MMDMoreau(e.Tsallis(0.1), k.IMQ(0.5), 1)
    near, far = (dc.estimate(divergence, X + 3, [*Y, [outlier]]) for outlier in (1e8, 1e15))
    assert far.kept.sum() > 0.1
    assert far.value == pytest.approx(near.value, rel=2e-6)


def test_an_uncertified_ceiling_raises_with_a_bracket_and_a_lam_that_works(monkeypatch):
    monkeypatch.setattr("divcheck.solvers.envelope.ceiling._MAX_PAIRS", 4)
    divergence = dc.MMDMoreau(e.Burg(), k.InverseLog(1), 0.01)
    with pytest.raises(dc.ConvergenceError, match="Any lam >= ") as caught:
        dc.estimate(divergence, X + 5, Y)
    assert caught.value.result.lower <= optimised(divergence, X + 5, Y, X + 5)
    lam = float(str(caught.value).split(">= ")[1].split()[0])
    assert dc.estimate(dc.MMDMoreau(e.Burg(), k.InverseLog(1), lam), X + 5, Y).kept.sum() == 0


@pytest.mark.parametrize("family", k.BY_NAME.values())
def test_equality_gives_the_plain_mmd(family):
    divergence = dc.MMDMoreau(e.Equality(), family(2), 0.3)
    truth = primal(divergence, X, Y, np.full(7, 1 / 7), X[:0], np.empty(0))
    assert holds(dc.estimate(divergence, X, Y), truth, rtol=1e-9)


def test_users_own_entropy_and_kernel():
    entropy = e.Custom(lambda t: t * np.log(t) - t + 1, np.log)
    kernel = k.Custom(lambda u: 1 / np.sqrt(u + 0.5), lambda u: -0.5 * (u + 0.5) ** -1.5)
    truth = dc.estimate(dc.MMDMoreau(e.KL(), k.IMQ(0.5)), X, Y, rtol=1e-10).value
    assert dc.estimate(dc.MMDMoreau(entropy, kernel), X, Y).value == pytest.approx(truth, rel=1e-6)


def test_a_kernel_that_is_not_positive_definite_is_refused():
    triangle = k.Custom(lambda u: np.maximum(1 - u, 0), lambda u: -1.0 * (u < 1))
    with pytest.raises(ValueError, match="not positive definite"):
        dc.estimate(dc.MMDMoreau(kernel=triangle, lam=10), X, Y)


@pytest.mark.parametrize(
    ("entropy", "lam"), [(e.KL(), 1), (e.Tsallis(3), 1e-3), (e.Chi(1.2), 0.1)], ids=str
)
@pytest.mark.parametrize("tight", [False, True])
def test_heavy_tails_without_a_stored_matrix(entropy, lam, tight, monkeypatch):
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(200, 2)), rng.standard_cauchy((300, 2))
    divergence = dc.MMDMoreau(entropy, k.Gaussian(0.5), lam, tight)
    monkeypatch.setattr(gram, "_DIRECT", 1000)
    truth = dc.estimate(divergence, x, y, rtol=1e-8).value
    monkeypatch.setattr(gram, "_DIRECT", 0)
    monkeypatch.setattr(gram, "DENSE", 0)
    assert dc.estimate(divergence, x, y).value == pytest.approx(truth, rel=1e-6)


@pytest.mark.parametrize("entropy", [e.KL(), e.Tsallis(0.5)], ids=str)
@pytest.mark.parametrize("factor", [0.5, 0.999, 1.001, 3])
def test_a_threshold_is_decided(entropy, factor):
    divergence = dc.MMDMoreau(entropy, lam=0.02)
    truth = dc.estimate(divergence, X, Y).value
    lower, upper = bracket(divergence, X, Y, rtol=1e-6, threshold=factor * truth)
    assert lower <= truth <= upper * (1 + 1e-6)
    assert upper < factor * truth if factor > 1 else lower > factor * truth


def test_a_warm_start_needs_no_more_steps_and_may_come_from_other_samples():
    divergence = dc.MMDMoreau(e.KL(), k.IMQ(0.5), 1e-3)
    first = dc.estimate(divergence, X, Y)
    assert dc.estimate(divergence, X, Y, warm_start=first, max_iter=1).gap < 1e-6 * first.value
    other = dc.estimate(divergence, Y, X, warm_start=first)
    assert other.value == pytest.approx(dc.estimate(divergence, Y, X).value, rel=2e-6)


@pytest.mark.parametrize(
    "divergence",
    [
        dc.MMDMoreau(e.Tsallis(3), k.Matern52(0.7), 0.05),
        dc.MMDMoreau(e.KL(), k.Student(3, width=2), 0.05, tight=True),
        dc.MMDMoreau(e.Burg(), k.IMQ(1), 2),
    ],
    ids=str,
)
def test_gradients_match_differences(divergence):
    rng = np.random.default_rng(2)
    x, y, u, v = rng.normal(size=(4, 6, 2))
    y[1], x[0], weights = y[0], y[2], rng.random((2, 6))

    def at(step):
        return dc.estimate(divergence, x + step * u, y + step * v, *weights, rtol=1e-11)

    slope = (at(0).gradient * u).sum() + (at(0).y_gradient * v).sum()
    assert slope == pytest.approx((at(1e-4).value - at(-1e-4).value) / 2e-4, rel=1e-4)
