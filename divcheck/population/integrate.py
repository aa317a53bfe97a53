"""Population values: a divergence between two laws, not two samples."""

import math
from functools import partial
from typing import Any

import numpy as np

from divcheck.core.arguments import Seed, real
from divcheck.core.bracket import Bracket, ConvergenceError, bracket_text
from divcheck.divergences import (
    AlphaDivergence,
    Divergence,
    MMDMoreau,
    Plain,
    Proximal,
    W2Proximal,
    Wasserstein,
)
from divcheck.laws import IsotropicLaw, Law, LineLaw, Normal, PointMass, Product, as_law
from divcheck.population import envelope as population_envelope
from divcheck.population import montecarlo
from divcheck.population.result import PopulationValue
from divcheck.solvers.quadrature import atoms, plain, proximal
from divcheck.solvers.quadrature.clipped import clipped
from divcheck.solvers.quadrature.mesh import Pair
from divcheck.solvers.quadrature.rules import Bounds
from divcheck.symbolic.finiteness import finiteness

LinePair = tuple[LineLaw, LineLaw]


def _as_laws(divergence: Divergence, p: Any, q: Any) -> tuple[Law, Law]:
    if not isinstance(divergence, Divergence):
        raise ValueError(f"Expected a divergence such as dc.W1Proximal(), got {divergence!r}.")
    first, second = as_law(p), as_law(q)
    if first.d != second.d:
        raise ValueError(f"p and q must have the same dimension, got {first.d} and {second.d}.")
    return first, second


def _radii(p: Law, q: Law) -> LinePair | None:
    """The laws of the radius, if the laws are isotropic about one point (theory/growth.md)."""
    if isinstance(p, IsotropicLaw) and isinstance(q, IsotropicLaw) and p.loc == q.loc:
        return p.radius, q.radius
    return None


def _on_line(p: Law, q: Law) -> LinePair | None:
    return (p, q) if isinstance(p, LineLaw) and isinstance(q, LineLaw) and p.d == 1 else None


def _coordinates(law: Law) -> tuple[LineLaw, ...] | None:
    """The laws of the coordinates, if they are independent."""
    if isinstance(law, Normal):
        return tuple(Normal(loc=loc, scale=law.scale) for loc in law.centre)
    if isinstance(law, PointMass):
        return tuple(PointMass(loc=loc) for loc in law.centre)
    return law.factors if isinstance(law, Product) else None


def _line_bounds(divergence: Divergence, p: LineLaw, q: LineLaw, rtol: float) -> Bounds:
    if p == q:
        return Bounds(0.0, 0.0)
    with np.errstate(all="ignore"):  # The formulas reach 0 and infinity on purpose.
        if isinstance(divergence, AlphaDivergence):
            return plain.alpha_divergence(float(divergence.alpha), p, q, rtol)
        if isinstance(divergence, Wasserstein):
            lower, upper = plain.transport_cost(divergence.p, p, q, rtol)
            return Bounds(lower ** (1 / divergence.p), upper ** (1 / divergence.p))
        assert isinstance(divergence, Proximal)
        if isinstance(p, PointMass) or isinstance(q, PointMass):
            return atoms.bracket(divergence, p, q, rtol)
        return proximal.bracket(divergence, Pair(p, q), rtol)


def _joined(divergence: Divergence, parts: list[float]) -> float:
    """The value for independent coordinates, from those of the coordinates."""
    if isinstance(divergence, Wasserstein):
        return math.hypot(*parts)
    if isinstance(divergence, AlphaDivergence) and divergence.alpha != 1:
        factor = float(divergence.alpha * (divergence.alpha - 1))  # E_Q t^alpha multiplies.
        with np.errstate(divide="ignore", over="ignore"):
            logs = np.log1p(np.maximum(factor * np.array(parts), -1))
            return float(np.expm1(logs.sum()) / factor)
    return math.fsum(parts)


def _by_quadrature(
    divergence: Divergence, p: Law, q: Law, rtol: float
) -> tuple[Bounds, str] | None:
    """Bounds and the way to them, if the problem comes down to the line."""
    if isinstance(divergence, MMDMoreau):
        pair = _on_line(p, q)
        way = f"On shared nodes, whose error is estimated; the kernel is {divergence.kernel!r}."
        return (population_envelope.bracket(divergence, *pair, rtol), way) if pair else None
    if pair := _radii(p, q) or _on_line(p, q):
        way = "On the line." if p.d == 1 else "Reduced to the laws of the radius."
        return _line_bounds(divergence, *pair, rtol), way
    separable = (
        isinstance(divergence, AlphaDivergence)
        or divergence == Wasserstein(2)
        or (isinstance(divergence, W2Proximal) and divergence.alpha == 1)
    )
    first, second = _coordinates(p), _coordinates(q)
    if not (separable and first and second):
        return None
    pairs = list(zip(first, second, strict=True))
    solved = {pair: _line_bounds(divergence, *pair, rtol / 2) for pair in set(pairs)}
    lower, upper = (_joined(divergence, [solved[pair][k] for pair in pairs]) for k in (0, 1))
    return Bounds(lower, upper), "Coordinate by coordinate, as both laws are products."


def _fitted(divergence: MMDMoreau, p: Law, q: Law) -> MMDMoreau:
    """Fix a median width from the even mixture of the laws. It defines the divergence, so it
    must not depend on the caller's seed."""
    if pair := _on_line(p, q):
        return divergence.fitted(np.ravel([law.ppf((np.arange(512) + 0.5) / 512) for law in pair]))
    return divergence.fitted(np.vstack([p.sample(512, rng=0), q.sample(512, rng=1)]))


def _middle(bounds: Bounds) -> float:
    return bounds.lower if bounds.upper == math.inf else (bounds.lower + bounds.upper) / 2


def _missed(bounds: Bounds, rtol: float) -> str:
    remedy = "Raise rtol, or use the bracket."
    if bounds.upper == math.inf:
        remedy = "No finite upper bound was found: the divergence may be infinite."
    bracket = bracket_text(*bounds, digits=8)
    return f"Quadrature reached the bracket {bracket}, which misses rtol={rtol:g}. {remedy}"


def _prepared(divergence: Divergence, p: Any, q: Any) -> tuple[Divergence, Law, Law]:
    p, q = _as_laws(divergence, p, q)
    if isinstance(divergence, MMDMoreau) and divergence.kernel.width == "median" and p != q:
        return _fitted(divergence, p, q), p, q
    return divergence, p, q


def _tolerance(rtol: float) -> float:
    if not real(rtol, "rtol", above=0) < 1:
        raise ValueError(f"rtol must be below 1, got {rtol}.")
    return float(rtol)


def deterministic(
    divergence: Divergence, p: Any, q: Any, rtol: float = 1e-4
) -> PopulationValue | None:
    """As `integrate`, but None where that would turn to Monte Carlo."""
    (divergence, p, q), rtol = _prepared(divergence, p, q), _tolerance(rtol)
    verdict = finiteness(divergence, p, q)
    answer = partial(PopulationValue, divergence=divergence, p=p, q=q, verdict=verdict)
    if p == q or verdict.status == "infinite":
        value, note = (0.0, "The laws are equal.") if p == q else (math.inf, f"By {verdict.rule}.")
        return answer(value=value, lower=value, upper=value, method="exact", note=note)
    found = _by_quadrature(divergence, p, q, rtol)
    if found is None:
        return None
    bounds, note = Bounds(*map(float, found[0])), found[1]
    result = answer(value=_middle(bounds), **bounds._asdict(), method="quadrature", note=note)
    if not bounds.meets(rtol):
        raise ConvergenceError(_missed(bounds, rtol), result)
    return result


def integrate(
    divergence: Divergence,
    p: Any,
    q: Any,
    rtol: float = 1e-4,
    *,
    rng: Seed = None,
    samples: int | None = None,
    progress: bool = True,
) -> PopulationValue:
    """The population value of `divergence`(P || Q), for laws or frozen `scipy.stats` laws.

    Laws on the line, and isotropic laws about one centre, go by quadrature: `lower` and `upper`
    are then within `rtol` of each other, or `ConvergenceError` carries the wider bracket. Other
    laws go by Monte Carlo, with `samples` points from each law, drawn from `rng`; `rtol` then plays
    no part. A divergence that is proved infinite is returned as such, with the verdict.

    >>> from divcheck import W1Proximal, laws
    >>> result = integrate(W1Proximal(alpha=2), laws.Pareto(0.8), laws.Pareto(1))
    >>> result.lower <= 1 / 30 <= result.upper, result.method
    (True, 'quadrature')
    """
    divergence, p, q = _prepared(divergence, p, q)
    samples = montecarlo.sample_size(divergence, samples)
    if result := deterministic(divergence, p, q, rtol):
        return result
    generator = np.random.default_rng(rng)
    if isinstance(divergence, AlphaDivergence):
        simulated = montecarlo.by_density(divergence, p, q, generator, samples)
    else:
        simulated = montecarlo.by_samples(divergence, p, q, generator, samples, progress)
    result = PopulationValue(
        divergence=divergence,
        p=p,
        q=q,
        method="monte carlo",
        verdict=finiteness(divergence, p, q),
        **simulated._asdict(),
    )
    if simulated.standard_error == math.inf:
        raise ConvergenceError(f"Monte Carlo did not settle. {simulated.note}", result)
    return result


def clippable(divergence: Proximal | Plain, p: Any, q: Any) -> tuple[LinePair, float]:
    """The two laws on the line that `truncated` clips, and the centre that it clips about."""
    p, q = _as_laws(divergence, p, q)
    radii = _radii(p, q)
    pair = radii or _on_line(p, q)
    if pair is None or not isinstance(divergence, Proximal | Plain):
        raise ValueError(
            "Clipped values need a proximal or plain divergence, and laws on the line or "
            "isotropic laws about one centre."
        )
    return pair, 0.0 if radii else float(pair[1].ppf(0.5))


def truncated(
    divergence: Proximal | Plain, p: Any, q: Any, radius: float, rtol: float = 1e-4
) -> float:
    """D_R: the divergence after both laws are projected onto a ball of this radius.

    The ball is about the common centre of isotropic laws, and otherwise about the median of Q.

    >>> from divcheck import W1Proximal, laws
    >>> heavy, light = laws.StudentT(nu=0.5), laws.StudentT(nu=3)
    >>> [round(truncated(W1Proximal(), heavy, light, radius)) for radius in (1e4, 1e6)]
    [126, 1280]
    """
    pair, centre = clippable(divergence, p, q)
    radius = real(radius, "radius", above=0)
    with np.errstate(all="ignore"):
        first, second = (clipped(law, centre - radius, centre + radius) for law in pair)
    bounds = _line_bounds(divergence, first, second, _tolerance(rtol))
    if not bounds.meets(rtol):
        raise ConvergenceError(
            _missed(bounds, rtol), Bracket(value=sum(bounds) / 2, **bounds._asdict())
        )
    return float(_middle(bounds))
