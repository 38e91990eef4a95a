"""Folders, benchmark layouts and Python objects."""

import gzip
import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from graph_files import facts_of, write

from mckgc.model.errors import DataError
from mckgc.training.checks import check_graph
from mckgc.training.reading import read_graph

NAMES = ("head", "relation", "tail")
RING = [(f"urn:e{n}", f"urn:r{n % 3}", f"urn:e{(n + 1) % 40}") for n in range(40)]
SPLITS = {"train": RING[:30] + RING[:2], "valid": RING[28:35], "test": RING[34:]}


def write_facts(path, facts):
    kind = path.name.split(".")[1]
    row = {
        "tsv": "{}\t{}\t{}\n",
        "txt": "{} {} {}\n",
        "csv": '"{}",{},{}\r\n',
        "nt": "<{}> <{}> <{}> .\n",
        "ttl": "<{}>\n  <{}> <{}> .\n",
    }
    if kind == "parquet":
        pl.DataFrame(facts, NAMES, orient="row").write_parquet(path)
    elif kind == "jsonl":
        write(path, "".join(json.dumps(dict(zip(NAMES, fact, strict=True))) + "\n" for fact in facts))
    else:
        write(path, "".join(row[kind].format(*fact) for fact in facts))
    if path.suffix == ".gz":
        write(path, gzip.compress(path.read_bytes()))


def write_openke(folder):
    entities = [f"urn:e{n}" for n in reversed(range(40))]
    relations = ["urn:r2", "urn:r0", "urn:r1"]
    for name, ids in (("entity", entities), ("relation", relations)):
        write(folder / f"{name}2id.txt", f"{len(ids)}\n" + "".join(f"{it}\t{n}\n" for n, it in enumerate(ids)))
    for split, facts in SPLITS.items():
        rows = [f"{entities.index(h)} {entities.index(t)} {relations.index(r)}\n" for h, r, t in facts]
        write(folder / f"{split}2id.txt", f"{len(rows)}\n" + "".join(rows))
    return folder


@pytest.fixture
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    for split, facts in SPLITS.items():
        write_facts(folder / f"{split}.tsv", facts)
    return read_graph(folder)


@pytest.mark.parametrize("gzipped", ["", ".gz"])
@pytest.mark.parametrize("kind", ["tsv", "txt", "csv", "jsonl", "parquet", "nt", "ttl"])
def test_every_format_gives_the_same_facts_and_the_same_check(tmp_path, reference, kind, gzipped):
    for split, facts in SPLITS.items():
        write_facts(tmp_path / f"{split}.{kind}{gzipped}", facts[::-1])
    graph = read_graph(tmp_path)
    assert {split: facts_of(graph, split) for split in SPLITS} == {k: set(v) for k, v in SPLITS.items()}
    assert np.array_equal(graph.train, reference.train)
    assert check_graph(graph) == check_graph(reference)


def test_the_openke_layout_gives_the_same_facts_and_the_same_check(tmp_path, reference):
    graph = read_graph(write_openke(tmp_path))
    assert facts_of(graph, "test") == set(SPLITS["test"])
    assert check_graph(graph) == check_graph(reference)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("train2id.txt", "3\n0 1 0\n", "promises 3 rows, but 1 follow"),
        ("train2id.txt", "1\n0 1 9\n", "line 2: the relation 9 is not in relation2id.txt"),
        ("train2id.txt", "1\n0 1\n", "line 2: expected the numbers"),
        ("entity2id.txt", "2\na\t0\nb\t0\n", "line 3: the number 0 was already given"),
        ("entity2id.txt", "2\na\t0\na\t1\n", "line 3: the id 'a' was already given"),
        ("entity2id.txt", "", "is not in entity2id.txt"),
    ],
)
def test_a_faulty_openke_file_is_refused(tmp_path, name, content, message):
    write(write_openke(tmp_path) / name, content)
    with pytest.raises(DataError, match=message):
        read_graph(tmp_path)


def test_a_numbered_file_is_never_read_without_its_maps(tmp_path):
    with pytest.raises(DataError, match="Give its folder"):
        read_graph(write_openke(tmp_path) / "train2id.txt")
    (tmp_path / "relation2id.txt").unlink()
    with pytest.raises(DataError, match=r"relation2id\.txt"):
        read_graph(tmp_path)


def test_negatives_are_not_a_split_and_are_reported_as_unused(tmp_path):
    for name in ("train", "valid_negatives", "test_negatives"):
        write(tmp_path / f"{name}.tsv", f"{name}\tr\tb\n")
    graph = read_graph(tmp_path)
    assert graph.entities["id"].to_list() == ["b", "train"]
    assert graph.has_splits
    assert graph.valid.shape == graph.test.shape == (0, 3)
    assert "valid_negatives.tsv" in graph.notes[0]


def test_a_benchmark_may_call_its_split_dev_and_list_its_entities(tmp_path):
    write(tmp_path / "train.tsv", "a\tr\tb\n")
    write(tmp_path / "dev.tsv", "b\tr\tc\n")
    write(tmp_path / "entities.txt", "a\nb\nc\n")
    assert facts_of(read_graph(tmp_path), "valid") == {("b", "r", "c")}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["train.tsv", "train.csv"], "has both"),
        (["triples.tsv", "test.tsv"], "has both"),
        (["test.tsv"], "no triples.tsv or train.tsv"),
        (["edges.tsv"], "It holds 'edges.tsv'"),
    ],
)
def test_a_folder_with_no_one_source_of_facts_is_refused(tmp_path, names, message):
    for name in names:
        write(tmp_path / name, "a\tr\tb\n")
    with pytest.raises(DataError, match=message):
        read_graph(tmp_path)


def test_a_missing_path_is_named(tmp_path):
    with pytest.raises(DataError, match="absent does not exist"):
        read_graph(tmp_path / "absent")


def test_a_folder_of_entities_alone_is_read_only_on_request(tmp_path):
    with pytest.raises(DataError):
        read_graph(tmp_path, allow_no_facts=True)
    write(tmp_path / "entities.tsv", "id\tlabel\na\tAda\n")
    with pytest.raises(DataError):
        read_graph(tmp_path)
    graph = read_graph(tmp_path, allow_no_facts=True)
    assert graph.train.shape == (0, 3)
    assert check_graph(graph).entities == 1


def test_a_triple_file_given_alone_points_out_the_entity_file_beside_it(tmp_path):
    write(tmp_path / "entities.tsv", "id\tlabel\na\tAda\n")
    assert "Give the folder" in read_graph(write(tmp_path / "triples.tsv", "a\tr\tb\n")).notes[0]


@pytest.mark.parametrize(
    "source",
    [
        [("7", "r", "x")],
        iter([[7, "r", "x"]]),
        np.array([["7", "r", "x"]]),
        pl.DataFrame({"Tail": ["x"], "Head": [7], "Relation": ["r"]}),
        pl.DataFrame({"a": ["7"], "b": ["r"], "c": ["x"]}),
    ],
)
def test_python_objects_are_read(source):
    assert facts_of(read_graph(source)) == {("7", "r", "x")}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([("a", "r", "b"), ("a", "r")], "row 2: expected"),
        (["abc"], "row 1: expected"),
        ([("a", "r", 7.0)], "a string or a whole number"),
        ([("a", "r", None)], "row 1: the tail is empty"),
        ([], "no facts"),
        (7, "Expected a path"),
        (pl.DataFrame({"head": [7.0], "relation": ["r"], "tail": ["x"]}), "holds Float64"),
        (pl.DataFrame({"head": ["a"], "tail": ["b"], "verb": ["r"]}), "expected the columns"),
    ],
)
def test_faulty_python_objects_are_refused(source, message):
    with pytest.raises(DataError, match=message):
        read_graph(source)


def test_a_pandas_frame_is_read_and_its_missing_values_are_refused():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"object": ["x", None], "subject": [7, 8], "predicate": "r"})
    assert facts_of(read_graph(frame[:1])) == {("7", "r", "x")}
    with pytest.raises(DataError, match="row 2: the tail is empty"):
        read_graph(frame)


def test_a_pandas_frame_s_negated_rows_are_left_out():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"head": "a", "relation": "r", "tail": list("xyz"), "negated": [True, False, None]})
    assert facts_of(read_graph(frame)) == {("a", "r", "y"), ("a", "r", "z")}


def test_a_folder_of_parquet_parts_is_one_file(tmp_path):
    write(tmp_path / "triples.parquet" / "_SUCCESS", "")
    for at, facts in enumerate((RING[:25], RING[25:])):
        write_facts(tmp_path / "triples.parquet" / f"part-{at}.parquet", facts)
    assert facts_of(read_graph(tmp_path)) == facts_of(read_graph(tmp_path / "triples.parquet")) == set(RING)


def test_reading_and_checking_do_not_import_torch():
    code = "import sys, mckgc.training.checks, mckgc.training.reading; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
