"""A new bundle from an old one and changes to its graph, from a warm start."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from tqdm import tqdm

from mckgc.model.bundle import read_bundle, write_bundle
from mckgc.model.embedder import Embedder
from mckgc.model.errors import DataError, SettingsError
from mckgc.model.evidence.links import SIMILAR, Link
from mckgc.model.evidence.rules import Rules
from mckgc.model.hardware import choose_device
from mckgc.model.manifest import check_destination
from mckgc.model.modality import Modality, ModalityName
from mckgc.model.rows import Rows, both_directions, degrees
from mckgc.model.trained import TrainedModel
from mckgc.training.cluster import Cluster
from mckgc.training.evaluation import translate
from mckgc.training.evidence import SideEvidence, mine, similar_links, word_evidence
from mckgc.training.fact_sets import NO_FACTS, among, union, without
from mckgc.training.features import encode_modality, thumbnails
from mckgc.training.fitting import for_bundle
from mckgc.training.graph import Graph, GraphSource
from mckgc.training.growth import grow
from mckgc.training.kinship import MOST_UPDATED_ENTITIES
from mckgc.training.learner import Learner, Weights
from mckgc.training.log import Log
from mckgc.training.reading import read_graph
from mckgc.training.reading.builder import GraphBuilder
from mckgc.training.recipe import choose_recipe
from mckgc.training.report import render_report
from mckgc.training.settings import ADJUSTABLE, load_settings
from mckgc.training.summary import Summary
from mckgc.training.twins import inverse_pairs, missing_twins

EPOCHS = 5
# Old facts rehearsed for each new one, so that the entities they share do not forget them.
REHEARSED = 1.5
FEWEST_REHEARSED = 500
# Rules are statistics of the whole graph, and hold until this share of its facts has changed.
RULES_HOLD_UNTIL = 0.1


def _all_facts(graph: Graph) -> Rows:
    return union(graph.train, graph.valid, graph.test)


def _merged(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """New ids go last, so that old rows keep their numbers. What `new` leaves blank is kept."""
    if "types" in new.columns:
        new = new.with_columns(pl.when(pl.col("types").list.len() > 0).then("types"))
    merged = pl.concat([old.update(new, on="id"), new.join(old, on="id", how="anti", maintain_order="left")])
    return merged.with_columns(pl.col("types").fill_null([])) if "types" in new.columns else merged


def _features(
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
    grown = {}
    for name, old in model.modalities.items():
        added = len(entities) - len(old.present)
        vectors, present = np.pad(old.vectors, ((0, added), (0, 0))), np.pad(old.present, (0, added))
        new = graph.vectors.get(name)
        if new is None and old.encoder is not None:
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


def _side_evidence(
    model: TrainedModel,
    entities: pl.DataFrame,
    relations: int,
    modalities: dict[ModalityName, Modality],
    use_words: bool,
    device: torch.device,
) -> SideEvidence:
    """Only an entity with new features looks for its lookalikes: the search is quadratic over all of them."""
    old = model.mined.links + np.array([0, relations - len(model.relations), 0], np.int32)
    if entities.select("label", "text").equals(model.entities.select("label", "text")):
        side = SideEvidence(old[old[:, 1] < relations + Link.SIMILAR_TEXT], model.mined.lexicon, model.mined.words)
    else:
        side = word_evidence(entities, relations, use_words)
    links = [side.links]
    for name, modality in modalities.items():
        before, link = model.modalities[name].vectors, relations + SIMILAR[name]
        changed = np.ones(len(entities), np.bool_)
        changed[: len(before)] = (modality.vectors[: len(before)].view(np.int16) != before.view(np.int16)).any(1)
        links += [old[(old[:, 1] == link) & ~changed[old[:, 0]]], similar_links(modality, changed, link, device)]
    return side._replace(links=np.concatenate(links))


def _rehearsal(old: Rows, changed: Rows, entities: int, rng: np.random.Generator) -> Rows:
    """Old facts to learn again: mostly those of changed entities that have few, and so move the most."""
    pull = degrees(changed, entities) / (degrees(old, entities) + 1)
    weights = pull[old[:, 0]] + pull[old[:, 2]] + 0.01
    count = min(len(old), max(FEWEST_REHEARSED, round(REHEARSED * len(changed))))
    return old[rng.choice(len(old), count, replace=False, p=weights / weights.sum())] if count else old


def _changed_shares(kept: Rows, changed: Rows, entities: int, relations: int) -> torch.Tensor:
    """For each entity and then each directed relation; one for a row that has no old facts."""
    old, new = (
        np.concatenate([degrees(facts, entities), np.bincount(facts[:, 1], minlength=relations).repeat(2)])
        for facts in (kept, changed)
    )
    return torch.from_numpy((new + 1) / (old + new + 1)).float()


def _learn(learner: Learner, added: Rows, kept: Rows, dropped: Rows, log: Log) -> None:
    """A row learns at a pace equal to the share of its facts that changed.

    The steps show it few of its old facts. At the full pace it forgets the others, which costs a dense graph four
    points of MRR.
    """
    recipe, entities = learner.recipe, len(learner.embedder.structure)
    rng = np.random.default_rng(recipe.seed)
    changed = np.concatenate([added, dropped])
    shares = _changed_shares(kept, changed, entities, learner.embedder.network.architecture.relations)
    # Adagrad divides a step by the root of these sums.
    brakes = shares.to(learner.sums.device)[:, None] ** -2
    learner.sums *= brakes
    with tqdm(desc="Updating", unit="query", unit_scale=True, disable=not log.progress) as bar:
        for epoch in range(1, recipe.epochs + 1 if len(changed) else 0):
            queries = both_directions(np.concatenate([added, _rehearsal(kept, changed, entities, rng)]))
            learner.run_epoch(queries, epoch, bar.update)
    learner.sums /= brakes


def _changes(
    model: TrainedModel,
    graph: Graph,
    entities: pl.DataFrame,
    relations: pl.DataFrame,
    remove: GraphSource | None,
    log: Log,
) -> tuple[Rows, Rows]:
    """The facts given, and the facts to take out, as rows of the grown tables."""
    given = translate(_all_facts(graph), graph, entities, relations)
    if remove is None:
        return given, NO_FACTS
    unwanted = read_graph(remove)
    removed = translate(_all_facts(unwanted), unwanted, entities, relations)
    if len(strangers := _all_facts(unwanted)[(removed < 0).any(1)]):
        raise DataError(
            f"{len(strangers):,} facts to remove name an unknown id, such as {unwanted.ids_of(strangers[0])}"
        )
    if among(removed, given).any():
        raise DataError(f"{among(removed, given).sum():,} facts are both added and removed")
    if absent := len(without(removed, model.triples)):
        log.note(f"{absent:,} facts to remove were not in the graph; they too will never be predicted.")
    return given, removed


def update(
    bundle: str | Path,
    data: GraphSource | None,
    out: str | Path,
    *,
    remove: GraphSource | None = None,
    progress: bool = True,
    **overrides: Any,
) -> Summary:
    """Adds the facts, entities and relations of `data`, and takes out the facts of `remove`.

    The shared layers, the re-ranker and the calibration are carried over unchanged.
    """
    started, log = time.monotonic(), Log(progress)
    if fixed := sorted(overrides.keys() - set(ADJUSTABLE)):
        raise SettingsError(f"an update cannot change {fixed[0]}; it takes {', '.join(ADJUSTABLE)}")
    if data is None and remove is None:
        raise DataError("there is nothing to add or remove")
    check_destination(Path(out))
    model, version, recorded = read_bundle(bundle)
    before = Summary.model_validate(recorded)
    settings = load_settings(None, overrides, before.settings | {"epochs": EPOCHS, "device": "auto"})
    device = choose_device(settings.device)
    graph = GraphBuilder().build() if data is None else read_graph(data, allow_no_facts=True)
    entities = _merged(model.entities, graph.entities.drop("images").with_columns(thumbnails(graph)))
    relations = _merged(model.relations, graph.relations)
    given, removed = _changes(model, graph, entities, relations, remove, log)
    added, kept = without(given, model.triples), without(model.triples, removed)
    dropped, triples = model.triples[among(model.triples, removed)], union(kept, added)
    if not len(triples):
        raise DataError("the update would leave the graph without facts")
    kinship_limit = MOST_UPDATED_ENTITIES if model.reranker and model.mined.kinship.code.size else 0
    if 0 < kinship_limit < len(entities):
        raise DataError(
            f"the second stage was fitted on a small graph, and does not hold past {kinship_limit:,} entities; "
            "train on the whole graph instead"
        )
    modalities = _features(model, graph, entities, device, log)

    old = Weights(model.network, torch.from_numpy(model.structure).float(), torch.from_numpy(model.squared_gradients))
    start = grow(old, len(entities), np.arange(len(model.relations)), len(relations))
    recipe, spared = choose_recipe(settings, triples, len(entities)), missing_twins(triples, inverse_pairs(triples))
    learner = Learner(start, modalities, triples, recipe, Cluster(device), spared, shared_layers=False)
    _learn(learner, added, kept, dropped, log)
    weights = for_bundle(learner.weights())

    same_schema = len(relations) == len(model.relations)
    side = _side_evidence(model, entities, len(relations), modalities, "text" in settings.modalities, device)
    stale = before.changed_since_mining + len(added) + len(dropped)
    rules_hold = (
        same_schema and stale <= RULES_HOLD_UNTIL * len(triples) and np.isin(added[:, 1], model.triples[:, 1]).all()
    )
    rules: Rules | None = model.mined.rules if rules_hold else None
    embeddings = Embedder(weights.network, weights.structure, modalities, triples).candidates()
    updated = replace(
        model,
        entities=entities,
        relations=relations,
        triples=triples,
        removed=union(without(model.removed, given), removed),
        modalities=modalities,
        network=weights.network,
        structure=weights.structure.numpy(),
        squared_gradients=weights.squared_gradients.numpy(),
        mined=mine(triples, side, embeddings, len(relations), settings.seed, rules, kinship_limit),
        reranker=model.reranker and model.reranker.with_relations(len(relations)),
    )
    log.note(
        f"Updated from model {version}: {len(added):,} facts added and {len(dropped):,} removed, "
        f"{len(entities) - len(model.entities):,} new entities, "
        f"{len(relations) - len(model.relations):,} new relations."
    )
    suffix = ", before any update"
    summary = before.model_copy(
        update={
            "notes": before.notes + log.notes,
            "measured_on": before.measured_on and before.measured_on.removesuffix(suffix) + suffix,
            "changed_since_mining": stale if rules_hold else 0,
            "seconds": time.monotonic() - started,
        }
    )
    write_bundle(Path(out), updated, summary.model_dump_json(indent=2), render_report(summary))
    return summary
