"""Closed forms for two Gaussian laws with any covariances (theory/simulation.md)."""

import math
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from divcheck.core.samples import Array
from divcheck.divergences import Divergence, Proximal
from divcheck.laws import Affine, Law, Normal, Product, StudentT
from divcheck.population.trust import LARGEST
from divcheck.solvers.quadrature.rules import Bounds

_MOST_DIMENSIONS = 1000


class Gaussians(NamedTuple):
    """The laws of offset + first @ Z and second @ Z."""

    offset: Array
    first: Array
    second: Array


def elliptical(law: Law) -> tuple[Normal | StudentT, Array, Array] | None:
    """`law` as centre + root @ Z, for a standard normal or Student-t Z: Z's law, centre, root."""
    if law.d > _MOST_DIMENSIONS:
        return None
    if isinstance(law, Normal | StudentT):
        return replace(law, loc=0.0, scale=1.0), law.centre, law.scale * np.eye(law.d)
    if isinstance(law, Affine) and (inner := elliptical(law.parts[0])):
        return inner[0], law.shift + law.matrix @ inner[1], law.matrix @ inner[2]
    if isinstance(law, Product):
        normals = [factor for factor in law.factors if isinstance(factor, Normal)]
        if len(normals) == law.d:
            centre, scales = np.array([[f.centre[0], f.scale] for f in normals]).T
            return Normal(d=law.d), centre, np.diag(scales)
    return None


def _rounded(terms: list[float], condition: float) -> Bounds:
    """A sum, with an allowance for the linear algebra behind its terms."""
    value, slack = math.fsum(terms), 1e-14 * condition * math.fsum(map(abs, terms))
    return Bounds(max(value - slack, 0.0), value + slack)


def _squared_distance(offset: Array, a: Array, b: Array) -> Bounds:
    overlap = np.linalg.svd(a.T @ b, compute_uv=False).sum()
    return _rounded([float(offset @ offset), (a**2).sum(), (b**2).sum(), -2 * overlap], len(a))


def _kl_proximal(lam: float, offset: Array, a: Array, b: Array) -> Bounds:
    axes, widths, _ = np.linalg.svd(b)
    stiffness = 1 + 2 * lam * widths**2
    pulls = 2 * lam * (widths / np.sqrt(stiffness))[:, None] * (axes.T @ a)
    pulls = np.linalg.svd(pulls, compute_uv=False)
    terms = [
        lam * ((axes.T @ offset) ** 2 / stiffness).sum(),
        lam * (a**2).sum(),
        np.log(stiffness).sum() / 2,
        -np.arcsinh(pulls / 2).sum(),
        -(pulls * (pulls + np.hypot(pulls, 2))).sum() / 4,
    ]
    return _rounded(terms, len(a))


def alpha_divergence(alpha: float, offset: Array, a: Array, b: Array) -> Bounds | None:
    """D_`alpha` from `offset` + `a` Z to `b` Z, or None where rounding decides it."""
    axes, widths, _ = np.linalg.svd(np.linalg.solve(b, a))
    ratios, squares = widths**2, (axes.T @ np.linalg.solve(b, offset)) ** 2
    condition = len(a) * float(np.linalg.cond(a) * np.linalg.cond(b))
    if alpha == 1:
        return _rounded(
            [squares.sum() / 2, ratios.sum() / 2, -len(a) / 2, *-np.log(widths)], condition
        )
    blend, factor = alpha + (1 - alpha) * ratios, alpha * (alpha - 1)
    if np.abs(blend).min() < 1e-9 * condition:  # Rounding would decide whether it is finite.
        return None
    if blend.min() < 0:
        return Bounds(math.inf, math.inf)
    logs = [
        factor * (squares / blend).sum() / 2,
        *-np.log(blend) / 2,
        *(1 - alpha) * np.log(widths),
    ]
    slack = 1e-14 * condition * (1 + math.fsum(map(abs, logs))) / min(blend.min(), 1)
    with np.errstate(over="ignore"):
        low, high = np.sort(np.expm1(math.fsum(logs) + np.array([-slack, slack])) / factor).tolist()
    return Bounds(max(low, 0.0), high) if high < math.inf else None


def gaussians(p: Law, q: Law) -> Gaussians | None:
    """`p` and `q`, if both are Gaussian and their squares fit in a float."""
    first, second = elliptical(p), elliptical(q)
    if not (first and second and isinstance(first[0], Normal) and isinstance(second[0], Normal)):
        return None
    pair = Gaussians(first[1] - second[1], first[2], second[2])
    sizes = [np.abs(part).max() for part in pair]
    return pair if min(sizes[1:]) > 1 / LARGEST and max(sizes) < LARGEST else None


def closed_form(divergence: Divergence, p: Law, q: Law) -> Bounds | None:
    """The value of `divergence`, if `p` and `q` are Gaussian and it has a formula."""
    if not (given := gaussians(p, q)):
        return None
    alpha, power = divergence.entropy_order, divergence.cost_power
    if (alpha, power) == (None, 2):
        return Bounds(*map(math.sqrt, _squared_distance(*given)))
    if (alpha, power) == (1, 2) and q.has_density:
        return _kl_proximal(cast(Proximal, divergence).c, *given)
    if alpha and not power and p.has_density and q.has_density:
        return alpha_divergence(float(alpha), *given)
    return None
