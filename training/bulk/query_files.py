"""Reading queries from JSON Lines, CSV, TSV or Parquet. A bad row becomes an error, and reading goes on."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, get_type_hints

import orjson
import polars as pl
from pydantic import TypeAdapter, ValidationError

from mckgc.model.errors import DataError, InvalidRequestError
from mckgc.model.queries import OptionArguments
from mckgc.training.reading.columns import TRIPLES, Layout
from mckgc.training.reading.dialect import read_opening
from mckgc.training.reading.files import (
    JSON_LINES,
    TABLES,
    binary_source,
    format_of,
    naming_failures,
    open_text,
    some,
)
from mckgc.training.reading.records import SEVERAL, as_text

SLOTS = ("head", "relation", "tail")
PARQUET_ROWS_AT_ONCE = 16_384

Row = tuple[int, object]
"""The line (in Parquet, the row) counted from 1, and the query's fields or what is wrong with them."""

_LISTS = ("candidates", "exclude", "types")
_OPTIONS = {name: TypeAdapter[Any](kind) for name, kind in get_type_hints(OptionArguments).items()}


class _QueryLayout(Layout):
    def is_header(self, cells: Sequence[str]) -> bool:
        return len({self.column_of(cell) for cell in cells} & {*SLOTS}) >= 2


# Two of the three slots are filled in any row, which is all that `ids` tells the choice of a separator.
_QUERIES = _QueryLayout(TRIPLES.names | {name: {name.replace("_", "")} for name in _OPTIONS}, ids=SLOTS[:2])


def read_queries(path: Path, notes: list[str]) -> Iterator[Row]:
    """`notes` is told of a table's columns that are not used."""
    kind = format_of(path)
    if kind not in TABLES:
        raise DataError(f"{path}: a query file ends in one of {', '.join(TABLES)}, with or without .gz")
    with naming_failures(path):
        if kind in JSON_LINES:
            yield from _read_json_lines(path)
        else:
            yield from (_read_parquet if kind == ".parquet" else _read_delimited)(path, notes)


def _given(fields: Mapping[str, object]) -> dict[str, object]:
    """Without the empty fields. A `?` is an id like any other, unless it is the only slot left to predict."""
    given = {name: value for name, value in fields.items() if value is not None and value != ""}
    if all(slot in given for slot in SLOTS):
        marked = [slot for slot in SLOTS if given[slot] == "?"]
        if len(marked) == 1:
            del given[marked[0]]
    return given


def _read_json_lines(path: Path) -> Iterator[Row]:
    with open_text(path) as file:
        for line, text in enumerate(file, 1):
            if text.isspace():
                continue
            try:
                fields = orjson.loads(text.removeprefix("\ufeff"))
            except orjson.JSONDecodeError as error:
                yield line, InvalidRequestError(f"expected one JSON object a line: {error.msg}")
                continue
            if isinstance(fields, dict):
                fields = _as_query(dict(zip(_field_names(tuple(fields)), fields.values(), strict=True)))
            yield line, fields


@lru_cache(maxsize=16)
def _field_names(keys: tuple[str, ...]) -> Sequence[str]:
    """Keys that name one field twice stay as they are, for validation to refuse."""
    names = [_QUERIES.column_of(key) or key for key in keys]
    return names if len(set(names)) == len(keys) else keys


def _as_query(row: Mapping[str, object]) -> object:
    """A table may hold `5` or `TRUE` as text, a whole number as 5.0, and a list as `a|b`."""
    fields = _given(row)
    if len(fields.keys() & SLOTS) < 2:
        return InvalidRequestError(f"a query gives two of {', '.join(SLOTS)}, but this has {some(fields) or 'none'}")
    for name in fields.keys() & _OPTIONS.keys():
        value = fields[name]
        if name in _LISTS and isinstance(value, str):
            value = value.split(SEVERAL)
        try:
            fields[name] = _OPTIONS[name].validate_python(value)
        except ValidationError as error:
            return InvalidRequestError(f"{name}: {error.errors()[0]['msg']}")
    return fields


def _read_parquet(path: Path, notes: list[str]) -> Iterator[Row]:
    frame = pl.scan_parquet(binary_source(path), glob=False)
    schema = frame.collect_schema()
    names = schema.names()
    if not _QUERIES.is_header(names):
        raise DataError(f"{path}: expected two or all of the columns {', '.join(SLOTS)}, but found {some(names)}")
    columns = {}
    for column, position in _QUERIES.positions(names, str(path), notes).items():
        name, values = names[position], pl.nth(position)
        if schema[name].is_float():
            values = values.fill_nan(None)
        # pandas saves a column that it found empty as floats.
        if column in SLOTS and frame.select(values.count()).collect().item():
            values = as_text(name, schema[name], str(path), is_id=True)
        columns[column] = values
    for start in range(0, frame.select(pl.len()).collect().item(), PARQUET_ROWS_AT_ONCE):
        chunk = frame.slice(start, PARQUET_ROWS_AT_ONCE).select(**columns).collect()
        for row, fields in enumerate(chunk.iter_rows(named=True), start + 1):
            yield row, _as_query(fields)


def _read_delimited(path: Path, notes: list[str]) -> Iterator[Row]:
    opening = read_opening(path, _QUERIES)
    dialect, header_line, header = opening.dialect, opening.header_line, opening.header or list(SLOTS)
    positions = _QUERIES.positions(header, str(path), notes)
    named = {*positions.values(), *(at for at, name in enumerate(header) if at == 0 or name.strip())}
    with open_text(path, newline="") as file:
        for line, cells in dialect.rows((text.removeprefix("\ufeff") for text in file), path):
            filled = {at: cell for at, cell in enumerate(cells) if cell.strip()}
            is_title = line < header_line and len(filled) == 1
            if not filled or is_title or cells == header:
                continue
            if line < header_line:
                yield line, InvalidRequestError("this row stands above the header")
            elif not filled.keys() <= named:
                yield line, InvalidRequestError(f"expected {len(positions)} columns, but found {len(cells)}")
            else:
                yield (
                    line,
                    _as_query({name: filled.get(at) for name, at in positions.items()}),
                )
