"""Tables whose rows are edges: which columns are the ends and the relation, and which entities the ends name."""

import re
from dataclasses import dataclass
from itertools import combinations

import polars as pl

from mckgc.training.drafting.entities import Entities, neo4j_column, type_column
from mckgc.training.drafting.profiles import Profile
from mckgc.training.drafting.samples import Sample, split_of
from mckgc.training.reading.columns import DIRECTIONS, FACTS, NEGATING, NO, VERDICTS, YES, plain_name, rival_head

_END_NAMES = (
    *(("head", "tail"), ("subject", "object"), ("source", "target"), ("src", "dst"), ("from", "to"), ("start", "end")),
    *(("source", "destination"), ("src", "dest"), ("subj", "obj"), ("x", "y"), ("h", "t"), ("s", "o"), ("u", "v")),
)
_RELATION_NAMES = (
    *("predicate", "predicate_id", "relation", "relationship", "relation_type", "relationship_type", "relation_id"),
    *("relation_name", "rel", "rel_type", "edge_type", "metaedge", "interaction", "interaction_type"),
)
_VAGUE_RELATION_NAMES = ("edge", "pred", "property", "type", "kind", "label", "edge_label", "r", "p")
_END_KINDS = ("word", "whole", "address", "flag")
_COVERED = 0.5


@dataclass(eq=False)
class End:
    column: Profile
    type: str | Profile | None = None
    label: Profile | None = None


@dataclass(eq=False)
class Edges:
    sample: Sample
    head: End
    relation: str | Profile
    tail: End

    @property
    def columns(self) -> list[Profile]:
        parts = (it for end in (self.head, self.tail) for it in (end.column, end.type, end.label))
        return [it for it in (*parts, self.relation) if isinstance(it, Profile)]


def as_edges(sample: Sample) -> Edges | None:
    if sample.foreign_keys:
        return None
    if not sample.has_names:
        return _by_shape(sample)
    (start, start_space), (end, end_space) = neo4j_column(sample, "START_ID"), neo4j_column(sample, "END_ID")
    if start and end:
        relation = neo4j_column(sample, "TYPE")[0] or sample.word
        return Edges(sample, End(start, start_space), relation, End(end, end_space))
    certain = _relation(sample, _RELATION_NAMES)
    column = certain or _relation(sample, _VAGUE_RELATION_NAMES)
    if not certain and sample.named("name", "title", "headline"):
        return None
    if ends := _named_ends(sample, has_relation=column is not None):
        return Edges(sample, ends[0], column or _fixed_relation(sample), ends[1])
    others = [it for it in sample.columns if it is not certain and it.word != "id" and _may_be_end(it)]
    others = [it for it in others if it.kind == "word" or it.is_named_as_key]
    if certain and 2 <= len(others) <= 3 and not sample.named("name", "title"):
        return Edges(sample, End(others[0]), certain, End(others[1]))
    # Whatever the words of a header, two columns that hold the same things are the ends of edges.
    if (
        len(sample.columns) == 3 == len(others)
        and not any(it.is_named_as_key for it in others)
        and not sample.named("name", "title", "label")
    ):
        for one, other in combinations(others, 2):
            middle = next(it for it in others if it not in (one, other))
            if other.share_among(one.distinct) >= _COVERED and 2 * len(other.distinct) > len(one.distinct) > len(
                middle.distinct
            ):
                return Edges(sample, End(one), middle, End(other))
    return None


def _fixed_relation(sample: Sample) -> str:
    is_nameless = split_of(sample.source.file) or re.fullmatch(
        r"(edge|pair|link|graph|rel|triple|data)s?(_?list)?", sample.word
    )
    return "linked_to" if is_nameless else sample.word


def _may_be_end(column: Profile) -> bool:
    is_numbered = column.kind == "number" and column.share("^[0-9]+$") >= 0.7
    return (is_numbered or column.kind in _END_KINDS) and not column.is_unnamed


def _relation(sample: Sample, names: tuple[str, ...]) -> Profile | None:
    for name in names:
        if (column := sample.named(name)) and (column.kind == "word" or (column.kind == "whole" and name != "label")):
            is_direction = column.distinct.str.to_lowercase().is_in(DIRECTIONS).all() and name == "type"
            is_each_its_own = len(column.values) >= 30 and column.is_unique
            if not (is_direction or is_each_its_own):
                return column
    return None


def _named_ends(sample: Sample, *, has_relation: bool) -> tuple[End, End] | None:
    def end(word: str) -> End | None:
        ids = [f"{word}_{it}" for it in ("id", "node_id", "node", "entity", "index")]
        # Alone, `x` is a coordinate and `start` a position.
        bare = [word, f"{word}_name"] if has_relation or word not in ("x", "y", "u", "v", "start", "end") else []
        column = sample.named(*ids, *bare)
        if column is None or not _may_be_end(column):
            return None
        label = sample.named(*(f"{word}_{it}" for it in ("name", "label")), word)
        kind = sample.named(*(f"{word}_{it}" for it in ("type", "kind", "category", "class")))
        return End(column, kind, label if label is not column else None)

    words = [it.word for it in sample.columns]
    # `protein1` and `protein2`, or `gene_a` and `gene_b`, in a table that has little else.
    twins = [(it, it[:-1] + ("2" if it[-1] == "1" else "b")) for it in words[:2] if it.endswith(("1", "_a"))]
    for first, second in (*_END_NAMES, *twins):
        if (head := end(first)) and (tail := end(second)):
            header = [it.name for it in sample.columns]
            rival = rival_head(header, header.index(head.column.name), header.index(tail.column.name))
            return End(sample.columns[rival]) if rival is not None else head, tail
    return None


def _by_shape(sample: Sample) -> Edges | None:
    """Without names, the relation is the column with the fewest values, and the middle one if that is unclear."""
    columns = [it for it in sample.columns if it.kind in _END_KINDS or (it.kind == "empty" and it.gaps)]
    if len(columns) > 2 and columns[0].kind == "word" and _are_alike(*columns[:2]):
        # After a pair of names, a whole number is a weight.
        columns = columns[:2] + [it for it in columns[2:] if it.kind == "word"]
    # ConceptNet leads with an id for the edge, which repeats its other columns.
    if len(columns) > 3 and _repeats(*columns[:2]):
        return Edges(sample, End(columns[2]), columns[1], End(columns[3]))
    if len(columns) < 2:
        return None
    leads_with_id = columns[0].is_unique and len(columns[0].values) > 2 and not _are_alike(*columns[:2])
    if leads_with_id and (len(columns) == 2 or len(sample.columns) > 5):
        return None
    if len(columns) == 2:
        return Edges(sample, End(columns[0]), _fixed_relation(sample), End(columns[1]))
    first, middle, last = columns[:3]
    fewest = min(first, last, key=lambda it: len(it.distinct))
    other = last if fewest is first else first
    is_clear = 0 < len(fewest.distinct) < len(middle.distinct) and (
        _are_alike(other, middle) or 4 * len(fewest.distinct) <= len(middle.distinct)
    )
    relation = fewest if is_clear and (fewest.kind == "whole" or not _are_alike(first, last)) else middle
    head, tail = (it for it in columns[:3] if it is not relation)
    return Edges(sample, End(head), relation, End(tail))


def _repeats(whole: Profile, part: Profile) -> bool:
    return all(one and other and other in one for one, other in zip(whole.cells, part.cells, strict=True))


def _are_alike(one: Profile, other: Profile) -> bool:
    return max(one.share_among(other.distinct), other.share_among(one.distinct)) >= 0.3


def row_filters(sample: Sample, used: list[Profile]) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """`skip` and `keep`, for the columns that say whether an edge is true."""
    skip, keep = {}, {}
    for column in sample.columns:
        values = column.distinct.str.to_lowercase()
        if FACTS.column_of(column.name) == "negated":
            skip[column.name] = sorted({"true", "not", *values.filter(values.is_in(NEGATING))})
        elif (
            column not in used
            and plain_name(column.name) in VERDICTS
            and len(values)
            and values.is_in([*YES, *NO]).all()
        ):
            keep[column.name] = sorted({"1", "true", *values.filter(values.is_in(YES))})
    return skip, keep


def join_to_nodes(edge_files: list[Edges], tables: list[Entities]) -> None:
    """Gives each end and each node file the type, or the lack of one, under which their ids meet."""
    ends = [end for edges in edge_files for end in (edges.head, edges.tail)]
    for table in tables:
        if table.id and table.id[0] is (declared := neo4j_column(table.sample, "ID"))[0]:
            table.is_node_file, table.categories = (
                True,
                type_column(table.sample) or (None if declared[1] else table.type),
            )
            table.type = declared[1]
    free = [it for it in tables if not it.is_node_file and len(it.id) == 1 and ends]
    nodes = [it for it in free if _is_named_by(it, ends)]
    everyone = pl.concat([pl.Series([], dtype=pl.String), *(it.ids for it in nodes)])
    by_table = (
        len(nodes) > 1 and everyone.n_unique() < len(everyone) and not all(type_column(it.sample) for it in nodes)
    )
    typed_ends = any(isinstance(end.type, Profile) for end in ends)
    for table in nodes:
        table.is_node_file, column = True, type_column(table.sample)
        # Numbers that differ so far may still repeat further down, under another type.
        if column and typed_ends and (not table.id[0].is_unique or table.id[0].kind == "whole"):
            table.type = column
        elif by_table:
            table.categories = column
        else:
            table.type, table.categories = None, column or (table.type if len(nodes) > 1 else None)
    for end in ends:
        if nodes and not isinstance(end.type, str):
            home = max(
                nodes, key=lambda it: (str(it.type) in end.column.word, end.column.share_among(it.ids), -len(it.ids))
            )
            if not isinstance(home.type, Profile) and not (by_table and end.type):
                end.type = home.type
            elif by_table and isinstance(end.type, Profile):
                _spell_types_as(end.type, nodes)


def _spell_types_as(column: Profile, nodes: list[Entities]) -> None:
    """An edge that says `Gene` must meet the nodes of `genes.csv`."""
    spellings = {value.lower(): value for value in column.distinct.sort()}
    for table in nodes:
        if isinstance(table.type, str):
            table.type = spellings.get(table.type, spellings.get(table.sample.word, table.type))


def _is_named_by(table: Entities, ends: list[End]) -> bool:
    if re.search(r"(^|_)(nodes?|entit(y|ies)|vertices)(_|$)", table.sample.word):
        return True
    return any(
        max(end.column.share_among(table.ids), table.id[0].share_among(end.column.distinct)) >= _COVERED
        or (not table.sample.is_whole and end.column.share_among(table.ids) > 0)
        for end in ends
    )
