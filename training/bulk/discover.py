"""The likeliest missing facts of a whole graph."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from tqdm import tqdm

from mckgc.model.ranking.pipeline import Ranker
from mckgc.model.ranking.questions import Question, Selection
from mckgc.model.schema.requests import Options, validate
from mckgc.training.bulk.review import Review, Source, check_limits, loaded, sentences, text_columns, write_for_review
from mckgc.training.data.triple_sets import SLOTS
from mckgc.training.processes import ALONE, Processes
from mckgc.training.threads import in_threads

MIN_CHANCE = 0.01
"""A query that is less likely than this to lack an answer is not asked."""
QUERIES_AT_ONCE = 256
NO_EVIDENCE = "No chain of facts or text leads to it. It rests on what similar entities have."

_ROWS = dict.fromkeys(SLOTS, pl.Int64) | {"probability": pl.Float64}


def discover(
    predictor: Source,
    out: str | Path,
    *,
    top: int = 10_000,
    k: int = 10,
    min_probability: float = 0.0,
    relations: Sequence[str] | None = None,
    explain: bool = False,
    progress: bool = True,
    processes: Processes = ALONE,
) -> int:
    """Writes the `top` facts, likeliest first, from the `k` best answers of each query. Returns how many."""
    validate(Options, {"k": k})
    check_limits(top, "min_probability", min_probability)
    predictor = loaded(predictor)
    vocabulary = predictor.vocabulary
    relation_rows = (
        range(len(vocabulary.relations.ids))
        if relations is None
        else sorted(map(vocabulary.relations.row, {*relations}))
    )
    queries = sum(len(batch.subjects) for batch in processes.own_batches(_batches(predictor.ranker, relation_rows)))

    def find() -> pl.DataFrame:
        best, ranker = _Best(top, min_probability), copy.copy(predictor.ranker)
        if ranker.index_choice == "auto":
            ranker.bound_searches(sum(processes.from_each(queries)))
        with tqdm(total=queries, desc="discover", unit=" queries", disable=not progress) as bar:
            for asked, facts in in_threads(
                partial(_proposals, ranker, k), processes.own_batches(_batches(ranker, relation_rows))
            ):
                best.add(facts)
                bar.update(asked)
        for facts in processes.from_each(best.facts())[1:]:
            best.add(facts)
        review, facts = Review(predictor), best.facts()
        return review.named(facts).with_columns(
            _reasons(review, facts, progress) if explain and processes.is_first else []
        )

    return write_for_review(find, out, processes)


def _reasons(review: Review, facts: pl.DataFrame, progress: bool) -> list[pl.Series]:
    rows = facts.select(SLOTS).rows()
    explained = tqdm(rows, desc="explain", unit=" facts", disable=not progress)
    evidence = [sentences(review.evidence(*fact)) or NO_EVIDENCE for fact in explained]
    return text_columns(evidence=evidence, known_tails=[review.known_tails(*fact[:2]) for fact in rows])


class _Batch(NamedTuple):
    """Queries under one directed relation."""

    relation: int
    subjects: NDArray[np.intp]


def _batches(ranker: Ranker, relation_rows: Iterable[int]) -> Iterator[_Batch]:
    for relation in (2 * row + direction for row in relation_rows for direction in (0, 1)):
        worth_asking = np.flatnonzero(ranker.truth.chances_of_gaps(relation) >= MIN_CHANCE)
        for start in range(0, len(worth_asking), QUERIES_AT_ONCE):
            yield _Batch(relation, worth_asking[start : start + QUERIES_AT_ONCE])


def _proposals(ranker: Ranker, k: int, batch: _Batch) -> tuple[int, pl.DataFrame]:
    """The number of queries, and their candidate facts as row numbers."""
    questions = [Question(ranker.subject(row), batch.relation, True) for row in batch.subjects.tolist()]
    answers = ranker.top(questions, [Selection(k)] * len(questions))
    asked = np.repeat(batch.subjects, [len(answer.rows) for answer in answers])
    found, _, probability, _ = map(np.concatenate, zip(*answers, strict=True))
    head, tail = (found, asked) if batch.relation % 2 else (asked, found)
    columns = [head, np.full(len(head), batch.relation // 2), tail, probability]
    return len(questions), pl.DataFrame(dict(zip(_ROWS, columns, strict=True)), schema=_ROWS)


class _Best:
    """The likeliest facts so far, in memory that depends on `top` alone."""

    def __init__(self, top: int, min_probability: float) -> None:
        self._top = top
        self._floor = max(min_probability, float(np.finfo(np.float64).tiny))
        self._facts = pl.DataFrame(schema=_ROWS)

    def add(self, facts: pl.DataFrame) -> None:
        self._facts.extend(facts.filter(pl.col("probability") >= self._floor))
        if len(self._facts) > 3 * self._top:
            self._facts = self.facts()
            if len(self._facts) == self._top:
                self._floor = self._facts["probability"][-1]

    def facts(self) -> pl.DataFrame:
        """A fact that was proposed from both of its ends keeps the higher probability."""
        distinct = self._facts.group_by(SLOTS).agg(pl.col("probability").max())
        return distinct.sort(-pl.col("probability"), *SLOTS).head(self._top)
