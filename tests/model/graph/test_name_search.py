import numpy as np
import polars as pl
import pytest

from mckgc.cli.demo import GRAPH
from mckgc.model.graph.name_search import TYPO_WINDOW, NameSearch


def finder(labels, ids=None):
    """Searches labels whose ids, unless given, say nothing. Later rows are the more popular."""
    search = NameSearch(ids or [f"Q{row}" for row in range(len(labels))], labels)
    return lambda text, count=10: [labels[row] for row in search.search(text, count, np.arange(len(labels)))]


@pytest.fixture(scope="module")
def find():
    return finder(pl.read_csv(GRAPH / "entities.tsv", separator="\t", quote_char=None)["label"].to_list())


@pytest.mark.parametrize(
    ("typed", "label"),
    [
        ("Sao Paulo", "São Paulo"),
        ("SA\u0303O  paulo ", "São Paulo"),
        ("Trinidad and Tobago", "Trinidad & Tobago"),
        ("prince port", "Port-au-Prince"),
        ("St Lucia", "St. Lucia"),
        ("Saint Lucia", "St. Lucia"),
        ("Port au Prince", "Port-au-Prince"),
        ("Côte d'Ivoire", "Côte d’Ivoire"),
        ("cote d ivoire", "Côte d’Ivoire"),
        ("Nukualofa", "Nuku‘alofa"),
        ("Andora", "Andorra"),
        ("Nadorra", "Andorra"),
        ("Lichtenstien", "Liechtenstein"),
        ("Andorre la", "Andorra la Vella"),
    ],
)
def test_a_name_is_found_as_people_type_it(find, typed, label):
    assert find(typed)[0] == label


@pytest.mark.parametrize("typed", ["Atlantis", "zzz", "(.*", "\0", "qx " * 600])
def test_what_resembles_no_name_finds_nothing(find, typed):
    assert find(typed) == []


def test_closer_kinds_of_match_come_before_more_popular_entities():
    labels = ["New York", "new-york", "New York City", "West New York", "York, New South Wales", "New Yolk"]
    assert finder(labels)("New York") == labels[:5]


@pytest.mark.parametrize("label", ["C", "C#", "C++", "!!!", "東京", "काम", "कम", "Łódź"])
def test_a_label_typed_exactly_comes_first(label):
    assert finder(["C", "C#", "C++", "!!!", "東京", "काम", "कम", "Łódź", "Lodz"])(label)[0] == label


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("京都", ["京都", "京都大学", "東京都"]),
        ("大学 京都", ["京都大学"]),
        ("夏目漱石", ["夏目 漱石"]),
        ("だゔぃんち", ["レオナルド・ダ・ヴィンチ"]),
        ("ﾚｵﾅﾙﾄﾞ", ["レオナルド・ダ・ヴィンチ"]),
        ("서울대", ["서울 대학교"]),
        ("ใหม่", ["เชียงใหม่"]),
        ("احمد", ["أَحْمَد"]),
    ],
)
def test_a_name_is_found_as_people_type_it_in_other_scripts(typed, found):
    labels = ["京都", "京都大学", "東京都", "夏目 漱石", "レオナルド・ダ・ヴィンチ", "서울 대학교", "เชียงใหม่", "أَحْمَد"]
    assert finder(labels)(typed) == found


def test_ids_are_found_by_their_start_or_any_part():
    find = finder(["A", "B"], ["/m/01x", "http://example.org/Big_Ben"])
    assert (find("/m/0"), find("big ben"), find("")) == (["A"], ["B"], ["B", "A"])


def test_a_typo_is_found_in_a_graph_larger_than_the_window():
    labels = [f"{letter}{number}" for letter in "az" for number in range(TYPO_WINDOW)]
    assert finder([*labels, "Montevideo"])("Montevido") == ["Montevideo"]
