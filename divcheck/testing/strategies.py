"""Hypothesis strategies for divergences and small, awkward samples.

Coordinates are multiples of 1/64 and weights are small counts. So ties are common, shifts and
doublings are exact, and a failure shrinks to numbers that can be checked by hand.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from divcheck.core.samples import Array
from divcheck.divergences import MMDMoreau, Proximal, Regularised, W1Proximal, W2Proximal
from divcheck.entropies import Tsallis
from divcheck.kernels import IMQ, Gaussian

_STRENGTHS = st.sampled_from([1, 2, 0.5, 8, 0.125, 64, 1 / 64])
# Hypothesis shrinks towards the front of a list, and repeats make a value more likely.
_WHOLE = [k for k in (0, 1, -1, 2, -2, 3, -3) for _ in range(60)]
_NEAR = _WHOLE + sorted((k / 64 for k in range(-256, 257)), key=lambda z: z.as_integer_ratio()[1])
_FAR = [k for k in (16, -16, 128, -128, 1024, -1024) for _ in range(20)]


class Measure(NamedTuple):
    """Points of shape (n, d), and n whole-number weights that are not all zero."""

    points: Array
    weights: Array

    @property
    def masses(self) -> Array:
        """The weights, scaled to sum to 1."""
        return self.weights / float(self.weights.sum())


class Case(NamedTuple):
    """A divergence to evaluate between the measures p and q."""

    divergence: Regularised
    p: Measure
    q: Measure


def alphas() -> st.SearchStrategy[float]:
    """Orders below, at and above KL."""
    return st.sampled_from([2, 1, 0.5, 1.5, 3, 0.9, 1.1, 0.1, 6])


def tail_indices() -> st.SearchStrategy[Fraction]:
    """Exact tail indices from 1/4 to 6, which often fall on a theorem's boundary."""
    return st.fractions(Fraction(1, 4), 6, max_denominator=4)


def proximals(
    p: int | None = None, alpha: st.SearchStrategy[float] | None = None
) -> st.SearchStrategy[Proximal]:
    """W1Proximal (`p` = 1), W2Proximal (2) or both, of order `alpha` and weight 1/64 to 64."""
    if p not in (None, 1, 2):
        raise ValueError(f"p must be 1, 2 or None, got {p!r}.")
    kinds = [kind for kind in (W1Proximal, W2Proximal) if p in (None, kind.p)]
    orders = alphas() if alpha is None else alpha
    return st.one_of([st.builds(kind, orders, _STRENGTHS) for kind in kinds])


def envelopes(alpha: st.SearchStrategy[float] | None = None) -> st.SearchStrategy[MMDMoreau]:
    """MMDMoreau with a Tsallis entropy of order `alpha` and a fixed Gaussian or IMQ kernel."""
    widths = st.sampled_from([1, 0.25, 4])
    return st.builds(
        MMDMoreau,
        entropy=st.builds(Tsallis, alphas() if alpha is None else alpha),
        kernel=st.builds(Gaussian, widths) | st.builds(IMQ, widths),
        lam=_STRENGTHS,
    )


@st.composite
def measures(
    draw: st.DrawFn,
    d: int = 1,
    *,
    max_size: int = 6,
    outliers: bool = True,
    sharing: Measure | None = None,
) -> Measure:
    """Up to `max_size` points in `d` dimensions, with ties, zero weights and far `outliers`.

    Some or all of the points are often taken from the measure `sharing`.
    """
    coordinate = st.sampled_from(_NEAR + _FAR if outliers else _NEAR)
    point: st.SearchStrategy[Sequence[float]] = st.tuples(*[coordinate] * d)
    if sharing is not None:
        shared = st.sampled_from(sharing.points.tolist())
        point = draw(st.sampled_from([point, point | shared, shared]))
    atom = st.tuples(point, st.sampled_from([1, 2, 3, 7, 0]))
    points, weights = zip(*draw(st.lists(atom, min_size=1, max_size=max_size)), strict=True)
    counts = np.array(weights, np.float64) if any(weights) else np.ones(len(weights))
    return Measure(np.array(points, np.float64), counts)


@st.composite
def cases(
    draw: st.DrawFn,
    divergences: st.SearchStrategy[Regularised] | None = None,
    *,
    dimensions: Sequence[int] = (1, 2, 3),
    max_size: int = 6,
    outliers: bool = True,
) -> Case:
    """A divergence, by default a proximal, and two measures that often share points.

    It is one of `divergences`, in one of `dimensions`. `max_size` and `outliers` go to `measures`.
    """
    divergence = draw(proximals() if divergences is None else divergences)
    d = draw(st.sampled_from(dimensions))
    q = draw(measures(d, max_size=max_size, outliers=outliers))
    return Case(divergence, draw(measures(d, max_size=max_size, outliers=outliers, sharing=q)), q)
