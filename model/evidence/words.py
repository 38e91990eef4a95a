"""Entities as sets of words, to find the names that a text mentions and the names that resemble each other.

In a script without spaces, each pair of neighbouring syllables counts as a word, which needs no dictionary. A text also
has its single syllables, so that a name of one syllable is found in it.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
import regex
from numpy.typing import NDArray

from mckgc.model.graph.rows import Floats, Rows
from mckgc.model.graph.scripts import KATAKANA_WORD, OPTIONAL_MARKS, SPACED, SYLLABLE, UNSPACED
from mckgc.model.index.quantization import best
from mckgc.model.system.compiled import kernel
from mckgc.model.system.scratch import joined, pieces, scratch

_LETTERS = re.compile(r"[^\W_]+")
_ACCENT = re.compile("[\u0300-\u036f]")
# Khmer and Thai may have an invisible space between words.
_IGNORED = regex.compile(rf"{OPTIONAL_MARKS}|\u200b(?={UNSPACED})", regex.V1)
_WORD = regex.compile(rf"{SPACED}+|{KATAKANA_WORD}|(?:(?!{KATAKANA_WORD})({SYLLABLE}))+", regex.V1)
# "Paris (Texas)" and "Paris, Texas" are both called Paris in running text.
_SPACED_QUALIFIER = re.compile(r"(?<=\S)(?: \(|, ).*", re.DOTALL)
_UNSPACED_QUALIFIER = regex.compile(rf"(?<=\S) ?（.*|(?<={UNSPACED})\(.*", regex.V1 | regex.DOTALL)
WORDS_PER_TEXT = 200
NAMES_PER_WORD = 256
# A name of commoner words than this, such as "a" or "the one", is in too many texts by chance.
MIN_MENTION_WEIGHT = 2.5


class Lexicon(NamedTuple):
    """Words are numbered from the one in the fewest names up, so a sorted set starts with its rarest."""

    hashes: NDArray[np.int64]
    """Sorted; `numbers` has the word number of each."""
    numbers: Rows
    weight: Floats
    """Inverse document frequency."""
    first_named: Rows
    named: Rows
    """For each word, the entities with it in their name; first those whose rarest word it is."""
    any_script: NDArray[np.bool_] = np.zeros(1, np.bool_)
    """One flag. Without it, as in bundles of formats 1 and 2, every run of letters was taken for one word."""


class WordSets(NamedTuple):
    """Each entity's sorted word numbers: of its name, and of its whole label and text."""

    first_name: Rows
    name: Rows
    name_weight: Floats
    first_text: Rows
    text: Rows


def _stem(word: str) -> str:
    return word.removesuffix("s") if len(word) > 3 else word


def split_words(text: str, most: int = WORDS_PER_TEXT, any_script: bool = True, singles: bool = True) -> list[str]:
    """The start of a text, `most` words long. Two syllables of a script without spaces count as one word."""
    if text.isascii() or not any_script:
        plain = text if text.isascii() else _ACCENT.sub("", unicodedata.normalize("NFKD", text))
        return list(map(_stem, _LETTERS.findall(plain.casefold())[:most]))
    plain = unicodedata.normalize("NFC", _IGNORED.sub("", unicodedata.normalize("NFKD", text)))
    words: list[str] = []
    for match in _WORD.finditer(plain.casefold()):
        if most <= 0:
            break
        syllables = match.captures(1)[: 2 * most] or [_stem(match[0])]
        words += map("".join, pairwise(syllables))
        if singles or len(syllables) == 1:
            words += syllables
        most -= (len(syllables) + 1) // 2
    return words


def unqualified(label: str, any_script: bool = True) -> str:
    name = _SPACED_QUALIFIER.sub("", label)
    return _UNSPACED_QUALIFIER.sub("", name) if any_script and not name.isascii() else name


def name_words(label: str | None, any_script: bool = True) -> list[str]:
    return split_words(unqualified(label or "", any_script), any_script=any_script, singles=False)


class _Hashed(NamedTuple):
    """The hash of each distinct word of each entity."""

    first_word: NDArray[np.int64]
    hashes: NDArray[np.int64]


def _hashed(documents: Iterable[list[str]]) -> tuple[list[int], NDArray[np.int64]]:
    """How many distinct words each document has, and their hashes."""
    distinct = [dict.fromkeys(words) for words in documents]
    hashes = {
        word: int.from_bytes(blake2b(word.encode(), digest_size=8).digest(), signed=True)
        for word in {word for words in distinct for word in words}
    }
    return list(map(len, distinct)), np.array([hashes[word] for words in distinct for word in words], np.int64)


def _hashed_column(texts: Iterable[list[str]], count: int) -> _Hashed:
    sizes, texts = np.empty(count, np.int64), iter(texts)

    def hashes(piece: slice) -> NDArray[np.int64]:
        sizes[piece], own = _hashed(islice(texts, piece.stop - piece.start))
        return own

    whole = joined(map(hashes, pieces(count)))
    return _Hashed(np.append(0, sizes.cumsum()), whole)


def _numbered(lexicon: Lexicon, hashed: _Hashed) -> tuple[Rows, Rows]:
    """Each entity's words that the lexicon has, sorted: where they start, and their numbers."""
    first, sizes = hashed.first_word, np.zeros(len(hashed.first_word), np.int32)

    def words(piece: slice) -> Rows:
        hashes = hashed.hashes[first[piece.start] : first[piece.stop]]
        found = (position := lexicon.hashes.searchsorted(hashes)) < len(lexicon.hashes)
        found[found] = lexicon.hashes[position[found]] == hashes[found]
        owners = np.arange(piece.stop - piece.start).repeat(np.diff(first[piece.start : piece.stop + 1]))[found]
        sizes[1:][piece] = np.bincount(owners, minlength=piece.stop - piece.start)
        return np.sort(owners << 32 | lexicon.numbers[position[found]]).astype(np.int32)

    numbers = joined(map(words, pieces(len(first) - 1)))
    return sizes.cumsum(dtype=np.int32), numbers


def _new_lexicon(names: _Hashed, whole: _Hashed) -> Lexicon:
    """Without the entities that each word names."""
    (ordered := scratch(whole.hashes.shape, np.int64))[:] = whole.hashes
    ordered.sort()
    hashes = np.unique(joined(np.unique(ordered[piece]) for piece in pieces(len(ordered))))
    documents = ordered.searchsorted(hashes, "right") - ordered.searchsorted(hashes)
    order = np.argsort(np.bincount(hashes.searchsorted(names.hashes), minlength=len(hashes)), kind="stable")
    weight, unset = np.log(len(whole.first_word) / documents[order]).astype(np.float32), np.empty(0, np.int32)
    return Lexicon(hashes, np.argsort(order).astype(np.int32), weight, unset, unset, np.ones(1, np.bool_))


def index_words(
    labels: Sequence[str | None] | pl.Series,
    texts: Sequence[str | None] | pl.Series,
    lexicon: Lexicon | None = None,
    most_words: int = WORDS_PER_TEXT,
) -> tuple[Lexicon, WordSets]:
    """Word sets in the given lexicon, whose unknown words are dropped, or in a new one made from them."""
    size, is_new = len(labels), lexicon is None
    any_script = lexicon is None or bool(lexicon.any_script[0])
    names = _hashed_column((name_words(label, any_script) if label else [] for label in labels), size)
    described = (f"{label or ''} {text or ''}" for label, text in zip(labels, texts, strict=True))
    whole = _hashed_column((split_words(it, most_words, any_script) if it != " " else [] for it in described), size)
    lexicon = lexicon or _new_lexicon(names, whole)

    first_name, name = _numbered(lexicon, names)
    owners = np.repeat(np.arange(size, dtype=np.int32), np.diff(first_name))
    if is_new:
        order = np.lexsort((name != name[first_name[owners]], name))
        first_named = name[order].searchsorted(np.arange(len(lexicon.hashes) + 1)).astype(np.int32)
        lexicon = lexicon._replace(first_named=first_named, named=owners[order])
    name_weight = np.bincount(owners, lexicon.weight[name], size).astype(np.float32)
    return lexicon, WordSets(first_name, name, name_weight, *_numbered(lexicon, whole))


@kernel()
def overlap(
    left: Rows, left_start: int, left_end: int, right: Rows, right_start: int, right_end: int, weight: Floats
) -> tuple[float, int]:
    """The weight of the words that two sorted sets share, and the first of them (or -1)."""
    shared, first = 0.0, -1
    while left_start < left_end and right_start < right_end:
        word, other = left[left_start], right[right_start]
        if word == other:
            shared += weight[word]
            first = word if first < 0 else first
        left_start += word <= other
        right_start += other <= word
    return shared, first


def names_within(lexicon: Lexicon, entities: WordSets, words: Rows, skip: int, whole: bool, count: int) -> Rows:
    """The entities whose names best match `words`: `whole` names by their weight, or else by cosine."""
    return _best_names(lexicon, entities, words, skip, whole, count, MIN_MENTION_WEIGHT)


def every_name_within(lexicon: Lexicon, entities: WordSets, text: str) -> Rows:
    """The entities all of whose names' words are in a text, however common they are."""
    words = index_words([None], [text], lexicon, len(text))[1].text
    return _best_names(lexicon, entities, words, -1, True, max(len(words), 1) * NAMES_PER_WORD, 0.0)


@kernel()
def _best_names(
    lexicon: Lexicon, entities: WordSets, words: Rows, skip: int, whole: bool, count: int, least_weight: float
) -> Rows:
    first_name, name, named = entities.first_name, entities.name, lexicon.named
    rows = np.empty(len(words) * NAMES_PER_WORD, np.int32)
    scores = np.empty(len(rows), np.float32)
    found = 0
    for word in words:
        start = lexicon.first_named[word]
        for position in range(start, min(lexicon.first_named[word + 1], start + NAMES_PER_WORD)):
            row = named[position]
            if whole and name[first_name[row]] != word:
                break
            shared, first = overlap(name, first_name[row], first_name[row + 1], words, 0, len(words), lexicon.weight)
            full = entities.name_weight[row]
            if row != skip and first == word and (not whole or shared > max(0.999 * full, least_weight)):
                rows[found], scores[found] = row, shared if whole else shared / np.sqrt(full)
                found += 1
    chosen: Rows = best(scores[:found], count)
    for position in range(len(chosen)):
        chosen[position] = rows[chosen[position]]
    return chosen


@kernel()
def weight_in_texts(lexicon: Lexicon, entities: WordSets, words: Rows) -> Floats:
    """For each entity, the weight of those of `words` that its text has."""
    first_text, text, weight = entities.first_text, entities.text, np.zeros(len(lexicon.weight), np.float32)
    for word in words:
        weight[word] = lexicon.weight[word]
    shared = np.zeros(len(first_text) - 1, np.float32)
    for row in range(len(shared)):
        for position in range(first_text[row], first_text[row + 1]):
            shared[row] += weight[text[position]]
    return shared
