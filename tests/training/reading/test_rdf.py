import pytest
from graph_files import entity, facts_of, write

from mckgc.model.errors import DataError
from mckgc.training.reading import read_graph

PREFIXES = "@prefix : <urn:> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .\n"
TURTLE = """
:paris a :City, :Capital ; :in :france ; :population 2100000 ;
    rdfs:label "Parigi"@it, "Paris"@en ; rdfs:comment "On the Seine." .
:france rdfs:label "Frankreich"@de .
:in rdfs:label "lies in" .
:City a rdfs:Class ; rdfs:label "city" .
"""


def test_labels_descriptions_and_types_describe_and_are_not_facts(tmp_path):
    graph = read_graph(write(tmp_path / "a.ttl", "\ufeff" + PREFIXES + TURTLE))
    assert facts_of(graph) == {("urn:paris", "urn:in", "urn:france")}
    assert graph.entities.rows() == [
        ("urn:france", "Frankreich", [], None, []),
        ("urn:paris", "Paris", ["urn:Capital", "urn:City"], "On the Seine.", []),
    ]
    assert graph.relations.rows() == [("urn:in", "lies in")]
    assert "urn:population" in graph.notes[0]


def test_a_class_that_a_fact_links_keeps_its_label(tmp_path):
    graph = read_graph(write(tmp_path / "a.ttl", PREFIXES + TURTLE + ":City rdfs:subClassOf :Place ."))
    assert entity(graph, "urn:City")["label"] == "city"


def test_the_entity_file_overrides_a_label_and_adds_to_the_types(tmp_path):
    write(tmp_path / "triples.ttl", PREFIXES + TURTLE)
    write(tmp_path / "entities.tsv", "id\tlabel\ttype\nurn:paris\tLutetia\tplace\n")
    paris = entity(read_graph(tmp_path), "urn:paris")
    assert (paris["label"], paris["text"]) == ("Lutetia", "On the Seine.")
    assert paris["types"] == ["place", "urn:Capital", "urn:City"]


def test_blank_nodes_have_the_same_ids_on_every_read(tmp_path):
    path = write(tmp_path / "a.ttl", PREFIXES + ":a :r [ :r _:named ], [ :r :b ] .")
    assert facts_of(read_graph(path)) == facts_of(read_graph(path))
    assert read_graph(path).entities["id"].to_list() == ["_:[0]", "_:[1]", "_:named", "urn:a", "urn:b"]


def test_iris_come_back_as_written(tmp_path):
    graph = read_graph(write(tmp_path / "a.nt", '<http://e/A%20B> <http://e/r> <http://e/"AC/DC"> .\n'))
    assert facts_of(graph) == {("http://e/A%20B", "http://e/r", 'http://e/"AC/DC"')}


def test_a_syntax_error_names_its_line(tmp_path):
    with pytest.raises(DataError, match=r"a\.nt, line 2"):
        read_graph(write(tmp_path / "a.nt", "<urn:a> <urn:r> <urn:b> .\n<urn:a> <urn:r> .\n"))
