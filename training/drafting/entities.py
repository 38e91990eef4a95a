"""Tables whose rows are entities: which column is the id, and which describe the entity."""

import re
from dataclasses import dataclass, field

import polars as pl

from mckgc.training.drafting.profiles import FEW_ROWS, Profile, singular, snake
from mckgc.training.drafting.samples import Sample
from mckgc.training.reading.columns import NEO4J_FIELD

_TEXTS = re.compile(r"(^|_)(text|description|desc|summary|abstract|overview|synopsis|plot|bio|biography|definition)$")
_TOTALS = r"(?i)^(grand )?(totals?|sum|summe|gesamt):?$"
_NAMELESS = ("data", "table", "export", "dataset", "sheet", "node", "entity", "output", "result")


@dataclass(eq=False)
class Entities:
    sample: Sample
    id: list[Profile]
    """Empty where the rows have only their numbers."""
    label: list[Profile]
    text: list[Profile]
    image: Profile | None
    type: str | Profile | None
    categories: str | Profile | None = None
    is_node_file: bool = False
    """Whether an edge file names these entities."""
    totals: dict[str, list[str]] = field(default_factory=dict)

    @property
    def columns(self) -> list[Profile]:
        singles = (it for it in (self.image, self.type, self.categories) if isinstance(it, Profile))
        return [*self.id, *self.label, *self.text, *singles]

    @property
    def ids(self) -> pl.Series:
        return self.id[0].distinct if len(self.id) == 1 else pl.Series([], dtype=pl.String)


def neo4j_column(sample: Sample, role: str) -> tuple[Profile | None, str | None]:
    """The column that has this role, and its id space."""
    fields = ((it, NEO4J_FIELD.fullmatch(it.name)) for it in sample.columns)
    return next(((it, found["space"]) for it, found in fields if found and found["role"] == role), (None, None))


def type_column(sample: Sample) -> Profile | None:
    names = ("labels", "node_type", "entity_type", "type", "types", "kind", "category", "node_class", "class")
    column = neo4j_column(sample, "LABEL")[0] or sample.named(*names)
    return column if column and column.kind == "word" else None


def as_entities(sample: Sample) -> Entities:
    totals = _take_totals(sample)
    word = singular(sample.word)
    label = _label(sample, word)
    own_id = _id(sample, word, label)
    if word in _NAMELESS and own_id and own_id[0].stem != own_id[0].word:
        word = own_id[0].stem
    others = [it for it in sample.columns if it not in (*own_id, *label)]
    text = [it for it in others if it.kind == "prose" or (it.kind == "word" and _TEXTS.search(it.word))]
    image = next((it for it in others if it.kind == "image"), None)
    if not label and not (own_id and own_id[0].kind == "word" and not own_id[0].is_named_as_key):
        names = (it for it in others if it not in text and _is_name(it) and not it.is_detail)
        label = [it for it in [next(names, None)] if it and not sample.foreign_keys]
    if len(own_id) == 1 and own_id[0].holds_iris and not sample.primary_key:
        return Entities(sample, own_id, label, text, image, None, word, totals=totals)
    return Entities(sample, own_id, label, text, image, word, totals=totals)


def _take_totals(sample: Sample) -> dict[str, list[str]]:
    """Takes a spreadsheet's last row of totals out of the sample, and gives what marks it."""
    last = next((it for it in sample.columns if it.cells[-1]), None)
    if last is None or sample.primary_key or not last.cells.tail(1).str.contains(_TOTALS).all():
        return {}
    sample.columns = [Profile(it.name, it.cells[:-1]) for it in sample.columns]
    return {str(sample.column(last)): [last.cells[-1]]}


def _is_name(column: Profile) -> bool:
    is_filled = len(column.values) >= 0.9 * len(column.cells) and len(column.distinct) >= 0.8 * len(column.values)
    return column.kind == "word" and is_filled and not column.is_named_as_key and column.share("://") < 0.5


def _label(sample: Sample, word: str) -> list[Profile]:
    first, last = (
        sample.named("first_name", "given_name", "forename"),
        sample.named("last_name", "family_name", "surname"),
    )
    usual = (
        "label",
        "name",
        "full_name",
        "display_name",
        f"{word}_name",
        f"{word}_title",
        f"{word}_label",
        "node_name",
    )
    columns = [it for it in sample.columns if it is not neo4j_column(sample, "LABEL")[0]]
    named = [it for name in usual for it in columns if it.word == name and it.kind in ("word", "prose")]
    # Beside a name, a label with a few values is a class.
    if best := next((it for it in named if 2 * len(it.distinct) > len(it.values)), named[-1] if named else None):
        return [best]
    if first and last:
        return [first, last]
    like = [
        it
        for it in columns
        if re.search(r"(name|title|label|titel|titre|nombre|^nom|symbol)$", it.word) and _is_name(it)
    ]
    title, own = sample.named("title", "headline"), [it for it in columns if it.word == word and _is_name(it)]
    return [title] if title and not title.is_measure else [*own, *like][:1]


def _id(sample: Sample, word: str, label: list[Profile]) -> list[Profile]:
    if sample.primary_key:
        return sample.primary_key
    if declared := neo4j_column(sample, "ID")[0]:
        return [declared]
    rows = int(pl.DataFrame([it.cells for it in sample.columns]).n_unique())
    # A row that is there twice, whole, says nothing against an id.
    unique = [it for it in sample.columns if not it.cells.has_nulls() and it.cells.n_unique() == rows]
    own = [
        it
        for it in sample.columns
        if it.word.replace("_", "") in ("id", "nodeid", "entityid", f"{word.replace('_', '')}id")
    ]
    for column in own:
        if column in unique or (column.word in ("id", "node_id", "entity_id") and column.kind != "empty"):
            return [column]
    is_small = len(sample.columns[0].cells) < FEW_ROWS
    for column in unique:
        is_first = column is next(it for it in sample.columns if not it.is_unnamed or not sample.has_names)
        if column.is_named_as_key and (is_first or (column.stem == column.word and not is_small)):
            return [column]
        is_counter = column.kind == "whole" and column.word.endswith(("no", "nr", "number", "id", "index"))
        if is_first and (is_counter or (column.kind == "word" and (sample.is_whole or column not in label))):
            return [column]
    # A joined export repeats an entity, with its name, for each of its links.
    first = sample.columns[0]
    if label and first.is_named_as_key and not first.cells.has_nulls() and first not in label:
        names = pl.DataFrame([first.cells, *(it.cells for it in label)])
        if names.n_unique() == first.cells.n_unique():
            return [first]
    # Two rows further down may share a name, and are not one entity for that.
    return label if len(label) == 1 and label[0] in unique and sample.is_whole else []


def type_name(column: Profile) -> str:
    return singular(snake(column.stem))
