import gzip

import polars as pl
import pytest

from mckgc.model.errors import DataError, InvalidRequestError
from mckgc.training.bulk.query_files import read_queries

CLEAN = [{"head": "007", "relation": "NA"}, {"relation": "r", "tail": "é x"}, {"head": "7.0", "tail": "nan"}]


def read(tmp_path, name, content, notes=None):
    path = tmp_path / name
    if isinstance(content, pl.DataFrame):
        content.write_parquet(path)
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return dict(read_queries(path, [] if notes is None else notes))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.csv", "head,relation,tail\n007,NA,\n,r,é x\n7.0,,nan\n"),
        ("q.csv", "007,NA\n?,r,é x\n7.0,?,nan"),
        ("q.CSV", '\ufeffObject;Subject;Predicate\r\n;007;NA\r\n;;\r\n"é x";;r\r\nnan;7.0;\r\n'),
        ("q.csv", "My queries\n\n,head,relation,tail\n0,007,NA,\n1,,r,é x\n2,7.0,,nan\n"),
        ("q.csv", "head, relation, tail\n007, NA, ?\n?, r, é x\n7.0, ?, nan\n"),
        ("q.tsv", "007\tNA\n\tr\té x\n7.0\t\tnan\n"),
        ("q.tsv.gz", gzip.compress("h\tr\tt\n007\tNA\t\n\tr\té x\n7.0\t\tnan\n".encode())),
        ("q.jsonl", '{"h":"007","r":"NA","t":null}\n\n{"r":"r","tail":"é x"}\r\n{"head":"7.0","tail":"nan"}'),
        ("q.parquet", pl.DataFrame(CLEAN)),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("q.") else "",
)
def test_every_way_of_saving_gives_the_same_queries(tmp_path, name, content):
    assert list(read(tmp_path, name, content).values()) == CLEAN


def test_a_header_says_which_two_slots_are_given(tmp_path):
    assert read(tmp_path, "q.csv", "tail,head\nb,a\n") == {2: {"head": "a", "tail": "b"}}


def test_quotes_are_part_of_an_id_in_a_tsv_and_quoting_in_a_csv(tmp_path):
    assert read(tmp_path, "q.tsv", '"Heroes"\tby\n')[1]["head"] == '"Heroes"'
    assert read(tmp_path, "q.csv", '"Heroes, live",by\n')[1]["head"] == "Heroes, live"


def test_a_question_mark_is_an_id_where_a_slot_is_already_empty(tmp_path):
    assert read(tmp_path, "q.csv", "?,named\n") == {1: {"head": "?", "relation": "named"}}


def test_options_in_a_table_are_read_as_their_types(tmp_path):
    rows = read(tmp_path, "q.csv", "head,relation,k,Exclude known,types\na,b,5.0,FALSE,x|y\na,b,,,\n")
    query = {"head": "a", "relation": "b"}
    assert rows == {2: query | {"k": 5, "exclude_known": False, "types": ["x", "y"]}, 3: query}


def test_parquet_as_pandas_saves_it_with_whole_numbers_and_empty_columns(tmp_path):
    nan = float("nan")
    frame = pl.DataFrame({"head": [7, 8], "relation": ["b", "b"], "tail": [nan, nan], "k": [3.0, nan]})
    assert read(tmp_path, "q.parquet", frame) == {
        1: {"head": "7", "relation": "b", "k": 3},
        2: {"head": "8", "relation": "b"},
    }


def test_a_column_that_is_not_used_is_named(tmp_path):
    notes = []
    assert read(tmp_path, "q.csv", "head,relation,top_k\na,b,3\n", notes) == {2: {"head": "a", "relation": "b"}}
    assert "top_k" in notes[0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.csv", "head,relation\nParis, France,b\na,b\n"),
        ("q.csv", "head,relation,k\na,b,many\na,b\n"),
        ("q.jsonl", '\n{"head": "a",\n{"head": "a", "relation": "b"}\n'),
    ],
)
def test_a_bad_row_is_an_error_at_its_line_and_reading_goes_on(tmp_path, name, content):
    rows = read(tmp_path, name, content)
    assert isinstance(rows.pop(2), InvalidRequestError)
    assert rows == {3: {"head": "a", "relation": "b"}}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("q.xlsx", "", "ends in one of"),
        ("q.csv", "café,b\n".encode("latin-1"), "UTF-8"),
        ("q.parquet", "not parquet", "cannot be read"),
        ("q.parquet", pl.DataFrame({"a": ["x"], "b": ["y"]}), "expected two or all of the columns"),
        ("q.parquet", pl.DataFrame({"head": [7.0], "relation": ["y"]}), "7 or 7.0"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(tmp_path, name, content, message):
    with pytest.raises(DataError, match=message):
        read(tmp_path, name, content)


def test_a_number_is_an_id_by_its_spelling_as_in_training(tmp_path):
    lines = [
        '{"head": 7, "relation": 1e3, "k": 5, "candidates": [8, "a", 7.0]}',
        '{"t": {"facts": [{"relation": 2, "head": 123456789012345678901234567890}]}, "r": -0}',
    ]
    assert read(tmp_path, "q.jsonl", "\n".join(lines)) == {
        1: {"head": "7", "relation": "1e3", "k": 5, "candidates": ["8", "a", "7.0"]},
        2: {"tail": {"facts": [{"relation": "2", "head": "123456789012345678901234567890"}]}, "relation": "-0"},
    }
    table = pl.DataFrame({"head": [7], "relation": [1], "candidates": [[8, 9]], "exclude": [9]})
    assert read(tmp_path, "q.parquet", table) == {
        1: {"head": "7", "relation": "1", "candidates": ["8", "9"], "exclude": ["9"]}
    }
