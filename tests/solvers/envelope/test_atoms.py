import numpy as np
import pytest

import divcheck as dc
from divcheck import kernels as k
from divcheck.solvers.envelope.ceiling import Field
from divcheck.solvers.envelope.sums import KernelSums


@pytest.mark.parametrize("kind", [kind for kind in k.BY_NAME.values() if kind is not k.Spline])
@pytest.mark.parametrize("size", [0.01, 0.2])
def test_the_second_order_bound_holds_throughout_each_box(kind, size):
    rng, sums = np.random.default_rng(0), KernelSums(kind(width=1.3), 3)
    points, c = rng.normal(size=(6, 3)), rng.normal(size=6)
    field = Field(sums, points, c, np.sqrt(c @ sums.field(points, points, c)))
    peaks = field.climb(points, -9)[0]
    centres, half = np.r_[points, peaks, peaks + size], size * np.array([1, 1, 0.5])
    heights, slopes = sums.field_and_gradient(centres, points, c)
    radius = np.linalg.norm(half)
    rise = field._quadratic_rise(centres, slopes, half, radius) + field._cubic_remainder(radius)
    inside = np.clip(rng.uniform(-2, 2, (300, 3)), -1, 1) * half
    highest = [sums.field(centre + inside, points, c).max() for centre in centres]
    assert (highest <= heights + rise).all()


def test_sliding_closes_the_bracket_with_few_atoms():
    x, y = np.random.default_rng(0).normal(size=(2, 60, 3))
    found = dc.estimate(dc.MMDMoreau(dc.entropies.Burg(), k.Gaussian(), 0.01), x + 2, y)
    assert found.gap <= 1e-6 * found.value
    assert 0 < len(found.solution.atoms) < 60
    probes = np.random.default_rng(1).normal(2, 1.5, (5000, 3))
    assert found.critic(probes).max() <= 1 + 1e-5


def test_a_kernel_that_hardly_decays_is_bounded_far_away():
    divergence = dc.MMDMoreau(dc.entropies.Burg(), k.InverseLog(1), 0.001)
    found = dc.estimate(divergence, [3, 4, 6], [0, 1])
    assert found.critic(np.sinh(np.linspace(-40, 40, 4000))).max() <= 1 + 1e-5
