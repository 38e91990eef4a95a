"""A small form of `benchmarks.probabilities`, and the demo's answers as a user would read them."""

import numpy as np
import pytest
from demo_model import demo_bundle
from graphs import write_world

from benchmarks.probabilities import above, agreement, ask_everything, discovered, hide
from mckgc.cli.demo import GRAPH
from mckgc.model import Predictor
from mckgc.training import update


@pytest.fixture(scope="module")
def thinned(tmp_path_factory, train_quickly):
    folder = tmp_path_factory.mktemp("thinned")
    hidden = hide(write_world(folder / "whole", splits=False), folder / "graph", 0.1, 0)
    return Predictor.load(train_quickly(folder / "graph", folds=2)), hidden


@pytest.mark.parametrize("rerank", [True, False])
def test_likely_answers_are_true_on_every_route_whatever_is_asked(thinned, rerank):
    predictor, hidden = thinned
    routes = ask_everything(predictor, hidden, rerank=rerank) | ({"discover": discovered(predictor)} if rerank else {})
    for route, found in routes.items():
        _, precision, recall = above(found, hidden, 0.5)
        assert precision >= 0.75, route
        assert recall >= (0.3 if rerank else 0.2), route
        assert above(found, hidden, 0.9)[1] >= 0.9, route
        assert agreement(predictor, found, route, rerank=rerank) >= 0.9, route


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return Predictor.load(demo_bundle(tmp_path_factory))


@pytest.mark.parametrize("rerank", [True, False])
def test_the_demo_doubts_questions_that_are_complete_or_senseless(demo, rerank):
    for head, relation in (("paris", "located_in"), ("japan", "currency"), ("french", "located_in")):
        assert demo.predict_tail(head, relation, rerank=rerank, min_probability=0.1).predictions == []
    assert demo.score([("switzerland", "currency", "euro")], rerank).results[0].probability < 0.1
    assert demo.predict_relation("japan", "portugal", rerank=rerank, min_probability=0.1).predictions == []


def test_assuming_that_an_answer_is_missing_shares_the_probability_out(demo):
    assert sum(p.probability for p in demo.predict_tail("paris", "located_in", assume_missing=True)) > 0.2


@pytest.mark.parametrize("before", ["", "It was founded long ago, and has many hills. " * 15], ids=["short", "long"])
def test_a_text_places_a_new_country_in_the_region_that_it_names(demo, before):
    lines = (GRAPH / "triples.tsv").read_text("utf-8").splitlines()
    regions = {line.split("\t")[2] for line in lines if "\tregion\t" in line}
    texts = {region: f"{before}A country in {demo.entity(region).label}." for region in regions}
    right = [demo.predict_tail({"text": text}, "region", k=1)[0].id == region for region, text in texts.items()]
    assert np.mean(right) >= (0.6 if before else 0.8)


def test_a_fact_added_by_an_update_lifts_its_twin(tmp_path_factory, tmp_path):
    update(demo_bundle(tmp_path_factory), [("venezuela", "borders", "colombia")], tmp_path / "new", progress=False)
    [best] = Predictor.load(tmp_path / "new").predict_tail("colombia", "borders", k=1)
    assert (best.id, best.probability > 0.9) == ("venezuela", True)


def test_a_graph_that_is_said_to_lack_more_gets_higher_probabilities(bundle, predictor, tmp_path):
    update(bundle, [("person1", "knows", "person2")], tmp_path / "new", progress=False, missing_share=0.3)
    new = Predictor.load(tmp_path / "new")
    assert (predictor.info().missing_share, new.info().missing_share) == (0.05, 0.3)
    before, after = (sum(p.probability for p in each.predict_head("works_at", "firm3")) for each in (predictor, new))
    assert after > before


def test_a_text_about_a_country_is_not_taken_for_the_region_that_it_names(demo):
    assert demo.predict_head("region", {"text": "A country in Eastern Europe."}, min_probability=0.5).predictions == []


def test_a_new_entity_is_linked_to_the_texts_that_name_it(demo):
    [best] = demo.predict_head("located_in", {"label": "Portugal"}, k=1, explain=True)
    [mention] = [each.mention for each in best.evidence if each.mention and each.mention.entity == best.id]
    assert (mention.mentioned, "in Portugal" in mention.excerpt) == ("(new entity)", True)
