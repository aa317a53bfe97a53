"""Search for the smallest example on which an estimator breaks an identity."""

import math
import random
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from hypothesis import HealthCheck, Phase, find, settings
from hypothesis import strategies as st
from hypothesis.errors import Flaky, NoSuchExample

from divcheck.core.arguments import Seed
from divcheck.core.samples import Array
from divcheck.divergences import Regularised
from divcheck.testing.identities import IDENTITIES, Identity, Trial, Violation
from divcheck.testing.strategies import Case, Measure, cases, measures, proximals


class CounterExample(AssertionError):
    """An estimator broke the identity named `identity` on `case`, or on measures made from it."""

    def __init__(self, message: str, identity: str = "", case: Case | None = None) -> None:
        super().__init__(message)
        self.identity, self.case = identity, case


def _literal(values: Array) -> str:
    if values.ndim > 1:
        return f"[{', '.join(map(_literal, values))}]"
    return str([int(value) if value.is_integer() else value for value in values.tolist()])


@dataclass
class _Recorder:
    """Calls the estimator, and keeps each call so that a failure can be replayed."""

    estimator: Callable[..., Any]
    weighted: bool
    calls: list[tuple[Regularised, list[Array], float]] = field(default_factory=list)

    def __call__(self, divergence: Regularised, p: Measure, q: Measure) -> float:
        arrays = [p.points, q.points, p.weights, q.weights]
        if not self.weighted:
            arrays = [np.repeat(m.points, m.weights.astype(int), axis=0) for m in (p, q)]
        self.calls.append((divergence, arrays, math.nan))
        copies = [array.copy() for array in arrays]
        try:
            result = self.estimator(divergence, *copies)
            value = float(getattr(result, "value", result))
        except Exception as error:
            raise Violation(f"the last call raised {error!r}") from error
        self.calls[-1] = divergence, arrays, value
        if not math.isfinite(value):
            raise Violation(f"the value on samples is finite, but the last call gave {value}")
        if not all(map(np.array_equal, arrays, copies)):
            raise Violation("the last call changed its arguments")
        return value

    def transcript(self) -> str:
        return "\n".join(
            f"  estimator({divergence!r}, {', '.join(map(_literal, arrays))})  # {value:.9g}"
            for divergence, arrays, value in self.calls
        )


@dataclass
class _Search:
    name: str
    identity: Identity
    recorder: _Recorder
    rtol: float
    atol: float
    tried: int = 0
    failure: CounterExample | None = None

    def fails(self, example: tuple[Case, Measure]) -> bool:
        case, spare = example
        self.tried += 1
        self.recorder.calls.clear()
        try:
            self.identity.check(Trial(self.recorder, *case, spare, self.rtol, self.atol))
        except Violation as violation:
            message = f"{self.name} ({self.identity.statement}) fails: {violation}.\n"
            message += f"Smallest example found:\n{self.recorder.transcript()}"
            self.failure = CounterExample(message, self.name, case)
            self.failure.__cause__ = violation.__cause__
            return True
        return False


def _with_spare(case: Case) -> st.SearchStrategy[tuple[Case, Measure]]:
    spare = measures(case.p.points.shape[1], max_size=3, outliers=False, sharing=case.p)
    return st.tuples(st.just(case), spare)


def check_divergence(
    estimator: Callable[..., Any],
    divergences: Regularised | st.SearchStrategy[Regularised] | None = None,
    *,
    identities: Iterable[str] | None = None,
    dimensions: Sequence[int] = (1, 2, 3),
    weighted: bool = True,
    outliers: bool = True,
    rtol: float = 1e-5,
    atol: float = 1e-9,
    max_examples: int = 50,
    rng: Seed = 0,
) -> dict[str, int]:
    """Hold an `estimator`, f(divergence, x, y, x_weights, y_weights), to the identities.

    It gets (n, d) points and unnormalised weights, and returns a number or something with a
    `.value`. With `weighted=False` it gets only x and y, with points repeated instead.
    `divergences` is one divergence or a strategy, by default both proximals. Several identities
    change its L or lam, so the estimator must read them from its argument.

    Each of `identities` is tried on `max_examples` cases in `dimensions`, drawn by `rng`, with far
    `outliers` or without. `rtol` and `atol` are the slack in each comparison.

    Raises `CounterExample` for the first identity that fails, shrunk to a smallest example.
    Otherwise returns how many examples each identity that applies was tried on.

    >>> try:
    ...     check_divergence(lambda *arguments: 0.0)
    ... except CounterExample as failure:
    ...     print(failure.identity, failure.case.p.points.size, failure.case.q.points.size)
    I2 1 1
    """
    names = list(IDENTITIES if identities is None else identities)
    if unknown := [name for name in names if name not in IDENTITIES]:
        raise ValueError(f"identities must be among {', '.join(IDENTITIES)}; got {unknown}.")
    if not callable(estimator):
        raise ValueError(f"estimator must be a function, got {estimator!r}.")
    if not dimensions or min(dimensions) < 1:
        raise ValueError(f"dimensions must be positive, got {dimensions!r}.")
    if max_examples < 1:
        raise ValueError(f"max_examples must be positive, got {max_examples}.")
    if not (0 <= rtol < math.inf and 0 <= atol < math.inf):
        raise ValueError(f"rtol and atol must be finite and not negative, got {rtol} and {atol}.")
    if not isinstance(divergences, st.SearchStrategy | None):
        divergences = st.just(Regularised.checked(divergences, "divergences"))
    options = settings(
        max_examples=max_examples,
        database=None,
        deadline=None,
        phases=[Phase.generate, Phase.shrink],
        suppress_health_check=list(HealthCheck),
    )
    pool = proximals() if divergences is None else divergences
    seeds, counts = np.random.default_rng(rng), {}
    for name in names:
        search = _Search(name, IDENTITIES[name], _Recorder(estimator, weighted), rtol, atol)
        if not _ever_applies(pool, search.identity, options):
            continue
        drawn = cases(
            pool.filter(search.identity.applies), dimensions=dimensions, outliers=outliers
        )
        source = random.Random(int(seeds.integers(2**63)))
        # Hypothesis replays the smallest example last. One that does not fail twice is still kept.
        with suppress(NoSuchExample, Flaky):
            find(drawn.flatmap(_with_spare), search.fails, settings=options, random=source)
        if search.failure:
            raise search.failure
        counts[name] = search.tried
    if not counts:
        raise ValueError(f"None of the identities {names} applies to these divergences.")
    return counts


def _ever_applies(
    pool: st.SearchStrategy[Regularised], identity: Identity, options: settings
) -> bool:
    quick = settings(options, max_examples=100, phases=[Phase.generate])
    try:
        find(pool, identity.applies, settings=quick, random=random.Random(0))
    except NoSuchExample:
        return False
    return True
