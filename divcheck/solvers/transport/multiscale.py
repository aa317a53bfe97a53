"""A start for the solver: solve for clusters, halve them, and solve again, down to the points."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from divcheck.core.samples import Array
from divcheck.solvers.transport import hierarchy
from divcheck.solvers.transport.descent import MANY, Descent
from divcheck.solvers.transport.hierarchy import Level
from divcheck.solvers.transport.outcome import Goal
from divcheck.solvers.transport.pricing import arc_costs
from divcheck.solvers.transport.problem import Indices, Plan, TransportProblem

_FEWEST = 32  # Fewer clusters than this are only halved.
_ROUNDS = 20
_LOOSEST, _TIGHTEST = 1e-3, 1e-5
_LOCAL = 0.04  # Trees under this share of the nodes mend their errors cheaply at any level.
_CROWD = 16  # Sources to a sink, counting both by their shares of the mass.


def _halve(
    problem: TransportProblem,
    ends: Indices,
    others: Indices,
    flows: Array,
    halves: Level,
    partners: Level,
) -> tuple[Indices, Indices, Array]:
    """Pass the arcs at one side's clusters on to their halves, by nearness."""
    first, second = (
        arc_costs(halves.points, half, partners.points, others, problem.c, problem.p)
        for half in (2 * ends, np.minimum(2 * ends + 1, len(halves.mass) - 1))
    )
    return hierarchy.split(ends, others, flows, first - np.minimum(second, 1e308), halves.mass)


def _is_crowded(sources: Level, cols: Indices, flows: Array) -> bool:
    """Whether a few sinks take the mass of many sources.

    Halving such a sink reroutes much of that mass, one source at a time. So the sinks are halved
    first, while the sources are few.
    """
    taken = np.bincount(cols, flows)
    return bool(taken @ taken > _CROWD * (sources.mass @ sources.mass))


def _tolerance(values: list[float], rtol: float) -> float:
    """How closely to solve a level, given the values of those before that had large trees.

    Where halving hardly changes the value, what is left undone is what the last level will have
    to do, in much larger trees.
    """
    change = abs(values[-2] / values[-1] - 1) if len(values) > 1 and values[-1] > 0 else 1.0
    return max(min(_LOOSEST, change * change), _TIGHTEST, 2 * rtol)


def coarse_start(problem: TransportProblem, rtol: float) -> tuple[Plan, NDArray[np.uint32] | None]:
    """A plan for points in k-d order and, if there are many, a shortlist for each."""
    sources, sinks = hierarchy.levels(problem.x, problem.v), hierarchy.levels(problem.y, problem.w)
    rows, cols, flows = np.zeros(1, np.int64), np.zeros(1, np.int64), np.ones(1)
    values: list[float] = []
    descent: Descent | None = None
    partners = None
    large = len(problem.v) >= MANY
    while len(sources) > 1 or len(sinks) > 1:
        waits = large and len(sinks) > 1 and _is_crowded(sources[-1], cols, flows)
        if len(sources) > 1 and not waits:
            sources.pop()
            rows, cols, flows = _halve(problem, rows, cols, flows, sources[-1], sinks[-1])
        if len(sinks) > 1:
            sinks.pop()
            cols, rows, flows = _halve(problem, cols, rows, flows, sinks[-1], sources[-1])
        (x, v), (y, w) = sources[-1], sinks[-1]
        if descent is not None:
            partners, descent = descent.export_partners(len(v), len(w)), None
        size, level = max(len(v), len(w)), replace(problem, x=x, v=v, y=y, w=w)
        remaining = max(len(sources), len(sinks)) - 1
        if remaining and size >= MANY:
            descent = Descent(level, Plan(rows, cols, flows), partners)
            found = descent.run(Goal(_tolerance(values, rtol), _ROUNDS))
            rows, cols, flows = found.plan
            local = descent.forest.size.max() < _LOCAL * (len(v) + len(w))
            values = [found.upper.value] if local else [*values, found.upper.value]
        elif remaining and remaining % 2 == 0 and size >= _FEWEST:  # Here calls cost most.
            rows, cols, flows = Descent(level, Plan(rows, cols, flows)).rough_plan()
    return Plan(rows, cols, flows), partners
