import json

import polars as pl
import pytest
from graph_files import entity, write

from mckgc.model.errors import DataError
from mckgc.training.reading import read_graph

ADA = {
    "id": "007",
    "label": "Ada",
    "types": ["person", "writer"],
    "text": 'Said "hi", twice',
    "images": [],
    "attributes": [],
}
RECORD = {"id": "007", "label": "Ada", "types": ["person", "writer"], "description": ADA["text"]}


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "graph" / "triples.tsv", "007\tr\t7\n").parent


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("entities.tsv", 'id\tlabel\ttype\ttext\timage\n007\tAda\tperson|writer\tSaid "hi", twice\t\n'),
        ("entities.tsv", 'Type\tID\tName\tText\nperson\t007\t Ada \nwriter\t007\t\tSaid "hi", twice\n'),
        ("entities.txt", 'People\nid\tlabel\ttype\ttext\n007\tAda\tperson | writer\tSaid "hi", twice\n'),
        ("entities.csv", '\ufeffid;label;type;text\r\n007;Ada;person|writer;"Said ""hi"", twice"\r\n'),
        ("entities.csv", 'id, label, type, text\n007, Ada, person|writer, "Said ""hi"", twice"\n'),
        ("entities.jsonl", json.dumps(RECORD)),
        ("entities.parquet", None),
    ],
)
def test_an_entity_file_in_any_form_describes_by_id(folder, name, content):
    if content:
        write(folder / name, content)
    else:
        pl.DataFrame([RECORD]).write_parquet(folder / name)
    graph = read_graph(folder)
    assert entity(graph, "007") == ADA
    assert entity(graph, "7") == {"id": "7", "label": None, "types": [], "text": None, "images": [], "attributes": []}


def test_described_entities_and_relations_have_rows_without_any_fact(folder):
    write(folder / "entities.tsv", "id\nWashington, D.C.\n")
    write(folder / "relations.tsv", "id\tlabel\tdomain\nr\tknows\tperson\nq\tnull\t\n")
    graph = read_graph(folder)
    assert graph.entities["id"].to_list() == ["007", "7", "Washington, D.C."]
    assert graph.relations.rows() == [("q", "null"), ("r", "knows")]
    assert "'domain'" in graph.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("007\tAda\n7\tentity\n8\tBob\n", "line 1: expected a header with id"),
        ("id\tlabel\n007\tAda\n7\tBob\n007\tEve\n", "lines 2 and 4: '007' is given a different label"),
        ("id\tlabel\n007\tAda\tmore\n", "line 2: expected 2 columns, but found 3"),
        ("id\tlabel\n\tAda\n", "line 2: the id is empty"),
        ('id\ttext\n007\t"One line\nand another"\n', "line 2: a cell in quotes runs over several lines"),
        ("id\timage\n007\t../secret.png\n", "line 2: .* is outside the graph's folder"),
        ("id\timage\n007\t..\\graph-2\\a.png\n", "outside the graph's folder"),
        ("id\timage\n007\thttps://example.org/a.png\n", "is not a path"),
    ],
)
def test_a_faulty_entity_file_is_refused(folder, content, message):
    write(folder / "entities.tsv", content)
    with pytest.raises(DataError, match=message):
        read_graph(folder)


@pytest.mark.parametrize("cell", ["images/link.png", "images", "{outside}"])
def test_an_image_cannot_leave_the_folder_by_a_link_or_an_absolute_path(folder, cell):
    outside = write(folder.parent / "outside.png", "")
    (folder / "images").mkdir()
    (folder / "images" / "link.png").symlink_to(outside)
    write(folder / "entities.tsv", f"id\timage\n007\t{cell.format(outside=outside)}\n")
    with pytest.raises(DataError, match="outside the graph's folder"):
        read_graph(folder)


@pytest.mark.parametrize("rows", ["007\tada/1.png|ada\\2.png\n", "007\tada/1.png\n007\t./ada/2.png\n", "007\tada\n"])
def test_several_images_come_from_a_cell_from_rows_or_from_a_folder(folder, rows):
    images = [str(write(folder / "ada" / name, "").resolve()) for name in ("1.png", "2.png")]
    write(folder / "ada" / ".DS_Store", "")
    write(folder / "entities.tsv", "id\timage\n" + rows)
    assert entity(read_graph(folder), "007")["images"] == images
