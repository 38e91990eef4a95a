"""Tables in delimited text. Quotes are ordinary characters in a TSV, and quoting in a CSV."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from mckgc.model.errors import DataError
from mckgc.training.reading.columns import Layout, is_row_counter
from mckgc.training.reading.files import CHUNK_ROWS, format_of, open_text, some

_SAMPLE_LINES = 100
_LONGEST_CELL = 2**24

Row = tuple[int, list[str]]
"""A line number and the cells that start on that line."""


@dataclass(frozen=True)
class _Dialect:
    separator: str
    quoted: bool
    spaced: bool = False
    """Whether a space follows every separator, as in `a, b, c`."""

    def rows(self, lines: Iterable[str], path: Path, *, strict: bool = True) -> Iterator[Row]:
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        reader = csv.reader(
            lines,
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=self.spaced,
            strict=strict,
        )
        line = 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise DataError(
                f"{path}, line {line}: a quoted cell is not closed properly ({error}). "
                'A quote inside a quoted cell is written "".'
            ) from error

    def sample(self, lines: Sequence[str], path: Path) -> list[Row]:
        return [row for row in self.rows(lines, path, strict=False) if _filled(row[1])]


def read_delimited(path: Path, layout: Layout, notes: list[str]) -> Iterator[pl.DataFrame]:
    """Chunks with a `line` column and the layout's columns that the file has."""
    with open_text(path) as file:
        lines = list(islice(file, _SAMPLE_LINES))
    if any("\0" in line for line in lines):
        raise DataError(f"{path} is not UTF-8 text: it has NUL bytes. Save it as UTF-8.")
    dialect = _choose_dialect(lines, layout, path)
    sample = dialect.sample(lines, path)
    header_line, header = _find_header(sample, layout, path, notes)
    if header:
        positions = layout.positions(header, str(path), notes)
    else:
        positions = {column: position for position, column in enumerate(layout.ids)}
    named = {
        position for position, name in enumerate(header) if name.strip() or is_row_counter(name, position)
    }
    for chunk in _chunks(path, dialect):
        rows = chunk.filter(
            pl.col("line") > header_line, pl.col("cells") != pl.lit(header, pl.List(pl.String))
        )
        _refuse_stray_cells(rows, named | set(positions.values()), path)
        table = rows.select(
            "line", **{name: pl.col("cells").list.get(at, null_on_oob=True) for name, at in positions.items()}
        )
        _refuse_doubtful_ids(table, layout, path)
        yield table


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _choose_dialect(lines: list[str], layout: Layout, path: Path) -> _Dialect:
    """The first of the format's dialects under which the opening lines have a header, or fit best."""
    kind = format_of(path)
    dialects = [_Dialect("\t", quoted=False)] if kind != ".csv" else []
    # Ids in a TSV hold commas and spaces, so one tab is enough to rule out every other separator.
    tabbed = kind != ".csv" and any("\t" in line for line in lines)
    for separator in "\t" if tabbed else ",;\t|":
        parted = [line for line in lines if separator in line]
        spaced = bool(parted) and all(
            line.count(f"{separator} ") >= max(len(layout.ids) - 1, 1) for line in parted
        )
        plain = _Dialect(separator, quoted=True)
        # Text has commas and spaces of its own: what counts is a space at the start of each later cell.
        spaced = (
            spaced
            and not tabbed
            and all(cells[1].startswith(" ") for _, cells in plain.sample(lines, path) if len(cells) > 1)
        )
        dialects.append(_Dialect(separator, quoted=True, spaced=spaced))
    if kind == ".txt" and not tabbed:
        dialects.append(_Dialect(" ", quoted=False, spaced=True))

    def fit(dialect: _Dialect) -> tuple[int, int]:
        rows = [cells for _, cells in dialect.sample(lines, path)]
        header = max((len(cells) for cells in rows if layout.is_header(cells)), default=0)
        if tabbed and dialect.quoted and not header:
            return -1, 0
        return header, sum(_filled(cells) == len(layout.ids) for cells in rows) if not header else 0

    return max(dialects, key=fit)


def _find_header(sample: list[Row], layout: Layout, path: Path, notes: list[str]) -> Row:
    """The header and its line, or line 0 and no cells. Titles may stand above it."""
    for index, (line, cells) in enumerate(sample):
        if layout.is_header(cells) and not _is_fact(cells, sample, layout):
            if index:
                titles = ["".join(title).strip() for _, title in sample[:index]]
                notes.append(f"{path}: skipped what stands above the header: {some(titles)}.")
            return line, cells
        if _filled(cells) >= 3 and not cells[0].startswith("#"):
            break
    if sample and not layout.positional:
        raise DataError(
            f"{path}, line {sample[0][0]}: expected a header with id and any of "
            f"{', '.join(list(layout.names)[1:])}, but found {some(sample[0][1])}."
        )
    if sample:
        _refuse_doubtful_start(sample, layout, path)
    return 0, []


def _is_fact(cells: list[str], sample: list[Row], layout: Layout) -> bool:
    """Whether a row such as `source type target` is data after all: other rows have its relation."""
    return (
        layout.positional
        and len(cells) == 3
        and any(other != cells and other[1:2] == cells[1:2] for _, other in sample)
    )


def _refuse_doubtful_start(sample: list[Row], layout: Layout, path: Path) -> None:
    line, first = sample[0]
    known = {layout.column_of(cell) for cell in first if len(cell) > 1} - {None}
    if len(known) == 2 and not _is_fact(first, sample, layout):
        raise DataError(
            f"{path}, line {line}: {some(first)} may be a header or a fact. "
            "Start the file with the header head, relation, tail."
        )
    if all(cell[:1] == cell[-1:] == '"' for _, cells in sample for cell in cells):
        raise DataError(
            f"{path}: every cell is in quotes, which in a TSV are part of the id. "
            "If they are only quoting, give the file the ending .csv."
        )


def _chunks(path: Path, dialect: _Dialect) -> Iterator[pl.DataFrame]:
    """`line` and `cells` of every row that is not blank."""
    for chunk, separator in _joined_rows(path, dialect):
        # Files joined with `cat` keep a byte-order mark at each seam.
        text = pl.col("text").str.strip_prefix("\ufeff")
        yield chunk.filter(text.str.contains(f"[^\\s{separator}]")).select(
            "line", cells=text.str.split(separator)
        )


def _joined_rows(path: Path, dialect: _Dialect) -> Iterator[tuple[pl.DataFrame, str]]:
    """Each row as one string, since polars splits strings far faster than it takes in Python lists."""
    if dialect == _Dialect("\t", quoted=False):
        with open_text(path) as file:
            start = 1
            while lines := list(islice(file, CHUNK_ROWS)):
                text = pl.Series("text", lines).str.strip_suffix("\n")
                yield text.to_frame().with_row_index("line", start), "\t"
                start += len(lines)
        return
    with open_text(path, newline="") as file:
        rows = dialect.rows(file, path)
        while joined := {line: "\0".join(cells) for line, cells in islice(rows, CHUNK_ROWS)}:
            yield pl.DataFrame({"line": list(joined), "text": list(joined.values())}), "\0"


def _refuse_stray_cells(rows: pl.DataFrame, expected: set[int], path: Path) -> None:
    cells = pl.col("cells")
    stray = [
        cells.list.get(at, null_on_oob=True).str.strip_chars() != ""
        for at in set(range(max(expected))) - expected
    ]
    width = max(expected) + 1
    suspects = rows if stray else rows.filter(cells.list.len() > width)
    stray.append(cells.list.slice(width).list.join("").str.strip_chars() != "")
    for line, found in suspects.filter(pl.any_horizontal(stray)).head(1).iter_rows():
        raise DataError(
            f"{path}, line {line}: expected {len(expected)} columns, but found {len(found)}: {some(found)}."
        )


def _refuse_doubtful_ids(table: pl.DataFrame, layout: Layout, path: Path) -> None:
    """Trimming an id could merge two entities, and keeping a stray space could split one."""
    short = table.filter(pl.any_horizontal(pl.col(layout.ids).is_null()))
    for line, *cells in short.head(1).iter_rows():
        found = [cell for cell in cells if cell is not None]
        raise DataError(
            f"{path}, line {line}: expected {len(cells)} columns, but found {len(found)}: {some(found)}."
        )
    for column in layout.ids:
        ids = pl.col(column)
        padded = table.filter(ids.str.strip_chars().str.len_bytes() != ids.str.len_bytes())
        for line, value in padded.select("line", column).head(1).iter_rows():
            raise DataError(
                f"{path}, line {line}: the {column} {value!r} starts or ends with white space. Remove it; "
                "or, if it is part of the id, give the table as JSON Lines or Parquet."
            )
