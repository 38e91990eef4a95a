"""From a graph's files to a bundle."""

import json
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mckgc.model.bundle import write_bundle
from mckgc.model.embedder import Embedder
from mckgc.model.hardware import choose_device
from mckgc.model.manifest import check_destination
from mckgc.model.modality import EncoderRef, Modality, ModalityName
from mckgc.model.ranking import Ranker
from mckgc.model.rows import Rows
from mckgc.model.trained import TrainedModel
from mckgc.training.calibrating import measure_calibration
from mckgc.training.checkpoints import Checkpoints, fingerprint
from mckgc.training.checks import check_graph
from mckgc.training.cluster import Cluster, join_cluster
from mckgc.training.evaluation import measure
from mckgc.training.evidence import SideEvidence, mine, side_evidence
from mckgc.training.features import encode_modality, thumbnails
from mckgc.training.fitting import Fitted, fit
from mckgc.training.gates import curvatures, gates_by_relation
from mckgc.training.graph import Graph, GraphSource
from mckgc.training.growth import grow
from mckgc.training.learner import Learner, Weights, initial_weights
from mckgc.training.reading import read_graph
from mckgc.training.recipe import Recipe, choose_recipe
from mckgc.training.report import render_report
from mckgc.training.reranking import FEWEST_GROUPS
from mckgc.training.second_stage import fit_second_stage, unfitted
from mckgc.training.settings import TrainSettings, load_settings
from mckgc.training.splits import NO_FACTS, Split, split_facts, union
from mckgc.training.summary import Summary

# A fold's model need only resemble the real one, and the last epochs change little.
FOLD_EPOCHS = 8
# These say where and how a run proceeds, not what it learns, so a resumed run may change them.
_INCIDENTAL = {"device", "checkpoint_seconds"}


@dataclass
class Log:
    progress: bool
    notes: list[str] = field(default_factory=list)

    def say(self, message: str) -> None:
        if self.progress:
            print(message, file=sys.stderr, flush=True)

    def note(self, *notes: str) -> None:
        """Said now, and kept in the bundle."""
        self.notes += notes
        for note in notes:
            self.say(note)


@dataclass(frozen=True)
class _Run:
    graph: Graph
    modalities: dict[ModalityName, Modality]
    settings: TrainSettings
    cluster: Cluster
    checkpoints: Checkpoints
    log: Log

    def learn(self, recipe: Recipe, facts: Rows, valid: Rows, stage: str) -> Fitted:
        """Relations without a fact get their rows afterwards, so one that only the test file names changes nothing."""
        used, compact = np.unique(facts[:, 1], return_inverse=True)
        valid = valid[np.isin(valid[:, 1], used)]
        facts, valid = facts.copy(), valid.copy()
        facts[:, 1], valid[:, 1] = compact, used.searchsorted(valid[:, 1])
        entities = len(self.graph.entities)
        start = initial_weights(recipe, entities, len(used), self.modalities)
        learner = Learner(start, self.modalities, facts, recipe, self.cluster)
        fitted = fit(learner, facts, valid, stage, self.checkpoints, self.log.progress)
        return fitted._replace(weights=grow(fitted.weights, entities, used, len(self.graph.relations)))

    def assemble(self, weights: Weights, facts: Rows, side: SideEvidence) -> TrainedModel:
        """A model with its rules, as yet without a second stage or thumbnails."""
        self.log.say("Mining rules")
        embeddings = Embedder(
            weights.network, weights.structure.to(self.cluster.device), self.modalities, facts
        ).candidates()
        return TrainedModel(
            entities=self.graph.entities.drop("images"),
            relations=self.graph.relations,
            triples=facts,
            removed=NO_FACTS,
            modalities=self.modalities,
            network=weights.network,
            structure=weights.structure.numpy(),
            squared_gradients=weights.squared_gradients.numpy(),
            mined=mine(facts, side, embeddings, len(self.graph.relations), self.settings.seed),
            reranker=None,
            calibrations=unfitted(),
        )


def _encode(graph: Graph, settings: TrainSettings, device: torch.device, log: Log) -> dict[ModalityName, Modality]:
    encoders: dict[ModalityName, str] = {"text": settings.text_encoder, "image": settings.image_encoder}
    modalities = {}
    for name, encoder in encoders.items():
        if name in settings.modalities:
            modality, notes = encode_modality(
                graph, name, EncoderRef(name=encoder), device=device, progress=log.progress
            )
            log.note(*notes)
            if modality is not None:
                modalities[name] = modality
    return modalities


def _contents(graph: Graph, modalities: dict[ModalityName, Modality]) -> Iterator[bytes | memoryview]:
    for table in (graph.entities.drop("images"), graph.relations):
        yield table.write_ndjson().encode()
    for triples in (graph.train, graph.valid, graph.test):
        yield triples.tobytes()
    for modality in modalities.values():
        yield np.ascontiguousarray(modality.vectors).data


def _measurements(ranker: Ranker, split: Split, graph: Graph) -> dict[str, Any]:
    if not len(split.report):
        return dict.fromkeys(("measured_on", "evaluation", "embedding_evaluation", "calibration"))
    true_facts = union(graph.train, graph.valid, graph.test)
    embedding = measure(ranker, split.report, true_facts, False)
    return {
        "measured_on": split.measured_on,
        "evaluation": measure(ranker, split.report, true_facts, True) if ranker.model.reranker else embedding,
        "embedding_evaluation": embedding,
        "calibration": measure_calibration(ranker, split.report),
    }


def _build(run: _Run, split: Split) -> tuple[TrainedModel, dict[str, Any]] | None:
    """The model and what its summary says of it; None in every process but the first."""
    graph, settings, log, device = run.graph, run.settings, run.log, run.cluster.device
    recipe = choose_recipe(settings, split.fit, len(graph.entities))
    fitted = run.learn(recipe, split.fit, split.valid, "Training")
    refit = None
    if len(split.final) > len(split.fit):
        refit = run.learn(replace(recipe, epochs=fitted.best_epoch), split.final, NO_FACTS, "Refitting")
    folds = []
    for number in range(recipe.folds if settings.rerank and 2 * len(split.valid) >= FEWEST_GROUPS else 0):
        learned, held_out = split.fold(number)
        shorter = replace(recipe, epochs=min(FOLD_EPOCHS, fitted.best_epoch))
        folds.append((run.learn(shorter, learned, NO_FACTS, f"Fold {number + 1}").weights, learned, held_out))
    if not run.cluster.leads:
        return None

    use_words = "text" in settings.modalities
    side = side_evidence(graph.entities, len(graph.relations), run.modalities, use_words, device)
    ranker = Ranker(run.assemble(fitted.weights, split.fit, side), device)
    log.say("Fitting the second stage")
    others = (
        (Ranker(run.assemble(weights, learned, side), device), held_out)
        for weights, learned, held_out in folds
        if len(held_out)
    )
    stage = fit_second_stage(ranker, union(split.valid, split.implied), others, settings.rerank, settings.seed)
    log.note(*stage.notes)

    def finished(model: TrainedModel) -> Ranker:
        return Ranker(replace(model, reranker=stage.reranker, calibrations=stage.calibrations), device)

    model = ranker.model
    del ranker
    ranker = finished(model)
    measured = None if split.report_after_refit else _measurements(ranker, split, graph)
    if refit:
        del ranker
        ranker = finished(run.assemble(refit.weights, split.final, side))
    model = ranker.model
    return replace(model, entities=model.entities.with_columns(thumbnails(graph))), {
        **(measured or _measurements(ranker, split, graph)),
        "settings": settings.model_dump() | asdict(recipe),
        "epochs": fitted.history,
        "gates": gates_by_relation(model, ranker.embedder),
        "curvatures": curvatures(model),
    }


def train(
    data: GraphSource,
    out: str | Path,
    *,
    config: Path | None = None,
    resume: bool = False,
    progress: bool = True,
    **overrides: Any,
) -> Summary:
    """Trains on `data` and writes the bundle `out`. The keywords are `TrainSettings`, and win over `config`."""
    started, out = time.monotonic(), Path(out)
    interrupted = Checkpoints(out, 0).settings() if resume else None
    settings = load_settings(config, overrides, json.loads(interrupted) if interrupted else None)
    check_destination(out)
    with join_cluster(choose_device(settings.device)) as cluster:
        log = Log(progress and cluster.leads)
        graph = read_graph(data)
        checks = check_graph(graph)
        log.say(f"{checks.entities:,} entities, {checks.relations:,} relations, {checks.triples:,} facts")
        for warning in checks.warnings:
            log.say(f"Warning: {warning}")
        split = split_facts(graph, checks, settings.seed, settings.all_facts)
        log.note(*split.notes)
        modalities = _encode(graph, settings, cluster.device, log)
        checkpoints = Checkpoints(out, settings.checkpoint_seconds)
        if cluster.leads:
            checkpoints.begin(
                fingerprint(_contents(graph, modalities)),
                settings.model_dump_json(exclude=_INCIDENTAL),
                resume,
            )
        summary = None
        if built := _build(_Run(graph, modalities, settings, cluster, checkpoints, log), split):
            model, facts = built
            summary = Summary(checks=checks.model_dump(), notes=log.notes, seconds=time.monotonic() - started, **facts)
            write_bundle(out, model, summary.model_dump_json(indent=2), render_report(summary))
            checkpoints.clear()
        return Summary.model_validate(cluster.leader_says(summary))
