"""The arrays that follow from a trained model, computed once and then mapped from the cache folder.

Mapping them is what makes a restart quick, and lets the workers of a service share one copy.
"""

import logging
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import FileLock
from safetensors import SafetensorError

from mckgc.model.cache_folder import cache_folder
from mckgc.model.embedder import Embedder
from mckgc.model.errors import BundleError
from mckgc.model.evidence.tables import Directions, Tables, directions
from mckgc.model.facts import Edges, build_edges
from mckgc.model.modality import MODALITIES, Modality
from mckgc.model.release import RELEASE
from mckgc.model.rows import Floats, degrees
from mckgc.model.storage import Arrays, flatten, map_arrays, pick, replacing_folder, save_arrays
from mckgc.model.trained import TrainedModel
from mckgc.model.vectors import Codes, quantise

ENTRIES_KEPT = 8
_ROWS_AT_ONCE = 65_536


class Precomputed(NamedTuple):
    embeddings: Floats
    codes: Codes
    tables: Tables


def cached_arrays(name: str, version: str | None, compute: Callable[[], Arrays]) -> Arrays:
    """`compute()`, kept under the model's version if it has one and the cache folder can be written."""
    if version is None:
        return compute()
    root = cache_folder() / "precomputed"
    folder = root / f"{version}-{RELEASE}-{name}"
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


def feature_directions(modality: Modality | None, entities: int) -> Directions:
    if modality is None:
        return Directions(np.empty((entities, 0), np.int8), np.zeros(entities, np.float32))
    parts = [
        directions(quantise(modality.centred(modality.vectors[start : start + _ROWS_AT_ONCE])))
        for start in range(0, entities, _ROWS_AT_ONCE)
    ]
    return Directions(*map(np.concatenate, zip(*parts, strict=True)))


def precompute(model: TrainedModel, embedder: Embedder, version: str | None) -> Precomputed:
    entities = len(model.entities)

    def compute() -> Arrays:
        edges = build_edges(np.concatenate([model.triples, model.mined.links]), entities)
        embeddings = embedder.candidates()
        codes = quantise(embeddings)
        if not np.isfinite(codes.norm).all():
            raise BundleError("the model's embeddings are not finite numbers, so it cannot rank")
        text, image = (feature_directions(model.modalities.get(name), entities) for name in MODALITIES)
        arrays = {"embeddings": embeddings, "degree": degrees(model.triples, entities)}
        return arrays | flatten(codes=codes, edges=edges, text=text, image=image)

    arrays = cached_arrays("tables", version, compute)
    codes = pick(Codes, "codes", arrays)
    text, image = (pick(Directions, name, arrays) for name in MODALITIES)
    spaces = directions(codes), text, image, model.mined.surroundings
    tables = Tables(pick(Edges, "edges", arrays), arrays["degree"], model.mined.words, spaces)
    return Precomputed(arrays["embeddings"], codes, tables)
