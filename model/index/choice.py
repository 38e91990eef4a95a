"""Which index serves a model."""

from functools import partial
from importlib.util import find_spec
from typing import Literal, get_args

import torch

from mckgc.model.errors import SettingsError
from mckgc.model.graph.rows import Floats
from mckgc.model.index.approximate import ApproximateIndex, SampleSearches, build_sketches, sketched_index
from mckgc.model.index.device import DeviceIndex
from mckgc.model.index.int8 import Int8Index
from mckgc.model.index.lists import partition, scan_lists
from mckgc.model.index.quantization import Codes
from mckgc.model.index.search import Index
from mckgc.model.system.cached_arrays import cached_arrays

IndexChoice = Literal["auto", "exact", "faiss", "approximate"]

# A core scans this many int8 values in about three milliseconds.
LARGEST_EXACT_TABLE = 100_000_000
LEAST_RECALL = 0.99
# Up to so many entities, each may be compared with every other.
MOST_COMPARED = 150_000


def exact_index(embeddings: Floats, codes: Codes, device: torch.device, in_place: bool = False) -> Index:
    """`in_place` is for an index that is seldom searched, and so not worth a copy of the codes in each process."""
    return Int8Index(embeddings, codes, in_place=in_place) if device.type == "cpu" else DeviceIndex(embeddings, device)


def bounded_index(table: Floats, codes: Codes, device: torch.device, queries: int) -> ApproximateIndex | None:
    """For work that asks about every entity, and so must not read them all each time. It promises no recall.

    It finds the rows that stand out, which are those that such work is after, and misses some of the also-rans.
    None where reading them all is quick enough.
    """
    if device.type != "cpu" or queries * len(table) <= MOST_COMPARED**2:
        return None
    (lists, members), exact = partition(table, codes), exact_index(table, codes, device, in_place=True)
    return ApproximateIndex(partial(scan_lists, lists), members, table, exact)


def open_index(
    choice: IndexChoice, table: Floats, codes: Codes, device: torch.device, version: str | None, sample: SampleSearches
) -> Index:
    if choice not in get_args(IndexChoice):
        raise SettingsError(f"unknown index {choice!r}: use one of {', '.join(get_args(IndexChoice))}")
    if choice == "approximate" or (choice == "auto" and device.type == "cpu" and table.size > LARGEST_EXACT_TABLE):
        built = cached_arrays("approximate", version, lambda: build_sketches(table, codes, sample))
        if choice == "approximate" or built["recall"] >= LEAST_RECALL:
            return sketched_index(built, table, codes)
    exact = exact_index(table, codes, device)
    if choice != "faiss":
        return exact
    if find_spec("faiss") is None:
        raise SettingsError("the faiss index needs FAISS: install mckgc with its faiss-cpu or faiss-gpu extra")
    # Imported only here: on macOS, FAISS's OpenMP runtime is reported to clash with torch's.
    from mckgc.model.index.faiss_index import FaissIndex

    return FaissIndex(table, exact, device)
