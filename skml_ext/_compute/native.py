"""Limit BLAS and OpenMP, whose rounding depends on their number of threads."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_blas_limits = ExitStack()
_n_holders = 0


@contextmanager
def one_native_thread() -> Iterator[None]:
    """BLAS has one limit for the whole process, so only the last thread to leave lifts it."""
    global _n_holders
    with _lock:
        pools = _thread_pools(len(sys.modules))
        _blas_limits.enter_context(pools.select(user_api="blas").limit(limits=1))
        _n_holders += 1
    try:
        with pools.select(user_api="openmp").limit(limits=1):
            yield
    finally:
        with _lock:
            _n_holders -= 1
            if not _n_holders:
                _blas_limits.close()


@lru_cache(maxsize=1)
def _thread_pools(_n_modules: int) -> ThreadpoolController:
    """Scanning for libraries outlasts a small fit, so scan again only after an import."""
    return ThreadpoolController()
