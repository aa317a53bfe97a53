"""One direction of the divergence: is it finite, can it be estimated, and how large is it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from divcheck.checking.coverage import TailPair, tail_pair
from divcheck.checking.dependence import halves
from divcheck.checking.permutation import ROUGH_RTOL
from divcheck.checking.settings import CheckOptions
from divcheck.checking.sources import Side, exchangeable
from divcheck.core.robust import Scaling
from divcheck.core.threads import in_threads
from divcheck.divergences import Regularised
from divcheck.estimation.bias.debiasing import Debiased, debias
from divcheck.estimation.clipping import clip
from divcheck.estimation.estimate import bracket, estimate
from divcheck.estimation.result import Estimate
from divcheck.symbolic.estimability import ESTIMABLE, estimability
from divcheck.symbolic.finiteness import finiteness
from divcheck.symbolic.rates import sample_complexity
from divcheck.symbolic.verdict import Verdict

ROLES = ("model", "data")


@dataclass(frozen=True, kw_only=True, eq=False)
class Direction:
    """D(p || q), where `p` and `q` hold the scaled, and perhaps clipped, rows that were solved.

    `rows` are p's rows in the user's units. `noise_floor` is the median value between two random
    halves of p: about what two samples give when they share one law.
    """

    names: tuple[str, str]
    tails: TailPair
    may_be_lognormal: bool
    verdict: Verdict
    estimable: Verdict
    rate: Verdict
    estimate: Estimate
    clip_radius: float | None
    clipped_share: float
    noise_floor: float
    debiased: Debiased | None
    p: Side = field(repr=False)
    q: Side = field(repr=False)
    rows: Side = field(repr=False)

    @property
    def label(self) -> str:
        return " ‖ ".join(self.names)

    def estimate_dict(self) -> dict[str, Any]:
        return self.estimate.to_dict() | {
            "clipped": self.clip_radius is not None,
            "clip_radius": self.clip_radius,
            "clipped_share": self.clipped_share,
            "debiased": self.debiased and self.debiased.to_dict(),
            "rows": [len(self.p.points), len(self.q.points)],
        }

    def verdict_dict(self) -> dict[str, Any]:
        extra = {"estimable": self.estimable.to_dict(), "rate": self.rate.to_dict()}
        return self.verdict.to_dict() | extra | {"uncovered_directions": self.tails.uncovered}


def _noise_floor(divergence: Regularised, p: Side, q: Side, settings: CheckOptions) -> float:
    """Halve p, whose tail drives D(p || q). Pooled rows would bring in the tail of q."""
    (rows,), block_length = exchangeable([p], len(p.points), np.random.default_rng(settings.seed))
    splits = 15 if len(rows) <= 5_000 else 3  # Larger samples vary less and cost more.

    def value(draw: int) -> float:
        rng = np.random.default_rng([settings.seed, draw, 4])
        x, y = halves(rows, block_length, rng)
        y = rng.permutation(y)[: len(q.points)]  # A small q makes the estimate noisier.
        return sum(bracket(divergence, x, y, rtol=ROUGH_RTOL)) / 2

    values = in_threads(value, splits, settings.jobs, "noise floor", settings.progress)
    return float(np.median(list(values)))


def measure(
    sources: tuple[Side, Side],
    subsets: tuple[Side, Side],
    scaling: Scaling,
    settings: CheckOptions,
    *,
    reverse: bool,
) -> Direction:
    """Judge one direction by the tails of `sources`, and solve it on their `subsets`."""
    i, j = (1, 0) if reverse else (0, 1)
    divergence, names = settings.divergence, (ROLES[i], ROLES[j])
    tails = tail_pair(sources[i], sources[j], scaling, settings.seed)
    question = (divergence, tails.p, tails.q)
    given: dict[str, Any] = {"d": len(scaling.scale), "names": names}
    estimable = estimability(*question, **given)
    p, q = (replace(subsets[k], points=scaling.apply(subsets[k].points)) for k in (i, j))
    radius, share = None, 0.0
    if estimable.status != ESTIMABLE:
        clipped = clip(p.points, q.points, x_weights=p.weights, y_weights=q.weights)
        p, q = replace(p, points=clipped.x), replace(q, points=clipped.y)
        radius, share = clipped.radius, clipped.share
    solved = estimate(divergence, p.points, q.points, p.weights, q.weights)
    debiased = None
    if not (p.dependent or q.dependent):  # Its confidence bound needs independent rows.
        pair = (p.points, q.points, p.weights, q.weights)
        debiased = debias(divergence, *pair, value=solved.value, rng=settings.seed)
    return Direction(
        names=names,
        tails=tails,
        may_be_lognormal=not sources[i].declared and sources[i].index.may_be_lognormal,
        verdict=finiteness(*question, **given),
        estimable=estimable,
        rate=sample_complexity(*question, **given),
        estimate=solved,
        debiased=debiased,
        clip_radius=radius,
        clipped_share=share,
        noise_floor=_noise_floor(divergence, p, q, settings),
        p=p,
        q=q,
        rows=subsets[i],
    )
