"""How two names differ, and the keys under which names that differ little can find each other."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from math import log, log1p
from typing import NamedTuple
from urllib.parse import unquote

from rapidfuzz.distance import OSA, LCSseq

from mckgc.model.graph.spelling import abbreviate, fold

MOST_WORDS, MOST_LETTERS = 24, 160
_VOWELS = frozenset("aeiou")
_BRACKETED = re.compile(r"\([^()]*\)|\[[^][]*\]")
_NUMBER = re.compile(r".*\d.*|x{0,3}(?:i[xv]|v?i{1,3}|v)|x{1,3}")
_PREFIX = re.compile(r"^\w+://.*[/#]|^[\w.]+:(?=\S)")
_CODE = re.compile(r"[^\W\d_]\d|\d[^\W\d_]|^[\W\d_]*$")


class Name(NamedTuple):
    words: tuple[str, ...]
    bare: tuple[str, ...]
    """Without what is in brackets."""
    letters: str
    """The words, run together."""


def written_name(id_: str, label: str | None) -> str:
    """An id such as `dbr:New_York` is a name, and a code such as `Q60` is not."""
    if label:
        return label[:MOST_LETTERS]
    own = unquote(_PREFIX.sub("", id_))[:MOST_LETTERS]
    return "" if _CODE.search(own) else own.replace("_", " ")


def parse(name: str) -> Name:
    words, bare = (tuple(map(abbreviate, fold(it).split()[:MOST_WORDS])) for it in (name, _BRACKETED.sub(" ", name)))
    return Name(words, bare or words, "".join(words))


def keys(name: Name) -> Iterator[str]:
    """Two names share one if they differ by word order and one letter, by abbreviation, or share a word."""
    letters = "".join(sorted(name.letters))
    yield f"={letters}"
    yield f"={''.join(sorted(''.join(name.bare)))}"
    for letter in dict.fromkeys(letters):
        yield f"={letters.replace(letter, '', 1)}"
    initials = "".join(sorted(word[0] for word in name.words))
    for word in name.words:
        yield word
        yield f"{word} {initials}"
    yield f"<{sorted(word[:3] for word in name.words)}"
    yield f">{sorted(word[-3:] for word in name.words)}"
    yield from _acronyms(name)


def _acronyms(name: Name) -> set[str]:
    """With and without the short words, as in "United States of America"."""
    both = {"".join(word[0] for word in name.bare if len(word) > shortest) for shortest in (0, 3)}
    return {each for each in both if len(each) > 1}


class Differences(NamedTuple):
    """Counts are of words, and weights are the logarithms of their rarity."""

    unnamed: float = 1
    same: float = 0
    same_words: float = 0
    same_bare: float = 0
    one_qualified: float = 0
    acronym: float = 0
    log_edits: float = 0
    similarity: float = 0
    log_length: float = 0
    shared_weight: float = 0
    shared_share: float = 0
    initials: float = 0
    shortened: float = 0
    misspelled: float = 0
    misspelled_letters: float = 0
    misspelling_in_use: float = 0
    """The log count of the rarer spelling in all names: "Joan" for "John" is a name, and "Jonh" is a slip."""
    spelling_in_use: float = 0
    """That of the commoner one."""
    oddness: float = 0
    """How much less the odder spelling looks like the words of other names, as a logarithm."""
    replaced: float = 0
    added: float = 0
    added_weight: float = 0
    numbers_differ: float = 0
    number_added: float = 0


def _is_short_for(short: str, long: str) -> bool:
    """Its first letters, or some of its consonants, as in "intl"."""
    contracted = short[0] == long[0] and _VOWELS.isdisjoint(short[1:]) and LCSseq.similarity(short, long) == len(short)
    return contracted or long.startswith(short)


def _runs(word: str, length: int) -> list[str]:
    padded = f"  {word} "
    return [padded[start : start + length] for start in range(len(word) + 1)]


class NameComparer:
    def __init__(self, names: Sequence[Name]) -> None:
        self._counts, self._total = Counter(word for name in names for word in set(name.words)), len(names) + 1
        self._runs = Counter(run for word in self._counts for length in (2, 3) for run in _runs(word, length))

    def _log_chance(self, word: str) -> float:
        """Of each letter after the two before it, in the graph's other words."""
        runs = self._runs
        return sum(log(max(runs[run] - 1, 0.1) / (runs[run[:2]] + 2)) for run in _runs(word, 3))

    def _weight(self, words: Sequence[str]) -> float:
        return sum(log(self._total / max(self._counts[word], 1)) for word in words)

    def __call__(self, first: Name, second: Name) -> Differences:
        if not first.words or not second.words:
            return Differences()
        left, right, shared = list[str](), list(second.words), list[str]()
        for word in first.words:
            (shared if word in right else left).append(word)
            if word in right:
                right.remove(word)
        # Words may also be parted differently, so the rest is compared as a whole.
        edits = min(OSA.distance(first.letters, second.letters), OSA.distance("".join(left), "".join(right)))
        length = max(len(first.letters), len(second.letters))
        same_bare, shared_weight = sorted(first.bare) == sorted(second.bare), self._weight(shared)
        whole = Differences(
            unnamed=0,
            same=first.letters == second.letters,
            same_words=edits == 0,
            same_bare=same_bare,
            one_qualified=(first.bare == first.words) != (second.bare == second.words),
            acronym=first.letters in _acronyms(second) or second.letters in _acronyms(first),
            log_edits=log1p(edits),
            similarity=1 - edits / length,
            log_length=log(length),
            shared_weight=log1p(shared_weight),
            shared_share=len(shared) / max(len(first.words), len(second.words)),
        )
        return self._with_rest(whole, left, right) if edits else whole

    def _with_rest(self, whole: Differences, left: list[str], right: list[str]) -> Differences:
        """Pairs off the words that only one name has."""
        initials = shortened = misspelled = letters = rarer = commoner = 0
        oddness = 0.0
        for word in left.copy():
            for other in right:
                short, long = (word, other) if len(word) <= len(other) else (other, word)
                if _NUMBER.fullmatch(long):
                    continue
                if len(short) > 1 and OSA.distance(short, long, score_cutoff=2) <= 1 + (len(long) > 7):
                    misspelled, letters = misspelled + 1, max(letters, len(long))
                    counts = self._counts[short], self._counts[long]
                    rarer, commoner = max(rarer, min(counts)), max(commoner, *counts)
                    oddness = abs(self._log_chance(short) - self._log_chance(long))
                elif _is_short_for(short, long):
                    initials, shortened = initials + (len(short) == 1), shortened + (len(short) > 1)
                else:
                    continue
                left.remove(word)
                right.remove(other)
                break
        numbers = [any(map(_NUMBER.fullmatch, side)) for side in (left, right)]
        return whole._replace(
            initials=min(initials, 2),
            shortened=min(shortened, 2),
            misspelled=min(misspelled, 2),
            misspelled_letters=log1p(letters),
            misspelling_in_use=log(max(rarer, 1)),
            spelling_in_use=log(max(commoner, 1)),
            oddness=oddness,
            replaced=log1p(min(len(left), len(right))),
            added=log1p(abs(len(left) - len(right))),
            added_weight=log1p(self._weight(left + right)),
            numbers_differ=all(numbers),
            number_added=any(numbers) and not all(numbers),
        )
