"""Measure how fast the value on samples approaches the value on the laws."""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from divcheck import tails
from divcheck.convergence import running, sources
from divcheck.convergence import store as stores
from divcheck.convergence.design import SHRINK, Design, Readings, Task, plan
from divcheck.convergence.estimators import Estimators
from divcheck.convergence.fitting import STATISTICS
from divcheck.convergence.result import RateStudy, Truth, fit_table, tabulate
from divcheck.convergence.sources import Rows
from divcheck.convergence.yardstick import Bound
from divcheck.core.arguments import Seed, real, seed_from, whole
from divcheck.core.progress import progress_bar
from divcheck.core.saving import guarding
from divcheck.core.spelling import option
from divcheck.divergences import Divergence
from divcheck.population.integrate import deterministic
from divcheck.symbolic import symbols
from divcheck.symbolic.estimability import expectation
from divcheck.symbolic.problem import Problem, pose
from divcheck.symbolic.rates import Rate, sample_complexity
from divcheck.symbolic.theorems import INFINITE

Truths = float | Mapping[str, float | None] | None


def _population_value(design: Design, divergence: Divergence) -> Truth:
    p, q = design.p, design.q
    if sources.same_rows(p, q):
        return Truth(0.0, 0.0, "disjoint parts of one data set")
    if isinstance(p, Rows) or isinstance(q, Rows):
        return Truth(None, 0.0, "data are only a sample")
    found = deterministic(divergence, p, q)
    if found is None:
        return Truth(None, 0.0, "no quadrature applies")
    if found.value == math.inf:
        raise ValueError(
            f"The divergence ({divergence.label}) is infinite, so there is no error to measure: "
            f"{found.verdict.reason}"
        )
    return Truth(found.value, found.gap, found.method)


def _truths(design: Design, given: Truths) -> dict[str, Truth]:
    """What each estimator aims at. A bare number is the value of the study's own divergence."""
    estimators = design.estimators
    if not isinstance(given, Mapping):
        own = (name for name in estimators if estimators[name].target == design.divergence)
        given = {} if given is None else dict.fromkeys(own, given)
    if unknown := [name for name in given if name not in estimators]:
        raise ValueError(f"truth names {unknown}, but the estimators are {list(estimators)}.")
    truths, computed = {}, cache(lambda target: _population_value(design, target))
    for name, estimator in estimators.items():
        if name not in given:
            truths[name] = computed(estimator.target)
        elif (value := given[name]) is None:
            truths[name] = Truth(None, 0.0, "none given")
        elif real(value, "truth") < 0:
            raise ValueError(f"truth must not be negative, got {value}.")
        else:
            truths[name] = Truth(float(value), 0.0, "given")
    return truths


def _statistic(asked: str | None, design: Design, problem: Problem) -> tuple[str, list[str]]:
    """The summary of the errors at one size, and why it is not the mean if it is not."""
    if asked is not None and asked not in STATISTICS:
        raise ValueError(f"statistic must be one of {tuple(STATISTICS)}, got {asked!r}.")
    built_in = any(isinstance(estimator.method, str) for estimator in design.estimators.values())
    if built_in and design.divergence.parts and (mean := expectation(problem)).status == INFINITE:
        why = f"The plug-in's mean error is infinite, by {mean.rule}"
        if asked == "mean":
            raise ValueError(f"{why}. Use the median.")
        return "median", [f"{why}, so medians are fitted. {mean.reason}"]
    a, b = (problem.spans[index].low for index in (symbols.a, symbols.b))
    for estimator in design.estimators.values():
        power, order = estimator.target.cost_power, estimator.target.entropy_order
        # A mean of errors without a variance is erratic, and its interval too narrow.
        index = min(a, b) if order is None else a if order >= 1 else math.inf
        if asked is None and power and index <= 2 * power:
            return "median", ["The errors may have no variance, so medians are fitted."]
    return asked or "mean", []


def _proved_rates(
    problem: Problem, question: tuple[Any, ...], d: int, dimension: int
) -> list[Rate]:
    """The best proved rate, and the paper's."""
    given: dict[str, Any] = {"d": d}
    if dimension != problem.d:  # Only moments matter there, and they are those of the radius.
        spans = (problem.spans[index] for index in (symbols.a, symbols.b))
        question = (question[0], *(tails.Estimated(*map(float, span)) for span in spans))
        given["intrinsic_dim"] = dimension
    return [sample_complexity(*question, **given, paper_only=only) for only in (False, True)]


def _notes(design: Design) -> list[str]:
    notes = []
    if isinstance(design.p, Rows) or isinstance(design.q, Rows):
        notes.append("Rows are taken as independent, and conditions are judged by estimated tails.")
    if not design.changes:
        return notes
    why = "The true value is not known"
    if design.vary != "both":
        why = "The error levels off at the part due to the fixed sample"
    return [
        *notes,
        f"{why}, so the slope is that of the change in the value from 1/{SHRINK} of the rows to "
        "all of them. If the values converge, they do so at that rate.",
    ]


def _collect(
    design: Design, store: Path | None, jobs: int | None, cluster: Any, progress: bool
) -> dict[Task, Readings]:
    """All the replicates, from the store where it has them."""
    with ExitStack() as stack:
        if store is not None:
            stack.enter_context(guarding(store, "store"))
        stored = {} if store is None else stores.resume(store, design)
        done = {task: stored.get(task, {}) for task in design.tasks}
        lacking = {t: tuple(n for n in design.estimators if n not in done[t]) for t in done}
        work = {task: names for task, names in lacking.items() if names}
        if not work:
            return done
        if cluster is None:
            finished = running.on_threads(design, work, jobs)
        else:
            finished = running.on_cluster(design, work, cluster)
        bar = stack.enter_context(progress_bar(len(work), "replicates", progress))
        try:
            with closing(finished):
                for task, readings in finished:
                    if store is not None:
                        stores.append(store, task, readings)
                    done[task] |= readings
                    bar.update()
        except KeyboardInterrupt:
            raise KeyboardInterrupt(_kept(design, done, store)) from None
        except Exception as error:
            error.add_note(_kept(design, done, store))
            raise
    return done


def _kept(design: Design, done: dict[Task, Readings], store: Path | None) -> str:
    count = sum(design.estimators.keys() <= readings.keys() for readings in done.values())
    progress = f"{count:,} of {len(done):,} replicates"
    if store is None:
        return f"{progress} were done and none is kept; {option('store')} would keep them."
    return f"{progress} are kept in {store}; run the same again to resume."


def rate_study(
    divergence: Divergence,
    p: Any,
    q: Any,
    sizes: Iterable[int] | None = None,
    replicates: int = 20,
    *,
    vary: str = "both",
    fixed: int | None = None,
    estimators: Estimators | None = None,
    statistic: str | None = None,
    truth: Truths = None,
    intrinsic_dim: int | None = None,
    yardstick: float | Callable[[float], float] | None = None,
    rtol: float = 1e-6,
    jobs: int | None = None,
    cluster: Any = None,
    store: str | os.PathLike[str] | None = None,
    progress: bool = True,
    rng: Seed = 0,
) -> RateStudy:
    """Fit the slope of ln(error) against ln(size) for estimators of a `divergence`.

    `p` and `q` are laws, or data to subsample. Both samples take each of `sizes`, `replicates`
    times, unless `vary` is "m" or "n"; the other then has `fixed` points.

    `estimators` run on the same draws: "plug-in", "clipped", "debiased", "wasserstein" (plain W_p),
    or functions f(x, y), in a list or a dict by name. A function that takes `rng` gets a seeded
    generator. `rtol` is the tolerance of the built-in ones. Errors are taken against `truth` (a
    number, or one for each name), by default from quadrature. The `statistic` is their "mean", or
    their "median" where the tails make the mean erratic.

    The slope is compared with the divergence's rate in `intrinsic_dim` dimensions, by default
    those that the points span, or with a `yardstick`: the e of n^-e, or a function of n.

    Replicates run in `jobs` threads (by default one a core) or on a Dask `cluster`, given by its
    address, with a `progress` bar; `rng` alone fixes the numbers. With a `store` file, each is
    saved as it ends, and a later call resumes the study or adds sizes, replicates and estimators.

    >>> from divcheck import W1Proximal, laws
    >>> ball = laws.UniformBall(d=3)
    >>> study = rate_study(W1Proximal(), ball, ball, sizes=[50, 100, 200], replicates=10)
    >>> abs(study.slope + 1 / 3) < 0.07, study.conclusion
    (True, 'consistent with the bound')
    """
    if jobs is not None and cluster is not None:
        raise ValueError("Give jobs or cluster, not both: a cluster has its own workers.")
    jobs = None if jobs is None else whole(jobs, "jobs")
    path = None if store is None else Path(store)
    design = plan(
        divergence,
        p,
        q,
        sizes=sizes,
        replicates=replicates,
        vary=vary,
        fixed=fixed,
        estimators=estimators,
        rtol=rtol,
        seed=seed_from(rng),
        width=None if path is None else stores.stored_width(path),
    )
    d = design.p.d
    described = (s.tail if isinstance(s, Rows) else s for s in design.sources)
    question: tuple[Any, ...] = (design.divergence, *described)
    problem = pose(*question, d=d)
    statistic, notes = _statistic(statistic, design, problem)
    if intrinsic_dim is None:
        intrinsic_dim = sources.spanned_dimension(*design.sources)
    dimension = whole(intrinsic_dim, "intrinsic_dim", most=d)
    bounds = {
        name: Bound.of(estimator.target, dimension) if yardstick is None else Bound.given(yardstick)
        for name, estimator in design.estimators.items()
    }
    first = next(iter(bounds.values()))
    first(np.array(design.sizes, dtype=float))  # A bad yardstick must fail before the work.
    rate, paper_rate = _proved_rates(problem, question, d, dimension)
    truths = _truths(design, truth)
    unknown = any(known.value is None for known in truths.values())
    design = replace(design, changes=unknown or vary != "both")
    readings = _collect(design, path, jobs, cluster, progress)
    table = tabulate(design, readings, truths)
    return RateStudy(
        fits={k: fit_table(design, table, k, truths[k], statistic, bounds[k]) for k in truths},
        statistic=statistic,
        shrink=SHRINK if design.changes else None,
        vary=vary,
        conditions_hold=rate.formula == first.formula,
        design=design,
        truths=truths,
        dimension=dimension,
        rate=rate,
        paper_rate=paper_rate,
        notes=(*notes, *_notes(design)),
        readings=readings,
        table=table,
    )
