"""Finding a graph's files, opening them, and saying what is wrong with one."""

import gzip
import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO
from urllib.parse import unquote

import polars as pl

from mckgc.model.errors import DataError

DELIMITED = (".tsv", ".csv", ".txt")
JSON_LINES = (".jsonl", ".ndjson")
TABLES = (*DELIMITED, *JSON_LINES, ".parquet")
RDF = (".nt", ".ttl", ".nq", ".trig", ".n3", ".rdf", ".owl", ".jsonld")
MAPPING_FILE = "graph.toml"
TRY_INIT = f"`mckgc init` drafts a {MAPPING_FILE}, which says what the columns mean."

CHUNK_ROWS = 200_000
"""Strings are held for this many rows at a time, which is what bounds the memory of a big file."""

_PART = re.compile(r"part[-.][0-9]")


def _plain_name(path: Path) -> Path:
    return Path(path.name.lower().removesuffix(".gz"))


def stem_of(path: Path) -> str:
    return _plain_name(path).stem


def format_of(path: Path) -> str:
    return _plain_name(path).suffix


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def is_prose(path: Path) -> bool:
    return stem_of(path).startswith(("readme", "license", "licence", "notice", "credits", "changelog", "."))


def find(folder: Path, stems: Collection[str], formats: Collection[str]) -> Path | None:
    """The folder's one file with such a name, in any case, gzipped or not."""
    found = sorted(path for path in folder.iterdir() if stem_of(path) in stems and format_of(path) in formats)
    if len(found) > 1:
        raise DataError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one of them.")
    return found[0] if found else None


def open_text(path: Path, newline: str | None = None) -> TextIO:
    if is_gzipped(path):
        return gzip.open(path, "rt", encoding="utf-8-sig", newline=newline)
    return path.open(encoding="utf-8-sig", newline=newline)


def binary_source(path: Path) -> Path | bytes:
    """What a reader that needs to seek can take."""
    return gzip.decompress(path.read_bytes()) if is_gzipped(path) else path


def parts_of(folder: Path) -> list[Path]:
    """The files of a table that Spark, Dask or Arrow wrote as a folder. Any other folder has none."""
    parts = []
    for path in sorted(folder.iterdir()):
        if path.is_dir() and "=" in path.name:
            parts += parts_of(path)
        elif path.is_file() and format_of(path) in (*TABLES, ".json") and not path.name.startswith(("_", ".")):
            parts.append(path)
    is_table = format_of(folder) in TABLES or "=" in folder.name or all(_PART.match(it.name) for it in parts)
    is_partitioned = all(part.parent != folder for part in parts)
    return parts if is_table or is_partitioned else []


def scan_parquet(path: Path) -> pl.LazyFrame:
    """A file, or a folder of parts. A folder such as `kind=gene` gives its parts that column, as text."""
    if not path.is_dir():
        return pl.scan_parquet(binary_source(path), glob=False)
    parts = [scan_parquet(part).with_columns(**partition_of(part, path)) for part in parts_of(path)]
    return pl.concat(parts or [pl.LazyFrame()], how="diagonal_relaxed")


def partition_of(part: Path, folder: Path) -> dict[str, pl.Expr]:
    pairs = (map(unquote, name.split("=", 1)) for name in part.relative_to(folder).parent.parts)
    return {name: pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pl.String) for name, value in pairs}


@contextmanager
def naming_failures(path: Path | str) -> Iterator[None]:
    """Turn the ways a file can fail to open or decode into a `DataError` that names it."""
    try:
        yield
    except UnicodeDecodeError as error:
        nearby = error.object[max(error.start - 20, 0) : error.end + 20]
        raise DataError(f"{path} is not UTF-8 text, near {nearby!r}. Save it as UTF-8.") from error
    except (OSError, EOFError, UnicodeEncodeError, zlib.error, pl.exceptions.PolarsError) as error:
        raise DataError(f"{path} cannot be read: {error}") from error


def some(names: Collection[object], limit: int = 5) -> str:
    """The first few of a list, for a message."""
    shown = ", ".join(repr(name) for name, _ in zip(names, range(limit), strict=False))
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"
