"""The fits of one training run, and the model that they add up to."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mckgc.model.embedder import Embedder
from mckgc.model.modality import Modality, ModalityName
from mckgc.model.ranking import Ranker
from mckgc.model.rows import Rows
from mckgc.model.trained import TrainedModel
from mckgc.training.calibrating import measure_calibration
from mckgc.training.checkpoints import Checkpoints
from mckgc.training.cluster import Cluster
from mckgc.training.evaluation import measure
from mckgc.training.evidence import SideEvidence, mine, side_evidence
from mckgc.training.fact_sets import NO_FACTS, union
from mckgc.training.features import thumbnails
from mckgc.training.fitting import Fitted, fit
from mckgc.training.gates import curvatures, gates_by_relation
from mckgc.training.graph import Graph
from mckgc.training.growth import grow
from mckgc.training.learner import Learner, Weights, initial_weights
from mckgc.training.log import Log
from mckgc.training.recipe import Recipe, choose_recipe
from mckgc.training.reranking import FEWEST_GROUPS
from mckgc.training.second_stage import fit_second_stage, unfitted
from mckgc.training.settings import TrainSettings
from mckgc.training.splits import Split
from mckgc.training.twins import missing_twins

# A fold's model need only resemble the real one, and the last epochs and dimensions change little.
FOLD_EPOCHS = 8
FOLD_DIMENSION = 768


class Learned(NamedTuple):
    recipe: Recipe
    first: Fitted
    refit: Fitted | None
    folds: list[Fitted]


def _renumbered(facts: Rows, relations: Rows) -> Rows:
    """The facts of these sorted relations, each numbered by its place among them."""
    kept: Rows = facts[np.isin(facts[:, 1], relations)]
    kept[:, 1] = relations.searchsorted(kept[:, 1])
    return kept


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


@dataclass(frozen=True)
class Run:
    graph: Graph
    modalities: dict[ModalityName, Modality]
    settings: TrainSettings
    cluster: Cluster
    checkpoints: Checkpoints
    log: Log

    def _learn(self, recipe: Recipe, facts: Rows, valid: Rows, stage: str, inverses: Rows) -> Fitted:
        """Relations without a fact get their rows afterwards, so one that only the test file names changes nothing."""
        used = np.unique(facts[:, 1])
        facts, valid, spared = (_renumbered(rows, used) for rows in (facts, valid, missing_twins(facts, inverses)))
        entities = len(self.graph.entities)
        start = initial_weights(recipe, entities, len(used), self.modalities)
        learner = Learner(start, self.modalities, facts, recipe, self.cluster, spared)
        fitted = fit(learner, facts, valid, stage, self.checkpoints, self.log.progress)
        return fitted._replace(weights=grow(fitted.weights, entities, used, len(self.graph.relations)))

    def _assemble(self, weights: Weights, facts: Rows, side: SideEvidence) -> TrainedModel:
        """A model with its rules, as yet without a second stage or thumbnails."""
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

    def learn_embeddings(self, split: Split) -> Learned:
        """The part that every process of a cluster shares."""
        recipe = choose_recipe(self.settings, split.fit, len(self.graph.entities))
        learn = partial(self._learn, inverses=split.inverses)
        first, refit = learn(recipe, split.fit, split.valid, "Training"), None
        if len(split.final) > len(split.fit):
            refit = learn(replace(recipe, epochs=first.best_epoch), split.final, NO_FACTS, "Refitting")
        count = recipe.folds if self.settings.rerank and 2 * len(split.valid) >= FEWEST_GROUPS else 0
        epochs, dimension = min(FOLD_EPOCHS, first.best_epoch), min(FOLD_DIMENSION, recipe.dimension)
        cheaper = replace(recipe, epochs=epochs, dimension=dimension)
        folds = [learn(cheaper, split.fold(n)[0], NO_FACTS, f"Fold {n + 1}") for n in range(count)]
        return Learned(recipe, first, refit, folds)

    def _fold_rankers(self, folds: list[Fitted], split: Split, side: SideEvidence) -> Iterator[tuple[Ranker, Rows]]:
        for number, fold in enumerate(folds):
            facts, held_out = split.fold(number)
            if len(held_out):
                yield Ranker(self._assemble(fold.weights, facts, side), self.cluster.device), held_out

    def complete(self, learned: Learned, split: Split) -> tuple[TrainedModel, dict[str, Any]]:
        """The model to serve, and what its summary says of it."""
        graph, settings, device = self.graph, self.settings, self.cluster.device
        self.log.say("Mining rules and fitting the second stage")
        use_words = "text" in settings.modalities
        side = side_evidence(graph.entities, len(graph.relations), self.modalities, use_words, device)
        model = self._assemble(learned.first.weights, split.fit, side)
        held_out, folds = union(split.valid, split.implied), self._fold_rankers(learned.folds, split, side)
        stage = fit_second_stage(Ranker(model, device), held_out, folds, split.inverses, settings.rerank, settings.seed)
        self.log.note(*stage.notes)

        def finished(model: TrainedModel) -> Ranker:
            return Ranker(replace(model, reranker=stage.reranker, calibrations=stage.calibrations), device)

        measured = None
        if learned.refit:
            measured = None if split.report_after_refit else _measurements(finished(model), split, graph)
            model = self._assemble(learned.refit.weights, split.final, side)
        ranker = finished(model)
        return replace(ranker.model, entities=model.entities.with_columns(thumbnails(graph))), {
            **(measured or _measurements(ranker, split, graph)),
            "settings": settings.model_dump() | asdict(learned.recipe),
            "epochs": learned.first.history,
            "gates": gates_by_relation(model, ranker.embedder),
            "curvatures": curvatures(model),
        }
