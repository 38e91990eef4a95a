"""The real text encoder, behind a real server."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from answers import refusal
from graphs import write_rows
from huggingface_hub import hf_hub_download
from servers import running_server, wait_for

from mckgc.model.bundle.files import read_bundle, write_bundle
from mckgc.model.encoders.reference import EncoderRef

QUERY = {"head": {"label": "leopard"}, "relation": "kind"}


@pytest.fixture(scope="module")
def worded(tmp_path_factory, train_quickly):
    folder = tmp_path_factory.mktemp("worded")
    write_rows(folder / "entities.tsv", [("id", "label"), ("dog", "dog"), ("pear", "pear")])
    write_rows(folder / "triples.tsv", [("dog", "kind", "animal"), ("pear", "kind", "fruit")])
    return train_quickly(folder, epochs=1)


def test_an_encoder_on_disk_is_loaded_before_any_request_asks_for_it(worded):
    with running_server(worded) as server:
        wait_for(lambda: server.logged("Encoder loaded"), 120)
        assert server.http.post("/predict/tail", json=QUERY).status_code == 200
        assert len(server.logged("Encoder loaded")) == 1


def test_a_missing_encoder_is_a_503_with_its_cause_in_the_log_until_it_is_there(worded, tmp_path, monkeypatch):
    model = read_bundle(worded).model
    text, folder = model.modalities["text"], tmp_path / "private-place"
    files = Path(hf_hub_download(text.encoder.name, "config.json", revision=text.encoder.revision)).parent
    model = replace(model, modalities={"text": replace(text, encoder=EncoderRef(name=str(folder)))})
    write_bundle(tmp_path / "bundle", model, (worded / "summary.json").read_text(), "")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with running_server(tmp_path / "bundle", deadline=1) as server:

        def batch():
            queries = [QUERY, QUERY | {"head": "dog"}]
            # While the encoder is loading, the whole batch may get a 503.
            results = server.http.post("/predict/batch", json={"queries": queries}).json().get("results", [])
            return [result.get("error", {}).get("code") for result in results]

        response = server.http.post("/predict/tail", json=QUERY)
        assert refusal(response) == (503, "encoder_unavailable")
        assert "retry-after" in response.headers
        assert folder.name not in response.text
        wait_for(lambda: folder.name in server.log_file.read_text())
        assert wait_for(batch) == ["encoder_unavailable", None]
        shutil.copytree(files, folder)
        wait_for(lambda: batch() == [None, None], 120)
