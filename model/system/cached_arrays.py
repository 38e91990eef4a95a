"""Arrays that are computed once, and then mapped from the cache folder."""

import logging
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from safetensors import SafetensorError

from mckgc.model.system.cache_folder import cache_folder
from mckgc.model.system.storage import Arrays, map_arrays, replacing_folder, save_arrays
from mckgc.model.system.version import code_hash

ENTRIES_KEPT = 8


def cached_arrays(name: str, version: str | None, compute: Callable[[], Arrays]) -> Arrays:
    """`compute()`, kept under the model's version if it has one and the cache folder can be written."""
    if version is None:
        return compute()
    root = cache_folder() / "precomputed"
    folder = root / f"{version}-{code_hash('mckgc.model.predictor')}-{name}"
    arrays = None
    try:
        root.mkdir(parents=True, exist_ok=True)
        # Workers start together: one computes, and the others wait for its file.
        with FileLock(root / "lock"):
            try:
                arrays = map_arrays(folder / "arrays.safetensors")
                folder.touch()
            except (FileNotFoundError, SafetensorError):
                arrays = compute()
                _forget_oldest(root)
                with replacing_folder(folder) as new:
                    save_arrays(new / "arrays.safetensors", arrays)
                arrays = map_arrays(folder / "arrays.safetensors")
    except OSError as error:
        logging.getLogger("mckgc").warning("The cache folder cannot be used, so arrays stay in memory: %s", error)
    return compute() if arrays is None else arrays


def _forget_oldest(root: Path) -> None:
    """A process that has mapped a deleted file keeps its contents."""
    folders = sorted((path for path in root.iterdir() if path.is_dir()), key=lambda path: path.stat().st_mtime)
    for folder in folders[: 1 - ENTRIES_KEPT]:
        shutil.rmtree(folder, ignore_errors=True)
