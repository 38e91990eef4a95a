"""Links that text and images suggest, added to the graph as relations of their own.

Rules are mined over them as over any relation, so "the text of X names Y" and "X looks like A, which has
keyword Y" get their confidence, for each relation, in the same way as a chain of facts.
"""

from collections.abc import Iterator, Sequence
from enum import IntEnum

import numpy as np

from mckgc.model.encoders.modality import PRETRAINED
from mckgc.model.evidence.words import MIN_MENTION_WEIGHT, Lexicon, WordSets, name_words, names_within, weight_in_texts
from mckgc.model.graph.rows import Floats, Rows
from mckgc.model.index.quantization import best
from mckgc.model.index.search import NO_ROWS, Index, Search

MENTIONS = 16
MOST_MENTIONING = 1_000
SIMILAR_NAMES = 6
NEAREST = 6


class Link(IntEnum):
    """Numbered on from the graph's last relation."""

    MENTIONS = 0
    NAMED_LIKE = 1
    SIMILAR_TEXT = 2
    SIMILAR_IMAGE = 3


SIMILAR = {name: Link[f"SIMILAR_{name.upper()}"] for name in PRETRAINED}


def word_links(lexicon: Lexicon, entities: WordSets, own: WordSets, own_row: int, row: int) -> dict[Link, Rows]:
    """For the entity at `own_row` of `own`, which is `row` of the graph, or -1 if it is new."""
    text = own.text[own.first_text[own_row] : own.first_text[own_row + 1]]
    name = own.name[own.first_name[own_row] : own.first_name[own_row + 1]]
    return {
        Link.MENTIONS: names_within(lexicon, entities, text, row, True, MENTIONS),
        Link.NAMED_LIKE: names_within(lexicon, entities, name, row, False, SIMILAR_NAMES),
    }


def mentioning(lexicon: Lexicon, entities: WordSets, own: WordSets, label: str | None) -> Rows:
    """The entities whose texts name a new entity. `own` has its words, less those that no text has."""
    if len(own.name) < len(set(name_words(label))) or own.name_weight[0] <= MIN_MENTION_WEIGHT:
        return NO_ROWS
    naming = weight_in_texts(lexicon, entities, own.name) > 0.999 * own.name_weight[0]
    return np.flatnonzero(naming)[:MOST_MENTIONING].astype(np.int32)


def worded_alike(lexicon: Lexicon, entities: WordSets, own: WordSets, mentioned: Rows) -> Rows:
    """The entities whose texts share most with a new one's, apart from the names in it.

    Those words say what it is. An encoder puts "a country in Asia" beside Asia, and these put it beside countries.
    """
    names = [entities.name[entities.first_name[row] : entities.first_name[row + 1]] for row in mentioned.tolist()]
    if not len(words := np.setdiff1d(own.text, np.concatenate([own.name, *names]))):
        return NO_ROWS
    shared = weight_in_texts(lexicon, entities, words)
    rows: Rows = best(shared, 2 * NEAREST)
    return rows[shared[rows] > 0]


def nearest_entities(index: Index, vectors: Floats, rows: Sequence[int]) -> Iterator[Rows]:
    """The entities with the nearest feature vectors to those of `rows` (-1 for a new entity)."""
    searches = [Search(NEAREST, np.array([row] * (row >= 0), np.int32)) for row in rows]
    # An entity without the modality has zeros for a vector.
    return (hits.rows[hits.scores > 0] for hits in index.search(vectors, searches))
