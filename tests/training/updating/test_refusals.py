"""What an update must not lose or mix."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from graphs import write_rows

from mckgc.model.bundle.files import read_bundle, write_bundle
from mckgc.model.bundle.manifest import read_manifest
from mckgc.model.encoders.reference import EncoderRef
from mckgc.model.errors import BundleError, DataError
from mckgc.training import update


def fact_after(action):
    """An update reads its facts after it has read the bundle, so `action` happens in the midst of it."""
    action()
    yield "first", "knows", "person1"


def test_a_second_update_of_one_bundle_is_refused_while_the_first_runs(bundle, tmp_path):
    shared = shutil.copytree(bundle, tmp_path / "bundle")
    write_rows(tmp_path / "second.tsv", [("second", "knows", "person1")])

    def second_update():
        command = [sys.executable, "-m", "mckgc.cli", "update", shared, tmp_path / "second.tsv", "--out", shared]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 1
        assert "another run is writing it" in result.stderr

    update(shared, fact_after(second_update), shared, progress=False)
    update(shared, tmp_path / "second.tsv", shared, progress=False)
    assert {"first", "second"} <= set(read_bundle(shared).model.entities["id"])


def test_a_bundle_that_is_replaced_behind_the_lock_is_not_overwritten(bundle, other_bundle, tmp_path):
    shared = shutil.copytree(bundle, tmp_path / "bundle")
    facts = fact_after(lambda: shutil.copytree(other_bundle, shared, dirs_exist_ok=True))
    with pytest.raises(BundleError, match="replaced during this update"):
        update(shared, facts, shared, progress=False)
    assert read_manifest(shared) == read_manifest(other_bundle)


@pytest.fixture
def update_with(bundle, tmp_path):
    """Updates a model whose text features name their encoder, with vectors that declare what is given."""
    model = read_bundle(bundle).model
    text = replace(model.modalities["text"], encoder=EncoderRef(name="acme/one", revision="1"))
    model = replace(model, modalities=model.modalities | {"text": text})
    write_bundle(tmp_path / "bundle", model, (bundle / "summary.json").read_text(), "")
    (more := tmp_path / "more").mkdir()
    write_rows(more / "triples.tsv", [("new", "knows", "person1")])

    def run(**declared):
        np.savez(more / "text_features.npz", ids=["new"], vectors=np.ones((1, 12)), **declared)
        return update(tmp_path / "bundle", more, tmp_path / "updated", progress=False)

    return run


@pytest.mark.parametrize(
    "declared",
    [
        {"encoder": "acme/two"},
        {"encoder": "acme/one", "revision": "2"},
        {"encoder": "acme/one", "prompt": "query: "},
        {"encoder": "acme/one", "pooling": "declared"},
    ],
)
def test_vectors_of_another_encoder_are_refused(update_with, tmp_path, declared):
    with pytest.raises(DataError, match="the model's by 'acme/one' at revision 1"):
        update_with(**declared)
    assert not (tmp_path / "updated").exists()


@pytest.mark.parametrize("declared", [{"encoder": "acme/one"}, {"encoder": "acme/one", "revision": "1"}, {}])
def test_vectors_of_the_same_encoder_are_taken_and_undeclared_ones_are_noted(update_with, declared):
    notes = update_with(**declared).notes
    assert any("name their encoder" in note for note in notes) == (not declared)
