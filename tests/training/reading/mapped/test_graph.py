"""What a `graph.toml` gives, against the same graph worked out with plain Python."""

import csv
import gzip
import json
import re
import sqlite3
from contextlib import closing

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from graph_files import as_csv, attributes_of, entity, facts_of, write

from mckgc.model.errors import DataError
from mckgc.training.reading import read_graph
from mckgc.training.reading.mapped import rows as row_reader

HEADER = ["No", "Dish name", "Cooks", "Land", "Price"]
DISHES = [
    [1, 'Crème "brûlée"', "Ada, Bob Fay, Jr.", "NA", 7.5],
    [2, "Soup; hot", "Ada", "", 3],
    [3, "Two\nlines", "", "FR", 4],
]
WIDE = """
id = "No"
type = "dish"
label = "Dish name"
facts = [
  { relation = "by", tail = "Cooks", tail_type = "cook", split = "," },
  { relation = "from", tail = "Land", tail_type = "land" },
]
numbers_and_dates = ["Price"]
"""
FACTS = {
    ("dish:1", "by", "cook:Ada"),
    ("dish:1", "by", "cook:Bob Fay, Jr."),
    ("dish:2", "by", "cook:Ada"),
    ("dish:1", "from", "land:NA"),
    ("dish:3", "from", "land:FR"),
}
TABLE = [HEADER, *DISHES]
TEXT = as_csv(TABLE)


def read(folder, file, keys=WIDE):
    write(folder / "graph.toml", f"[[table]]\nfile = {json.dumps(file)}\n{keys}")
    return read_graph(folder)


def assert_is_the_menu(graph):
    assert facts_of(graph) == FACTS
    assert graph.entities.select("id", "label", "types").rows() == [
        *((f"cook:{it}", it, ["cook"]) for it in ("Ada", "Bob Fay, Jr.")),
        *((f"dish:{number}", name, ["dish"]) for number, name, *_ in DISHES),
        *((f"land:{it}", it, ["land"]) for it in ("FR", "NA")),
    ]
    assert attributes_of(graph) == {f"dish:{row[0]}": {"Price": row[-1]} for row in DISHES}
    assert not graph.notes


SAVED = {
    "plain.csv": TEXT,
    "windows.csv": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "semicolons.csv": "sep=;\n" + as_csv(TABLE, delimiter=";"),
    "quoted.csv": as_csv(TABLE, quoting=csv.QUOTE_ALL),
    "titled.csv": "Menu,,,,\nPrinted on,Monday,,,\n,,,,\n" + TEXT + ",,,,\n",
    "totals.csv": TEXT + ",,,,14.5\n",
    "padded.csv": as_csv([[f" {cell} " for cell in row] + ["", ""] for row in TABLE]),
    "shuffled.csv": as_csv([[it.upper() for it in HEADER[::-1]], *(row[::-1] for row in DISHES)]),
    "pandas.csv": as_csv([["", *HEADER], *([at, float(row[0]), *row[1:]] for at, row in enumerate(DISHES))]),
    "spreadsheet.tsv": as_csv(TABLE, delimiter="\t"),
    "tabs.csv": as_csv(TABLE, delimiter="\t"),
    "packed.csv.gz": gzip.compress(TEXT.encode(), mtime=0),
    "lines.jsonl": "".join(json.dumps(dict(zip(HEADER, row, strict=True))) + "\n" for row in DISHES),
    "array.json": json.dumps([dict(zip(HEADER, row, strict=True)) for row in DISHES]),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_wide_table_gives_one_graph_however_it_was_saved(tmp_path, name):
    write(tmp_path / name, SAVED[name])
    assert_is_the_menu(read(tmp_path, name))


def test_an_excel_sheet_is_read_below_its_title(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "menu.xlsx") as workbook:
        workbook.add_worksheet("Notes")
        sheet = workbook.add_worksheet("Dishes")
        for at, row in enumerate([["Menu"], [], *TABLE]):
            sheet.write_row(at + 1, 1, row)
    assert_is_the_menu(read(tmp_path, "menu.xlsx", 'name = "Dishes"' + WIDE))
    with pytest.raises(DataError, match=r"needs the key name\. It has 'Notes', 'Dishes'"):
        read(tmp_path, "menu.xlsx")


def test_a_spark_folder_is_one_table_with_its_partitions_as_a_column(tmp_path):
    for number, name, cooks, land, price in DISHES:
        folder = tmp_path / "menu" / f"Land={land or '__HIVE_DEFAULT_PARTITION__'}"
        write(folder / ".part-0.parquet.crc", "")
        row = {"No": number, "Dish name": name, "Cooks": cooks.split(", ", 1), "Price": price}
        pl.DataFrame([row]).write_parquet(folder / "part-0.snappy.parquet")
    write(tmp_path / "menu" / "_SUCCESS", "")
    assert_is_the_menu(read(tmp_path, "menu"))


def test_a_database_is_read_whatever_its_names_and_is_not_changed(tmp_path):
    path = tmp_path / "a #1?.db"
    with closing(sqlite3.connect(path)) as database, database:
        database.execute('CREATE TABLE "x""; DROP TABLE y" ("No", "Dish name", Cooks, Land, Price)')
        database.executemany('INSERT INTO "x""; DROP TABLE y" VALUES (?, ?, ?, ?, ?)', DISHES)
    before = path.read_bytes()
    assert_is_the_menu(read(tmp_path, path.name, "name = 'x\"; DROP TABLE y'" + WIDE))
    assert path.read_bytes() == before


def test_rows_and_line_numbers_carry_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(row_reader, "_CHUNK_ROWS", 2)
    write(tmp_path / "a.csv", TEXT)
    assert_is_the_menu(read(tmp_path, "a.csv"))
    write(tmp_path / "a.csv", TEXT + "4,a,b,c,5,6\n")
    with pytest.raises(DataError, match="line 6: expected 5 columns, but found 6"):
        read(tmp_path, "a.csv")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TEXT.encode("cp1252"), "Save it as UTF-8"),
        (TEXT.encode("utf-16"), "Save it as UTF-8"),
        (TEXT + "Printed on Monday\n", "line 6: expected 5 columns, but found 1"),
        (TEXT + "9.78E+12,Tea,,,\n", "line 6: the id '9.78E+12' is a number that a spreadsheet has rounded"),
        (TEXT + ",Tea,Ada,,\n", "line 6: the id is empty"),
        (TEXT + "2,Tea,,,\n", "lines 3 and 6: 'dish:2' is given a different label"),
    ],
    ids=lambda value: value[-25:] if isinstance(value, str) else "",
)
def test_a_damaged_table_is_refused_with_the_cause(tmp_path, content, cause):
    write(tmp_path / "a.csv", content)
    with pytest.raises(DataError, match=re.escape(cause)):
        read(tmp_path, "a.csv")


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ('"Cooks"', '"Chefs"', "table 1, facts 1, tail: .* no column 'Chefs'. Its columns are 'No', 'Dish name'"),
        ('id = "No"', "id = 9", "table 1, id: .* no column 9"),
        ("label =", "lable =", "table 1: unknown key 'lable'. The keys are file, .*label"),
        ('tail = "Land"', 'tale = "Land"', "table 1, facts 2: unknown key 'tale'. The keys are head, "),
        ('type = "dish"', "type = 3", "table 1, type: Input should be a valid string"),
        ('"land"', '"dish", tail_key = "Code"', "tail_key: .* no column 'Code'. Its columns are 'No'"),
        ('id = "No"', "", "table 1: .* need id"),
        ('id = "No"', "id = No", "not valid TOML.*line 4"),
        ('split = ","', 'tail_key = "No"', "tail_key in graph.toml needs a tail_type that is a table's type"),
    ],
)
def test_a_mistake_in_graph_toml_names_the_key_and_what_exists(tmp_path, right, wrong, message):
    write(tmp_path / "a.csv", TEXT)
    with pytest.raises(DataError, match=message):
        read(tmp_path, "a.csv", WIDE.replace(right, wrong))


@pytest.mark.parametrize(("file", "message"), [("b.csv", "holds 'a.csv'"), ("../a.csv", "inside the folder")])
def test_a_file_must_be_in_the_folder(tmp_path, file, message):
    write(tmp_path / "a.csv", TEXT)
    with pytest.raises(DataError, match=f"table 1, file: .*{message}"):
        read(tmp_path, file)


def test_a_column_that_graph_toml_does_not_mention_is_reported(tmp_path):
    write(tmp_path / "a.csv", TEXT)
    assert "the columns 'Price'" in read(tmp_path, "a.csv", WIDE.replace('["Price"]', "[]")).notes[0]


@pytest.mark.parametrize("cell", ['["O\'Hara", "Ng, Li"]', "[\"O'Hara\", 'Ng, Li']", "['O\\'Hara','Ng, Li']"])
def test_a_list_in_brackets_is_split(tmp_path, cell):
    write(tmp_path / "a.csv", as_csv([["a", "b"], ["x", cell], ["y", "[]"]]))
    graph = read(tmp_path, "a.csv", 'id = "a"\nfacts = [{ relation = "r", tail = "b", split = "[]" }]')
    assert facts_of(graph) == {("x", "r", "O'Hara"), ("x", "r", "Ng, Li")}


@pytest.mark.parametrize(("separator", "newline"), [(",", "\n"), (";", "\r\n"), ("\t", "\r\n")])
def test_node_and_edge_files_give_what_plain_sets_do(tmp_path, separator, newline):
    random, kinds = np.random.default_rng(0), ("gene", "drug")
    nodes = [(number, kind, f"{kind}, no. {number}") for kind in kinds for number in range(9)]
    edges = [
        (kinds[a % 2], b, f"r{c % 3}", kinds[d % 2], e, f == 0)
        for a, b, c, d, e, f in random.integers(10, size=(99, 6))
    ]
    write(tmp_path / "n.txt", as_csv([("id", "kind", "name"), *nodes], delimiter=separator, lineterminator=newline))
    write(tmp_path / "e.txt", as_csv(edges, delimiter=separator, lineterminator=newline))
    keys = """id = "id"\ntype = { column = "kind" }\nlabel = "name"
        [[table]]\nfile = "e.txt"\nheader = false\nskip = { 6 = ["true"] }
        [[table.facts]]\nhead = 2\nhead_type.column = 1\nrelation.column = 3\ntail = 5\ntail_type.column = 4"""
    graph = read(tmp_path, "n.txt", keys)
    facts = {(f"{a}:{b}", relation, f"{c}:{d}") for a, b, relation, c, d, negated in edges if not negated}
    assert facts_of(graph) == facts
    labels = {"gene:9": None, "drug:9": None} | {f"{kind}:{number}": name for number, kind, name in nodes}
    assert dict(graph.entities.select("id", "label").rows()) == labels
    assert f"skip or keep: {sum(edge[-1] for edge in edges)}." in graph.notes[0]
    assert "match no row of their table: '9'" in graph.notes[1]


def test_parts_are_splits_and_the_folder_s_labels_and_vectors_are_used(tmp_path):
    write(tmp_path / "old.csv", "a,b\nx,y\n")
    write(tmp_path / "new.csv", "a,b\ny,z\n")
    write(tmp_path / "relations.tsv", "id\tlabel\nr\tfollows\n")
    np.savez(tmp_path / "text_features.npz", ids=np.array(["z"]), vectors=np.ones((1, 4)))
    facts = 'facts = [{ head = "a", relation = "r", tail = "b" }]'
    graph = read(tmp_path, "old.csv", f'{facts}\n[[table]]\nfile = "new.csv"\npart = "test"\n{facts}')
    assert graph.has_splits
    assert (facts_of(graph), facts_of(graph, "test")) == ({("x", "r", "y")}, {("y", "r", "z")})
    assert graph.relations.rows() == [("r", "follows")]
    assert graph.vectors["text"].present.tolist() == [False, False, True]
    assert facts_of(read_graph(tmp_path / "new.csv")) == {("y", "r", "z")}


def test_text_and_pictures_describe_and_a_picture_stays_inside_the_folder(tmp_path):
    keys = 'id = "a"\ntext = ["b", "c"]\nimage = "d"\nmissing = ["-"]\nfacts = [{ relation = "r", tail = "a" }]'
    write(tmp_path / "a.csv", "a,b,c,d\nx,Hot.,Red.,p/1.png|p/2.png\ny,-,Blue.,-\n")
    graph = read(tmp_path, "a.csv", keys)
    assert graph.entities["text"].to_list() == ["Hot.\nRed.", "Blue."]
    assert entity(graph, "x")["images"] == [str(tmp_path.resolve() / "p" / it) for it in ("1.png", "2.png")]
    write(tmp_path / "a.csv", "a,b,c,d\nx,,,../1.png\n")
    with pytest.raises(DataError, match="outside the graph's folder"):
        read(tmp_path, "a.csv", keys)
