from unittest.mock import patch

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from mckgc.model.graph import strings
from mckgc.model.graph.substrings import holding_all, index_trigrams

LETTERS = "ab é東\0"


@given(st.lists(st.text(LETTERS, max_size=3)), st.text(LETTERS + "\ud800", max_size=3))
def test_packed_strings_read_and_find_as_a_list_does(texts, wanted):
    series = pl.Series(texts, dtype=pl.String)
    with patch.object(strings, "LONGEST_LIST", -1):
        unpacked = strings.unpack(strings.pack(series))
    assert (list(unpacked), unpacked[1::2], unpacked[-1:]) == (texts, texts[1::2], texts[-1:])
    found = strings.Finder(unpacked, strings.hash_all(series))(wanted)
    assert list(found) == [row for row, text in enumerate(texts) if text == wanted]


def test_strings_with_one_hash_are_told_apart():
    texts = ["plumless", "buckeroo"]
    hashes = strings.hash_all(pl.Series(texts))
    assert len(np.unique(hashes.sorted)) == 1
    assert list(strings.Finder(texts, hashes)("buckeroo")) == [1]


@given(st.lists(st.text(LETTERS)), st.lists(st.text(LETTERS, min_size=1, max_size=4), min_size=1, max_size=2))
def test_the_trigrams_find_what_reading_every_string_does(texts, words):
    packed = strings.pack(pl.Series(texts, dtype=pl.String))
    expected = [row for row, text in enumerate(texts) if all(word in text for word in words)]
    assert holding_all(packed, index_trigrams(packed), words).tolist() == expected
