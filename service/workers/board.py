"""The memory that a server's processes share: reload requests, each worker's state, and its counters.

A worker writes only its own row, so there is no lock for a killed process to leave held. Times are
`time.monotonic()`, which is the same clock in every process of a machine.
"""

import ctypes
import time
from multiprocessing.sharedctypes import RawArray, RawValue

MAX_ERROR_BYTES = 1_024


class WorkerState(ctypes.Structure):
    serving: bool
    """It is running, and has a model."""
    loaded_at: float
    """When its last finished attempt to load the bundle began."""
    version: bytes
    error: bytes
    """Why that attempt failed; empty when it did not."""

    _fields_ = (
        ("serving", ctypes.c_bool),
        ("loaded_at", ctypes.c_double),
        ("version", ctypes.c_char * 128),
        ("error", ctypes.c_char * MAX_ERROR_BYTES),
    )


class Board:
    def __init__(self, workers: int, counters: int) -> None:
        self._reload_asked_at = RawValue(ctypes.c_double)
        self._states = RawArray(WorkerState, workers)
        self._counters = [RawArray(ctypes.c_double, counters) for _ in range(workers)]

    @property
    def states(self) -> list[WorkerState]:
        return list(self._states)

    def counters(self, worker: int) -> memoryview[float]:
        return memoryview(self._counters[worker]).cast("B").cast("d")

    @property
    def reload_asked_at(self) -> float:
        return self._reload_asked_at.value

    @property
    def versions(self) -> set[str]:
        return {state.version.decode() for state in self._states if state.serving}

    @property
    def is_loading(self) -> bool:
        """No worker has a model yet, or one has still to answer the last request for a reload."""
        loaded_at = [state.loaded_at for state in self._states if state.serving]
        return not loaded_at or min(loaded_at) < self.reload_asked_at

    def ask_for_reload(self) -> float:
        self._reload_asked_at.value = now = time.monotonic()
        return now
