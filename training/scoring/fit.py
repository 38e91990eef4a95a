"""All that is fitted on held-out facts once the embeddings are learned: the re-ranker and the probabilities."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mckgc.model.graph.rows import Rows
from mckgc.model.ranking.pipeline import Ranker
from mckgc.model.ranking.relations import embedding_mix
from mckgc.model.scoring.calibration import Calibrations, uncalibrated
from mckgc.model.scoring.reranker import Reranker
from mckgc.training.scoring.calibration import calibrate_embedding, calibrate_relations, calibrate_reranked
from mckgc.training.scoring.reranker import FEWEST_GROUPS, Groups, collect_groups, fit_reranker

# Bounds the memory of one model's shortlists, at about 20 kB for each of a fact's two queries.
MOST_FACTS = 16_000
LEAST_GAIN = 0.002


class SecondStage(NamedTuple):
    reranker: Reranker | None
    calibrations: Calibrations
    notes: list[str]


def unfitted() -> Calibrations:
    return Calibrations(uncalibrated(), uncalibrated(), uncalibrated(), uncalibrated(), embedding_mix())


def _thinned(facts: Rows) -> Rows:
    return facts[:: -(-len(facts) // MOST_FACTS)]


def fit_second_stage(
    ranker: Ranker, held_out: Rows, folds: Iterable[tuple[Ranker, Rows]], inverses: Rows, rerank: bool, seed: int
) -> SecondStage:
    """`ranker`'s model must not have learned `held_out`, nor a fold's model the facts beside it."""
    if not len(held_out):
        note = "No facts could be held out: there is no second stage, and probabilities are rough guesses."
        return SecondStage(None, unfitted(), [note])
    held_out = _thinned(held_out)
    calibrations = Calibrations(
        calibrate_embedding(ranker, held_out), uncalibrated(), *calibrate_relations(ranker, held_out)
    )
    if not rerank:
        return SecondStage(None, calibrations, [])
    groups = collect_groups(ranker, held_out, inverses)
    if len(groups.subjects) < FEWEST_GROUPS:
        note = f"The second stage is left out: {len(groups.subjects)} held-out queries are too few to fit it."
        return SecondStage(None, calibrations, [note])
    more = (collect_groups(other, _thinned(facts), inverses) for other, facts in folds)
    pooled = Groups(*map(np.concatenate, zip(groups, *more, strict=True)))
    reranker, scores, gain = fit_reranker(pooled, len(ranker.model.relations), seed, ranker.embedder.device)
    change = f"it changes MRR on held-out queries by {100 * gain:+.1f} points"
    if gain < LEAST_GAIN or not np.isfinite(scores).all():
        return SecondStage(None, calibrations, [f"The second stage is left out: {change}."])
    # The folds hold out more of the graph, so their queries have more answers, which would inflate probabilities.
    calibrations = calibrations._replace(reranked=calibrate_reranked(ranker, groups, scores[: len(groups.subjects)]))
    return SecondStage(reranker, calibrations, [f"The second stage is on: {change}."])
