"""Run independent tasks side by side. The solvers release the GIL, so threads suffice."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, Generic, TypeVar

from joblib import cpu_count
from threadpoolctl import threadpool_limits

from divcheck.core.arguments import whole
from divcheck.core.progress import progress_bar

T = TypeVar("T")
MOST_JOBS = 1024


def worker_count(jobs: int | None) -> int:
    """Validate `jobs`. Threads beyond the cores add no speed, and each holds a problem."""
    cores: int = cpu_count()
    return cores if jobs is None else min(whole(jobs, "jobs", most=MOST_JOBS), 2 * cores)


def in_threads(
    task: Callable[[int], T], count: int, jobs: int | None, label: str = "", progress: bool = False
) -> Generator[T, None, None]:
    """Yield task(0), task(1), ... in order, from `jobs` threads or one for each core.

    With `progress`, a bar called `label` counts up to `count`.
    """
    workers = worker_count(jobs)
    pool = ThreadPoolExecutor(workers)
    # Only a few tasks wait at a time: `count` may be millions, and the caller may stop early.
    futures = (pool.submit(task, k) for k in range(count))
    # The last digits of a BLAS sum depend on its thread count.
    with threadpool_limits(1), progress_bar(count, label, progress) as bar:
        try:
            waiting = deque(islice(futures, 8 * workers))
            while waiting:
                result = waiting.popleft().result()
                waiting.extend(islice(futures, 1))
                bar.update()
                yield result
        finally:
            pool.shutdown(cancel_futures=True)


class once(Generic[T]):
    """A `cached_property` for threads. Before Python 3.12, that one locks all instances at once."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        found: T = vars(instance).setdefault(self.compute.__name__, self.compute(instance))
        return found
