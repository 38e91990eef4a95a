"""The cells that a table's description names: found, trimmed, filtered and split."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from mckgc.model.errors import DataError
from mckgc.training.reading.columns import NEO4J_FIELD
from mckgc.training.reading.files import MAPPING_FILE, naming_failures, some
from mckgc.training.reading.mapped.layout import loose
from mckgc.training.reading.mapped.mapping import (
    BRACKETED,
    ROW_NUMBER,
    Column,
    Columns,
    FromColumn,
    Name,
    Table,
    listed,
)
from mckgc.training.reading.mapped.rows import ITEMS, LINE, read_rows

_ROUNDED = r"^[0-9]([.,][0-9]+)?[eE]\+[0-9]+$"
_NAME_SUFFIX = r",\s*((?:Jr|Sr|Inc|Ltd|LLC|Ph\.?D|M\.?D|II|III)\b)"


class Cells:
    """A table's rows, with only the columns in use."""

    def __init__(self, folder: Path, table: Table, number: int, keys: list[Column], limit: int | None) -> None:
        """`keys` are further columns, by which other tables name this one's entities."""
        self.table = table
        self.origin = f"{folder / table.file}{f', {table.name}' if table.name else ''}"
        self._section = f"{folder / MAPPING_FILE}: table {number}"
        self.notes: list[str] = []
        path = folder / table.file
        if not path.exists():
            files = sorted(it.name for it in folder.iterdir())
            raise DataError(f"{self._section}, file: {path} does not exist. The folder holds {some(files, 20)}.")
        used = {column: key for key, column in _used(table)}
        self._names = {column: f"column {at}" for at, column in enumerate(dict.fromkeys([*used, *keys]))}
        self.header: list[str] = []
        wanted = [it for it in (*used, *table.left_out) if isinstance(it, str)]
        with naming_failures(path):
            chunks = [self._select(chunk, used) for chunk in read_rows(path, table, wanted, limit)]
        empty = pl.DataFrame(schema={"row": pl.Int64} | dict.fromkeys(self._names.values(), pl.String))
        self.rows = self._kept(self._whole_numbers(pl.concat(chunks or [empty])))

    def _select(self, chunk: pl.LazyFrame, used: dict[Column, str]) -> pl.DataFrame:
        place, *header = chunk.collect_schema().names()
        found = {it: self._position(it, key, header) for it, key in used.items() if it != ROW_NUMBER}
        # Several tables may share a type, and a key need be in only one of them.
        found |= {it: at for it in self._names if it not in used for at in _matches(it, header)}
        self.header = header
        accounted = {*found.values(), *(at for it in self.table.left_out for at in _matches(it, header))}
        others = [name for at, name in enumerate(header) if at not in accounted and name != f"#{at + 1}"]
        self.notes = [f"{self.origin}: {MAPPING_FILE} does not mention the columns {some(others)}."] * bool(others)
        cells = {
            name: clean(pl.nth(found[it] + 1)) if it in found else self.cell(None) for it, name in self._names.items()
        }
        return chunk.select(pl.first().cast(pl.Int64).alias("line" if place == LINE else "row"), **cells).collect()

    def _position(self, column: Column, key: str, header: list[str]) -> int:
        if len(found := _matches(column, header)) != 1:
            columns = f"Its columns are {some(header, 200)}" if self.table.header else f"It has {len(header)} columns"
            raise DataError(f"{self._section}, {key}: {self.origin} has no column {column!r}. {columns}.")
        return found[0]

    def _whole_numbers(self, rows: pl.DataFrame) -> pl.DataFrame:
        """pandas writes 7 as 7.0 throughout a column that has a gap, and that key must still find its row."""
        own_ids = [self._names[it] for it in listed(self.table.id)]
        if ROW_NUMBER in self._names:
            rows = rows.with_columns(pl.int_range(1, pl.len() + 1).cast(pl.String).alias(self._names[ROW_NUMBER]))
        if self.table.missing:
            rows = rows.with_columns(pl.selectors.string().exclude(own_ids).replace(self.table.missing, None))
        floats = [it for it in self._names.values() if rows[it].str.contains(r"^-?[0-9]+\.0$").all()]
        return rows.with_columns(pl.col(floats).str.strip_suffix(".0"))

    def _kept(self, rows: pl.DataFrame) -> pl.DataFrame:
        def among(column: str, values: list[str]) -> pl.Expr:
            return self.cell(column).fill_null("").str.to_lowercase().is_in([it.lower() for it in values])

        kept = rows.filter(
            *(among(column, values) for column, values in self.table.keep.items()),
            *(~among(column, values) for column, values in self.table.skip.items()),
            pl.lit(True),
        )
        if len(kept) < len(rows):
            self.notes.append(f"{self.origin}: rows left out by skip or keep: {len(rows) - len(kept):,}.")
        return kept

    def has(self, columns: Columns) -> bool:
        return all(_matches(it, self.header) for it in listed(columns))

    def title(self, column: Column) -> str:
        """A column's name, without neo4j-admin's type. One given by position has its name in the header."""
        name = self.header[column - 1] if isinstance(column, int) and self.header else str(column)
        return ((field := NEO4J_FIELD.fullmatch(name)) and field["property"]) or name

    def cell(self, column: Column | None) -> pl.Expr:
        return pl.lit(None, pl.String) if column is None else pl.col(self._names[column])

    def name(self, name: Name | None) -> pl.Expr:
        return self.cell(name.column) if isinstance(name, FromColumn) else pl.lit(name, pl.String)

    def joined(self, columns: Columns | None, separator: str) -> pl.Expr:
        cells = [self.cell(it).str.replace_all(ITEMS, ", ") for it in listed(columns)] or [self.cell(None)]
        return pl.concat_str(cells, separator=separator, ignore_nulls=True).replace("", None)

    def key(self, columns: Columns) -> pl.Expr:
        """The parts of a compound key are joined by bars, and their own bars are escaped."""
        cells = [self.cell(it) for it in listed(columns)]
        for cell in cells:
            for place, value in self.rows.filter(cell.str.contains(_ROUNDED)).select(pl.first(), cell).head(1).rows():
                raise DataError(
                    f"{self.at(place)}: the id {value!r} is a number that a spreadsheet has rounded. "
                    "Export the column as text."
                )
        if len(cells) == 1:
            return cells[0]
        return pl.concat_str([cell.str.replace_all(r"[|\\]", r"\$0") for cell in cells], separator="|")

    def at(self, place: int) -> str:
        return f"{self.origin}, {self.rows.columns[0]} {place}"


def clean(cells: pl.Expr) -> pl.Expr:
    return cells.str.strip_chars().str.replace_all("\r\n", "\n", literal=True).replace("", None)


def split_cells(cells: pl.Expr, separators: list[str]) -> pl.Expr:
    """Each cell as a list. A comma before `Jr.` or `Inc.` parts nothing."""
    for separator in separators:
        if separator == BRACKETED:
            items = cells.str.extract_all(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s,\[\]][^,\[\]]*""")
            item = pl.element()
            bare = item.str.replace(r"^'(.*)'$", "$1").str.replace_all(r"\'", "'", literal=True)
            decoded = pl.when(item.str.starts_with('"')).then(item.str.json_path_match("$"))
            cells = items.list.eval(pl.coalesce(decoded, bare)).list.join(ITEMS)
        elif separator.strip() == ",":
            cells = cells.str.replace_all(_NAME_SUFFIX, "\x1e $1").str.replace_all(separator, ITEMS, literal=True)
            cells = cells.str.replace_all("\x1e", ",")
        else:
            cells = cells.str.replace_all(separator, ITEMS, literal=True)
    return cells.str.split(ITEMS)


def _matches(column: Column, header: list[str]) -> list[int]:
    if isinstance(column, int):
        return [column - 1] * (column <= len(header))
    if column in header:
        return [header.index(column)]
    found = [at for at, name in enumerate(header) if loose(name) == loose(column)]
    # A key of `skip` or `keep` is text, even when it is a position.
    return found or (_matches(int(column), header) if column.isdecimal() and int(column) else [])


def _used(table: Table) -> Iterator[tuple[str, Column]]:
    """Each column that is read, with the key that names it."""

    def columns(value: Columns | Name | None, is_name: bool) -> list[Column]:
        if isinstance(value, FromColumn):
            return [value.column]
        return [] if is_name else listed(value)

    for key in ("id", "type", "categories", "label", "text", "image", "numbers_and_dates"):
        yield from ((key, it) for it in columns(getattr(table, key), key in ("type", "categories")))
    for number, fact in enumerate(table.facts, 1):
        for key in ("head", "head_type", "head_label", "relation", "tail", "tail_type", "tail_label"):
            is_name = key in ("head_type", "relation", "tail_type")
            yield from ((f"facts {number}, {key}", it) for it in columns(getattr(fact, key), is_name))
    yield from (("skip", it) for it in table.skip)
    yield from (("keep", it) for it in table.keep)
