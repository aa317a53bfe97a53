"""The unregularised quantities between small measures, which the identities refer to."""

import numpy as np
import ot
from scipy.spatial.distance import cdist

from divcheck.core.samples import Array
from divcheck.entropies import Entropy
from divcheck.kernels import Kernel
from divcheck.testing.strategies import Measure


def on_common_points(p: Measure, q: Measure) -> tuple[Array, Array, Array]:
    """The distinct points of both measures, and the mass that each puts on them."""
    points, labels = np.unique(np.vstack([p.points, q.points]), axis=0, return_inverse=True)
    first, second = np.split(labels.ravel(), [len(p.points)])
    v = np.bincount(first, p.weights, len(points)) / p.weights.sum()
    return points, v, np.bincount(second, q.weights, len(points)) / q.weights.sum()


def f_divergence(entropy: Entropy, p: Measure, q: Measure) -> float:
    """E_Q F(dP/dQ), plus F'(inf) for each unit of mass where Q has none."""
    _, v, w = on_common_points(p, q)
    singular = v[w == 0].sum()
    regular = w[w > 0] @ entropy(v[w > 0] / w[w > 0])
    return float(regular + singular * entropy.recession if singular else regular)


def transport_cost(p: Measure, q: Measure, power: int) -> float:
    """W_p^p, by POT's network simplex."""
    return float(ot.emd2(p.masses, q.masses, cdist(p.points, q.points) ** power))


def squared_mmd(kernel: Kernel, p: Measure, q: Measure) -> float:
    points, v, w = on_common_points(p, q)
    return float((v - w) @ kernel(points, points) @ (v - w))
