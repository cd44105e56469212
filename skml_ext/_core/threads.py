"""Share work between threads. The kernels release the GIL, so nothing is copied."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from skml_ext._core.progress import Progress
from skml_ext._core.types import Array, Matrix

Item = TypeVar("Item")
Result = TypeVar("Result")


class Crew(ThreadPoolExecutor):
    """The caller and a pool of threads, for steps that last about a millisecond."""

    def __init__(self, n_jobs: int | None) -> None:
        self.size = effective_n_jobs(n_jobs)
        super().__init__(max(1, self.size - 1))

    def share(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """`function(item)` for each item. The caller takes the first itself."""
        others = [self.submit(function, item) for item in items[1:]]
        return [function(items[0]), *(other.result() for other in others)]


def map_in_threads(
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> Iterator[Result]:
    """Yield `function(item)` for each item, in order. joblib's polling would outlast many."""
    if len(items) == 1 or (n_threads := effective_n_jobs(n_jobs)) == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(n_threads)
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def run_members(
    owner: Any,
    function: Callable[..., Result],
    jobs: Sequence[tuple[Any, ...]],
    unit: str,
    *,
    threads: bool = True,
) -> list[Result]:
    """`function(*job)` for each job, through joblib, under `owner`'s `n_jobs` and `verbose`."""
    finished: Iterator[Result] = (function(*job) for job in jobs)
    if effective_n_jobs(owner.n_jobs) > 1:
        prefer = "threads" if threads else None
        parallel = Parallel(owner.n_jobs, prefer=prefer, return_as="generator")
        finished = parallel(delayed(function)(*job) for job in jobs)
    progress, results = Progress(owner, unit, len(jobs)), []
    for result in finished:
        results.append(result)
        progress.update(len(results))
    return results


def map_row_blocks(
    function: Callable[[Matrix], Array], X: Matrix, block_rows: int, n_jobs: int | None
) -> Array:
    """Stack `function(block)` over blocks of rows, which bounds memory and lets Ctrl-C through."""
    n_rows = X.shape[0]
    if n_rows <= block_rows:
        return function(X)
    first = function(X[:1])
    result = np.empty((n_rows, *first.shape[1:]), dtype=first.dtype)

    def fill(start: int) -> None:
        result[start : start + block_rows] = function(X[start : start + block_rows])

    for _ in map_in_threads(fill, range(0, n_rows, block_rows), n_jobs):
        pass
    return result
