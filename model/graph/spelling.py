"""Names in a form that ignores what people leave out or vary when they type: case, accents and punctuation."""

import unicodedata
from functools import lru_cache

import regex

from mckgc.model.graph.scripts import OPTIONAL_MARKS, UNSPACED

APOSTROPHES = "'`´‘’ʻʼʽʾʿ"
# Unicode does not take these letters apart into a plain one and an accent.
_PLAIN = {"æ": "ae", "ð": "d", "đ": "d", "ħ": "h", "ı": "i", "ł": "l", "ø": "o", "œ": "oe", "þ": "th"}
# Japanese is typed in hiragana, whichever of its two syllabaries a name is written in.
_PLAIN |= {chr(code): chr(code - 0x60) for code in range(ord("ァ"), ord("ヶ") + 1)}
_OPTIONAL_MARK = regex.compile(OPTIONAL_MARKS, regex.V1)
_OPTIONAL_SPACE = regex.compile(rf"(?<={UNSPACED}\p{{M}}?) | (?={UNSPACED})", regex.V1)
_ABBREVIATIONS = {"saint": "st", "sainte": "ste", "mount": "mt", "fort": "ft"}
_IN_FULL = {short: word for word, short in _ABBREVIATIONS.items()}


@lru_cache(maxsize=2**16)
def _fold_character(character: str) -> str:
    category = unicodedata.category(character)
    if character in APOSTROPHES or category == "Cf":
        return ""
    if character == "&":
        return " and "
    if category[0] == "S":
        return f" {character} "
    if category[0] in "CPZ":
        return " "
    parts = unicodedata.normalize("NFKD", character).casefold()
    return "".join(_PLAIN.get(part, part) for part in parts if not _OPTIONAL_MARK.match(part))


def fold(text: str) -> str:
    """Plain lower-case words with one space between them. A name of punctuation alone is kept."""
    return " ".join("".join(map(_fold_character, text)).split()) or text.strip()


def close_up(folded: str) -> str:
    """Without the spaces beside a script that needs none, since 夏目 漱石 and 夏目漱石 are one name."""
    return folded if folded.isascii() else _OPTIONAL_SPACE.sub("", folded)


def abbreviate(word: str) -> str:
    return _ABBREVIATIONS.get(word, word)


def spellings(folded: str) -> list[str]:
    """The words as given, then with their abbreviations written out, and then abbreviated."""
    words = folded.split(" ")
    in_full = " ".join(_IN_FULL.get(word, word) for word in words)
    return list(dict.fromkeys([folded, in_full, " ".join(map(abbreviate, words))]))
