"""1-Lipschitz maps from points to the line, along which two samples are likely to differ.

No such map can raise a proximal divergence, so a critic on the line lifts to one on the space.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from divcheck.core.samples import Array
from divcheck.divergences import W1Proximal
from divcheck.estimation.clipping import clip
from divcheck.estimation.estimate import estimate

Feature = Callable[[Array], Array]
Cells = NDArray[np.intp]

_AXES = 10
_CLUSTERS = (2, 3, 5, 8, 16)
_LANDMARKS = 8
_SOLVED_CELLS = (8, 32, 128)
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


def _cell_by_cell(centres: Array, local: Callable[[Array, Cells], Array], points: Array) -> Array:
    """A 1-Lipschitz map of its own in each cell, held to 0 on the cell's border."""
    lengths = cdist(points, centres)
    nearest, two = lengths.argmin(axis=1), np.partition(lengths, 1, axis=1)
    depth = (two[:, 1] - two[:, 0]) / 2
    return np.asarray(np.clip(local(points - centres[nearest], nearest), -depth, depth))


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
    """Up to `count` centres from k-means++ and a few steps of Lloyd's algorithm."""
    seeds, gaps = [points[0]], _distance(points[0], points) ** 2
    while len(seeds) < count and gaps.any():
        seeds.append(rng.choice(points, p=gaps / gaps.sum()))
        gaps = np.minimum(gaps, _distance(seeds[-1], points) ** 2)
    centres = np.array(seeds)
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


def _cluster_features(x: Array, y: Array, centres: Array) -> list[Feature]:
    """For mixtures: how each cluster has moved, and whether it has grown or shrunk."""
    summaries = []
    for points in (x, y):
        nearest = cdist(points, centres).argmin(axis=1)
        offsets, members = points - centres[nearest], nearest == np.arange(len(centres))[:, None]
        totals = members @ np.c_[offsets, np.linalg.norm(offsets, axis=1)]
        summaries.append(totals / np.maximum(members.sum(axis=1, keepdims=True), 1))
    change, radii = summaries[0] - summaries[1], (summaries[0] + summaries[1])[:, -1] / 2
    # The cluster that has changed most takes the full slope.
    shifts = change[:, :-1] / (np.linalg.norm(change[:, :-1], axis=1).max() or 1)
    growths = change[:, -1] / (abs(change[:, -1]).max() or 1)

    def moved(offsets: Array, cells: Cells) -> Array:
        return np.asarray((offsets * shifts[cells]).sum(axis=1))

    def grown(offsets: Array, cells: Cells) -> Array:
        return np.asarray(growths[cells] * (np.linalg.norm(offsets, axis=1) - radii[cells]))

    return [partial(_cell_by_cell, centres, local) for local in (moved, grown)]


def propose(x: Array, y: Array, slope: float, rng: np.random.Generator) -> list[Feature]:
    """Features for points of unit scale about the origin; `slope` is the steepest useful one."""
    if x.shape[1] == 1:
        return [partial(_along, np.ones(1)), partial(_distance, np.zeros(1))]
    features: list[Feature] = [partial(_distance, np.zeros(x.shape[1]))]
    x, y = clip(x, y)[:2]  # Means and covariances would follow the farthest point.
    features += _moment_features(x, y)
    pooled = np.vstack([x, y])
    for count in sorted({*_CLUSTERS, _LANDMARKS, *_SOLVED_CELLS}):
        if count * _ROWS_A_CELL <= len(pooled):
            centres = _cells(pooled, count, rng)
            if count in _SOLVED_CELLS:
                features.append(_coarse_critic(x, y, centres, slope))
            if count in _CLUSTERS and len(centres) > 1:
                features += _cluster_features(x, y, centres)
            if count == _LANDMARKS:
                features += [partial(_distance, centre) for centre in centres]
    return features
