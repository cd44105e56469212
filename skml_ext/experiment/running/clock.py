"""A clock that stands still while Numba compiles a kernel or loads it from its cache.

Otherwise a method's first fit would be charged with seconds that no later fit pays.
"""

import threading
import time

from numba.core import event


class _Compiling(threading.local):
    depth = 0
    since = 0.0
    total = 0.0


_compiling = _Compiling()


class _Listener(event.Listener):
    def on_start(self, _: event.Event) -> None:
        if not _compiling.depth:
            _compiling.since = time.perf_counter()
        _compiling.depth += 1

    def on_end(self, _: event.Event) -> None:
        if _compiling.depth == 1:
            _compiling.total += time.perf_counter() - _compiling.since
        _compiling.depth = max(_compiling.depth - 1, 0)


event.register("numba:compiler_lock", _Listener())


def now() -> float:
    return time.perf_counter() - _compiling.total
