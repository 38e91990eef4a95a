"""Which predicates of some RDF files give labels and text, and in which languages."""

import re
from collections import Counter
from itertools import islice
from pathlib import Path

from pyoxigraph import Literal

from mckgc.training.drafting.samples import SAMPLE_ROWS, split_of
from mckgc.training.reading.files import RDF, format_of, naming_failures, open_text
from mckgc.training.reading.mapped.mapping import Rdf
from mckgc.training.reading.rdf import LABELS, TEXTS, iri_of, is_number_or_date, statements

_LABEL = re.compile(r"(?i)(?<!file)(?<!user)(?<!host)name|label|title")
_LESSER = re.compile(r"(?i)alt|variant|hidden|first|last|given|family|nick|sur|short")
_TEXT = re.compile(r"(?i)description|abstract|comment|definition|summary|biograph")
_STATEMENT = re.compile(r"(<[^<>]*>|_:\S+)\s+<[^<>]*>\s+\S.*\.\s*")


def is_rdf(path: Path) -> bool:
    """N-Triples are also published as `.txt`."""
    if format_of(path) == ".txt":
        with naming_failures(path), open_text(path) as file:
            return bool(_STATEMENT.fullmatch(file.buffer.readline(10_000).decode(errors="replace")))
    return format_of(path) in RDF


def draft_rdf(folder: Path, paths: list[Path]) -> tuple[Rdf, list[str]]:
    """The section, and the predicates of the other literals."""
    names = [path.relative_to(folder).as_posix() for path in paths]
    literals: Counter[str] = Counter()
    languages: Counter[str] = Counter()
    for name in names:
        for _, predicate, value, _ in islice(statements(folder / name, name), 5 * SAMPLE_ROWS):
            if isinstance(value, Literal) and not is_number_or_date(value):
                literals[iri_of(predicate)] += 1
                languages[(value.language or "").partition("-")[0].lower()] += 1
    del languages[""]

    def chosen(usual: tuple[str, ...], pattern: re.Pattern[str]) -> list[str] | None:
        local = {iri: re.split("[/#:]", iri)[-1] for iri, _ in literals.most_common() if iri not in (*LABELS, *TEXTS)}
        like = sorted(
            (iri for iri in local if pattern.search(local[iri])), key=lambda it: bool(_LESSER.search(local[it]))
        )
        # The usual ones may yet come further down, as dumps are often sorted by predicate.
        return [*(iri for iri in usual if iri in literals), *like] or None

    label, text = chosen(LABELS, _LABEL), chosen(TEXTS, _TEXT)
    by_count = [language for language, _ in languages.most_common(3)]
    has_english = 2 * languages["en"] >= max(languages.values(), default=0)
    parts = {part: [name for name in names if split_of(name) == part] for part in ("valid", "test")}
    section = Rdf(
        files=[name for name in names if split_of(name) not in parts],
        valid=parts["valid"],
        test=parts["test"],
        label=label,
        text=text,
        languages=list(dict.fromkeys(["en"] * has_english + by_count)),
    )
    return section, [iri for iri, _ in literals.most_common() if iri not in (*(label or ()), *(text or ()))]
