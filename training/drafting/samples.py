"""Finds the tables and RDF files of a folder, and reads the start of each table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from mckgc.model.encoders.modality import PRETRAINED
from mckgc.model.errors import DataError
from mckgc.training.drafting.profiles import Profile, snake
from mckgc.training.reading.builder import Split
from mckgc.training.reading.columns import ENTITIES, FACTS, NEO4J_FIELD
from mckgc.training.reading.doubts import in_brackets
from mckgc.training.reading.files import RDF, format_of, is_prose, naming_failures, parts_of, stem_of
from mckgc.training.reading.mapped.cells import clean
from mckgc.training.reading.mapped.databases import DATABASES, ForeignKey, declared_keys, table_names
from mckgc.training.reading.mapped.mapping import Column, Source
from mckgc.training.reading.mapped.rows import FORMATS, TEXT_TABLES, WORKBOOKS, read_rows, sheet_names
from mckgc.training.reading.sources import SPLIT_NAMES, holds_attributes, names_relations

SAMPLE_ROWS = 20_000
_SPLITS = {name: split for split, names in SPLIT_NAMES.items() for name in names}


@dataclass(eq=False)
class Sample:
    source: Source
    columns: list[Profile]
    primary_key: list[Profile] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)

    @property
    def word(self) -> str:
        """The table's name."""
        name = self.source.name
        is_nameless = name is None or re.fullmatch(r"(?i)(sheet|tabelle|feuil|hoja|table) ?[0-9]*", name)
        stem = re.sub(r"(?i)([-_.]part[-_]?[0-9]+)?(\.\w+)?(\.gz)?$", "", Path(self.source.file).name, count=1)
        return snake((stem or "table") if is_nameless or name is None else name)

    @property
    def is_whole(self) -> bool:
        return len(self.columns[0].cells) < SAMPLE_ROWS

    @property
    def has_names(self) -> bool:
        return self.source.header is not False and not all(it.name.isdecimal() for it in self.columns)

    def column(self, profile: Profile) -> Column:
        return profile.name if self.source.header is not False else int(profile.name.removeprefix("#"))

    def named(self, *words: str) -> Profile | None:
        """The column that has the earliest of these names, and any values."""
        plain = {it.word.replace("_", ""): it for it in reversed(self.columns) if it.kind != "empty"}
        return next((plain[it] for word in words if (it := word.replace("_", "")) in plain), None)


def split_of(file: str) -> Split | None:
    return _SPLITS.get(stem_of(Path(file)))


def data_files(folder: Path) -> Iterator[Path]:
    """A folder of parts counts as one file. Bundles, vectors and OpenKE's numbered files are passed over."""
    if parts_of(folder):
        yield folder
    elif not (folder / "manifest.json").exists() or not any(folder.glob("*.safetensors")):
        for path in sorted(folder.iterdir()):
            stem = stem_of(path)
            if is_prose(path) or stem.startswith(("~$", "__")) or stem.endswith("2id"):
                continue
            if path.is_dir():
                yield from () if path.is_symlink() else data_files(path)
            elif format_of(path) in (*FORMATS, *RDF) and stem not in (f"{it}_features" for it in PRETRAINED):
                yield path


def read_samples(folder: Path, paths: list[Path], passed_over: list[str]) -> list[Sample]:
    """`passed_over` is told of each table that cannot be read, or is empty."""
    samples, headers = [], dict(_separate_headers(paths))
    for path in paths:
        file = path.relative_to(folder).as_posix()
        try:
            if path in headers or (path.parent == folder and (names_relations(path) or holds_attributes(path))):
                continue
            for name in _names_within(path):
                if (sample := _read(path, Source(file=file, name=name), _header_for(path, headers))).columns:
                    samples.append(sample)
                else:
                    passed_over.append(f"{file}{f', {name}' if name else ''} has no rows.")
        except DataError as error:
            passed_over.append(str(error).replace(str(path), file))
    return samples


def _names_within(path: Path) -> list[str] | list[None]:
    with naming_failures(path):
        if format_of(path) in DATABASES:
            return table_names(path, views=False)
        return sheet_names(path) if format_of(path) in WORKBOOKS else [None]


def _separate_headers(paths: list[Path]) -> Iterator[tuple[Path, list[str]]]:
    """neo4j-admin allows a header in a file of its own, such as `movies_header.csv`."""
    for path in paths:
        if re.search(r"[-_.]headers?$", stem_of(path)) and format_of(path) in TEXT_TABLES:
            for chunk in read_rows(path, Source(file=path.name), [], 1):
                if chunk.collect().is_empty():
                    yield path, chunk.collect_schema().names()[1:]


def _header_for(path: Path, headers: dict[Path, list[str]]) -> list[str] | None:
    stem = re.sub(r"[-_.]?(part)?[-_]?[0-9]*$", "", stem_of(path), count=1)
    beside = (
        names
        for other, names in headers.items()
        if other.parent == path.parent and re.sub(r".headers?$", "", stem_of(other)) == stem
    )
    return next(beside, None)


def _read(path: Path, source: Source, header: list[str] | None) -> Sample:
    def profiles(source: Source, limit: int) -> list[Profile]:
        with naming_failures(path):
            chunk = next(read_rows(path, source, [], limit), pl.LazyFrame({"row": []}))
            return [
                Profile(cells.name, cells)
                for cells in chunk.drop(pl.selectors.first()).select(clean(pl.all())).collect()
            ]

    kind = format_of(parts_of(path)[0] if path.is_dir() else path)
    if kind == ".sif" and not header:
        first_row = profiles(source.model_copy(update={"header": False}), 1)
        source = source.model_copy(
            update={"header": sum(bool(FACTS.column_of(it.cells[0] or "")) for it in first_row) > 1}
        )
    elif header:
        source = source.model_copy(update={"header": header})
    columns = profiles(source, SAMPLE_ROWS)
    if not header and kind in (*TEXT_TABLES, *WORKBOOKS, "") and source.header and not _is_header(columns):
        source = source.model_copy(update={"header": False})
        columns = profiles(source, SAMPLE_ROWS)
    if not columns or columns[0].cells.is_empty():
        return Sample(source, [])
    if len(columns) > 1 and in_brackets(columns[0].values, columns[-1].values) and len(columns[0].values):
        raise DataError(f"{path}: each row stands in brackets, which would become part of its ids. Remove them.")
    sample = Sample(source, columns)
    if source.name and format_of(path) in DATABASES:
        primary, sample.foreign_keys = declared_keys(path, source.name)
        sample.primary_key = [it for name in primary for it in columns if it.name == name]
    return sample


def _is_header(columns: list[Profile]) -> bool:
    """Whether the names, which are the first row, are unlike the values below them."""
    names = [it.name for it in columns]
    if names == [str(at) for at in range(len(names))] and any(it.kind == "word" for it in columns):
        return True  # As pandas names the columns of a table that has no names.
    known = [it for it in columns if len(it.name) > 1 and (FACTS.column_of(it.name) or ENTITIES.column_of(it.name))]
    if len(known) >= 2 or any(NEO4J_FIELD.fullmatch(name) for name in names):
        return True
    first = [Profile(name, pl.Series([name])) for name in names]
    if any(
        it.is_measure and it.word.isidentifier() and not cell.is_measure
        for it, cell in zip(columns, first, strict=True)
    ):
        return True
    below = pl.concat([pl.Series([], dtype=pl.String), *(it.values for it in columns)])
    like_values = any(cell.is_measure or re.search(r"://|^/|^<|^\w+::?\w", cell.name) for cell in first)
    numbered = any(
        re.search("[0-9]", it.name)
        and (it.values.str.replace_all("[0-9]+", "0") == re.sub("[0-9]+", "0", it.name)).any()
        for it in columns
    )
    return not (
        below.is_empty() or like_values or numbered or (below.is_in(names).any() and not known and len(names) <= 5)
    )
