"""Integrals over the line whose tails may fall as slowly as 1 / r^1.0001."""

import math
from collections.abc import Callable

import numpy as np

from divcheck.core.samples import Array
from divcheck.solvers.quadrature import rules
from divcheck.solvers.quadrature.mesh import split
from divcheck.solvers.quadrature.rules import Bounds

# Takes points and the logarithms of their weights, so that no factor under- or overflows alone.
Integrand = Callable[[Array, Array], Array]

_FARTHEST = 1e130
_SAFETY = 20  # Near a singularity, two rules differ by less than either errs.


def finite_part(integrand: Integrand, nodes: Array, rtol: float) -> tuple[float, float, Array]:
    """The integral between the end nodes, its error, and the mesh that was needed."""
    for _ in range(100):
        low, high = nodes[:-1], nodes[1:]
        rough = integrand(*rules.panels(low, high)).sum(axis=1)
        fine = integrand(*rules.panels(low, high, rules.CHECK_ORDER)).sum(axis=1)
        value, errors = float(fine.sum()), _SAFETY * np.abs(fine - rough)
        if not errors.sum() > rtol * value + rules.NEGLIGIBLE / 10:
            break
        finer = split(nodes, np.where(errors > rtol * value / len(errors), 4, 1))
        if not len(nodes) < len(finer) < 50_000:
            break
        nodes = finer
    return value, float(errors.sum()), nodes


def _remainder(integrand: Integrand, centre: float, end: float) -> tuple[float, float]:
    """The integral beyond `end` if the integrand goes on as a power, and how much that drifts."""
    offsets = (end - centre) * np.exp([-1.0, -0.5, 0.0])
    heights = integrand(centre + offsets, np.log(np.abs(offsets)))
    if heights[-1] == 0:
        return 0.0, 0.0
    rates = 2 * np.log(heights[:-1] / heights[1:])
    if not rates.min() > 0:
        return 0.0, math.inf
    earlier, latest = heights[-1] / rates
    return float(latest), float(min(_SAFETY * abs(latest - earlier) / rates[1], latest + earlier))


def _hidden(integrand: Integrand, centre: float, end: float) -> float:
    """About the integral from well beyond `end`, where the integrand may rise again."""
    logs = np.arange(math.log(abs(end - centre)) + 0.25, math.log(_FARTHEST), 0.5)
    heights = integrand(centre + math.copysign(1, end - centre) * np.exp(logs), logs)
    return float(np.nansum(heights)) / 2


def _beyond(centre: float, end: float) -> Array:
    """Doubling nodes that about square the distance of `end` from the centre."""
    reach = abs(end - centre)
    steps = np.exp(0.7 * np.arange(1, 4 + max(math.log(reach), 0)))
    return centre + (end - centre) * steps[reach * steps < _FARTHEST]


def integral(
    integrand: Integrand, nodes: Array, centre: float, open_sides: tuple[bool, bool], rtol: float
) -> Bounds:
    """Integrate a non-negative function from nodes[0] to nodes[-1], and on past the open sides."""
    known = Bounds(0.0, math.inf)
    while True:
        value, error, nodes = finite_part(integrand, nodes, rtol / 100)
        if not math.isfinite(value + error):
            return Bounds(rules.OVERFLOW if value == math.inf else known.lower, math.inf)
        lower, upper, longer = value * (1 - 1e-12) - error, value * (1 + 1e-12) + error, nodes
        if error > max(rtol, 1e-9) * value + rules.NEGLIGIBLE:  # A pole, perhaps not integrable.
            return Bounds(max(lower, 0.0), math.inf)
        for end in nodes[[0, -1]][list(open_sides)]:
            rest, doubt = _remainder(integrand, centre, end)
            if (hidden := _hidden(integrand, centre, end)) > 2 * (rest + doubt):
                doubt = 2 * hidden
            lower, upper = lower + max(rest - doubt, 0), upper + rest + doubt
            if not doubt <= rtol / 100 * (value + rest) + rules.NEGLIGIBLE / 10:
                longer = np.union1d(longer, _beyond(centre, end))
        known = Bounds(max(lower, 0.0), upper)
        if len(longer) == len(nodes):
            return known
        nodes = longer
