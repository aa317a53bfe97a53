"""The divergences, as validated values."""

from divcheck.divergences.base import Divergence, Regularised
from divcheck.divergences.envelope import MMDMoreau
from divcheck.divergences.plain import AlphaDivergence, Plain, Wasserstein
from divcheck.divergences.proximals import Proximal, W1Proximal, W2Proximal

__all__ = [
    "AlphaDivergence",
    "Divergence",
    "MMDMoreau",
    "Plain",
    "Proximal",
    "Regularised",
    "W1Proximal",
    "W2Proximal",
    "Wasserstein",
]
