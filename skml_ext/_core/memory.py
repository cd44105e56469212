"""Refuse a job that cannot fit in memory before it starts."""

from pathlib import Path

import psutil

_ALWAYS_FITS = 2**26
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available_bytes() -> int:
    available = int(psutil.virtual_memory().available)
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(available, int(limit)) if limit.isdigit() else available


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Raise a MemoryError with the size that `what` needs, unless that much is free."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (available := available_bytes()):
        raise MemoryError(
            f"{what} would need {n_bytes / 2**30:,.1f} GiB of memory, and "
            f"{available / 2**30:,.1f} GiB is available. {remedy}"
        )
