"""Progress lines for `verbose`."""

import time
from typing import Any


class Progress:
    """Print how far a fit is: the first step, the last, and one a second (all at `verbose=2`)."""

    def __init__(self, estimator: Any, unit: str, total: int) -> None:
        self._verbose = int(estimator.verbose)
        self._prefix = f"[{type(estimator).__name__}] {unit}"
        self._total = total
        self._next_line = 0.0

    def update(self, done: int, detail: str = "", *, last: bool = False) -> None:
        if not self._verbose:
            return
        now = time.monotonic()
        if self._verbose > 1 or last or done >= self._total or now >= self._next_line:
            self._next_line = now + 1
            print(f"{self._prefix} {done}/{self._total} {detail}".rstrip(), flush=True)
