"""1-Lipschitz maps from points to the line, along which two samples are likely to differ.

No such map can raise a proximal divergence, so a critic on the line lifts to one on the space.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from divcheck.divergences import W1Proximal
from divcheck.estimation.clipping import clip
from divcheck.estimation.estimate import estimate
from divcheck.samples import Array

Feature = Callable[[Array], Array]

_AXES = 10
_CELLS = (8, 32, 128)
_ROWS_A_CELL = 6


def _along(direction: Array, points: Array) -> Array:
    return np.asarray(points @ direction)


def _distance(centre: Array, points: Array) -> Array:
    return np.asarray(cdist(points, centre[None])[:, 0])


def _radius_in(basis: Array, centre: Array, points: Array) -> Array:
    return np.asarray(np.linalg.norm((points - centre) @ basis, axis=1))


def _between(anchors: Array, heights: Array, points: Array) -> Array:
    """The mean of the largest and the smallest 1-Lipschitz extension of the heights."""
    lengths = cdist(points, anchors)
    return np.asarray(((heights + lengths).min(axis=1) + (heights - lengths).max(axis=1)) / 2)


def _moment_features(x: Array, y: Array) -> list[Feature]:
    """The directions and subspaces in which the means and the spreads differ."""
    shift = x.mean(axis=0) - y.mean(axis=0)
    spread = np.cov(x.T) - np.cov(y.T)
    contrast = abs(shift) + abs(x.std(axis=0) - y.std(axis=0))
    values, vectors = np.linalg.eigh(spread)
    directions = [*np.eye(len(shift))[np.argsort(-contrast)[:_AXES]], *vectors.T[[0, -1]]]
    if np.linalg.norm(shift) > 0:
        directions.append(shift / np.linalg.norm(shift))
    features: list[Feature] = [partial(_along, direction) for direction in directions]
    centre = (x.mean(axis=0) + y.mean(axis=0)) / 2
    for leading in (values > values[-1] / 2.5, values < values[0] / 2.5):
        if leading.sum() > 1:
            features.append(partial(_radius_in, vectors[:, leading], centre))
    return features


def _cells(points: Array, count: int, rng: np.random.Generator) -> Array:
    """Centres from a few steps of Lloyd's algorithm."""
    centres = np.unique(rng.choice(points, count, replace=False), axis=0)
    for _ in range(3):
        nearest = cdist(points, centres).argmin(axis=1)
        members = nearest == np.unique(nearest)[:, None]
        centres = members @ points / members.sum(axis=1, keepdims=True)
    return centres


def _coarse_critic(x: Array, y: Array, centres: Array, slope: float) -> Feature:
    """The solver's critic for the masses of the cells, which has far less noise than for rows."""
    v, w = (
        np.bincount(cdist(points, centres).argmin(axis=1), minlength=len(centres)) + 0.5
        for points in (x, y)
    )
    solved = estimate(W1Proximal(2, slope), centres, centres, v, w, rtol=1e-3)
    return partial(_between, centres, solved.critic(centres) / slope)


def propose(x: Array, y: Array, slope: float, rng: np.random.Generator) -> list[Feature]:
    """Features for points of unit scale about the origin; `slope` is the steepest useful one."""
    if x.shape[1] == 1:
        return [partial(_along, np.ones(1)), partial(_distance, np.zeros(1))]
    features: list[Feature] = [partial(_distance, np.zeros(x.shape[1]))]
    x, y = clip(x, y)[:2]  # Means and covariances would follow the farthest point.
    features += _moment_features(x, y)
    pooled = np.vstack([x, y])
    for count in _CELLS:
        if count * _ROWS_A_CELL <= len(pooled):
            centres = _cells(pooled, count, rng)
            features.append(_coarse_critic(x, y, centres, slope))
            if count == _CELLS[0]:
                features += [partial(_distance, centre) for centre in centres]
    return features
