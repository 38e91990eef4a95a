"""The user's own feature vectors, joined to the entities by id."""

import io
import json
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from mckgc.model.encoders.modality import Modality
from mckgc.model.encoders.reference import EncoderRef
from mckgc.model.errors import DataError
from mckgc.training.reading.columns import ENTITIES
from mckgc.training.reading.files import binary_source, format_of, naming_failures, some
from mckgc.training.reading.records import as_text

VECTOR_FORMATS = (".npz", ".npy", ".parquet", ".safetensors", ".pth", ".pt")
_ENCODER_KEYS = ("encoder", "revision", "pooling", "prompt")
_BLOCK_ROWS = 16_384


@dataclass(frozen=True)
class _Stored:
    matrix: NDArray[Any]
    ids: pl.Series | None
    metadata: dict[str, str]


def read_vectors(path: Path, entity_ids: pl.Series, order: pl.Series | None, notes: list[str]) -> Modality:
    """`order` holds the ids of `entity2id.txt` by number, for a matrix that has no ids of its own."""
    with naming_failures(path):
        try:
            stored = _load(path)
        except (ValueError, TypeError, RuntimeError, zipfile.BadZipFile, SafetensorError) as error:
            raise DataError(f"{path} cannot be read as vectors: {error}") from error
    matrix = stored.matrix
    if matrix.ndim != 2 or matrix.dtype.kind not in "fiub" or not matrix.shape[1]:
        raise DataError(f"{path}: expected a matrix of numbers, but found {matrix.dtype} of shape {matrix.shape}.")
    ids = _checked_ids(stored.ids if stored.ids is not None else order, len(matrix), path)
    rows = ids.replace_strict(entity_ids, pl.int_range(len(entity_ids), eager=True), default=-1).to_numpy()
    if len(strangers := ids.filter(rows < 0)) == len(ids):
        raise DataError(f"{path}: none of its ids is an entity of the graph. It has {some(strangers)}.")
    if len(strangers):
        notes.append(f"{path}: {len(strangers):,} vectors belong to no entity of the graph: {some(strangers)}.")

    vectors = np.zeros((len(entity_ids), matrix.shape[1]), np.float16)
    present = np.zeros(len(entity_ids), np.bool_)
    used = np.flatnonzero(rows >= 0)
    for start in range(0, len(used), _BLOCK_ROWS):
        picked = used[start : start + _BLOCK_ROWS]
        block = matrix[picked].astype(np.float64)
        # Zeros or NaN throughout are how a dense matrix says that an entity has no vector.
        block[np.isnan(block).all(axis=1)] = 0
        lengths = np.linalg.norm(block, axis=1)
        if len(broken := picked[~np.isfinite(lengths)]):
            raise DataError(f"{path}: the vector of {ids[int(broken[0])]!r} holds NaN or infinity.")
        present[rows[picked]] = lengths > 0
        vectors[rows[picked]] = block / np.where(lengths > 0, lengths, 1)[:, None]
    return Modality(vectors, present, _encoder(stored.metadata, path))


def _encoder(metadata: dict[str, str], path: Path) -> EncoderRef | None:
    name, revision, pooling, prompt = (metadata.get(key) or None for key in _ENCODER_KEYS)
    if pooling not in (None, "declared"):
        raise DataError(f"{path}: its pooling is {pooling!r}. Give 'declared', or leave it out for the mean.")
    return (
        EncoderRef(name=name, revision=revision, pooling="declared" if pooling else None, prompt=prompt)
        if name
        else None
    )


def _checked_ids(ids: pl.Series | None, count: int, path: Path) -> pl.Series:
    if ids is None:
        raise DataError(f"{path} has no ids, and there is no entity2id.txt to give the order of its rows.")
    if len(ids) != count:
        raise DataError(f"{path} has {count:,} vectors for {len(ids):,} ids.")
    if ids.has_nulls():
        raise DataError(f"{path}: row {ids.is_null().arg_max()} (counting from 0) has no id.")
    ids = ids.to_frame("ids").select(as_text(pl.col("ids"), "ids", ids.dtype, str(path), is_id=True)).to_series()
    if len(repeated := ids.filter(ids.is_duplicated()).unique(maintain_order=True)):
        raise DataError(f"{path} has more than one vector for {some(repeated)}.")
    return ids


def _load(path: Path) -> _Stored:
    kind = format_of(path)
    if kind == ".safetensors":
        return _load_safetensors(path)
    source = binary_source(path)
    if kind == ".parquet":
        return _load_parquet(source, path)
    file = io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
    with file:
        if kind in (".pth", ".pt"):
            return _load_tensor(file, path)
        arrays = np.load(file)
        if isinstance(arrays, np.ndarray):
            return _Stored(arrays, None, {})
        try:
            ids = pl.Series(arrays["ids"].tolist()) if "ids" in arrays else None
        except ValueError as error:
            raise DataError(f"{path}: its ids are pickled. Save them as np.array(ids, dtype=str).") from error
        if ids is not None and ids.dtype == pl.Binary:
            ids = ids.cast(pl.String)
        metadata = {key: str(arrays[key].item()) for key in _ENCODER_KEYS if key in arrays}
        return _Stored(arrays[_matrix_name(arrays.files, path)], ids, metadata)


def _matrix_name(names: Sequence[str], path: Path) -> str:
    others = [name for name in names if name not in ("ids", *_ENCODER_KEYS)]
    if len(others) != 1:
        raise DataError(f"{path}: expected the arrays ids and vectors, but found {some(names)}.")
    return others[0]


def _load_safetensors(path: Path) -> _Stored:
    with safe_open(path, "numpy") as file:
        metadata, names = file.metadata() or {}, file.keys()
        ids = pl.Series(json.loads(metadata["ids"])) if "ids" in metadata else None
        if "ids" in names:
            ids = pl.Series(file.get_tensor("ids"))
        return _Stored(file.get_tensor(_matrix_name(names, path)), ids, metadata)


def _load_parquet(source: Path | bytes, path: Path) -> _Stored:
    table = pl.read_parquet(source, glob=False)
    id_name = next((it for it in table.columns if it == "ids" or ENTITIES.column_of(it) == "id"), None)
    if id_name is None:
        raise DataError(f"{path}: expected the columns id and vector, but found {some(table.columns)}.")
    values = table.drop(id_name, "__index_level_0__", strict=False)
    nested = [column for column in values if column.dtype.is_nested()]
    if len(nested) == 1:
        lists = nested[0].cast(pl.List(pl.Float32))
        width = len(next(iter(lists.drop_nulls()), ()))
        matrix = lists.fill_null([0.0] * width).list.to_array(width).to_numpy()
    else:
        matrix = values.to_numpy()
    return _Stored(matrix, table[id_name], pl.read_parquet_metadata(source))


def _load_tensor(file: Any, path: Path) -> _Stored:
    import torch  # Slow to import, and no other format needs it.

    try:
        tensor = torch.load(file, map_location="cpu", weights_only=True)
    except Exception:  # The unpickler raises whatever a damaged file leads it into.
        tensor = None
    if not isinstance(tensor, torch.Tensor):
        raise DataError(f"{path}: expected one plain tensor. The file is damaged, or holds something else.")
    return _Stored(tensor.detach().float().numpy(), None, {})
