"""Progress lines, for `verbose` and for fits that keep a person waiting."""

import sys
import time
from typing import Any

_PATIENCE_SECONDS = 10


def tell_a_person(line: str) -> None:
    """Print a line if a terminal shows it. Logs and pipes stay clean."""
    if sys.stderr is not None and sys.stderr.isatty():
        print(line, file=sys.stderr, flush=True)


class Progress:
    """Print how far a fit is: the first step, the last, and one a second (all at `verbose=2`).

    Without `verbose`, a terminal still gets a line every ten seconds.
    """

    def __init__(self, estimator: Any, unit: str, total: int) -> None:
        self._verbose = int(getattr(estimator, "verbose", 0))
        self._prefix = f"[{type(estimator).__name__}] {unit}"
        self._total = total
        self._next_line = 0.0 if self._verbose else time.monotonic() + _PATIENCE_SECONDS

    def update(self, done: int, detail: str = "", *, last: bool = False) -> None:
        now = time.monotonic()
        asked_for = self._verbose > 1 or (self._verbose and (last or done >= self._total))
        if not asked_for and now < self._next_line:
            return
        self._next_line = now + (1 if self._verbose else _PATIENCE_SECONDS)
        line = f"{self._prefix} {done}/{self._total} {detail}".rstrip()
        if self._verbose:
            print(line, flush=True)
        else:
            tell_a_person(line)
