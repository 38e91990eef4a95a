"""Tables in delimited text. Quotes are ordinary characters in a TSV, and quoting in a CSV."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import polars as pl

from mckgc.model.errors import DataError
from mckgc.training.reading.columns import NEO4J_FIELD, SEVERAL, Layout, is_row_counter
from mckgc.training.reading.dialect import TSV, Dialect, Opening, read_opening, without_nul
from mckgc.training.reading.doubts import refuse_doubtful_shape, refuse_unknown_header
from mckgc.training.reading.files import CHUNK_ROWS, TRY_INIT, open_text, some

_WIDEST_REGULAR = 200


def read_cells(path: Path, layout: Layout, notes: list[str]) -> Iterator[tuple[pl.DataFrame, Opening]]:
    """Chunks of rows, each with how the file opens. A row has its `line` and `cells`, the layout's columns that the
    file has, and a `fault` if a cell lies outside the header's columns.
    """
    opening = read_opening(path, layout)
    header = opening.header
    if opening.titles:
        notes.append(f"{path}: skipped what stands above the header: {some(opening.titles)}.")
    positions = layout.positions(header or layout.ids, str(path), notes)
    named = {at for at, name in enumerate(header) if name.strip() or is_row_counter(name, at)}
    named |= set(positions.values())
    for chunk in read_lines(path, opening.dialect):
        rows = below_header(chunk, opening)
        cells = {name: pl.col("cells").list.get(at, null_on_oob=True) for name, at in positions.items()}
        yield _with_faults(rows, named).with_columns(**(cells | _neo4j_cells(header, positions, cells))), opening


def below_header(chunk: pl.DataFrame, opening: Opening) -> pl.DataFrame:
    """Without the header, which files joined with `cat` repeat, and without Markdown's rule and fence."""
    line, cells = pl.col("line"), pl.col("cells")
    rows = chunk.filter(line > opening.header_line, cells != pl.lit(opening.header, pl.List(pl.String)))
    if opening.header and len(rows) and rows["line"][0] == opening.header_line + 1:
        rows = rows[int(all(re.fullmatch(r"\s*(:?-+:?)?\s*", cell) for cell in rows["cells"][0])) :]
    return rows.filter(cells != ["```"]) if opening.titles and opening.titles[0].startswith("```") else rows


def _neo4j_cells(header: list[str], positions: dict[str, int], cells: dict[str, pl.Expr]) -> dict[str, pl.Expr]:
    """neo4j-admin parts a node's labels with semicolons, and names the id space of each end in the header."""
    found = {}
    for column, at in positions.items():
        if header and (field := NEO4J_FIELD.fullmatch(header[at].strip())):
            if field["role"] == "LABEL":
                found[column] = cells[column].str.replace_all(";", SEVERAL, literal=True)
            elif field["space"] and column in ("head", "tail"):
                found[f"{column}_type"] = pl.lit(field["space"])
    return found


def read_delimited(path: Path, layout: Layout, notes: list[str]) -> Iterator[pl.DataFrame]:
    """Chunks with a `line` column and the layout's columns that the file has."""
    for index, (rows, opening) in enumerate(read_cells(path, layout, notes)):
        header = opening.header
        if len(rows) and not (header or layout.positional):
            raise DataError(
                f"{path}, line {rows['line'][0]}: expected a header with id and any of "
                f"{', '.join(list(layout.names)[1:])}, but found {some(rows['cells'][0])}."
            )
        if opening.dialect == TSV and not layout.positional:
            _refuse_broken_lines(rows, len(header), path)
        for line, fault in rows.select("line", "fault").drop_nulls().head(1).iter_rows():
            raise DataError(f"{path}, line {line}: {fault}.{'' if header else f' {TRY_INIT}'}")
        table = rows.drop("cells", "fault")
        _refuse_doubtful_ids(table, layout, path)
        if layout.positional and not (header or index):
            refuse_unknown_header(table, str(path))
            refuse_doubtful_shape(table, str(path))
        yield table


def read_lines(path: Path, dialect: Dialect, chunk_rows: int | None = None) -> Iterator[pl.DataFrame]:
    """`line` and `cells` of every row that is not blank."""
    for chunk, separator in _joined_rows(path, dialect, chunk_rows or CHUNK_ROWS):
        # Files joined with `cat` keep a byte-order mark at each seam.
        text = pl.col("text").str.strip_prefix("\ufeff")
        yield chunk.filter(text.str.contains(f"[^\\s{separator}]")).select("line", cells=text.str.split(separator))


def _joined_rows(path: Path, dialect: Dialect, chunk_rows: int) -> Iterator[tuple[pl.DataFrame, str]]:
    """Each row as one string, since polars splits strings far faster than it takes in Python lists."""
    if dialect == TSV:
        with open_text(path) as file:
            start = 1
            while lines := list(islice(file, chunk_rows)):
                text = pl.Series("text", lines).str.strip_suffix("\n")
                yield text.to_frame().with_row_index("line", start), "\t"
                start += len(lines)
        return
    with open_text(path, newline="") as file:
        start = 1
        while (lines := list(islice(file, chunk_rows))) and (whole := _regular_rows(lines, dialect)) is not None:
            yield whole.with_row_index("line", start), "\0"
            start += len(lines)
        rows = dialect.rows(without_nul(chain(lines, file), path, start), path, first_line=start)
        while joined := {line: "\0".join(cells) for line, cells in islice(rows, chunk_rows)}:
            yield pl.DataFrame({"line": list(joined), "text": list(joined.values())}), "\0"


def _regular_rows(lines: list[str], dialect: Dialect) -> pl.DataFrame | None:
    """polars parses several times faster than `csv`, but lets faults pass. It gets only lines that have none:
    each is a whole row, with as many cells as the first, and with quotes only around cells.
    """
    separator = dialect.separator
    width = re.sub(r'"[^"]*"', "", lines[0]).count(separator) + 1
    if dialect.spaced or not (dialect.quoted and separator.isascii() and 1 < width <= _WIDEST_REGULAR):
        return None
    code = rf"\x{ord(separator):02x}"
    cell = rf'(?:"(?:[^"\x00]|"")*"|[^"{code}\r\n\x00]*)'
    if not pl.Series(lines).str.contains(rf"^{cell}(?:{code}{cell}){{{width - 1}}}(?:\r?\n)?$").all():
        return None
    cells = pl.read_csv("".join(lines).encode(), has_header=False, separator=separator, infer_schema=False)
    return cells.select(text=pl.concat_str(pl.all().fill_null(""), separator="\0"))


def _refuse_broken_lines(rows: pl.DataFrame, width: int, path: Path) -> None:
    """Spreadsheets and pandas quote a cell that has a line break. Its last line would pass for an entity."""
    first, last = pl.col("cells").list.first(), pl.col("cells").list.last()
    opens = last.str.starts_with('"') & (last.str.count_matches('"') % 2 == 1)
    closes = first.str.ends_with('"') & (first.str.count_matches('"') % 2 == 1)
    marked = rows.with_columns(opened=pl.when(opens).then("line").forward_fill().shift())
    ends = marked.filter(closes, pl.col("cells").list.len() < width).drop_nulls("opened")
    for line in ends["opened"].head(1):
        raise DataError(
            f"{path}, line {line}: a cell in quotes runs over several lines, which a TSV cannot hold. "
            "Give the file the ending .csv, where quoting counts and tabs still separate."
        )


def _with_faults(rows: pl.DataFrame, expected: set[int]) -> pl.DataFrame:
    cells = pl.col("cells")
    stray = [
        cells.list.get(at, null_on_oob=True).str.strip_chars() != "" for at in set(range(max(expected))) - expected
    ]
    width = max(expected) + 1
    suspects = rows if stray else rows.filter(cells.list.len() > width)
    stray.append(cells.list.slice(width).list.join("").str.strip_chars() != "")
    faults = {
        line: f"expected {len(expected)} columns, but found {len(found)}: {some(found)}"
        for line, found in suspects.filter(pl.any_horizontal(stray)).iter_rows()
    }
    return rows.with_columns(fault=pl.col("line").replace_strict(faults, default=None, return_dtype=pl.String))


def _refuse_doubtful_ids(table: pl.DataFrame, layout: Layout, path: Path) -> None:
    """Trimming an id could merge two entities, and keeping a stray space could split one."""
    short = table.select("line", *layout.ids).filter(pl.any_horizontal(pl.col(layout.ids).is_null()))
    for line, *cells in short.head(1).iter_rows():
        found = [cell for cell in cells if cell is not None]
        raise DataError(
            f"{path}, line {line}: expected {len(cells)} columns, but found {len(found)}: {some(found)}. {TRY_INIT}"
        )
    for column in layout.ids:
        ids = pl.col(column)
        padded = table.filter(ids.str.strip_chars().str.len_bytes() != ids.str.len_bytes())
        for line, value in padded.select("line", column).head(1).iter_rows():
            raise DataError(
                f"{path}, line {line}: the {column} {value!r} starts or ends with white space. Remove it; "
                "or, if it is part of the id, give the table as JSON Lines or Parquet."
            )
