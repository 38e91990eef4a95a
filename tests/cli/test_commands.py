import json
import shutil

import polars as pl
import pytest

from mckgc.cli.main import main
from mckgc.model import Predictor
from mckgc.model.bundle.manifest import read_manifest
from mckgc.training import evaluate


@pytest.fixture
def mckgc(capfd):
    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        captured = capfd.readouterr()
        assert status == 0, captured.err
        return captured

    return run


def test_if_changed_trains_again_only_after_a_change(mckgc, graph_folder, tmp_path):
    graph, out, config = (shutil.copytree(graph_folder, tmp_path / "graph"), tmp_path / "out", tmp_path / "c.toml")
    config.write_text("dimension = 8\nrerank = false\n")
    command = ["train", graph, "--out", out, "--config", config, "--epochs", 1, "--if-changed"]

    first = mckgc(*command)
    assert "MRR" in first.out
    assert "Training" in first.err
    assert json.loads((out / "summary.json").read_text())["settings"]["dimension"] == 8
    version = read_manifest(out).version
    assert mckgc(*command) == ("", f"{out} is up to date.\n")

    with (graph / "train.tsv").open("a") as file:
        file.write("newcomer\tborn_in\tcity1\n")
    assert not mckgc(*command, "--quiet").err
    assert read_manifest(out).version != version


def test_evaluate_prints_the_figures_overall_and_by_relation(mckgc, bundle, graph_folder):
    expected = evaluate(bundle, graph_folder, rerank=False)
    printed = json.loads(mckgc("evaluate", bundle, graph_folder, "--no-rerank", "--json").out)
    assert printed == expected.model_dump()

    ranking, calibration = mckgc("evaluate", bundle, graph_folder, "--no-rerank").out.split("\n\n")
    assert f"{expected.calibration.thresholds[0].precision:.1%}" in calibration
    header, overall, *relations = ranking.splitlines()
    assert (header.split()[0], overall.split()[0]) == ("MRR", f"{expected.mrr:.1%}")
    assert {line.split()[-1] for line in relations} == {it.relation for it in expected.by_relation}


def test_update_adds_and_removes(mckgc, bundle, graph_folder, tmp_path):
    unwanted = (graph_folder / "train.tsv").read_text().splitlines()[0]
    (tmp_path / "old.tsv").write_text(unwanted)
    (tmp_path / "new.tsv").write_text("newcomer\tborn_in\tcity1\n")
    mckgc(
        "update",
        bundle,
        tmp_path / "new.tsv",
        "--remove",
        tmp_path / "old.tsv",
        "--out",
        tmp_path / "out",
        "--epochs",
        1,
    )
    scores = Predictor.load(tmp_path / "out").score([("newcomer", "born_in", "city1"), tuple(unwanted.split("\t"))])
    assert [score.known for score in scores.results] == [True, False]


def test_predict_streams_to_standard_output_and_reports_on_standard_error(mckgc, bundle, tmp_path):
    (tmp_path / "queries.csv").write_text("head,relation,note\nperson1,knows,x\nnobody,knows,y\n")
    output, errors = mckgc("predict", bundle, tmp_path / "queries.csv", "--out", "-", "-k", 2, "--explain")
    answered, failed = map(json.loads, output.splitlines())
    assert ["evidence" in prediction for prediction in answered["predictions"]] == [True, True]
    assert failed["error"]["code"] == "unknown_entity"
    assert "row 3: unknown entity 'nobody'" in errors
    assert "'note'" in errors


def test_discover_and_export_write_their_files(mckgc, bundle, tmp_path):
    mckgc("discover", bundle, "--out", tmp_path / "facts.csv", "--top", 5, "--relation", "knows")
    assert pl.read_csv(tmp_path / "facts.csv")["relation"].to_list() == ["knows"] * 5
    mckgc("export", bundle, "--out", tmp_path / "vectors.parquet")
    assert len(pl.read_parquet(tmp_path / "vectors.parquet")) == 300
