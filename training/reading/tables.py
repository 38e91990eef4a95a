"""Any table file as chunks of strings. A chunk's first column says where each row was: `line` or `row`."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from mckgc.model.errors import DataError
from mckgc.model.schema.requests import MAX_ID_LENGTH
from mckgc.training.reading.columns import Layout
from mckgc.training.reading.delimited import read_delimited
from mckgc.training.reading.files import JSON_LINES, format_of, naming_failures
from mckgc.training.reading.records import read_json_lines, read_parquet


def read_table(path: Path, layout: Layout, notes: list[str]) -> Iterator[pl.DataFrame]:
    kind = format_of(path)
    read = read_parquet if kind == ".parquet" else read_json_lines if kind in JSON_LINES else read_delimited
    with naming_failures(path):
        yield from with_usable_ids(read(path, layout, notes), layout, str(path))


def with_usable_ids(chunks: Iterable[pl.DataFrame], layout: Layout, origin: str) -> Iterator[pl.DataFrame]:
    """Refuses an id that no request could name."""
    for chunk in chunks:
        for column in layout.ids:
            ids = pl.col(column).fill_null("")
            suspects = chunk.filter(~ids.str.len_bytes().is_between(1, MAX_ID_LENGTH))
            bad = suspects.filter(~ids.str.len_chars().is_between(1, MAX_ID_LENGTH))
            for number, value in bad.select(pl.first(), ids).head(1).iter_rows():
                fault = f"is longer than {MAX_ID_LENGTH:,} characters" if value else "is empty"
                raise DataError(f"{origin}, {chunk.columns[0]} {number}: the {column} {fault}.")
        yield chunk
