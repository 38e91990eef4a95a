"""Writing a stream of tables as JSON Lines, Parquet or CSV. The file appears whole or not at all."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import polars as pl

from mckgc.model.errors import SettingsError
from mckgc.model.system.replacing import claimed, replacing

STANDARD_OUTPUT = Path("-")
ROW_GROUP_ROWS = 8_192

# Spreadsheets run a cell that starts with one of these signs, in their full-width forms too, and some
# skip white space first. Apostrophes are looked past so that a reader can always undo the escape.
FORMULA = r"^('*(?:[\t\r\n]|\s*[=+\-@＝＋－＠]))"


def is_json_lines(out: Path) -> bool:
    return _writer(out) is _write_json_lines


def check_destination(out: Path, *inputs: Path) -> None:
    """Refuses, before any work is done, an output that cannot be written or would replace an input."""
    _writer(out)
    if out == STANDARD_OUTPUT:
        return
    if out.is_dir():
        raise SettingsError(f"{out} is a folder; name the file to write")
    for source in inputs:
        if out.resolve().is_relative_to(source.resolve()):
            raise SettingsError(f"writing {out} would change the input {source}; choose another place")
    with claimed(out):
        pass


def write_tables(tables: Iterable[pl.DataFrame], out: Path) -> None:
    """One table is held at a time. All have the same columns, and there is at least one."""
    with open_output(out) as file:
        _writer(out)(tables, file)


@contextmanager
def open_output(out: Path) -> Iterator[BinaryIO]:
    if out == STANDARD_OUTPUT:
        # Not `sys.stdout.buffer`: under PYTHONUNBUFFERED it may write a part and raise nothing.
        with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
            yield stream
        return
    with replacing(out) as partial, partial.open("wb") as file:
        yield file


def _writer(out: Path) -> Callable[[Iterable[pl.DataFrame], BinaryIO], None]:
    suffix = out.suffix.lower()
    if out == STANDARD_OUTPUT or suffix in (".jsonl", ".ndjson"):
        return _write_json_lines
    if suffix == ".parquet":
        return _write_parquet
    if suffix == ".csv":
        return _write_csv
    raise SettingsError(f"{out}: name the output .jsonl, .parquet or .csv, or - for standard output")


def _write_json_lines(tables: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    for table in tables:
        file.write(table.write_ndjson().encode())


def _write_csv(tables: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    for number, table in enumerate(tables):
        for name, kind in table.schema.items():
            if isinstance(kind, pl.Array):
                columns = [f"{name}_{position}" for position in range(kind.size)]
                table = table.with_columns(pl.col(name).arr.to_struct(columns)).unnest(name)
        inert = table.with_columns(pl.col(pl.String).str.replace(FORMULA, "'${1}"))
        file.write(inert.write_csv(include_header=number == 0, quote_style="non_numeric").encode())


def _write_parquet(tables: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """Polars cannot append to Parquet, so the tables wait on disk beside the output and are then streamed."""
    parts = []
    try:
        for number, table in enumerate(tables):
            parts.append(Path(file.name).with_suffix(f".{number}.part"))
            with parts[-1].open("wb") as part:
                table.write_parquet(part, compression="lz4", statistics=False)
        pl.scan_parquet(parts, glob=False).sink_parquet(file, row_group_size=ROW_GROUP_ROWS)
    except pl.exceptions.ComputeError as error:
        # This is how Polars reports a full disk.
        raise OSError(f"cannot write {Path(file.name).name}: {error}") from None
