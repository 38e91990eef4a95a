import pytest

from mckgc.model.evidence.links import Link, word_links
from mckgc.model.evidence.words import index_words

LABELS = ["Zürich", "Paris (Texas)", "New York", "York", "The", "Ada Byron", "Lord Byron", "1984"]
FILLERS = [f"The thing {number}" for number in range(60)]


def links(label, text):
    lexicon, words = index_words(LABELS + FILLERS, [None] * (len(LABELS) + len(FILLERS)))
    own = index_words([label], [text], lexicon)[1]
    return {
        link: [(LABELS + FILLERS)[row] for row in rows] for link, rows in word_links(lexicon, words, own, 0, -1).items()
    }


@pytest.mark.parametrize(
    ("text", "mentioned"),
    [
        ("Born in ZURICH.", ["Zürich"]),
        ("She left Paris's suburbs in 1984", ["Paris (Texas)", "1984"]),
        ("From New York", ["New York", "York"]),
        ("The new Byron", []),
        ("", []),
    ],
)
def test_a_text_mentions_the_names_it_holds_whole(text, mentioned):
    assert sorted(links(None, text)[Link.MENTIONS]) == sorted(mentioned)


def test_namesakes_share_words_and_the_closest_comes_first():
    assert links("Ada Augusta Byron", None)[Link.NAMED_LIKE] == ["Ada Byron", "Lord Byron"]
