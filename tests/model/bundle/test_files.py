import json
import os
import shutil
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest

from mckgc.model import Predictor
from mckgc.model.bundle import files as bundles
from mckgc.model.bundle.manifest import FORMAT_VERSION, read_manifest
from mckgc.model.errors import BundleError
from mckgc.model.evidence.features.gather import COLUMNS
from mckgc.model.scoring import reranker
from mckgc.training import update

FORMATS = Path(__file__).parent / "formats"


@pytest.fixture
def copy(bundle, tmp_path):
    return shutil.copytree(bundle, tmp_path / "copy")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_bundle_of_each_format_version_answers_as_it_did(version):
    expected = json.loads((FORMATS / f"{version}.json").read_text())
    # Until format 3, every probability assumed that an answer was missing.
    query = expected["query"] | {"assume_missing": version < 3}
    [found] = Predictor.load(FORMATS / str(version)).predict_batch([query]).results
    assert [p.id for p in found] == [p["id"] for p in expected["predictions"]]
    assert [p.probability for p in found] == pytest.approx(
        [p["probability"] for p in expected["predictions"]], abs=1e-3
    )


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("rerank", [True, False])
def test_a_bundle_of_each_format_version_doubts_complete_and_senseless_questions(version, rerank):
    predictor = Predictor.load(FORMATS / str(version))
    ids, born_in = predictor.vocabulary.entities.ids, predictor.vocabulary.relations.row("born_in")
    for head, _, tail in predictor.triples[predictor.triples[:, 1] == born_in][:20]:
        for subject in (ids[head], ids[tail]):
            [best] = predictor.predict_tail(subject, "born_in", k=1, rerank=rerank)
            assert best.probability < 0.01


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_bundle_of_each_format_version_can_be_updated(version, tmp_path):
    (tmp_path / "more.tsv").write_text("stranger\tknows\tperson3\n")
    update(FORMATS / str(version), tmp_path / "more.tsv", tmp_path / "updated", progress=False)
    assert read_manifest(tmp_path / "updated").format_version == FORMAT_VERSION
    found = Predictor.load(tmp_path / "updated").predict_tail("person3", "knows", k=3)
    assert "stranger" in [p.id for p in found]


def test_a_newer_format_is_refused_by_name(copy):
    manifest = json.loads((copy / "manifest.json").read_text())
    (copy / "manifest.json").write_text(json.dumps(manifest | {"format_version": 99}))
    with pytest.raises(BundleError, match="format 99"):
        Predictor.load(copy)


@pytest.mark.parametrize("name", ["network.safetensors", "entities.parquet", "manifest.json", "summary.json"])
@pytest.mark.parametrize("damage", [lambda path: os.truncate(path, 40), Path.unlink], ids=["truncated", "missing"])
def test_a_damaged_file_is_refused_by_name(copy, name, damage):
    damage(copy / name)
    with pytest.raises(BundleError, match=name):
        Predictor.load(copy)


def test_a_file_of_another_bundle_is_refused_by_name(copy, other_bundle):
    shutil.copy(other_bundle / "entities.safetensors", copy)
    with pytest.raises(BundleError, match=r"entities\.safetensors"):
        Predictor.load(copy)


def test_writing_what_was_read_gives_the_same_version(bundle, copy):
    model, version, _ = bundles.read_bundle(bundle)
    assert bundles.write_bundle(copy, model, "{}", "") == version
    assert [path.name for path in copy.parent.iterdir()] == ["copy"]


def test_a_full_disk_leaves_the_old_bundle_whole(copy, other_bundle):
    import resource
    import signal

    before, model = read_manifest(copy), bundles.read_bundle(other_bundle).model
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    for room in (100, 2_000, 30_000):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(BundleError, match="cannot write"):
                bundles.write_bundle(copy, model, "{}", "")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    signal.signal(signal.SIGXFSZ, handler)
    assert bundles.read_bundle(copy).version == before.version
    assert [path.name for path in copy.parent.iterdir()] == ["copy"]


@pytest.mark.parametrize(
    "part", ["structure", "network.relation", "stage.reranker.direct_weight", "stage.reranked_classifier.bias"]
)
def test_a_model_with_nan_is_an_error_and_never_a_ranking(bundle, copy, part):
    model, _, summary = bundles.read_bundle(bundle)
    attrgetter(part)(model)[0] = np.nan
    bundles.write_bundle(copy, model, json.dumps(summary), "")
    with pytest.raises(BundleError, match="not finite"):
        Predictor.load(copy)


def test_a_damaged_cache_is_computed_again(bundle, predictor, tmp_path, monkeypatch):
    monkeypatch.setenv("MCKGC_CACHE_DIR", str(tmp_path))
    Predictor.load(bundle)
    for cached in tmp_path.rglob("*.safetensors"):
        content = cached.read_bytes()
        cached.unlink()
        cached.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    again = Predictor.load(bundle)
    np.testing.assert_array_equal(again.embeddings, predictor.embeddings)
    assert again.predict_tail("person1", "knows") == predictor.predict_tail("person1", "knows")


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="mappings are listed through Linux's /proc")
@pytest.mark.parametrize("cache", ["usable", "unusable"])
def test_a_loaded_model_needs_none_of_its_bundles_files(copy, predictor, tmp_path, monkeypatch, cache):
    (tmp_path / "unusable").write_text("a file where the folder should be")
    monkeypatch.setenv("MCKGC_CACHE_DIR", str(tmp_path / cache))
    loaded = Predictor.load(copy)
    assert str(copy) not in Path("/proc/self/maps").read_text()
    # A mapped page of a truncated file is SIGBUS, as is that of a file which another machine has deleted.
    for file in copy.iterdir():
        os.truncate(file, 0)
    assert loaded.predict_tail("person1", "knows") == predictor.predict_tail("person1", "knows")


def rewrite_features(folder, change):
    model, _, summary = bundles.read_bundle(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bundles, "COLUMNS", change(bundles.COLUMNS))
        patch.setattr(reranker, "COLUMNS", bundles.COLUMNS)
        stage = model.stage._replace(reranker=model.stage.reranker.from_columns(COLUMNS), reranked_classifier=None)
        bundles.write_bundle(folder, replace(model, stage=stage), json.dumps(summary), "")


def test_features_are_matched_by_name_and_a_later_one_gets_no_weight(bundle, copy):
    rewrite_features(copy, lambda names: names[:0:-1])
    before, after = (bundles.read_bundle(each).model.stage.reranker for each in (bundle, copy))
    before.input_weight[0] = before.direct_weight[0] = before.relation_weight[:, 0] = 0
    np.testing.assert_equal(after, before)


def test_a_feature_that_this_release_lacks_is_refused_by_name(copy):
    rewrite_features(copy, lambda names: (*names, "from_the_future"))
    with pytest.raises(BundleError, match="from_the_future"):
        Predictor.load(copy)


def test_a_bundle_of_format_3_keeps_its_attributes_and_decisions():
    predictor = Predictor.load(FORMATS / "3")
    assert predictor.entity("person1").attributes == {"born": "1951-03-01"}
    assert predictor.entity("person239").id == "person238"
    decided = predictor.score([("person230", "knows", tail) for tail in ("person231", "person232")]).results
    assert [each.probability for each in decided] == [1, 0]
    assert (len(predictor.ranker.model.confirmed), len(predictor.ranker.model.distinct)) == (1, 1)
