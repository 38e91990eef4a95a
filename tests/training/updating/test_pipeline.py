import numpy as np
import pytest
import torch
from graphs import write_rows

from mckgc.model import Predictor
from mckgc.model.bundle.manifest import read_manifest
from mckgc.model.errors import DataError, SettingsError
from mckgc.model.evidence.features.gather import COLUMNS
from mckgc.model.ranking.questions import Question
from mckgc.training import evaluate, train
from mckgc.training.mining import kernel_ridge
from mckgc.training.mining.links import side_evidence


def question(predictor, head, relation, rerank=True):
    subject = predictor.ranker.subject(predictor.vocabulary.entities.row(head))
    return Question(subject, 2 * predictor.vocabulary.relations.row(relation), rerank)


def order(predictor, *asked):
    return predictor.ranker.rank([question(predictor, *asked)])[0].order


def test_new_facts_entities_and_relations_are_learned_and_the_old_bundle_is_untouched(bundle, updated, graph_folder):
    version = read_manifest(bundle).version
    new = updated([("Aaron", "works_at", "firm3"), ("Aaron", "born_in", "city2"), ("Aaron", "admires", "person1")])
    predictor = Predictor.load(new)
    assert predictor.predict_tail("Aaron", "admires", exclude_known=False)[0].id == "person1"
    assert predictor.predict_tail("Aaron", "lives_in")[0].id == "city3"
    assert predictor.predict_tail("Aaron", "citizen_of")[0].id == "country2"
    assert predictor.entities("aar").entities[0].id == "Aaron"
    assert evaluate(new, graph_folder).mrr > evaluate(bundle, graph_folder).mrr - 0.03
    assert read_manifest(bundle).version == version != predictor.version


def test_added_facts_raise_their_embedding_scores(predictor, updated, graph_folder):
    facts = [tuple(line.split("\t")) for line in (graph_folder / "valid.tsv").read_text().splitlines()]
    before, after = (p.score(facts, rerank=False).results for p in (predictor, Predictor.load(updated(facts))))
    assert all(each.known for each in after)
    assert np.mean([new.score > old.score for old, new in zip(before, after, strict=True)]) > 0.8


def test_an_update_does_not_make_a_dense_graph_forget(updated, tmp_path):
    rng, folder = np.random.default_rng(0), tmp_path / "dense"
    taste, style = rng.normal(size=(300, 4)), rng.normal(size=(150, 4))
    liked = np.argsort(-3 * taste @ style.T - rng.gumbel(size=(300, 150)))[:, :20]
    facts = rng.permutation([(f"fan{fan}", "likes", f"band{band}") for fan in range(300) for band in liked[fan]])
    folder.mkdir()
    added, *splits = np.split(facts, [300, 600, 1600])
    for name, rows in zip(("valid", "test", "train"), splits, strict=True):
        write_rows(folder / f"{name}.tsv", rows.tolist())
    train(folder, tmp_path / "old", rerank=False, dimension=64, progress=False)
    new = updated(list(map(tuple, added.tolist())), start=tmp_path / "old")
    write_rows(folder / "valid.tsv", [*added.tolist(), *splits[0].tolist()])
    assert evaluate(new, folder).mrr > evaluate(tmp_path / "old", folder).mrr - 0.01


def test_a_removed_fact_is_never_predicted_until_it_is_added_again(predictor, updated):
    [city] = [p.id for p in predictor.predict_tail("person3", "born_in", exclude_known=False) if p.known]
    fact = ("person3", "born_in", city)
    later = updated([("person1", "knows", "person5")], updated(None, remove=[fact]))
    without = Predictor.load(later)
    for options in ({"k": 1000}, {"k": 1000, "rerank": False, "exclude_known": False}):
        assert city not in [p.id for p in without.predict_tail("person3", "born_in", **options)]
        assert "person3" not in [p.id for p in without.predict_head("born_in", city, **options)]
        assert "born_in" not in [p.id for p in without.predict_relation("person3", city, **options)]
    assert without.predict_tail("person3", "born_in", candidates=[city]).predictions == []
    [score] = without.score([fact]).results
    assert (score.known, score.probability) == (False, 0)
    assert Predictor.load(updated([fact], later)).predict_tail("person3", "born_in", exclude_known=False)[0].id == city


def test_a_removed_fact_leaves_its_querys_probability_to_the_others(predictor, updated):
    known = predictor.predict_head("citizen_of", "country2", k=5, exclude_known=False)
    without = Predictor.load(updated(None, remove=[(p.id, "citizen_of", "country2") for p in known]))
    for prediction in known:
        found = without.predict_tail(prediction.id, "citizen_of", k=5, rerank=False)
        assert without.vocabulary.entities.row("country2") not in order(without, prediction.id, "citizen_of").shortlist
        normaliser = order(without, prediction.id, "citizen_of", False).calibrated.normaliser
        assert np.logaddexp.reduce([p.score for p in found]) == pytest.approx(normaliser, abs=1e-4)


def test_an_update_keeps_the_links_that_finding_them_afresh_would_give(predictor, updated):
    model = Predictor.load(updated([("person1", "admires", "person2")])).ranker.model
    afresh = side_evidence(model.entities, len(model.relations), model.modalities, True, torch.device("cpu"))
    assert sorted(model.mined.links.tolist()) == sorted(afresh.links.tolist())


def test_an_entity_file_alone_changes_what_it_gives_and_keeps_the_rest(predictor, updated, tmp_path):
    (tmp_path / "changes").mkdir()
    write_rows(tmp_path / "changes" / "entities.tsv", [("id", "label"), ("person1", "Renamed"), ("lonely", "Lonely")])
    new, old = Predictor.load(updated(tmp_path / "changes")), predictor.entity("person1")
    record = new.entity("person1")
    assert (record.label, record.text, record.types, record.degree) == ("Renamed", old.text, old.types, old.degree)
    assert len(new.predict_tail("lonely", "knows")) == 10


def test_a_graph_may_outgrow_its_kernel_ridge(predictor, updated, graph_folder, monkeypatch):
    count = len(predictor.embeddings)
    covered = updated(facts := [(f"newcomer{n}", "born_in", f"city{n % 30}") for n in range(60)])
    monkeypatch.setattr(kernel_ridge, "MOST_COVERED", count)
    new = updated(facts)
    grown = Predictor.load(new)
    assert grown.ranker.model.mined.kernel_ridge.code.shape == (count, count)
    for head, is_covered in (("person7", True), ("newcomer7", False)):
        [(_, features)] = grown.ranker.shortlists([question(grown, head, "citizen_of")])
        assert features[:, COLUMNS.index("ridge_from_peers")].any() == is_covered
    assert evaluate(new, graph_folder).mrr > evaluate(covered, graph_folder).mrr - 0.05


@pytest.mark.parametrize(
    ("data", "options", "error", "message"),
    [
        (None, {}, DataError, "nothing to add"),
        (None, {"remove": [("nobody", "knows", "person1")]}, DataError, "nobody"),
        ([("person1", "knows", "city1")], {"remove": [("person1", "knows", "city1")]}, DataError, "both"),
        ([("person1", "knows", "city1")], {"dimension": 8}, SettingsError, "dimension"),
    ],
)
def test_a_mistake_is_named(updated, data, options, error, message):
    with pytest.raises(error, match=message):
        updated(data, **options)
