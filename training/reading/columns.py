"""The columns that each kind of table has, and the names users give them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from mckgc.model.errors import DataError
from mckgc.training.reading.files import some


@dataclass(frozen=True)
class Layout:
    names: dict[str, set[str]]
    """Each column, with the names it may have in a header."""
    ids: tuple[str, ...]
    """The columns that every row must fill."""
    positional: bool = False
    """Whether the id columns are all there is, so that a header is optional."""

    def column_of(self, name: str) -> str | None:
        plain = re.sub(r"[\s_:?-]", "", name).lower()
        return next((column for column, names in self.names.items() if plain in names), None)

    def is_header(self, cells: Sequence[str]) -> bool:
        return set(self.ids) <= {self.column_of(cell) for cell in cells}

    def positions(self, header: Sequence[str], origin: str, notes: list[str]) -> dict[str, int]:
        """Where each known column stands in the header."""
        positions: dict[str, int] = {}
        unknown = []
        # A column's own name comes first, so that with both `label` and `name` the label is `label`.
        for position, name in sorted(
            enumerate(header), key=lambda it: it[1].strip().lower() not in self.names
        ):
            column = self.column_of(name)
            if column and column not in positions:
                positions[column] = position
            elif column and name.strip().lower() == header[positions[column]].strip().lower():
                raise DataError(f"{origin} has two columns named {name!r}. Keep one of them.")
            elif name.strip() and not is_row_counter(name, position):
                unknown.append(name)
        if unknown and self.positional:
            # A weight, a date or a true/false flag could change what a row means.
            raise DataError(
                f"{origin} has columns besides head, relation and tail: {some(unknown)}. "
                "Remove them, and keep only the rows that are true facts."
            )
        if unknown:
            notes.append(f"{origin}: only {', '.join(self.names)} are read, and not {some(unknown)}.")
        return positions


def is_row_counter(name: str, position: int) -> bool:
    """Whether this is the index that pandas and R write beside a table."""
    return name == "__index_level_0__" or (position == 0 and name in ("", "Unnamed: 0"))


def _names(words: str, endings: Sequence[str] = ("",)) -> set[str]:
    return {word + ending for word in words.split() for ending in endings}


_ENDINGS = ("", "id", "entity", "node", "name")
_LABEL = _names("label name title")

TRIPLES = Layout(
    {
        "head": _names("head subject source from start src subj", _ENDINGS) | _names("h s entity1 node1"),
        "relation": _names("relation relationship predicate property edge rel pred", (*_ENDINGS, "type"))
        | _names("r p type label"),
        "tail": _names("tail object target to end dst obj destination", _ENDINGS)
        | _names("t o entity2 node2"),
    },
    ids=("head", "relation", "tail"),
    positional=True,
)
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
RELATIONS = Layout({"id": _names("id relation relationid"), "label": _LABEL}, ids=("id",))
