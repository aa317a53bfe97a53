"""Measure how fast the value on samples approaches the value on the laws."""

import math
import os
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from divcheck.convergence import running, sources
from divcheck.convergence import store as stores
from divcheck.convergence.design import SHRINK, Design, Readings, Task, plan
from divcheck.convergence.fitting import STATISTICS
from divcheck.convergence.result import RateStudy, Truth
from divcheck.convergence.sources import Rows
from divcheck.core.arguments import Seed, real, seed_from, whole
from divcheck.core.progress import progress_bar
from divcheck.divergences import Regularised
from divcheck.population.integrate import deterministic
from divcheck.symbolic.estimability import ESTIMABLE, NOT_ESTIMABLE, estimability
from divcheck.symbolic.rates import sample_complexity
from divcheck.symbolic.verdict import Verdict


def _truth(design: Design, given: float | None) -> Truth:
    p, q = design.p, design.q
    if given is not None:
        if real(given, "truth") < 0:
            raise ValueError(f"truth must not be negative, got {given}.")
        return Truth(float(given), 0.0, "given")
    if sources.same_rows(p, q):
        return Truth(0.0, 0.0, "disjoint parts of one data set")
    if isinstance(p, Rows) or isinstance(q, Rows):
        return Truth(None, 0.0, "data are only a sample")
    found = deterministic(design.divergence, p, q)
    if found is None:
        return Truth(None, 0.0, "no quadrature applies")
    if found.value == math.inf:
        raise ValueError(
            f"The divergence is infinite, so there is no error to measure: {found.verdict.reason}"
        )
    return Truth(found.value, found.gap, found.method)


def _statistic(asked: str | None, estimable: Verdict) -> tuple[str, list[str]]:
    """The summary of the errors at one size, and why it is not the mean if it is not."""
    if asked is not None and asked not in STATISTICS:
        raise ValueError(f"statistic must be one of {tuple(STATISTICS)}, got {asked!r}.")
    if estimable.status == NOT_ESTIMABLE:
        why = f"The plug-in's mean error is infinite, by {estimable.rule}"
        if asked == "mean":
            raise ValueError(f"{why}. Use the median.")
        return "median", [f"{why}, so medians are fitted. {estimable.reason}"]
    if asked is None and estimable.status != ESTIMABLE:
        return "median", ["The tails may make the mean error infinite, so medians are fitted."]
    return asked or "mean", []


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
    done = {} if store is None else stores.resume(store, design)
    tasks = [task for task in design.tasks if task not in done]
    if not tasks:
        return done
    if cluster is None:
        finished = running.on_threads(design, tasks, jobs)
    else:
        finished = running.on_cluster(design, tasks, cluster)
    with closing(finished), progress_bar(len(tasks), "replicates", progress) as bar:
        for task, readings in finished:
            if store is not None:
                stores.append(store, task, readings)
            done[task] = readings
            bar.update()
    return done


def rate_study(
    divergence: Regularised,
    p: Any,
    q: Any,
    sizes: Iterable[int] | None = None,
    replicates: int = 20,
    *,
    vary: str = "both",
    fixed: int | None = None,
    estimators: str | Iterable[str] | None = None,
    statistic: str | None = None,
    truth: float | None = None,
    rtol: float = 1e-6,
    jobs: int | None = None,
    cluster: Any = None,
    store: str | os.PathLike[str] | None = None,
    progress: bool = True,
    rng: Seed = 0,
) -> RateStudy:
    """Fit the slope of ln(error) against ln(size), and compare it with the n^(-1/d) bound.

    `p` and `q` are laws, or data to subsample. Both samples take each of `sizes`, unless `vary` is
    "m" or "n"; the other then has `fixed` points. `estimators` are "plug-in" and "clipped", run
    on the same draws. Errors are taken against `truth`, by default from quadrature, and summed up
    by their mean, or by their median where the mean is infinite.

    Replicates run in `jobs` threads (by default one a core) or on a Dask `cluster`, given by its
    address; the numbers are the same. With a `store` file, each is saved as it ends, and the same
    call resumes the study.

    >>> from divcheck import W1Proximal, laws
    >>> ball = laws.UniformBall(d=3)
    >>> study = rate_study(W1Proximal(), ball, ball, sizes=[50, 100, 200], replicates=10)
    >>> abs(study.slope + 1 / 3) < 0.07, study.conclusion
    (True, 'consistent with the bound')
    """
    if jobs is not None and cluster is not None:
        raise ValueError("Give jobs or cluster, not both: a cluster has its own workers.")
    jobs = None if jobs is None else whole(jobs, "jobs")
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
    )
    first, second = (s.tail if isinstance(s, Rows) else s for s in (design.p, design.q))
    question, d = (design.divergence, first, second), design.p.d
    statistic, notes = _statistic(statistic, estimability(*question, d=d))
    known = _truth(design, truth)
    design = replace(design, changes=known.value is None or vary != "both")
    return RateStudy(
        design=design,
        truth=known,
        statistic=statistic,
        rate=sample_complexity(*question, d=d),
        paper_rate=sample_complexity(*question, d=d, paper_only=True),
        notes=(*notes, *_notes(design)),
        readings=_collect(design, None if store is None else Path(store), jobs, cluster, progress),
    )
