"""Keep a run on a Dask cluster from waiting for ever."""

from concurrent.futures import Future
from typing import Any

from joblib.parallel import get_active_backend


def dask_backend_that_returns_errors() -> Any:
    """The caller's Dask backend repaired, or None if they chose no Dask backend.

    joblib's never tells `Parallel` of a task that the cluster gave up on, such as one that kills
    each worker it reaches or that the workers cannot import. This one returns the error as the
    task's result.
    """
    active = get_active_backend()[0]
    base: Any = type(active)
    if base.__name__ != "DaskDistributedBackend":
        return None

    class Backend(base):
        def effective_n_jobs(self, n_jobs: int | None) -> int:
            # Told of one core, `Parallel` would run the jobs here and not on the cluster.
            return max(2, super().effective_n_jobs(n_jobs))

        def submit(self, func: Any, callback: Any = None) -> Future[Any]:
            future = super().submit(func, callback)
            future.add_done_callback(lambda done: done.exception() and callback([done.exception()]))
            return future

    timeout = active.wait_for_workers_timeout
    return Backend(client=active.client, wait_for_workers_timeout=timeout, **active.submit_kwargs)
