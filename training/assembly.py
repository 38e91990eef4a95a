"""Learned weights and their graph, put together as a model."""

from dataclasses import dataclass

import polars as pl
import torch

from mckgc.model.bundle.contents import TrainedModel
from mckgc.model.encoders.modality import Modality, ModalityName
from mckgc.model.evidence.arrays import Mined, properties_of
from mckgc.model.evidence.rules import Rules
from mckgc.model.evidence.type_fit import count_type_lifts
from mckgc.model.graph.adjacency import build_adjacency
from mckgc.model.graph.rows import Rows, degrees
from mckgc.model.network.embedder import Embedder
from mckgc.model.ranking.relations import embedding_mix
from mckgc.model.scoring.calibration import RelationCalibrations, uncalibrated
from mckgc.model.scoring.stage import Stage
from mckgc.model.system.scratch import joined
from mckgc.training.data.triple_sets import NO_FACTS
from mckgc.training.embedding.step import Weights
from mckgc.training.mining.comparisons import mine_comparisons
from mckgc.training.mining.kernel_ridge import kernel_ridge, no_ridge
from mckgc.training.mining.links import SideEvidence
from mckgc.training.mining.propagation import propagated
from mckgc.training.mining.rules import mine_rules, profile_relations


@dataclass(frozen=True)
class Assembler:
    """Holds what the models of one graph share, whichever of its facts they have learned."""

    entities: pl.DataFrame
    relations: pl.DataFrame
    modalities: dict[ModalityName, Modality]
    side: SideEvidence
    missing_share: float
    seed: int
    device: torch.device
    with_ridge: bool
    """A re-ranker that was fitted with kernel ridge regression relies on it, however the graph changes."""

    def model(self, weights: Weights, facts: Rows, rules: Rules | None = None) -> TrainedModel:
        """A model without a second stage. Its rules are mined unless they are given."""
        entities, relations = len(self.entities), len(self.relations)
        if rules is None:
            rules = mine_rules(build_adjacency(joined([facts, self.side.links]), entities), facts, relations, self.seed)
        edges = build_adjacency(facts, entities)
        structure = weights.structure.to(self.device)
        embeddings = Embedder(weights.network, structure, self.modalities, degrees(facts, entities)).candidates()
        profile = profile_relations(edges, facts, relations)
        ridge = kernel_ridge(edges) if self.with_ridge else no_ridge(entities)
        properties = properties_of(self.entities, self.modalities)
        comparisons = mine_comparisons(edges, facts, relations, properties, self.seed)
        type_lifts = count_type_lifts(facts, properties.type)
        return TrainedModel(
            entities=self.entities,
            relations=self.relations,
            triples=facts,
            removed=NO_FACTS,
            modalities=self.modalities,
            network=weights.network,
            structure=weights.structure.numpy(),
            squared_gradients=weights.squared_gradients.numpy(),
            mined=Mined(*self.side, rules, profile, propagated(edges, embeddings), ridge, comparisons, type_lifts),
            stage=Stage(None, uncalibrated(), uncalibrated()),
            inductive=None,
            relation_calibrations=RelationCalibrations(uncalibrated(), uncalibrated(), embedding_mix()),
            missing_share=self.missing_share,
        )
