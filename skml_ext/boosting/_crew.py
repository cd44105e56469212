"""Threads for steps that are repeated often and last about a millisecond."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from joblib import effective_n_jobs


class Crew(ThreadPoolExecutor):
    """The caller and a pool of threads. joblib's polling would outlast such a step."""

    def __init__(self, n_jobs: int | None) -> None:
        self.size = effective_n_jobs(n_jobs)
        super().__init__(max(1, self.size - 1))

    def share(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """`function(item)` for each item. The caller takes the first itself."""
        others = [self.submit(function, item) for item in items[1:]]
        return [function(items[0]), *(other.result() for other in others)]
