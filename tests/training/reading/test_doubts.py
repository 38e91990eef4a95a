"""Tables that pass for plain triples and mean something else, and those that only look odd."""

import polars as pl
import pytest
from graph_files import entity, facts_of, write

from mckgc.model.errors import DataError
from mckgc.training.reading import read_graph


def rows(pattern, count=40):
    return "".join(pattern.format(n=n, next=n + 1, few=n % 2, some=n % 21) + "\n" for n in range(count))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (rows("cook{n},dish{some},verb{few}"), "look like head, tail, relation"),
        (rows("verb{few},cook{n},dish{some}"), "look like relation, head, tail"),
        (rows("{n},{next},{few}"), "look like head, tail, relation"),
        (rows("Q{n},Dish {n},Q9{some}"), "40 rows would give 40 relations"),
        (rows("a{n},b{n},0.{next}", 3), "look like weights"),
        (rows("a{n},a{next},{next}", 5), "look like weights"),
        (rows("(a{n}, r, a{next})", 2), "stands in brackets"),
        ("Kopf,Art,Ziel\n" + rows("e{n},r,e{next}", 3), "may be a header"),
        ("Kopf,Art,Ziel\n" + "".join(f"{it},r,{it}x\n" for it in "abcdefghijkl"), "may be a header"),
        ("cook,relation,dish\nAda,makes,soup\n", "may be a header"),
        ("0,1,2\nAda,makes,soup\n", "may be a header"),
        ("cook,relation,target,source\nAda,makes,soup,diary\n", "may be the column 'cook' or 'source'"),
        ("Source,Target,Type\nAda,Bob,Undirected\n", "whether an edge is directed"),
        ("head,head_type,relation,tail,tail_type\n1,cook,makes,1,dish\n", "'1' has the types 'cook' and 'dish'"),
        (":START_ID(Cook),:END_ID(Dish),:TYPE\n1,1,MAKES\n", "'1' has the types 'Cook' and 'Dish'"),
        ("head,relation,tail,negated\na,r,b,perhaps\n", "line 2: 'perhaps' may mark this row as false"),
        ("source,target\na,b\n", "expected 3 columns"),
    ],
    ids=lambda value: value[:25],
)
def test_a_doubtful_file_is_refused_and_pointed_to_init(tmp_path, content, cause):
    with pytest.raises(DataError, match=f"{cause}.*mckgc init"):
        read_graph(write(tmp_path / "a.csv", content))


@pytest.mark.parametrize(
    "content",
    [
        rows("Ada,verb{n},thing{n}", 20),
        rows("{n},{few},{next}"),
        rows("cook{n},born in,19{some}"),
        rows("cook{n},verb{few},soup"),
        rows("(a{n}),r,(a{next})"),
        "Ada,type,cook\nBob,likes,Cy\nCy,likes,Di\n",
    ],
    ids=lambda value: value[:25],
)
def test_plain_triples_of_an_odd_shape_need_no_header(tmp_path, content):
    assert facts_of(read_graph(write(tmp_path / "a.csv", content))) == {
        tuple(row.split(",")) for row in content.splitlines()
    }


def test_a_header_settles_what_the_shape_leaves_in_doubt(tmp_path):
    assert len(read_graph(write(tmp_path / "a.csv", "head,relation,tail\n" + rows("a{n},r{n},0.{n}"))).relations) == 40


def test_a_frame_whose_names_say_nothing_is_judged_by_its_shape():
    frame = pl.read_csv(("item,name,land\n" + rows("Q{n},Dish {n},Q9{some}")).encode())
    with pytest.raises(DataError, match="40 relations"):
        read_graph(frame)


@pytest.mark.parametrize(
    "content",
    [
        ":START_ID(Cook),:END_ID(Dish),:TYPE\nAda,soup,makes\n",
        "subject,relation,predicate,object\nAda,RO:7,makes,soup\n",
        "subject,predicate,object,relation,negated\nAda,makes,soup,,\n",
        "subject,predicate,object,negated\nAda,makes,soup,False\nAda,makes,tea,TRUE\n",
        "subject_id,predicate_id,object_id,predicate_modifier\nAda,makes,soup,\nAda,makes,tea,Not\n",
        "subject,predicate,object,source_type\nAda,makes,soup,diary\nAda,makes,soup,letter\n",
        "source,source_type,type,target,target_type\nAda,cook,makes,soup,dish\n",
    ],
)
@pytest.mark.parametrize("ending", ["csv", "parquet", "jsonl"])
def test_an_export_s_further_columns_are_understood(tmp_path, content, ending):
    path = write(tmp_path / f"a.{ending}", content)
    if ending != "csv":
        frame = pl.read_csv(content.encode())
        (frame.write_parquet if ending == "parquet" else frame.write_ndjson)(path)
    assert facts_of(read_graph(path)) == {("Ada", "makes", "soup")}


def test_neo4j_s_labels_are_types(tmp_path):
    write(tmp_path / "triples.csv", ":START_ID,:TYPE,:END_ID\nc1,MAKES,d1\n")
    write(tmp_path / "entities.csv", "cookId:ID,:LABEL,name:string\nc1,Cook;Owner,Ada\n")
    ada = entity(read_graph(tmp_path), "c1")
    assert (ada["label"], ada["types"]) == ("Ada", ["Cook", "Owner"])
