"""Getting ids back from a spreadsheet, which reads 007 as 7, 1E5 as 100000 and SEPT2 as a date."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from mckgc.model.errors import DataError
from mckgc.model.graph.vocabulary import SHOWN_LENGTH
from mckgc.training.bulk.output import FORMULA

_ESCAPE = re.compile(f"'(?={FORMULA.removeprefix('^')})")
_NUMBER = re.compile(r"\s*[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[+-]?[0-9]+)?\s*", re.IGNORECASE)
_SHORT_INTEGER = re.compile(r"0|[1-9][0-9]{0,10}")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_VALUE = re.compile(rf"true|false|#.*[!?]|(?=.*[0-9])([-+0-9.,:/%$€£ e]|[ap]m|{_MONTH})+", re.IGNORECASE)
"""What a spreadsheet writes for a number, a date, a time, a truth value or an error."""
_NEVER_SAVED = re.compile(r"0[0-9]+|[0-9]+\.[0-9]*0|[0-9]+[eE][0-9]+|[0-9]{15,}[1-9]")
_KEPT_DIGITS = 15
_ADVICE = "Import the id columns as text, or copy the decisions into a fresh copy of the file."


def unescaped(cell: str) -> str:
    return cell[1:] if _ESCAPE.match(cell) else cell


def _number(text: str) -> str | None:
    """The same for two spellings that a spreadsheet takes for one number."""
    return f"{float(text.replace(',', '.')):.{_KEPT_DIGITS}g}" if _NUMBER.fullmatch(text) else None


def _as_read(text: str) -> str:
    return _number(text) or text


def kept_spelling(cells: Iterable[str]) -> bool:
    """Whether some id is still spelled as no spreadsheet would have left a number."""
    return any(map(_NEVER_SAVED.fullmatch, cells))


class KnownIds:
    def __init__(self, kind: str, labels: Mapping[str, str | None]) -> None:
        self._kind, self._labels = kind, labels

    @cached_property
    def _fragile(self) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        """The ids that a spreadsheet may change, by their labels and by their values as numbers."""
        by_label, by_number = defaultdict(list), defaultdict(list)
        for id_, label in self._labels.items():
            if _VALUE.fullmatch(id_) and not _SHORT_INTEGER.fullmatch(id_):
                by_label[label or id_].append(id_)
                if number := _number(id_):
                    by_number[number].append(id_)
        return dict(by_label), dict(by_number)

    def exact(self, cell: str) -> str:
        if cell not in self._labels:
            raise DataError(f"there is no {self._kind} {cell[:SHOWN_LENGTH]!r}.")
        return cell

    def from_spreadsheet(self, cell: str, label: str, trusted: bool) -> str:
        """`label` is the cell beside it, if any. A `trusted` file is known to have kept its numbers' spelling."""
        # Some spreadsheets drop the apostrophe of an escaped cell, and people type one to mark a cell as text.
        spellings = unescaped(cell), cell, cell.removeprefix("'"), cell.strip()
        id_ = next((it for it in spellings if it in self._labels), None)
        if not _VALUE.fullmatch(cell):
            return id_ or self.exact(cell)
        by_label, by_number = self._fragile
        label = unescaped(label)
        named = [it for it in by_label.get(label, []) if it != id_]
        alike = [it for it in by_number.get(_number(cell) or "", []) if it != id_]
        if id_ is None:
            source = f"{(named or alike)[0]!r}" if named or alike else "an id"
            raise DataError(f"there is no {self._kind} {cell!r}. A spreadsheet may have made it of {source}. {_ADVICE}")
        own = self._labels[id_]
        if named and label != own and (own or not trusted):
            raise DataError(
                f"the {self._kind} {cell!r} has the label of {named[0]!r}, which a spreadsheet has changed. {_ADVICE}"
            )
        # An entity without a label shows its id there, which the spreadsheet changes in the same way.
        shown = {it: _as_read(self._labels[it] or it) for it in (id_, *alike)}
        rivals = [it for it in alike if not _as_read(label) == shown[id_] != shown[it]]
        if rivals and not trusted:
            raise DataError(
                f"the {self._kind} {cell!r} may be what a spreadsheet has made of {rivals[0]!r}, and no label tells "
                f"them apart. Write '{cell} or '{rivals[0]} with the apostrophe, to say which is meant."
            )
        return id_
