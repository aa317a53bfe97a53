"""Small solves through the compiled kernels. `make test` runs them again without the JIT."""

import numba
import numpy as np
import oracles
import pytest

import divcheck as dc
from divcheck.solvers.envelope import loops, sums
from divcheck.solvers.transport import pricing

# Interpreted, the kernels' deliberate infinities are NumPy warnings.
pytestmark = [pytest.mark.interpreted, pytest.mark.filterwarnings("ignore::RuntimeWarning")]


@pytest.fixture(autouse=True)
def plain_intrinsics(monkeypatch):
    monkeypatch.setattr(sums, "_BLOCK", 8)  # Small sums would not reach the kernels.
    if numba.config.DISABLE_JIT:
        monkeypatch.setattr(loops, "_bits", lambda x: np.float64(x).view(np.int64))
        monkeypatch.setattr(loops, "_float", lambda n: np.int64(n).view(np.float64))
        monkeypatch.setattr(
            pricing, "trailing_zeros", lambda n: (int(n) & -int(n)).bit_length() - 1
        )


def samples(m, n, d):
    rng = np.random.default_rng([m, n, d])
    return rng.standard_t(2, (m, d)).round(1), rng.normal(size=(n, d)), rng.random(m), rng.random(n)


@pytest.mark.parametrize(
    "divergence", [dc.W1Proximal(), dc.W1Proximal(0.5), dc.W2Proximal()], ids=repr
)
@pytest.mark.parametrize(("m", "n"), [(1, 1), (1, 9), (9, 1), (23, 30), (70, 90)])
@pytest.mark.parametrize("d", [1, 2, 10])
def test_transport(divergence, m, n, d):
    given = samples(m, n, d)
    result = dc.estimate(divergence, *given)
    optimisers = result.plan, result.kept, result.potential
    lower, upper = oracles.transport_bounds(divergence, *given, *optimisers)
    assert (float(lower), float(upper)) == pytest.approx((result.value, result.value), rel=1e-5)


@pytest.mark.parametrize(("m", "n", "d"), [(1, 1, 1), (7, 20, 2), (20, 7, 5)])
def test_envelope(m, n, d):
    divergence, given = dc.MMDMoreau(kernel=dc.kernels.Gaussian(1.0)), samples(m, n, d)
    lower, upper = oracles.dense_envelope(divergence, *given)
    assert lower * (1 - 1e-5) <= dc.estimate(divergence, *given).value <= upper * (1 + 1e-5)


def test_quadrature():
    """For normals a shift m apart, with m >= L, KL's proximal is L m - L^2 / 2."""
    result = dc.integrate(
        dc.W1Proximal(alpha=1), dc.laws.Normal(loc=2), dc.laws.Normal(), rtol=1e-2
    )
    assert result.lower <= 1.5 <= result.upper
