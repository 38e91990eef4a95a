"""A graph's words, and the links that its text and images suggest."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from mckgc.model.encoders.modality import Modality, ModalityName
from mckgc.model.evidence.links import SIMILAR, Link, nearest_entities, word_links
from mckgc.model.evidence.words import Lexicon, WordSets, index_words
from mckgc.model.graph.rows import Rows
from mckgc.model.index.choice import bounded_index, exact_index
from mckgc.model.index.quantization import quantise
from mckgc.model.index.search import NO_ROWS
from mckgc.model.system.scratch import joined, pieces
from mckgc.training.data.triple_sets import NO_FACTS
from mckgc.training.threads import in_threads

COMPARED_AT_ONCE = 1024


class SideEvidence(NamedTuple):
    """The part that depends on the entities alone, and on no fact."""

    links: Rows
    lexicon: Lexicon
    words: WordSets


def _as_triples(sources: NDArray[np.integer], found: Sequence[NDArray[np.integer]], relation: int) -> Rows:
    sources, targets = sources.repeat(list(map(len, found))), np.concatenate([NO_ROWS, *found])
    return np.stack([sources, np.full(len(sources), relation), targets], 1).astype(np.int32)


def similar_links(modality: Modality, wanted: NDArray[np.bool_], relation: int, device: torch.device) -> Rows:
    """From each `wanted` entity that has the modality to the entities that are nearest by it."""
    rows = np.flatnonzero(modality.present)
    if not len(asked := np.flatnonzero(wanted[rows])):
        return NO_FACTS
    codes = quantise(vectors := modality.centred_rows(rows))
    bounded = bounded_index(vectors, codes, device, len(asked))
    index = bounded or exact_index(vectors, codes, device)
    if bounded:
        # Members of one list read the same lists, which then stay in the processor's cache.
        asked = bounded.arranged.rows[wanted[rows[bounded.arranged.rows]]].astype(np.intp)

    def links(piece: slice) -> Rows:
        nearest = nearest_entities(index, vectors[own := asked[piece]], own.tolist())
        return _as_triples(rows[own], [rows[others] for others in nearest], relation)

    return joined(in_threads(links, pieces(len(asked), COMPARED_AT_ONCE)))


def word_evidence(entities: pl.DataFrame, relations: int, use_words: bool) -> SideEvidence:
    labels, texts = (entities[name] if use_words else entities[name].clear(len(entities)) for name in ("label", "text"))
    lexicon, words = index_words(labels, texts)
    worded = np.flatnonzero(np.diff(words.first_text))

    def links(rows: NDArray[np.intp]) -> Rows:
        found = [word_links(lexicon, words, words, row, row) for row in rows.tolist()]
        kinds = Link.MENTIONS, Link.NAMED_LIKE
        return np.concatenate([_as_triples(rows, [own[link] for own in found], relations + link) for link in kinds])

    return SideEvidence(joined(links(worded[piece]) for piece in pieces(len(worded))), lexicon, words)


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
    return side._replace(links=joined([side.links, *similar]))
