"""One direction of the divergence: is it finite, can it be estimated, and how large is it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from divcheck.checking.coverage import TailPair
from divcheck.checking.options import CheckOptions
from divcheck.checking.serial import groups, half
from divcheck.checking.sides import Side
from divcheck.core.robust import Scaling, distances, medians
from divcheck.core.threads import in_threads, once
from divcheck.estimation.bias.debiasing import Debiased, debias
from divcheck.estimation.clipping import clip, project
from divcheck.estimation.estimate import bracket, estimate
from divcheck.estimation.result import Estimate
from divcheck.symbolic.estimability import ESTIMABLE, estimability
from divcheck.symbolic.finiteness import finiteness
from divcheck.symbolic.rates import sample_complexity
from divcheck.symbolic.verdict import Verdict

ROLES = ("model", "data")
ROUGH_RTOL = 1e-2  # Enough for a noise floor or a plot.
_STRAYS = 4  # So many far rows cannot set the noise floor.


class _Solved(NamedTuple):
    p: Side
    q: Side
    radius: float | None = None
    share: float = 0.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Direction:
    """D(p || q). Each part is worked out when it is first asked for.

    `rows` and `others` are the rows of p and q that are solved, in the user's units.
    """

    names: tuple[str, str]
    tails: TailPair
    may_be_lognormal: bool
    rows: Side = field(repr=False)
    others: Side = field(repr=False)
    scaling: Scaling = field(repr=False)
    options: CheckOptions = field(repr=False)

    @property
    def label(self) -> str:
        return " ‖ ".join(self.names)

    def _ask(self, theory: Any) -> Verdict:
        given = {"d": len(self.scaling.scale), "names": self.names}
        verdict: Verdict = theory(self.options.divergence, self.tails.p, self.tails.q, **given)
        return verdict

    @cached_property
    def verdict(self) -> Verdict:
        return self._ask(finiteness)

    @cached_property
    def estimable(self) -> Verdict:
        return self._ask(estimability)

    @cached_property
    def rate(self) -> Verdict:
        return self._ask(sample_complexity)

    @cached_property
    def _solved(self) -> _Solved:
        p, q = (replace(s, points=self.scaling.apply(s.points)) for s in (self.rows, self.others))
        if self.estimable.status == ESTIMABLE:
            return _Solved(p, q)
        clipped = clip(p.points, q.points, x_weights=p.weights, y_weights=q.weights)
        p, q = replace(p, points=clipped.x), replace(q, points=clipped.y)
        return _Solved(p, q, clipped.radius, clipped.share)

    @property
    def p(self) -> Side:
        """The scaled, and perhaps clipped, rows of the first argument."""
        return self._solved.p

    @property
    def q(self) -> Side:
        return self._solved.q

    @property
    def clip_radius(self) -> float | None:
        return self._solved.radius

    @property
    def clipped_share(self) -> float:
        return self._solved.share

    @once
    def estimate(self) -> Estimate:
        p, q = self.p, self.q
        return estimate(self.options.divergence, p.points, q.points, p.weights, q.weights)

    @once
    def debiased(self) -> Debiased | None:
        p, q, options = self.p, self.q, self.options
        if p.dependent or q.dependent:  # Its confidence bound needs independent rows.
            return None
        pair = (p.points, q.points, p.weights, q.weights)
        return debias(options.divergence, *pair, value=self.estimate.value, rng=options.seed)

    @cached_property
    def noise_floor(self) -> float:
        """The median value between random halves of p: about what two samples of one law give.

        It is p whose tail drives D(p || q). Its farthest few rows are drawn in, as otherwise the
        half in which they happened to fall would decide.
        """
        options, rng = self.options, np.random.default_rng([self.options.seed, 4])
        side = self.p.unweighted(rng)
        centre = medians(side.points)
        radius = np.partition(distances(side.points, centre), -1 - _STRAYS)[-1 - _STRAYS]
        rows = project(side.points, centre, radius) if radius else side.points
        labels = groups(len(rows), side.dependent, rng)

        def value(draw: int) -> float:
            rng = np.random.default_rng([options.seed, draw, 4])
            first = half(labels, rng)[labels]
            y = rng.permutation(rows[~first])[: len(self.q.points)]  # A small q is noisier.
            return sum(bracket(options.divergence, rows[first], y, rtol=ROUGH_RTOL)) / 2

        splits = 15 if rows.size <= 5_000 else 3  # Larger samples vary less and cost more.
        values = in_threads(value, splits, options.jobs, "noise floor", options.progress)
        return float(np.median(list(values)))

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
