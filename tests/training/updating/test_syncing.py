import json
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from graphs import write_rows

from mckgc.cli.main import main
from mckgc.model import Predictor
from mckgc.model.bundle.files import read_bundle, write_bundle
from mckgc.model.bundle.manifest import read_manifest
from mckgc.model.errors import DataError, UnknownEntityError
from mckgc.model.evidence.words import index_words
from mckgc.training import update
from mckgc.training.reading import read_graph
from mckgc.training.updating.merging import merge_table
from mckgc.training.updating.renumbering import Renumbering


def rows_of(path):
    return [tuple(line.split("\t")) for line in path.read_text().splitlines()]


@pytest.fixture
def folder(graph_folder, tmp_path):
    return shutil.copytree(graph_folder, tmp_path / "now")


def changes(bundle):
    return {name: count for name, count in read_bundle(bundle).summary["changes"].items() if count}


def test_a_sync_makes_the_bundle_the_graph_and_a_deleted_entity_leaves_no_trace(bundle, model, updated, folder):
    gone, label = "person239", model.entities.filter(id="person239")["label"].item()
    summary = read_bundle(bundle).summary | {"notes": [f"Of {gone}.", "Other."]}
    summary["checks"]["examples"].append(label)
    write_bundle(folder.parent / "start", model, json.dumps(summary), "")
    start = updated(None, folder.parent / "start", remove=[(gone, "knows", "city1")])
    trained = rows_of(folder / "train.tsv")
    for name in ("train", "valid", "test", "entities"):
        write_rows(folder / f"{name}.tsv", [row for row in rows_of(folder / f"{name}.tsv") if gone not in row])
    facts = [*rows_of(folder / "train.tsv")[5:], ("newcomer", "born_in", "city1")]
    write_rows(folder / "train.tsv", facts)
    renamed = {"person1": ("person1", "person", "Renamed", "")}
    write_rows(folder / "entities.tsv", [renamed.get(row[0], row) for row in rows_of(folder / "entities.tsv")])

    synced = updated(folder, start, sync=True)
    counts = {"facts_added": 1, "entities_added": 1, "entities_changed": 1, "entities_deleted": 1}
    assert changes(synced) == counts | {"facts_deleted": len(set(trained) - set(facts))}
    predictor = Predictor.load(synced)
    new, ids = predictor.ranker.model, predictor.vocabulary.entities.ids
    assert {(ids[h], new.relations["id"][r], ids[t]) for h, r, t in new.triples.tolist()} == set(facts)
    assert (predictor.entity("person1").label, predictor.entity("person1").text) == ("Renamed", None)
    with pytest.raises(UnknownEntityError):
        predictor.entity(gone)
    assert not len(new.removed)
    assert new.mined.links[:, ::2].max() < len(ids)
    assert np.array_equal(new.mined.lexicon.hashes, index_words(new.entities["label"], new.entities["text"])[0].hashes)
    rest = (model.entities["id"] != gone).to_numpy()
    for name, modality in model.modalities.items():
        assert np.array_equal(new.modalities[name].vectors[:-1], modality.vectors[rest])
    for name in ("summary.json", "report.html"):
        text = (synced / name).read_text()
        assert (gone in text, label in text, "Other." in text) == (False, False, True)


def test_a_deleted_fact_comes_back_with_the_data_and_a_lost_vector_goes(model, updated, folder, graph_folder):
    write_rows(folder / "train.tsv", rows_of(folder / "train.tsv")[1:])
    with np.load(folder / "image_features.npz") as given:
        bereft, rest = given["ids"][0], {name: array[1:] for name, array in given.items()}
    np.savez(folder / "image_features.npz", **rest)
    fewer = updated(folder, sync=True)
    assert changes(fewer) == {"facts_deleted": 1, "entities_changed": 1}
    assert not read_bundle(fewer).model.modalities["image"].present[model.entities["id"].index_of(str(bereft))]
    assert changes(updated(graph_folder, fewer, sync=True)) == {"facts_added": 1, "entities_changed": 1}


def test_a_file_of_facts_alone_keeps_the_descriptions(bundle, graph_folder):
    facts = [row for name in ("train", "valid", "test") for row in rows_of(graph_folder / f"{name}.tsv")]
    summary = update(bundle, facts, sync=True, dry_run=True, progress=False)
    assert (summary.changes.facts_added, summary.changes.entities_changed) == (350, 0)
    assert any("keeps those that it has" in note for note in summary.notes)


def test_held_out_facts_are_neither_learned_nor_deleted(updated, graph_folder):
    knowing = updated(rows_of(graph_folder / "valid.tsv")[:3])
    summary = update(knowing, graph_folder, sync=True, dry_run=True, progress=False)
    assert (summary.changes.facts_added, summary.changes.facts_deleted) == (0, 0)
    assert "347 facts of the validation and test files stay held out" in " ".join(summary.notes)


def test_deleting_most_of_the_graph_takes_force_and_calls_for_training(bundle, graph_folder, tmp_path, capsys):
    own, version = shutil.copytree(bundle, tmp_path / "own"), read_manifest(bundle).version
    write_rows(tmp_path / "few.tsv", [row for row in rows_of(graph_folder / "train.tsv") if row[1] == "based_in"])
    command = ["update", str(own), str(tmp_path / "few.tsv"), "--sync", "--quiet"]
    assert main(command) == 1
    assert "confirm with --force" in capsys.readouterr().err
    assert main([*command, "--dry-run"]) == 0
    assert read_manifest(own).version == version
    capsys.readouterr()
    assert main([*command, "--force"]) == 0
    assert "Training again would do better" in capsys.readouterr().out
    predictor = Predictor.load(own)
    found = predictor.predict_tail(predictor.vocabulary.entities.ids[-1], "based_in", k=100)
    assert {it.id[:4] for it in found} == {"city", "firm"}


def test_a_graph_may_lose_every_entity_that_has_an_image(model, updated, graph_folder):
    graph = read_graph(graph_folder)
    plain = set(model.entities["id"].filter(~model.modalities["image"].present))
    facts = [it for it in map(graph.ids_of, graph.train) if {it[0], it[2]} <= plain]
    found = Predictor.load(updated(facts, sync=True, force=True)).predict_tail(*facts[0][:2])
    assert np.isfinite([it.score for it in found]).all()


def test_an_empty_file_is_no_graph(updated):
    with pytest.raises(DataError, match="no facts"):
        updated([], sync=True, force=True)


def test_tables_are_merged_column_by_column(model):
    def record(name, value):
        return {"name": name, "value": value}

    table = pl.DataFrame(
        {
            "id": ["a", "b", "c"],
            "text": ["of a", "of b", None],
            "types": [["x", "y"], [], ["y"]],
            "numbers": [[record("m", 1), record("n", 1)], [], [record("n", 3)]],
        }
    )
    renumbering = Renumbering(table, {"a": "c"}, pl.Series(["c"]))
    assert renumbering.table().rows() == [("c", "of a", ["y", "x"], [record("n", 3), record("m", 1)])]
    text = replace(model.modalities["text"], vectors=np.eye(3, dtype=np.float16), present=np.ones(3, np.bool_))
    assert renumbering.modalities({"text": text})["text"].vectors.tolist() == [[1, 0, 0]]
    new = table[2:].with_columns(id=pl.lit("a"))
    assert merge_table(table, new, whole=False).row(0) == ("a", "of a", ["y"], [record("m", 1), record("n", 3)])
    assert merge_table(table, new, whole=True).row(0) == ("a", "of a", ["y"], [record("n", 3)])
