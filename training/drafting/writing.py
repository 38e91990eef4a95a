"""A draft as commented TOML, short enough to edit by hand. Each key is explained where it first appears."""

import json
from typing import Any

from mckgc.training.drafting.tables import Section
from mckgc.training.reading.mapped.mapping import Fact, Rdf

_WIDTH = 116
_OPENING = """\
# How the files of this folder become a graph. `mckgc init` drafted this from their first rows, and may have
# guessed wrongly. Edit it, then see what it gives with `mckgc check`. docs/graph-toml.md lists every key."""
_EXPLAINED = {
    "name": "The sheet, or the database's table.",
    "header": "The file has no header. A column is named here, or by its position from 1.",
    "type": "Ids are written type:id, so two tables may use the same numbers.",
    "categories": "Types that are no part of the id.",
    "label": "Shown in answers, and encoded with the text.",
    "split": "Parts the categories or images in a cell.",
    "facts": "Name relations as you like. Equal values of one type are one entity, and `split` parts a list.",
    "skip": "Rows with one of these values are left out.",
    "keep": "Only rows with one of these values are read.",
    "missing": "These values count as empty.",
    "part": "train, valid or test.",
    "numbers_and_dates": "The entity's attributes, which are learned from.",
    "left_out": "Not used.",
    "languages": "In order of preference.",
}


def write_draft(
    sections: list[Section], rdf: Rdf | None, literals: list[str], passed_over: list[str], text_encoder: str | None
) -> str:
    unexplained, lines = dict(_EXPLAINED), [_OPENING]

    def add(key: str, value: Any, offered: list[Fact] | None = None) -> None:
        entry, comment = (
            _facts(value, offered or []) if key == "facts" else _entry(key, value),
            unexplained.pop(key, ""),
        )
        if comment and "\n" not in entry and len(entry) + len(comment) + 4 <= _WIDTH:
            lines.append(f"{entry}  # {comment}")
        else:
            lines.extend([f"# {comment}", entry] if comment else [entry])

    if text_encoder:
        lines += ["", "# Much of the text is not English, the default encoder's only language."]
        add("text_encoder", text_encoder)
    for section in sections:
        lines += ["", f"[[table]]  # {section.summary}"]
        for key, value in section.table.model_dump().items():
            if value != type(section.table).model_fields[key].default or (key == "facts" and section.offered):
                add(key, value, section.offered)
    if rdf:
        lines += ["", "[rdf]  # Links between resources are facts. Predicates are listed in order of preference."]
        for key, value in (rdf.model_dump(exclude_defaults=True) | {"languages": rdf.languages}).items():
            add(key, value)
        if literals:
            lines += ["# The literals of these predicates are left out, unless label or text names them:"]
            lines += [f"#   {_value(iri)}" for iri in literals[:30]]
    if passed_over:
        lines += [
            "",
            *(f"# Passed over: {''.join(it if it.isprintable() else ' ' for it in why)}" for why in passed_over),
        ]
    return "\n".join(lines) + "\n"


def _facts(facts: list[dict[str, Any]], offered: list[Fact]) -> str:
    def inline(fact: dict[str, Any]) -> str:
        return _value({key: value for key, value in fact.items() if value not in (None, [])})

    rows = [f"  {inline(fact)}," for fact in facts] + [f"  # {inline(fact.model_dump())}," for fact in offered]
    return "\n".join(["facts = [", *rows, "]"])


def _entry(key: str, value: Any) -> str:
    if len(entry := f"{key} = {_value(value)}") <= _WIDTH or not isinstance(value, list):
        return entry
    rows = [" "]
    for item in map(_value, value):
        if len(rows[-1]) + len(item) + 2 > _WIDTH and rows[-1].strip():
            rows.append(" ")
        rows[-1] += f" {item},"
    return "\n".join([f"{key} = [", *rows, "]"])


def _value(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (
            f"{key if key.isascii() and key.isidentifier() else _value(key)} = {_value(it)}"
            for key, it in value.items()
        )
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    # JSON's strings, numbers and booleans are TOML's too, but for one control character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
