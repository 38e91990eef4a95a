"""The arrays that evidence is gathered from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mckgc.model.evidence.rules import Rules
from mckgc.model.evidence.words import Lexicon, WordSets
from mckgc.model.facts import Edges
from mckgc.model.rows import Floats, Rows
from mckgc.model.vectors import Bytes, Codes


class Profile(NamedTuple):
    """How each directed relation is used."""

    statistics: Floats
    """(directed relations, RELATION_FEATURES)"""
    company: Floats
    """[r, s] is the share of entities with relation s that also have r. Rows wrap around on huge schemas."""


class Directions(NamedTuple):
    """A vector for each entity, as `scale * code`. The scale is zero for an entity that has none."""

    code: Bytes
    scale: Floats


def directions(codes: Codes) -> Directions:
    """Of unit length."""
    return Directions(codes.code, np.divide(codes.scale, codes.norm, np.zeros_like(codes.norm), where=codes.norm > 0))


@dataclass(frozen=True)
class Mined:
    """What training finds in a graph, and a bundle stores."""

    links: Rows
    """(n, 3) triples whose relations are `Link`s, numbered on from the graph's own."""
    lexicon: Lexicon
    words: WordSets
    rules: Rules
    profile: Profile
    surroundings: Directions
    """Each entity's embedding, blurred over its part of the graph."""
    kinship: Directions
    """How much each entity's facts count toward predicting this one's."""


class Tables(NamedTuple):
    """A row for each entity of the graph, or a single row for a new entity."""

    edges: Edges
    """The facts, and after them in each entity's groups, the links."""
    degree: Rows
    """Of the facts alone."""
    words: WordSets
    spaces: tuple[Directions, Directions, Directions, Directions]
    """Fused embeddings, text features, image features and surroundings."""
