"""Whether a text really names an entity.

The links that help to rank are found from sets of word stems, so they join "Nuku'alofa" to Nukus and "South Sudan" to
Sudan. One is shown as evidence only where the whole name stands in the text, and is not part of a longer name.
"""

import unicodedata
from collections.abc import Iterable

import regex

from mckgc.model.evidence.words import unqualified
from mckgc.model.graph.scripts import KATAKANA_WORD, OPTIONAL_MARKS, SPACED, SYLLABLE, UNSPACED
from mckgc.model.graph.spelling import APOSTROPHES, abbreviate, fold

EXCERPT_MARGIN = 80

_LETTERS = rf"[{SPACED}{OPTIONAL_MARKS}]+"
_PLAIN_LETTER = rf"[[\p{{L}}\p{{N}}_]--{UNSPACED}]"
_POSSESSIVE = rf"[{APOSTROPHES}][sS](?!{_PLAIN_LETTER})"
# A name does not run on over a comma or a sentence's end. A full stop after a short word may end an abbreviation.
_PAUSE = rf"[,;:!?()，、；：！？（）。،؛؟।។၊။]|(?<={_PLAIN_LETTER}{{4}}|{UNSPACED})\."
_WORD = rf"{_LETTERS}(?:(?!{_POSSESSIVE})[{APOSTROPHES}]{_LETTERS})*"
_TOKEN = regex.compile(rf"{_POSSESSIVE}|{_WORD}|{KATAKANA_WORD}|{SYLLABLE}|&|{_PAUSE}", regex.V1)
_UNSPACED = regex.compile(UNSPACED, regex.V1)
_WITHIN_KOREAN_WORD = regex.compile(r"(?<=\p{Hangul})\p{Hangul}+")
# What may follow a Korean name without a space: its particles, and the forms of "to be".
_PARTICLES = regex.compile(
    "(?:은|는|이|가|을|를|의|에|에서|에게|께|께서|한테|와|과|랑|하고|으로|로|로서|로써|도|만|부터|까지|보다|처럼|마다|조차|밖에"
    "|나|든|란|라|라고|라는|다|며|고|자|인|임|입니다|예요|에요|였다|었다|였고|었고|였던|었던|였으며|었으며|지만|들|님|씨){1,4}"
)


def is_unspaced(name: str) -> bool:
    """Whether some of it is in a script where no space shows that a name has ended."""
    return bool(_UNSPACED.search(name))


def _spelled(token: str) -> str:
    return abbreviate(fold(token))


def _name(label: str) -> list[str]:
    return list(map(_spelled, _TOKEN.findall(unqualified(label).rstrip(".!?。！？"))))


class _Passage:
    def __init__(self, text: str) -> None:
        self._text, self._tokens = text, list(_TOKEN.finditer(text))
        self._words = [_spelled(token[0]) for token in self._tokens]

    def places(self, name: list[str]) -> list[range]:
        starts = (start for start, word in enumerate(self._words) if name and word == name[0])
        places = (range(at, at + len(name)) for at in starts if self._words[at : at + len(name)] == name)
        return [place for place in places if not self._cuts_korean_word(place)]

    def excerpt(self, place: range) -> str:
        start, end = self._span(place)
        start, end = max(0, start - EXCERPT_MARGIN), end + EXCERPT_MARGIN
        return f"{'…' * (start > 0)}{self._text[start:end]}{'…' * (end < len(self._text))}"

    def _span(self, place: range) -> tuple[int, int]:
        return self._tokens[place[0]].start(), self._tokens[place[-1]].end()

    def _cuts_korean_word(self, place: range) -> bool:
        before, after = (_WITHIN_KOREAN_WORD.match(self._text, at) for at in self._span(place))
        return bool(before or (after and not _PARTICLES.fullmatch(unicodedata.normalize("NFC", after[0]))))


def find_mention(mentioned: str, label: str, text: str | None, rivals: Iterable[str]) -> str | None:
    """The stretch of an entity's text, or else its label, that names the label `mentioned`.

    `rivals` are the labels of the other entities that it may name.
    """
    name, own_name = _name(mentioned), _name(label)
    others = [own_name, *map(_name, rivals)]
    longer = [other for other in others if len(other) > len(name)]
    # Without spaces, the first of two overlapping names of one length is read: 東京都 has 東京, and not 京都.
    as_long = [other for other in others if len(other) == len(name) and other != name and is_unspaced(mentioned)]
    # A label starts with the entity's own name, so only what follows can name another, as in "Paris, Texas".
    for words, own_words in ((text or "", 0), (label, len(own_name))):
        passage = _Passage(words)
        taken = {position for other in longer for place in passage.places(other) for position in place}
        begun = {position for other in as_long for place in passage.places(other) for position in place[1:]}
        for place in passage.places(name):
            if place.start >= own_words and taken.isdisjoint(place) and place.start not in begun:
                return passage.excerpt(place)
    return None
