"""N-Triples and Turtle. Links between resources are facts; labels, descriptions and types describe them."""

import gzip
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO, cast

import polars as pl
from pyoxigraph import BlankNode, Literal, NamedNode, RdfFormat, parse

from mckgc.model.errors import DataError
from mckgc.training.reading.builder import GraphBuilder
from mckgc.training.reading.columns import TRIPLES
from mckgc.training.reading.files import CHUNK_ROWS, format_of, is_gzipped, naming_failures, some
from mckgc.training.reading.tables import with_usable_ids

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_RDFS = "http://www.w3.org/2000/01/rdf-schema#"
_SKOS = "http://www.w3.org/2004/02/skos/core#"
_TYPE = f"{_RDF}type"
_LABELS = (
    f"{_RDFS}label",
    f"{_SKOS}prefLabel",
    "http://schema.org/name",
    "https://schema.org/name",
    "http://xmlns.com/foaf/0.1/name",
    "http://purl.org/dc/terms/title",
)
_TEXTS = (
    f"{_RDFS}comment",
    "http://schema.org/description",
    "https://schema.org/description",
    "http://purl.org/dc/terms/description",
    "http://purl.org/dc/elements/1.1/description",
    f"{_SKOS}definition",
    "http://dbpedia.org/ontology/abstract",
)
_FIELDS = {
    predicate: (field, rank)
    for field, predicates in (("label", _LABELS), ("text", _TEXTS))
    for rank, predicate in enumerate(predicates)
}


class RdfReader:
    """One reader serves all of a graph's files, since one file may describe what another links."""

    def __init__(self) -> None:
        self._best: dict[str, dict[str, tuple[bool, int, str]]] = {"label": {}, "text": {}}
        self._types: dict[str, set[str]] = {}
        self._relations: set[str] = set()
        self._left_out: Counter[str] = Counter()
        self._blank_nodes: dict[str, str] = {}

    def facts(self, path: Path) -> Iterator[pl.DataFrame]:
        with naming_failures(path):
            yield from with_usable_ids(self._chunks(path), TRIPLES, str(path))

    def _chunks(self, path: Path) -> Iterator[pl.DataFrame]:
        links = self._links(path)
        start = 1
        while chunk := list(islice(links, CHUNK_ROWS)):
            facts = pl.DataFrame(chunk, dict.fromkeys(TRIPLES.ids, pl.String), orient="row")
            self._relations.update(facts["relation"].unique())
            yield facts.with_row_index("fact", start)
            start += len(chunk)

    def _links(self, path: Path) -> Iterator[tuple[str, str, str]]:
        syntax = RdfFormat.TURTLE if format_of(path) == ".ttl" else RdfFormat.N_TRIPLES
        with gzip.open(path) if is_gzipped(path) else path.open("rb") as file:
            if file.read(3) != b"\xef\xbb\xbf":  # The parser does not expect a byte-order mark.
                file.seek(0)
            try:
                # Lenient, since published dumps have IRIs with characters that the standard forbids.
                for subject, verb, value, _ in parse(cast(BinaryIO, file), syntax, lenient=True):
                    head, predicate = self._id(subject), verb.value
                    if isinstance(value, Literal) and predicate in _FIELDS:
                        self._describe(head, predicate, value)
                    elif not isinstance(value, NamedNode | BlankNode):
                        self._left_out[predicate] += 1
                    elif predicate == _TYPE:
                        self._types.setdefault(head, set()).add(self._id(value))
                    else:
                        yield head, predicate, self._id(value)
            except SyntaxError as error:
                raise DataError(f"{path}, line {error.lineno}: not valid {syntax.name}: {error.msg}") from error

    def _id(self, node: NamedNode | BlankNode) -> str:
        if isinstance(node, NamedNode):
            return node.value
        # The parser names Turtle's `[]` with up to 32 random hex digits, which would differ on every run.
        if len(node.value) >= 24 and not node.value.strip("0123456789abcdef"):
            return self._blank_nodes.setdefault(node.value, f"_:[{len(self._blank_nodes)}]")
        return f"_:{node.value}"

    def _describe(self, subject: str, predicate: str, literal: Literal) -> None:
        """Prefers English or untagged text, then the predicate listed first, then sort order."""
        field, rank = _FIELDS[predicate]
        if text := literal.value.strip():
            choice = ((literal.language or "en").partition("-")[0] != "en", rank, text)
            self._best[field][subject] = min(choice, self._best[field].get(subject, choice))

    def add_descriptions(self, builder: GraphBuilder) -> None:
        """Call once every file's facts have been read."""
        labels, texts = ({key: best[2] for key, best in self._best[it].items()} for it in ("label", "text"))
        classes = set().union(*self._types.values())
        # A class or a property that is only described is vocabulary. One that a fact links is an entity too.
        vocabulary = classes | self._relations | self._left_out.keys()
        ids = list(labels.keys() | texts.keys() | self._types.keys())
        entities = pl.DataFrame(
            [(it, labels.get(it), sorted(self._types.get(it, ())), texts.get(it)) for it in ids],
            {"id": pl.String, "label": pl.String, "types": pl.List(pl.String), "text": pl.String},
            orient="row",
        )
        unlinked = vocabulary.intersection(ids) - builder.linked(vocabulary)
        builder.entity_tables.append(entities.filter(~pl.col("id").is_in(list(unlinked))))
        builder.relation_tables.append(entities.filter(pl.col("id").is_in(list(self._relations))).select("id", "label"))
        if self._left_out:
            builder.notes.append(
                f"Left out {self._left_out.total():,} RDF statements whose value is a literal: "
                f"those of {some([predicate for predicate, _ in self._left_out.most_common()])}."
            )
