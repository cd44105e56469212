"""Share work between threads, and rows between blocks. Kernels release the GIL."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import Any, NamedTuple, TypeVar

import numpy as np
import scipy.sparse as sp
from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed

from skml_ext._core.memory import require_memory
from skml_ext._core.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

# Work is counted in multiplications and additions by a vectorised kernel.
_THREADS_FROM_WORK = 2**26
_WORK_PER_BLOCK = 2**28
_VALUES_PER_BLOCK = 2**18
FEWEST_BLOCK_ROWS = 64


class RowCost(NamedTuple):
    """What one row takes: multiplications, and values held at once."""

    work: float
    values: float

    @property
    def block_rows(self) -> int:
        """Few enough rows to stay in the cache and let Ctrl-C through, in whole tiles."""
        rows = min(_WORK_PER_BLOCK / max(self.work, 1), _VALUES_PER_BLOCK / max(self.values, 1))
        return min(8192, max(FEWEST_BLOCK_ROWS, int(rows) // 16 * 16))


def jobs_for(work: float, n_jobs: int | None) -> int | None:
    """One job where starting threads would take longer than they save."""
    return n_jobs if work >= _THREADS_FROM_WORK else 1


class ThreadTeam(ThreadPoolExecutor):
    """The caller and a pool of threads, kept for many steps that last about a millisecond."""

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
    if len(items) <= 1 or (n_threads := effective_n_jobs(n_jobs)) == 1:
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
    """`function(*job)` for each job, under `owner`'s `n_jobs` and `verbose`."""
    n_jobs, config = getattr(owner, "n_jobs", None), get_config()

    def run(job: tuple[Any, ...]) -> Result:
        with config_context(**config):
            return function(*job)

    prefer = "threads" if threads else None
    finished: Iterator[Result] = (function(*job) for job in jobs)
    if effective_n_jobs(n_jobs) > 1:
        if getattr(get_active_backend(prefer)[0], "uses_threads", False):
            finished = map_in_threads(run, jobs, n_jobs)
        else:
            parallel = Parallel(n_jobs, prefer=prefer, return_as="generator")
            finished = parallel(delayed(function)(*job) for job in jobs)
    progress, results = Progress(owner, unit, len(jobs)), []
    for result in finished:
        results.append(result)
        progress.update(len(results))
    return results


def take_samples(X: Any, rows: Any) -> Any:
    """Some rows of an array, a sparse matrix, or a pandas or polars table."""
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def map_row_blocks(
    function: Callable[[Any], Any], X: Any, cost: RowCost, n_jobs: int | None
) -> Any:
    """Stack `function(block)` over blocks of rows: an array, a CSR matrix, or a tuple of them."""
    n_rows, step = X.shape[0], cost.block_rows
    if n_rows <= step:
        return function(X)
    wholes: list[Any] = []
    allocating = Lock()

    def fill(start: int) -> bool:
        result = function(take_samples(X, slice(start, start + step)))
        parts = result if isinstance(result, tuple) else (result,)
        with allocating:
            wholes.extend(_room_for(part, n_rows) for part in parts[len(wholes) :])
        for whole, part in zip(wholes, parts, strict=True):
            whole[start if sp.issparse(part) else slice(start, start + step)] = part
        return isinstance(result, tuple)

    starts = range(0, n_rows, step)
    *_, is_tuple = map_in_threads(fill, starts, jobs_for(n_rows * cost.work, n_jobs))
    stacked = tuple(
        sp.vstack([whole[start] for start in starts], "csr") if isinstance(whole, dict) else whole
        for whole in wholes
    )
    return stacked if is_tuple else stacked[0]


def _room_for(part: Any, n_rows: int) -> Any:
    if sp.issparse(part):
        return {}
    shape = n_rows, *part.shape[1:]
    size = part.nbytes / len(part) * n_rows
    require_memory(size, f"A result of shape {shape}", "Use predict_top_k, or fewer rows at once.")
    return np.empty(shape, dtype=part.dtype)
