import json
import shutil

import pytest
from graphs import world, write_rows, write_world

from mckgc.model import Predictor
from mckgc.model.bundle.manifest import read_manifest
from mckgc.model.errors import BundleError, DataError, SettingsError
from mckgc.training import evaluate, train
from mckgc.training.embedding import hyperparameters
from mckgc.training.mining import kernel_ridge


def summary(bundle):
    return json.loads((bundle / "summary.json").read_text())


def test_the_embedding_beats_frequency_and_the_second_stage_beats_the_embedding(bundle):
    embedding, reranked = summary(bundle)["embedding_evaluation"], summary(bundle)["evaluation"]
    assert embedding["mrr"] > 2 * embedding["frequency_mrr"]
    assert reranked["mrr"] > max(0.7, embedding["mrr"] + 0.1)
    assert summary(bundle)["calibration"]["error_at_10"] < 0.04


def test_the_seed_decides_the_model(bundle, other_bundle, graph_folder, train_quickly):
    assert (
        read_manifest(train_quickly(graph_folder)).version
        == read_manifest(bundle).version
        != read_manifest(other_bundle).version
    )


@pytest.mark.parametrize("contaminated", [False, True])
def test_deleting_the_test_file_changes_no_byte_of_the_model(graph_folder, train_quickly, tmp_path, contaminated):
    folder = shutil.copytree(graph_folder, tmp_path / "graph")
    if contaminated:
        lines = [(folder / f"{name}.tsv").read_text().splitlines(keepends=True) for name in ("train", "test")]
        (folder / "valid.tsv").write_text("".join(lines[0][:500] + lines[1][:60]))
    with_test = train_quickly(folder, folds=1, epochs=2)
    (folder / "test.tsv").unlink()
    assert read_manifest(train_quickly(folder, folds=1, epochs=2)).version == read_manifest(with_test).version


def test_a_relation_that_only_the_test_file_names_changes_no_prediction(
    predictor, graph_folder, train_quickly, tmp_path
):
    folder = shutil.copytree(graph_folder, tmp_path / "graph")
    write_rows(folder / "test.tsv", [("person1", "admires", "person2")])
    found, expected = (p.predict_tail("person1", "knows") for p in (Predictor.load(train_quickly(folder)), predictor))
    assert [p.id for p in found] == [p.id for p in expected]
    assert [p.score for p in found] == pytest.approx([p.score for p in expected], abs=1e-4)


def test_one_file_is_measured_before_the_refit_and_served_with_all_facts(train_quickly, tmp_path):
    bundle = train_quickly(write_world(tmp_path, splits=False))
    assert Predictor.load(bundle).info().facts == len(world()[0])
    assert "before the refit" in summary(bundle)["measured_on"]
    with pytest.raises(DataError, match="was trained on"):
        evaluate(bundle, tmp_path)


def test_all_facts_learns_every_split_and_then_cannot_be_evaluated(graph_folder, bundle, train_quickly):
    everything = train_quickly(graph_folder, all_facts=True)
    assert Predictor.load(everything).info().facts == len(world()[0])
    assert summary(everything)["evaluation"] == summary(bundle)["evaluation"]
    with pytest.raises(DataError, match="was trained on 150"):
        evaluate(everything, graph_folder)


@pytest.mark.parametrize("facts", [1, 5, 200])
def test_a_tiny_graph_trains_and_says_what_it_left_out(train_quickly, facts):
    bundle = train_quickly([(f"e{n}", "r", f"e{n + 5}") for n in range(facts)])
    assert any("second stage" in note for note in summary(bundle)["notes"])
    assert summary(bundle)["checks"]["thin"]
    predictor = Predictor.load(bundle)
    assert not predictor.info().reranker
    assert predictor.predict_tail("e0", "r", exclude_known=False)[0].id == "e5"


@pytest.mark.parametrize(
    "ablation", [{"modalities": []}, {"spaces": [], "gates": False, "projection": False}, {"spaces": ["spherical"]}]
)
def test_an_ablation_learns(graph_folder, train_quickly, ablation):
    evaluation = summary(train_quickly(graph_folder, rerank=False, **ablation))["evaluation"]
    assert not evaluation["reranked"]
    assert evaluation["mrr"] > 1.5 * evaluation["frequency_mrr"]


def test_training_stops_when_validation_stops_improving(graph_folder, train_quickly):
    scores = [each["valid_mrr"] for each in summary(train_quickly(graph_folder, epochs=200, rerank=False))["epochs"]]
    assert len(scores) == scores.index(max(scores)) + 1 + 5 < 200


def test_enough_validation_facts_take_the_place_of_folds_unless_some_are_asked_for(
    graph_folder, train_quickly, monkeypatch
):
    monkeypatch.setattr(hyperparameters, "ENOUGH_WITHOUT_FOLDS", 100)
    left_open, asked = (train_quickly(graph_folder, folds=folds, epochs=2) for folds in (None, 1))
    assert [summary(each)["settings"]["folds"] for each in (left_open, asked)] == [0, 1]
    assert any("For new entities" in note for note in summary(left_open)["notes"])


@pytest.mark.parametrize(("dense_degree", "has_ridge"), [(2, True), (200, False)])
def test_past_a_size_only_a_dense_graph_gets_a_kernel_ridge(
    graph_folder, train_quickly, monkeypatch, dense_degree, has_ridge
):
    monkeypatch.setattr(kernel_ridge, "FEW_ENTITIES", 10)
    monkeypatch.setattr(kernel_ridge, "DENSE", dense_degree)
    model = Predictor.load(train_quickly(graph_folder, epochs=1)).ranker.model
    assert model.mined.kernel_ridge.code.shape[1] == len(model.entities) * has_ridge


def test_settings_come_from_toml_under_keywords_and_are_recorded(graph_folder, train_quickly, tmp_path):
    (tmp_path / "settings.toml").write_text("n3 = 0.02\nepochs = 50\nrerank = false\n")
    recorded = summary(train_quickly(graph_folder, config=tmp_path / "settings.toml", epochs=1))["settings"]
    assert (recorded["n3"], recorded["epochs"], recorded["rerank"]) == (0.02, 1, False)


@pytest.mark.parametrize("bad", [{"epoch": 3}, {"epochs": 0}, {"device": "gpu"}, {"config": "missing.toml"}])
def test_a_bad_setting_is_named(graph_folder, train_quickly, bad):
    with pytest.raises(SettingsError, match=r"epoch|gpu|missing\.toml"):
        train_quickly(graph_folder, **bad)


def test_out_never_overwrites_what_is_not_a_bundle(graph_folder, bundle, tmp_path):
    for folder in (tmp_path / "notes", shutil.copytree(bundle, tmp_path / "copy")):
        folder.mkdir(exist_ok=True)
        (folder / "thesis.txt").write_text("years of work")
        for out in (folder, folder / "thesis.txt"):
            with pytest.raises(BundleError, match="will not be overwritten"):
                train(graph_folder, out)
        assert (folder / "thesis.txt").read_text() == "years of work"


@pytest.mark.gpu
def test_the_seed_decides_the_model_on_cuda_too(graph_folder, train_quickly):
    first, second = (train_quickly(graph_folder, device="cuda", relation_loss=0.25) for _ in range(2))
    assert read_manifest(first).version == read_manifest(second).version


@pytest.mark.gpu
def test_a_model_trained_on_cuda_answers_the_same_on_a_cpu(graph_folder, train_quickly):
    bundle = train_quickly(graph_folder, device="cuda")
    assert summary(bundle)["evaluation"]["mrr"] > 0.7
    on_gpu, on_cpu = (Predictor.load(bundle, device).predict_tail("person1", "knows") for device in ("cuda", "cpu"))
    assert [p.score for p in on_gpu] == pytest.approx([p.score for p in on_cpu], abs=1e-3)


def test_the_relations_named_in_graph_toml_are_the_ones_measured(train_quickly, tmp_path):
    write_rows(tmp_path / "edges.tsv", [("a", "kind", "b"), *world()[0]])
    facts = '[{ head = "a", relation = { column = "kind" }, tail = "b" }]'
    (tmp_path / "graph.toml").write_text(f'predict = ["works_at"]\n[[table]]\nfile = "edges.tsv"\nfacts = {facts}\n')
    found = summary(train_quickly(tmp_path, epochs=2, rerank=False))
    first, *others = found["evaluation"]["by_relation"]
    assert (first["relation"], first["mrr"]) == ("works_at", found["evaluation"]["mrr"])
    assert others
    assert found["measured_on"].endswith("for works_at alone")
