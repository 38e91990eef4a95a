"""Any table, whatever its columns, as chunks of text. A chunk's first column says where each row was."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import batched, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from mckgc.model.errors import DataError
from mckgc.training.reading.delimited import below_header, read_lines
from mckgc.training.reading.dialect import SAMPLE_LINES, TSV, Opening, Row, opening_lines
from mckgc.training.reading.files import (
    DELIMITED,
    JSON_LINES,
    format_of,
    naming_failures,
    open_text,
    partition_of,
    parts_of,
    scan_parquet,
    some,
)
from mckgc.training.reading.mapped.databases import DATABASES, read_database, table_names
from mckgc.training.reading.mapped.layout import choose_dialect, find_opening
from mckgc.training.reading.mapped.mapping import Source
from mckgc.training.reading.records import json_records

if TYPE_CHECKING:
    from fastexcel import ExcelReader

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TEXT_TABLES = (*DELIMITED, ".sif", ".tab", ".psv", ".edges", ".edgelist")
FORMATS = (*TEXT_TABLES, *JSON_LINES, ".json", ".parquet", *WORKBOOKS, *DATABASES)
ITEMS = "\x1f"
"""Parts the items of a cell that its file holds as a list."""
LINE, ROW = "#line", "#record"
_CHUNK_ROWS = 50_000


def read_rows(path: Path, source: Source, wanted: Collection[str], limit: int | None) -> Iterator[pl.LazyFrame]:
    """`wanted` are names that the header should have. With `limit`, only the table's start is read."""
    kind, size = format_of(path), limit or _CHUNK_ROWS
    chunks: Iterable[pl.LazyFrame]
    with naming_failures(path):
        if path.is_dir():
            chunks = _read_parts(path, source, wanted, limit)
        elif kind == ".parquet":
            chunks = [_as_text(scan_parquet(path))]
        elif kind in (*JSON_LINES, ".json"):
            chunks = [_read_json(path, limit)]
        elif kind in DATABASES:
            chunks = _numbered(read_database(path, _chosen(table_names(path, views=True), source, path), size))
        elif kind in WORKBOOKS:
            chunks = _read_sheet(path, source, wanted, limit)
        else:
            chunks = _read_text(path, source, wanted, limit)
        yield from chunks if limit is None else (chunk.head(limit) for chunk in islice(chunks, 1))


def _read_parts(folder: Path, source: Source, wanted: Collection[str], limit: int | None) -> Iterator[pl.LazyFrame]:
    if not (parts := parts_of(folder)):
        raise DataError(f"{folder} is a folder, but holds no parts of a table, such as part-0.parquet.")
    if format_of(parts[0]) == ".parquet":
        yield _as_text(scan_parquet(folder))
        return
    for part in parts:
        for chunk in read_rows(part, source, wanted, limit):
            yield chunk.with_columns(**partition_of(part, folder))


def _chosen(names: list[str], source: Source, path: Path) -> str:
    if source.name in names or (source.name is None and len(names) == 1):
        return source.name or names[0]
    given = f"has no sheet or table {source.name!r}" if source.name else "needs the key name"
    raise DataError(f"{path} {given}. It has {some(names, 100)}.")


def _numbered(chunks: Iterable[pl.DataFrame]) -> Iterator[pl.LazyFrame]:
    start = 1
    for chunk in chunks:
        yield chunk.with_row_index(ROW, start).lazy()
        start += len(chunk)


def _as_text(frame: pl.LazyFrame) -> pl.LazyFrame:
    while structs := [name for name, dtype in frame.collect_schema().items() if isinstance(dtype, pl.Struct)]:
        frame = frame.unnest(structs, separator=".")

    def text(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        if isinstance(dtype, pl.List | pl.Array) and not dtype.inner.is_nested():
            return values.cast(pl.List(pl.String)).list.join(ITEMS)
        if dtype == pl.Binary:
            return pl.when(values.bin.size() <= 32).then(values.bin.encode("hex"))
        if dtype.is_nested():
            return pl.lit(None, pl.String)
        values = values.to_physical() if dtype == pl.Duration else values
        return (values.fill_nan(None) if dtype.is_float() else values).cast(pl.String)

    columns = enumerate(frame.collect_schema().items())
    return frame.select(text(pl.nth(at), dtype).alias(name) for at, (name, dtype) in columns).with_row_index(ROW, 1)


def _read_json(path: Path, limit: int | None) -> pl.LazyFrame:
    """All at once, since a key may first occur in the last record."""
    with open_text(path) as file:
        is_array = format_of(path) == ".json" and file.read(1000).lstrip().startswith("[")
    records = enumerate(_json_array(path), 1) if is_array else json_records(path)
    place = ROW if is_array else LINE
    frames = [pl.DataFrame(schema={place: pl.String})]
    for batch in batched(islice(records, limit), _CHUNK_ROWS):
        rows = [{place: str(number), **_flat(record)} for number, record in batch]
        frames.append(pl.DataFrame(rows, dict.fromkeys((key for row in rows for key in row), pl.String)))
    return pl.concat(frames, how="diagonal").lazy()


def _json_array(path: Path) -> list[Any]:
    with open_text(path) as file:
        try:
            return list(json.load(file, parse_int=str, parse_float=str, parse_constant=lambda _: None))
        except (json.JSONDecodeError, RecursionError) as error:
            raise DataError(f"{path} is not valid JSON: {error}.") from error


def _flat(record: Any, prefix: str = "") -> dict[str, str | None]:
    """An inner object's keys follow its own after a dot, and an array's items are named by their position."""
    if not isinstance(record, dict):
        record = {str(at): value for at, value in enumerate(record if isinstance(record, list) else [record], 1)}
    cells: dict[str, str | None] = {}
    for key, value in record.items():
        if value is None or isinstance(value, str):
            cells[prefix + key] = value
        elif isinstance(value, dict):
            cells |= _flat(value, f"{prefix}{key}.")
        elif isinstance(value, list) and all(it is None or isinstance(it, str) for it in value):
            cells[prefix + key] = ITEMS.join(filter(None, value))
        else:
            cells[prefix + key] = json.dumps(value)
    return cells


@contextmanager
def _workbook(path: Path) -> Iterator["ExcelReader"]:
    # Imported here, so that training on other files works where it is not installed.
    import fastexcel

    try:
        yield fastexcel.read_excel(path)
    except fastexcel.FastExcelError as error:
        raise DataError(f"{path} cannot be read as a workbook: {str(error).splitlines()[0]}") from error


def sheet_names(path: Path) -> list[str]:
    with _workbook(path) as workbook:
        return workbook.sheet_names


def _read_sheet(path: Path, source: Source, wanted: Collection[str], limit: int | None) -> Iterator[pl.LazyFrame]:
    with _workbook(path) as workbook:
        name = _chosen(workbook.sheet_names, source, path)
        count = limit and limit + SAMPLE_LINES
        grid = workbook.load_sheet(name, header_row=None, skip_rows=0, n_rows=count, dtypes="string").to_polars()
    if grid.width:
        rows = grid.select(cells=pl.concat_list(pl.all().fill_null(""))).with_row_index("line", 1)
        rows = rows.filter(pl.col("cells").list.join("").str.contains(r"\S"))
        sample = rows.head(SAMPLE_LINES).rows()
        yield from _under_header([rows], find_opening(TSV, sample, source, wanted), sample, source, path)


def _read_text(path: Path, source: Source, wanted: Collection[str], limit: int | None) -> Iterator[pl.LazyFrame]:
    dialect = choose_dialect(path, source, limit)
    sample = dialect.sample(opening_lines(path), path)
    opening = find_opening(dialect, sample, source, wanted)
    # The rows above the table count against a chunk's size, and should not against the limit.
    chunks = read_lines(path, dialect, limit + len(sample) if limit else _CHUNK_ROWS)
    if format_of(path) == ".sif" and source.header is False:
        chunks, sample = map(_one_target_each, chunks), [(opening.header_line + 1, ["source", "relation", "target"])]
    return _under_header(chunks, opening, sample, source, path)


def _one_target_each(chunk: pl.DataFrame) -> pl.DataFrame:
    """A line of SIF has a source, a relation and any number of targets, or a node alone."""
    cells = pl.col("cells").list
    rows = chunk.with_columns(target=cells.slice(2)).explode("target", empty_as_null=True)
    ends = cells.first(), cells.get(1, null_on_oob=True).fill_null(""), pl.col("target").fill_null("")
    return rows.select("line", cells=pl.concat_list(ends))


def _under_header(
    chunks: Iterable[pl.DataFrame], opening: Opening, sample: list[Row], source: Source, path: Path
) -> Iterator[pl.LazyFrame]:
    body = [cells for line, cells in sample if line > opening.header_line]
    header = source.header if isinstance(source.header, list) else opening.header
    if not header:
        header = [""] * max(Counter(map(len, body)).most_common(1) or [(0, 0)])[0]
    elif opening.header and body and all(len(cells) == len(header) + 1 and cells[-1] for cells in body):
        header = ["", *header]  # R gives its row names no heading.
    names, cells = _distinct(header), pl.col("cells").list
    for chunk in chunks:
        rows = below_header(chunk, opening)
        # Spreadsheets leave out a row's last cells when they are empty, but one cell alone is no row.
        suspects = rows.filter((cells.len() > len(names)) | ((cells.len() == 1) & (len(names) > 2)))
        stray = (cells.len() == 1) | cells.slice(len(names)).list.join("").str.contains(r"\S")
        for line, found in suspects.filter(stray).head(1).iter_rows():
            raise DataError(
                f"{path}, line {line}: expected {len(names)} columns, but found {len(found)}: {some(found)}."
            )
        columns = [cells.get(at, null_on_oob=True).alias(name) for at, name in enumerate(names)]
        yield rows.lazy().select(pl.col("line").alias(LINE), *columns)


def _distinct(header: list[str]) -> list[str]:
    """A column with no name, or with the name of an earlier one, is named by its position."""
    names: list[str] = []
    for at, name in enumerate(header, 1):
        name = name.strip().removeprefix("\ufeff")
        names.append(f"#{at}" if not name or name in (*names, LINE) else name)
    return names
