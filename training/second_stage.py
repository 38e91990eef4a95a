"""All that is fitted on held-out facts once the embeddings are learned: the re-ranker and the probabilities."""

from typing import NamedTuple

from mckgc.model.calibration import Calibrations, uncalibrated
from mckgc.model.ranking import Ranker
from mckgc.model.relation_ranking import embedding_mix
from mckgc.model.reranker import Reranker
from mckgc.model.rows import Rows
from mckgc.training.calibrating import calibrate_embedding, calibrate_relations, calibrate_reranked
from mckgc.training.reranking import FEWEST_GROUPS, collect_groups, fit_reranker

# More held-out facts than this add time and memory, and next to no accuracy.
MOST_FACTS = 10_000
LEAST_GAIN = 0.002


class SecondStage(NamedTuple):
    reranker: Reranker | None
    calibrations: Calibrations
    notes: list[str]


def unfitted() -> Calibrations:
    return Calibrations(uncalibrated(), uncalibrated(), uncalibrated(), uncalibrated(), embedding_mix())


def fit_second_stage(ranker: Ranker, held_out: Rows, rerank: bool, seed: int) -> SecondStage:
    """`ranker`'s model must not have learned `held_out`."""
    if not len(held_out):
        note = "No facts could be held out: there is no second stage, and probabilities are rough guesses."
        return SecondStage(None, unfitted(), [note])
    held_out = held_out[:: -(-len(held_out) // MOST_FACTS)]
    calibrations = Calibrations(
        calibrate_embedding(ranker, held_out), uncalibrated(), *calibrate_relations(ranker, held_out)
    )
    if not rerank:
        return SecondStage(None, calibrations, [])
    groups = collect_groups(ranker, held_out)
    if len(groups.questions) < FEWEST_GROUPS:
        note = (
            f"The second stage is left out: {len(groups.questions)} held-out queries are too few to fit it."
        )
        return SecondStage(None, calibrations, [note])
    reranker, scores, gain = fit_reranker(groups, len(ranker.model.relations), seed, ranker.embedder.device)
    change = f"it changes MRR on held-out queries by {100 * gain:+.1f} points"
    if gain < LEAST_GAIN:
        return SecondStage(None, calibrations, [f"The second stage is left out: {change}."])
    calibrations = calibrations._replace(reranked=calibrate_reranked(ranker, groups, scores))
    return SecondStage(reranker, calibrations, [f"The second stage is on: {change}."])
