"""All that a check knows. The test has run, and the rest is worked out when it is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from divcheck.checking.advice import Advice, advise
from divcheck.checking.coverage import tail_pair
from divcheck.checking.diagnostics import Sweep, sweep
from divcheck.checking.direction import ROLES, Direction
from divcheck.checking.findings import Finding
from divcheck.checking.options import CheckOptions
from divcheck.checking.pair import Pair
from divcheck.checking.quantiles import Quantile, column_quantiles, default_levels, worth
from divcheck.checking.regions import Masses, Region, radius_bands, worst_regions
from divcheck.checking.sides import Side, index_of, known_index, pooled_scaling
from divcheck.checking.views.evidence import PermutationTest
from divcheck.core.robust import Scaling
from divcheck.core.samples import Array
from divcheck.core.threads import in_threads
from divcheck.estimation.bias.debiasing import Debiased
from divcheck.estimation.result import Estimate
from divcheck.tail_estimation.index import TailIndex

_TELLING_ROWS = 5  # With fewer rows expected beyond a point, hardly any fault there can show.


@dataclass(frozen=True, kw_only=True, eq=False)
class Comparison:
    """`x` is the model and `y` the data. There are `findings` exactly if it is rejected."""

    x: Side
    y: Side
    findings: tuple[Finding, ...]
    test: PermutationTest
    pair: Pair = field(repr=False)
    options: CheckOptions = field(repr=False)
    _indices: dict[int, tuple[TailIndex, TailIndex]] = field(default_factory=dict, repr=False)

    @property
    def p_value(self) -> float:
        return self.test.p_value

    @property
    def rejected(self) -> bool:
        return bool(self.findings)

    @property
    def tail_fault(self) -> str | None:
        """Whether the model's tail is "too light" or "too heavy", if either is clear."""
        return next((finding.tail for finding in self.findings if finding.tail), None)

    @property
    def infinite(self) -> bool:
        """Whether either direction is proved infinite."""
        return any(direction.verdict.status == "infinite" for direction in self.directions)

    @cached_property
    def joint_indices(self) -> tuple[TailIndex, ...]:
        """The tail index of the model and of the data, each of all its columns together."""
        return tuple(in_threads(lambda k: (self.x, self.y)[k].index, 2, self.options.jobs))

    def indices(self, k: int) -> tuple[TailIndex, TailIndex]:
        """The tail index of column `k` in the model and in the data: declared, or estimated."""

        def of(side: Side, given: Array, joint: TailIndex) -> TailIndex:
            if self.pair.d == 1 and k == 0:
                return known_index(side.declared and side.tail) or joint
            if k < len(joint.columns) and (own := joint.columns[k]):
                return own
            return index_of(given[:, [k]], side.weights)

        if k not in self._indices:
            ours, theirs = self.joint_indices
            self._indices[k] = (
                of(self.x, self.pair.given[0], ours),
                of(self.y, self.pair.given[1], theirs),
            )
        return self._indices[k]

    def quantiles_of(self, k: int, levels: Sequence[float] = ()) -> list[Quantile]:
        """The rows of `quantiles` for column `k`, or those at other `levels`."""
        levels = levels or self.options.levels or default_levels(self.pair.ordered(k)[1])
        return column_quantiles(self.pair, k, list(levels), self.indices(k))

    @cached_property
    def quantiles(self) -> tuple[Quantile, ...]:
        return tuple(row for k in range(len(self.pair.columns)) for row in self.quantiles_of(k))

    @property
    def focus(self) -> list[int]:
        """All columns: the sums, then those with findings, then the rest."""
        names = self.pair.columns
        by_width = sorted(self.findings, key=lambda finding: len(finding.columns))
        named = [name for finding in by_width for name in finding.columns]
        places = {name: k for k, name in enumerate(names)}
        first = [places[name] for name in (*self.pair.sums, *named)]
        return list(dict.fromkeys([*first, *range(len(names))]))

    @cached_property
    def telling_rows(self) -> float:
        """How many independent rows the weaker of the two samples is worth in its tails."""
        worths = [float(size) for size in self.test.sizes]
        for side, ordered in zip((self.pair.x, self.pair.y), self.pair.ordered(0), strict=True):
            if side.dependent:
                levels = (0.99,) if ordered.edges[0] else (0.01, 0.99)
                worths.append(sum(worth(side, 0, ordered, at) for at in levels) / len(levels))
        return min(worths)

    @property
    def reach(self) -> float:
        """The level beyond which the rows say little."""
        return max(1 - float(f"{_TELLING_ROWS / self.telling_rows:.1g}"), 0.5)

    @cached_property
    def _subsets(self) -> tuple[Side, Side]:
        rng = np.random.default_rng([self.options.seed, 0, 2])
        limit = self.options.estimate_rows(self.pair.d)
        return self.x.at_most(limit, rng), self.y.at_most(limit, rng)

    @cached_property
    def scaling(self) -> Scaling:
        """The centre and scale of each column, which give L and lambda their units."""
        return pooled_scaling(self._subsets, self.options.rescale)

    @cached_property
    def settings(self) -> CheckOptions:
        """The options, with a default kernel width fixed so that every solve has the same."""
        pooled = self.scaling.apply(np.vstack([side.points for side in self._subsets]))
        return replace(self.options, divergence=self.options.divergence.fitted(pooled))

    @cached_property
    def directions(self) -> tuple[Direction, Direction]:
        def one(i: int, j: int) -> Direction:
            p, q = (self.x, self.y)[i], (self.x, self.y)[j]
            return Direction(
                names=(ROLES[i], ROLES[j]),
                tails=tail_pair(p, q, self.scaling, self.options.seed),
                may_be_lognormal=not p.declared and p.index.may_be_lognormal,
                rows=self._subsets[i],
                others=self._subsets[j],
                scaling=self.scaling,
                options=self.settings,
            )

        return one(0, 1), one(1, 0)

    @property
    def forward(self) -> Direction:
        return self.directions[0]

    @property
    def reverse(self) -> Direction:
        return self.directions[1]

    @cached_property
    def estimates(self) -> tuple[Estimate, ...]:
        """Both directions, solved side by side."""
        ways = [way for way in self.directions if way.p]  # SymPy is asked first, in this thread.
        return tuple(in_threads(lambda k: ways[k].estimate, 2, self.options.jobs))

    @cached_property
    def debiased(self) -> tuple[Debiased | None, ...]:
        """The bias of both directions, worked out side by side."""
        count = len(self.estimates)
        return tuple(in_threads(lambda k: self.directions[k].debiased, count, self.options.jobs))

    @property
    def estimate(self) -> Estimate:
        """D(x || y) on the scaled columns."""
        return self.forward.estimate

    @cached_property
    def sweeps(self) -> dict[str, Sweep]:
        """Each direction's value against L or lambda, by its label."""
        return {direction.label: sweep(direction) for direction in self.directions}

    @cached_property
    def advice(self) -> Advice:
        return advise(self.forward.tails, self.reverse.tails, self.pair.d, self.tail_fault)

    @cached_property
    def masses(self) -> Masses:
        x, y, d = self.pair.x, self.pair.y, self.pair.d
        return Masses.pool(x.points[:, :d], x.masses, y.points[:, :d], y.masses)

    @cached_property
    def misses(self) -> tuple[Region, ...]:
        """For a rejected model, the regions with the clearest excess and shortfall."""
        found = worst_regions(self.masses, self.scaling, self.y.columns) if self.rejected else []
        return tuple(region for region in found if region.p_value <= self.options.level)

    @cached_property
    def bands(self) -> tuple[Region, ...]:
        return tuple(radius_bands(self.masses, self.scaling))

    @property
    def tail_miss(self) -> Region | None:
        """The finding behind `tail_fault`, as a region."""
        found = next((each for each in self.findings if each.tail), None)
        return replace(found.region, p_value=found.p_value) if found and found.region else None
