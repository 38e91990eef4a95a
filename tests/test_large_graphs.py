"""What only a large graph goes through, with the limits lowered so that a small one does."""

import mmap

import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

from mckgc.model import Predictor
from mckgc.model.bundle import files
from mckgc.model.encoders.modality import Modality
from mckgc.model.graph import strings
from mckgc.model.index import choice, lists
from mckgc.model.system import mapped_tables, scratch
from mckgc.training import discover, evaluate
from mckgc.training.embedding import validation
from mckgc.training.mining import links


@pytest.fixture
def lowered(monkeypatch, tmp_path):
    monkeypatch.setenv("MCKGC_CACHE_DIR", str(tmp_path))
    for module, name, value in [
        (scratch, "LARGEST_PRIVATE", 5_000),
        (scratch, "PIECE_ROWS", 64),
        (validation, "RIVALS_AT_ONCE", 50),
        (strings, "LONGEST_LIST", 0),
        (files, "FEWEST_MAPPED", 0),
        (mapped_tables, "FEWEST_MAPPED", 0),
    ]:
        monkeypatch.setattr(module, name, value)


def test_pieces_and_mapped_files_give_the_model_that_memory_does(graph_folder, bundle, train_quickly, request):
    plain = files.read_bundle(bundle)
    request.getfixturevalue("lowered")
    mapped = files.read_bundle(train_quickly(graph_folder))
    assert_frame_equal(mapped.model.entities, plain.model.entities)
    assert np.array_equal(mapped.model.structure, plain.model.structure)
    assert mapped.summary["evaluation"] == plain.summary["evaluation"]


def test_mapped_names_answer_as_lists_do(bundle, predictor, request):
    def asked(each):
        entity, relation = each.vocabulary.entities.ids[3], each.vocabulary.relations.ids[0]
        searches = [each.entities(text) for text in (entity, entity[1:], entity[:2] + "x" + entity[2:], "")]
        return each.predict_tail(entity, relation, explain=True), each.entity(entity), each.neighbors(entity), searches

    expected = asked(predictor)
    request.getfixturevalue("lowered")
    assert asked(Predictor.load(bundle)) == expected


def test_a_large_table_is_evaluated_through_the_approximate_index(bundle, graph_folder, monkeypatch):
    monkeypatch.setattr(choice, "LARGEST_EXACT_TABLE", 0)
    for least_recall, kind in ((1.1, "exact"), (choice.LEAST_RECALL, "approximate")):
        monkeypatch.setattr(choice, "LEAST_RECALL", least_recall)
        assert Predictor.load(bundle, device="cpu").index_kind == kind
    found, true = (evaluate(bundle, graph_folder, device="cpu", index=index) for index in ("auto", "exact"))
    assert found.mrr == pytest.approx(true.mrr, abs=0.002)


def test_similar_entities_are_found_without_comparing_all_pairs(monkeypatch):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(300, 32))[rng.integers(300, size=12_000)] + 0.5 * rng.normal(size=(12_000, 32))
    modality = Modality(vectors.astype(np.float16), rng.random(12_000) < 0.9, None)
    asked = modality, rng.random(12_000) < 0.1, 5, torch.device("cpu")
    true = set(map(tuple, links.similar_links(*asked).tolist()))
    monkeypatch.setattr(choice, "MOST_COMPARED", 0)
    monkeypatch.setattr(lists, "MOST_ROWS", 0)
    found = set(map(tuple, links.similar_links(*asked).tolist()))
    assert len(found) == len(true)
    assert len(found & true) > 0.98 * len(true)


def test_a_large_array_has_a_file_without_a_name_or_else_stays_in_memory(lowered, tmp_path, monkeypatch, caplog):
    array = scratch.scratch((100, 100), np.float32)
    assert isinstance(array.base, mmap.mmap)
    assert not array.any()
    assert not list(tmp_path.iterdir())
    (tmp_path / "file").touch()
    monkeypatch.setenv("MCKGC_CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert scratch.scratch((100, 100), np.float32).flags.owndata
    assert "stay in memory" in caplog.text


def test_each_piece_of_a_mapped_table_holds_its_own_text_alone(lowered, monkeypatch):
    table, sizes = pl.DataFrame({"images": [[f"pictures/of/entity/{row}.png"] for row in range(5_000)]}), []
    unpacked = mapped_tables.unpacked
    monkeypatch.setattr(mapped_tables, "unpacked", lambda streams: sizes.append(len(streams)) or unpacked(streams))
    assert_frame_equal(mapped_tables.mapped(table), table)
    assert sizes[0] < 100 * len(table)


def test_discover_finds_the_same_likeliest_facts_by_bounded_searches(predictor, tmp_path, monkeypatch):
    discover(predictor, tmp_path / "exact.csv", top=50, progress=False)
    monkeypatch.setattr(choice, "MOST_COMPARED", 0)
    discover(predictor, tmp_path / "bounded.csv", top=50, progress=False)
    assert_frame_equal(*(pl.read_csv(tmp_path / name) for name in ("exact.csv", "bounded.csv")))
    assert predictor.ranker.index.kind == "exact"
