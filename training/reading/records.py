"""Tables whose values have types: JSON Lines, Parquet, DataFrames and Python tuples."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from mckgc.model.errors import DataError
from mckgc.training.reading.columns import FACTS, SEVERAL, TRIPLES, Layout, is_row_counter
from mckgc.training.reading.doubts import refuse_doubtful_shape
from mckgc.training.reading.files import CHUNK_ROWS, TRY_INIT, open_text, scan_parquet, some


def read_parquet(path: Path, layout: Layout, notes: list[str]) -> Iterator[pl.DataFrame]:
    return read_frame(scan_parquet(path), layout, str(path), notes)


def read_frame(frame: pl.LazyFrame, layout: Layout, origin: str, notes: list[str]) -> Iterator[pl.DataFrame]:
    """Chunks with a `row` column and the layout's columns that the frame has."""
    schema = frame.collect_schema()
    names = schema.names()
    columns = {}
    for column, at in _positions(names, layout, origin, notes).items():
        dtype = schema[names[at]]
        values = pl.nth(at).fill_nan(None) if dtype.is_float() else pl.nth(at)
        # pandas saves a column that it found empty as floats.
        is_id = column in layout.ids and not (dtype.is_float() and not frame.select(values.count()).collect().item())
        columns[column] = values if column in layout.typed else as_text(values, names[at], dtype, origin, is_id=is_id)
    for start in range(0, frame.select(pl.len()).collect().item(), CHUNK_ROWS):
        chunk = frame.slice(start, CHUNK_ROWS).select(**columns).collect().with_row_index("row", start + 1)
        if not (start or layout.is_header(names)):
            refuse_doubtful_shape(chunk, origin)
        yield chunk


def as_text(column: pl.Expr, name: str, dtype: pl.DataType, origin: str, *, is_id: bool) -> pl.Expr:
    if isinstance(dtype, pl.List) and not is_id:
        return column.cast(pl.List(pl.String)).list.join(SEVERAL)
    if is_id and not (dtype.is_integer() or dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null)):
        raise DataError(
            f"{origin}: the column {name!r} holds {dtype}, which has no one spelling as an id "
            "(7 or 7.0?). Make it a column of strings."
        )
    return column.cast(pl.String)


def _positions(names: Sequence[str], layout: Layout, origin: str, notes: list[str]) -> dict[str, int]:
    if layout.is_header(names):
        return layout.positions(names, origin, notes)
    data = [at for at, name in enumerate(names) if not is_row_counter(name, at)]
    if layout.positional and len(data) == len(layout.ids):
        # Order decides only where no name contradicts it.
        positions = dict(zip(layout.ids, data, strict=True))
        if all(layout.column_of(names[at]) in (None, column) for column, at in positions.items()):
            return positions
    expected = f"{'two or all of ' * layout.blanks}the columns {', '.join(layout.ids)}"
    raise DataError(f"{origin}: expected {expected}, but found {some(names)}.{f' {TRY_INIT}' * layout.positional}")


def read_pandas(frame: Any, notes: list[str]) -> Iterator[pl.DataFrame]:
    """Goes through Python values, which needs no pyarrow and copes with columns of mixed types."""
    origin, names = "The DataFrame", [str(name) for name in frame.columns]
    positions = _positions(names, FACTS, origin, notes)
    columns = frame.iloc[:, list(positions.values())].astype(object).set_axis(list(positions), axis=1)
    columns = columns.where(columns.notna(), None)
    for chunk in read_tuples(columns[list(TRIPLES.ids)].itertuples(index=False, name=None), origin):
        start = chunk["row"][0] - 1
        if not (start or FACTS.is_header(names)):
            refuse_doubtful_shape(chunk, origin)
        guards = {name: columns[name].iloc[start : start + len(chunk)] for name in FACTS.guards if name in positions}
        yield chunk.with_columns(
            pl.Series(name, [None if it is None else str(it) for it in cells], pl.String)
            for name, cells in guards.items()
        )


def read_tuples(triples: Iterable[Any], origin: str) -> Iterator[pl.DataFrame]:
    numbered = enumerate(triples, 1)
    while chunk := list(islice(numbered, CHUNK_ROWS)):
        rows = [(row, *_three_ids(triple, f"{origin}, row {row}")) for row, triple in chunk]
        yield pl.DataFrame(rows, {"row": pl.Int64, **dict.fromkeys(TRIPLES.ids, pl.String)}, orient="row")


def _three_ids(triple: Any, place: str) -> list[str | None]:
    if isinstance(triple, str | bytes | dict | set) or not hasattr(triple, "__len__") or len(triple) != 3:
        raise DataError(f"{place}: expected (head, relation, tail), but found {triple!r}.")
    return [_id_text(value, place) for value in triple]


def _id_text(value: Any, place: str) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if hasattr(value, "__index__") and not isinstance(value, bool):
        return str(value)
    raise DataError(f"{place}: an id is a string or a whole number, but found {value!r}.")


def read_json_lines(path: Path, layout: Layout, notes: list[str]) -> Iterator[pl.DataFrame]:
    schema = {"line": pl.Int64, **dict.fromkeys(layout.names, pl.String)}
    rows = _json_rows(path, layout, notes)
    while chunk := list(islice(rows, CHUNK_ROWS)):
        yield pl.DataFrame(chunk, schema, orient="row")


def json_records(path: Path) -> Iterator[tuple[int, Any]]:
    """Each line's number and value. Numbers keep their spelling, so that 7, 7.0 and 1e3 stay three ids."""
    decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None).decode
    with open_text(path) as file:
        for line, text in enumerate(file, 1):
            if text.isspace():
                continue
            try:
                yield line, decode(text)
            except (json.JSONDecodeError, RecursionError) as error:
                reason = getattr(error, "msg", "nested too deeply")
                raise DataError(f"{path}, line {line}: expected one JSON object a line ({reason}).") from error


def _json_rows(path: Path, layout: Layout, notes: list[str]) -> Iterator[tuple[Any, ...]]:
    keys_of: dict[tuple[str, ...], list[str | None]] = {}
    for line, record in json_records(path):
        if isinstance(record, list) and layout.positional and len(record) == len(layout.ids):
            record = dict(zip(layout.ids, record, strict=True))
        if not isinstance(record, dict):
            raise DataError(f"{path}, line {line}: expected an object with {', '.join(layout.ids)}.")
        if (names := tuple(record)) not in keys_of:
            if not layout.is_header(names):
                raise DataError(
                    f"{path}, line {line}: expected the keys {', '.join(layout.ids)}, but found {some(names)}. "
                    + TRY_INIT
                )
            positions = layout.positions(names, f"{path}, line {line}", notes)
            keys_of[names] = [names[positions[it]] if it in positions else None for it in layout.names]
        values = [record.get(key) for key in keys_of[names]]
        for at, value in enumerate(values):
            if not (value is None or isinstance(value, str)):
                values[at] = _join_strings(value, list(layout.names)[at], layout, f"{path}, line {line}")
        yield line, *values


def _join_strings(value: Any, column: str, layout: Layout, place: str) -> str:
    if column in layout.guards:
        return json.dumps(value)
    if column not in layout.ids and isinstance(value, list) and all(isinstance(it, str) for it in value):
        return SEVERAL.join(value)
    raise DataError(f"{place}: the {column} should be a string, but is {json.dumps(value)[:80]}.")
