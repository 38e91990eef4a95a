"""Text matchers. A word's text vector is its kind's with the halves swapped, so their cosine says nothing."""

import numpy as np
import pytest
from graphs import write_rows

from mckgc.model import Predictor
from mckgc.model.encoders.modality import Modality
from mckgc.model.evidence.features.gather import COLUMNS
from mckgc.model.graph.rows import unit_rows
from mckgc.model.ranking.questions import Question
from mckgc.training import update
from mckgc.training.mining import text_match

WORDS, KINDS, WIDTH = 900, 300, 32
IDS = [f"kind{number:03}" for number in range(KINDS)] + [f"word{number:03}" for number in range(WORDS)]
FACTS = np.array([(KINDS + number, 0, number % KINDS) for number in range(WORDS)], np.int32)
FEATURES = [COLUMNS.index(name) for name in ("text_match", "text_prior", "text_match_below_best")]


def text_vectors():
    rng = np.random.default_rng(0)
    kinds = rng.normal(size=(KINDS, WIDTH))
    words = np.roll(kinds, WIDTH // 2, 1)[FACTS[:, 2]] + 0.3 * rng.normal(size=(WORDS, WIDTH))
    return unit_rows(np.concatenate([kinds, words]).astype(np.float32)).astype(np.float16)


def plain_scores(matchers, texts, subject, relation):
    """The match and the prior of every entity."""
    own, vectors = matchers.relations.tolist().index(relation), texts.centred_rows()
    matrix = matchers.likeness[own] * np.eye(WIDTH) + matchers.factors[own].T @ matchers.factors[own ^ 1]
    return vectors[subject] @ matrix @ vectors.T, vectors @ matchers.priors[own]


@pytest.fixture(scope="module")
def words_bundle(tmp_path_factory, train_quickly):
    folder = tmp_path_factory.mktemp("words")
    facts = [(IDS[head], "is_a", IDS[tail]) for head, _, tail in FACTS]
    write_rows(folder / "triples.tsv", facts + [(IDS[row], "near", IDS[row + 1]) for row in range(100)])
    np.savez(folder / "text_features.npz", ids=IDS, vectors=text_vectors())
    return train_quickly(folder, epochs=2)


def test_it_learns_what_no_cosine_shows_for_both_ends_of_facts_that_it_never_saw(monkeypatch):
    monkeypatch.setattr(text_match, "EPOCHS", 20)
    texts = Modality(text_vectors(), np.ones(len(IDS), np.bool_), None)
    matchers = text_match.learn_text_matchers(FACTS[FACTS[:, 2] >= 50], texts, 0)
    tails = [sum(plain_scores(matchers, texts, head, 0))[:KINDS].argmax() == tail for head, _, tail in FACTS[:50]]
    heads = [sum(plain_scores(matchers, texts, tail, 1))[KINDS:].argmax() % KINDS == tail for tail in range(50)]
    assert np.mean(tails) > 0.9
    assert np.mean(heads) > 0.9


def test_facts_of_entities_without_a_text_teach_nothing():
    present = np.arange(len(IDS)) < KINDS + 100
    texts = Modality(text_vectors() * present[:, None], present, None)
    assert not len(text_match.learn_text_matchers(FACTS, texts, 0).relations)


@pytest.mark.parametrize(("subject", "relation"), [(KINDS + 5, 0), (7, 1)])
def test_the_features_equal_their_definitions(words_bundle, subject, relation):
    ranker = Predictor.load(words_bundle).ranker
    [(rows, values)] = ranker.shortlists([Question(ranker.subject(subject), relation, True)])
    match, prior = plain_scores(ranker.model.mined.text_matchers, ranker.model.modalities["text"], subject, relation)
    total = (match + prior)[rows]
    expected = match[rows], prior[rows], (total - total[rows != subject].max()).clip(-30, 0)
    np.testing.assert_allclose(values[:, FEATURES].T, expected, atol=0.2)


def test_a_rare_relation_has_none(words_bundle):
    ranker = Predictor.load(words_bundle).ranker
    assert ranker.model.mined.text_matchers.relations.tolist() == [0, 1]
    [(_, values)] = ranker.shortlists([Question(ranker.subject(3), 2, True)])
    assert not values[:, FEATURES].any()


@pytest.mark.parametrize(("relation", "is_kept"), [("is_a", True), ("a_new_one", False)])
def test_an_update_keeps_them_until_it_mines_again(words_bundle, tmp_path, relation, is_kept):
    added = [("word001", "is_a", "kind002"), ("word001", relation, "kind003")]
    update(words_bundle, added, out=tmp_path / "updated", progress=False)
    old, new = (Predictor.load(each).ranker.model.mined.text_matchers for each in (words_bundle, tmp_path / "updated"))
    assert new.relations.tolist() == [0, 1]
    assert np.array_equal(new.factors, old.factors) == is_kept
