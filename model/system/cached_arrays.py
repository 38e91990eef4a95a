"""Arrays that are computed or copied once, and then mapped from the cache folder."""

import logging
import os
import shutil
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from pathlib import Path

from mckgc.model.system.cache_folder import cache_folder
from mckgc.model.system.locks import LockedError, lock_file, locked
from mckgc.model.system.mounts import is_network_storage
from mckgc.model.system.replacing import replacing
from mckgc.model.system.storage import Arrays, map_arrays, save_arrays
from mckgc.model.system.version import code_hash

logger = logging.getLogger(__name__)

# A model has from five entries to nine.
ENTRIES_KEPT = 27
# The process that fills an entry touches its lock this often. One that stops doing so is not waited for.
HEARTBEAT_SECONDS = 0.5
STALLED_AFTER_SECONDS = 10.0
_POLL_SECONDS = 0.05
_ARRAYS, _CHECKSUMS = "arrays.safetensors", "checksums"


def cached_arrays(name: str, version: str | None, compute: Callable[[], Arrays]) -> Arrays:
    """`compute()`, kept under the model's version if it has one and the cache folder can be written."""
    if version is None:
        return compute()
    computed: Arrays = {}

    def fill(folder: Path) -> None:
        computed.update(compute())
        save_arrays(folder / _ARRAYS, computed)

    key = f"{version}-{code_hash('mckgc.model.predictor')}-{name}"
    return cached_entry(key, fill, lambda folder: map_arrays(folder / _ARRAYS)) or computed or compute()


def cached_entry[ValueT](key: str, fill: Callable[[Path], None], read: Callable[[Path], ValueT]) -> ValueT | None:
    """What `read` makes of a folder, which is filled first if it is missing or damaged. None if that cannot be done."""
    root = cache_folder().resolve() / "precomputed"
    folder = root / key
    try:
        root.mkdir(parents=True, exist_ok=True)
        if not _is_whole(folder):
            # Workers start together: one fills the entry, and the others wait for it.
            with _turn_to_fill(folder):
                if not _is_whole(folder):
                    _fill(folder, fill)
        with suppress(OSError):
            os.utime(folder)
        value = read(folder)
        return deepcopy(value) if is_network_storage(root) else value
    except OSError as error:
        logger.warning("The cache folder cannot be used, so arrays stay in memory: %s", error)
        return None


def _checksums(folder: Path) -> bytes:
    """CRC-32 is enough for accidents, and takes half the time of SHA-256 at every start."""
    lines = []
    for path in sorted(path for path in folder.iterdir() if path.name != _CHECKSUMS):
        checksum = 0
        with path.open("rb", buffering=0) as file:
            while block := file.read(2**18):
                checksum = zlib.crc32(block, checksum)
        lines.append(f"{checksum:08x} {folder.name}/{path.name}\n")
    return "".join(lines).encode()


def _is_whole(folder: Path) -> bool:
    try:
        return (folder / _CHECKSUMS).read_bytes() == _checksums(folder)
    except OSError:
        return False


def _fill(folder: Path, fill: Callable[[Path], None]) -> None:
    if folder.exists():
        logger.warning("The cache's entry %s is damaged, and is made again", folder)
    _forget_oldest(folder.parent)
    with replacing(folder) as new:
        new.mkdir()
        fill(new)
        (new / _CHECKSUMS).write_bytes(_checksums(new))


@contextmanager
def _turn_to_fill(folder: Path) -> Iterator[None]:
    finished = threading.Event()

    def beat() -> None:
        while not finished.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):
                os.utime(lock_file(folder))

    with ExitStack() as held:
        _wait_for_lock(folder, held)
        heart = threading.Thread(target=beat, name="heartbeat", daemon=True)
        heart.start()
        held.callback(heart.join)
        held.callback(finished.set)
        yield


def _wait_for_lock(folder: Path, held: ExitStack) -> None:
    last_beat, heard_at = None, time.monotonic()
    while True:
        with suppress(LockedError):
            return held.enter_context(locked(folder))
        with suppress(FileNotFoundError):
            if (beat := lock_file(folder).stat().st_mtime_ns) != last_beat:
                if last_beat is None:
                    logger.info("Waiting for another process to fill the cache's entry %s", folder)
                last_beat, heard_at = beat, time.monotonic()
        if time.monotonic() - heard_at > STALLED_AFTER_SECONDS:
            raise TimeoutError(f"the process that holds {lock_file(folder)} has stalled")
        time.sleep(_POLL_SECONDS)


def _forget_oldest(root: Path) -> None:
    """A process that has mapped a deleted file keeps its contents. What a killed one left ages like any entry."""
    used_at = {}
    for path in root.iterdir():
        with suppress(FileNotFoundError):
            if path.is_dir():
                used_at[path] = path.stat().st_mtime
    for folder in sorted(used_at, key=used_at.__getitem__)[: 1 - ENTRIES_KEPT]:
        shutil.rmtree(folder, ignore_errors=True)
