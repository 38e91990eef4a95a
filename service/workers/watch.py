"""Noticing that the bundle on disk is no longer the one being served."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mckgc.model.bundle.manifest import read_manifest
from mckgc.model.errors import BundleError
from mckgc.service.workers.board import Board

EVERY_SECONDS = 1.0
# A load can also fail for a passing reason, such as a lack of memory or a stalled volume.
RETRY_SECONDS = 60.0


def _listing(bundle: Path) -> dict[str, tuple[int, int, int]]:
    stats = {path.name: path.stat() for path in bundle.iterdir()}
    return {name: (stat.st_ino, stat.st_size, stat.st_ctime_ns) for name, stat in stats.items()}


@contextmanager
def watching(bundle: Path, board: Board) -> Iterator[None]:
    """Polls, since shared volumes send no change events, and on a thread, since they can stall.

    A bundle that is being copied in is tried whenever its files have changed and then kept still for one look.
    """
    stopped = threading.Event()

    def poll() -> None:
        seen, tried, tried_at = None, None, 0.0
        while not stopped.wait(EVERY_SECONDS):
            with suppress(BundleError, OSError):
                if board.is_loading:
                    continue
                if board.versions == {read_manifest(bundle).version}:
                    tried = None
                    continue
                before, seen = seen, _listing(bundle)
                if seen == before and (seen != tried or time.monotonic() > tried_at + RETRY_SECONDS):
                    tried, tried_at = seen, board.ask_for_reload()

    threading.Thread(target=poll, name="watch", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
