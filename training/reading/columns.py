"""The columns that each kind of table has, and the names users give them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from mckgc.model.errors import DataError
from mckgc.training.reading.files import TRY_INIT, some

SEVERAL = "|"
"""Parts the types or the images of one entity within a cell."""
GAPS = ("NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "None", "\\N", "-", "?")
"""How exports mark a missing value."""


@dataclass(frozen=True)
class Layout:
    names: dict[str, set[str]]
    """Each column, with the names it may have in a header."""
    ids: tuple[str, ...]
    """The columns that every row must fill."""
    positional: bool = False
    """Whether the id columns are all there is, so that a header is optional."""
    blanks: int = 0
    """How many of the id columns a row may leave empty, and a header may lack."""
    typed: tuple[str, ...] = ()
    """Columns whose values keep their type, where the file has types."""

    guards: tuple[str, ...] = ()
    """Columns that are no part of a row, and are read only to see whether it means what it seems to."""

    def column_of(self, name: str) -> str | None:
        plain = plain_name(name)
        return next((column for column, names in self.names.items() if plain in names), None)

    def is_header(self, cells: Sequence[str]) -> bool:
        return len(set(self.ids) - {self.column_of(cell) for cell in cells}) <= self.blanks

    def positions(self, header: Sequence[str], origin: str, notes: list[str]) -> dict[str, int]:
        """Where each known column stands in the header."""
        positions: dict[str, int] = {}
        plain = [plain_name(name) for name in header]
        # Beside `subject`, a column named `source` is something else, and so is KGX's `relation`.
        rdf_first = sum(name in _RDF_NAMES for name in plain) >= 3
        for column in self.names:
            claims = [at for at, name in enumerate(header) if self.column_of(name) == column]
            if column in ("head_type", "tail_type"):
                # Beside `subject`, `source_type` is about where the fact was found.
                end = plain[positions[column.removesuffix("_type")]]
                claims = [at for at in claims if end.startswith(re.sub(f"({'|'.join(_TYPE_ENDINGS)})$", "", plain[at]))]
            own, rdf = [at for at in claims if plain[at] == column], [at for at in claims if plain[at] in _RDF_NAMES]
            best = (rdf if rdf_first else own) or own or rdf or claims
            if len(best) > 1 and (column not in self.guards or column == "negated"):
                names = some([header[at] for at in best])
                raise DataError(f"{origin}: the {column} could be any of the columns {names}. Keep one. {TRY_INIT}")
            if best:
                positions[column] = best[0]
        used = {at for column, at in positions.items() if column not in self.guards or column == "negated"}
        others = [
            name for at, name in enumerate(header) if at not in used and name.strip() and not is_row_counter(name, at)
        ]
        if self.positional:
            _refuse_doubtful_header(header, positions, others, origin)
            if header[positions["relation"]].strip().lower() == "type":
                positions["direction"] = positions["relation"]
        if others:
            notes.append(f"{origin}: these columns are not used: {some(others)}.")
        return positions


def _refuse_doubtful_header(header: Sequence[str], positions: dict[str, int], others: list[str], origin: str) -> None:
    for name in others:
        if plain_name(name) in VERDICTS:
            raise DataError(
                f"{origin}: the column {name!r} may mark some rows as false. "
                f"Keep only the true facts, and remove that column. {TRY_INIT}"
            )
    if (rival := rival_head(header, positions["head"], positions["tail"])) is not None:
        raise DataError(
            f"{origin}: the head may be the column {header[rival]!r} or {header[positions['head']]!r}. "
            f"Name the right one head. {TRY_INIT}"
        )


def rival_head(header: Sequence[str], head: int, tail: int) -> int | None:
    """In `drug, relation, target, source`, the source is likely where the fact was found, and the drug its head."""
    if head < tail or plain_name(header[head]) not in _names("source src", _ENDINGS):
        return None
    unknown = (at for at in range(tail) if not FACTS.column_of(header[at]) and not is_row_counter(header[at], at))
    return next((at for at in unknown if plain_name(header[at]) not in ("id", "edgeid", "index", "weight")), None)


def plain_name(name: str) -> str:
    """Without case and punctuation. A neo4j-admin field is named by its role, or else by its property."""
    if field := NEO4J_FIELD.fullmatch(name.strip()):
        name = {"LABEL": "types", "IGNORE": "ignore"}.get(field["role"], field["role"]) or field["property"]
    return re.sub(r"[\s_:?#~-]", "", name).lower()


def is_row_counter(name: str, position: int) -> bool:
    """Whether this is the index that pandas and R write beside a table."""
    return name == "__index_level_0__" or (position == 0 and name in ("", "Unnamed: 0"))


def _names(words: str, endings: Sequence[str] = ("",)) -> set[str]:
    return {word + ending for word in words.split() for ending in endings}


NEO4J_FIELD = re.compile(
    r"(?P<property>[^:]*):(?:(?P<role>ID|START_ID|END_ID|LABEL|TYPE|IGNORE)(?:\((?P<space>.*)\))?"
    r"|(?i:string|int|long|float|double|boolean|date|datetime)(?P<list>\[\])?)(?:\{.*\})?"
)
VERDICTS = _names("label true istrue truth valid isvalid correct positive y")
YES, NO = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0", "-1")
NEGATING = (*YES, "not", "negated")
DIRECTIONS = ("directed", "undirected", "mixed", "mutual")
_RDF_NAMES = _names("subject predicate object", ("", "id"))
_ENDINGS = ("", "id", "entity", "node", "name")
_LABEL = _names("label name")

TRIPLES = Layout(
    {
        "head": _names("head subject source from start src subj", _ENDINGS) | _names("h s e1 entity1 node1"),
        "relation": _names("relation relationship predicate property edge rel pred", (*_ENDINGS, "type"))
        | _names("r p type label"),
        "tail": _names("tail object target to end dst obj destination", _ENDINGS) | _names("t o e2 entity2 node2"),
    },
    ids=("head", "relation", "tail"),
    positional=True,
)
_TYPE_ENDINGS = ("type", "kind", "category", "class")
_GUARDS = {
    "negated": _names("negated isnegated negation negative not predicatemodifier"),
    "head_type": _names("head subject source from start src subj x e1 entity1 node1", _TYPE_ENDINGS),
    "tail_type": _names("tail object target to end dst obj destination y e2 entity2 node2", _TYPE_ENDINGS),
    # Gephi's `Type` passes for the relation, so only its values can tell.
    "direction": set(),
}
FACTS = Layout(TRIPLES.names | _GUARDS, TRIPLES.ids, positional=True, guards=tuple(_GUARDS))
ENTITIES = Layout(
    {
        "id": _names("id entity entityid"),
        "label": _LABEL,
        "type": _names("type types"),
        "text": _names("text description"),
        "image": _names("image images imagepath"),
    },
    ids=("id",),
)
ATTRIBUTES = Layout(
    {
        "id": _names("id entity entityid subject"),
        "attribute": _names("attribute attributename name key property predicate variable"),
        "value": _names("value literal"),
    },
    ids=("id", "attribute"),
)
RELATIONS = Layout({"id": _names("id relation relationid"), "label": _LABEL}, ids=("id",))
