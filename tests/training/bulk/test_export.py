import numpy as np
import polars as pl
import pytest

from mckgc.training.bulk import export


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.parquet"])
def test_every_entity_gets_its_exact_embedding(predictor, tmp_path, monkeypatch, name):
    monkeypatch.setattr(export, "ROWS_AT_ONCE", 64)
    out = tmp_path / name
    export.export_embeddings(predictor, out, progress=False)

    table = {".jsonl": pl.read_ndjson, ".csv": pl.read_csv, ".parquet": pl.read_parquet}[out.suffix](out)
    vectors = table.drop("id", "label").rows() if out.suffix == ".csv" else table["embedding"].to_list()
    assert table["id"].to_list() == predictor.vocabulary.entities.ids
    assert table["label"].to_list() == predictor.vocabulary.entities.labels
    assert np.array_equal(np.array(vectors, np.float32), predictor.embeddings)
