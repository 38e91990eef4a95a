import pytest
from hypothesis import given
from hypothesis import strategies as st

from mckgc.training.curation.names import NameComparer, keys, parse, written_name

compare = NameComparer([parse(name) for name in ("John Smith", "Jane Smith", "Harry Potter 2", "United States")])


@pytest.mark.parametrize(
    ("first", "second", "difference"),
    [
        ("John Smith", "Smith, John", "same_words"),
        ("John Smith", "Jonh Smith", "misspelled"),
        ("John Smith", "J. Smith", "initials"),
        ("United States of America", "USA", "acronym"),
        ("Mercury (planet)", "Mercury", "same_bare"),
        ("Harry Potter 2", "Harry Potter 3", "numbers_differ"),
    ],
)
def test_names_that_differ_little_meet_under_a_key_and_say_how_they_differ(first, second, difference):
    assert getattr(compare(parse(first), parse(second)), difference)
    assert set(keys(parse(first))) & set(keys(parse(second)))


@given(st.text(max_size=40), st.text(max_size=40))
def test_any_two_names_give_finite_differences(first, second):
    assert all(abs(value) < 1e6 for value in compare(parse(first), parse(second)))


def test_an_id_stands_for_a_label_unless_it_is_a_code():
    assert [written_name(id_, None) for id_ in ("http://x.org/r/New_York", "Q60", "1234")] == ["New York", "", ""]
