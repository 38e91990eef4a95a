"""The model that an update's plan leads to."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from mckgc.model.bundle.contents import TrainedModel
from mckgc.model.system.hardware import choose_device, repeatable
from mckgc.training.assembly import Assembler
from mckgc.training.data.inverse_relations import inverse_pairs, missing_twins
from mckgc.training.embedding.growth import grow
from mckgc.training.embedding.hyperparameters import choose_hyperparameters
from mckgc.training.embedding.loop import for_bundle
from mckgc.training.embedding.step import Learner, Weights
from mckgc.training.log import Log
from mckgc.training.mining.links import side_evidence
from mckgc.training.processes import Processes
from mckgc.training.settings import TrainSettings
from mckgc.training.summary import Summary
from mckgc.training.updating.learning import learn_changes
from mckgc.training.updating.plan import Plan
from mckgc.training.updating.side_data import updated_features, updated_links

# Work on the whole graph waits until this share of its facts has changed since it was last done.
SETTLED_UNTIL = 0.02
MINED_UNTIL = 0.1


class Due(NamedTuple):
    """The work on the whole graph that an update has to do."""

    settling: bool
    mining: bool
    """Of rules, text matchers and similarity links."""
    kernel_ridge: bool

    @classmethod
    def of(cls, old: TrainedModel, summary: Summary, plan: Plan) -> "Due":
        return cls(
            summary.changed_since_settling > SETTLED_UNTIL * len(plan.triples),
            summary.changed_since_mining > MINED_UNTIL * len(plan.triples),
            bool(old.stage.reranker and old.mined.kernel_ridge.code.size),
        )


def _same_relations(plan: Plan) -> bool:
    had, has = (np.unique(triples[:, 1]) for triples in (plan.model.triples, plan.triples))
    return not plan.changes.relations_added and np.array_equal(had, has)


def rebuild(plan: Plan, settings: TrainSettings, due: Due, log: Log) -> TrainedModel:
    """The shared layers, the re-ranker and the calibration are carried over."""
    model, entities, relations, triples = plan.model, plan.entities, len(plan.relations), plan.triples
    device = choose_device(settings.device)
    modalities = updated_features(model, plan.graph, entities, device, log)

    old = Weights(model.network, torch.from_numpy(model.structure).float(), torch.from_numpy(model.squared_gradients))
    weights = grow(old, len(entities), np.arange(len(model.relations)), relations)
    if len(plan.new) or len(plan.lost):
        hyper = choose_hyperparameters(settings, triples, len(entities))
        ignored = missing_twins(triples, inverse_pairs(triples))
        learner = Learner(weights, modalities, triples, hyper, Processes(device), ignored, shared_layers=False)
        with repeatable(device):
            weights = learn_changes(learner, triples, plan.new, plan.lost, due.settling, log)

    use_words = "text" in settings.modalities
    if due.mining:
        side = side_evidence(entities, relations, modalities, use_words, device)
    else:
        side = updated_links(model, entities, relations, modalities, use_words, device)
    earlier = model.mined if _same_relations(plan) and not due.mining else None
    assembler = replace(Assembler.like(model, settings.seed, device), with_ridge=due.kernel_ridge)
    assembler = replace(assembler, entities=entities, relations=plan.relations, modalities=modalities, side=side)
    return replace(
        assembler.model(for_bundle(weights), triples, earlier),
        stage=model.stage.with_relations(relations),
        inductive=model.inductive and model.inductive.with_relations(relations),
        relation_calibrations=model.relation_calibrations,
        calibrated_by_kind=model.calibrated_by_kind,
    )
