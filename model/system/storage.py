"""Writing arrays and folders so that a crash leaves the old state or the new one, and mapping arrays back."""

import ctypes
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

Arrays = dict[str, NDArray[Any]]

_CURRENT_FOLDER = -100
_RENAME_EXCHANGE = 2


def save_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    tensors = {name: torch.from_numpy(np.require(array, requirements=["C", "W"])) for name, array in arrays.items()}
    try:
        save_file(tensors, path)
    except SafetensorError as error:
        raise OSError(f"cannot write {path}: {error}") from None


def map_arrays(path: Path) -> Arrays:
    """Memory-mapped: read when touched, and shared by every process that maps the file."""
    return {name: tensor.numpy() for name, tensor in load_file(path).items()}


def flatten(**groups: "NamedTuple | None") -> Arrays:
    return {
        f"{prefix}.{name}": array
        for prefix, group in groups.items()
        if group is not None
        for name, array in group._asdict().items()
    }


def pick[TupleT: NamedTuple](kind: type[TupleT], prefix: str, arrays: Arrays) -> TupleT:
    return kind._make(arrays[f"{prefix}.{name}"] for name in kind._fields)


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
        new.rename(old)
        aside.rename(new)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """An empty folder to fill, which takes the place of `path` if the block ends well."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{path.name}.partial-", dir=path.parent))
    try:
        folder = scratch / "new"
        folder.mkdir()
        yield folder
        for file in folder.iterdir():
            # safetensors writes through a private temporary file; the folder shows what the umask allows.
            file.chmod(folder.stat().st_mode & 0o666)
            _sync(file)
        _sync(folder)
        if path.exists():
            _swap(folder, path)
        else:
            folder.rename(path)
        _sync(path.parent)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
