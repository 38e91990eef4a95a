"""How a table of unknown columns is written: its separator, its quoting, and where its header stands."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from statistics import median_low

from mckgc.training.reading.dialect import TSV, Dialect, Opening, Row, filled, opening_lines, quoting
from mckgc.training.reading.files import format_of, open_text
from mckgc.training.reading.mapped.mapping import Source

_QUOTED_CELL = r'"(?:[^"]|"")*+"'
_SPREADSHEET_ROWS = re.compile(rf'(?:(?:{_QUOTED_CELL}|[^"\t\n]*+)(?:[\t\n]|\Z))*+(?:"(?:[^"]|"")*+)?')
_SPACED = Dialect(" ", quoted=True, spaced=True)


def loose(name: str) -> str:
    """A column's name without the case and spacing that people and spreadsheets change."""
    return re.sub(r"[\s_]+", " ", name).strip().casefold()


def choose_dialect(path: Path, source: Source, limit: int | None) -> Dialect:
    """The separator under which the most rows have the same number of cells, and then the one that gives the most."""
    lines, kind = opening_lines(path), format_of(path)

    def fit(dialect: Dialect) -> tuple[float, bool, int]:
        widths = Counter(len(cells) for _, cells in dialect.sample(lines, path))
        width, rows = max(widths.items(), key=lambda it: it[::-1], default=(1, 0))
        return round(rows / max(widths.total(), 1), 1) * (width > 1), dialect == TSV, width

    has_tabs = any("\t" in line for line in lines)
    if source.separator:
        dialect = {"\t": TSV, " ": _SPACED}.get(source.separator) or quoting(source.separator, lines, path)
    elif kind != ".csv" and has_tabs:
        dialect = TSV
    else:
        tabs = [TSV, Dialect("\t", quoted=True)] * has_tabs
        dialect = max([quoting(separator, lines, path) for separator in ",;|"] + tabs, key=fit)
        if kind not in (".csv", ".tsv") and (kind == ".sif" or fit(dialect)[0] < 0.5):
            dialect = _SPACED
    if source.quoted is not None:
        return Dialect(dialect.separator, source.quoted, dialect.spaced)
    return Dialect("\t", quoted=True) if dialect == TSV and _quotes_are_quoting(path, limit) else dialect


def _quotes_are_quoting(path: Path, limit: int | None) -> bool:
    """Whether quotes stand only around whole cells, for a reason, as spreadsheets, pandas and R write a TSV."""
    with open_text(path) as file:
        starts_quoted = bool(re.fullmatch(rf"({_QUOTED_CELL}\t)+{_QUOTED_CELL}\n?", file.readline()))
        file.seek(0)
        text = "".join(islice((line for line in islice(file, limit) if '"' in line), 1000))
    needed = any(re.search(r'[,;"\t\n]', cell[1:-1]) for cell in re.findall(_QUOTED_CELL, text))
    return (needed or starts_quoted) and bool(_SPREADSHEET_ROWS.fullmatch(text))


def find_opening(dialect: Dialect, sample: list[Row], source: Source, wanted: Collection[str]) -> Opening:
    """The header is the row with the most of the `wanted` names, or else the first that is as full as most."""
    if not sample:
        return Opening(dialect, [], [], 0)
    usual, width = median_low(filled(cells) for _, cells in sample), median_low(len(cells) for _, cells in sample)
    names = set(map(loose, wanted))

    def is_title(cells: list[str]) -> bool:
        is_comment = cells[0].startswith(("#", "%")) and (len(cells) != width or source.header is not True)
        # A header may leave out the name of pandas' index.
        named = filled(cells) + (not cells[0].strip()) if source.header is True else len(cells)
        return is_comment or cells[0].startswith("sep=") or (named < usual and source.header is True)

    start = next((at for at, (_, cells) in enumerate(sample) if not is_title(cells)), 0)
    if source.header is True:
        matches = [len(names.intersection(map(loose, cells))) for _, cells in sample]
        start = matches.index(max(matches)) if max(matches) > matches[start] else start
    titles = [" ".join(cells).strip() for _, cells in sample[:start]]
    line, cells = sample[start]
    return Opening(dialect, titles, cells, line) if source.header is True else Opening(dialect, titles, [], line - 1)
