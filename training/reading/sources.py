"""Decides what a source holds, and hands each part to its reader."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import polars as pl

from mckgc.model.encoders.modality import PRETRAINED, ModalityName
from mckgc.model.errors import DataError
from mckgc.model.schema.requests import MAX_ID_LENGTH
from mckgc.training.data.graph import Graph, GraphSource
from mckgc.training.reading.attributes import read_attributes
from mckgc.training.reading.builder import GraphBuilder, Split
from mckgc.training.reading.columns import ATTRIBUTES, ENTITIES, FACTS, RELATIONS, TRIPLES, Layout
from mckgc.training.reading.descriptions import read_entities, read_relations
from mckgc.training.reading.dialect import read_opening
from mckgc.training.reading.doubts import true_facts
from mckgc.training.reading.feature_files import VECTOR_FORMATS, read_vectors
from mckgc.training.reading.files import (
    MAPPING_FILE,
    RDF,
    TABLES,
    TRY_INIT,
    find,
    format_of,
    is_prose,
    naming_failures,
    some,
    stem_of,
)
from mckgc.training.reading.mapped.graph import add_mapped
from mckgc.training.reading.mapped.mapping import Mapping, Source, load_mapping
from mckgc.training.reading.mapped.rows import FORMATS, read_rows
from mckgc.training.reading.openke import matrix_order, read_id_map, read_numbered_facts
from mckgc.training.reading.rdf import RdfReader
from mckgc.training.reading.records import read_frame, read_pandas, read_tuples
from mckgc.training.reading.tables import read_table, with_usable_ids

_FACT_FORMATS = (*TABLES, *RDF)
SPLIT_NAMES: dict[Split, tuple[str, ...]] = {
    "train": ("train",),
    "valid": ("valid", "validation", "val", "dev"),
    "test": ("test",),
}


def read_graph(source: GraphSource, *, allow_no_facts: bool = False) -> Graph:
    """Read a graph folder, a triple file, a DataFrame, or (head, relation, tail) tuples.

    `allow_no_facts` admits a folder that only describes entities. Bad input raises `DataError`.
    """
    if isinstance(source, Graph):
        graph, origin = source, "The graph"
    elif isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        with naming_failures(path):
            graph = _read_path(path, allow_no_facts)
        origin = str(path)
    else:
        graph, origin = _read_memory(source), "The data"
    if not len(graph.train) and not (allow_no_facts and len(graph.entities) + len(graph.relations)):
        raise DataError(f"{origin} has no facts to train on.")
    for kind, table in (("an entity", graph.entities), ("a relation", graph.relations)):
        for unusable in table.filter(~pl.col("id").str.len_chars().is_between(1, MAX_ID_LENGTH))["id"].head(1):
            raise DataError(
                f"{origin}: {kind} has the id {unusable[:80]!r}. An id has 1 to {MAX_ID_LENGTH:,} characters."
            )
    return graph


def _read_path(path: Path, allow_no_facts: bool) -> Graph:
    folder = path if path.is_dir() else path.parent
    if (folder / MAPPING_FILE).is_file():
        mapping = load_mapping(folder / MAPPING_FILE)
        if path in (folder, folder / MAPPING_FILE):
            graph = read_described(folder, mapping)
            return replace(graph, notes=(*graph.notes, *_unmapped(folder, mapping)))
        if (mapping := mapping.only(path.name)).files:
            return read_described(folder, mapping)
    is_parquet_table = path.is_dir() and format_of(path) == ".parquet"
    return _read_folder(path, allow_no_facts) if path.is_dir() and not is_parquet_table else _read_file(path)


def read_described(folder: Path, mapping: Mapping, limit: int | None = None) -> Graph:
    """With `limit`, only so many rows of each table are read, and no vectors."""
    builder = GraphBuilder()
    relations = _find_descriptions(folder, "relations", RELATIONS)
    if relations and relations.name not in mapping.files and names_relations(relations):
        builder.relation_tables.append(read_relations(relations, builder.notes))
    attributes = find(folder, ["attributes"], TABLES)
    if attributes and attributes.name not in mapping.files and holds_attributes(attributes):
        builder.add_attributes(read_attributes(attributes, builder.notes))
    add_mapped(builder, folder, mapping, limit)
    graph, entity_map = builder.build(), find(folder, ["entity2id"], [".txt"])
    vector_files = _find_vectors(folder) if limit is None else {}
    numbers = read_id_map(entity_map) if entity_map and vector_files else None
    graph = _with_vectors(graph, vector_files, numbers, builder.notes)
    return replace(graph, has_splits=mapping.has_splits, text_encoder=mapping.text_encoder, notes=tuple(builder.notes))


def _unmapped(folder: Path, mapping: Mapping) -> list[str]:
    def is_read(path: Path) -> bool:
        is_side_file = re.fullmatch(r"relations|(text|image)_features|entity2id|.*[-_.]headers?", stem_of(path))
        return bool(is_side_file) or holds_attributes(path) or not mapping.files.isdisjoint((path.name, "."))

    unread = [it.name for it in sorted(folder.iterdir()) if _looks_like_data(it) and not is_read(it)]
    return [f"{folder}: {MAPPING_FILE} does not name these files: {some(unread)}."] * bool(unread)


def names_relations(path: Path) -> bool:
    """Whether this is the table of relations' labels. A file of that name may also hold facts."""
    names = _header_if_named("relations", path)
    return {"id", "label"} <= set(map(RELATIONS.column_of, names)) and not FACTS.is_header(names)


def holds_attributes(path: Path) -> bool:
    """Whether this is the table of ids, attributes and values. A file of that name may be any table."""
    return ATTRIBUTES.names.keys() <= set(map(ATTRIBUTES.column_of, _header_if_named("attributes", path)))


def _header_if_named(stem: str, path: Path) -> list[str]:
    if stem_of(path) != stem or format_of(path) not in TABLES:
        return []
    return next(read_rows(path, Source(file=path.name), [], 100), pl.LazyFrame()).collect_schema().names()


def _find_vectors(folder: Path) -> dict[ModalityName, Path]:
    return {name: path for name in PRETRAINED if (path := find(folder, [f"{name}_features"], VECTOR_FORMATS))}


def _with_vectors(
    graph: Graph, files: dict[ModalityName, Path], numbers: pl.DataFrame | None, notes: list[str]
) -> Graph:
    order = matrix_order(numbers) if numbers is not None else None
    vectors = {name: read_vectors(path, graph.entities["id"], order, notes) for name, path in files.items()}
    return replace(graph, vectors=vectors)


def _read_memory(source: object) -> Graph:
    builder = GraphBuilder()
    origin = "The DataFrame"
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        chunks = read_frame(source.lazy(), FACTS, origin, builder.notes)
    elif hasattr(source, "itertuples"):
        chunks = read_pandas(source, builder.notes)
    elif isinstance(source, Iterable):
        origin = "The triples"
        chunks = read_tuples(source, origin)
    else:
        raise DataError(f"Expected a path, a DataFrame or triples, but found {type(source).__name__}.")
    with naming_failures(origin):
        builder.add_facts("train", true_facts(with_usable_ids(chunks, TRIPLES, origin), origin, builder.notes))
    return builder.build()


def _read_file(path: Path) -> Graph:
    if not path.exists():
        raise DataError(f"{path} does not exist.")
    if not (path.is_file() or path.is_dir()):
        raise DataError(f"{path} is not a file or a folder. Save a stream to a file first.")
    if stem_of(path).endswith("2id"):
        raise DataError(f"{path} is in OpenKE's layout, which needs its id maps. Give its folder.")
    if format_of(path) not in (*_FACT_FORMATS, ""):
        raise DataError(
            f"{path}: a triple file ends in one of {', '.join(_FACT_FORMATS)}, with or without .gz. {TRY_INIT}"
        )
    builder = GraphBuilder()
    if holds_attributes(path):
        builder.add_attributes(read_attributes(path, builder.notes))
        return builder.build()
    for stem in ("entities", "attributes") if stem_of(path) in ("triples", "train") else ():
        if beside := find(path.parent, [stem], TABLES):
            builder.notes.append(f"{beside} is not used. Give the folder in place of {path.name} to use it.")
    _add_fact_files(builder, {"train": path})
    return builder.build()


def _read_folder(folder: Path, allow_no_facts: bool) -> Graph:
    builder = GraphBuilder()
    entities = _find_descriptions(folder, "entities", ENTITIES)
    relations = _find_descriptions(folder, "relations", RELATIONS)
    attributes = _find_descriptions(folder, "attributes", ATTRIBUTES)
    files = _find_splits(folder, "", _FACT_FORMATS)
    numbered = _find_splits(folder, "2id", [".txt"])
    entity_map, relation_map = find(folder, ["entity2id"], [".txt"]), find(folder, ["relation2id"], [".txt"])
    vector_files = _find_vectors(folder)
    if single := find(folder, ["triples"], _FACT_FORMATS):
        for other in (files or numbered).values():
            raise DataError(f"{folder} has both {single.name} and {other.name}. Keep the one file or the splits.")
        files = {"train": single}
    if "train" not in (files or numbered) and (files or numbered or not allow_no_facts):
        names = sorted(path.name for path in folder.iterdir())
        raise DataError(
            f"{folder} has no triples.tsv or train.tsv, in any format. It holds {some(names, 10) or 'nothing'}. "
            + TRY_INIT
        )

    if entities:
        builder.entity_tables.append(read_entities(entities, builder.notes))
    if relations:
        builder.relation_tables.append(read_relations(relations, builder.notes))
    if attributes:
        builder.add_attributes(read_attributes(attributes, builder.notes))
    needs_numbers = not files or vector_files
    entity_numbers = read_id_map(entity_map) if entity_map and needs_numbers else None
    # Some benchmarks are published in both layouts at once, and the files with ids need no maps.
    if files:
        _add_fact_files(builder, files)
    elif numbered:
        if entity_numbers is None or relation_map is None:
            raise DataError(f"{folder} has train2id.txt, which needs entity2id.txt and relation2id.txt.")
        relation_numbers = read_id_map(relation_map)
        builder.entity_tables.append(entity_numbers.select("id"))
        builder.relation_tables.append(relation_numbers.select("id"))
        for split, path in numbered.items():
            builder.add_facts(split, read_numbered_facts(path, entity_numbers, relation_numbers))

    # By the files' names, so that deleting a test file never changes how the rest is split.
    graph = replace(builder.build(), has_splits=bool(files or numbered) and not single)
    graph = _with_vectors(graph, vector_files, entity_numbers, builder.notes)
    used = {entities, relations, attributes, entity_map, relation_map}
    used |= {*(files or numbered).values(), *vector_files.values()}
    if unread := [path.name for path in sorted(folder.iterdir()) if path not in used and _looks_like_data(path)]:
        builder.notes.append(f"{folder}: these files are not used: {some(unread)}.")
    return replace(graph, notes=tuple(builder.notes))


def _find_descriptions(folder: Path, stem: str, layout: Layout) -> Path | None:
    if path := find(folder, [stem], [kind for kind in TABLES if kind != ".txt"]):
        return path
    # Benchmarks come with a bare list of ids under this name, which adds nothing.
    if path := find(folder, [stem], [".txt"]):
        with naming_failures(path):
            return path if read_opening(path, layout).header else None
    return None


def _looks_like_data(path: Path) -> bool:
    return format_of(path) in (*FORMATS, *RDF, *VECTOR_FORMATS) and not is_prose(path)


def _find_splits(folder: Path, ending: str, formats: Iterable[str]) -> dict[Split, Path]:
    found = {
        split: find(folder, [name + ending for name in names], tuple(formats)) for split, names in SPLIT_NAMES.items()
    }
    return {split: path for split, path in found.items() if path}


def _add_fact_files(builder: GraphBuilder, files: dict[Split, Path]) -> None:
    rdf = RdfReader()
    for split, path in files.items():
        if format_of(path) in RDF:
            builder.add_facts(split, rdf.facts(path, path.name))
        else:
            builder.add_facts(split, true_facts(read_table(path, FACTS, builder.notes), str(path), builder.notes))
    if any(format_of(path) in RDF for path in files.values()):
        rdf.add_descriptions(builder)
