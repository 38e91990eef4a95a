"""What is particular to an update whose data are the whole graph."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mckgc.model.bundle.contents import TrainedModel
from mckgc.model.errors import DataError
from mckgc.model.graph.rows import Rows
from mckgc.training.data.graph import Graph, translate
from mckgc.training.data.triple_sets import among, union, without
from mckgc.training.log import Log
from mckgc.training.summary import Changes
from mckgc.training.updating.merging import aligned, is_given

MOST_DELETED = 0.5
_SOURCES = {"text": ("label", "text"), "image": ("thumbnail",)}
"""The columns that show what a modality was encoded from, where it is not the one of its name."""


def current_facts(
    model: TrainedModel, graph: Graph, entities: pl.DataFrame, relations: pl.DataFrame, all_facts: bool, log: Log
) -> Rows:
    """As in training, held-out facts are learned only with `all_facts`. Those that the model has are not deleted."""
    train, held_out = (
        translate(it, graph, entities, relations) for it in (graph.train, union(graph.valid, graph.test))
    )
    facts = union(train, held_out if all_facts else held_out[among(held_out, model.triples)])
    if unlearned := len(without(held_out, facts)):
        log.note(f"{unlearned:,} facts of the validation and test files stay held out, as they were in training.")
    return facts


def note_kept_columns(old: pl.DataFrame, new: pl.DataFrame, log: Log) -> None:
    had, has = (it.select(is_given(*column).any() for column in it.schema.items()) for it in aligned(old, new))
    if kept := [name.replace("thumbnail", "image") for name in had.columns if had[name][0] and not has[name][0]]:
        log.note(f"The data give no entity any {' or '.join(kept)}, so the bundle keeps those that it has.")


def without_lost_features(
    model: TrainedModel, graph: Graph, entities: pl.DataFrame
) -> tuple[TrainedModel, NDArray[np.bool_]]:
    """The model without the features of a text, an image or a vector that is gone, and the entities that lose any."""
    count = len(model.entities)
    before, after = aligned(model.entities, entities[:count])
    modalities, bereft = dict(model.modalities), np.zeros(count, np.bool_)
    for name, old in model.modalities.items():
        if name in graph.vectors:
            having = graph.entities["id"].filter(graph.vectors[name].present)
            lost = ~before["id"].is_in(having.implode()).to_numpy()
        elif old.encoder is not None:
            described = pl.any_horizontal(is_given(it, before.schema[it]) for it in _SOURCES.get(name, (name,)))
            lost = (before.select(described).to_series() & ~after.select(described).to_series()).to_numpy()
        else:
            continue
        if (lost := lost & old.present).any():
            modalities[name] = replace(old, vectors=old.vectors * ~lost[:, None], present=old.present & ~lost)
            bereft |= lost
    return replace(model, modalities=modalities), bereft


def refuse_mass_deletion(model: TrainedModel, changes: Changes) -> None:
    """It is more often a wrong or half-written file than the graph."""
    facts, entities = len(model.triples), len(model.entities)
    if changes.facts_deleted > MOST_DELETED * facts or changes.entities_deleted > MOST_DELETED * entities:
        raise DataError(
            f"this sync would delete {changes.facts_deleted:,} of {facts:,} facts and {changes.entities_deleted:,} of "
            f"{entities:,} entities, so nothing was changed. If the data are only what to add, leave out --sync. "
            "If they are the whole graph, confirm with --force."
        )
