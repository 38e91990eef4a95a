"""Names as another person or source might have written them, and the names of siblings."""

import re
from collections.abc import Callable, Sequence
from random import Random

_QUALIFIER = re.compile(r"(?<=\S)\s*(?:\(|: ).*", re.DOTALL)
_NUMBERS: list[Sequence[object]] = [range(1, 13), range(1950, 2030), ["II", "III", "IV"]]
Change = Callable[[str, str, Random], str]
"""From a name, and some other name of the graph to borrow from."""


def _mistyped(name: str, other: str, rng: Random) -> str:
    at, letter = rng.randrange(len(name)), rng.choice(name + other)
    before, pair, after = name[:at], name[at : at + 2], name[at + 2 :]
    return before + rng.choice([pair[1:], pair[::-1], letter + pair[1:], letter + pair, pair[0] + pair]) + after


def _reordered(name: str, other: str, rng: Random) -> str:
    words = name.split()
    at = rng.randrange(len(words))
    return " ".join(words[at:] + words[:at] if at else words[::-1])


def _shortened(name: str, other: str, rng: Random) -> str:
    """The first word, all but the last, or any one: to an initial, its first letters, or its consonants."""
    words = name.split()
    if len(words) == 1:
        return name[: rng.randint(3, max(3, len(name) - 1))]
    chosen = rng.choice([[0], range(len(words) - 1), [rng.randrange(len(words))]])
    kept = rng.choice([1, 1, 1, 3, 4, 0])
    for at in chosen:
        words[at] = words[at][:kept] if kept else words[at][0] + re.sub("[aeiou]", "", words[at][1:])
    return " ".join(words)


def _acronym(name: str, other: str, rng: Random) -> str:
    words = _QUALIFIER.sub("", name).split()
    return "".join(word[0] for word in words if not word.islower() or name.islower()) if len(words) > 1 else name


def _less(name: str, other: str, rng: Random) -> str:
    """Without its qualifier or subtitle, or without a middle name."""
    words = name.split()
    if (bare := _QUALIFIER.sub("", name)) != name or len(words) < 3:
        return bare
    del words[rng.randrange(len(words) - 1)]
    return " ".join(words)


def _more(name: str, other: str, rng: Random) -> str:
    (first, *rest), word = name.split(), other.split()[-1].strip("()")
    return rng.choice([f"{name} ({word})", " ".join([first, other[0], *rest]), f"{name} {word[:3]}"])


_CHANGES: dict[Change, int] = {
    lambda name, other, rng: name: 15,
    _mistyped: 30,
    _reordered: 12,
    _shortened: 22,
    _acronym: 3,
    _less: 9,
    _more: 5,
    lambda name, other, rng: other: 4,
}
TWO_CHANGES = 0.1


def respelled(name: str, others: Sequence[str], rng: Random) -> str:
    """`others` are names of the graph. A few duplicates share no letter, as a translation does."""
    for change in rng.choices(list(_CHANGES), list(_CHANGES.values()), k=1 + (rng.random() < TWO_CHANGES)):
        name = change(name, rng.choice(others), rng) if name.strip() else name
    return name


def siblings(name: str, others: Sequence[str], rng: Random) -> tuple[str, str]:
    """Two names that differ in a number, a qualifier or a word, as the parts of a series do."""
    first, second = rng.sample(rng.choice(_NUMBERS), 2)
    word, another = (rng.choice(rng.choice(others).split()) for _ in range(2))
    bare = _QUALIFIER.sub("", name)
    pairs = [
        (f"{bare} {first}", f"{bare} {second}"),
        (bare, f"{bare} {second}"),
        (f"{bare} ({word} {first})", f"{bare} ({word} {second})"),
        (f"{bare} ({word})", f"{bare} ({another})"),
        (f"{bare} {word}", f"{bare} {another}"),
    ]
    return rng.choice(pairs) if name else ("", "")
