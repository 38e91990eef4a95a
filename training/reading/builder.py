"""Collects facts and descriptions from any reader, and numbers them."""

from collections.abc import Collection, Iterable
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mckgc.model.encoders.attribute_values import VALUE_SCHEMA, as_lists
from mckgc.training.data.graph import Graph, Triples
from mckgc.training.reading.columns import TRIPLES
from mckgc.training.reading.descriptions import ENTITY_SCHEMA, RELATION_SCHEMA
from mckgc.training.reading.files import some

Split = Literal["train", "valid", "test"]


class GraphBuilder:
    def __init__(self) -> None:
        self.notes: list[str] = []
        self.entity_tables = [ENTITY_SCHEMA.to_frame()]
        """Where tables disagree on a label or a text, the earlier one holds."""
        self.relation_tables = [RELATION_SCHEMA.to_frame()]
        # Categoricals hold each distinct string once, so a fact costs 12 bytes however long its ids are.
        entity, relation = pl.Categorical(pl.Categories.random()), pl.Categorical(pl.Categories.random())
        self._schema = pl.Schema({"head": entity, "relation": relation, "tail": entity})
        self._facts: dict[Split, list[pl.DataFrame]] = {
            split: [self._schema.to_frame()] for split in ("train", "valid", "test")
        }
        self.id_type = entity
        """Ids that many attributes share are best cast to this once."""
        self._value_schema = pl.Schema({"id": entity, **VALUE_SCHEMA})
        self._attributes: dict[str, list[pl.DataFrame]] = {}

    def add_attributes(self, attributes: Iterable[tuple[str, pl.DataFrame]]) -> None:
        """Each is a name, with the `id`, `value` and `form` of some entities."""
        for name, values in attributes:
            self._attributes.setdefault(name, []).append(values.select(*self._value_schema).cast(self._value_schema))

    def add_facts(self, split: Split, chunks: Iterable[pl.DataFrame]) -> None:
        self._facts[split] += [chunk.select(TRIPLES.ids).cast(self._schema) for chunk in chunks]

    def linked(self, entity_ids: Collection[str]) -> set[str]:
        """Those of the ids that are the head or the tail of a fact."""
        facts = pl.concat(chunk for chunks in self._facts.values() for chunk in chunks)
        ends = pl.concat([facts["head"], facts["tail"]]).unique().cast(pl.String)
        return set(ends.filter(ends.is_in(list(entity_ids))))

    def _attribute_lists(self, entity_rows: NDArray[np.int32], entities: int) -> pl.Series:
        """Of several values of one attribute, an entity keeps the middle one, whatever their order in the files."""
        tables, several = [pl.DataFrame(schema={"row": pl.Int32, **VALUE_SCHEMA, "name": pl.String})], []
        for name, parts in sorted(self._attributes.items()):
            values = pl.concat(parts)
            values = values.select(pl.Series("row", entity_rows[values["id"].to_physical().to_numpy()]), *VALUE_SCHEMA)
            if values["row"].n_unique() < len(values):
                distinct = values.unique().sort(pl.all())
                values = distinct.filter((pl.int_range(pl.len()) == (pl.len() - 1) // 2).over("row"))
                several += [name] * (len(values) < len(distinct))
            tables.append(values.with_columns(name=pl.lit(name)))
        if several:
            self.notes.append(f"Some entities have several values of {some(several)}. Each keeps its middle one.")
        return as_lists(pl.concat(tables), entities)

    def build(self) -> Graph:
        splits = [pl.concat(chunks) for chunks in self._facts.values()]
        facts = pl.concat(splits)
        valued = [part["id"].unique() for parts in self._attributes.values() for part in parts]
        entities, entity_rows = _number(pl.concat([facts["head"], facts["tail"], *valued]), self.entity_tables)
        entities = entities.with_columns(self._attribute_lists(entity_rows, len(entities)))
        relations, relation_rows = _number(facts["relation"], self.relation_tables)
        train, valid, test = (_distinct_rows(split, entity_rows, relation_rows) for split in splits)
        return Graph(
            entities,
            relations,
            train,
            valid,
            test,
            has_splits=False,
            duplicates=len(facts) - len(train) - len(valid) - len(test),
            notes=tuple(self.notes),
        )


def _number(mentions: pl.Series, tables: list[pl.DataFrame]) -> tuple[pl.DataFrame, NDArray[np.int32]]:
    """The sorted table of every id that is mentioned or described, and the row of each category code."""
    distinct = mentions.unique()
    codes = pl.DataFrame({"id": distinct.cast(pl.String), "code": distinct.to_physical()})
    described = pl.concat(tables, how="diagonal")
    lists = pl.selectors.list()
    if described["id"].n_unique() < len(described):
        described = described.group_by("id").agg(
            pl.selectors.string().exclude("id").first(ignore_nulls=True),
            lists.explode(empty_as_null=False).drop_nulls().unique(maintain_order=True),
        )
    table = described.join(codes, "id", "full", coalesce=True).sort("id").with_columns(lists.fill_null([]))
    mentioned = table.with_row_index("row").drop_nulls("code")
    mentioned_codes = mentioned["code"].to_numpy()
    rows = np.zeros(int(mentioned_codes.max(initial=0)) + 1, np.int32)
    rows[mentioned_codes] = mentioned["row"].to_numpy()
    return table.select(tables[0].columns), rows


def _distinct_rows(facts: pl.DataFrame, entity_rows: NDArray[np.int32], relation_rows: NDArray[np.int32]) -> Triples:
    lookups = zip(TRIPLES.ids, (entity_rows, relation_rows, entity_rows), strict=True)
    rows = pl.DataFrame({name: lookup[facts[name].to_physical().to_numpy()] for name, lookup in lookups})
    triples = rows.sort(TRIPLES.ids).to_numpy(order="c")
    is_new = np.ones(len(triples), np.bool_)
    is_new[1:] = (triples[1:] != triples[:-1]).any(axis=1)
    return triples[is_new]
