import json
import tracemalloc

import polars as pl
import pytest

from mckgc.model.errors import DataError, InvalidRequestError
from mckgc.training.bulk import predict
from mckgc.training.bulk.predict import predict_file


@pytest.fixture
def fact(predictor):
    head, relation, tail = predictor.triples[0]
    vocabulary = predictor.vocabulary
    return vocabulary.entities.ids[head], vocabulary.relations.ids[relation], vocabulary.entities.ids[tail]


@pytest.fixture
def run(predictor, tmp_path):
    def run(queries, name="out.jsonl", **options):
        source, out = tmp_path / "queries.jsonl", tmp_path / name
        source.write_text("".join(f"{it if isinstance(it, str) else json.dumps(it)}\n" for it in queries))
        return predict_file(predictor, source, out, progress=False, **options), out

    return run


def records(out):
    return [json.loads(line) for line in out.read_text().splitlines()]


def test_each_kind_of_query_gets_the_predictors_answer(run, predictor, fact, monkeypatch):
    monkeypatch.setattr(predict, "QUERIES_AT_ONCE", 3)
    head, relation, tail = fact
    new_entity = {"facts": [{"relation": relation, "tail": tail}]}
    queries = [{"head": head, "relation": relation}, {"r": relation, "t": tail, "k": 5}, {"h": head, "t": tail}]
    _, out = run([*queries, {"head": new_entity, "relation": relation}], k=2)
    expected = [
        predictor.predict_tail(head, relation, k=2),
        predictor.predict_head(relation, tail, k=5),
        predictor.predict_relation(head, tail, k=2),
        predictor.predict_tail(new_entity, relation, k=2),
    ]
    for row, (record, answer) in enumerate(zip(records(out), expected, strict=True), 1):
        assert (record["row"], record["model"]) == (row, predictor.version)
        assert [it["id"] for it in record["predictions"]] == [it.id for it in answer]


def test_a_bad_query_gets_its_own_error_row(run, fact):
    good = {"head": fact[0], "relation": fact[1]}
    bad = [good | {"head": "nobody"}, good | {"head": [7]}, good | {"top_k": 1}, good | {"h": "x"}, "{", "[1]", {}]
    outcome, out = run([good, *bad, good])
    codes = [record.get("error", {}).get("code") for record in records(out)]
    assert codes == [None, "unknown_entity", *["invalid_request"] * 6, None]
    assert (outcome.queries, outcome.failed) == (9, 7)
    assert outcome.first_error.startswith("row 2: unknown entity 'nobody'")


@pytest.mark.parametrize(("name", "read"), [("out.csv", pl.read_csv), ("out.parquet", pl.read_parquet)])
def test_a_table_has_a_whole_triple_a_prediction_and_a_row_for_every_query(run, predictor, fact, name, read):
    head, relation, tail = fact
    queries = [
        {"relation": relation, "tail": tail, "explain": True},
        {"head": "nobody", "relation": relation},
        {"head": head, "relation": relation, "candidates": [tail]},
    ]
    table = read(run(queries, name, k=2)[1])
    first, second = predictor.predict_head(relation, tail, k=2, explain=True)
    assert table.select("row", "head", "relation", "tail", "predicted", "rank").rows() == [
        (1, first.id, relation, tail, "head", 1),
        (1, second.id, relation, tail, "head", 2),
        (2, "nobody", relation, None, None, None),
        (3, head, relation, None, "tail", None),
    ]
    assert table["probability"][0] == pytest.approx(first.probability, abs=1e-4)
    assert len(json.loads(table["evidence"][0])) == len(first.evidence)
    assert table["error"][2].startswith("unknown_entity: ")


@pytest.mark.parametrize("queries", [[], [{"head": "nobody", "relation": "nothing"}]])
def test_a_file_with_no_good_query_leaves_the_earlier_output(run, tmp_path, queries):
    (tmp_path / "out.jsonl").write_text("earlier")
    with pytest.raises(DataError, match="no quer"):
        run(queries)
    assert (tmp_path / "out.jsonl").read_text() == "earlier"


def test_a_bad_default_is_refused_once(run):
    with pytest.raises(InvalidRequestError, match="k"):
        run([], k=0)


def test_python_holds_no_more_for_many_queries_than_for_few(predictor, fact, tmp_path):
    def peak(count):
        source = tmp_path / "queries.tsv"
        source.write_text(f"{fact[0]}\t{fact[1]}\n" * count)
        tracemalloc.start()
        try:
            assert predict_file(predictor, source, tmp_path / "out.csv", k=2, progress=False).queries == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(4_000) < 1.5 * peak(800)
