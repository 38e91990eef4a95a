"""The promises of the ranking: one order a query, which k and filters only delete rows from."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from graphs import write_rows
from hypothesis import given
from hypothesis import strategies as st

from mckgc.model import Predictor, errors
from mckgc.model.graph.adjacency import answers
from mckgc.model.ranking.candidate_order import SUNK
from mckgc.model.ranking.questions import Question
from mckgc.model.schema.responses import Failure

ROWS = st.integers(0, 299)


def ask(predictor, row, directed, **options):
    entity, relation = predictor.vocabulary.entities.ids[row], predictor.vocabulary.relations.ids[directed // 2]
    if directed % 2:
        return predictor.predict_head(relation, entity, **options).predictions
    return predictor.predict_tail(entity, relation, **options).predictions


def assert_same(found, expected):
    assert [(p.id, p.known) for p in found] == [(p.id, p.known) for p in expected]
    for field in ("score", "probability"):
        assert [getattr(p, field) for p in found] == pytest.approx([getattr(p, field) for p in expected], abs=1e-4)


@pytest.fixture(scope="module", params=["exact", "faiss", pytest.param("cuda", marks=pytest.mark.gpu)])
def served(request, bundle):
    device, index = ("cuda", "exact") if request.param == "cuda" else ("cpu", request.param)
    return Predictor.load(bundle, device, index)


@given(row=ROWS, directed=st.integers(0, 13))
def test_without_reranking_the_order_is_the_full_float32_ranking(served, row, directed):
    ranker, rows = served.ranker, np.arange(300, dtype=np.int32)
    scores = served.embeddings @ ranker.embedder.queries(np.array([row]), np.array([directed]))[0].astype(np.float64)
    fits = ranker.truth.fits(Question(ranker.subject(row), directed, False), rows)
    scores[~fits & ~np.isin(rows, answers(ranker.arrays.edges, row, directed))] -= SUNK
    found = ask(served, row, directed, k=20, rerank=False, exclude_known=False)
    assert [p.score for p in found] == pytest.approx(np.sort(scores)[::-1][:20], abs=1e-4)
    assert [p.score for p in found] == pytest.approx(
        [scores[served.vocabulary.entities.row(p.id)] for p in found], abs=1e-4
    )


@given(
    row=ROWS,
    directed=st.integers(0, 13),
    rerank=st.booleans(),
    k=st.sampled_from([1, 10, 70, 150, 1000]),
    exclude_known=st.booleans(),
    assume_missing=st.booleans(),
    least=st.sampled_from([0, 0.001, 0.3]),
    candidates=st.none() | st.lists(ROWS, max_size=40),
    exclude=st.none() | st.lists(st.integers(0, 70), max_size=60),
    types=st.none() | st.lists(st.sampled_from(["city", "country", "person"]), max_size=2),
)
def test_k_and_filters_only_delete_rows(
    served, row, directed, rerank, k, exclude_known, assume_missing, least, candidates, exclude, types
):
    ids = served.vocabulary.entities.ids
    whole = ask(served, row, directed, k=1000, rerank=rerank, exclude_known=False, assume_missing=assume_missing)
    assert sorted(p.id for p in whole) == sorted(ids)
    assert [p.score for p in whole] == sorted((p.score for p in whole), reverse=True)
    unknown = [p.probability for p in whole if not p.known]
    falling = unknown if assume_missing else unknown[: 5 * rerank]
    assert falling == sorted(falling, reverse=True)
    assert all(p.probability == 1 if p.known else 0 <= p.probability < 1 for p in whole)
    if rerank:
        assert [p.known for p in whole] == sorted((p.known for p in whole), reverse=True)

    candidates, exclude = (rows and [ids[each] for each in rows] for rows in (candidates, exclude))
    expected = [
        p
        for p in whole
        if not (exclude_known and p.known)
        and (candidates is None or p.id in candidates)
        and p.id not in (exclude or [])
        and (types is None or p.id.startswith(tuple(types)))
    ]
    filters = {"exclude_known": exclude_known, "candidates": candidates, "exclude": exclude, "types": types}
    options = {"k": k, "rerank": rerank, "assume_missing": assume_missing, "min_probability": least}
    assert_same(ask(served, row, directed, **options, **filters), [p for p in expected[:k] if p.probability >= least])


@pytest.mark.parametrize("rerank", [True, False])
def test_answers_of_the_wrong_kind_come_after_all_of_the_right_kind(predictor, rerank):
    found = predictor.predict_tail("person1", "citizen_of", k=1000, rerank=rerank, exclude_known=False)
    assert {p.id for p in found[:6]} == {f"country{n}" for n in range(6)}
    assert max(p.probability for p in found[6:]) < 1e-9
    assert found.applies
    assert not predictor.predict_tail("city1", "citizen_of", rerank=rerank).applies


@pytest.mark.parametrize("rerank", [True, False])
def test_an_entity_is_its_own_answer_only_under_a_relation_with_loops(train_quickly, rerank):
    ring = [(f"town{n}", "borders", f"town{(n + step) % 30}") for n in range(30) for step in (-1, 1)]
    towns = Predictor.load(train_quickly([*ring, ("town0", "supplies", "town0"), ("town0", "supplies", "town1")]))
    for town in towns.vocabulary.entities.ids:
        last = towns.predict_tail(town, "borders", k=1000, rerank=rerank)[-1]
        assert (last.id, last.probability) == (town, pytest.approx(0, abs=1e-9))
    assert towns.score([("town5", "supplies", "town5")], rerank).results[0].score > -SUNK / 2


def test_known_marks_exactly_the_training_facts(predictor, graph_folder):
    facts = [line.split("\t") for line in (graph_folder / "train.tsv").read_text().splitlines()]
    found = predictor.predict_head("citizen_of", "country2", k=1000, exclude_known=False)
    assert {p.id for p in found if p.known} == {h for h, r, t in facts if (r, t) == ("citizen_of", "country2")}


@pytest.mark.parametrize("rerank", [True, False])
def test_score_gives_what_predict_tail_would(predictor, rerank):
    whole = predictor.predict_tail("person7", "knows", k=1000, rerank=rerank, exclude_known=False)
    scores = predictor.score([("person7", "knows", p.id) for p in whole], rerank=rerank).results
    assert [(s.score, s.probability, s.known) for s in scores] == [(p.score, p.probability, p.known) for p in whole]


@pytest.mark.parametrize("directed", [2, 3])
def test_the_worst_entity_is_returned_when_it_is_the_only_candidate(served, directed):
    worst = ask(served, 100, directed, k=1000)[-1]
    assert_same(ask(served, 100, directed, candidates=[worst.id]), [worst])


def test_an_answer_depends_on_neither_its_batch_nor_its_thread(predictor):
    queries = [{"head": f"person{n}", "relation": "lives_in", "rerank": n % 3 > 0, "k": 1 + n} for n in range(140)]
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda query: predictor.predict_tail(**query), queries))
    for together, own in zip(predictor.predict_batch(queries).results, alone, strict=True):
        # A batch's products round differently in the last bit, which can swap two candidates that all but tie.
        assert [p.score for p in together] == pytest.approx([p.score for p in own], abs=1e-4)
        assert_same(*(sorted(answer, key=lambda p: p.id) for answer in (together, own)))


def test_a_bad_query_in_a_batch_gets_its_own_error(predictor):
    good = {"h": "person1", "r": "knows"}
    first, unknown, malformed, last = predictor.predict_batch([good, good | {"h": "nobody"}, 7, good]).results
    assert isinstance(unknown, Failure)
    assert (unknown.error.code, malformed.error.code) == ("unknown_entity", "invalid_request")
    assert_same(first, last)
    assert len(first) == 10


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"head": "Person1"}, errors.UnknownEntityError, "near matches: 'person1'"),
        ({"relation": "know"}, errors.UnknownRelationError, "'knows'"),
        ({"candidates": ["nobody"]}, errors.UnknownEntityError, "'nobody'"),
        ({"types": ["town"]}, errors.UnknownTypeError, "'city'"),
        ({"head": 7}, errors.InvalidRequestError, "head"),
        ({"k": 0}, errors.InvalidRequestError, "k"),
        ({"top": 3}, errors.InvalidRequestError, "top"),
        ({"head": {"text": "A person."}}, errors.InvalidRequestError, "no text encoder"),
    ],
)
def test_a_mistake_is_named(predictor, fields, error, message):
    with pytest.raises(error, match=message):
        predictor.predict_tail(**{"head": "person1", "relation": "knows"} | fields)


def test_relation_prediction_finds_held_out_relations(predictor, graph_folder):
    facts = [line.split("\t") for line in (graph_folder / "test.tsv").read_text().splitlines()]
    right = [predictor.predict_relation(head, tail, k=1)[0].id == relation for head, relation, tail in facts]
    assert np.mean(right) > 0.85


@pytest.mark.parametrize("rerank", [True, False])
def test_relation_prediction_has_one_order_too(predictor, rerank):
    head, relation, tail = predictor.triples[0]
    ends = predictor.vocabulary.entities.ids[head], predictor.vocabulary.entities.ids[tail]
    whole = predictor.predict_relation(*ends, rerank=rerank, exclude_known=False).predictions
    assert [p.id for p in whole if p.known] == [predictor.vocabulary.relations.ids[relation]]
    assert [p.score for p in whole] == sorted((p.score for p in whole), reverse=True)
    expected = [p for p in whole if not p.known and p.id != "knows"][:3]
    assert_same(predictor.predict_relation(*ends, rerank=rerank, k=3, exclude=["knows"]), expected)


def test_neighbours_are_the_nearest_by_cosine_and_never_the_entity(served):
    unit = served.embeddings / np.linalg.norm(served.embeddings, axis=1, keepdims=True)
    cosines = unit @ unit[served.vocabulary.entities.row("city3")]
    found = served.neighbors("city3", k=8).neighbors
    assert [n.id for n in found] == [served.vocabulary.entities.ids[row] for row in np.argsort(-cosines)[1:9]]
    assert [n.score for n in found] == pytest.approx(np.sort(cosines)[::-1][1:9], abs=1e-5)


def test_graph_neighbours_page_through_every_fact(predictor, graph_folder):
    facts = [tuple(line.split("\t")) for line in (graph_folder / "train.tsv").read_text().splitlines()]
    total = predictor.neighbors("city3", by="graph").total
    pages = [predictor.neighbors("city3", 4, "graph", offset).neighbors for offset in range(0, total + 4, 4)]
    found = [
        ("city3", n.relation, n.id) if n.direction == "out" else (n.id, n.relation, "city3")
        for page in pages
        for n in page
    ]
    assert sorted(found) == sorted(fact for fact in facts if "city3" in fact)


def test_search_puts_an_exact_match_before_prefixes_and_ignores_case(predictor):
    found = [each.id for each in predictor.entities("CITY1", k=50).entities]
    assert found[0] == "city1"
    assert sorted(found[1:]) == [f"city{n}" for n in range(10, 20)]
    surname = predictor.entity("person5").label.split()[1]
    assert "person5" in [each.id for each in predictor.entities(surname).entities]
    assert predictor.entities("(.*").entities == []


def test_gate_weights_sum_to_one_and_skip_an_absent_modality(predictor):
    gates = predictor.gates("country1", "citizen_of", "head")
    assert sum(gates.spaces.values()) == pytest.approx(1)
    for weights in gates.modalities.values():
        assert (sum(weights.values()), weights["image"]) == (pytest.approx(1), 0)


def test_a_moved_bundle_answers_the_same_without_a_cache(predictor, bundle, tmp_path, monkeypatch):
    (tmp_path / "not a folder").touch()
    monkeypatch.setenv("MCKGC_CACHE_DIR", str(tmp_path / "not a folder"))
    moved = Predictor.load(shutil.copytree(bundle, tmp_path / "moved [1]"))
    assert moved.version == predictor.version
    assert_same(moved.predict_tail("person3", "knows"), predictor.predict_tail("person3", "knows"))


@pytest.mark.parametrize("index", ["exact", "faiss", "approximate"])
def test_three_entities_give_at_most_three_predictions(train_quickly, index):
    tiny = Predictor.load(
        train_quickly([("a", "r", "b"), ("b", "r", "c"), ("a", "r", "a"), ("a", "r", "c")]), index=index
    )
    assert sorted(p.id for p in tiny.predict_tail("b", "r", exclude_known=False)) == ["a", "b", "c"]
    assert tiny.predict_tail("a", "r").predictions == []
    assert tiny.predict_relation("a", "b").predictions == []
    assert len(tiny.neighbors("a").neighbors) == 2


def test_ids_that_look_like_numbers_or_nulls_stay_distinct_strings(train_quickly, tmp_path):
    ids = ["nan", "NA", "null", "007", "7", "7.0", "1e3"]
    write_rows(tmp_path / "triples.tsv", [(id_, "next", ids[n - 1]) for n, id_ in enumerate(ids)])
    found = Predictor.load(train_quickly(tmp_path)).predict_tail("7", "next", exclude_known=False)
    assert sorted(p.id for p in found) == sorted(ids)
    assert [p.id for p in found if p.known] == ["007"]


def test_a_scored_fact_has_the_evidence_that_its_prediction_has(predictor):
    predicted = predictor.predict_tail("person1", "citizen_of", explain=True, exclude_known=False, k=3)
    triples = [("person1", "citizen_of", each.id) for each in predicted]
    assert any(each.evidence for each in predicted)
    assert [each.evidence for each in predictor.score(triples, explain=True).results] == [p.evidence for p in predicted]
    assert predictor.score(triples).results[0].evidence is None
