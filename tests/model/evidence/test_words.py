import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mckgc.model.evidence.links import Link, word_links
from mckgc.model.evidence.words import Lexicon, every_name_within, index_words, name_words, split_words
from mckgc.model.system.storage import flatten, pick

LABELS = ["Zürich", "Paris (Texas)", "New York", "York", "The", "Ada Byron", "Lord Byron", "1984"]
LABELS += ["北京", "北京大学", "唐", "京都（日本）", "インド", "서울", "เชียงใหม่", "ភ្នំពេញ", "भारत", "مصر", "iPhone"]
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
        ("他毕业于北京大学。", ["北京", "北京大学"]),
        ("李白是唐代诗人，不在南京以北。", ["唐"]),
        ("京都でiPhoneを買い、ｲﾝﾄﾞへ行った。", ["京都（日本）", "iPhone", "インド"]),
        ("インドネシアの島", []),
        ("그는 서울에서 태어났다.", ["서울"]),
        ("เขาเกิดที่เชียงใหม่เมื่อปีก่อน", ["เชียงใหม่"]),
        ("គាត់រស់នៅភ្នំ\u200bពេញ", ["ភ្នំពេញ"]),
        ("वह भारत में है", ["भारत"]),
        ("भरत और भारती", []),
        ("وُلِدَ فِي مِصْرَ", ["مصر"]),
    ],
)
def test_a_text_mentions_the_names_it_holds_whole(text, mentioned):
    assert sorted(links(None, text)[Link.MENTIONS]) == sorted(mentioned)


def test_namesakes_share_words_and_the_closest_comes_first():
    assert links("Ada Augusta Byron", None)[Link.NAMED_LIKE] == ["Ada Byron", "Lord Byron"]


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(max_codepoint=0x36F) | st.sampled_from(" s’—ﬁẞ½")), st.integers(1, 8))
def test_latin_text_is_split_as_in_earlier_formats(text, most):
    assert split_words(text, most) == split_words(text, most, any_script=False)


@settings(derandomize=True, deadline=None)
@given(*[st.text("東京のインー서울เกา\u0e48ក\u17d2မ\u103aकि a(（,\u200b", max_size=12)] * 2)
def test_the_words_of_a_name_are_among_those_of_its_label_and_text(label, text):
    assert set(name_words(label)) <= set(split_words(f"{label} {text}"))


def test_a_long_text_without_spaces_is_cut_like_any_other():
    words = split_words("一" * 398 + "北京上海")
    assert ("北京" in words, "上海" in words) == (True, False)


def test_a_lexicon_of_an_earlier_format_is_asked_for_whole_runs_of_letters():
    lexicon = index_words(["北京", "北京大学"], [None, None])[0]
    stored = flatten(lexicon=lexicon)
    assert len(index_words(["在北京"], [None], pick(Lexicon, "lexicon", stored))[1].text) == 3
    del stored["lexicon.any_script"]
    old = pick(Lexicon, "lexicon", stored)
    assert np.diff(index_words(["在北京", "北京"], [None, None], old)[1].first_text).tolist() == [0, 1]


def test_a_name_too_common_to_link_is_still_found_within_a_text():
    lexicon, words = index_words(["東京", "京都", "大阪"], ["東京"] * 3)
    assert sorted(every_name_within(lexicon, words, "東京都にある")) == [0, 1]
