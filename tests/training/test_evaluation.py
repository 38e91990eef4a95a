from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from graphs import write_rows

from mckgc.model.bundle.files import read_bundle
from mckgc.model.errors import DataError
from mckgc.model.ranking.pipeline import Ranker
from mckgc.training import evaluate
from mckgc.training.evaluation import measure


@pytest.fixture(scope="module")
def splits(graph_folder):
    lines = {name: (graph_folder / f"{name}.tsv").read_text().splitlines() for name in ("train", "valid", "test")}
    return {name: [tuple(line.split("\t")) for line in own] for name, own in lines.items()}


def filtered_ranks(splits, scores_of):
    """`scores_of(query)` gives every entity's score."""
    true = {fact for facts in splits.values() for fact in facts}
    ranks = []
    for head, relation, tail in splits["test"]:
        for query, target in (({"head": head}, tail), ({"tail": tail}, head)):
            scores = scores_of(query | {"relation": relation})
            rivals = [
                s for id_, s in scores.items() if (query.get("head", id_), relation, query.get("tail", id_)) not in true
            ]
            ranks.append(1 + sum((s > scores[target]) + (s == scores[target]) / 2 for s in rivals))
    return np.array(ranks)


@pytest.mark.parametrize("rerank", [True, False])
def test_metrics_equal_those_of_the_served_order(predictor, bundle, graph_folder, splits, rerank):
    def served(query):
        [found] = predictor.predict_batch([query | {"k": 1000, "rerank": rerank}]).results
        return {p.id: p.score for p in found}

    ranks, evaluation = filtered_ranks(splits, served), evaluate(bundle, graph_folder, rerank=rerank)
    assert (evaluation.queries, evaluation.reranked) == (300, rerank)
    assert evaluation.mrr == pytest.approx((1 / ranks).mean(), abs=1e-4)
    assert [evaluation.hits_at_1, evaluation.hits_at_10] == pytest.approx([(ranks <= k).mean() for k in (1, 10)])
    assert sum(each.mrr * each.queries for each in evaluation.by_relation) / 300 == pytest.approx(evaluation.mrr)


def test_the_baseline_ranks_by_each_relations_most_frequent_answers(predictor, bundle, graph_folder, splits):
    def frequencies(query):
        counts = Counter(t if "head" in query else h for h, r, t in splits["train"] if r == query["relation"])
        return {id_: counts[id_] for id_ in predictor.vocabulary.entities.ids}

    expected = (1 / filtered_ranks(splits, frequencies)).mean()
    assert evaluate(bundle, graph_folder, rerank=False).frequency_mrr == pytest.approx(expected)


def test_a_model_that_scores_everything_alike_is_at_chance(bundle):
    model = read_bundle(bundle).model
    model.network.relation.zero_()
    learned, held_out = model.triples[20:], model.triples[:20]
    evaluation = measure(Ranker(replace(model, triples=learned), torch.device("cpu")), held_out, learned, False)
    assert evaluation.mrr == pytest.approx(2 / 300, rel=0.1)


def test_a_file_of_held_out_facts_can_be_evaluated_unless_it_names_a_stranger(bundle, splits, tmp_path):
    write_rows(tmp_path / "facts.tsv", splits["test"][:5])
    assert evaluate(bundle, tmp_path / "facts.tsv").queries == 10
    write_rows(tmp_path / "facts.tsv", [("person1", "knows", "stranger")])
    with pytest.raises(DataError, match="stranger"):
        evaluate(bundle, tmp_path / "facts.tsv")
