"""The laws that the models start from."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammaincc, gammainccinv

from divcheck.core.robust import radii
from divcheck.core.samples import Array
from divcheck.generators.models.network import Floats, norms

_OUTERMOST = 10  # Training points beyond `reach`: too few to teach a network a slope.


@dataclass(frozen=True, kw_only=True)
class RadiusLimit:
    """How far a model may send the outermost points of its prior.

    Past the data a network goes on at whatever slope it last had in each direction, and the
    steepest direction would set the tail. Here the tail of the sqrt(n) largest radii bounds it.
    """

    reach: float  # The prior's radius at the level of the outermost training points.
    stretch: float  # The steepest that the output's radius may grow past it.
    summit: float  # The output's radius there, if half of all directions carry the whole tail.
    largest: float  # The largest training radius, which `summit` does not bind.

    def carry(self, latent: Floats, push: Callable[[Floats], Floats]) -> Floats:
        points, lengths = push(latent), norms(latent)
        if (far := lengths > self.reach).any():
            at_reach = norms(push(latent[far] * (self.reach / lengths[far, None])))
            growth = self.stretch * (lengths[far] - self.reach)
            ceilings = np.minimum(at_reach + growth, np.maximum(self.summit + growth, self.largest))
            points[far] *= np.minimum(ceilings / norms(points[far]), 1)[:, None]
        return points


@dataclass(frozen=True)
class Prior:
    """An isotropic law: Gaussian, or with a Gamma radius if `shape` is given."""

    d: int
    scale: float = 1.0
    shape: float | None = None
    limit: RadiusLimit | None = None

    @classmethod
    def matching(cls, points: Array) -> Self:
        """The Gamma radius with the mean and variance of the points' radii."""
        lengths = np.sort(radii(points))
        lengths = np.minimum(lengths, 3 * lengths[-_OUTERMOST])  # A stray 1e38 is not a tail.
        mean = float(lengths.mean())
        shape = mean**2 / max(float(lengths.var()), 1e-4 * mean**2)
        scale = mean / shape
        return cls(points.shape[1], scale, shape, _radius_limit(lengths, shape, scale))

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        points = rng.standard_normal((n, self.d))
        if self.shape is not None:
            points *= (rng.standard_gamma(self.shape, n) / radii(points))[:, None]
        return (self.scale * points).astype(np.float32)


def _radius_limit(ordered: Array, shape: float, scale: float) -> RadiusLimit:
    beyond, k = _OUTERMOST / len(ordered), max(math.isqrt(len(ordered)), _OUTERMOST)
    start = gammainccinv(shape, beyond)
    prior_excess = scale * (shape * gammaincc(shape + 1, start) / beyond - start)
    excess = ordered[-k:].mean() - ordered[-k - 1]
    return RadiusLimit(
        reach=float(scale * start),
        stretch=float(excess / prior_excess),
        summit=float(ordered[-k - 1] + excess * math.log(2 * k / _OUTERMOST)),
        largest=float(ordered[-1]),
    )
