"""The arrays that evidence is gathered from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from mckgc.model.encoders.attributes import AttributeEncoder
from mckgc.model.encoders.entity_types import TypeEncoder
from mckgc.model.encoders.modality import Modality, ModalityName
from mckgc.model.evidence.comparisons import Comparisons, no_comparisons
from mckgc.model.evidence.rules import Rules
from mckgc.model.evidence.text_match import TextMatchers, no_text_matchers
from mckgc.model.evidence.type_fit import TypeLifts, no_type_lifts
from mckgc.model.evidence.words import Lexicon, WordSets
from mckgc.model.graph.adjacency import Adjacency
from mckgc.model.graph.rows import Floats, Rows
from mckgc.model.index.quantization import Bytes, Codes

STATISTICS = ("facts", "fan_out", "several", "inverse_fan_out", "inverse_several", "loops")
"""The logarithms of a relation's facts and of a subject's mean answers; the share of subjects with several; the last
two for its other direction; and the share of facts whose head is their tail."""


class RelationProfile(NamedTuple):
    """How each directed relation is used."""

    statistics: Floats
    """(directed relations, STATISTICS)"""
    cooccurrence: Floats
    """[r, s] is the share of entities with relation s that also have r. Rows wrap around on huge schemas."""


class UnitCodes(NamedTuple):
    """A vector for each entity, as `scale * code`. The scale is zero for an entity that has none."""

    code: Bytes
    scale: Floats


def unit_codes(codes: Codes) -> UnitCodes:
    """The same vectors, scaled to unit length."""
    return UnitCodes(codes.code, np.divide(codes.scale, codes.norm, np.zeros_like(codes.norm), where=codes.norm > 0))


class Properties(NamedTuple):
    """The attributes and types that a model learns from."""

    values: Floats
    """(entities, attributes), with NaN where an entity has none."""
    quantiles: Floats
    type: Rows
    """Each entity's most specific type, numbered from 1; 0 for none."""


def properties_of(entities: pl.DataFrame, modalities: Mapping[ModalityName, Modality]) -> Properties:
    values = quantiles = np.empty((len(entities), 0), np.float32)
    types = np.zeros(len(entities), np.int32)
    for name, modality in modalities.items():
        if isinstance(modality.column_encoder, AttributeEncoder):
            values, quantiles = modality.column_encoder.tables(entities[name])
        elif isinstance(modality.column_encoder, TypeEncoder):
            types = modality.column_encoder.rarest(entities[name])
    return Properties(values, quantiles, types)


@dataclass(frozen=True)
class Mined:
    """What training finds in a graph, and a bundle stores."""

    links: Rows
    """(n, 3) triples whose relations are `Link`s, numbered on from the graph's own."""
    lexicon: Lexicon
    words: WordSets
    rules: Rules
    profile: RelationProfile
    propagated: UnitCodes
    """Each entity's embedding, blurred over its part of the graph."""
    kernel_ridge: UnitCodes
    """How much each entity's facts count toward predicting this one's."""
    comparisons: Comparisons = field(default_factory=no_comparisons)
    type_lifts: TypeLifts = field(default_factory=no_type_lifts)
    text_matchers: TextMatchers = field(default_factory=no_text_matchers)


class EntityArrays(NamedTuple):
    """A row for each entity of the graph, or a single row for a new entity."""

    edges: Adjacency
    """The facts, and after them in each entity's groups, the links."""
    degree: Rows
    """Counts facts, and no links."""
    words: WordSets
    spaces: tuple[UnitCodes, ...]
    """Fused embeddings, the features of each pretrained modality, and propagated embeddings."""
    properties: Properties


class GraphEvidence(NamedTuple):
    """All that features are computed from, in a form that compiled code takes."""

    entities: EntityArrays
    embeddings: Floats
    rules: Rules
    profile: RelationProfile
    kernel_ridge: UnitCodes
    word_weight: Floats
    degree_rarity: Floats
    comparisons: Comparisons
    type_lifts: TypeLifts
    text_matchers: TextMatchers


class Probe(NamedTuple):
    """One query, as compiled code takes it."""

    own: EntityArrays
    """The graph's, or a new entity's."""
    own_row: int
    """The subject's row in `own`."""
    row: int
    """The subject's row in the graph; -1 for a new entity."""
    relation: int
    known: Rows
    hidden: Rows
    """The known answers and the removed ones, sorted."""
    top: Rows
    """The best other rows by embedding, of which there must be one."""
    by_rules: int
    """How many more the rules may add."""
    every_feature: bool
    """Whether the `OPTIONAL` features are wanted. Otherwise they stay zero."""
    vector: Floats
    reverse: Floats
    """Its inner product with a candidate scores the subject as that candidate's answer."""
