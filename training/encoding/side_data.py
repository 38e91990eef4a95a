"""Every modality that a graph has and the settings allow."""

import numpy as np
import polars as pl
import torch

from mckgc.model.encoders.attribute_values import one_row_each
from mckgc.model.encoders.attributes import MOST_ATTRIBUTES, AttributeEncoder
from mckgc.model.encoders.entity_types import TypeEncoder
from mckgc.model.encoders.modality import MODALITIES, ColumnEncoder, Modality, ModalityName
from mckgc.model.encoders.reference import EncoderRef
from mckgc.model.graph.rows import Rows, both_directions
from mckgc.training.data.graph import Graph
from mckgc.training.encoding.encode import encode_modality
from mckgc.training.log import Log
from mckgc.training.reading.files import some
from mckgc.training.settings import TrainSettings

# Types are learned from if, at this share of the facts' ends, they are not the usual ones of that end of the relation.
LEAST_UNUSUAL_TYPES = 0.05


def encode_side_data(
    graph: Graph, facts: Rows, settings: TrainSettings, device: torch.device, log: Log
) -> dict[ModalityName, Modality]:
    """`facts` are those that may decide what is learned from."""
    modalities = {}
    for name in [name for name in MODALITIES if name in settings.modalities]:
        if kind := MODALITIES[name].column_encoder:
            encoder = kind.fitted(graph.entities[name])
            if isinstance(encoder, TypeEncoder) and _follow_from_relations(encoder.rarest(graph.entities[name]), facts):
                encoder = None
            modality = encode_column(graph.entities[name], encoder) if encoder else None
            notes = unlearned_attributes(graph.entities, encoder) if kind is AttributeEncoder else []
        else:
            ref = EncoderRef(name=getattr(settings, f"{name}_encoder"))
            modality, notes = encode_modality(graph, name, ref, device=device, progress=log.progress)
        log.note(*notes)
        if modality is not None:
            modalities[name] = modality
    return modalities


def encode_column(column: pl.Series, encoder: ColumnEncoder) -> Modality:
    vectors = encoder.encode(column)
    return Modality(vectors, np.any(vectors, 1), None, encoder)


def unlearned_attributes(entities: pl.DataFrame, encoder: ColumnEncoder | None) -> list[str]:
    """A note that names the attributes that the encoder lacks, if there are any."""
    names = one_row_each(entities["attributes"]).select("name").unique().collect()["name"]
    others = sorted(set(names) - set(encoder.names if encoder else ()))
    rule = f"A model learns from the {MOST_ATTRIBUTES} commonest that vary in the graph that it is trained on."
    return [f"These attributes are kept, but not learned from: {some(others)}. {rule}"] * bool(others)


def _follow_from_relations(types: Rows, facts: Rows) -> bool:
    """Where each relation has one type at either end, types would slow the training and tell it nothing."""
    entity, role, _ = both_directions(facts).T
    ends = pl.DataFrame({"role": role, "type": types[entity]}).filter(pl.col("type") > 0)
    usual = ends.group_by("role", "type").len().group_by("role").agg(pl.max("len"))["len"].sum()
    return bool(len(ends) - usual <= LEAST_UNUSUAL_TYPES * len(ends))
