"""The peak memory of processes, sampled from Linux's /proc."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

import psutil

SAMPLING_SECONDS = 0.05


class Peak(NamedTuple):
    """In gigabytes."""

    private: float = 0
    """What no file backs, and so what a limit on memory has to allow."""
    resident: float = 0
    """With the mapped files too, which the system keeps in memory only while it has room."""

    def __str__(self) -> str:
        return f"{self.private:.2f} GB ({self.resident:.1f})"


def _now(pid: int) -> Peak:
    status = Path(f"/proc/{pid}/status").read_text()
    sizes = {name: int(size) * 1024 / 1e9 for name, size in re.findall(r"(\w+):\s*(\d+) kB", status)}
    return Peak(sizes["RssAnon"] + sizes["RssShmem"], sizes["VmHWM"])


@contextmanager
def peaks_of_children() -> Iterator[dict[int, Peak]]:
    """By process id, for all that this process starts meanwhile, and all that those start."""
    peaks: dict[int, Peak] = {}
    finished = threading.Event()

    def sample() -> None:
        for turn in count():
            # Listing the processes costs far more than reading their sizes.
            if turn % 10 == 0:
                pids = [child.pid for child in psutil.Process().children(recursive=True)]
            for pid in pids:
                # One that has ended has no sizes.
                with suppress(OSError, KeyError):
                    peaks[pid] = Peak(*map(max, peaks.get(pid, Peak()), _now(pid)))
            if finished.wait(SAMPLING_SECONDS):
                return

    (sampler := threading.Thread(target=sample)).start()
    try:
        yield peaks
    finally:
        finished.set()
        sampler.join()
