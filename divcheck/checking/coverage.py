"""Whether one sample's tail reaches every direction that the other's does.

Without a finite moment, "finite" needs Q to be heavy wherever P is. An index of the radius cannot
show that: isotropic and product Cauchy laws share theirs, at an infinite divergence.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from divcheck.checking.sides import Side
from divcheck.checking.views.deals import Integers
from divcheck.core.robust import Scaling, medians
from divcheck.core.samples import Array
from divcheck.symbolic import profiles
from divcheck.tails import Estimated, Tail

_MOST_POINTS = 100
_DRAWS = 999


class TailPair(NamedTuple):
    """The tails that decide D(P || Q). If `uncovered`, Q's index has lost its upper end."""

    p: Tail
    q: Tail
    uncovered: bool = False


def _far_directions(source: Side, scaling: Scaling, count: int) -> Array:
    own = Scaling(medians(source.points, source.weights), scaling.scale)
    radii = own.radii(source.points)
    far = np.argsort(radii)[-count:]
    far = far[radii[far] > 0]
    return np.asarray(own.apply(source.points[far]) / radii[far, None])


def _leaves_gaps(p: Array, q: Array, rng: np.random.Generator) -> bool:
    """Are p's directions farther from q's nearest than in any of the reshuffles?"""
    if not (len(p) and len(q)):
        return False
    pooled = np.vstack([p, q])
    apart = cdist(pooled, pooled)

    def gap(order: Integers) -> float:
        return float(apart[np.ix_(order[: len(p)], order[len(p) :])].min(axis=1).mean())

    observed = gap(np.arange(len(pooled)))
    return all(gap(rng.permutation(len(pooled))) < observed for _ in range(_DRAWS))


def tail_pair(p: Side, q: Side, scaling: Scaling, seed: int) -> TailPair:
    """Where q's far points miss directions of p's, q may be lighter there than any index says."""
    pair = TailPair(p.tail, q.tail)
    if len(scaling.scale) == 1 or q.declared or not isinstance(pair.q, Estimated):
        return pair
    if pair.q.high == math.inf or profiles.index(pair.p).low > 2:  # No verdict rests on it.
        return pair
    count = min(_MOST_POINTS, 2 * math.isqrt(min(len(p.points), len(q.points))))
    first, second = (_far_directions(source, scaling, count) for source in (p, q))
    if _leaves_gaps(first, second, np.random.default_rng([seed, 0, 5])):
        return TailPair(pair.p, Estimated(pair.q.low), uncovered=True)
    return pair
