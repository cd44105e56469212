"""Share work between threads. The kernels release the GIL, so nothing is copied."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from skml_ext._types import Array, Matrix

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_in_threads(
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> Iterator[Result]:
    """Yield `function(item)` for each item, in order."""
    if len(items) == 1 or effective_n_jobs(n_jobs) == 1:
        return map(function, items)
    parallel = Parallel(n_jobs=n_jobs, require="sharedmem", return_as="generator")
    return parallel(delayed(function)(item) for item in items)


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
