"""The entities and facts that a `graph.toml` describes."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from mckgc.model.errors import DataError
from mckgc.training.reading.attributes import read_values
from mckgc.training.reading.builder import GraphBuilder
from mckgc.training.reading.columns import ENTITIES, TRIPLES
from mckgc.training.reading.descriptions import describe_entities
from mckgc.training.reading.files import MAPPING_FILE, RDF, format_of, some
from mckgc.training.reading.mapped.cells import Cells, split_cells
from mckgc.training.reading.mapped.mapping import Column, Columns, Fact, Mapping, Name, Rdf, listed
from mckgc.training.reading.mapped.rows import ITEMS
from mckgc.training.reading.rdf import LABELS, TEXTS, RdfReader
from mckgc.training.reading.tables import with_usable_ids


def add_mapped(builder: GraphBuilder, folder: Path, mapping: Mapping, limit: int | None) -> None:
    tables = [
        Cells(folder, table, number, list(_keys_into(table.type, mapping)), limit)
        for number, table in enumerate(mapping.table, 1)
    ]
    described = [_entities(cells, folder) for cells in tables if cells.table.id is not None]
    builder.entity_tables += described
    links = _Links(builder, tables, pl.concat([pl.Series("id", [], pl.String), *(it["id"] for it in described)]))
    for cells in tables:
        builder.notes += cells.notes
        builder.add_attributes(_attributes(cells, builder.id_type, builder.notes))
        for fact in cells.table.facts:
            links.add(cells, fact)
    if any(mapping.rdf.parts.values()):
        _add_rdf(builder, folder, mapping.rdf, limit)


def _keys_into(entity_type: Name | None, mapping: Mapping) -> Iterator[Column]:
    for table in mapping.table:
        for fact in table.facts:
            for end_type, key in ((fact.head_type, fact.head_key), (fact.tail_type, fact.tail_key)):
                if isinstance(end_type, str) and end_type == entity_type:
                    yield from listed(key)


def _entity_id(key: pl.Expr, entity_type: pl.Expr, is_typed: bool) -> pl.Expr:
    return pl.concat_str(entity_type, key, separator=":") if is_typed else key


def _own_id(cells: Cells) -> pl.Expr:
    table = cells.table
    assert table.id is not None
    return _entity_id(cells.key(table.id), cells.name(table.type), table.type is not None)


def _entities(cells: Cells, folder: Path) -> pl.DataFrame:
    table = cells.table
    assert table.id is not None

    def several(values: pl.Expr) -> pl.Expr:
        return split_cells(values, [table.split]).list.join(ITEMS)

    types = [cells.name(table.type), several(cells.name(table.categories))]
    rows = cells.rows.with_columns(
        id=_own_id(cells),
        label=cells.joined(table.label, " "),
        type=pl.concat_str(types, separator=ITEMS, ignore_nulls=True),
        text=cells.joined(table.text, "\n"),
        image=several(cells.cell(table.image)),
    )
    # A row without an id, such as one of totals, is passed over only if it says nothing else.
    says = [pl.col("label", "text", "image").is_not_null()]
    says += [cells.key(fact.tail).is_not_null() for fact in table.facts if fact.head is None]
    rows = rows.filter(pl.any_horizontal(pl.col("id").is_not_null(), *says))
    if table.label is None and table.type is not None:
        rows = rows.with_columns(label=_as_label(cells.key(table.id)))
    (rows,) = with_usable_ids([rows.select(pl.first(), *ENTITIES.names)], ENTITIES, cells.origin)
    return describe_entities(rows, folder, cells.origin, ITEMS)


def _attributes(cells: Cells, id_type: pl.DataType, notes: list[str]) -> Iterator[tuple[str, pl.DataFrame]]:
    if columns := cells.table.numbers_and_dates:
        rows = cells.rows.with_columns(id=_own_id(cells).cast(id_type)).drop_nulls("id")
        for column in dict.fromkeys(columns):
            name = cells.title(column)
            yield name, read_values(rows.select(pl.first(), "id", value=cells.cell(column)), name, cells.origin, notes)


def _as_label(key: pl.Expr) -> pl.Expr:
    """A key in words is a name. A number says nothing."""
    return pl.when(key.str.contains(r"\p{L}")).then(key)


class _Links:
    def __init__(self, builder: GraphBuilder, tables: list[Cells], described: pl.Series) -> None:
        self._builder, self._described = builder, described
        self._entity_tables = [cells for cells in tables if cells.table.id is not None]

    def add(self, cells: Cells, fact: Fact) -> None:
        table = cells.table
        rows = cells.rows.with_columns(relation=cells.name(fact.relation), tail=cells.key(fact.tail))
        rows = rows.with_columns(head=_own_id(cells) if fact.head is None else cells.key(fact.head))
        if fact.split or rows["tail"].str.contains(ITEMS, literal=True).any():
            items = rows.with_columns(split_cells(pl.col("tail"), listed(fact.split))).explode(
                "tail", empty_as_null=True
            )
            rows = items.with_columns(pl.col("tail").str.strip_chars().replace(["", *table.missing], None))
        whole = rows.drop_nulls(TRIPLES.ids)
        # An entity's empty cell is only a fact that it lacks, but an edge without an end is a loss.
        partial = rows.filter(
            pl.any_horizontal(pl.col(TRIPLES.ids).is_null()),
            pl.col("head").is_not_null() | pl.col("tail").is_not_null(),
        )
        if fact.head is not None and len(partial):
            self._builder.notes.append(
                f"{cells.at(partial[0, 0])}: left out for lack of a head, a relation or a tail. "
                f"Such rows: {len(partial):,}."
            )
        if fact.head is not None:
            whole = self._resolve(cells, whole, "head", fact.head_type, fact.head_label, fact.head_key)
        whole = self._resolve(cells, whole, "tail", fact.tail_type, fact.tail_label, fact.tail_key)
        facts = whole.select(pl.first(), *TRIPLES.ids)
        self._builder.add_facts(table.part or "train", with_usable_ids([facts], TRIPLES, cells.origin))

    def _resolve(
        self,
        cells: Cells,
        rows: pl.DataFrame,
        end: str,
        end_type: Name | None,
        label: Column | None,
        key: Columns | None,
    ) -> pl.DataFrame:
        """Turns one end's values into entity ids, and describes the entities that no table does."""
        homes = [it for it in self._entity_tables if _may_hold(it.table.type, end_type)]
        rows = rows.with_columns(value=end, type=cells.name(end_type), label=cells.cell(label))
        if key is not None:
            rows = rows.join(self._lookup(cells, homes, end, key), "value", "left", maintain_order="left")
            self._note_strangers(cells, rows.filter(pl.col("id").is_null())["value"], "Their facts are left out.")
            return rows.drop_nulls("id").with_columns(pl.col("id").alias(end)).drop("id")
        rows = rows.with_columns(_entity_id(pl.col("value"), pl.col("type"), end_type is not None).alias(end))
        for place in rows.filter(pl.col(end).is_null()).to_series().head(1):
            raise DataError(f"{cells.at(place)}: the {end}'s type is empty.")
        ends = rows.select("value", "type", "label", id=end).unique(["id", "label"], keep="first", maintain_order=True)
        strangers = ends.filter(~pl.col("id").is_in(self._described.implode()))
        # An IRI in a wide table needs no row of its own.
        if homes and (end_type is not None or cells.table.id is None):
            self._note_strangers(cells, strangers["value"], "They become entities with no description.")
        if end_type is not None or label is not None:
            named = pl.col("label") if homes or label is not None else _as_label(pl.col("value"))
            types = pl.concat_list("type").list.drop_nulls()
            self._builder.entity_tables.append((ends if label else strangers).select("id", label=named, types=types))
        return rows

    def _lookup(self, cells: Cells, homes: list[Cells], end: str, key: Columns) -> pl.DataFrame:
        if not (homes := [home for home in homes if isinstance(home.table.type, str)]):
            raise DataError(f"{cells.origin}: {end}_key in {MAPPING_FILE} needs a {end}_type that is a table's type.")
        if not any(home.has(key) for home in homes):
            raise DataError(
                f"{MAPPING_FILE}, {end}_key: {homes[0].origin} has no column {key!r}. "
                f"Its columns are {some(homes[0].header, 200)}."
            )
        pairs = (
            pl.concat(home.rows.select(value=home.key(key), id=_own_id(home)) for home in homes).drop_nulls().unique()
        )
        if len(repeated := pairs.filter(pl.col("value").is_duplicated())["value"].unique().sort()):
            raise DataError(f"{homes[0].origin}: {key!r} cannot be a {end}_key, as several rows have {some(repeated)}.")
        return pairs

    def _note_strangers(self, cells: Cells, values: pl.Series, outcome: str) -> None:
        if len(values := values.unique(maintain_order=True)):
            self._builder.notes.append(
                f"{cells.origin}: keys that match no row of their table: {some(values)}. {outcome}"
            )


def _may_hold(table_type: Name | None, end_type: Name | None) -> bool:
    if isinstance(table_type, str) or isinstance(end_type, str):
        return table_type == end_type
    return (table_type is None) == (end_type is None)


def _add_rdf(builder: GraphBuilder, folder: Path, rdf: Rdf, limit: int | None) -> None:
    labels, texts = (usual if it is None else listed(it) for it, usual in ((rdf.label, LABELS), (rdf.text, TEXTS)))
    reader = RdfReader(labels, texts, rdf.languages, rdf.left_out)
    for split, names in rdf.parts.items():
        for path in (folder / name for name in names):
            for file in sorted(it for it in path.rglob("*") if format_of(it) in RDF) if path.is_dir() else [path]:
                builder.add_facts(split, reader.facts(file, file.relative_to(folder).as_posix(), limit))
    reader.add_descriptions(builder)
    for key in ("label", "text", "left_out"):
        # Not an error, since the files of an update need not use every predicate.
        if absent := [it for it in listed(getattr(rdf, key)) if it not in reader.predicates]:
            builder.notes.append(
                f"{folder / MAPPING_FILE}: rdf, {key}: no statement has the predicate {some(absent)}. "
                f"The files have {some(sorted(reader.predicates), 50)}."
            )
