"""Which index serves a model."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Literal, get_args

import torch

from mckgc.model.errors import SettingsError
from mckgc.model.graph.rows import Floats
from mckgc.model.index.device import DeviceIndex
from mckgc.model.index.int8 import Int8Index
from mckgc.model.index.quantization import Codes
from mckgc.model.index.search import ExactIndex, Index, Search
from mckgc.model.system.cached_arrays import cached_arrays

IndexChoice = Literal["auto", "exact", "faiss", "approximate"]
SampleSearches = Callable[[int], tuple[Floats, list[Search]]]

# A core scans this many int8 values in about three milliseconds.
LARGEST_EXACT_TABLE = 100_000_000


def exact_index(embeddings: Floats, codes: Codes, device: torch.device) -> ExactIndex:
    return Int8Index(embeddings, codes) if device.type == "cpu" else DeviceIndex(embeddings, device)


def open_index(
    choice: IndexChoice,
    exact: ExactIndex,
    embeddings: Floats,
    device: torch.device,
    version: str | None,
    sample: SampleSearches,
) -> Index:
    if choice not in get_args(IndexChoice):
        raise SettingsError(f"unknown index {choice!r}: use one of {', '.join(get_args(IndexChoice))}")
    has_faiss = find_spec("faiss") is not None
    too_large = device.type == "cpu" and embeddings.size > LARGEST_EXACT_TABLE
    if choice == "exact" or (choice == "auto" and not (too_large and has_faiss)):
        return exact
    if not has_faiss:
        raise SettingsError(f"the {choice} index needs FAISS: install mckgc with its faiss-cpu or faiss-gpu extra")
    # Imported only here: on macOS, FAISS's OpenMP runtime is reported to clash with torch's.
    from mckgc.model.index.approximate import approximate, build_approximate
    from mckgc.model.index.faiss_indexes import flat

    if choice == "faiss":
        return flat(embeddings, exact, device)
    built = cached_arrays("approximate", version, lambda: build_approximate(embeddings, exact, sample))
    return approximate(built, embeddings, exact)
