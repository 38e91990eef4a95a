"""A new bundle from an old one and changes to its graph, from a warm start."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mckgc.model.bundle.files import read_bundle, write_bundle
from mckgc.model.bundle.manifest import destination, read_manifest
from mckgc.model.errors import BundleError, DataError, SettingsError
from mckgc.model.system.hardware import choose_device, repeatable
from mckgc.training.assembly import Assembler
from mckgc.training.data.graph import GraphSource
from mckgc.training.data.inverse_relations import inverse_pairs, missing_twins
from mckgc.training.data.triple_sets import among, union, without
from mckgc.training.embedding.distributed import Processes
from mckgc.training.embedding.growth import grow
from mckgc.training.embedding.hyperparameters import choose_hyperparameters
from mckgc.training.embedding.loop import for_bundle
from mckgc.training.embedding.step import Learner, Weights
from mckgc.training.encoding.encode import thumbnails
from mckgc.training.log import Log
from mckgc.training.mining.kernel_ridge import MOST_UPDATED_ENTITIES
from mckgc.training.reading import read_graph
from mckgc.training.reading.builder import GraphBuilder
from mckgc.training.report.page import render_report
from mckgc.training.settings import ADJUSTABLE, load_settings
from mckgc.training.summary import Summary
from mckgc.training.updating.learning import learn_changes
from mckgc.training.updating.merging import changed_facts, merge_table
from mckgc.training.updating.side_data import updated_features, updated_links

EPOCHS = 5
# Rules are statistics of the whole graph, and hold until this share of its facts has changed.
RULES_HOLD_UNTIL = 0.1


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
    if fixed := sorted(overrides.keys() - set(ADJUSTABLE)):
        raise SettingsError(f"an update cannot change {fixed[0]}; it takes {', '.join(ADJUSTABLE)}")
    if data is None and remove is None:
        raise DataError("there is nothing to add or remove")
    # Held from before the bundle is read, since `out` may be that same bundle.
    with destination(Path(out)):
        return _update(Path(bundle), data, Path(out), remove, Log(progress), overrides)


def _update(
    bundle: Path, data: GraphSource | None, out: Path, remove: GraphSource | None, log: Log, overrides: dict[str, Any]
) -> Summary:
    started, in_place = time.monotonic(), bundle.resolve() == out.resolve()
    model, version, recorded = read_bundle(bundle)
    before = Summary.model_validate(recorded)
    settings = load_settings(None, overrides, before.settings | {"epochs": EPOCHS, "device": "auto"})
    device = choose_device(settings.device)
    graph = GraphBuilder().build() if data is None else read_graph(data, allow_no_facts=True)
    entities = merge_table(model.entities, graph.entities.drop("images").with_columns(thumbnails(graph)))
    relations = merge_table(model.relations, graph.relations)
    given, removed = changed_facts(model, graph, entities, relations, remove, log)
    added, kept = without(given, model.triples), without(model.triples, removed)
    dropped, triples = model.triples[among(model.triples, removed)], union(kept, added)
    if not len(triples):
        raise DataError("the update would leave the graph without facts")
    ridge_limit = MOST_UPDATED_ENTITIES if model.stage.reranker and model.mined.kernel_ridge.code.size else 0
    if 0 < ridge_limit < len(entities):
        raise DataError(
            f"the second stage was fitted on a small graph, and does not hold past {ridge_limit:,} entities; "
            "train on the whole graph instead"
        )
    modalities = updated_features(model, graph, entities, device, log)

    old = Weights(model.network, torch.from_numpy(model.structure).float(), torch.from_numpy(model.squared_gradients))
    start = grow(old, len(entities), np.arange(len(model.relations)), len(relations))
    hyper, ignored = (
        choose_hyperparameters(settings, triples, len(entities)),
        missing_twins(triples, inverse_pairs(triples)),
    )
    learner = Learner(start, modalities, triples, hyper, Processes(device), ignored, shared_layers=False)
    with repeatable(device):
        learn_changes(learner, added, kept, dropped, log)
    weights = for_bundle(learner.weights())

    same_schema = len(relations) == len(model.relations)
    side = updated_links(model, entities, len(relations), modalities, "text" in settings.modalities, device)
    stale = before.changed_since_mining + len(added) + len(dropped)
    rules_hold = (
        same_schema and stale <= RULES_HOLD_UNTIL * len(triples) and np.isin(added[:, 1], model.triples[:, 1]).all()
    )
    missing_share = settings.missing_share if "missing_share" in overrides else model.missing_share
    assembler = Assembler(entities, relations, modalities, side, missing_share, settings.seed, device)
    updated = replace(
        assembler.model(weights, triples, model.mined.rules if rules_hold else None, ridge_limit),
        removed=union(without(model.removed, given), removed),
        stage=model.stage.with_relations(len(relations)),
        inductive=model.inductive and model.inductive.with_relations(len(relations)),
        relation_calibrations=model.relation_calibrations,
        calibrated_by_kind=model.calibrated_by_kind,
    )
    log.note(
        f"Updated from model {version}: {len(added):,} facts added and {len(dropped):,} removed, "
        f"{len(entities) - len(model.entities):,} new entities, "
        f"{len(relations) - len(model.relations):,} new relations."
    )
    # The lock does not bind a plain copy, nor another machine on storage whose locks are local.
    if in_place and read_manifest(out).version != version:
        raise BundleError(f"{out} was replaced during this update, and is left as it is now; run the update again")
    suffix = ", before any update"
    summary = before.model_copy(
        update={
            "notes": before.notes + log.notes,
            "measured_on": before.measured_on and before.measured_on.removesuffix(suffix) + suffix,
            "changed_since_mining": stale if rules_hold else 0,
            "seconds": time.monotonic() - started,
        }
    )
    write_bundle(Path(out), updated, summary.model_dump_json(indent=2), render_report(summary, relations))
    return summary
