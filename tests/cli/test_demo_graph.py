import csv
from importlib.resources import files
from pathlib import Path

import pytest

from mckgc.model.encoders import DEFAULT_IMAGE_ENCODER, DEFAULT_TEXT_ENCODER
from mckgc.training.reading import read_graph

FOLDER = Path(str(files("mckgc.cli") / "demo_graph"))


def rows(name):
    with (FOLDER / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


@pytest.fixture(scope="module")
def graph():
    return read_graph(FOLDER)


def test_the_demo_graph_is_under_three_megabytes():
    assert sum(path.stat().st_size for path in FOLDER.rglob("*") if path.is_file()) < 3_000_000


def test_the_demo_graph_reads_whole_and_without_remarks(graph):
    assert (len(graph.train), len(graph.entities)) == (len(rows("triples.tsv")), len(rows("entities.tsv")))
    assert not graph.notes


def test_every_text_and_flag_has_a_vector_from_the_default_encoder(graph):
    text, image = graph.vectors["text"], graph.vectors["image"]
    assert (text.encoder.name, image.encoder.name) == (DEFAULT_TEXT_ENCODER, DEFAULT_IMAGE_ENCODER)
    assert text.present.all()
    assert image.present.tolist() == (graph.entities["images"].list.len() > 0).to_list()


def test_no_fact_or_text_gives_a_held_out_fact_away():
    linked = {frozenset((fact["head"], fact["tail"])) for fact in rows("triples.tsv")}
    entities = {entity["id"]: entity for entity in rows("entities.tsv")}
    held_out = rows("held_out/triples.tsv")
    assert len(held_out) > 50
    for fact in held_out:
        head, tail = entities[fact["head"]], entities[fact["tail"]]
        assert frozenset((head["id"], tail["id"])) not in linked
        assert tail["label"] not in head["text"]
        assert head["label"] not in tail["text"]
