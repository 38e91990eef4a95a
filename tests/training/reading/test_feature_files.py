import json

import numpy as np
import polars as pl
import pytest
import torch
from graph_files import write
from safetensors.numpy import save_file

from mckgc.model.encoders.reference import EncoderRef
from mckgc.model.errors import DataError
from mckgc.training.reading import read_graph

IDS = ["7", "007"]
MATRIX = np.array([[3, 4], [0, -2]], np.float32)
BY_ENTITY = [[0, -1], [0.6, 0.8], [0, 0]]
ENCODER = {"encoder": "some/model", "revision": "abc"}


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "triples.tsv", "007\tr\t7\n7\tr\tx\n").parent


def parquet(columns):
    return lambda stem: pl.DataFrame(columns).write_parquet(f"{stem}.parquet", metadata=ENCODER)


@pytest.mark.parametrize(
    "save",
    [
        lambda stem: np.savez(stem, ids=IDS, vectors=MATRIX, **ENCODER),
        lambda stem: np.savez(stem, ids=np.array(IDS, "S"), embeddings=MATRIX * 1e6, **ENCODER),
        lambda stem: save_file({"vectors": MATRIX}, f"{stem}.safetensors", {"ids": json.dumps(IDS), **ENCODER}),
        parquet({"id": IDS, "vector": MATRIX}),
        parquet({"ids": [*IDS, "x"], "vectors": [*MATRIX.tolist(), None]}),
        parquet({"f0": MATRIX[:, 0], "f1": MATRIX[:, 1], "id": IDS}),
    ],
)
def test_shuffled_vectors_join_by_id_and_an_entity_without_one_is_masked(folder, save):
    save(folder / "image_features")
    vectors = read_graph(folder).vectors
    assert list(vectors) == ["image"]
    assert vectors["image"].vectors.dtype == np.float16
    np.testing.assert_allclose(vectors["image"].vectors, BY_ENTITY, atol=1e-3)
    assert vectors["image"].present.tolist() == [True, True, False]
    assert vectors["image"].encoder == EncoderRef(name="some/model", revision="abc")


@pytest.mark.parametrize(
    "save",
    [
        lambda stem: np.save(stem, MATRIX),
        lambda stem: np.savez(stem, MATRIX),
        lambda stem: save_file({"features": MATRIX}, f"{stem}.safetensors"),
        lambda stem: torch.save(torch.nn.Parameter(torch.tensor(MATRIX)), f"{stem}.pth"),
    ],
)
def test_a_plain_matrix_follows_the_numbers_of_the_entity_map(folder, save):
    save(folder / "text_features")
    with pytest.raises(DataError, match=r"no entity2id\.txt"):
        read_graph(folder)
    write(folder / "entity2id.txt", "2\n007\t1\n7\t0\n")
    text = read_graph(folder).vectors["text"]
    np.testing.assert_allclose(text.vectors, BY_ENTITY, atol=1e-3)
    assert text.encoder is None


def test_rows_of_zeros_or_nan_are_absent_and_strangers_are_reported(folder):
    vectors = [[0, 0], [np.nan, np.nan], [1, 0], [1, 1]]
    np.savez(folder / "text_features", ids=["007", "7", "x", "stranger"], vectors=vectors)
    graph = read_graph(folder)
    assert graph.vectors["text"].present.tolist() == [False, False, True]
    assert "'stranger'" in graph.notes[0]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"ids": ["7"], "vectors": MATRIX}, "2 vectors for 1 ids"),
        ({"ids": ["7", "7"], "vectors": MATRIX}, "more than one vector for '7'"),
        ({"ids": ["a", "b"], "vectors": MATRIX}, "none of its ids"),
        ({"ids": [7.0, 8.0], "vectors": MATRIX}, "holds Float64"),
        ({"ids": np.array(IDS, object), "vectors": MATRIX}, "pickled"),
        ({"ids": IDS, "vectors": [[1, np.nan], [1, 0]]}, "vector of '7' holds NaN"),
        ({"ids": IDS, "vectors": [1, 2]}, "expected a matrix"),
        ({"ids": IDS}, "expected the arrays"),
    ],
)
def test_faulty_vectors_are_refused(folder, arrays, message):
    np.savez(folder / "text_features", **arrays)
    with pytest.raises(DataError, match=message):
        read_graph(folder)


@pytest.mark.parametrize("content", [b"", b"PK\3\4 damaged", b"hello"])
@pytest.mark.parametrize("kind", ["npz", "npy", "parquet", "safetensors", "pth"])
def test_a_damaged_vector_file_is_named(folder, kind, content):
    write(folder / f"text_features.{kind}", content)
    with pytest.raises(DataError, match="text_features"):
        read_graph(folder)


def test_a_pickled_object_is_not_loaded(folder):
    torch.save(EncoderRef(name="an object"), folder / "text_features.pth")
    with pytest.raises(DataError, match="one plain tensor"):
        read_graph(folder)
