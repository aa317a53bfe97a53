"""The unregularised quantities between small measures, which the identities refer to."""

from divcheck.core.samples import Array
from divcheck.entropies import Entropy
from divcheck.estimation import plain
from divcheck.kernels import Kernel
from divcheck.testing.strategies import Measure


def on_common_points(p: Measure, q: Measure) -> tuple[Array, Array, Array]:
    return plain.on_common_points(p.points, q.points, p.weights, q.weights)


def f_divergence(entropy: Entropy, p: Measure, q: Measure) -> float:
    return plain.f_divergence(entropy, *on_common_points(p, q)[1:])


def transport_cost(p: Measure, q: Measure, power: int) -> float:
    """W_p^p."""
    return plain.transport(p.points, q.points, p.masses, q.masses, power).cost


def squared_mmd(kernel: Kernel, p: Measure, q: Measure) -> float:
    points, v, w = on_common_points(p, q)
    return float((v - w) @ kernel(points, points) @ (v - w))
