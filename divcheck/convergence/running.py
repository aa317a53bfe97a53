"""Run replicates in threads or on a Dask cluster, and hand each over as soon as it ends."""

from collections.abc import Generator
from contextlib import ExitStack
from functools import cache
from typing import Any

from threadpoolctl import threadpool_limits

from divcheck.convergence.design import Design, Readings, Task
from divcheck.core.threads import in_threads

Finished = Generator[tuple[Task, Readings], None, None]
_PATIENCE = 30  # Seconds to wait for a cluster's first worker.


def _labelled(task: Task, design: Design) -> tuple[Task, Readings]:
    return task, design.run(task)


def on_threads(design: Design, tasks: list[Task], jobs: int | None) -> Finished:
    return in_threads(lambda k: _labelled(tasks[k], design), len(tasks), jobs)


@cache
def _limit_blas() -> None:
    """Once and for good: a task that lifted the limit would do so under its neighbours."""
    threadpool_limits(1)


def _on_worker(task: Task, design: Design) -> tuple[Task, Readings]:
    _limit_blas()
    return _labelled(Task(*task), design)


def _held(design: Design) -> Design:
    return design


def on_cluster(design: Design, tasks: list[Task], cluster: Any) -> Finished:
    """`cluster` is a scheduler's address, or a Dask cluster or client."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise ValueError("A cluster needs Dask: pip install 'dask[distributed]'.") from None

    with ExitStack() as stack:
        client = cluster
        if not isinstance(cluster, Client):
            client = stack.enter_context(Client(cluster, set_as_default=False))
        client.wait_for_workers(1, timeout=_PATIENCE)
        # A task, unlike scattered data, is computed again if the worker that held it is lost.
        shared = client.submit(_held, design, pure=False)
        futures = client.map(_on_worker, [list(task) for task in tasks], design=shared, pure=False)
        try:
            for future in as_completed(futures, loop=client.loop):
                yield future.result()
        except KilledWorker as error:
            raise RuntimeError(f"A replicate ended several workers in turn: {error}") from None
        finally:
            client.cancel(futures)
