import numpy as np
import pytest

from mckgc.training.bulk.gaps import Gaps

BORN_IN, SPEAKS = 0, 1
PEOPLE, CITIES, LANGUAGES = np.arange(2_000), np.arange(2_000, 2_050), np.arange(2_050, 2_100)


@pytest.fixture(scope="module")
def thinned():
    """Everyone has one birthplace and a few languages, and a tenth of the facts is hidden."""
    random = np.random.default_rng(0)
    facts = [(person, BORN_IN, random.choice(CITIES)) for person in PEOPLE]
    for person in PEOPLE:
        facts += [(person, SPEAKS, it) for it in random.choice(LANGUAGES, random.integers(1, 5), replace=False)]
    facts = np.array(facts, np.int32)
    hidden = random.random(len(facts)) < 0.1
    return Gaps(facts[~hidden], 2_100, 2), facts[~hidden], facts[hidden]


def heads(facts, relation):
    return facts[facts[:, 1] == relation, 0]


def test_a_head_that_has_its_one_answer_lacks_none_and_one_without_likely_does(thinned):
    gaps, known, hidden = thinned
    chances = gaps.of_tail_queries(BORN_IN)
    assert not chances[heads(known, BORN_IN)].any()
    assert np.median(chances[heads(hidden, BORN_IN)]) > 0.5


def test_queries_that_make_no_sense_have_no_chance(thinned):
    gaps, known, _ = thinned
    assert not gaps.of_tail_queries(SPEAKS)[CITIES].any()
    assert not gaps.of_head_queries(BORN_IN)[np.unique(known[:, 0])].any()


@pytest.mark.parametrize("answers", [1, 2, 3, 4])
def test_the_chances_match_how_often_an_answer_was_hidden(thinned, answers):
    gaps, known, hidden = thinned
    people = PEOPLE[np.bincount(heads(known, SPEAKS), minlength=len(PEOPLE)) == answers]
    lacking = np.isin(people, heads(hidden, SPEAKS))
    assert gaps.of_tail_queries(SPEAKS)[people].mean() == pytest.approx(lacking.mean(), abs=0.06)


def test_a_relation_with_no_facts_has_no_chances():
    gaps = Gaps(np.array([[0, 0, 1]], np.int32), 3, 2)
    assert gaps.of_tail_queries(1).tolist() == gaps.of_head_queries(1).tolist() == [0, 0, 0]
