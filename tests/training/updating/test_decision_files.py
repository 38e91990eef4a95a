import csv
import io

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from mckgc.model.errors import DataError
from mckgc.training.bulk.output import write_tables
from mckgc.training.log import Log
from mckgc.training.updating.decision_files import read_decisions
from mckgc.training.updating.decisions import Decisions

LABELS = {"a": "Ann", "b": "Bé", "c": None, "Zoë": "Zoë", "=d": "Dee", "007": "Bond", "7": "Seven", "SEPT2": "Septin"}
LABELS |= {"1E5": "Code", "2-Sep": "A day", "08": None, "8": None}
FACTS, PAIRS = "head,relation,tail,decision\n", "id,other,decision\n"
LABELLED = "head,relation,tail,head_label,decision\n"
AUDIT = "head,relation,tail,replacement_head,replacement_tail,decision\n"


def read(*paths, labels=LABELS):
    entities = pl.DataFrame({"id": list(labels), "label": list(labels.values())}, {"id": str, "label": str})
    relations = pl.DataFrame({"id": ["r"], "label": ["R"]})
    found = read_decisions(paths, Decisions(), entities, relations, Log(False))
    return set(found.as_rulings("").select("head", "tail", "verdict").rows())


@pytest.fixture
def file(tmp_path):
    def write(text, name="decided.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (FACTS + "a,r,Zoë,add\nb,r,c,\n'=d,r,a,reject\n", "utf-8"),
        ("sep=;\r\nDecision ;Tail;x;RELATION;Head\r\n Add ;Zoë;0,5;r;a\r\n;;;;\r\nREJECT;a;1;r;'=d\r\n", "utf-8-sig"),
        ("To review;;;\nhead;relation;tail;decision\na;r;Zoë;Yes\nb;r;c\n=d;r;a;n\n", "utf-8"),
        ("head\trelation\ttail\tdecision\r\na\tr\tZoë\tadd\r\n'=d\tr\ta\tno\r\n", "utf-8"),
    ],
)
def test_a_file_is_read_however_it_was_saved(file, text, encoding):
    assert read(file(text, encoding=encoding)) == {("a", "Zoë", "true"), ("=d", "a", "false")}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_by_name(file, encoding):
    with pytest.raises(DataError, match="UTF-8"):
        read(file(FACTS + "a,r,Zoë,add\n", encoding=encoding))


def test_a_workbook_is_read_from_the_sheet_that_has_decisions(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("notes").write_row(0, 0, ["to do", "later"])
        sheet = book.add_worksheet()
        for number, row in enumerate([["id", "other", "label", "decision"], [7, "a", "Seven", "merge"]]):
            sheet.write_row(number, 0, row)
    assert read(tmp_path / "book.xlsx") == {("7", "a", "same")}


@settings(max_examples=20)
@given(st.lists(st.text("'=+-@＝ \t\r\n\",;aé", min_size=1, max_size=4), min_size=2, max_size=6, unique=True))
def test_every_id_comes_back_exactly(tmp_path_factory, ids):
    folder = tmp_path_factory.mktemp("ids")
    table = pl.DataFrame({"head": ids, "relation": "r", "tail": ids[::-1], "decision": "add"})
    for name in ("it.csv", "it.jsonl", "it.parquet"):
        write_tables([table], folder / name)
    saved = io.StringIO()
    csv.writer(saved).writerows(csv.reader(io.StringIO((folder / "it.csv").read_bytes().decode(), newline="")))
    (folder / "saved.csv").write_bytes(saved.getvalue().encode())
    for path in folder.iterdir():
        assert read(path, labels=dict.fromkeys(ids)) == {(*ends, "true") for ends in zip(ids, ids[::-1], strict=True)}


def test_a_replacement_is_a_removal_and_an_addition(file):
    rulings = read(file(AUDIT + "a,r,b,a,c,replace\nb,r,c,a,,Replace\nc,r,a,c,b,keep\nc,r,c,,,remove"))
    false = {("a", "b", "false"), ("b", "c", "false"), ("c", "c", "false")}
    assert rulings == false | {("a", "c", "true"), ("c", "a", "true")}


@pytest.mark.parametrize(
    ("text", "id_"),
    [
        (LABELLED + "7,r,a,Seven,add", "7"),
        (LABELLED + "2-Sep,r,a,A day,add", "2-Sep"),
        (LABELLED + "007,r,b,Bond,\n7,r,a,,add", "7"),
        (FACTS + "'8,r,a,add", "8"),
    ],
)
def test_a_number_that_is_surely_its_own_id_is_taken(file, text, id_):
    assert read(file(text)) == {(id_, "a", "true")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LABELLED + "a,r,b,Ann,add\n7,r,a,Bond,add", "line 3: the entity '7' has the label of '007'"),
        (LABELLED + "2-Sep,r,a,Septin,add", "line 2: the entity '2-Sep' has the label of 'SEPT2'"),
        (LABELLED + "1.00E+05,r,a,Code,add", "line 2: there is no entity '1.00E\\+05'.*of '1E5'"),
        (LABELLED + "8,r,a,8,add", "line 2: the entity '8' may be .* '08'"),
        (FACTS + "7,r,a,add", "line 2: the entity '7' may be .* '007'"),
        (FACTS + "a,s,b,add\n,r,b,add", "line 2: there is no relation 's'.\n.*line 3: the head is empty"),
        (FACTS + "a,r,b,maybe", "line 2: 'maybe' is not a decision. Write add or reject"),
        (FACTS + "a,r,b,merge", "line 2: 'merge' is not a decision"),
        (FACTS + "a,r,b,add\n\na,r,b,reject", "line 2: .* as false by .*line 4"),
        (AUDIT + "a,r,b,a,c,yes", "line 2: 'yes' could be said of the fact or of the doubt"),
        (AUDIT + "a,r,b,,,replace", "line 2: there is no other fact"),
        (PAIRS + "a,b,merge\nb,c,merge\nc,a,reject", "line 4: .* other rows merge them"),
        (PAIRS + "a,a,merge", "line 2: the id and the other are both"),
        ("head,relation,tail\na,r,b", "expected the column decision"),
        ("", "expected the column decision"),
    ],
)
def test_a_doubtful_row_is_refused_by_its_line(file, text, message):
    with pytest.raises(DataError, match=message):
        read(file(text))


def test_files_that_are_given_together_must_agree_after_their_merges(file):
    with pytest.raises(DataError, match=r"facts.csv, line 2: .*facts.csv, line 3"):
        read(file(FACTS + "a,r,c,add\nb,r,c,reject", "facts.csv"), file(PAIRS + "a,b,merge"))
