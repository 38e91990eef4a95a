"""A graph's text and images as one vector an entity, encoding only what has not been encoded before."""

import io
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from PIL import Image
from tqdm import tqdm

from mckgc.model.encoders.images import open_image
from mckgc.model.encoders.modality import Modality, ModalityName
from mckgc.model.encoders.pretrained import ImageEncoder, TextEncoder, entity_text, pin
from mckgc.model.encoders.reference import EncoderRef
from mckgc.model.errors import MckgcError
from mckgc.model.system.scratch import pieces, scratch
from mckgc.training.data.graph import Graph
from mckgc.training.encoding.cache import FeatureCache, content_key
from mckgc.training.reading.files import some

THUMBNAIL_SIDE = 128
MAX_FILE_PIXELS = 80_000_000
"""The user's own photographs may be larger than those a request may carry."""
_TEXTS_A_STEP = 4_096
_IMAGES_A_STEP = 128

_Vectors = dict[bytes, NDArray[np.float16]]


def encode_modality(
    graph: Graph, name: ModalityName, encoder: EncoderRef, *, device: torch.device, progress: bool
) -> tuple[Modality | None, list[str]]:
    """The features of one modality, or None when no entity has any, and notes for the user.

    An entity with several images gets the mean of their vectors.
    """
    if name in graph.vectors:
        given = graph.vectors[name]
        return (given if given.present.any() else None), []
    pinned, matrix, present = lru_cache(partial(pin, encoder)), None, np.zeros(len(graph.entities), np.bool_)
    key_of, notes, unreadable = _text_key if name == "text" else _file_key, list[str](), dict[str, None]()
    for piece in pieces(len(present)):
        items = _items(graph.entities[piece], name)
        keys = {item: key_of(item) for owned in items for item in owned}
        contents = {key: item for item, key in keys.items() if key}
        among = f" of entities {piece.start + 1:,} to {piece.stop:,}" * (len(items) < len(present))
        title = f"Encoding {name}{among}" if progress else None
        vectors = _encode_through_cache(name, contents, pinned(), device, title, notes) if contents else {}
        unreadable |= dict.fromkeys(item for item, key in keys.items() if key not in vectors)
        for row, owned in enumerate(items, piece.start):
            if found := [vectors[keys[item]] for item in owned if keys[item] in vectors]:
                matrix = scratch((len(present), len(found[0])), np.float16) if matrix is None else matrix
                matrix[row], present[row] = found[0] if len(found) == 1 else _mean_direction(found), True
    if unreadable:
        notes.append(f"Images that cannot be read, and are left out: {len(unreadable):,}. {some([*unreadable], 20)}.")
    return None if matrix is None else Modality(matrix, present, pinned()), list(dict.fromkeys(notes))


def _items(entities: pl.DataFrame, name: ModalityName) -> list[list[str]]:
    """Each entity's text, or the paths of its images."""
    if name != "text":
        return entities["images"].to_list()
    texts = (entity_text(label, text) for label, text in entities["label", "text"].iter_rows())
    return [[text] if text else [] for text in texts]


def thumbnails(graph: Graph) -> pl.Series:
    """Each entity's first readable image as a small WebP file; null when it has none."""
    pictured = graph.entities.with_row_index("row").filter(pl.col("images").list.len() > 0)
    files: list[bytes | None] = [None] * len(graph.entities)
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for row, file in zip(pictured["row"], pool.map(_thumbnail, pictured["images"].to_list()), strict=True):
            files[row] = file
    return pl.Series("thumbnail", files, pl.Binary)


def _thumbnail(paths: list[str]) -> bytes | None:
    for path in paths:
        if image := _open_file(path):
            image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
            file = io.BytesIO()
            image.save(file, "WEBP", quality=80, method=2)
            return file.getvalue()
    return None


def _encode_through_cache(
    name: ModalityName,
    contents: dict[bytes, str],
    encoder: EncoderRef,
    device: torch.device,
    title: str | None,
    notes: list[str],
) -> _Vectors:
    """Saves as it goes, so that an interrupted run keeps its work. Loads no model when nothing is new."""
    cache = FeatureCache(name, encoder)
    vectors = cache.get(contents)
    if new := {key: content for key, content in contents.items() if key not in vectors}:
        encode = _encode_texts if name == "text" else _encode_images
        with tqdm(total=len(new), desc=title, disable=not title) as bar:
            for encoded in encode(new, encoder, device):
                cache.put(encoded)
                vectors |= encoded
                bar.update(len(encoded))
    if cache.failure:
        notes.append(f"The feature cache {cache.path} could not be used: {cache.failure}.")
    return vectors


def _encode_texts(texts: dict[bytes, str], ref: EncoderRef, device: torch.device) -> Iterator[_Vectors]:
    encoder = TextEncoder(ref, device)
    # A step of texts of like length makes few, full batches.
    keys = iter(sorted(texts, key=lambda key: len(texts[key])))
    while step := list(islice(keys, _TEXTS_A_STEP)):
        yield dict(zip(step, encoder.encode([texts[key] for key in step]).astype(np.float16), strict=True))


def _encode_images(paths: dict[bytes, str], ref: EncoderRef, device: torch.device) -> Iterator[_Vectors]:
    encoder = ImageEncoder(ref, device)
    keys = iter(paths)
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        while step := list(islice(keys, _IMAGES_A_STEP)):
            opened = pool.map(_open_file, [paths[key] for key in step])
            images = {key: image for key, image in zip(step, opened, strict=True) if image}
            yield dict(zip(images, encoder.encode(list(images.values())).astype(np.float16), strict=True))


def _mean_direction(vectors: list[NDArray[np.float16]]) -> NDArray[np.float32]:
    total: NDArray[np.float32] = np.sum(vectors, axis=0, dtype=np.float32)
    return total / max(float(np.linalg.norm(total)), 1e-12)


def _text_key(text: str) -> bytes:
    return content_key(text.encode())


def _file_key(path: str) -> bytes:
    """Empty for a file that cannot be read."""
    return content_key(data) if (data := _read_file(path)) else b""


def _read_file(path: str) -> bytes:
    try:
        return Path(path).read_bytes() if Path(path).is_file() else b""
    except OSError:
        return b""


def _open_file(path: str) -> Image.Image | None:
    try:
        return open_image(_read_file(path), MAX_FILE_PIXELS)
    except MckgcError:
        return None
