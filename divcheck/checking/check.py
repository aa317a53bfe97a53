"""Check a model's samples against data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from divcheck.checking.advice import advise
from divcheck.checking.direction import measure
from divcheck.checking.permutation import PermutationTest, permutation_test
from divcheck.checking.regions import Masses, radius_bands, tail_fault, tail_region, worst_regions
from divcheck.checking.result import Check
from divcheck.checking.settings import CheckOptions
from divcheck.checking.sources import Side, exchangeable, pooled_scaling, prepare
from divcheck.core.arguments import Seed, seed_from
from divcheck.core.robust import Scaling
from divcheck.divergences import Regularised, W1Proximal
from divcheck.estimation.clipping import clip
from divcheck.table import as_tables

# A region is reported without a rejection only on evidence that chance almost never gives.
_LONE_LEVEL = 1e-4


def run_test(x: Side, y: Side, scaling: Scaling, settings: CheckOptions) -> PermutationTest:
    """The permutation test on scaled, clipped rows.

    It always clips: letting each side's tail estimate decide would break exchangeability, and
    one far point would otherwise set the statistic in every permutation.
    """
    d = len(scaling.scale)
    rng = np.random.default_rng([settings.seed, 0, 1])
    (a, b), block_length = exchangeable((x, y), settings.test_rows(d), rng)
    clipped = clip(scaling.apply(a), scaling.apply(b))
    return permutation_test(
        settings.divergence,
        clipped.x,
        clipped.y,
        permutations=settings.permutation_count(d, max(len(a), len(b))),
        seed=settings.seed,
        block_length=block_length,
        jobs=settings.jobs,
        progress=settings.progress,
    )


def check_sources(x: Side, y: Side, settings: CheckOptions) -> Check:
    scaling = pooled_scaling((x, y), settings.rescale)
    d = len(scaling.scale)
    masses = Masses.pool(x.points, x.masses, y.points, y.masses)
    settings = settings.fitted(scaling.apply(masses.points))
    rng = np.random.default_rng([settings.seed, 0, 2])
    subsets = x.at_most(settings.estimate_rows(d), rng), y.at_most(settings.estimate_rows(d), rng)
    forward = measure((x, y), subsets, scaling, settings, reverse=False)
    reverse = measure((x, y), subsets, scaling, settings, reverse=True)
    test = run_test(x, y, scaling, settings)

    # Counts in a region assume independent rows, so for a series they only explain a rejection.
    lone_level = _LONE_LEVEL if test.block_length == 1 else -1
    level = settings.level if test.p_value <= settings.level else lone_level
    tail_miss = tail_region(masses, scaling, y.columns[0], level)
    return Check(
        x=x,
        y=y,
        forward=forward,
        reverse=reverse,
        test=test,
        misses=tuple(r for r in worst_regions(masses, scaling, y.columns) if r.p_value <= level),
        tail_miss=tail_miss,
        bands=tuple(radius_bands(masses, scaling)),
        advice=advise(forward.tails, reverse.tails, d, tail_fault(tail_miss)),
        scaling=scaling,
        settings=settings,
    )


def check(
    x: Any,
    y: Any,
    divergence: Regularised | None = None,
    *,
    x_weights: ArrayLike | None = None,
    y_weights: ArrayLike | None = None,
    x_tail: Any = None,
    y_tail: Any = None,
    columns: Sequence[str] | None = None,
    rescale: bool = True,
    level: float = 0.05,
    permutations: int | None = None,
    max_rows: int | None = None,
    counts: bool = False,
    time_series: bool | None = None,
    jobs: int | None = None,
    progress: bool = True,
    rng: Seed = 0,
) -> Check:
    """Compare samples `x` from a model with data `y`: arrays, frames or tables.

    `divergence` defaults to `W1Proximal(alpha=2, L=1)`, on columns divided by their robust scales
    unless `rescale` is false. `x_tail` and `y_tail` declare a tail (an index, "lognormal", or a
    description from `divcheck.tails`) in place of its estimate. Weights are relative, or with
    `counts` the number of times each row occurred. Dated rows whose magnitudes are serially
    dependent are permuted in blocks; `time_series` forces that on or off. Samples above
    `max_rows` (by default set from the dimension) are subsampled. `jobs` is the number of threads
    and does not change the result.

    >>> rng = np.random.default_rng(0)
    >>> result = check(rng.normal(size=300), rng.standard_cauchy(300), permutations=99)
    >>> result.rejected, result.tail_fault
    (True, 'too light')
    """
    settings = CheckOptions(
        divergence=W1Proximal() if divergence is None else divergence,
        seed=seed_from(rng),
        rescale=rescale,
        level=level,
        permutations=permutations,
        max_rows=max_rows,
        counts=counts,
        time_series=time_series,
        jobs=jobs,
        progress=progress,
    )
    model, data = as_tables({"x": x, "y": y}, columns)
    sources = (
        prepare(model, settings, x_weights, x_tail),
        prepare(data, settings, y_weights, y_tail),
    )
    return check_sources(*sources, settings)
