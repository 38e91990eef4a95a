import pytest
from graph_files import attributes_of, entity, facts_of, write
from pyoxigraph import RdfFormat, parse, serialize

from mckgc.model.errors import DataError
from mckgc.training.checks import check_graph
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
    assert graph.entities.drop("attributes").rows() == [
        ("urn:france", "Frankreich", [], None, []),
        ("urn:paris", "Paris", ["urn:Capital", "urn:City"], "On the Seine.", []),
    ]
    assert graph.relations.rows() == [("urn:in", "lies in")]
    assert attributes_of(graph) == {"urn:paris": {"urn:population": 2_100_000}}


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
    assert [it.rpartition("/")[2] for it in read_graph(path).entities["id"]] == [
        "[0]",
        "[1]",
        "named",
        "urn:a",
        "urn:b",
    ]


def test_blank_nodes_belong_to_their_file_and_are_counted(tmp_path):
    write(tmp_path / "train.nt", "<urn:a> <urn:r> _:x .\n_:x <urn:r> <urn:b> .\n")
    write(tmp_path / "test.nt", "<urn:b> <urn:r> _:x .\n")
    report = check_graph(read_graph(tmp_path))
    assert (report.entities, report.blank_nodes) == (4, 2)
    assert "Blank nodes among the entities: 2." in report.render()


def test_relative_iris_resolve_alike_wherever_the_folder_lies(tmp_path):
    turtle = "@prefix : <#> . <> a :Atlas ; :maps :ely . :ely <near> <../urn> . @base <http://e/x/> . <a> <r> <../b> ."
    for folder in ("here", "there"):
        assert facts_of(read_graph(write(tmp_path / folder / "a.ttl", turtle))) == {
            ("a.ttl", "a.ttl#maps", "a.ttl#ely"),
            ("a.ttl#ely", "near", "urn"),
            ("http://e/x/a", "http://e/x/r", "http://e/b"),
        }


@pytest.mark.parametrize("iri", ["", "urn:" + "x" * 3000], ids=["empty", "long"])
def test_an_entity_that_is_only_described_needs_an_id_that_a_request_could_name(tmp_path, iri):
    described = f'<{iri}> <http://schema.org/name> "Atlas" .\n<urn:a> <urn:r> <urn:b> .\n'
    with pytest.raises(DataError, match="An id has 1 to 2,048 characters"):
        read_graph(write(tmp_path / "a.nt", described))


@pytest.mark.parametrize("ending", ["nt", "ttl", "nq", "trig", "n3", "rdf", "owl", "jsonld"])
def test_every_syntax_gives_the_same_graph(tmp_path, ending):
    syntax = RdfFormat.from_extension(ending) or RdfFormat.RDF_XML
    turtle = (PREFIXES + TURTLE).replace("<urn:>", "<http://e/>")
    graph = read_graph(write(tmp_path / f"a.{ending}", serialize(parse(turtle, RdfFormat.TURTLE), format=syntax)))
    assert facts_of(graph) == {("http://e/paris", "http://e/in", "http://e/france")}
    assert graph.entities["label"].to_list() == ["Frankreich", "Paris"]


def test_graph_toml_names_the_predicates_and_languages_of_a_folder_of_files(tmp_path):
    write(tmp_path / "dump" / "links.ttl", PREFIXES + ":rome :in :italy ; :seenBy :crawler .")
    write(tmp_path / "dump" / "names.ttl", PREFIXES + ':rome :called "Rome"@en, "Roma"@it-IT ; :about "Old." .')
    keys = (
        'label = ["urn:called", "urn:caled"]\ntext = "urn:about"\nlanguages = ["it", "en"]\nleft_out = ["urn:seenBy"]'
    )
    write(tmp_path / "graph.toml", f'[rdf]\nfiles = ["dump"]\n{keys}')
    graph = read_graph(tmp_path)
    assert graph.entities.drop("attributes").rows() == [
        ("urn:italy", None, [], None, []),
        ("urn:rome", "Roma", [], "Old.", []),
    ]
    assert "label: no statement has the predicate 'urn:caled'. The files have 'urn:about'" in graph.notes[0]


def test_iris_come_back_as_written(tmp_path):
    graph = read_graph(write(tmp_path / "a.nt", '<http://e/A%20B> <http://e/r> <http://e/"AC/DC"> .\n'))
    assert facts_of(graph) == {("http://e/A%20B", "http://e/r", 'http://e/"AC/DC"')}


def test_a_syntax_error_names_its_line(tmp_path):
    with pytest.raises(DataError, match=r"a\.nt, line 2"):
        read_graph(write(tmp_path / "a.nt", "<urn:a> <urn:r> <urn:b> .\n<urn:a> <urn:r> .\n"))
