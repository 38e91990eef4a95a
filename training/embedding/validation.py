"""The filtered MRR of a fixed sample of validation queries, by the embedding score."""

import copy
from collections.abc import Callable

import numpy as np
import torch

from mckgc.model.graph.adjacency import answers, build_adjacency
from mckgc.model.graph.rows import Floats, Rows, both_directions
from mckgc.model.index.choice import exact_index
from mckgc.model.index.quantization import quantise
from mckgc.model.index.search import Embedded, Index, places_among
from mckgc.model.network.mckgc import Inputs
from mckgc.model.system.scratch import pieces
from mckgc.training.embedding.shards import fetch
from mckgc.training.embedding.step import Learner, Weights

VALIDATED_QUERIES = 6_000
VALIDATED_SCORES = 200_000_000
RIVALS_AT_ONCE = 32_768


def validator(learner: Learner, fit: Rows, valid: Rows) -> Callable[[Weights], float]:
    """Each process counts the rivals among its own rows.

    Ignored triples are filtered too: their order among themselves is chance, which would stop a run at random.
    """
    entities, own, processes = learner.entities, learner.own, learner.processes
    count = int(np.clip(VALIDATED_SCORES // entities, 1000, VALIDATED_QUERIES))
    asked = np.random.default_rng(0).permutation(both_directions(valid))[:count]
    subjects, relations, targets = asked.T
    is_asked = np.bincount(subjects, minlength=entities) > 0
    true_facts = build_adjacency(np.concatenate([fit[is_asked[fit[:, 0]] | is_asked[fit[:, 2]]], valid]), entities)
    hidden = [
        np.union1d(answers(true_facts, *query), answers(learner.ignored, *query))
        for query in zip(subjects.tolist(), relations.tolist(), strict=True)
    ]
    ends, unmasked = np.union1d(subjects, targets), [None] * len(hidden)

    def index(table: Floats) -> Index:
        return exact_index(table, quantise(table), processes.device)

    @torch.no_grad()
    def mrr(weights: Weights) -> float:
        embedder, network = copy.copy(learner.embedder), weights.network
        embedder.network, embedder.structure = network, weights.structure
        tables, present = fetch(embedder, own, ends, processes)
        of_subjects, of_targets = (
            Inputs([table[rows] for table in tables], present[:, rows])
            for rows in embedder.rows(ends.searchsorted(asked[:, ::2].T))
        )
        vectors = network.queries(of_subjects, embedder.rows(relations)).float().cpu().numpy()
        wanted, places = Embedded(targets, network.candidates(of_targets).float().cpu().numpy()), np.zeros(len(hidden))
        for piece in pieces(len(weights.structure), RIVALS_AT_ONCE):
            rivals = Embedded(own.start + np.arange(piece.start, piece.stop), embedder.candidates(piece))
            places += places_among(index, rivals, vectors, wanted, hidden, unmasked)
        return float(np.mean(1 / (1 + sum(processes.from_each(places)))))

    return mrr
