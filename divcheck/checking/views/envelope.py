"""The view of the whole: the MMD-Moreau envelope of the chi-squared divergence.

Against the pooled rows, and with a density ratio that may change sign, the envelope has a closed
form: over the kernel's eigenfunctions, the sum of mean^2 * eigenvalue / (eigenvalue + 2 lam). The
pooled rows fix those, so one product gives the divergence in every deal. It is taken on ranks and
on asinh of the values, which both have light tails, so nothing is clipped.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtr

from divcheck.checking.views.deals import Deals, Sampled
from divcheck.checking.views.evidence import Clue, Look, from_squares, look
from divcheck.core.robust import Scaling, fit_scaling
from divcheck.core.samples import Array

_LANDMARKS = 160
# For values and for ranks: the share of the rows that a kernel's width reaches, and 2 lam as a
# share of its largest eigenvalue. Narrow kernels find clusters, and a small lam finds waves.
_KERNELS = (((0.003, 1), (0.03, 0.1), (0.2, 0.03)), ((0.01, 0.5), (0.1, 0.03)))
_FITTED_ROWS = 5_000
_MOST_AXES = 50


def decorrelated(scores: Array) -> Array:
    """Principal axes at nearly equal lengths, so that a thin cloud is seen across as well."""
    centred = scores - scores.mean(axis=0)
    some = centred[:: len(centred) // _FITTED_ROWS + 1].astype(float)
    variances, axes = np.linalg.eigh(some.T @ some / len(some))
    weights = 1 / np.sqrt(variances[-_MOST_AXES:].clip(0) + 0.02)
    return np.asarray(centred @ (axes[:, -_MOST_AXES:] * weights).astype(np.float32))


def squared_distances(points: Array, others: Array) -> Array:
    lengths = (points * points).sum(axis=1)[:, None] + (others * others).sum(axis=1)
    return np.asarray((lengths - 2 * points @ others.T).clip(0))


def gaussian(squares: Array, width: float) -> Array:
    """Exponents stop at -30, as subnormal numbers are very slow to multiply."""
    return np.asarray(np.exp(np.maximum(squares * np.float32(-0.5 / width**2), np.float32(-30))))


def eigenfunctions(landmarks: Array, rows: Array, width: float) -> tuple[Array, Array]:
    """The eigenvalues of the kernel under the law of `rows`, largest first, by Nyström's method.

    The matrix maps kernel values at the landmarks to eigenfunctions of unit variance.
    """
    values, vectors = np.linalg.eigh(gaussian(squared_distances(landmarks, landmarks), width))
    kept = values > 1e-4 * values[-1]
    basis = vectors[:, kept] / np.sqrt(values[kept])
    features = gaussian(squared_distances(rows, landmarks), width) @ basis
    features -= features.mean(axis=0)
    values, vectors = np.linalg.eigh(features.T @ features / len(rows))
    kept = np.flatnonzero(values > max(1e-4 * values[-1], 1e-9))[::-1]
    return values[kept], basis @ vectors[:, kept] / np.sqrt(values[kept])


def squeezed(points: Array) -> Array:
    """Each column on a robust scale, with its tails drawn in by asinh."""
    scaling = fit_scaling(points[:: len(points) // _FITTED_ROWS + 1] / 2)
    values = Scaling(scaling.centre, 2 * scaling.scale).squeezed(points / 2)
    return np.asarray(values / np.maximum(values.std(axis=0), 1e-9), dtype=np.float32)


def _deviates(
    points: Array, kernels: Any, sampled: Sampled, deals: Deals, rng: np.random.Generator
) -> Iterator[Array]:
    some = points[rng.permutation(len(points))[:_FITTED_ROWS]]
    landmarks = some[: min(_LANDMARKS, len(some) // 2)]
    apart = squared_distances(some[len(landmarks) :][:500], landmarks)
    if not (apart > 1e-3).any():
        return
    widths = np.sqrt(np.quantile(apart[apart > 1e-3], [share for share, _ in kernels]) / 2)

    def kernel_values(rows: slice) -> Array:
        squares = squared_distances(points[rows], landmarks)
        return np.hstack([gaussian(squares, width) for width in widths])

    sums = np.hsplit(sampled.sums(kernel_values), len(widths))
    for total, width, (_, lam) in zip(sums, widths, kernels, strict=True):
        values, mixing = eigenfunctions(landmarks, some, width)
        if len(values):
            z = deals.standardised(total @ mixing.astype(np.float32))
            yield from_squares(z, (values / (values + lam * values[0]))[None])


def envelope_looks(
    points: Array, scores: Array, sampled: Sampled, deals: Deals, rng: np.random.Generator
) -> list[Look]:
    """`points` are the `sampled` rows, and `scores` their normal scores."""
    ranks = (np.sqrt(12) * ndtr(scores)).astype(np.float32)
    deviates = [
        each
        for values, kernels in zip((squeezed(points), ranks), _KERNELS, strict=True)
        for each in _deviates(decorrelated(values), kernels, sampled, deals, rng)
    ]
    columns = tuple(range(scores.shape[1]))
    return [look(Clue("envelope", "whole", columns), np.vstack(deviates))] if deviates else []
