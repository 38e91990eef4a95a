"""What a model that never saw a fact makes of it, asked from each of its ends."""

from collections.abc import Iterator
from functools import partial
from itertools import batched
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from mckgc.model.bundle.contents import TrainedModel
from mckgc.model.evidence.features.gather import COLUMNS
from mckgc.model.graph.adjacency import Adjacency, answers, build_adjacency
from mckgc.model.graph.rows import Floats, Rows, are_in, both_directions, degrees
from mckgc.model.index.quantization import inner_products
from mckgc.model.index.search import Hits
from mckgc.model.ranking.candidate_order import Calibrated
from mckgc.model.ranking.pipeline import Ranker
from mckgc.model.ranking.questions import Question
from mckgc.model.scoring.calibration import probabilities
from mckgc.model.system.compiled import kernel
from mckgc.training.curation.folds import FOLDS
from mckgc.training.embedding.batches import query_keys
from mckgc.training.threads import in_threads

DEPTH = 10
QUERIES_AT_ONCE = 128
RANK_FEATURES = ("score", "fits", "log_share", "log_rank", "rival_score", "lead")
_RANK_FEATURES, _SCORE = len(RANK_FEATURES), COLUMNS.index("score")


class FactFeatures(NamedTuple):
    """For each fact, as the answer of its tail query and then of its head query."""

    features: NDArray[np.float16]
    """(facts, 2, `RANK_FEATURES` and `COLUMNS`)"""
    rivals: Rows
    """(facts, 2): the best answer that the graph lacks, or -1."""
    chances: Floats
    """(facts, 2): that the rival is right, if the query lacks an answer."""


NO_FEATURES = FactFeatures(
    np.empty((0, 2, _RANK_FEATURES + len(COLUMNS)), np.float16),
    np.empty((0, 2), np.int32),
    np.empty((0, 2), np.float32),
)


@kernel()
def _rank_features(
    rows: Rows, scores: Floats, columns: Floats, fits: NDArray[np.bool_], stored: NDArray[np.bool_], claims: Rows
) -> tuple[Floats, NDArray[np.int64]]:
    """The features of each claimed answer, and its rival's place on the shortlist.

    A claim is an answer and the stored one that it displaces. No other stored answer is a rival.
    """
    out, rivals = np.zeros((len(claims), _RANK_FEATURES + columns.shape[1]), np.float32), np.full(len(claims), -1)
    for at in range(len(claims)):
        own, rival, ahead, mass = int(np.argmax(rows == claims[at, 0])), -1, 0, 1.0
        for place in range(len(rows)):
            if place != own and fits[place] and (not stored[place] or rows[place] == claims[at, 1]):
                ahead += scores[place] > scores[own]
                mass += np.exp(min(float(scores[place] - scores[own]), 50.0))
                rival = place if rival < 0 or scores[place] > scores[rival] else rival
        out[at, 0], out[at, 1], out[at, 2], out[at, 3] = scores[own], fits[own], -np.log(mass), np.log1p(ahead)
        rivals[at] = rival
        for column in range(columns.shape[1]):
            out[at, _RANK_FEATURES + column] = columns[own, column]
        if rival >= 0:
            out[at, 4], out[at, 5] = scores[rival], scores[own] - scores[rival]
    return out, rivals


class HeldOutRanker(Ranker):
    """A ranker whose shortlists always hold the answers in question, however low they score."""

    def __init__(self, fold: TrainedModel, stored: Adjacency, device: torch.device) -> None:
        super().__init__(fold, device, "exact")
        self.bound_searches(len(stored.targets) // FOLDS)
        self.depth, self.every_feature, self._stored = DEPTH, True, stored

    def use_edges(self, facts: Rows) -> None:
        """The evidence follows these facts from now on, while the embeddings and the rules stay."""
        entities = len(self.embeddings)
        edges = build_adjacency(np.concatenate([facts, self.model.mined.links]), entities)
        degree = degrees(facts, entities)
        arrays = self.arrays._replace(edges=edges, degree=degree)
        rarity = self.evidence.degree_rarity.take(np.arange(degree.max() + 1), 0, mode="clip")
        self.use_evidence(self.evidence._replace(entities=arrays, degree_rarity=rarity))

    def features_of(self, facts: Rows, displaced: Rows) -> FactFeatures:
        """`displaced` has the stored fact that each stands in for, which counts as one that the graph lacks."""
        asked, instead = both_directions(facts), both_directions(displaced)
        claims = np.stack([asked[:, 2], np.where(asked[:, 0] == instead[:, 0], instead[:, 2], -1)], 1)
        order = np.argsort(keys := query_keys(asked), kind="stable")
        queries = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
        described = in_threads(partial(self._of_batch, asked, claims), batched(queries, QUERIES_AT_ONCE))
        by_fact = np.argsort(order).reshape(2, -1).T
        return FactFeatures(*(np.concatenate(each)[by_fact] for each in zip(*described, strict=True)))

    def _of_batch(self, asked: Rows, claims: Rows, queries: tuple[NDArray[np.intp], ...]) -> FactFeatures:
        described = self._of_each(asked[[own[0] for own in queries]], [claims[own] for own in queries])
        features, rivals, chances = map(np.concatenate, zip(*described, strict=True))
        return FactFeatures(features.astype(np.float16), rivals, chances.astype(np.float32))

    def _of_each(self, asked: Rows, claims: list[Rows]) -> Iterator[tuple[NDArray[np.generic], ...]]:
        stage, scorer = self._of_graph
        weights = stage.reranked_calibration if scorer else stage.embedding_calibration
        questions = [Question(self.subject(row), relation, True) for row, relation, _ in asked.tolist()]
        for found, own in zip(self._first_stage(questions, [True] * len(questions)), claims, strict=True):
            question, (subject, relation, _) = found.question, found.question
            rows = np.union1d(found.hits.rows, own[:, 0])
            scores = inner_products(self.embeddings, rows, found.vector)
            order = np.argsort(-scores, kind="stable")
            rows, columns = self._gather(found._replace(hits=Hits(rows[order], scores[order])))
            scores = scorer(columns, np.full(len(rows), relation, np.int32)) if scorer else columns[:, _SCORE].copy()
            fits, stored = self.truth.fits(question, rows), are_in(rows, answers(self._stored, subject.row, relation))
            features, rivals = _rank_features(rows, scores, columns, fits, stored, own)
            calibrated = Calibrated(weights, *self.describe(question, len(found.known), -np.sort(-scores[fits])))
            yield features, np.where(rivals < 0, -1, rows[rivals]), probabilities(calibrated(scores[rivals]))
