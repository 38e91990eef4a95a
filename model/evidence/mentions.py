"""Whether a text really names an entity.

The links that help to rank are found from sets of word stems, so they join "Nuku'alofa" to Nukus and "South Sudan" to
Sudan. One is shown as evidence only where the whole name stands in the text, and is not part of a longer name.
"""

import re
from collections.abc import Iterable

from mckgc.model.evidence.words import QUALIFIER
from mckgc.model.graph.spelling import APOSTROPHES, abbreviate, fold

EXCERPT_MARGIN = 80

_LETTERS = r"(?:[^\W_]|[\u0300-\u036f])+"
_POSSESSIVE = rf"[{APOSTROPHES}]s\b"
# A name does not run on over a comma or a sentence's end. A full stop after a short word may end an abbreviation.
_PAUSE = r"[,;:!?()]|(?<=\w{4})\."
_TOKEN = re.compile(rf"{_POSSESSIVE}|{_LETTERS}(?:(?!{_POSSESSIVE})[{APOSTROPHES}]{_LETTERS})*|&|{_PAUSE}", re.I)


def _words(text: str) -> list[str]:
    return [abbreviate(fold(token)) for token in _TOKEN.findall(text)]


def _name(label: str) -> list[str]:
    return _words(QUALIFIER.sub("", label).rstrip(".!?"))


def _places(name: list[str], words: list[str]) -> list[range]:
    starts = (start for start, word in enumerate(words) if name and word == name[0])
    return [range(start, start + len(name)) for start in starts if words[start : start + len(name)] == name]


def find_mention(mentioned: str, label: str, text: str | None, rivals: Iterable[str]) -> str | None:
    """The stretch of an entity's text, or else its label, that names the label `mentioned`.

    `rivals` are the labels of the other entities that it may name.
    """
    name, own_name = _name(mentioned), _name(label)
    longer = [other for other in (own_name, *map(_name, rivals)) if len(other) > len(name)]
    # A label starts with the entity's own name, so only what follows can name another, as in "Paris, Texas".
    for passage, own_words in ((text or "", 0), (label, len(own_name))):
        words = _words(passage)
        taken = {position for other in longer for place in _places(other, words) for position in place}
        for place in _places(name, words):
            if place.start >= own_words and taken.isdisjoint(place):
                tokens = list(_TOKEN.finditer(passage))
                start, end = max(0, tokens[place[0]].start() - EXCERPT_MARGIN), tokens[place[-1]].end() + EXCERPT_MARGIN
                return f"{'…' * (start > 0)}{passage[start:end]}{'…' * (end < len(passage))}"
    return None
