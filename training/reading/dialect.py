"""How a delimited file is written, judged from its opening lines: separator, quoting and header."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from mckgc.model.errors import DataError
from mckgc.training.reading.columns import Layout
from mckgc.training.reading.files import format_of, open_text

SAMPLE_LINES = 100
_LONGEST_CELL = 2**24
_PLAIN_HEADERS = (["head", "relation", "tail"], ["subject", "predicate", "object"], ["source", "relation", "target"])

Row = tuple[int, list[str]]
"""A line number and the cells that start on that line."""


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool
    spaced: bool = False
    """Whether a space follows every separator, as in `a, b, c`."""

    def rows(self, lines: Iterable[str], path: Path, *, strict: bool = True, first_line: int = 1) -> Iterator[Row]:
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        reader = csv.reader(
            lines,
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=self.spaced,
            strict=strict,
        )
        line = first_line
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + first_line
        except csv.Error as error:
            raise DataError(
                f"{path}, line {line}: a quoted cell is not closed properly ({error}). "
                'A quote inside a quoted cell is written "".'
            ) from error

    def sample(self, lines: Sequence[str], path: Path) -> list[Row]:
        return [row for row in self.rows(lines, path, strict=False) if filled(row[1])]


TSV = Dialect("\t", quoted=False)


@dataclass(frozen=True)
class Opening:
    dialect: Dialect
    titles: list[str]
    """What stands above the header."""
    header: list[str]
    """Empty when there is none."""
    header_line: int


def opening_lines(path: Path) -> list[str]:
    with open_text(path) as file:
        return list(islice(without_nul(file, path), SAMPLE_LINES))


def read_opening(path: Path, layout: Layout) -> Opening:
    lines = opening_lines(path)
    dialect = _choose_dialect(lines, layout, path)
    sample = dialect.sample(lines, path)
    for index, (line, cells) in enumerate(sample):
        if _is_header(cells, layout) and not _is_fact(cells, sample):
            return Opening(dialect, [" ".join(title).strip() for _, title in sample[:index]], cells, line)
        if filled(cells) >= 3 and not cells[0].startswith("#"):
            break
    if sample and layout.positional:
        _refuse_quoted_cells(sample, path)
    return Opening(dialect, [], [], 0)


def without_nul(lines: Iterable[str], path: Path, first_line: int = 1) -> Iterator[str]:
    for number, line in enumerate(lines, first_line):
        if "\0" in line:
            raise DataError(f"{path}, line {number}: found a NUL byte. Remove it, or save as UTF-8.")
        yield line


def filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _is_header(cells: Sequence[str], layout: Layout) -> bool:
    # One word such as `entity` may well be a label.
    known = [cell.strip().lower() for cell in cells if layout.column_of(cell)]
    return layout.is_header(cells) and (len(known) > 1 or known == ["id"])


def _choose_dialect(lines: list[str], layout: Layout, path: Path) -> Dialect:
    """The first of the format's dialects under which the lines have a header, or else fit best."""
    kind = format_of(path)

    def header_width(dialect: Dialect) -> int:
        rows = dialect.sample(lines, path)
        return max((len(cells) for _, cells in rows if _is_header(cells, layout)), default=0)

    def fit(dialect: Dialect) -> tuple[int, int]:
        rows = dialect.sample(lines, path)
        return header_width(dialect), sum(filled(cells) == len(layout.ids) - layout.blanks for _, cells in rows)

    # Ids in a TSV hold commas, spaces and quotes. One tab rules out every other separator, and
    # only a header in quotes, as R writes it, shows that the quotes are quoting.
    if kind != ".csv" and any("\t" in line for line in lines):
        return max([TSV, Dialect("\t", quoted=True)], key=header_width)
    dialects = [quoting(separator, lines, path) for separator in ",;\t|"]
    if kind == ".txt":
        dialects.append(Dialect(" ", quoted=False, spaced=True))
    if kind != ".csv":
        # A list of ids alone is a table too, and its commas separate nothing.
        if not layout.positional and max(map(header_width, dialects)) < 2:
            return TSV
        dialects.insert(0, TSV)
    return max(dialects, key=fit)


def quoting(separator: str, lines: list[str], path: Path) -> Dialect:
    rows = Dialect(separator, quoted=True).sample(lines, path)
    later_cells = [cell for _, cells in rows for cell in cells[1:3] if cell]
    spaced = bool(later_cells) and all(cell.startswith(" ") for cell in later_cells)
    return Dialect(separator, quoted=True, spaced=spaced)


def _is_fact(cells: list[str], sample: list[Row]) -> bool:
    """Whether a row such as `h r t` is data after all: other rows have its relation and one of its ends."""
    others = [other for _, other in sample if other != cells and len(other) == len(cells) == 3]
    return (
        [cell.lower() for cell in cells] not in _PLAIN_HEADERS
        and any(other[1] == cells[1] for other in others)
        and any({other[0], other[2]} & {cells[0], cells[2]} for other in others)
    )


def _refuse_quoted_cells(sample: list[Row], path: Path) -> None:
    if all(cell[:1] == cell[-1:] == '"' for _, cells in sample for cell in cells):
        raise DataError(
            f"{path}: every cell is in quotes, which in a TSV are part of the id. "
            "If they are only quoting, give the file the ending .csv."
        )
