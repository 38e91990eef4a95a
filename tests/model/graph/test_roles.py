import numpy as np
import polars as pl
import pytest

from mckgc.model.graph.adjacency import build_adjacency
from mckgc.model.graph.roles import all_gaps, can_have, count_roles, possible_roles

BORN_IN, SPEAKS, MEMBER_OF = 0, 1, 2
PEOPLE, CITIES, LANGUAGES, CLUB = np.arange(2_000), np.arange(2_000, 2_050), np.arange(2_050, 2_100), 2_100
ENTITIES = np.arange(CLUB + 1, dtype=np.int32)
UNTYPED = pl.Series([[]] * len(ENTITIES), dtype=pl.List(pl.String))
TYPED = pl.Series([["person"]] * 2_000 + [["city"]] * 50 + [["language"]] * 50 + [["club"]])


@pytest.fixture(scope="module")
def thinned():
    """Everyone has one birthplace and a few languages, few are in the club, and a tenth of the facts is hidden."""
    random = np.random.default_rng(0)
    facts = [(person, BORN_IN, random.choice(CITIES)) for person in PEOPLE]
    facts += [(person, MEMBER_OF, CLUB) for person in PEOPLE[:200]]
    for person in PEOPLE:
        facts += [(person, SPEAKS, it) for it in random.choice(LANGUAGES, random.integers(1, 5), replace=False)]
    facts = np.array(facts, np.int32)
    hidden = random.random(len(facts)) < 0.1
    return facts[~hidden], facts[hidden]


def lacking(known, role):
    """How many answers each entity is expected to lack, at the true odds."""
    return all_gaps(count_roles(known, UNTYPED, 3), build_adjacency(known, len(ENTITIES)), role) / 9


def heads(facts, relation):
    return facts[facts[:, 1] == relation, 0]


def test_a_head_that_has_its_one_answer_lacks_none_and_one_without_likely_does(thinned):
    known, hidden = thinned
    gaps = lacking(known, 2 * BORN_IN)
    assert gaps[heads(known, BORN_IN)].max() < 0.001
    assert np.median(gaps[heads(hidden, BORN_IN)]) > 0.7


def test_having_no_answer_means_little_where_most_have_none(thinned):
    known, _ = thinned
    assert lacking(known, 2 * MEMBER_OF)[PEOPLE[200:]].max() < 0.05


def test_questions_that_make_no_sense_have_no_gap(thinned):
    known, _ = thinned
    assert not lacking(known, 2 * SPEAKS)[CITIES].any()
    assert not lacking(known, 2 * BORN_IN + 1)[np.unique(known[:, 0])].any()


@pytest.mark.parametrize("answers", [1, 2, 3, 4])
def test_gaps_match_how_many_answers_were_hidden(thinned, answers):
    known, hidden = thinned
    have, lost = (np.bincount(heads(facts, SPEAKS), minlength=len(PEOPLE)) for facts in (known, hidden))
    people = PEOPLE[have == answers]
    assert lacking(known, 2 * SPEAKS)[people].mean() == pytest.approx(lost[people].mean(), abs=0.06)


@pytest.mark.parametrize("types", [TYPED, UNTYPED], ids=["declared", "by roles"])
def test_only_a_city_can_be_a_birthplace(thinned, types):
    known, _ = thinned
    # Without types, the one club is too few to be told apart from a city.
    counts, linked = count_roles(known, types, 3), np.unique(known[:, ::2])[:-1]
    assert linked[can_have(counts, linked, 2 * BORN_IN + 1)].tolist() == CITIES.tolist()
    assert can_have(counts, PEOPLE.astype(np.int32), 2 * MEMBER_OF).all()
    for row in (0, 2_000, 2_050, CLUB):
        assert possible_roles(counts, row).tolist() == [can_have(counts, ENTITIES, role)[row] for role in range(6)]


def test_a_few_facts_rule_out_no_kind(thinned):
    counts = count_roles(np.vstack([thinned[0], [(0, 3, 1)]], dtype=np.int32), TYPED, 5)
    assert all(can_have(counts, ENTITIES, role).all() for role in range(6, 10))
