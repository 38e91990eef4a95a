"""The stage of new entities, fitted on entities that a model has never seen."""

from dataclasses import replace

import numpy as np
import polars as pl

from mckgc.model.evidence.links import SIMILAR
from mckgc.model.graph.rows import Rows
from mckgc.model.index.search import NO_ROWS
from mckgc.model.ranking.pipeline import Ranker
from mckgc.model.ranking.questions import Question
from mckgc.model.scoring.stage import Stage
from mckgc.training.assembly import Assembler
from mckgc.training.embedding.step import Weights
from mckgc.training.examples import Example
from mckgc.training.log import Log
from mckgc.training.mining.links import word_evidence
from mckgc.training.scoring.classifier import Source
from mckgc.training.scoring.descriptions import Describer, Unseen
from mckgc.training.scoring.fit import fit_ranking, with_classifiers

# For each description, this many of the relations that the entity lacks are asked too.
UNANSWERED = 4


def fit_inductive(
    whole: Assembler, weights: Weights, facts: Rows, unseen: Unseen, inverses: Rows, log: Log
) -> Stage | None:
    """`weights` were learned from `facts` less those of the `unseen` entities."""
    described = whole.entities.select(pl.when(pl.Series(~unseen.mask)).then(pl.col("label", "text")))
    side = word_evidence(described, len(whole.relations), len(whole.side.lexicon.hashes) > 0)
    links = whole.side.links[unseen.ends(whole.side.links) == 0]
    similar = links[np.isin(links[:, 1] - len(whole.relations), list(SIMILAR.values()))]
    side = side._replace(links=np.concatenate([side.links, similar]))
    # A new entity has no row in the kernel ridge's table, so solving for one would tell its stage little.
    assembler = replace(whole, modalities=unseen.hidden_from(whole.modalities), side=side, with_ridge=False)
    model = assembler.model(weights, facts[unseen.ends(facts) == 0])
    # Only a model that has a stage for new entities gives them their longer shortlist, so an unfitted one stands in.
    ranker = Ranker(replace(model, inductive=model.stage), whole.device)
    rng, roles = np.random.default_rng(whole.seed), np.arange(2 * len(whole.relations))
    asked: list[Example] = []
    unanswered: list[Example] = []
    for subject, rest in Describer(ranker, whole, unseen, rng).descriptions(facts):
        for relation in np.unique(rest[:, 0]).tolist():
            asked.append(Example(Question(subject, relation, True), np.sort(rest[rest[:, 0] == relation, 1])))
        others = np.setdiff1d(roles, rest[:, 0])
        # Relations that entities like it have are the ones that would get a confident, wrong answer.
        assert subject.gaps is not None
        interest = np.sqrt(subject.gaps[0, others] + 0.01)
        chances = np.minimum(1, UNANSWERED * interest / interest.sum())
        drawn = rng.random(len(others)) < chances
        for relation, chance in zip(others[drawn].tolist(), chances[drawn].tolist(), strict=True):
            unanswered.append(Example(Question(subject, relation, True), NO_ROWS, 1 / chance))
    stage, outcome = fit_ranking([(ranker, asked)], inverses, True, whole.seed)
    log.note(f"For new entities, the second stage {outcome}.")
    if stage.reranker is None:
        return None
    ranker.use(replace(ranker.model, inductive=stage))
    return with_classifiers(stage, [Source(ranker, asked + unanswered, None)], whole.seed)
