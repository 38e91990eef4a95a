"""The tables of a SQLite database, and the keys that it declares. The file is never written to."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import polars as pl

from mckgc.model.errors import DataError

DATABASES = (".sqlite", ".sqlite3", ".db", ".db3")


@dataclass(frozen=True)
class ForeignKey:
    columns: list[str]
    table: str
    targets: list[str]
    """Empty for the other table's primary key."""


@contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            yield database
    except sqlite3.Error as error:
        raise DataError(f"{path} cannot be read as a SQLite database: {error}") from error


def _quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def table_names(path: Path, *, views: bool) -> list[str]:
    with _connect(path) as database:
        found = database.execute("SELECT name, type FROM pragma_table_list WHERE schema = 'main' ORDER BY name")
        kinds = ("table", "view") if views else ("table",)
        return [name for name, kind in found if kind in kinds and not name.startswith("sqlite_")]


def declared_keys(path: Path, table: str) -> tuple[list[str], list[ForeignKey]]:
    """The primary key's columns, and the foreign keys."""
    with _connect(path) as database:
        primary = database.execute("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", [table]).fetchall()
        query = 'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id, seq'
        keys = [list(rows) for _, rows in groupby(database.execute(query, [table]), lambda row: row[0])]
    foreign = [ForeignKey([row[2] for row in key], key[0][1], [row[3] for row in key if row[3]]) for key in keys]
    return [name for (name,) in primary], foreign


def read_database(path: Path, table: str, chunk_rows: int) -> Iterator[pl.DataFrame]:
    """Every value as text. A short blob is a key, such as a UUID, and a longer one is left out."""
    with _connect(path) as database:
        names = [column[0] for column in database.execute(f"SELECT * FROM {_quoted(table)} LIMIT 0").description]
        cells = ", ".join(
            f"CASE WHEN typeof({it}) != 'blob' THEN CAST({it} AS TEXT) WHEN length({it}) <= 32 THEN hex({it}) END"
            for it in map(_quoted, names)
        )
        cursor, schema = database.execute(f"SELECT {cells} FROM {_quoted(table)}"), dict.fromkeys(names, pl.String)
        yield pl.DataFrame(cursor.fetchmany(chunk_rows), schema, orient="row")
        while rows := cursor.fetchmany(chunk_rows):
            yield pl.DataFrame(rows, schema, orient="row")
