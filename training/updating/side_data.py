"""The features and links of a graph after an update. Only what has changed is encoded and compared."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import torch

from mckgc.model.bundle.contents import TrainedModel
from mckgc.model.encoders.modality import Modality, ModalityName
from mckgc.model.encoders.reference import EncoderRef
from mckgc.model.errors import DataError
from mckgc.model.evidence.links import SIMILAR, Link
from mckgc.training.data.graph import Graph
from mckgc.training.encoding.encode import encode_modality
from mckgc.training.encoding.side_data import encode_column, unlearned_attributes
from mckgc.training.log import Log
from mckgc.training.mining.links import SideEvidence, similar_links, word_evidence


def _named(encoder: EncoderRef) -> str:
    return repr(encoder.name) + (f" at revision {encoder.revision}" if encoder.revision else "")


def _check_same_encoder(name: ModalityName, old: EncoderRef | None, new: EncoderRef | None, log: Log) -> None:
    """Two encoders' vectors cannot be compared, even when they have one width."""
    if old is None or new is None:
        if declared := old or new:
            side = "the model's" if old else "the new"
            log.note(f"Only {side} {name} features name their encoder, {_named(declared)}; it is taken to be of both.")
        return
    # A folder may be named by several paths.
    same_name = Path(old.name).expanduser().resolve() == Path(new.name).expanduser().resolve()
    if not same_name or len({old.revision, new.revision} - {None}) > 1:
        raise DataError(
            f"the new {name} features were made by {_named(new)}, and the model's by {_named(old)}. "
            "Make them with the model's encoder, or train again on the whole graph."
        )


def updated_features(
    model: TrainedModel, graph: Graph, entities: pl.DataFrame, device: torch.device, log: Log
) -> dict[ModalityName, Modality]:
    """The old features, with those of entities that are new or described anew."""
    rows = (
        graph.entities.select("id").join(entities.with_row_index(), on="id", maintain_order="left")["index"].to_numpy()
    )
    before = model.entities.select("id", "label", "text")
    unchanged = entities[rows].select("id", "label", "text").join(before, on=["id", "label", "text"], nulls_equal=True)
    # A new label alone is encoded together with the entity's old text.
    changed = pl.when(~pl.col("id").is_in(unchanged["id"].implode()))
    texts = entities[rows].select(changed.then("label").alias("label"), changed.then("text").alias("text"))
    graph = replace(graph, entities=graph.entities.with_columns(texts))
    offered = {*graph.vectors, *(["image"] if graph.entities["images"].list.len().sum() else [])}
    for unused in sorted(offered - model.modalities.keys()):
        log.note(f"The model was trained without {unused} features, so it does not use the new ones.")
    of_attributes = model.modalities.get("attributes")
    log.note(*unlearned_attributes(graph.entities, of_attributes.column_encoder if of_attributes else None))
    grown = {}
    for name, old in model.modalities.items():
        if old.column_encoder:
            grown[name] = encode_column(entities[name], old.column_encoder)
            continue
        added = len(entities) - len(old.present)
        vectors, present = np.pad(old.vectors, ((0, added), (0, 0))), np.pad(old.present, (0, added))
        new = graph.vectors.get(name)
        if new is not None:
            _check_same_encoder(name, old.encoder, new.encoder, log)
        elif old.encoder is not None:
            new, notes = encode_modality(graph, name, old.encoder, device=device, progress=log.progress)
            log.note(*notes)
        if new is not None:
            if new.vectors.shape[1] != vectors.shape[1]:
                raise DataError(
                    f"the {name} features have {new.vectors.shape[1]} columns, and the model's have {vectors.shape[1]}"
                )
            vectors[rows[new.present]], present[rows[new.present]] = new.vectors[new.present], True
        grown[name] = Modality(vectors, present, old.encoder)
    return grown


def updated_links(
    model: TrainedModel,
    entities: pl.DataFrame,
    relations: int,
    modalities: dict[ModalityName, Modality],
    use_words: bool,
    device: torch.device,
) -> SideEvidence:
    """Only an entity with new features looks for its nearest entities: the search is quadratic over all of them."""
    old = model.mined.links + np.array([0, relations - len(model.relations), 0], np.int32)
    if entities.select("label", "text").equals(model.entities.select("label", "text")):
        side = SideEvidence(old[old[:, 1] < relations + Link.SIMILAR_TEXT], model.mined.lexicon, model.mined.words)
    else:
        side = word_evidence(entities, relations, use_words)
    links = [side.links]
    for name in filter(SIMILAR.__contains__, modalities):
        modality, before, link = modalities[name], model.modalities[name].vectors, relations + SIMILAR[name]
        changed = np.ones(len(entities), np.bool_)
        changed[: len(before)] = (modality.vectors[: len(before)].view(np.int16) != before.view(np.int16)).any(1)
        links += [old[(old[:, 1] == link) & ~changed[old[:, 0]]], similar_links(modality, changed, link, device)]
    return side._replace(links=np.concatenate(links))
