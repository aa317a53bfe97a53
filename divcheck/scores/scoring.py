"""Scores of anyone's samples, each beside what an exact sampler would get."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from divcheck.core.arguments import Seed
from divcheck.core.progress import progress_bar
from divcheck.core.robust import radii
from divcheck.core.samples import Array
from divcheck.scores import measures
from divcheck.scores.references import Reference, as_reference
from divcheck.table import Table

MIN_POINTS = 20

_NOVELTY_POINTS = 2000  # A median of this many distances is good to about 3%.


@dataclass(frozen=True)
class Score:
    """A value, and the median and the 5% and 95% points of an exact sampler's values."""

    value: float
    typical: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Scores:
    """What `score` returns. A score that does not apply is None."""

    ccdf_error: Score | None
    tqe: Score | None
    joint_extremes: Score | None
    novelty: Score | None
    largest_radius: float
    runaway_p: float
    window: float
    levels: tuple[float, ...]
    n: int
    held_out: int | None  # None when the reference is a law.

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "levels": list(self.levels)}

    def __str__(self) -> str:
        rows = [("", "Samples", "Exact sampler (5% to 95%)", "")]
        for label, found, too_low, too_high in (
            ("Radial CCDF error", self.ccdf_error, "", "too large"),
            ("Tail-quantile error", self.tqe, "", "too large"),
            ("Joint extremes", self.joint_extremes, "too few", "too many"),
            ("Novelty", self.novelty, "close to the training points", "far from the data"),
        ):
            if found is not None:
                flag = too_low if found.value < found.low else too_high * (found.value > found.high)
                usual = f"{found.typical:.3g} ({found.low:.3g} to {found.high:.3g})"
                rows.append((label, f"{found.value:.3g}", usual, flag))
        flag = f"runaway at radius {self.largest_radius:.3g}" * (self.runaway_p < 0.05)
        rows.append(("Runaway p-value", f"{self.runaway_p:.2g}", "0.5 (0.05 to 0.95)", flag))
        width = max(len(row[2]) for row in rows)
        lines = [f"{a:19}  {b:>9}  {c:{width}}  {d}".rstrip() for a, b, c, d in rows]
        basis = "the law" if self.held_out is None else f"{self.held_out:,} held-out points"
        notes = [f"{self.n:,} points against {basis}; CCDF on radii up to {self.window:.3g}."]
        if self.levels != measures.LEVELS:
            levels = ", ".join(map(str, self.levels)) or "none"
            notes.append(f"Tail levels that the data can support: {levels}.")
        return "\n".join([*lines, "", *notes])


def score(
    samples: ArrayLike | Table,
    reference: Any,
    *,
    training: ArrayLike | Table | None = None,
    window: float | None = None,
    standardise: bool | None = None,
    replicates: int = 100,
    rng: Seed = None,
    progress: bool = True,
) -> Scores:
    """Score `samples` against a `reference`: a law, or data that the model was not trained on.

    Radii are measured from the reference's centre. With `standardise`, the default for data, each
    column is first divided by the reference's median absolute deviation. Novelty needs the
    `training` points. `window` ends the CCDF error; by default at the reference's 99.9% radius.
    The exact sampler is run `replicates` times by `rng`; `progress` shows a bar on a terminal.

    >>> from divcheck.laws import Normal, StudentT
    >>> found = score(Normal(d=2).sample(2000, rng=0), StudentT(d=2, nu=3), rng=0)
    >>> found.tqe.value > 5 * found.tqe.high
    True
    """
    if not (isinstance(replicates, int) and 20 <= replicates <= 100_000):
        raise ValueError(f"replicates must be from 20 to 100,000, got {replicates!r}.")
    if window is not None and not 0 < window < math.inf:
        raise ValueError(f"window must be a positive, finite number, got {window}.")
    random = np.random.default_rng(rng)
    truth, points, seen = as_reference(samples, reference, training, standardise, random)
    if (fewest := min(len(points), truth.size or MIN_POINTS)) < MIN_POINTS:
        raise ValueError(f"Scores need at least {MIN_POINTS} points a side, got {fewest}.")
    window = float(truth.quantile(np.array(0.999))) if window is None else window
    levels = truth.levels()
    statistics = _statistics(truth, len(points), levels, window)
    found = _compare(statistics, points, truth, replicates, random, progress)
    lengths = radii(points)
    return Scores(
        ccdf_error=found.get("ccdf_error"),
        tqe=found.get("tqe"),
        joint_extremes=found.get("joint_extremes"),
        novelty=None if seen is None else _novelty(points, seen, truth, replicates, random),
        largest_radius=float(lengths.max()),
        runaway_p=truth.runaway_p(lengths),
        window=window,
        levels=levels,
        n=len(points),
        held_out=truth.size,
    )


Statistic = Callable[[Array, Array, Reference], float]  # Of points, their radii and the truth.


def _statistics(
    truth: Reference, n: int, levels: tuple[float, ...], window: float
) -> dict[str, Statistic]:
    chosen: dict[str, Statistic] = {}
    if window > 0:
        chosen["ccdf_error"] = lambda _, r, true: measures.ccdf_error(r, true.survival, window)
    if levels:
        chosen["tqe"] = lambda _, r, true: measures.tail_quantile_error(r, true.quantile, levels)
    if truth.points.shape[1] > 1:
        share = min(max(0.01, 40 / min(n, truth.size or n)), 0.2)
        chosen["joint_extremes"] = partial(_joint_extremes, truth, share)
    return chosen


def _joint_extremes(
    truth: Reference, share: float, points: Array, _: Array, against: Reference
) -> float:
    value = measures.joint_extremes(points, share)
    if against is truth:
        return value
    # An exact sampler differs from the held-out value by the noise of both samples.
    held_out, resampled = (measures.joint_extremes(side.points, share) for side in (truth, against))
    return min(max(value + held_out - resampled, 0.0), 1.0)


def _compare(
    statistics: dict[str, Statistic],
    points: Array,
    truth: Reference,
    replicates: int,
    rng: np.random.Generator,
    progress: bool,
) -> dict[str, Score]:
    def evaluate(sample: Array, against: Reference) -> list[float]:
        lengths = np.sort(radii(sample))
        return [statistic(sample, lengths, against) for statistic in statistics.values()]

    exact = []
    with progress_bar(replicates, "exact sampler", progress) as bar:
        for _ in range(replicates):
            exact.append(evaluate(*truth.rehearsal(len(points), rng)))
            bar.update()
    values = evaluate(points, truth)
    return dict(zip(statistics, map(_beside, values, np.array(exact).T), strict=True))


def _beside(value: float, exact: Array) -> Score:
    return Score(value, *np.quantile(exact, [0.5, 0.05, 0.95], method="inverted_cdf").tolist())


def _novelty(
    points: Array, training: Array, truth: Reference, replicates: int, rng: np.random.Generator
) -> Score | None:
    ours, fresh = (
        measures.nearest_distances(rng.permutation(sample)[:_NOVELTY_POINTS], training)
        for sample in (points, truth.points)
    )
    if np.median(fresh) == 0:  # Fresh points repeat training points too, so copies do not show.
        return None
    medians = [
        np.median(rng.choice(fresh, (replicates, len(side))), axis=1) for side in (ours, fresh)
    ]
    ratios = medians[0] / np.maximum(medians[1], fresh[fresh > 0].min())
    return _beside(float(np.median(ours) / np.median(fresh)), ratios)
