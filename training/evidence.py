"""Preparing the evidence of a graph: its words, the links that text and images suggest, and its rules."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from mckgc.model.evidence.links import SIMILAR, Link, lookalikes, word_links
from mckgc.model.evidence.rules import Rules
from mckgc.model.evidence.tables import Mined
from mckgc.model.evidence.words import Lexicon, WordSets, index_words
from mckgc.model.facts import build_edges
from mckgc.model.index.choice import exact_index
from mckgc.model.modality import Modality, ModalityName
from mckgc.model.rows import Floats, Rows
from mckgc.model.vectors import quantise
from mckgc.training.kinship import kinship
from mckgc.training.mining import mine_rules, profile_relations
from mckgc.training.surroundings import surroundings

# Comparing every entity with every other grows with the square; past this it would outlast the training.
MOST_COMPARED = 300_000
COMPARED_AT_ONCE = 1024


class SideEvidence(NamedTuple):
    """The part that depends on the entities alone, and on no fact."""

    links: Rows
    lexicon: Lexicon
    words: WordSets


def side_evidence(
    entities: pl.DataFrame,
    relations: int,
    modalities: Mapping[ModalityName, Modality],
    use_words: bool,
    device: torch.device,
) -> SideEvidence:
    labels, texts = (entities[name].to_list() if use_words else [None] * len(entities) for name in ("label", "text"))
    lexicon, words = index_words(labels, texts)
    found: list[tuple[int, Link, NDArray[np.integer]]] = []
    for row in np.flatnonzero(np.diff(words.first_text)).tolist():
        found += [(row, link, targets) for link, targets in word_links(lexicon, words, words, row, row).items()]
    for name, modality in modalities.items():
        rows = np.flatnonzero(modality.present)
        if len(rows) > MOST_COMPARED:
            continue
        vectors = modality.centred(modality.vectors[rows])
        index = exact_index(vectors, quantise(vectors), device)
        for start in range(0, len(rows), COMPARED_AT_ONCE):
            part = range(start, min(start + COMPARED_AT_ONCE, len(rows)))
            nearest = lookalikes(index, vectors[part], part)
            found += [(rows[own], SIMILAR[name], rows[others]) for own, others in zip(part, nearest, strict=True)]
    sources = np.array([(row, relations + link) for row, link, _ in found], np.int32).reshape(-1, 2)
    targets = np.concatenate([np.empty(0, np.int32), *(each[2] for each in found)])
    links = np.column_stack([sources.repeat([len(each[2]) for each in found], axis=0), targets])
    return SideEvidence(links.astype(np.int32), lexicon, words)


def mine(
    triples: Rows,
    side: SideEvidence,
    embeddings: Floats,
    relations: int,
    seed: int,
    rules: Rules | None = None,
) -> Mined:
    """The rules are mined unless they are given."""
    if rules is None:
        linked = build_edges(np.concatenate([triples, side.links]), len(embeddings))
        rules = mine_rules(linked, triples, relations, seed)
    edges = build_edges(triples, len(embeddings))
    return Mined(
        *side,
        rules,
        profile_relations(edges, triples, relations),
        surroundings(edges, embeddings),
        kinship(edges),
    )
