"""Turns what was found about each table into its section of a `graph.toml`."""

from dataclasses import dataclass, field
from typing import Any

from mckgc.training.drafting.edges import Edges, End, as_edges, join_to_nodes, row_filters
from mckgc.training.drafting.entities import Entities, as_entities
from mckgc.training.drafting.keys import Link, find_links
from mckgc.training.drafting.profiles import Profile
from mckgc.training.drafting.samples import Sample, split_of
from mckgc.training.reading.columns import NEO4J_FIELD
from mckgc.training.reading.mapped.mapping import ROW_NUMBER, Columns, Fact, FromColumn, Name, Table


@dataclass(frozen=True)
class Section:
    table: Table
    summary: str
    offered: list[Fact] = field(default_factory=list)
    """Facts that the user may want, which are written as comments."""


def draft_tables(samples: list[Sample], passed_over: list[str]) -> list[Section]:
    edge_files = {sample: edges for sample in samples if (edges := as_edges(sample))}
    tables = [as_entities(sample) for sample in samples if sample not in edge_files]
    join_to_nodes(list(edge_files.values()), tables)
    links = find_links(tables)
    targets = {link.target for found in links.values() for link in found}
    sections = {sample: _edge_section(edges) for sample, edges in edge_files.items()}
    for table, found in links.items():
        is_named = table in targets or table.is_node_file
        if not is_named and (pair := _pair(table, found)):
            sections[table.sample] = _link_section(table, *pair)
        elif found or is_named or table.label or table.text:
            sections[table.sample] = _entity_section(table, found)
        else:
            source = table.sample.source
            passed_over.append(f"{source.file}{f', {source.name}' if source.name else ''} has no names or links.")
    return [sections[sample] for sample in samples if sample in sections]


def _pair(table: Entities, links: list[Link]) -> tuple[Link, Link] | None:
    """A link table has two keys and no name, or no id and only two things to link."""
    keys = [it for it in links if isinstance(it.target, Entities) or it.columns[0].is_named_as_key]
    if table.label or (table.text and len(table.id) == 1):
        return None
    if len(table.id) == 1:
        is_bare = len(links) == len(keys) == 2 and table.id[0].is_named_as_key and table.id != keys[0].columns
        return (keys[0], keys[1]) if is_bare and not any(it.target is table for it in keys) else None
    ends = keys if len(keys) == 2 else links
    return (ends[0], ends[1]) if len(ends) == 2 else None


def _gaps(links: list[Link], others: list[Profile]) -> list[str]:
    """The marks of a missing value, but for any that is the id of a row."""
    gaps = {gap for column in (*others, *(link.columns[0] for link in links)) for gap in column.gaps}
    keys = [key for link in links if isinstance(link.target, Entities) for key in link.key or link.target.id]
    return sorted(gap for gap in gaps if not any((key.cells == gap).any() for key in keys))


def _columns(sample: Sample, columns: list[Profile]) -> Columns | None:
    named = [sample.column(it) for it in columns]
    return named[0] if len(named) == 1 else named or None


def _name(sample: Sample, name: str | Profile | None) -> Name | None:
    return FromColumn(column=sample.column(name)) if isinstance(name, Profile) else name


def _table(sample: Sample, used: list[Profile], **keys: Any) -> Table:
    """Adds where the table is, and lists the columns that it does not use."""
    filters = {*keys.get("skip", ()), *keys.get("keep", ())}
    unused = [it for it in sample.columns if it not in used and it.name not in filters]
    unused = [it for it in unused if not (it.is_unnamed and sample.has_names)]
    measures = [it for it in unused if "id" in keys and it.is_attribute]
    return Table(
        **sample.source.model_dump(),
        **keys,
        numbers_and_dates=[sample.column(it) for it in measures],
        left_out=[sample.column(it) for it in unused if it not in measures],
    )


def _edge_section(edges: Edges) -> Section:
    sample = edges.sample

    def keys(name: str, end: End) -> dict[str, Any]:
        label = end.label and sample.column(end.label)
        return {name: sample.column(end.column), f"{name}_type": _name(sample, end.type), f"{name}_label": label}

    ends = keys("head", edges.head) | keys("tail", edges.tail)
    fact = Fact.model_validate(ends | {"relation": _name(sample, edges.relation)})
    skip, keep = row_filters(sample, edges.columns)
    table = _table(sample, edges.columns, facts=[fact], skip=skip, keep=keep, part=split_of(sample.source.file))
    return Section(table, "Each row is a fact.")


def _end(name: str, sample: Sample, link: Link) -> tuple[dict[str, Any], list[Profile]]:
    """One end's keys of a fact, and the columns that they use."""
    target, word = link.target, link.columns[0].stem
    keys: dict[str, Any] = {name: _columns(sample, link.columns)}
    if isinstance(target, Entities):
        keys |= {f"{name}_type": target.type, f"{name}_key": _columns(target.sample, link.key)}
    else:
        keys[f"{name}_type"] = None if link.columns[0].holds_iris else target
    label = _label_of(sample, link, word)
    if label:
        keys[f"{name}_label"] = sample.column(label)
    if name == "tail" and not label and len(link.columns) == 1:
        field = NEO4J_FIELD.fullmatch(link.columns[0].name)
        separators = [";"] if field and field["list"] else link.columns[0].separators
        keys["split"] = separators[0] if len(separators) == 1 else separators
    return keys, [*link.columns, *([label] if label else [])]


def _label_of(sample: Sample, link: Link, word: str) -> Profile | None:
    """`country_name` beside `country_id` names the country, and is no link of its own."""
    label = sample.named(f"{word}_name", f"{word}_label", f"{word}_title")
    return label if isinstance(link.target, str) and not link.columns[0].separators else None


def _link_section(table: Entities, first: Link, second: Link) -> Section:
    sample = table.sample
    first, second = (second, first) if first.columns[0].separators else (first, second)
    (head, head_columns), (tail, tail_columns) = _end("head", sample, first), _end("tail", sample, second)
    relation = sample.named("relation", "relationship", "predicate", "relation_type")
    relation = relation if relation and relation not in (*head_columns, *tail_columns) else None
    used = [*head_columns, *tail_columns, *([relation] if relation else [])]
    fact = Fact.model_validate(head | tail | {"relation": _name(sample, relation) or sample.word})
    skip, keep = row_filters(sample, used)
    section = _table(
        sample,
        used,
        facts=[fact],
        skip=skip | table.totals,
        keep=keep,
        missing=_gaps([first, second], []),
        part=split_of(sample.source.file),
    )
    return Section(section, "Each row links two entities.")


def _entity_section(table: Entities, links: list[Link]) -> Section:
    sample = table.sample
    labels = [_label_of(sample, link, link.columns[0].stem) for link in links]
    facts, offered, used = [], [], list(table.columns)
    for link in links:
        if link.columns[0] in labels or isinstance(getattr(link.target, "type", None), Profile):
            continue
        keys, columns = _end("tail", sample, link)
        fact = Fact.model_validate(keys | {"relation": link.relation})
        # An export's edge files say what its facts are.
        if table.is_node_file and isinstance(link.target, str):
            offered.append(fact)
        else:
            facts.append(fact)
            used += columns
    split = "|"
    if isinstance(table.categories, Profile):
        split = ";" if NEO4J_FIELD.fullmatch(table.categories.name) else next(iter(table.categories.separators), "|")
    section = _table(
        sample,
        used,
        id=_columns(sample, table.id) or ROW_NUMBER,
        type=_name(sample, table.type),
        categories=_name(sample, table.categories),
        label=_columns(sample, table.label),
        text=_columns(sample, table.text),
        image=table.image and sample.column(table.image),
        split=split,
        facts=facts,
        skip=table.totals,
        missing=_gaps([it for it in links if it.columns[0] in used], table.text),
    )
    numbered = "" if table.id else " No column tells the rows apart, so their numbers are their ids."
    return Section(section, f"Each row is an entity.{numbered}", offered)
