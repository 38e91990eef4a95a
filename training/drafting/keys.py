"""Which columns name the entities of another table, and which name entities that have no table."""

import re
from dataclasses import dataclass

from mckgc.training.drafting.entities import Entities, type_name
from mckgc.training.drafting.profiles import Profile, singular, snake

_OWN_KIND = re.compile(
    r"parent|manager|reports_?to|supervisor|boss|mother|father|spouse|previous|next|reply|similar|related|cites|references"
)


@dataclass(eq=False)
class Link:
    columns: list[Profile]
    target: Entities | str
    """A table, or the type of entities that are known only by these values."""
    key: list[Profile]
    """The target's columns that these match, where those are not its id."""

    @property
    def relation(self) -> str:
        if len(self.columns) > 1 and isinstance(self.target, Entities):
            return singular(self.target.sample.word)
        return self.columns[0].stem


def find_links(tables: list[Entities]) -> dict[Entities, list[Link]]:
    links = {table: _declared(table, tables) for table in tables}
    homes = [table for table in tables if not _extends(table, links[table], tables)]
    keys = [key for found in links.values() for link in found for key in link.key]
    for table, found in links.items():
        taken = [*table.columns, *keys, *(column for link in found for column in link.columns)]
        # The parts of a compound id may each be a key.
        free = [
            it
            for it in table.sample.columns
            if it not in taken or (it in table.id and len(table.id) > 1 and taken.count(it) == 1)
        ]
        for column in free:
            if link := _undeclared(column, table, homes):
                found.append(link)
            elif column.is_linkable:
                found.append(Link([column], type_name(column), []))
        found.sort(key=lambda link: table.sample.columns.index(link.columns[0]))
    _share_types([link for found in links.values() for link in found], tables)
    return links


def _extends(table: Entities, links: list[Link], tables: list[Entities]) -> bool:
    """A table whose id is the id of another says more about that one's entities, and takes its type."""
    if len(table.id) != 1 or table.is_node_file:
        return False
    link = next((it for it in links if it.columns == table.id and not it.key), None)
    if link is None and table.id[0].stem != singular(table.sample.word):
        named = [it for it in tables if it is not table and singular(it.sample.word) == table.id[0].stem]
        link = _undeclared(table.id[0], table, named)
    if link is None or link.key or not isinstance(link.target, Entities) or link.target is table:
        return False
    table.type, links[:] = link.target.type, [it for it in links if it is not link]
    return True


def _declared(table: Entities, tables: list[Entities]) -> list[Link]:
    def columns(owner: Entities, names: list[str]) -> list[Profile]:
        return [it for name in names for it in owner.sample.columns if it.name.lower() == name.lower()]

    links = []
    for key in table.sample.foreign_keys:
        beside = (it for it in tables if it.sample.source.file == table.sample.source.file)
        target = next((it for it in beside if (it.sample.source.name or "").lower() == key.table.lower()), None)
        matched = columns(target, key.targets) if target else []
        other = matched if target and matched != target.id else []
        links.append(Link(columns(table, key.columns), target or singular(snake(key.table)), other))
    return links


def _undeclared(column: Profile, table: Entities, tables: list[Entities]) -> Link | None:
    """Numbers match any table's ids by chance, so they need a name that says which. Words speak for themselves."""
    if column.kind not in ("word", "whole", "number", "address") and not column.is_named_as_key:
        return None
    found: list[tuple[bool, bool, float, Link]] = []
    for target in tables:
        if len(target.id) != 1 or isinstance(target.type, Profile) or column.kind == "empty":
            continue
        word = singular(target.sample.word)
        stem = singular(column.stem).replace("_", "").removesuffix("id")
        is_named = stem.endswith(word.replace("_", "")) or (column.word == target.id[0].word != "id")
        if target is table:
            is_named = bool(_OWN_KIND.search(column.word))
        same = [
            it
            for it in target.sample.columns
            if it.word == column.word and it.is_named_as_key and target is not table and is_named
        ]
        for key in dict.fromkeys([*same, *target.id, *target.label[: len(target.label) == 1]]):
            if key not in target.id and not (key.is_unique and isinstance(target.type, str) and target.sample.is_whole):
                continue
            share = column.share_among(key.distinct)
            # The rows that a key names may all lie beyond the sample.
            fits = share >= 0.5 or (not target.sample.is_whole and key in target.id and key.kind == column.kind)
            by_value = (
                column.kind == "word"
                and share >= 0.8
                and (target is not table or not (column.cells == key.cells).any())
            )
            if (is_named and fits) or by_value:
                found.append(
                    (
                        is_named,
                        stem == word.replace("_", ""),
                        share,
                        Link([column], target, [] if key in target.id else [key]),
                    )
                )
    return max(found, key=lambda it: it[:3])[3] if found else None


def _share_types(links: list[Link], tables: list[Entities]) -> None:
    """`country` and `billing_country` hold the same things, and so take one type. No table's type is taken."""
    loose = sorted((it for it in links if isinstance(it.target, str)), key=lambda it: len(it.columns[0].word))
    own_types = {table.type for table in tables}
    for at, link in enumerate(loose):
        column = link.columns[0]
        if link.target in own_types:
            link.target = f"{link.target}_value"
        for earlier in loose[:at] if column.kind == "word" else []:
            other = earlier.columns[0]
            if max(column.share_among(other.items), other.share_among(column.items)) >= 0.5:
                link.target = earlier.target
                break
