"""All that is fitted on held-out facts once the embeddings are learned: the re-ranker and the probabilities."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mckgc.model.graph.rows import Doubles, Rows
from mckgc.model.index.search import NO_ROWS
from mckgc.model.ranking.pipeline import Ranker
from mckgc.model.scoring.calibration import uncalibrated
from mckgc.model.scoring.stage import Stage
from mckgc.training.data.inverse_relations import missing_twins
from mckgc.training.data.splits import Split
from mckgc.training.data.triple_sets import union, without
from mckgc.training.examples import Example, all_kinds, answered
from mckgc.training.log import Log
from mckgc.training.scoring.calibration import calibrate_embedding, calibrate_relations, calibrate_reranked
from mckgc.training.scoring.classifier import Source, fit_classifier
from mckgc.training.scoring.reranker import FEWEST_GROUPS, Groups, collect_groups, fit_reranker, gain

# Bounds the memory of one model's shortlists, at about 20 kB each.
MOST_QUERIES = 32_000
# The questions with an answer that the classifiers take from all models together, and as many without.
CLASSIFIER_QUERIES = 15_000
# A model with few held-out facts gives no more questions than those have, or than this.
FEWEST_QUERIES = 1_000
LEAST_GAIN = 0.002


class HeldOut(NamedTuple):
    """A model, and true facts that it has not learned."""

    ranker: Ranker
    facts: Rows


def fit_ranking(
    sources: Sequence[tuple[Ranker, Sequence[Example]]],
    inverses: Rows,
    rerank: bool,
    seed: int,
    targets: Rows = NO_ROWS,
) -> tuple[Stage, str]:
    """A stage without its classifiers, and what became of its re-ranker.

    The first source is the real model, which alone calibrates and decides. The others hold out more of the graph, so
    their queries have more answers, and their embeddings are weaker.
    """
    ranker, examples = sources[0]
    stage = Stage(None, calibrate_embedding(ranker, examples), uncalibrated())
    if not rerank:
        return stage, "is turned off"
    if len(examples) < FEWEST_GROUPS:
        return stage, f"is left out: {len(examples)} held-out queries are too few to fit it"
    pooled = collect_groups(sources, inverses)
    own = Groups._make(each[: len(examples)] for each in pooled)
    reranker, scores = fit_reranker(pooled, len(ranker.model.relations), seed, ranker.embedder.device, targets)
    points = gain(own, scores := scores[: len(examples)], targets)
    if points < LEAST_GAIN or not np.isfinite(scores).all():
        return stage, f"is left out: it changes MRR on the validation queries by {100 * points:+.1f} points"
    calibration = calibrate_reranked(ranker, examples, own, scores)
    # The gain to report is the one on the test facts, and a second figure would seem to contradict it.
    return stage._replace(reranker=reranker, reranked_calibration=calibration), "is on: it raises the validation MRR"


def with_classifiers(stage: Stage, sources: Sequence[Source], seed: int) -> Stage:
    """The sources' rankers must be using `stage`."""
    reranked = fit_classifier(sources, True, seed) if stage.reranker else None
    return stage._replace(embedding_classifier=fit_classifier(sources, False, seed), reranked_classifier=reranked)


def _held_out_odds(source: HeldOut, split: Split) -> Doubles:
    """Facts are held out at one rate, but for the target relations, and those that may lose twins in pairs or alone."""
    model = source.ranker.model
    untold = without(source.facts, missing_twins(model.triples, split.inverses))
    held, kept = (np.bincount(each[:, 1], minlength=len(model.relations)) for each in (untold, model.triples))
    own = ((held + 1) / (kept + 1)).repeat(2)
    usual = [max(1, int((~np.isin(each[:, 1], split.targets)).sum())) for each in (source.facts, model.triples)]
    is_usual = (source.ranker.truth.counts.twin_role < 0) & ~np.isin(np.arange(len(own)) // 2, split.targets)
    return np.where(is_usual, usual[0] / usual[1], own)


def fit_second_stage(real: HeldOut, folds: Sequence[HeldOut], split: Split, rerank: bool, seed: int, log: Log) -> None:
    """Leaves `real.ranker` using the fitted stage."""
    if not len(real.facts):
        log.note("No facts could be held out: there is no second stage, and probabilities are rough guesses.")
        return
    ranker, facts = real.ranker, union(real.facts, split.implied)
    queries = [(each.ranker, answered(*each, MOST_QUERIES)) for each in (HeldOut(ranker, facts), *folds)]
    stage, outcome = fit_ranking(queries, split.inverses, rerank, seed, split.targets)
    if rerank:
        log.note(f"The second stage {outcome}.")
    sources, rng = [], np.random.default_rng(seed)
    for each in (real, *folds):
        each.ranker.use(replace(each.ranker.model, stage=stage))
        most = min(CLASSIFIER_QUERIES // (1 + len(folds)), max(2 * len(each.facts), FEWEST_QUERIES))
        examples = all_kinds(*each, most, rng)
        sources.append(Source(each.ranker, examples, _held_out_odds(each, split)))
    stage = with_classifiers(stage, sources, seed)
    ranker.use(replace(ranker.model, stage=stage, relation_calibrations=calibrate_relations(ranker, facts)))
