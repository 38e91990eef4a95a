"""The fits of one training run, and the model that they add up to."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mckgc.model.bundle.contents import TrainedModel
from mckgc.model.encoders.modality import Modality, ModalityName
from mckgc.model.graph.rows import Rows
from mckgc.model.ranking.pipeline import Ranker
from mckgc.model.system.hardware import with_room_for
from mckgc.model.system.scratch import joined, pieces
from mckgc.training.assembly import Assembler
from mckgc.training.data.graph import Graph
from mckgc.training.data.inverse_relations import missing_twins
from mckgc.training.data.splits import Split, emphasis
from mckgc.training.data.triple_sets import NO_FACTS, union, without
from mckgc.training.embedding.checkpoints import Checkpoints
from mckgc.training.embedding.growth import grow
from mckgc.training.embedding.hyperparameters import Hyperparameters, choose_hyperparameters, for_folds
from mckgc.training.embedding.loop import Fitted, fit
from mckgc.training.embedding.step import Learner, initial_weights
from mckgc.training.encoding.encode import thumbnails
from mckgc.training.evaluation import measure
from mckgc.training.log import Log
from mckgc.training.mining.kernel_ridge import is_worth_a_ridge
from mckgc.training.mining.links import side_evidence
from mckgc.training.processes import Processes
from mckgc.training.reliability import measure_calibration, measure_conditional_calibration
from mckgc.training.report.gates import curvatures, gates_by_relation
from mckgc.training.scoring.descriptions import Unseen
from mckgc.training.scoring.fit import HeldOut, fit_second_stage
from mckgc.training.scoring.inductive import fit_inductive
from mckgc.training.scoring.reranker import FEWEST_GROUPS
from mckgc.training.settings import TrainSettings

# On a larger graph, the model without some entities would cost more than new entities are likely to be worth.
MOST_INDUCTIVE_FACTS = 500_000
# Facts of the relations that the user wants predicted are repeated, to make up this share of an epoch.
TARGET_SHARE = 0.04
# A GPU that fits the second stage holds the entities' rows about this many times, counted in float16.
SECOND_STAGE_COPIES = 6


class Learned(NamedTuple):
    hyper: Hyperparameters
    first: Fitted
    refit: Fitted | None
    folds: list[Fitted]
    inductive: tuple[Fitted, Unseen] | None
    """A model that has never seen some entities."""


def _renumbered(facts: Rows, relations: Rows) -> Rows:
    """The facts of these sorted relations, each numbered by its place among them."""

    def renumbered(piece: slice) -> Rows:
        kept: Rows = facts[piece][np.isin(facts[piece, 1], relations)]
        kept[:, 1] = relations.searchsorted(kept[:, 1])
        return kept

    return joined(map(renumbered, pieces(len(facts))))


def _measurements(ranker: Ranker, split: Split, graph: Graph) -> dict[str, Any]:
    if not len(split.report):
        return dict.fromkeys(("measured_on", "evaluation", "embedding_evaluation", "calibration"))
    true_facts = union(graph.train, graph.valid, graph.test)
    report = split.targeted(split.report)
    embedding = measure(ranker, report, true_facts, False)
    served = measure(ranker, report, true_facts, True) if ranker.model.stage.reranker else embedding
    measured_on = split.measured_on
    if len(others := without(split.report, report)):
        measured_on += f", for {', '.join(each.label for each in served.by_relation)} alone"
        served.by_relation = served.by_relation + measure(ranker, others, true_facts, True).by_relation
    calibration = measure_calibration(ranker, split.report, split.valid, True)
    return {
        "measured_on": measured_on,
        "evaluation": served.model_copy(update={"calibration": calibration}),
        "embedding_evaluation": embedding,
        "calibration": measure_conditional_calibration(ranker, split.report),
    }


@dataclass(frozen=True)
class Run:
    entities: int
    relations: int
    modalities: dict[ModalityName, Modality]
    """Only the first process has them."""
    settings: TrainSettings
    processes: Processes
    checkpoints: Checkpoints
    log: Log

    def _learn(self, hyper: Hyperparameters, facts: Rows, valid: Rows, stage: str, split: Split) -> Fitted:
        """Relations without a fact get their rows afterwards, so one that only the test file names changes nothing."""
        used = np.unique(facts[:, 1])
        targets = np.flatnonzero(np.isin(used, split.targets)).astype(np.int32)
        given = facts, split.targeted(valid), missing_twins(facts, split.inverses)
        facts, valid, ignored = (_renumbered(rows, used) for rows in given)
        start = initial_weights(hyper, self.entities, len(used), self.modalities, self.processes)
        learner = Learner(start, self.modalities, facts, hyper, self.processes, ignored)
        if len(targets):
            facts = facts.repeat(emphasis(facts[:, 1], targets, TARGET_SHARE).round().astype(np.intp), 0)
        fitted = fit(learner, facts, valid, stage, self.checkpoints, self.log.progress)
        return fitted._replace(weights=grow(fitted.weights, len(fitted.weights.structure), used, self.relations))

    def learn_embeddings(self, split: Split) -> Learned:
        """The part that all the processes share."""
        hyper = choose_hyperparameters(self.settings, split.fit, self.entities, len(split.valid))
        learn = partial(self._learn, split=split)
        first, refit = learn(hyper, split.fit, split.valid, "Training"), None
        if len(split.final) > len(split.fit):
            refit = learn(replace(hyper, epochs=first.best_epoch), split.final, NO_FACTS, "Refitting")
        count = hyper.folds if self.settings.rerank and 2 * len(split.valid) >= FEWEST_GROUPS else 0
        cheaper = for_folds(hyper, first.best_epoch)
        folds = [learn(cheaper, split.fold(n)[0], NO_FACTS, f"Small fold {n + 1}") for n in range(count)]
        inductive, facts = None, union(split.fit, split.valid)
        wanted = self.settings.rerank and self.settings.folds != 0
        if wanted and len(split.valid) >= FEWEST_GROUPS and len(facts) <= MOST_INDUCTIVE_FACTS:
            unseen = Unseen.drawn(facts, self.entities, hyper.seed)
            blind = replace(self, modalities=unseen.hidden_from(self.modalities))
            if len(seen := facts[unseen.ends(facts) == 0]):
                inductive = blind._learn(cheaper, seen, NO_FACTS, "Small fold of entities", split), unseen
        return Learned(hyper, first, refit, folds, inductive)

    def _fit_stages(self, learned: Learned, split: Split, assembler: Assembler) -> Ranker:
        """The first model, with everything that is fitted on held-out facts."""

        def held_out(fitted: Fitted, facts: Rows, unlearned: Rows) -> HeldOut:
            return HeldOut(Ranker(assembler.model(fitted.weights, facts), assembler.device), unlearned)

        real = held_out(learned.first, split.fit, split.valid)
        folds = [held_out(fold, *parts) for n, fold in enumerate(learned.folds) if len((parts := split.fold(n))[1])]
        fit_second_stage(real, folds, split, self.settings.rerank, assembler.seed, self.log)
        del folds
        if learned.inductive:
            (fitted, unseen), facts = learned.inductive, union(split.fit, split.valid)
            inductive = fit_inductive(assembler, fitted.weights, facts, unseen, split.inverses, self.log)
            real.ranker.use(replace(real.ranker.model, inductive=inductive))
        return real.ranker

    def complete(self, graph: Graph, learned: Learned, split: Split) -> tuple[TrainedModel, dict[str, Any]]:
        """The model to serve, and what its summary says of it."""
        settings = self.settings
        tables = learned.first.weights.structure.numpy(), *(each.vectors for each in self.modalities.values())
        device = with_room_for(self.processes.device, SECOND_STAGE_COPIES * sum(each.nbytes for each in tables))
        self.log.say("Mining rules and fitting the second stage")
        use_words = "text" in settings.modalities
        side = side_evidence(graph.entities, len(graph.relations), self.modalities, use_words, device)
        entities = graph.entities.drop("images").with_columns(thumbnails(graph))
        needs = settings.rerank and is_worth_a_ridge(split.fit, len(entities)), settings.rerank
        assembler = Assembler(
            entities, graph.relations, self.modalities, side, settings.missing_share, settings.seed, device, *needs
        )
        ranker, measured = self._fit_stages(learned, split, assembler), None
        if learned.refit:
            measured = None if split.report_after_refit else _measurements(ranker, split, graph)
            fitted = {name: getattr(ranker.model, name) for name in ("stage", "inductive", "relation_calibrations")}
            del ranker
            ranker = Ranker(replace(assembler.model(learned.refit.weights, split.final), **fitted), device)
        model = ranker.model
        return model, {
            **(measured or _measurements(ranker, split, graph)),
            "settings": settings.model_dump() | asdict(learned.hyper),
            "epochs": learned.first.history,
            "gates": gates_by_relation(model, ranker.embedder),
            "curvatures": curvatures(model),
        }
