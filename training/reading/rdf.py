"""RDF in any syntax. Links between resources are facts; labels, text, types, numbers and dates describe them."""

import gzip
import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import BinaryIO, cast
from urllib.parse import quote

import polars as pl
from pyoxigraph import BlankNode, Literal, NamedNode, Quad, RdfFormat, parse

from mckgc.model.encoders.attribute_values import parse_values
from mckgc.model.errors import DataError
from mckgc.training.reading.builder import GraphBuilder
from mckgc.training.reading.columns import TRIPLES
from mckgc.training.reading.files import CHUNK_ROWS, RDF, format_of, is_gzipped, naming_failures, some
from mckgc.training.reading.tables import with_usable_ids

# Relative IRIs are resolved against this and then lose it, so that no id depends on where the folder lies.
_BASE = "http://graph.invalid/"
_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_RDFS = "http://www.w3.org/2000/01/rdf-schema#"
_SKOS = "http://www.w3.org/2004/02/skos/core#"
_TYPE = f"{_RDF}type"
_XSD = "http://www.w3.org/2001/XMLSchema#"
_NUMBERS_AND_DATES = {
    _XSD + name
    for name in [
        "decimal",
        "double",
        "float",
        "integer",
        "long",
        "int",
        "short",
        "byte",
        "nonNegativeInteger",
        "positiveInteger",
        "negativeInteger",
        "nonPositiveInteger",
        "unsignedLong",
        "unsignedInt",
        "unsignedShort",
        "unsignedByte",
        "date",
        "dateTime",
        "dateTimeStamp",
        "gYear",
        "gYearMonth",
    ]
}
LABELS = (
    f"{_RDFS}label",
    f"{_SKOS}prefLabel",
    "http://schema.org/name",
    "https://schema.org/name",
    "http://xmlns.com/foaf/0.1/name",
    "http://purl.org/dc/terms/title",
)
TEXTS = (
    f"{_RDFS}comment",
    "http://schema.org/description",
    "https://schema.org/description",
    "http://purl.org/dc/terms/description",
    "http://purl.org/dc/elements/1.1/description",
    f"{_SKOS}definition",
    "http://dbpedia.org/ontology/abstract",
)


def statements(path: Path, name: str) -> Iterator[Quad]:
    """`name` is the file's path within its graph. A file with no RDF ending is Turtle, as N-Triples are."""
    kind = format_of(path)
    syntax = RdfFormat.from_extension(kind[1:]) if kind in RDF else RdfFormat.TURTLE
    syntax = syntax or RdfFormat.RDF_XML
    with naming_failures(path), gzip.open(path) if is_gzipped(path) else path.open("rb") as file:
        if file.read(3) != b"\xef\xbb\xbf":  # The parser does not expect a byte-order mark.
            file.seek(0)
        try:
            # Lenient, since published dumps have IRIs with characters that the standard forbids.
            yield from parse(cast(BinaryIO, file), syntax, base_iri=_BASE + quote(name), lenient=True)
        except (SyntaxError, ValueError) as error:
            line = f", line {number}" if (number := getattr(error, "lineno", None)) else ""
            raise DataError(f"{path}{line}: not valid {syntax.name}: {getattr(error, 'msg', error)}") from error


def iri_of(node: NamedNode) -> str:
    return node.value.removeprefix(_BASE)


def is_number_or_date(literal: Literal) -> bool:
    return literal.datatype.value in _NUMBERS_AND_DATES


def _node_ids(path: Path) -> Callable[[NamedNode | BlankNode], str]:
    """A blank node's id starts with a hash of its file, so that no other file, now or in an update, can share it."""
    unnamed: dict[str, str] = {}

    @cache
    def scope() -> str:
        with gzip.open(path) if is_gzipped(path) else path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:10]

    def node_id(node: NamedNode | BlankNode) -> str:
        if isinstance(node, NamedNode):
            return iri_of(node)
        name = node.value
        # The parser names Turtle's `[]` with up to 32 random hex digits, which would differ on every run.
        if len(name) >= 24 and not name.strip("0123456789abcdef"):
            name = unnamed.setdefault(name, f"[{len(unnamed)}]")
        return f"_:{scope()}/{name}"

    return node_id


class RdfReader:
    """One reader serves all of a graph's files, since one file may describe what another links."""

    def __init__(
        self,
        labels: Sequence[str] = LABELS,
        texts: Sequence[str] = TEXTS,
        languages: Sequence[str] = ("en",),
        ignored: Collection[str] = (),
    ) -> None:
        """Predicates and languages come in order of preference."""
        self._fields = {
            predicate: (field, rank)
            for field, predicates in (("text", texts), ("label", labels))
            for rank, predicate in enumerate(predicates)
        }
        # Untagged text counts as the first language.
        self._languages = {"": 0} | {language.lower(): rank for rank, language in enumerate(languages)}
        self._ignored = set(ignored)
        self._best: dict[str, dict[str, tuple[int, int, str]]] = {"label": {}, "text": {}}
        self._types: dict[str, set[str]] = {}
        self._relations: set[str] = set()
        self._values: dict[str, list[tuple[str, str]]] = {}
        self._left_out: Counter[str] = Counter()
        self.predicates: set[str] = set()

    def facts(self, path: Path, name: str, limit: int | None = None) -> Iterator[pl.DataFrame]:
        with naming_failures(path):
            yield from with_usable_ids(self._chunks(self._links(path, name, limit)), TRIPLES, str(path))

    def _chunks(self, links: Iterator[tuple[str, str, str]]) -> Iterator[pl.DataFrame]:
        start = 1
        while chunk := list(islice(links, CHUNK_ROWS)):
            facts = pl.DataFrame(chunk, dict.fromkeys(TRIPLES.ids, pl.String), orient="row")
            self._relations.update(facts["relation"].unique())
            yield facts.with_row_index("fact", start)
            start += len(chunk)

    def _links(self, path: Path, name: str, limit: int | None) -> Iterator[tuple[str, str, str]]:
        node_id = _node_ids(path)
        for subject, verb, value, _ in islice(statements(path, name), limit):
            head, predicate = node_id(subject), iri_of(verb)
            self.predicates.add(predicate)
            if predicate in self._ignored:
                continue
            if isinstance(value, Literal) and predicate in self._fields:
                self._describe(head, predicate, value)
            elif isinstance(value, Literal) and is_number_or_date(value):
                self._values.setdefault(predicate, []).append((head, value.value.strip()))
            elif not isinstance(value, NamedNode | BlankNode):
                self._left_out[predicate] += 1
            elif predicate == _TYPE:
                self._types.setdefault(head, set()).add(node_id(value))
            else:
                yield head, predicate, node_id(value)

    def _describe(self, subject: str, predicate: str, literal: Literal) -> None:
        """Prefers the language listed first, then the predicate listed first, then sort order."""
        field, rank = self._fields[predicate]
        if text := literal.value.strip():
            tag, ranks = (literal.language or "").lower(), self._languages
            choice = (ranks.get(tag, ranks.get(tag.partition("-")[0], len(ranks))), rank, text)
            self._best[field][subject] = min(choice, self._best[field].get(subject, choice))

    def _attributes(self, without: Collection[str], notes: list[str]) -> Iterator[tuple[str, pl.DataFrame]]:
        """A literal's datatype fixes how it is written, so no local convention is tried."""
        malformed = []
        for predicate, pairs in self._values.items():
            rows = pl.DataFrame(pairs, {"id": pl.String, "text": pl.String}, orient="row")
            values = parse_values(rows["text"]).with_columns(rows["id"])
            malformed += rows["text"].filter(values["value"].is_null()).str.head(40).to_list()
            yield predicate, values.drop_nulls().filter(~pl.col("id").is_in(list(without)))
        if malformed:
            notes.append(f"Left out RDF numbers and dates that are not written as their type says: {some(malformed)}.")

    def add_descriptions(self, builder: GraphBuilder) -> None:
        """Call once every file's facts have been read."""
        labels, texts = ({key: best[2] for key, best in self._best[it].items()} for it in ("label", "text"))
        classes = set().union(*self._types.values())
        # A class or a property that is only described is vocabulary. One that a fact links is an entity too.
        vocabulary = classes | self._relations | self._left_out.keys() | self._values.keys()
        ids = list(labels.keys() | texts.keys() | self._types.keys())
        entities = pl.DataFrame(
            [(it, labels.get(it), sorted(self._types.get(it, ())), texts.get(it)) for it in ids],
            {"id": pl.String, "label": pl.String, "types": pl.List(pl.String), "text": pl.String},
            orient="row",
        )
        unlinked = vocabulary - builder.linked(vocabulary)
        builder.add_attributes(self._attributes(unlinked, builder.notes))
        builder.entity_tables.append(entities.filter(~pl.col("id").is_in(list(unlinked))))
        builder.relation_tables.append(entities.filter(pl.col("id").is_in(list(self._relations))).select("id", "label"))
        if self._left_out:
            builder.notes.append(
                f"Left out {self._left_out.total():,} RDF statements whose value is a literal: "
                f"those of {some([predicate for predicate, _ in self._left_out.most_common()])}."
            )
