"""A few of the target's points that stand in for all of them, when the Gram matrix has low rank.

Each K(y_j, .) is replaced by its projection on the span of the pivots' K(p, .), which is within
`TOLERANCE` of it in the kernel's norm. Sums between particles and target then visit only pivots.
Flows use this. Estimates do not: their brackets rest on exact sums.
"""

import numpy as np
from scipy.linalg import blas, lapack

from divcheck.core.samples import Array
from divcheck.solvers.envelope.measures import Target

TOLERANCE = 1e-7


class Skeleton(Target):
    def __init__(self, target: Target, features: Array, pivots: np.ndarray) -> None:
        vars(self).update(vars(target))
        self.pivots, self._features = target.points[pivots], features
        self._triangle = np.asfortranarray(features[:, pivots])
        self.gram = target.gram.projected(features)

    def field(self, support: Array, points: Array, weights: Array) -> Array:
        at_pivots = self.sums.field(self.pivots, points, weights)
        return np.asarray(blas.dtrsv(self._triangle, at_pivots, trans=True) @ self._features)

    def expansion(self, support: Array, signed: Array) -> tuple[Array, Array]:
        return self.pivots, blas.dtrsv(self._triangle, self._features @ signed)


def skeleton_of(target: Target) -> Skeleton | None:
    """The skeleton, unless it would need over half of the points."""
    if target.gram.matrix is None:
        return None
    triangle, order, rank, _ = lapack.dpstrf(target.gram.matrix, tol=TOLERANCE**2)
    if 2 * rank > len(order):
        return None
    features = np.ascontiguousarray(np.triu(triangle[:rank])[:, np.argsort(order)])
    return Skeleton(target, features, order[:rank] - 1)
