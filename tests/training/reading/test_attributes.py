"""Numbers and dates, from each kind of file to what `/entity` would show."""

import datetime
import gzip
import json

import polars as pl
import pytest
from graph_files import as_csv, attributes_of, write
from hypothesis import given
from hypothesis import strategies as st

from mckgc.model.encoders.attribute_values import parse_values, shown
from mckgc.model.errors import DataError
from mckgc.training import init
from mckgc.training.checks import check_graph
from mckgc.training.reading import read_graph
from mckgc.training.reading.attributes import parse_written

ROWS = [["id", "attribute", "value"], ["a", "born", "1867-11-07"], ["a", "height", "1.55"], ["b", "height", "2"]]
EXPECTED = {"a": {"born": "1867-11-07", "height": 1.55}, "b": {"height": 2}}
TSV = as_csv(ROWS, delimiter="\t")
SAVED = {
    "attributes.tsv": TSV,
    "Attributes.TSV.gz": gzip.compress(TSV.encode()),
    "attributes.txt": "\ufeff" + TSV.replace("\n", "\r\n"),
    "attributes.csv": "Facts and figures;;\n" + as_csv([it[::-1] for it in ROWS], delimiter=";").replace(".", ","),
    "attributes.jsonl": "".join(json.dumps(dict(zip(ROWS[0], row, strict=True))) + "\n" for row in ROWS[1:]),
}


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "triples.tsv", "head\trelation\ttail\na\tknows\tb\nb\tknows\tc\n")
    return tmp_path


@pytest.mark.parametrize("name", SAVED)
def test_every_form_of_the_table_gives_the_same_values(folder, name):
    write(folder / name, SAVED[name])
    assert attributes_of(read_graph(folder)) == EXPECTED


def test_parquet_may_hold_the_values_as_dates(folder):
    table = pl.DataFrame({"id": ["a"], "attribute": ["born"], "value": [datetime.datetime(1867, 11, 7)]})
    table.write_parquet(folder / "attributes.parquet")
    assert attributes_of(read_graph(folder)) == {"a": {"born": "1867-11-07"}}


def test_the_table_is_read_beside_a_drafted_description_too(folder):
    write(folder / "attributes.tsv", TSV)
    assert "attributes.tsv" not in init(folder).text
    graph = read_graph(folder)
    assert (attributes_of(graph), graph.notes) == (EXPECTED, ())


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["1,234.5", "$5", "(40)", "−3", "1,000", "1e3"], [1234.5, 5, -40, -3, 1000, 1000]),
        (["1.234,5", "0,5", "1.000", "1 234", "12%", "1.5"], [1234.5, 0.5, 1000, 1234, 12, None]),
        (["70 kg", "80kg", "150 lbs", "90"], [70, 80, None, None]),
        (["1", "2", "12b", "inf", "1e999", "tall"], [1, 2, None, None, None, None]),
        (["31/12/1999", "01/02/2000", "1999", "2001-02-30"], ["1999-12-31", "2000-02-01", 1999, None]),
        (["12/31/99", "1/2/2000 3:04 PM"], ["1999-12-31", "2000-01-02T15:04:00"]),
        (["01.02.2000", "2000/2/1"], ["2000-02-01", "2000-02-01"]),
        (["March 1st, 2001", "Thu, 1 Mar 2001", "01-Mar-01"], ["2001-03-01"] * 3),
        (
            ["Sept 2001", "2001-Q4", "-0044-03-15", "2001-03-01T00:00:00Z"],
            ["2001-09", "2001-10", "-0044-03-15", "2001-03-01"],
        ),
        (["3:45", "1:03:45"], [225, 3825]),
    ],
)
def test_an_attributes_values_share_their_conventions(written, meant):
    values, doubt = parse_written(pl.Series(written))
    assert [None if value is None else shown(value, form) for value, form in values.rows()] == meant
    assert doubt is None


def test_values_that_fit_either_convention_are_noted():
    assert "decimal comma" in parse_written(pl.Series(["1,200", "3,400", "12,34"]))[1]
    assert "month/day/year" in parse_written(pl.Series(["01/02/2000", "03/04/2000"]))[1]


@given(st.lists(st.datetimes().map(lambda it: it.replace(microsecond=0)), min_size=1, max_size=20))
def test_a_date_comes_back_as_written_and_lies_in_its_year(moments):
    for moment, (value, form) in zip(
        moments, parse_values(pl.Series([it.isoformat() for it in moments])).rows(), strict=True
    ):
        assert shown(value, form) == moment.isoformat().removesuffix("T00:00:00")
        assert moment.year - 0.01 < value < moment.year + 1.01


def test_nothing_is_left_out_in_silence(folder):
    write(folder / "attributes.tsv", TSV + "c\theight\ttall\nc\tborn\tNA\nb\theight\t9\nb\theight\t3\nb\theight\t3\n")
    graph = read_graph(folder)
    assert attributes_of(graph) == EXPECTED | {"b": {"height": 3}}
    assert "line 5: left out values of 'height'" in graph.notes[0]
    assert "1 of 6, such as 'tall'" in graph.notes[0]
    assert graph.notes[1:] == ("Some entities have several values of 'height'. Each keeps its middle one.",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\theight\t2\n", "line 1: expected a header"),
        ("id\theight\tweight\na\t2\t3\n", "expected a header"),
        ("id\tattribute\tamount\na\theight\t2\n", "none named value"),
        ("id\tattribute\tvalue\n\theight\t2\n", "line 2: the id is empty"),
    ],
)
def test_a_table_of_another_shape_is_refused(folder, content, message):
    write(folder / "attributes.tsv", content)
    with pytest.raises(DataError, match=message):
        read_graph(folder)


def test_check_lists_each_attribute_with_its_range(folder):
    write(folder / "attributes.tsv", TSV)
    report = check_graph(read_graph(folder))
    assert report.coverage.attribute == 2
    assert "  height          2  1.55 to 2\n  born            1  1867-11-07 to 1867-11-07" in report.render()


def test_rdf_literals_count_by_their_datatype(tmp_path):
    turtle = """@prefix : <urn:> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
    :a :knows :b ; :born "1867-11-07"^^xsd:date ; :height 1.55 ; :phone "555" .
    :b :born "1900"^^xsd:gYear ; :height "tall"^^xsd:decimal .
    :knows :rank 1 ."""
    graph = read_graph(write(tmp_path / "a.ttl", turtle))
    assert attributes_of(graph) == {
        "urn:a": {"urn:born": "1867-11-07", "urn:height": 1.55},
        "urn:b": {"urn:born": 1900},
    }
    assert "'tall'" in graph.notes[0]
    assert "'urn:phone'" in graph.notes[1]


def test_a_description_names_columns_that_exist_of_rows_that_are_entities(folder):
    table = '[[table]]\nfile = "triples.tsv"\nnumbers_and_dates = ["year"]\n'
    write(folder / "graph.toml", table + 'id = "head"')
    with pytest.raises(DataError, match=r"numbers_and_dates: .* has no column 'year'. Its columns are 'head'"):
        read_graph(folder)
    write(folder / "graph.toml", table + 'facts = [{ head = "head", relation = "r", tail = "tail" }]')
    with pytest.raises(DataError, match="numbers_and_dates describe the row's entity"):
        read_graph(folder)
