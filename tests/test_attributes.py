"""Attributes and types, from a folder to answers. Only they tell a film's era and a director's school."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from graph_files import write
from graphs import write_rows
from hypothesis import given
from hypothesis import strategies as st

from mckgc.model import Predictor
from mckgc.model.encoders.attribute_values import ATTRIBUTES
from mckgc.model.encoders.attributes import AttributeEncoder
from mckgc.model.errors import InvalidRequestError, UnknownTypeError
from mckgc.model.evidence.arrays import Properties
from mckgc.model.evidence.comparisons import SAMPLED_OTHERS, Compared
from mckgc.model.evidence.features.gather import COLUMNS
from mckgc.model.graph.adjacency import build_adjacency
from mckgc.model.graph.rows import both_directions
from mckgc.model.ranking.questions import Question
from mckgc.model.schema.requests import NewEntity
from mckgc.training import update
from mckgc.training.mining.comparisons import mine_comparisons

FILMS, DIRECTORS = 480, 120
SCHOOLS = ("north", "south", "west")


@pytest.fixture(scope="module")
def films_bundle(tmp_path_factory, train_quickly):
    """Directors are 30 to 34 years older than their films, and a third of them have no known year of birth."""
    folder, rng = tmp_path_factory.mktemp("films"), np.random.default_rng(0)
    facts, types, values = [], [("id", "type")], [("id", "attribute", "value"), ("film0", "reels", "1")]
    for number in range(DIRECTORS):
        director, school = f"director{number}", rng.choice(SCHOOLS)
        types.append((director, f"person|of_{school}"))
        facts.append((director, "school", school))
        values += [(director, "born", str(1870 + number))] * (number % 3 > 0)
    for number in range(FILMS):
        film, year = f"film{number}", 1900 + number % DIRECTORS + rng.integers(4)
        types.append((film, "film"))
        facts += [(film, "by", f"director{number % DIRECTORS}"), (film, "era", f"era{min((year - 1900) // 30, 3)}")]
        values += [(film, "released", f"{year}-06-15"), (film, "minutes", str(rng.integers(80, 180)))]
    for name, rows in (("triples", facts), ("entities", types), ("attributes", values)):
        write_rows(folder / f"{name}.tsv", rows)
    return train_quickly(folder, epochs=15, patience=15)


@pytest.fixture(scope="module")
def films(films_bundle):
    return Predictor.load(films_bundle)


def test_each_has_a_gate_and_the_record_has_the_values(films, films_bundle):
    assert list(films.gates("film1", "era").modalities["euclidean"]) == ["structure", "attributes", "types"]
    assert films.info().attributes == ["minutes", "released", "born"]
    assert films.entity("director1").attributes == {"born": 1871}
    assert films.entity("film0").attributes["released"].endswith("-06-15")
    assert "not learned from: &#39;reels&#39;" in (films_bundle / "report.html").read_text()


def test_types_that_follow_from_the_relations_are_no_modality_but_say_what_a_new_entity_is(predictor):
    assert predictor.info().modalities == ["structure", "text", "image"]
    assert not predictor.predict_tail({"types": ["city"]}, "works_at").applies
    answer = predictor.predict_tail({"types": ["city"]}, "in_country", k=6)
    assert answer.applies
    assert {each.id for each in answer} == {f"country{number}" for number in range(6)}


def test_a_new_entity_is_placed_by_its_attributes_or_its_type(films):
    assert films.predict_tail({"attributes": {"released": "1908-01-01"}}, "era")[0].id == "era0"
    assert films.predict_tail({"attributes": {"released": 2015, "reels": 2, "minutes": None}}, "era")[0].id == "era3"
    for school in SCHOOLS:
        assert films.predict_tail({"types": ["person", f"of_{school}"]}, "school")[0].id == school


def test_a_record_sent_back_is_encoded_as_it_was_trained(films):
    record, row = films.entity("film7"), films.vocabulary.entities.row("film7")
    new = films._dispatcher._subject(NewEntity(attributes=record.attributes, types=record.types))
    for vector, modality in zip(new.inputs.vectors[1:], films.ranker.model.modalities.values(), strict=True):
        assert vector[0].tolist() == modality.vectors[row].tolist()


@pytest.mark.parametrize(
    ("new", "error", "message"),
    [
        ({"attributes": {"relesed": 1999}}, InvalidRequestError, "unknown attribute 'relesed'; .* 'released'"),
        ({"attributes": {"released": "31/12/1999"}}, InvalidRequestError, "attributes.released: '31/12/1999' is not"),
        ({"attributes": {"released": True}}, InvalidRequestError, "attributes.released: give a number"),
        ({"attributes": {"released": 10**400}}, InvalidRequestError, "attributes.released: give a finite number"),
        ({"attributes": {"reels": 1}}, InvalidRequestError, "none has a value that this model learned from"),
        ({"types": ["flim"]}, UnknownTypeError, "flim"),
    ],
)
def test_a_bad_description_is_refused_by_name(films, new, error, message):
    with pytest.raises(error, match=message):
        films.predict_tail(new, "era")


def test_an_update_merges_values_and_encodes_them_as_before(films, films_bundle, tmp_path):
    rows = "id\tattribute\tvalue\nfilm1\tminutes\t61\nnew\treleased\t2015-01-02\nnew\tbudget\t5\n"
    summary = update(films_bundle, write(tmp_path / "attributes.tsv", rows), tmp_path / "bundle", progress=False)
    updated = Predictor.load(tmp_path / "bundle")
    assert updated.entity("film1").attributes == films.entity("film1").attributes | {"minutes": 61}
    assert updated.entity("new").attributes == {"budget": 5, "released": "2015-01-02"}
    assert any("not learned from: 'budget'" in note for note in summary.notes)
    before, after = (each.ranker.model.modalities["attributes"].vectors for each in (films, updated))
    assert np.flatnonzero((before != after[:-1]).any(1)).tolist() == [films.vocabulary.entities.row("film1")]
    assert updated.predict_tail("new", "era", rerank=False)[0].id == "era3"


def plain_odds(model, properties, subject, relation, candidate):
    """From the head and the tail of the fact, whichever way it is asked."""
    (values, quantiles, _), mined, backward = properties, model.mined.comparisons, relation % 2
    head, tail = (candidate, subject) if backward else (subject, candidate)
    facts = model.triples[model.triples[:, 1] == relation // 2]
    odds = dict.fromkeys(Compared, 0.0)
    for at in range(*mined.first[relation // 2 : relation // 2 + 2]):
        compared, (of_head, of_tail) = mined.compared[at], mined.columns[at]
        number = values[head, of_head] - values[tail, of_tail]
        if compared != Compared.DIFFERENCE:
            is_heads = compared == Compared.HEADS
            others = np.sort(facts[facts[:, 2] == tail, 0] if is_heads else facts[facts[:, 0] == head, 2])
            others = others[:: max(1, -(-len(others) // SAMPLED_OTHERS))]
            apart = np.abs(quantiles[others, of_head] - quantiles[head if is_heads else tail, of_head])
            apart = apart[~np.isnan(apart)]
            number = apart.min() * np.float32(len(apart)) if len(apart) else np.nan
        odds[compared] += 0 if np.isnan(number) else mined.log_odds[at, (number > mined.edges[at]).sum()]
    pair, heads, tails = odds.values()
    return [pair, tails, heads] if backward else [pair, heads, tails]


def plain_lifts(model, subject, relation, candidate):
    listed = model.entities["types"].to_list()
    members = Counter(name for own in listed for name in own)
    kind = [min(own, key=members.get, default=None) for own in listed]
    facts = [(kind[one], kind[other]) for one, role, other in both_directions(model.triples) if role == relation]
    alike = [fact for fact in facts if kind[subject] in (None, fact[0])]
    shares = (np.mean([answer == kind[candidate] for _, answer in each]) for each in (facts, alike))
    return [np.log1p(share / (kind.count(kind[candidate]) / len(kind))) for share in shares]


@pytest.mark.parametrize(
    ("entity", "name", "backward"),
    [("film5", "by", 0), ("director7", "by", 1), ("era1", "era", 1), ("director2", "school", 0), ("west", "school", 1)],
)
def test_the_features_equal_their_definitions(films, entity, name, backward):
    ranker, vocabulary = films.ranker, films.vocabulary
    row, relation = vocabulary.entities.row(entity), 2 * vocabulary.relations.row(name) + backward
    [(rows, values)] = ranker.shortlists([Question(ranker.subject(row), relation, True)])
    values = values[::4, COLUMNS.index("attribute_odds.pair") :][:, :5]
    expected = [
        plain_odds(ranker.model, ranker.arrays.properties, row, relation, each)
        + plain_lifts(ranker.model, row, relation, each)
        for each in rows[::4]
    ]
    np.testing.assert_allclose(values, expected, atol=1e-4)


def test_a_director_is_found_to_be_born_before_the_film(films):
    mined, relation = films.ranker.model.mined.comparisons, films.vocabulary.relations.row("by")
    own = range(*mined.first[relation : relation + 2])
    [at] = [at for at in own if mined.compared[at] == Compared.DIFFERENCE]
    assert [films.info().attributes[column] for column in mined.columns[at]] == ["released", "born"]
    before_birth, usual = mined.log_odds[at, mined.edges[at].searchsorted([-5, 32])]
    assert before_birth < 0 < usual


@pytest.mark.parametrize("seed", range(3))
def test_a_fact_is_no_evidence_for_itself(seed):
    """Compared with its own head among the tail's heads, any attribute would look telling."""
    rng = np.random.default_rng(seed)
    facts = np.stack([np.arange(2_000), np.zeros(2_000), 2_000 + rng.zipf(1.3, 2_000) % 500], 1).astype(np.int32)
    noise = rng.random((2_500, 4), np.float32)
    mined = mine_comparisons(build_adjacency(facts, 2_500), facts, 1, Properties(noise, noise, None), seed)
    assert not len(mined.compared)


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=300).filter(
        lambda it: len(set(it)) > 1
    )
)
def test_any_values_get_ordered_quantiles_and_unit_vectors(values):
    column = pl.Series([[{"name": "x", "value": it, "form": 0}] for it in sorted(values)] + [[]], dtype=ATTRIBUTES)
    encoder = AttributeEncoder.model_validate_json(AttributeEncoder.fitted(column).model_dump_json())
    assert (np.diff(encoder.tables(column)[1][:-1, 0]) >= 0).all()
    lengths = np.linalg.norm(encoder.encode(column).astype(np.float32), axis=1)
    np.testing.assert_allclose(lengths, [1] * len(values) + [0], atol=2e-3)
