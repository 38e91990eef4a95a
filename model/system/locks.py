"""One writer at a time for a file or folder, among processes and threads."""

import errno
import fcntl
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)

_holders: dict[Path, int] = {}


class LockedError(OSError):
    def __init__(self, path: Path) -> None:
        super().__init__(errno.EBUSY, "another run is writing it; wait for that one to end", str(path))


def lock_file(path: Path) -> Path:
    return path.with_name(f".{path.name}.lock")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Holds the lock of a resolved path, or raises `LockedError` at once. A thread may take it again.

    The system frees the lock of a killed process. Unlike filelock's, the lock's file is removed afterwards, since it
    lies among the user's own. On storage that has no locks, nobody is kept out.
    """
    if _holders.get(path) == threading.get_ident():
        yield
        return
    descriptor = _acquire(path)
    _holders[path] = threading.get_ident()
    try:
        yield
    finally:
        _holders.pop(path, None)
        with suppress(OSError):
            lock_file(path).unlink()
        os.close(descriptor)


def _acquire(path: Path) -> int:
    while True:
        descriptor = os.open(lock_file(path), os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno in _NO_LOCKS:
                return descriptor
            os.close(descriptor)
            if error.errno in (errno.EAGAIN, errno.EACCES):
                raise LockedError(path) from None
            raise
        # The last holder may have removed the file between its being opened and locked here.
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(descriptor), lock_file(path).stat()):
                return descriptor
        os.close(descriptor)
