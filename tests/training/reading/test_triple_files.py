"""Triple files as people save and type them."""

import csv
import gzip
import json
import re

import numpy as np
import polars as pl
import pytest
from graph_files import facts_of, write
from hypothesis import given, settings
from hypothesis import strategies as st

from mckgc.model.errors import DataError
from mckgc.training.reading import delimited, read_graph

AWKWARD_IDS = ["nan", "NA", "null", "007", "7", "7.0", "1e3"]
CLEAN = {("Ada", "knows", "Bob"), ("Bob", "lives in", "São Paulo")}
ROWS = "Ada\tknows\tBob\nBob\tlives in\tSão Paulo\n"
COMMAS = ROWS.replace("\t", ",")
HEADER = "head\trelation\ttail\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", ROWS),
        ("a.tsv", ROWS.rstrip()),
        ("a.tsv", ROWS.replace("\n", "\r\n")),
        ("a.tsv", ROWS.replace("\n", "\r")),
        ("a.tsv", "\ufeff" + HEADER + ROWS),
        ("a.tsv", "\n\n" + ROWS + "\t\t\n  \n"),
        ("a.tsv", ROWS.replace("\n", "\t\t\n")),
        ("a.tsv", " Subject \tPREDICATE\tobject\n" + ROWS),
        ("a.tsv", "source\trelation\ttarget\n" + ROWS),
        ("a.tsv", "h\tr\tt\n" + ROWS),
        ("a.tsv", "# head_id\trelation_id\ttail_id\n" + ROWS),
        ("a.tsv", "tail\thead\trelation\nBob\tAda\tknows\nSão Paulo\tBob\tlives in\n"),
        ("a.tsv", HEADER + "Ada\tknows\tBob\n\ufeff" + HEADER + "Bob\tlives in\tSão Paulo\n"),
        ("a.tsv", "My graph\t\t\n\n" + HEADER + ROWS),
        ("a.tsv", "```tsv\n" + HEADER + ROWS + "```\n"),
        ("a.tsv", re.sub(r"[^\t\n]+", r'"\g<0>"', HEADER + ROWS)),
        ("a.tsv", COMMAS),
        ("A.TSV.GZ", gzip.compress(ROWS.encode(), mtime=0)),
        ("a.csv", COMMAS),
        ("a.csv", ROWS),
        ("a.csv", COMMAS.replace(",", ", ")),
        ("a.csv", "sep=;\nhead;relation;tail\n" + COMMAS.replace(",", ";")),
        ("a.csv", ",head,relation,tail\n0,Ada,knows,Bob\n1,Bob,lives in,São Paulo\n"),
        ("a.csv", "source,subject,predicate,object\nweb,Ada,knows,Bob\nweb,Bob,lives in,São Paulo\n"),
        ("a.csv", "e1,e2,rel\nAda,Bob,knows\nBob,São Paulo,lives in\n"),
        ("a.csv", "head|relation|tail\n:--|---|--:\n" + ROWS.replace("\t", "|")),
        ("a.txt", ROWS),
        ("a.jsonl", '["Ada", "knows", "Bob"]\n\n{"t": "São Paulo", "r": "lives in", "h": "Bob"}'),
    ],
)
def test_a_file_saved_another_way_gives_the_same_facts(tmp_path, name, content):
    assert facts_of(read_graph(write(tmp_path / name, content))) == CLEAN


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", ROWS + "\nAda\tknows\n", "line 4: expected 3 columns, but found 2"),
        ("a.tsv", "Ada\tknows\n" + ROWS, "line 1: expected 3 columns, but found 2"),
        ("a.tsv", HEADER + ROWS + "a\tb\tc\td\n", "line 4: expected 3 columns, but found 4"),
        ("a.csv", 'a,b,"two\nlines"\n' + COMMAS + "a,b,c,d\n", "line 5: expected 3 columns, but found 4"),
        ("a.csv", COMMAS + 'a,b,"open\nc,d,e\n', "line 3: a quoted cell is not closed"),
        ("a.csv", "head,,relation,tail\na,x,b,c\n", "line 2: expected 3 columns"),
        ("a.tsv", ROWS + "a\t\tc\n", "line 3: the relation is empty"),
        ("a.tsv", ROWS + "Ada \tknows\tBob\n", "line 3: the head 'Ada ' starts or ends with white space"),
        ("a.csv", COMMAS + "a, b,c\n", "line 3: the relation ' b' starts or ends with white space"),
        ("a.tsv", ROWS + "a\tb\t" + "c" * 3000, "line 3: the tail is longer than 2,048"),
        ("a.tsv", "head\tverb\ttail\n" + ROWS, "may be a header or a fact"),
        ("a.tsv", '"a"\t"b"\t"c"\n', "every cell is in quotes"),
        ("a.tsv", "head\trelation\ttail\tlabel\na\tb\tc\t0\n", "'label' may mark some rows as false"),
        ("a.csv", "source,target,type,label\na,b,Directed,knows\n", "could be any of the columns"),
        ("a.tsv", ROWS.encode("cp1252"), "Save it as UTF-8"),
        ("a.tsv", ROWS.encode("utf-16"), "Save it as UTF-8"),
        ("a.csv", COMMAS * 100 + "a\0,b,c\n", "line 201: found a NUL"),
        ("a.tsv.gz", gzip.compress(ROWS.encode(), mtime=0)[:-12], "cannot be read"),
        ("a.tsv.gz", ROWS, "cannot be read"),
        ("a.parquet", ROWS, "cannot be read"),
        ("a.tsv", "", "no facts"),
        ("a.tsv", HEADER, "no facts"),
        ("a.xlsx", "", "a triple file ends in"),
        ("a.jsonl", '["a", "b", "c"]\n{"head": "a",\n', "line 2: expected one JSON object a line"),
        ("a.jsonl", '{"head": "a", "relation": "b"}', "line 1: expected the keys"),
        ("a.jsonl", '{"head": "a", "relation": "b", "tail": null}', "line 1: the tail is empty"),
        ("a.jsonl", '{"head": "a", "relation": "b", "tail": ["c"]}', "line 1: the tail should be a string"),
        ("a.jsonl", '["a", "b", "\\ud800"]', "cannot be read"),
    ],
)
def test_a_faulty_file_is_refused_with_its_name_and_the_cause(tmp_path, name, content, message):
    with pytest.raises(DataError, match=re.escape(message)) as caught:
        read_graph(write(tmp_path / name, content))
    assert name in str(caught.value)


@pytest.mark.parametrize(
    ("name", "row"), [("a.tsv", "{}\tr\tx\n"), ("a.csv", "{},r,x\n"), ("a.jsonl", '["{}", "r", "x"]\n')]
)
def test_ids_that_look_like_numbers_or_nulls_stay_distinct_strings(tmp_path, name, row):
    graph = read_graph(write(tmp_path / name, "".join(row.format(it) for it in AWKWARD_IDS)))
    assert graph.entities["id"].to_list() == sorted([*AWKWARD_IDS, "x"])


def test_json_numbers_keep_their_spelling(tmp_path):
    assert facts_of(read_graph(write(tmp_path / "a.jsonl", "[7, 7.0, 1e3]"))) == {("7", "7.0", "1e3")}


def test_quotes_in_a_tsv_are_characters(tmp_path):
    graph = read_graph(write(tmp_path / "a.tsv", '"Heroes"\tby\tBowie\nHeroes\ton\t"NBC\n12"\tby\tBowie\n'))
    assert facts_of(graph) == {('"Heroes"', "by", "Bowie"), ("Heroes", "on", '"NBC'), ('12"', "by", "Bowie")}


def test_quoting_in_a_csv_is_honoured(tmp_path):
    graph = read_graph(write(tmp_path / "a.csv", '"""Heroes""",by,"Bowie, David"\n"Heroes",on,NBC\n'))
    assert facts_of(graph) == {('"Heroes"', "by", "Bowie, David"), ("Heroes", "on", "NBC")}


def test_commas_in_a_tsv_never_separate_columns(tmp_path):
    with pytest.raises(DataError, match="line 1: expected 3 columns"):
        read_graph(write(tmp_path / "a.tsv", "a,b,c\nd,e,f\ng\th\ti\n"))


def test_a_txt_file_may_be_separated_by_spaces(tmp_path):
    assert facts_of(read_graph(write(tmp_path / "a.txt", "a r b\nb  r c\n"))) == {("a", "r", "b"), ("b", "r", "c")}


def test_a_first_row_like_a_header_is_a_fact_when_other_rows_use_its_ids(tmp_path):
    assert len(read_graph(write(tmp_path / "a.tsv", "h\tr\tt\nh\tr\tu\n")).train) == 2


def test_what_is_skipped_is_reported(tmp_path):
    graph = read_graph(write(tmp_path / "a.csv", "My graph\nhead,relation,tail,weight\na,r,b,0.5\n"))
    assert facts_of(graph) == {("a", "r", "b")}
    assert "'My graph'" in graph.notes[0]
    assert "'weight'" in graph.notes[1]


@pytest.mark.parametrize(
    ("row", "order"), [("{h}\t{t}\t{r}\n", "head, tail, relation"), ("{r}\t{h}\t{t}\n", "relation, head, tail")]
)
def test_columns_in_another_order_need_a_header(tmp_path, row, order):
    rows = "".join(row.format(h=f"e{n}", r=f"r{n % 3}", t=f"e{n + 1}") for n in range(40))
    with pytest.raises(DataError, match=order):
        read_graph(write(tmp_path / "a.tsv", rows))
    header = row.format(h="head", r="relation", t="tail")
    assert len(read_graph(write(tmp_path / "a.tsv", header + rows)).relations) == 3


@pytest.mark.parametrize(("name", "separator"), [("a.tsv", "\t"), ("a.csv", ",")])
def test_rows_and_line_numbers_carry_across_chunks(tmp_path, monkeypatch, name, separator):
    monkeypatch.setattr(delimited, "CHUNK_ROWS", 3)
    facts = [(f"e{n}", "r", f"e{n + 1}") for n in range(10)]
    rows = "".join(separator.join(fact) + "\n" for fact in facts)
    assert facts_of(read_graph(write(tmp_path / name, rows))) == set(facts)
    with pytest.raises(DataError, match="line 11"):
        read_graph(write(tmp_path / name, rows + "short\n"))


ids = st.text("aé7 ,;|\"'\\#.\u2028", min_size=1, max_size=4).filter(lambda it: it == it.strip())


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(ids, ids, ids), min_size=1, max_size=12))
def test_any_ids_come_back_as_written_in_sorted_rows(tmp_path_factory, facts):
    folder = tmp_path_factory.mktemp("ids")
    names = ("head", "relation", "tail")
    write(folder / "a.tsv", "".join("\t".join(row) + "\n" for row in [names, *facts]))
    write(folder / "a.jsonl", "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in facts))
    with (folder / "a.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([names, *facts])
    pl.DataFrame(facts, names, orient="row").write_parquet(folder / "a.parquet")

    entities = sorted({it for head, _, tail in facts for it in (head, tail)})
    relations = sorted({relation for _, relation, _ in facts})
    rows = sorted({(entities.index(h), relations.index(r), entities.index(t)) for h, r, t in facts})
    for source in [*folder.iterdir(), facts]:
        graph = read_graph(source)
        assert graph.entities["id"].to_list() == entities
        assert graph.relations["id"].to_list() == relations
        assert graph.train.dtype == np.int32
        assert list(map(tuple, graph.train.tolist())) == rows
        assert graph.duplicates == len(facts) - len(rows)
