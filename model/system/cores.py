"""How many cores this process may use, and sharing them out as threads."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

OWN_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# torch, FAISS and OpenBLAS read this when they are imported. Polars and the tokenizers count their cores well.
THREADS = "OMP_NUM_THREADS"


def _quotas() -> Iterator[float]:
    """The cores that this process's control groups allow, and those above them, in version 2 or version 1."""
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else ():
        _, controllers, name = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents):
            # A group without a quota has no such file, or has "max" or -1 in it.
            with suppress(OSError, ValueError):
                quota, period = " ".join((GROUPS / controllers / folder / file).read_text() for file in files).split()
                if int(quota) > 0:
                    yield int(quota) / int(period)


def usable_cores() -> int:
    """The least of the CPU set and a container's quota. More threads than that would only be throttled."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *map(math.ceil, _quotas())])


@cache
def _user_has_chosen() -> bool:
    """Remembered, so that a later call does not take an earlier one's choice for the user's."""
    return bool(os.environ.get(THREADS))


def limit_threads(processes: int = 1) -> None:
    """Call it before importing torch or starting the processes. With a whole machine to itself, torch chooses."""
    share = max(1, usable_cores() // processes)
    if not _user_has_chosen() and share < (os.cpu_count() or 1):
        os.environ[THREADS] = str(share)
