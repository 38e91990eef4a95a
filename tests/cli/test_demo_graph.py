import csv
from dataclasses import replace

import pytest
import torch
from demo_model import demo_bundle

from mckgc.cli.demo import GRAPH
from mckgc.model import Predictor
from mckgc.model.encoders.modality import DEFAULT_IMAGE_ENCODER, DEFAULT_TEXT_ENCODER
from mckgc.training.encoding.encode import encode_modality
from mckgc.training.reading import read_graph


def rows(name):
    with (GRAPH / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


@pytest.fixture(scope="module")
def graph():
    return read_graph(GRAPH)


def test_the_demo_graph_is_under_three_megabytes():
    assert sum(path.stat().st_size for path in GRAPH.rglob("*") if path.is_file()) < 3_000_000


def test_the_demo_graph_reads_whole_and_without_remarks(graph):
    assert (len(graph.train), len(graph.entities)) == (len(rows("triples.tsv")), len(rows("entities.tsv")))
    assert not graph.notes


def test_every_text_and_flag_has_a_vector_from_the_default_encoder(graph):
    text, image = graph.vectors["text"], graph.vectors["image"]
    assert (text.encoder.name, image.encoder.name) == (DEFAULT_TEXT_ENCODER, DEFAULT_IMAGE_ENCODER)
    assert text.present.all()
    assert image.present.tolist() == (graph.entities["images"].list.len() > 0).to_list()


def test_the_shipped_vectors_are_what_the_encoders_give_today(graph):
    # Otherwise a new entity is encoded unlike the trained ones. Rebuild with scripts/build_demo_graph.py.
    row = graph.entities["id"].index_of("portugal")
    one = replace(graph, entities=graph.entities[row], vectors={})
    for name, shipped in graph.vectors.items():
        fresh, _ = encode_modality(one, name, shipped.encoder, device=torch.device("cpu"), progress=False)
        assert fresh.vectors[0].astype(float) @ shipped.vectors[row].astype(float) > 0.995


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


@pytest.mark.parametrize("fact", [("austria", "currency", "euro"), ("andorra", "borders", "spain")])
def test_a_held_out_fact_comes_first_with_evidence_from_the_graph(fact, tmp_path_factory):
    head, relation, tail = fact
    assert fact in [tuple(row.values()) for row in rows("held_out/triples.tsv")]
    best = Predictor.load(demo_bundle(tmp_path_factory)).predict_tail(head, relation, explain=True)[0]
    assert (best.id, best.known) == (tail, False)
    cited = {(fact.head, fact.relation, fact.tail) for chain in best.evidence for fact in chain.facts}
    assert cited
    assert cited <= {tuple(row.values()) for row in rows("triples.tsv")}
