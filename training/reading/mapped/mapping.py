"""What a `graph.toml` may say. One kind of table covers wide tables, link tables, and node and edge files."""

import tomllib
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Annotated, Any, Self, overload

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from mckgc.model.errors import DataError
from mckgc.training.reading.builder import Split
from mckgc.training.reading.files import naming_failures

ROW_NUMBER = "#row"
"""Stands for a column that counts the rows from 1."""
BRACKETED = "[]"
"""As a `split`, stands for a list as JSON or Python writes it."""


def _inside_folder(name: str) -> str:
    path = PureWindowsPath(name)
    if path.anchor or ".." in path.parts:
        raise ValueError("give a path inside the folder of graph.toml")
    return str(PurePosixPath(*path.parts))


Text = Annotated[str, Field(min_length=1)]
File = Annotated[Text, AfterValidator(_inside_folder)]
Column = Text | Annotated[int, Field(ge=1)]
"""A name, or a position counted from 1."""
Columns = Column | Annotated[list[Column], Field(min_length=1)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class FromColumn(_Section):
    column: Column


Name = Text | FromColumn
"""The same for every row, or taken from a column."""


class Fact(_Section):
    """A fact that each row gives. An end that is not named is the row's own entity."""

    head: Columns | None = None
    head_type: Name | None = None
    head_label: Column | None = None
    head_key: Columns | None = None
    relation: Name
    tail: Columns
    tail_type: Name | None = None
    tail_label: Column | None = None
    tail_key: Columns | None = None
    split: Text | list[Text] = []

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.head is None and (self.head_type or self.head_label or self.head_key):
            raise ValueError("head_type, head_label and head_key need head")
        if self.split and (self.tail_label or isinstance(self.tail, list)):
            raise ValueError("split needs a tail of one column, and no tail_label")
        return self


class Source(_Section):
    """Where a table is, and how it is written."""

    file: File
    name: Text | None = None
    header: bool | list[str] = True
    separator: Annotated[str, Field(pattern=r"^[^\w\"\r\n\\\[\]^-]$")] | None = None
    quoted: bool | None = None


class Table(Source):
    id: Columns | None = None
    type: Name | None = None
    categories: Name | None = None
    label: Columns | None = None
    text: Columns | None = None
    image: Column | None = None
    split: Text = "|"
    facts: list[Fact] = []
    skip: dict[str, list[str]] = {}
    keep: dict[str, list[str]] = {}
    missing: list[str] = []
    part: Split | None = None
    numbers_and_dates: list[Column] = []
    left_out: list[Column] = []

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.id is None:
            if self.type or self.categories or self.label or self.text or self.image:
                raise ValueError("type, categories, label, text and image describe the row's entity, and need id")
            if self.numbers_and_dates:
                raise ValueError("numbers_and_dates describe the row's entity, and need id. List them under left_out")
            if not self.facts or any(fact.head is None for fact in self.facts):
                raise ValueError("a table needs id, or facts that each name their head")
        return self


class Rdf(_Section):
    files: list[File]
    valid: list[File] = []
    test: list[File] = []
    label: Text | list[Text] | None = None
    text: Text | list[Text] | None = None
    languages: list[Text] = ["en"]
    left_out: list[Text] = []

    @property
    def parts(self) -> dict[Split, list[str]]:
        return {"train": self.files, "valid": self.valid, "test": self.test}


class Mapping(_Section):
    text_encoder: Text | None = None
    table: list[Table] = []
    rdf: Rdf = Rdf(files=[])

    @property
    def files(self) -> set[str]:
        return {table.file for table in self.table}.union(*self.rdf.parts.values())

    @property
    def has_splits(self) -> bool:
        return bool(self.rdf.valid or self.rdf.test) or any(table.part for table in self.table)

    def only(self, file: str) -> Self:
        """What is said about one file, which is then all of the graph."""
        tables = [table.model_copy(update={"part": None}) for table in self.table if table.file == file]
        is_rdf = any(file in files for files in self.rdf.parts.values())
        rdf = self.rdf.model_copy(update={"files": [file] * is_rdf, "valid": [], "test": []})
        return self.model_copy(update={"table": tables, "rdf": rdf})


@overload
def listed(value: str | list[str] | None) -> list[str]: ...
@overload
def listed(value: Columns | None) -> list[Column]: ...
def listed(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]


def load_mapping(path: Path) -> Mapping:
    with naming_failures(path):
        text = path.read_text("utf-8-sig")
    try:
        mapping = Mapping.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise DataError(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        raise DataError(f"{path}: {_first_fault(error)}.") from None
    if not mapping.files:
        raise DataError(f"{path} names no file. Add a [[table]] or [rdf], or run `mckgc init --force`.")
    return mapping


_SECTIONS: dict[Any, type[_Section]] = {"table": Table, "facts": Fact, "rdf": Rdf, "FromColumn": FromColumn}
_KEYS = {key for section in _SECTIONS.values() for key in section.model_fields} | Mapping.model_fields.keys()


def _first_fault(error: ValidationError) -> str:
    # A misspelled key is also a missing one, and the spelling is the cause.
    fault = min(error.errors(), key=lambda it: it["type"] != "extra_forbidden")
    place, message = fault["loc"], fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        *inside, key = place
        section = next((_SECTIONS[part] for part in reversed(inside) if part in _SECTIONS), Mapping)
        place, message = tuple(inside), f"unknown key {key!r}. The keys are {', '.join(section.model_fields)}"
    # pydantic also names the member of a union that it tried.
    steps = [
        f" {part + 1}" if isinstance(part, int) else f", {part}"
        for part in place
        if part in _KEYS or isinstance(part, int)
    ]
    return f"{''.join(steps).removeprefix(', ')}: {message}".removeprefix(": ")
