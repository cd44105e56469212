"""Refuse a job that cannot fit in memory before it starts."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_ALWAYS_FITS = 2**25
_OWN_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For each version: the limit, the usage, and the part of it that is only a cache of files.
_CGROUP_1 = "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"
_CGROUP_2 = "memory.max", "memory.current", "inactive_file"


def available_bytes() -> int:
    """The least that the machine, the process's limits and its containers leave free."""
    free = psutil.virtual_memory().available, *_left_by_rlimits(), *_left_by_cgroups()
    return max(0, int(min(free)))


def _left_by_rlimits() -> Iterator[int]:
    process = psutil.Process()
    if hasattr(process, "rlimit"):
        used = process.memory_info()
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield limit - taken


def _left_by_cgroups() -> Iterator[int]:
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, own = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        limit, usage, cache = _CGROUP_1 if controllers else _CGROUP_2
        root, group = _CGROUP_ROOT / ("memory" if controllers else ""), Path(own.lstrip("/"))
        for folder in (root / level for level in (group, *group.parents)):
            # A level may be hidden from a container, or have "max" for a limit.
            with suppress(OSError, ValueError):
                left = int((folder / limit).read_text()) - int((folder / usage).read_text())
                with suppress(OSError, ValueError):
                    counts = (folder / "memory.stat").read_text().split()
                    left += int(counts[counts.index(cache) + 1])
                yield left


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Raise a MemoryError with the size that `what` needs, unless that much is free."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (available := available_bytes()):
        raise MemoryError(
            f"{what} would need {_in_words(n_bytes)} of memory, and "
            f"{_in_words(available)} is available. {remedy}"
        )


def _in_words(n_bytes: float) -> str:
    return f"{n_bytes / 2**30:,.1f} GiB" if n_bytes >= 2**29 else f"{n_bytes / 2**20:.0f} MiB"
