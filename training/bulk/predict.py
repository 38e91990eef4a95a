"""Answering a file of queries, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, Unpack

import orjson
import polars as pl
from tqdm import tqdm

from mckgc.model import Predictor
from mckgc.model.errors import DataError, MckgcError
from mckgc.model.schema.requests import (
    HeadQuery,
    NewEntity,
    OptionArguments,
    Options,
    Query,
    TailQuery,
    parse_query,
    validate,
)
from mckgc.training.bulk.output import is_json_lines, open_output, write_tables
from mckgc.training.bulk.query_files import Row, read_queries
from mckgc.training.data.triple_sets import SLOTS
from mckgc.training.threads import in_threads

QUERIES_AT_ONCE = 256

_COLUMNS = {
    "row": pl.Int64,
    "head": pl.String,
    "relation": pl.String,
    "tail": pl.String,
    "predicted": pl.String,
    "rank": pl.Int32,
    "label": pl.String,
    "score": pl.Float64,
    "probability": pl.Float64,
    "known": pl.Boolean,
    "evidence": pl.String,
    "error": pl.String,
}

Record = dict[str, Any]
"""A query's `row` and given slots, with either `model` and `predictions` or `error`."""


@dataclass
class Outcome:
    queries: int = 0
    failed: int = 0
    first_error: str | None = None
    notes: list[str] = field(default_factory=list)

    def count(self, records: Sequence[Record]) -> None:
        failures = [record for record in records if "error" in record]
        self.queries += len(records)
        self.failed += len(failures)
        if failures and self.first_error is None:
            self.first_error = f"row {failures[0]['row']}: {failures[0]['error']['message']}"


def predict_file(
    predictor: Predictor,
    queries: str | Path,
    out: str | Path,
    *,
    progress: bool = True,
    **options: Unpack[OptionArguments],
) -> Outcome:
    """`options` apply to the queries that do not set their own. A bad query gets an error row."""
    validate(Options, options)
    out = Path(out)
    outcome = Outcome()

    def batches() -> Iterator[list[Record]]:
        rows = read_queries(Path(queries), outcome.notes)
        with tqdm(desc="predict", unit=" queries", disable=not progress) as bar:
            asked = iter(lambda: list(islice(rows, QUERIES_AT_ONCE)), [])
            for records in in_threads(lambda batch: _answer(predictor, batch, options), asked):
                outcome.count(records)
                yield records
                bar.update(len(records))
        # A file of nothing but errors is the wrong file, and must not replace an earlier result.
        if not outcome.queries:
            raise DataError(f"{queries} has no queries")
        if outcome.failed == outcome.queries:
            raise DataError(f"no query in {queries} could be answered; {outcome.first_error}")

    if is_json_lines(out):
        with open_output(out) as file:
            for records in batches():
                file.write(b"\n".join(map(orjson.dumps, records)) + b"\n")
    else:
        write_tables(map(_table, batches()), out)
    return outcome


def _answer(predictor: Predictor, batch: Sequence[Row], options: OptionArguments) -> list[Record]:
    parsed = [_parse(fields, options) for _, fields in batch]
    answers = iter(predictor.answer([query for query in parsed if not isinstance(query, MckgcError)]))
    records = []
    for (row, fields), query in zip(batch, parsed, strict=True):
        if isinstance(query, MckgcError):
            given = fields if isinstance(fields, dict) else {}
            slots = {slot: given[slot] for slot in SLOTS if isinstance(given.get(slot), str)}
            records.append({"row": row, **slots, **query.body()})
        else:
            answer = next(answers)
            result = answer.body() if isinstance(answer, MckgcError) else answer
            records.append({"row": row, **_slots(query), **result})
    return records


def _parse(fields: object, options: OptionArguments) -> Query | MckgcError:
    if isinstance(fields, MckgcError):
        return fields
    try:
        return parse_query({**options, **fields} if isinstance(fields, dict) else fields)
    except MckgcError as error:
        return error


def _slots(query: Query) -> dict[str, str]:
    if isinstance(query, TailQuery):
        return {"head": _name(query.head), "relation": query.relation}
    if isinstance(query, HeadQuery):
        return {"relation": query.relation, "tail": _name(query.tail)}
    return {"head": _name(query.head), "tail": _name(query.tail)}


def _name(entity: str | NewEntity) -> str:
    return entity if isinstance(entity, str) else entity.label or "(new entity)"


def _table(records: Sequence[Record]) -> pl.DataFrame:
    """One row for each prediction, as a whole triple. A query with none still has a row."""
    rows: list[tuple[object, ...]] = []
    for record in records:
        triple = [record.get(slot) for slot in SLOTS]
        if "error" in record:
            rows.append((record["row"], *triple, *[None] * 7, "{code}: {message}".format(**record["error"])))
            continue
        position = triple.index(None)
        if not record["predictions"]:
            rows.append((record["row"], *triple, SLOTS[position], *[None] * 7))
        for rank, prediction in enumerate(record["predictions"], start=1):
            triple[position] = prediction["id"]
            evidence = orjson.dumps(prediction["evidence"]).decode() if "evidence" in prediction else None
            figures = (prediction["label"], prediction["score"], prediction["probability"], prediction["known"])
            rows.append((record["row"], *triple, SLOTS[position], rank, *figures, evidence, None))
    return pl.DataFrame(dict(zip(_COLUMNS, zip(*rows, strict=True), strict=True)), schema=_COLUMNS)
