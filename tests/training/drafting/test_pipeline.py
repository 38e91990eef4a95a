"""What a draft gives with no edit, against the same graph worked out with plain Python."""

import sqlite3
from contextlib import closing

import pytest
from graph_files import as_csv, attributes_of, entity, facts_of, write

from mckgc.cli.main import main
from mckgc.model import Predictor
from mckgc.model.errors import DataError
from mckgc.training import evaluate, init, update
from mckgc.training.drafting.languages import MULTILINGUAL_ENCODER
from mckgc.training.reading import read_graph

PEOPLE = [f"{first} {last}" for first in ("Ada", "Bo", "Cy", "Di") for last in ("Fay", "Ng", "Roe")]
TOWNS = ["Austin, TX", "Dallas, TX", "Reno, NV"]
HEADER = ["film_id", "title", "director", "cast", "town", "year", "released", "budget", "poster", "plot"]
FILMS = [
    [
        *(n, f"Film {n}", PEOPLE[n % 5], ", ".join(PEOPLE[n % 9 :][: 1 + n % 3]), TOWNS[n % 3] if n % 7 else "N/A"),
        *(
            1990 + n % 3,
            f"March {1 + n % 2}, 2001",
            f"${1 + n % 4},000",
            f"https://example.org/{n % 2}.jpg",
            f"Of the {n}.",
        ),
    ]
    for n in range(40)
]


def drafted(folder, files):
    for name, content in files.items():
        write(folder / name, content)
    init(folder)
    return read_graph(folder)


@pytest.mark.parametrize(
    "content",
    [
        as_csv([HEADER, *FILMS]),
        "\ufeff"
        + as_csv(
            [["All films"], [], HEADER, *FILMS, ["Total", *[""] * 6, 9, "", ""]], delimiter=";", lineterminator="\r\n"
        ),
    ],
    ids=["plain", "spreadsheet"],
)
def test_a_wide_table_links_its_names_and_never_its_numbers_or_dates(tmp_path, content):
    graph = drafted(tmp_path, {"films.csv": content})
    facts = {(f"film:{row[0]}", "director", f"cast:{row[2]}") for row in FILMS}
    facts |= {(f"film:{row[0]}", "cast", f"cast:{it}") for row in FILMS for it in row[3].split(", ")}
    facts |= {(f"film:{row[0]}", "town", f"town:{row[4]}") for row in FILMS if row[4] != "N/A"}
    assert facts_of(graph) == facts
    assert len(graph.entities) == len({end for head, _, tail in facts for end in (head, tail)})
    assert (entity(graph, "film:3")["label"], entity(graph, "film:3")["text"]) == ("Film 3", "Of the 3.")
    assert attributes_of(graph) == {
        f"film:{n}": {"year": 1990 + n % 3, "released": f"2001-03-0{1 + n % 2}", "budget": 1000 + n % 4 * 1000}
        for n in range(40)
    }
    assert graph.text_encoder is None


def test_tables_are_joined_by_the_names_and_values_of_their_keys(tmp_path):
    files = {
        "cooks.csv": "id,first_name,last_name,manager_id\n1,Ada,Fay,\n2,Bo,Ng,1.0\n",
        "dishes.csv": "dishId,name\n1,Soup\n2,Tea\n",
        "codes.csv": "dishId,barcodeId\n1,55\n2,56\n",
        "serves.csv": "cook_id,dishId,portions\n1,2,30\n2,2,10\n2,1,10\n",
        "reviews.csv": "review_id,title,dish\n1,Too hot,Soup\n",
    }
    graph = drafted(tmp_path, files)
    assert {fact for fact in facts_of(graph) if fact[1] != "barcode"} == {
        ("cook:2", "manager", "cook:1"),
        ("review:1", "dish", "dish:1"),
        *((f"cook:{cook}", "serves", f"dish:{dish}") for cook, dish in ("12", "22", "21")),
    }
    assert entity(graph, "cook:2")["label"] == "Bo Ng"


def test_a_database_s_draft_follows_its_declared_keys(tmp_path):
    with closing(sqlite3.connect(tmp_path / "fleet.sqlite")) as database:
        database.executescript("""
            CREATE TABLE land (n INTEGER PRIMARY KEY, iso UNIQUE, name);
            CREATE TABLE berth (quay, slot, PRIMARY KEY (quay, slot));
            CREATE TABLE "group" (n INTEGER PRIMARY KEY, name, flag REFERENCES LAND (iso), q, s,
                                  FOREIGN KEY (q, s) REFERENCES berth);
            CREATE TABLE tows (a REFERENCES "group", b REFERENCES "group", since);
            INSERT INTO land VALUES (1, 'NA', 'Namibia'), (2, 'FR', 'France');
            INSERT INTO berth VALUES (1, 1), (1, 2);
            INSERT INTO "group" VALUES (1, 'Gull', 'NA', 1, 2), (2, 'Tern', 'FR', NULL, NULL);
            INSERT INTO tows VALUES (2, 1, '2020-01-01');
        """)
    assert facts_of(drafted(tmp_path, {})) == {
        ("group:1", "flag", "land:1"),
        ("group:2", "flag", "land:2"),
        ("group:1", "berth", "berth:1|2"),
        ("group:2", "tows", "group:1"),
    }


EXPORTS = {
    "neo4j-admin": (
        {
            "cooks_header.csv": "id:ID(Cook),name,:LABEL\n",
            "cooks-part1.csv": "1,Ada,Person;Owner\n",
            "dishes.csv": ":ID(Dish),name\n1,Soup\n",
            "rels.csv": ":START_ID(Cook),since:int,:END_ID(Dish),:TYPE\n1,2001,1,MAKES\n",
        },
        [("Cook:1", "Ada", ["Cook", "Person", "Owner"]), ("Dish:1", "Soup", ["Dish"])],
        ["Cook:1 MAKES Dish:1"],
    ),
    "KGX": (
        {
            "nodes.tsv": "id\tcategory\tname\tprovided_by\nC:1\tDrug|Thing\tAlbex\tlab\nD:1\tIll\tGout\tlab\n",
            "edges.tsv": "id\tsubject\tpredicate\tobject\trelation\tnegated\n"
            "e1\tC:1\ttreats\tD:1\tRO:1\t\ne2\tC:1\tcauses\tD:1\tRO:2\tTrue\n",
        },
        [("C:1", "Albex", ["Drug", "Thing"]), ("D:1", "Gout", ["Ill"])],
        ["C:1 treats D:1"],
    ),
    "Gephi": (
        {
            "nodes.csv": "Id,Label\n0,Ada\n1,Bo\n",
            "edges.csv": "Source,Target,Type,Id,Label,Weight\n0,1,Directed,0,,2\n",
        },
        [("0", "Ada", []), ("1", "Bo", [])],
        ["0 linked_to 1"],
    ),
    "Hetionet": (
        {
            "n.tsv": "id\tname\tkind\nG::1\tA1\tGene\nG::2\tB2\tGene\n",
            "e.sif": "source\tmetaedge\ttarget\nG::1\tGiG\tG::2\n",
        },
        [("G::1", "A1", ["Gene"]), ("G::2", "B2", ["Gene"])],
        ["G::1 GiG G::2"],
    ),
    "PrimeKG": (
        {"kg.csv": "relation,x_index,x_id,x_type,x_name,y_index,y_id,y_type,y_name\nmarks,0,7,gene,A1,1,7,ill,Gout\n"},
        [("gene:7", "A1", ["gene"]), ("ill:7", "Gout", ["ill"])],
        ["gene:7 marks ill:7"],
    ),
    "SIF": ({"net.sif": "a pp b c\nb pd c\n"}, None, ["a pp b", "a pp c", "b pd c"]),
    "provenance": ({"a.csv": "cook,relation,target,source\nAda,makes,tea,diary\n"}, None, ["Ada makes tea"]),
    "verdicts": ({"a.csv": "head,relation,tail,label\na,r,b,1\na,r,c,-1\n"}, None, ["a r b"]),
    "a label in words": ({"a.csv": "head,tail,relation,label\na,b,P1,near\n"}, None, ["a P1 b"]),
    "weights": ({"knows.txt": "% sym\na b 0.5\nb c 2\n"}, None, ["a knows b", "b knows c"]),
    "dates": ({"a.txt": "Ada\tvisits\tBo\t2020-03-04\n"}, None, ["Ada visits Bo"]),
    "relation last": ({"a.tsv": "a\tb\tr\nb\tc\tr\nc\td\tr\n"}, None, ["a r b", "b r c", "c r d"]),
    "pandas": ({"a.tsv": "0\t1\t2\na\tr\tb\n"}, None, ["a r b"]),
    "ConceptNet": (
        {"a.csv": '/a/[/r/IsA/,/c/x/,/c/y/]\t/r/IsA\t/c/x\t/c/y\t{"a": 1, "b": 2}\n'},
        None,
        ["/c/x /r/IsA /c/y"],
    ),
    "N-Triples as text": ({"a.txt": "<a> <r> <b> .\n"}, None, ["a r b"]),
    "a joined export": (
        {"export.csv": "film_id,title,star\n1,Up,Ada\n1,Up,Bo\n2,Her,Bo\n"},
        None,
        ["film:1 star star:Ada", "film:1 star star:Bo", "film:2 star star:Bo"],
    ),
    "SPARQL results": (
        {"towns.csv": "item,itemLabel,land\nurn:1,Ely,urn:9\nurn:2,Rye,urn:9\n"},
        [("urn:1", "Ely", ["town"]), ("urn:2", "Rye", ["town"]), ("urn:9", None, [])],
        ["urn:1 land urn:9", "urn:2 land urn:9"],
    ),
    "RDF": (
        {"a.ttl": '<urn:a> <urn:variantName> "X" ; <urn:preferredName> "Ada" ; <urn:r> <urn:b> .'},
        [("urn:a", "Ada", []), ("urn:b", None, [])],
        ["urn:a urn:r urn:b"],
    ),
}


@pytest.mark.parametrize("layout", EXPORTS)
def test_a_published_layout_needs_no_edit(tmp_path, layout):
    files, entities, facts = EXPORTS[layout]
    graph = drafted(tmp_path, files)
    assert facts_of(graph) == {tuple(fact.split()) for fact in facts}
    assert entities is None or graph.entities.select("id", "label", "types").rows() == entities


def test_a_draft_of_a_plain_folder_gives_the_graph_that_the_folder_did(tmp_path):
    write(tmp_path / "train.tsv", '"a"\tr\tb\nb\tr\tnan\n')
    write(tmp_path / "dev.tsv", 'nan\tr\t"a"\n')
    write(tmp_path / "entities.tsv", "id\tlabel\ttype\ttext\nb\tBo\tx|y\tTall.\n")
    write(tmp_path / "relations.tsv", "id\tlabel\nr\tknows\n")
    plain, graph = read_graph(tmp_path), drafted(tmp_path, {})
    assert graph.entities.equals(plain.entities)
    assert graph.relations.equals(plain.relations)
    assert [facts_of(graph, it) for it in ("train", "valid")] == [facts_of(plain, it) for it in ("train", "valid")]


def test_names_that_toml_would_obey_stay_text(tmp_path):
    header = ["id", 'la"nd\n[[table]]\\', "name"]
    graph = drafted(tmp_path, {"a.csv": as_csv([header, [1, "FR", "Ely"]]), "b\nx = 1.csv": ""})
    assert len(graph.train) == 1


@pytest.mark.parametrize("text", ["Суп из свёклы", "甜菜汤", "Eine Suppe mit Rüben und Dill"])
def test_text_in_another_language_gets_a_multilingual_encoder(tmp_path, text):
    graph = drafted(tmp_path, {"a.csv": f"id,name,land\n1,{text},x\n"})
    assert graph.text_encoder == MULTILINGUAL_ENCODER


def test_an_edited_file_is_replaced_only_by_force(tmp_path):
    data, path = write(tmp_path / "a.csv", "source,target\na,b\n"), write(tmp_path / "graph.toml", "# Mine")
    with pytest.raises(DataError, match="--force"):
        init(data)
    assert path.read_text() == "# Mine"
    assert init(data, force=True).preview.triples == 1


def test_a_folder_with_nothing_to_read_says_why_and_gets_no_file(tmp_path):
    write(tmp_path / "a.csv", "id,name\n1,Crème\n".encode("cp1252"))
    with pytest.raises(DataError, match="Save it as UTF-8"):
        init(tmp_path)
    assert not (tmp_path / "graph.toml").exists()


def test_a_file_that_cannot_be_read_is_named_by_init_and_by_every_check(tmp_path):
    write(tmp_path / "edges.csv", "source,target\n1,2\n")
    write(tmp_path / "nodes.csv", "id,name\n1,Crème\n".encode("cp1252"))
    assert "nodes.csv is not UTF-8" in init(tmp_path).passed_over[0]
    assert "does not name these files: 'nodes.csv'" in read_graph(tmp_path).notes[0]


def test_a_table_goes_from_init_through_training_to_an_update(tmp_path, train_quickly, capsys):
    folder = write(tmp_path / "data" / "films.csv", as_csv([HEADER, *FILMS])).parent
    assert main(["init", str(folder)]) == 0
    assert "film -> town" in capsys.readouterr().out
    mapping = folder / "graph.toml"
    mapping.write_text('text_encoder = "an/encoder"\n' + mapping.read_text())
    bundle = train_quickly(folder, epochs=1, rerank=False, modalities=[])
    assert '"text_encoder": "an/encoder"' in (bundle / "summary.json").read_text()

    write(folder / "films.csv", as_csv([HEADER, [0, *FILMS[1][1:]]]))
    assert evaluate(bundle, folder, rerank=False).mrr > 0
    write(folder / "films.csv", as_csv([HEADER, [99, "Sequel", *FILMS[1][2:]]]))
    update(bundle, folder, tmp_path / "updated", progress=False, epochs=1)
    answer = Predictor.load(tmp_path / "updated").predict_tail("film:99", "town", types=["town"], exclude_known=False)
    assert {it.label for it in answer.predictions} == set(TOWNS)
