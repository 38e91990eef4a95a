"""Tables in delimited text. Quotes are ordinary characters in a TSV, and quoting in a CSV."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import polars as pl

from mckgc.model.errors import DataError
from mckgc.training.reading.columns import Layout, is_row_counter
from mckgc.training.reading.dialect import TSV, Dialect, Opening, read_opening, without_nul
from mckgc.training.reading.files import CHUNK_ROWS, open_text, some

_ROWS_TO_JUDGE = 30
"""Fewer rows than this say too little about which column is which."""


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
    for chunk in _chunks(path, opening.dialect):
        # Files joined with `cat` repeat the header.
        is_header = pl.col("cells") == pl.lit(header, pl.List(pl.String))
        rows = chunk.filter(pl.col("line") > opening.header_line, ~is_header)
        if opening.titles and opening.titles[0].startswith("```"):
            rows = rows.filter(pl.col("cells") != ["```"])
        cells = {name: pl.col("cells").list.get(at, null_on_oob=True) for name, at in positions.items()}
        yield _with_faults(rows, named).with_columns(**cells), opening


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
            raise DataError(f"{path}, line {line}: {fault}.")
        table = rows.drop("cells", "fault")
        _refuse_doubtful_ids(table, layout, path)
        if not (header or index) and len(table) >= _ROWS_TO_JUDGE:
            _judge_without_header(table, path, notes)
        yield table


def _judge_without_header(facts: pl.DataFrame, path: Path, notes: list[str]) -> None:
    """Relations are the few values that no other column shares; some benchmarks put them last."""
    heads, middles, tails = (set(facts[name].unique()) for name in ("head", "relation", "tail"))
    for odd, ends, order in ((tails, heads, "head, tail, relation"), (heads, tails, "relation, head, tail")):
        if len(odd) < len(middles) < 2 * len(middles & ends) and odd.isdisjoint(middles | ends):
            raise DataError(f"{path}: the columns look like {order}. Start the file with a header that names them.")
    line, head, relation, tail = facts.row(0)
    later = facts[1:].filter(
        (pl.col("relation") == relation) | pl.any_horizontal(pl.col("head", "tail").is_in([head, tail]))
    )
    if later.is_empty() and len(middles) * 10 <= len(facts):
        notes.append(
            f"{path}, line {line}: {some([head, relation, tail])} is read as a fact, though no row after it "
            "has any of these ids. If it is a header, write it as head, relation, tail."
        )


def _chunks(path: Path, dialect: Dialect) -> Iterator[pl.DataFrame]:
    """`line` and `cells` of every row that is not blank."""
    for chunk, separator in _joined_rows(path, dialect):
        # Files joined with `cat` keep a byte-order mark at each seam.
        text = pl.col("text").str.strip_prefix("\ufeff")
        yield chunk.filter(text.str.contains(f"[^\\s{separator}]")).select("line", cells=text.str.split(separator))


def _joined_rows(path: Path, dialect: Dialect) -> Iterator[tuple[pl.DataFrame, str]]:
    """Each row as one string, since polars splits strings far faster than it takes in Python lists."""
    if dialect == TSV:
        with open_text(path) as file:
            start = 1
            while lines := list(islice(file, CHUNK_ROWS)):
                text = pl.Series("text", lines).str.strip_suffix("\n")
                yield text.to_frame().with_row_index("line", start), "\t"
                start += len(lines)
        return
    with open_text(path, newline="") as file:
        rows = dialect.rows(without_nul(file, path), path)
        while joined := {line: "\0".join(cells) for line, cells in islice(rows, CHUNK_ROWS)}:
            yield pl.DataFrame({"line": list(joined), "text": list(joined.values())}), "\0"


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
    short = table.filter(pl.any_horizontal(pl.col(layout.ids).is_null()))
    for line, *cells in short.head(1).iter_rows():
        found = [cell for cell in cells if cell is not None]
        raise DataError(f"{path}, line {line}: expected {len(cells)} columns, but found {len(found)}: {some(found)}.")
    for column in layout.ids:
        ids = pl.col(column)
        padded = table.filter(ids.str.strip_chars().str.len_bytes() != ids.str.len_bytes())
        for line, value in padded.select("line", column).head(1).iter_rows():
            raise DataError(
                f"{path}, line {line}: the {column} {value!r} starts or ends with white space. Remove it; "
                "or, if it is part of the id, give the table as JSON Lines or Parquet."
            )
