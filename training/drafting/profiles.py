"""What a column holds, judged from its name and a sample of its values."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import polars as pl

from mckgc.training.reading.attributes import parse_written
from mckgc.training.reading.columns import GAPS, NEO4J_FIELD, NO, YES
from mckgc.training.reading.mapped.cells import split_cells
from mckgc.training.reading.mapped.mapping import BRACKETED
from mckgc.training.reading.mapped.rows import ITEMS

Kind = Literal["empty", "whole", "number", "date", "flag", "image", "address", "nested", "prose", "word"]

FEW_ROWS = 10
"""So few rows cannot show whether a column's values repeat."""
_JUDGED = 2_000
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_PICTURE = r"\.(jpe?g|png|webp|gif|bmp|tiff?|avif)"
_PATTERNS: dict[Kind, str] = {
    "whole": r"[-+]?[0-9]+(\.0)?",
    "date": rf"([0-9]{{1,4}}[-/.][0-9]{{1,2}}[-/.][0-9]{{1,4}}|[0-9]{{4}}-(q[1-4]|[0-9]{{2}})"
    rf"|[0-9]{{1,2}}:[0-9]{{2}}(:[0-9.]+)?"
    rf"|([a-z]{{3,9}},? )?([0-9]{{1,2}}(st|nd|rd|th|\.)?[- ])?{_MONTH}[- ]([0-9]{{1,2}}(st|nd|rd|th)?,? )?[0-9]{{2,4}})"
    r"([t ,]+[0-9]{1,2}:[0-9]{2}.*| ?[ap]m)?",
    "number": r"[(<>~]?[-+−]?(\p{Sc}|usd|eur|gbp)?\s?-?([0-9][0-9.,'\s]*|\.[0-9]+)(e[-+]?[0-9]+)?"
    r"\s?(%|\p{Sc}|usd|eur|gbp|[kmc]?[gm]|k|[kmg]b|lbs?|ft|ml|min|s|h|(second|minute|hour|day|week|month|year)s?)?\)?",
    "flag": "|".join(map(re.escape, (*YES, *NO, "wahr", "falsch"))),
    "address": rf"[^@\s]+@[^@\s]+\.[a-z]+|(https?://|www\.)\S+({_PICTURE}|\.svg)\S*",
    "image": rf"[^:/\\][^:]*{_PICTURE}",
    "nested": r"(\[\s*)?\{.*|\[\s*\[.*|\[\]",
}
_DETAILS = re.compile(
    r"(^|_)(address|street|phone|fax|mobile|e_?mail|postal|postcode|zip|url|website|homepage|password|hash|token|isbn"
    r"|first_?name|last_?name|surname|date|time|timestamp|year|month|notes?|comments?|synonyms?|xrefs?"
    r"|duration|runtime|length|height|weight|price)(_|[0-9]|$)"
)


def snake(name: str) -> str:
    """`SupportRepId` and `Support rep ID` as `support_rep_id`, and a neo4j-admin field as its property."""
    if field := NEO4J_FIELD.fullmatch(name):
        name = field["property"] or field["role"] or name
    parted = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", "_", name)
    return re.sub(r"[\s!-/:-@\[-`{-~]+", "_", parted).strip("_").lower() or "column"


def singular(word: str) -> str:
    if word.endswith(("ss", "us", "is", "series", "species", "news", "ics")) or len(word) < 4:
        return word
    for plural, one in (("people$", "person"), ("(?<!mov)ies$", "y"), ("(ss|x|ch|sh|tus)es$", r"\1"), ("s$", "")):
        if re.search(plural, word):
            return re.sub(plural, one, word)
    return word


@dataclass(frozen=True, eq=False)
class Profile:
    name: str
    cells: pl.Series
    """Trimmed, and null where empty."""

    @cached_property
    def word(self) -> str:
        return snake(self.name)

    @cached_property
    def stem(self) -> str:
        """The name without an ending that marks a key."""
        return re.sub(r"_(ids?|key|fk|uuid|ref)$|^(id|fk)_", "", self.word)

    @property
    def is_unnamed(self) -> bool:
        return bool(re.fullmatch("#[0-9]+", self.name))

    @property
    def holds_iris(self) -> bool:
        """An IRI is unique without a type."""
        return self.share(r"^(https?://|urn:)\S+$") > 0.9

    @property
    def is_named_as_key(self) -> bool:
        return self.stem != self.word or self.word in ("id", "key", "uuid", "uri", "iri", "pk", "code", "sku")

    @cached_property
    def gaps(self) -> list[str]:
        """The marks of a missing value that the column has. Among other codes of two letters, NA is one more."""
        found = self.cells.filter(self.cells.is_in(GAPS)).unique().sort().to_list()
        is_coded = "NA" in found and self.cells.drop_nulls().unique().str.contains("^[A-Z]{2}$").sum() > 1
        return [gap for gap in found if not (is_coded and gap == "NA")]

    @cached_property
    def values(self) -> pl.Series:
        return self.cells.filter(~self.cells.is_in(self.gaps)).drop_nulls().str.replace(r"^([0-9]+)\.0$", "$1")

    @cached_property
    def _judged(self) -> pl.Series:
        return self.values.gather_every(max(len(self.values) // _JUDGED, 1))

    def share(self, pattern: str) -> float:
        return int(self._judged.str.contains(pattern).sum()) / max(len(self._judged), 1)

    @cached_property
    def kind(self) -> Kind:
        if self.values.is_empty():
            return "empty"
        for kind, pattern in _PATTERNS.items():
            # A few words among numbers, such as `unknown`, do not make the numbers names.
            if self.share(f"(?is)^(?:{pattern})$") >= (0.95 if kind in ("whole", "flag", "nested") else 0.8):
                return kind
        if self.share(r"^\[?[-0-9.e]+([,;|\x1f ]+[-0-9.e]+)*\]?$") >= 0.9 and not self.is_named_as_key:
            return "number"
        is_long = self._judged.str.len_chars().to_numpy().mean() > 80 and self.share(r"\s|\p{Han}") > 0.5
        return "prose" if is_long and not self.separators else "word"

    @property
    def is_detail(self) -> bool:
        """Whether the name is that of a detail, such as a phone number, which neither names nor links anything."""
        return bool(_DETAILS.search(self.word))

    @property
    def is_measure(self) -> bool:
        return self.kind in ("whole", "number", "date")

    @property
    def is_attribute(self) -> bool:
        """Whether most values can be read as numbers or dates. A list of numbers is a measure, and cannot."""
        if not self.is_measure or self.is_named_as_key:
            return False
        return parse_written(self._judged)[0]["value"].count() > len(self._judged) / 2

    @cached_property
    def distinct(self) -> pl.Series:
        return self.values.unique()

    @property
    def is_unique(self) -> bool:
        return len(self.distinct) == len(self.values)

    @cached_property
    def separators(self) -> list[str]:
        """Those whose pieces behave as values do: they also stand alone, or recur in lists of any length."""
        if self.share(r"(?s)^\[.*\]$") >= 0.9:
            return [BRACKETED]
        cells, found = self.distinct.sort().gather_every(max(len(self.distinct) // 10_000, 1)), []
        known = self.distinct
        for separator in ("|", ";", ",", "/"):
            several = cells.filter(cells.str.contains(separator, literal=True))
            if len(several) < max(0.01 * len(cells), 1) or (separator == "/" and self.share("://")):
                continue
            lists = several.str.split(separator)
            pieces = lists.explode(empty_as_null=False).str.strip_chars()
            alone = pieces.is_in(known.implode()).to_numpy().mean()
            recur = pieces.is_duplicated().to_numpy().mean()
            # `Smith, Ann` and `Austin, TX` always have two pieces, and only the last recurs.
            mixed = lists.list.last().str.strip_chars().is_in(lists.list.first().implode()).any()
            is_plural = singular(self.stem) != self.stem
            if separator in "|;":
                is_list = bool(alone or recur or is_plural or separator == "|")
            elif separator == ",":
                is_list = (
                    alone >= 0.15 or (recur >= 0.2 and (mixed or is_plural)) or (is_plural and len(cells) < FEW_ROWS)
                )
            else:
                is_list = alone >= 0.2 and len(several) >= 5
            if is_list and pieces.str.len_chars().to_numpy().mean() <= 35:
                found.append(separator)
                known = pl.concat([known, pieces])
        return found

    @cached_property
    def items(self) -> pl.Series:
        """The values, with lists split."""
        if not (self.separators or self.values.str.contains(ITEMS, literal=True).any()):
            return self.values
        lists = self.values.to_frame("it").select(split_cells(pl.col("it"), self.separators)).to_series()
        items = lists.explode(empty_as_null=False).str.strip_chars()
        return items.filter(items != "")

    def share_among(self, others: pl.Series) -> float:
        """The share of this column's distinct items that are among the others."""
        items = self.items.unique()
        return int(items.is_in(others.implode()).sum()) / max(len(items), 1)

    @cached_property
    def is_linkable(self) -> bool:
        """Whether the values are things that several rows share."""
        if self.kind != "word" and not (self.is_named_as_key and self.kind in ("whole", "number")):
            return False
        if self.is_detail or self.items.is_empty():
            return False
        if len(self.cells) < FEW_ROWS:
            return True
        return self.items.n_unique() > 1 and bool(self.items.is_duplicated().to_numpy().mean() >= 0.25)
