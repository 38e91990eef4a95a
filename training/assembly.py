"""Learned weights and their graph, put together as a model."""

from dataclasses import dataclass
from typing import Self

import polars as pl
import torch

from mckgc.model.bundle.contents import TrainedModel
from mckgc.model.encoders.modality import Modality, ModalityName
from mckgc.model.evidence.arrays import Mined, properties_of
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
from mckgc.training.mining.text_match import learn_text_matchers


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
    with_text_matchers: bool

    @classmethod
    def like(cls, model: TrainedModel, seed: int, device: torch.device) -> Self:
        """For other models that are to use this one's second stage."""
        mined = model.mined
        graph = model.entities, model.relations, model.modalities, SideEvidence(mined.links, mined.lexicon, mined.words)
        needs = mined.kernel_ridge.code.size > 0, len(mined.text_matchers.relations) > 0
        return cls(*graph, model.missing_share, seed, device, *needs)

    def model(self, weights: Weights, facts: Rows, earlier: Mined | None = None) -> TrainedModel:
        """A model without a second stage. It takes its rules and text matchers from `earlier`, if that is given."""
        entities, relations = len(self.entities), len(self.relations)
        if earlier:
            rules, matchers = earlier.rules, earlier.text_matchers
        else:
            rules = mine_rules(build_adjacency(joined([facts, self.side.links]), entities), facts, relations, self.seed)
            texts = self.modalities.get("text") if self.with_text_matchers else None
            matchers = learn_text_matchers(facts, texts, self.seed)
        edges = build_adjacency(facts, entities)
        structure = weights.structure.to(self.device)
        embeddings = Embedder(weights.network, structure, self.modalities, degrees(facts, entities)).candidates()
        profile = profile_relations(edges, facts, relations)
        ridge = kernel_ridge(edges) if self.with_ridge else no_ridge(entities)
        properties = properties_of(self.entities, self.modalities)
        comparisons = mine_comparisons(edges, facts, relations, properties, self.seed)
        by_relation = comparisons, count_type_lifts(facts, properties.type), matchers
        return TrainedModel(
            entities=self.entities,
            relations=self.relations,
            triples=facts,
            removed=NO_FACTS,
            modalities=self.modalities,
            network=weights.network,
            structure=weights.structure.numpy(),
            squared_gradients=weights.squared_gradients.numpy(),
            mined=Mined(*self.side, rules, profile, propagated(edges, embeddings), ridge, *by_relation),
            stage=Stage(None, uncalibrated(), uncalibrated()),
            inductive=None,
            relation_calibrations=RelationCalibrations(uncalibrated(), uncalibrated(), embedding_mix()),
            missing_share=self.missing_share,
        )
