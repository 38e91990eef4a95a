"""Reading the files of `discover`, `audit` and `duplicates` once their `decision` column is filled in."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl

from mckgc.model.bundle.files import read_bundle
from mckgc.model.bundle.manifest import MANIFEST
from mckgc.model.errors import BundleError, DataError
from mckgc.training.data.graph import Graph
from mckgc.training.data.triple_sets import SLOTS
from mckgc.training.log import Log
from mckgc.training.reading.files import DELIMITED, JSON_LINES, format_of, naming_failures, some
from mckgc.training.reading.mapped.layout import loose
from mckgc.training.reading.mapped.mapping import Source
from mckgc.training.reading.mapped.rows import LINE, WORKBOOKS, read_rows, sheet_names
from mckgc.training.updating.decisions import RULINGS, Decisions, refuse
from mckgc.training.updating.spreadsheet_ids import KnownIds, kept_spelling

DecisionSources = str | Path | Sequence[str | Path]
"""Filled files, and bundles whose decisions are to be taken over."""

_FORMATS = (*DELIMITED, *WORKBOOKS, *JSON_LINES, ".json", ".parquet")
_PAIR, _REPLACEMENT = ("id", "other"), ("replacement head", "replacement tail")
_IDS = (*SLOTS, *_PAIR, *_REPLACEMENT)
_LABELS = {"id": "label"} | dict.fromkeys(_REPLACEMENT, "replacement label")
"""The label columns that are not named after their id column."""
_ON_FACTS = {"add": "true", "keep": "true", "reject": "false", "remove": "false", "replace": "replace"}
_ON_PAIRS = {"merge": "same", "reject": "distinct"}
_AGREES = {"yes": True, "y": True, "no": False, "n": False}

_Row = dict[str, str]
_Ruling = tuple[str, str, str, str]


def _paths(sources: DecisionSources) -> list[Path]:
    return [Path(it).expanduser() for it in ([sources] if isinstance(sources, str | Path) else sources)]


def read_decisions(
    sources: DecisionSources, earlier: Decisions, entities: pl.DataFrame, relations: pl.DataFrame, log: Log
) -> Decisions:
    """`earlier`, then each bundle's, and then all the files' together. A file may name only the tables' ids."""
    paths = _paths(sources)
    decisions, files = earlier, [path for path in paths if not path.is_dir()]
    for bundle in filter(Path.is_dir, paths):
        decisions = decisions.followed_by(Decisions.of(read_bundle(bundle).model).as_rulings(str(bundle)))
    if not files:
        return decisions
    reader = _Reader(decisions, entities, relations)
    for path in files:
        if not reader.read(path):
            log.note(f"{path} has no decision filled in.")
    refuse(reader.problems)
    return decisions.followed_by(pl.DataFrame(reader.rulings, RULINGS, orient="row"))


def decisions_for_training(sources: DecisionSources | None, graph: Graph, out: Path, log: Log) -> Decisions:
    """Without `sources`, it warns if the bundle that is to be replaced has decisions."""
    # A scheduled run names its own bundle, which is not there the first time.
    is_first = not (out / MANIFEST).exists()
    if paths := [path for path in _paths(sources or []) if not (is_first and path.resolve() == out.resolve())]:
        decisions = read_decisions(paths, Decisions(), graph.entities, graph.relations, log)
        log.note(f"{len(decisions):,} decisions hold for this model, as far as the graph still has their ids.")
        return decisions
    # A folder that is no bundle, or a damaged one, has none to lose.
    with suppress(BundleError):
        if held := len(Decisions.of(read_bundle(out).model)):
            log.note(
                f"The bundle that this replaces has {held:,} decisions. They are kept only with --decisions {out}."
            )
    return Decisions()


class _Reader:
    def __init__(self, earlier: Decisions, entities: pl.DataFrame, relations: pl.DataFrame) -> None:
        self.rulings: list[tuple[str, ...]] = []
        self.problems: list[str] = []
        labels = dict(entities["id", "label"].iter_rows())
        merged = dict.fromkeys([*earlier.survivors, *earlier.survivors.values()])
        self._entities = KnownIds("entity", merged | labels)
        self._relations = KnownIds("relation", dict(relations["id", "label"].iter_rows()))

    def read(self, path: Path) -> int:
        """Returns the number of rows with a decision."""
        table = _read_table(path)
        unit = "line" if table.columns[0] == LINE and format_of(path) not in WORKBOOKS else "row"
        trusted = any(kept_spelling(table[name].unique()) for name in _IDS if name in table.columns)
        in_spreadsheet = format_of(path) in (*DELIMITED, *WORKBOOKS)
        decided = table.filter(pl.col("decision").str.contains(r"\S"))
        for row in decided.iter_rows(named=True):
            place = f"{path}, {unit} {row[table.columns[0]]}"

            def id_in(column: str, row: _Row = row) -> str:
                known, cell = self._relations if column == "relation" else self._entities, row[column]
                if not cell:
                    raise DataError(f"the {column} is empty.")
                label = row.get(f"{column} label", row.get(_LABELS.get(column, ""), ""))
                return known.from_spreadsheet(cell, label, trusted) if in_spreadsheet else known.exact(cell)

            try:
                self.rulings += [(*ruling, place) for ruling in _rulings(row, id_in)]
            except DataError as error:
                self.problems.append(f"{place}: {error}")
        return len(decided)


def _rulings(row: _Row, id_in: Callable[[str], str]) -> list[_Ruling]:
    word = row["decision"].strip().casefold()
    on_pairs, is_audit = not row.keys() >= set(SLOTS), not row.keys().isdisjoint(_REPLACEMENT)
    # Beside a doubted fact, a bare answer may be to the fact or to the doubt.
    if is_audit and (word in _AGREES or word == "reject"):
        raise DataError(f"{word!r} could be said of the fact or of the doubt. Write keep, remove or replace.")
    if word in _AGREES:
        word = ("merge" if on_pairs else "add") if _AGREES[word] else "reject"
    if (verdict := (_ON_PAIRS if on_pairs else _ON_FACTS).get(word)) is None:
        choices = "merge or reject" if on_pairs else "keep, remove or replace" if is_audit else "add or reject"
        raise DataError(f"{row['decision'][:80]!r} is not a decision. Write {choices}, or leave the cell empty.")
    if on_pairs:
        one, other = map(id_in, _PAIR)
        if one == other:
            raise DataError(f"the id and the other are both {one!r}.")
        return [(one, "", other, verdict)]
    head, relation, tail = map(id_in, SLOTS)
    if verdict != "replace":
        return [(head, relation, tail, verdict)]
    new_head, new_tail = (
        old if row.get(f"replacement {end}", "") in ("", row[end]) else id_in(f"replacement {end}")
        for end, old in (("head", head), ("tail", tail))
    )
    if (new_head, new_tail) == (head, tail):
        raise DataError("there is no other fact to replace it with. Fill in replacement_head or replacement_tail.")
    return [(head, relation, tail, "false"), (new_head, relation, new_tail, "true")]


def _read_table(path: Path) -> pl.DataFrame:
    """Text without nulls, under loosely spelled names. The first column says where each row was."""
    if not path.is_file():
        raise DataError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    if format_of(path) not in _FORMATS:
        raise DataError(f"{path}: a file of decisions ends in one of {', '.join(_FORMATS)}.")
    with naming_failures(path):
        sheets = sheet_names(path) if format_of(path) in WORKBOOKS else [None]
        tables = [_read_sheet(path, sheet) for sheet in sheets]
    found = [table for table in tables if "decision" in table.columns]
    if len(found) > 1:
        raise DataError(f"{path} has a decision column in several sheets. Save each sheet as a file of its own.")
    names = set((found or tables)[0].columns[1:])
    if not (found and (names >= set(SLOTS) or names >= set(_PAIR))):
        raise DataError(
            f"{path}: expected the column decision, beside head, relation and tail or beside id and other, "
            f"but found {some(sorted(names), 20) or 'none'}."
        )
    return found[0]


def _read_sheet(path: Path, sheet: str | None) -> pl.DataFrame:
    chunks = list(read_rows(path, Source(file="decisions", name=sheet), ("decision", *_IDS), None))
    table = pl.concat(chunks or [pl.LazyFrame(schema={LINE: pl.String})], how="diagonal").collect()
    place, *names = table.columns
    if [loose(name) for name in names].count("decision") > 1:
        raise DataError(f"{path} has several columns named decision. Keep one.")
    columns = {loose(name): table[name].fill_null("") for name in reversed(names)}
    return pl.DataFrame({place: table[place]} | columns)
