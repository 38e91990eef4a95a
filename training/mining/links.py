"""A graph's words, and the links that its text and images suggest."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from mckgc.model.encoders.modality import Modality, ModalityName
from mckgc.model.evidence.links import SIMILAR, Link, nearest_entities, word_links
from mckgc.model.evidence.words import Lexicon, WordSets, index_words
from mckgc.model.graph.rows import Rows
from mckgc.model.index.choice import exact_index
from mckgc.model.index.quantization import quantise

# Comparing every entity with every other grows with the square; past this it would outlast the training.
MOST_COMPARED = 300_000
COMPARED_AT_ONCE = 1024


class SideEvidence(NamedTuple):
    """The part that depends on the entities alone, and on no fact."""

    links: Rows
    lexicon: Lexicon
    words: WordSets


def _as_triples(found: list[tuple[int, NDArray[np.integer]]], relation: int) -> Rows:
    sources = np.repeat([row for row, _ in found], [len(targets) for _, targets in found])
    targets = np.concatenate([np.empty(0, np.int32), *(targets for _, targets in found)])
    return np.stack([sources, np.full(len(sources), relation), targets], 1).astype(np.int32)


def similar_links(modality: Modality, wanted: NDArray[np.bool_], relation: int, device: torch.device) -> Rows:
    """From each `wanted` entity that has the modality to the entities that are nearest by it."""
    rows = np.flatnonzero(modality.present)
    asked = np.flatnonzero(wanted[rows])
    found: list[tuple[int, NDArray[np.integer]]] = []
    if 0 < len(asked) * len(rows) <= MOST_COMPARED**2:
        vectors = modality.centred(modality.vectors[rows])
        index = exact_index(vectors, quantise(vectors), device)
        for part in np.split(asked, range(COMPARED_AT_ONCE, len(asked), COMPARED_AT_ONCE)):
            nearest = nearest_entities(index, vectors[part], part.tolist())
            found += [(rows[own], rows[others]) for own, others in zip(part, nearest, strict=True)]
    return _as_triples(found, relation)


def word_evidence(entities: pl.DataFrame, relations: int, use_words: bool) -> SideEvidence:
    labels, texts = (entities[name].to_list() if use_words else [None] * len(entities) for name in ("label", "text"))
    lexicon, words = index_words(labels, texts)
    rows = np.flatnonzero(np.diff(words.first_text)).tolist()
    found = [word_links(lexicon, words, words, row, row) for row in rows]
    links = [
        _as_triples([(row, own[link]) for row, own in zip(rows, found, strict=True)], relations + link)
        for link in (Link.MENTIONS, Link.NAMED_LIKE)
    ]
    return SideEvidence(np.concatenate(links), lexicon, words)


def side_evidence(
    entities: pl.DataFrame,
    relations: int,
    modalities: Mapping[ModalityName, Modality],
    use_words: bool,
    device: torch.device,
) -> SideEvidence:
    side = word_evidence(entities, relations, use_words)
    similar = [
        similar_links(each, each.present, relations + SIMILAR[name], device)
        for name, each in modalities.items()
        if name in SIMILAR
    ]
    return side._replace(links=np.concatenate([side.links, *similar]))
