"""Everything that fixes a study's numbers, and the computation of one replicate."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from divcheck.convergence import sources
from divcheck.convergence.estimators import Estimator, Estimators, Reading, as_estimators
from divcheck.convergence.sources import LawOrRows, Rows
from divcheck.core.arguments import real, whole
from divcheck.divergences import Divergence
from divcheck.laws import Law

VARIED = ("both", "m", "n")
SHRINK = 4  # A change is measured from the first quarter of a sample to all of it.
_DEFAULT_SIZES = (125, 250, 500, 1000, 2000)
_MOST_VALUES = 10**8
_MOST_TASKS = 100_000
_PILOT_ROWS = 512


class Task(NamedTuple):
    size: int
    replicate: int


Readings = dict[str, Reading]


@dataclass(frozen=True, kw_only=True, eq=False)
class Design:
    divergence: Divergence
    p: LawOrRows
    q: LawOrRows
    sizes: tuple[int, ...]
    replicates: int
    vary: str
    fixed: int | None
    estimators: dict[str, Estimator]
    rtol: float
    seed: int
    changes: bool = False

    @property
    def sources(self) -> tuple[LawOrRows, LawOrRows]:
        return self.p, self.q

    def counts(self, size: int) -> tuple[int, int]:
        """The sizes m and n of the two samples."""
        held = self.fixed or size
        return (held if self.vary == "n" else size), (held if self.vary == "m" else size)

    @property
    def tasks(self) -> list[Task]:
        """The longest first, so that no worker is left alone with one at the end."""
        return [Task(size, k) for size in self.sizes[::-1] for k in range(self.replicates)]

    def settings(self) -> dict[str, Any]:
        """What a store must agree on, as JSON data in which 1 and 1.0 are the same."""
        plain = ("replicates", "vary", "fixed", "rtol", "seed", "changes")
        return {
            "divergence": getattr(self.divergence, "identity", repr(self.divergence)),
            "p": sources.identity(self.p),
            "q": sources.identity(self.q),
            "sizes": list(self.sizes),
            "estimators": list(self.estimators),
            **{name: getattr(self, name) for name in plain},
        }

    def first_draws(self) -> list[float]:
        """A few numbers that tell a sampler from another of its name; none if it ignores `rng`."""
        laws = [source for source in self.sources if not isinstance(source, Rows)]
        once, again = ([float(x) for law in laws for x in _fingerprint(law)] for _ in range(2))
        return once if once == again and np.isfinite(once).all() else []

    def run(self, task: Task, names: Iterable[str]) -> Readings:
        """One replicate. Its points depend on the seed and the task alone, wherever it runs."""

        def stream(*branch: int) -> np.random.Generator:
            key = (*task, *branch)
            return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))

        x, y = sources.draw_pair(self.p, self.q, *self.counts(task.size), stream())
        m, n = self.counts(task.size // SHRINK)
        readings = {}
        for name in names:
            read = self.estimators[name].read
            reading = read(x, y, self.rtol, stream(1))
            if self.changes:
                lower, upper, *_ = read(x.part(0, m), y.part(0, n), self.rtol, stream(1))
                reading = reading._replace(quarter=(lower + upper) / 2)
            readings[name] = reading
        return readings


def _fingerprint(law: Law) -> list[float]:
    """The first points, and summaries of many more: a cap or a rare part shows only far out."""
    first = law.sample(64, np.random.default_rng(0)).sum(axis=1)
    sizes = np.abs(
        np.arcsinh(law.sample(min(20_000, 10**6 // law.d + 1), np.random.default_rng(1)))
    )
    return [*first, sizes.mean(), np.square(sizes).mean(), sizes.max()]


def _available(p: LawOrRows, q: LawOrRows) -> tuple[int, int]:
    """The most points that each side can give."""
    most = _MOST_VALUES // p.d
    m, n = (len(source.points) if isinstance(source, Rows) else most for source in (p, q))
    return (m // 2, n // 2) if sources.same_rows(p, q) else (m, n)


def _sizes(sizes: Iterable[int] | None, most: int) -> tuple[int, ...]:
    if sizes is None:
        largest = min(_DEFAULT_SIZES[-1], most // 2)
        sizes = [largest >> k for k in range(len(_DEFAULT_SIZES)) if largest >> k >= 2 * SHRINK]
        if len(sizes) < 2:
            raise ValueError(f"A rate needs at least {8 * SHRINK} rows a side; there are {most}.")
    if not isinstance(sizes, Iterable):
        raise ValueError(f"sizes must be a list of sample sizes, got {sizes}.")
    chosen = tuple(sorted({whole(size, "each size", least=SHRINK) for size in sizes}))
    if len(chosen) < 2:
        raise ValueError(f"A slope needs at least two different sizes, got {list(chosen)}.")
    return chosen


def _require_within(design: Design, available: tuple[int, int]) -> None:
    for source, need, most in zip(
        (design.p, design.q), design.counts(design.sizes[-1]), available, strict=True
    ):
        if need > most:
            split = " to each side" * sources.same_rows(design.p, design.q)
            raise ValueError(
                f"{sources.name(source)} can give at most {most:,} points{split}, not {need:,}. "
                "Use smaller sizes."
            )
    if design.replicates * len(design.sizes) > _MOST_TASKS:
        raise ValueError(f"A study takes at most {_MOST_TASKS:,} replicates over all its sizes.")


def _with_one_width(design: Design, available: tuple[int, int]) -> Divergence:
    """Fix a median kernel width from a pilot sample: all replicates must estimate one value."""
    if design.divergence.cost_power:
        return design.divergence
    rows, rng = min(_PILOT_ROWS, *available), np.random.default_rng(design.seed)
    x, y = sources.draw_pair(design.p, design.q, rows, rows, rng)
    weights = np.concatenate([np.ones(rows) if w is None else w / w.mean() for _, w in (x, y)])
    return design.divergence.fitted(np.vstack([x.points, y.points]), weights)


def plan(
    divergence: Divergence,
    p: Any,
    q: Any,
    *,
    sizes: Iterable[int] | None,
    replicates: int,
    vary: str,
    fixed: int | None,
    estimators: Estimators | None,
    rtol: float,
    seed: int,
    width: float | None,
) -> Design:
    """Check the arguments of `rate_study`, and fill in its defaults.

    A median kernel width is replaced by `width`, if a stored study has already fixed it.
    """
    Divergence.checked(divergence)
    if vary not in VARIED:
        raise ValueError(f"vary must be one of {VARIED}, got {vary!r}.")
    if vary == "both" and fixed is not None:
        raise ValueError("fixed is the size of the sample that does not vary; set vary to m or n.")
    first, second = sources.as_sources(p, q)
    available = _available(first, second)
    growing, held = available if vary == "m" else available[::-1]
    chosen = _sizes(sizes, min(available) if vary == "both" else growing)
    if vary != "both":
        fixed = min(2 * chosen[-1], held) if fixed is None else whole(fixed, "fixed")
    design = Design(
        divergence=divergence,
        p=first,
        q=second,
        sizes=chosen,
        replicates=whole(replicates, "replicates", least=2),
        vary=vary,
        fixed=fixed,
        estimators={},
        rtol=real(rtol, "rtol", above=0, below=1),
        seed=seed,
    )
    _require_within(design, available)
    if width is None:
        divergence = _with_one_width(design, available)
    else:
        divergence = divergence.fitted([0, width])
    return replace(design, divergence=divergence, estimators=as_estimators(estimators, divergence))
