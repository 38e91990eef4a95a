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
    blanks: int = 0
    """How many of the id columns a row may leave empty, and a header may lack."""
    typed: tuple[str, ...] = ()
    """Columns whose values keep their type, where the file has types."""

    def column_of(self, name: str) -> str | None:
        plain = _plain(name)
        return next((column for column, names in self.names.items() if plain in names), None)

    def is_header(self, cells: Sequence[str]) -> bool:
        return len(set(self.ids) - {self.column_of(cell) for cell in cells}) <= self.blanks

    def positions(self, header: Sequence[str], origin: str, notes: list[str]) -> dict[str, int]:
        """Where each known column stands in the header."""
        positions = {}
        for column in self.names:
            claims = [at for at, name in enumerate(header) if self.column_of(name) == column]
            # Beside `subject`, a column named `source` is something else.
            own = [at for at in claims if _plain(header[at]) == column]
            best = own or [at for at in claims if _plain(header[at]) in _RDF_NAMES] or claims
            if len(best) > 1:
                names = some([header[at] for at in best])
                raise DataError(f"{origin}: the {column} could be any of the columns {names}. Keep one.")
            if best:
                positions[column] = best[0]
        others = [
            name
            for at, name in enumerate(header)
            if at not in positions.values() and name.strip() and not is_row_counter(name, at)
        ]
        if self.positional and (verdicts := [name for name in others if _plain(name) in _VERDICTS]):
            raise DataError(
                f"{origin}: the column {verdicts[0]!r} may mark some rows as false. "
                "Keep only the true facts, and remove that column."
            )
        if others:
            notes.append(f"{origin}: these columns are not used: {some(others)}.")
        return positions


def _plain(name: str) -> str:
    return re.sub(r"[\s_:?#-]", "", name).lower()


def is_row_counter(name: str, position: int) -> bool:
    """Whether this is the index that pandas and R write beside a table."""
    return name == "__index_level_0__" or (position == 0 and name in ("", "Unnamed: 0"))


def _names(words: str, endings: Sequence[str] = ("",)) -> set[str]:
    return {word + ending for word in words.split() for ending in endings}


_RDF_NAMES = _names("subject predicate object")
_VERDICTS = _names("label true istrue truth valid isvalid correct positive negative negated y")
_ENDINGS = ("", "id", "entity", "node", "name")
_LABEL = _names("label name")

TRIPLES = Layout(
    {
        "head": _names("head subject source from start src subj", _ENDINGS) | _names("h s entity1 node1"),
        "relation": _names("relation relationship predicate property edge rel pred", (*_ENDINGS, "type"))
        | _names("r p type label"),
        "tail": _names("tail object target to end dst obj destination", _ENDINGS) | _names("t o entity2 node2"),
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
