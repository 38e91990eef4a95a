"""Reading queries from JSON Lines, CSV, TSV or Parquet. A bad row becomes an error, and reading goes on."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, get_type_hints

import orjson
from pydantic import TypeAdapter, ValidationError

from mckgc.model.errors import DataError, InvalidRequestError
from mckgc.model.schema.messages import describe
from mckgc.model.schema.requests import OptionArguments
from mckgc.training.data.triple_sets import SLOTS
from mckgc.training.reading.columns import SEVERAL, TRIPLES, Layout
from mckgc.training.reading.delimited import read_cells
from mckgc.training.reading.files import JSON_LINES, TABLES, format_of, naming_failures, open_text, some
from mckgc.training.reading.records import read_parquet

Row = tuple[int, object]
"""The line (in Parquet, the row) counted from 1, and the query's fields or what is wrong with them."""

_LISTS = ("candidates", "exclude", "types")
_OPTIONS = {name: TypeAdapter[Any](kind) for name, kind in get_type_hints(OptionArguments).items()}
_QUERIES = Layout(
    TRIPLES.names | {name: {name.replace("_", "")} for name in _OPTIONS}, TRIPLES.ids, blanks=1, typed=tuple(_OPTIONS)
)


def read_queries(path: Path, notes: list[str]) -> Iterator[Row]:
    """`notes` is told of a table's columns that are not used."""
    kind = format_of(path)
    if kind not in TABLES:
        raise DataError(f"{path}: a query file ends in one of {', '.join(TABLES)}, with or without .gz")
    with naming_failures(path):
        if kind in JSON_LINES:
            yield from _read_json_lines(path)
        elif kind == ".parquet":
            for chunk in read_parquet(path, _QUERIES, notes):
                yield from ((fields.pop("row"), _as_query(fields)) for fields in chunk.iter_rows(named=True))
        else:
            for chunk, _ in read_cells(path, _QUERIES, notes):
                for fields in chunk.drop("cells").iter_rows(named=True):
                    line, fault = fields.pop("line"), fields.pop("fault")
                    filled = {name: cell for name, cell in fields.items() if cell and cell.strip()}
                    yield line, InvalidRequestError(fault) if fault else _as_query(filled)


def _given(fields: Mapping[str, object]) -> dict[str, object]:
    """Without the empty fields. A `?` is an id like any other, unless it is the only slot left to predict."""
    given = {name: value for name, value in fields.items() if value is not None and value != ""}
    if all(slot in given for slot in SLOTS):
        marked = [slot for slot in SLOTS if given[slot] == "?"]
        if len(marked) == 1:
            del given[marked[0]]
    return given


def _read_json_lines(path: Path) -> Iterator[Row]:
    # A number is an id by its spelling, as it is in a file of triples. Options are read from text anyway.
    decode = json.JSONDecoder(parse_int=str, parse_float=str).decode
    with open_text(path) as file:
        for line, text in enumerate(file, 1):
            if text.isspace():
                continue
            text = text.removeprefix("\ufeff")
            try:
                # orjson is the stricter of the two: it refuses NaN, half a surrogate pair and endless nesting.
                orjson.loads(text)
            except orjson.JSONDecodeError as error:
                yield line, InvalidRequestError(f"expected one JSON object a line: {error.msg}")
                continue
            if isinstance(fields := decode(text), dict):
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
        elif name in _LISTS and isinstance(value, list | int):
            value = [str(it) if type(it) is int else it for it in (value if isinstance(value, list) else [value])]
        try:
            fields[name] = _OPTIONS[name].validate_python(value)
        except ValidationError as error:
            return InvalidRequestError(describe(error, name))
    return fields
