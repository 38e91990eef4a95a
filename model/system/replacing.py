"""Replacing a file or folder so that a crash leaves the old one or the new one, and no two runs do it at once."""

import ctypes
import errno
import glob
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mckgc.model.system.locks import locked
from mckgc.model.system.mounts import is_mount_point

_CURRENT_FOLDER = -100
_RENAME_EXCHANGE = 2


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Keeps other writers from `path`, and clears what killed ones left. Raises `OSError` if it cannot be written."""
    path = path.resolve()
    if is_mount_point(path):
        instead = f"write inside it, as {path / 'bundle'}" if path.is_dir() else "mount the folder that holds it"
        raise OSError(errno.EBUSY, f"it is a mount point, which cannot be replaced; {instead}", str(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    with locked(path):
        for leftover in path.parent.glob(f"{glob.escape(_scratch_prefix(path))}*"):
            shutil.rmtree(leftover, ignore_errors=True)
        yield


def _scratch_prefix(path: Path) -> str:
    return f".{path.name}.partial-"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Where to write the file or folder that takes the place of `path`, if the block ends well.

    It is alone in a folder, which may be used for scratch files.
    """
    path = path.resolve()
    with claimed(path):
        scratch = Path(tempfile.mkdtemp(prefix=_scratch_prefix(path), dir=path.parent))
        try:
            new = scratch / path.name
            yield new
            for file in new.iterdir() if new.is_dir() else ():
                # safetensors writes through a private temporary file; the folder shows what the umask allows.
                file.chmod(new.stat().st_mode & 0o666)
                _sync(file)
            _sync(new)
            try:
                _swap(new, path) if path.is_dir() else new.replace(path)
            except OSError as error:
                kept = new.rename(path.with_name(f"{path.stem}-{scratch.name[-8:]}{path.suffix}"))
                raise OSError(error.errno, f"{error.strerror}; the new one is kept as {kept}", str(path)) from None
            _sync(path.parent)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _swap(new: Path, old: Path) -> None:
    """In one step where the system can, so that `old` names a whole folder at every moment."""
    libc = ctypes.CDLL(None)
    if sys.platform == "darwin":
        failed = libc.renamex_np(bytes(new), bytes(old), _RENAME_EXCHANGE)
    else:
        rename = getattr(libc, "renameat2", None)
        failed = not rename or rename(_CURRENT_FOLDER, bytes(new), _CURRENT_FOLDER, bytes(old), _RENAME_EXCHANGE)
    if failed:
        aside = old.rename(old.with_name(f"{old.name}.previous-{os.getpid()}"))
        try:
            new.rename(old)
        except BaseException:
            aside.rename(old)
            raise
        aside.rename(new)
