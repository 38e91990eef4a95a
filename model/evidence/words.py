"""Entities as sets of words, to find the names that a text mentions and the names that resemble each other."""

import re
import unicodedata
from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mckgc.model.graph.rows import Floats, Rows
from mckgc.model.index.quantization import best
from mckgc.model.system.compiled import kernel

WORD = re.compile(r"[^\W_]+")
_ACCENT = re.compile("[\u0300-\u036f]")
# "Paris (Texas)" and "Paris, Texas" are both called Paris in running text.
QUALIFIER = re.compile(r"(?<=\S)(?: \(|, ).*", re.DOTALL)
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


class WordSets(NamedTuple):
    """Each entity's sorted word numbers: of its name, and of its whole label and text."""

    first_name: Rows
    name: Rows
    name_weight: Floats
    first_text: Rows
    text: Rows


def split_words(text: str, most: int = WORDS_PER_TEXT) -> list[str]:
    plain = text if text.isascii() else _ACCENT.sub("", unicodedata.normalize("NFKD", text))
    words = WORD.findall(plain.casefold())[:most]
    return [word.removesuffix("s") if len(word) > 3 else word for word in words]


def name_words(label: str | None) -> list[str]:
    return split_words(QUALIFIER.sub("", label or ""))


def _hashed(documents: Sequence[list[str]]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The document and the hash of each distinct word in it."""
    distinct = [dict.fromkeys(words) for words in documents]
    hashes = {
        word: int.from_bytes(blake2b(word.encode(), digest_size=8).digest(), signed=True)
        for word in {word for words in distinct for word in words}
    }
    owners = np.repeat(np.arange(len(distinct)), [len(words) for words in distinct])
    return owners, np.array([hashes[word] for words in distinct for word in words], np.int64)


def _grouped(keys: NDArray[np.integer], values: Rows, order: NDArray[np.intp], size: int) -> tuple[Rows, Rows]:
    return np.searchsorted(keys[order], np.arange(size + 1)).astype(np.int32), values[order].astype(np.int32)


def _numbered(lexicon: Lexicon, owners: NDArray[np.int64], hashes: NDArray[np.int64], size: int) -> tuple[Rows, Rows]:
    position = lexicon.hashes.searchsorted(hashes)
    found = position < len(lexicon.hashes)
    found[found] = lexicon.hashes[position[found]] == hashes[found]
    owners, words = owners[found], lexicon.numbers[position[found]]
    return _grouped(owners, words, np.lexsort((words, owners)), size)


def index_words(
    labels: Sequence[str | None],
    texts: Sequence[str | None],
    lexicon: Lexicon | None = None,
    most_words: int = WORDS_PER_TEXT,
) -> tuple[Lexicon, WordSets]:
    """Word sets in the given lexicon, whose unknown words are dropped, or in a new one made from them."""
    size = len(labels)
    names = _hashed([name_words(label) for label in labels])
    whole = _hashed(
        [split_words(f"{label or ''} {text or ''}", most_words) for label, text in zip(labels, texts, strict=True)]
    )
    is_new = lexicon is None
    if lexicon is None:
        hashes, documents = np.unique(whole[1], return_counts=True)
        order = np.argsort(np.bincount(hashes.searchsorted(names[1]), minlength=len(hashes)), kind="stable")
        weight = np.log((size + 1) / documents[order]).astype(np.float32)
        lexicon = Lexicon(hashes, np.argsort(order).astype(np.int32), weight, *np.empty((2, 0), np.int32))

    first_name, name = _numbered(lexicon, *names, size)
    owners = np.repeat(np.arange(size, dtype=np.int32), np.diff(first_name))
    if is_new:
        order = np.lexsort((name != name[first_name[owners]], name))
        first_named, named = _grouped(name, owners, order, len(lexicon.hashes))
        lexicon = lexicon._replace(first_named=first_named, named=named)
    name_weight = np.bincount(owners, lexicon.weight[name], size).astype(np.float32)
    return lexicon, WordSets(first_name, name, name_weight, *_numbered(lexicon, *whole, size))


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


@kernel()
def names_within(lexicon: Lexicon, entities: WordSets, words: Rows, skip: int, whole: bool, count: int) -> Rows:
    """The entities whose names best match `words`: `whole` names by their weight, or else by cosine."""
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
            if row != skip and first == word and (not whole or shared > max(0.999 * full, MIN_MENTION_WEIGHT)):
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
