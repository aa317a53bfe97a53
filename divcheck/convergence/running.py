"""Run replicates in threads or on a Dask cluster, and hand each over as soon as it ends."""

import time
from collections.abc import Generator
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from functools import cache
from queue import Empty, SimpleQueue
from typing import Any

from threadpoolctl import threadpool_limits

from divcheck.convergence.design import Design, Readings, Task
from divcheck.core.threads import in_threads

Work = dict[Task, tuple[str, ...]]  # The estimators that each replicate still lacks.
Finished = Generator[tuple[Task, Readings], None, None]
PATIENCE = 30.0  # Seconds to wait for a scheduler's answer, or for a worker.
_CONNECTING = 10


def on_threads(design: Design, work: Work, jobs: int | None) -> Finished:
    tasks = list(work)
    return in_threads(lambda k: (tasks[k], design.run(tasks[k], work[tasks[k]])), len(tasks), jobs)


@cache
def _limit_blas() -> None:
    """Once and for good: a task that lifted the limit would do so under its neighbours."""
    threadpool_limits(1)


def _on_worker(item: list[Any], design: Design) -> tuple[Task, Readings]:
    _limit_blas()
    size, replicate, *names = item
    return Task(size, replicate), design.run(Task(size, replicate), names)


def _held(design: Design) -> Design:
    return design


def _next_done(done: "SimpleQueue[Any]", client: Any) -> Any:
    """Dask would wait for ever on a scheduler that is gone, or that has no worker left."""
    deadline = time.monotonic() + PATIENCE
    while True:
        with suppress(Empty):
            return done.get(timeout=0.5)
        if client.status != "running":
            raise CancelledError
        if client.nthreads(callback_timeout=PATIENCE):
            deadline = time.monotonic() + PATIENCE
        elif time.monotonic() > deadline:
            raise RuntimeError(f"The Dask cluster has had no worker for {PATIENCE:g} s.")


def on_cluster(design: Design, work: Work, cluster: Any) -> Finished:
    """`cluster` is a scheduler's address, or a Dask cluster or client."""
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise ValueError("A cluster needs Dask: pip install 'dask[distributed]'.") from None

    with ExitStack() as stack:
        client = cluster
        if not isinstance(cluster, Client):
            # The timeout is also how long a client tries to win back a scheduler that it lost.
            client = Client(cluster, set_as_default=False, timeout=_CONNECTING)
            stack.enter_context(client)
        # A task, unlike scattered data, is computed again if the worker that held it is lost.
        shared = client.submit(_held, design, pure=False)
        items = [[*task, *names] for task, names in work.items()]
        futures, done = client.map(_on_worker, items, design=shared, pure=False), SimpleQueue[Any]()
        for future in futures:
            future.add_done_callback(done.put)
        try:
            for _ in futures:
                yield _next_done(done, client).result(timeout=PATIENCE)
        except KilledWorker as error:
            raise RuntimeError(f"A replicate ended several workers in turn: {error}") from None
        except (CancelledError, CommClosedError, TimeoutError, ConnectionError) as error:
            raise RuntimeError("The Dask scheduler was lost, or cancelled the work.") from error
        finally:
            for future in futures:
                future.release()
