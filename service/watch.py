"""Noticing that the bundle on disk has been replaced."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mckgc.model.bundle.manifest import read_manifest
from mckgc.model.errors import BundleError

EVERY_SECONDS = 1.0


@contextmanager
def watching(bundle: Path, on_change: Callable[[], object]) -> Iterator[None]:
    """Polls, since shared volumes send no change events, and on a thread, since they can stall."""
    stopped = threading.Event()

    def poll(seen: str) -> None:
        while not stopped.wait(EVERY_SECONDS):
            with suppress(BundleError, OSError):
                if (version := read_manifest(bundle).version) != seen:
                    seen = version
                    on_change()

    threading.Thread(target=poll, args=[read_manifest(bundle).version], name="watch", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
