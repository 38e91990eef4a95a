import csv
import json
import re
import resource
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mckgc.model.errors import SettingsError
from mckgc.training.bulk.output import check_destination, write_tables

FORMATS = ["out.jsonl", "out.csv", "out.parquet"]
IDS = ["nan", "NA", "null", "007", "7", "7.0", "1e3", '"Heroes"', "a,b", "two\nlines", "'s-Hertogenbosch", "é"]


def read_ids(path):
    if path.suffix == ".parquet":
        return pl.read_parquet(path.read_bytes())["id"].to_list()
    with path.open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file)
        return [row["id"] for row in rows]


@contextmanager
def files_limited_to(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("name", FORMATS)
def test_ids_come_back_as_written_and_in_order(tmp_path, name):
    out = tmp_path / "new [folder]" / name
    write_tables((pl.DataFrame({"id": [entity_id]}) for entity_id in IDS), out)
    assert read_ids(out) == IDS
    assert list(out.parent.iterdir()) == [out]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.text("=+-@＝'\t\r\n ,\"a1", min_size=1, max_size=5), min_size=1))
@example(['=HYPERLINK("http://example.org")', "-5", "'=1", " =1", "@SUM(A1)"])
def test_no_csv_cell_is_a_formula_and_the_escape_can_be_undone(tmp_path_factory, ids):
    out = tmp_path_factory.getbasetemp() / "formulas.csv"
    write_tables([pl.DataFrame({"id": ids})], out)
    cells = read_ids(out)
    assert not [cell for cell in cells if cell[0] in "\t\r\n" or cell.lstrip().startswith(tuple("=+-@＝"))]
    assert [re.sub(r"^'(?='*([\t\r\n]|\s*[=+\-@＝]))", "", cell) for cell in cells] == ids


def test_negative_numbers_stay_numbers_in_csv(tmp_path):
    write_tables([pl.DataFrame({"id": ["a"], "score": [-1.5]})], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == '"a",-1.5'


@pytest.mark.parametrize("name", FORMATS)
def test_an_interrupted_run_leaves_the_earlier_file_and_nothing_else(tmp_path, name):
    def tables():
        yield pl.DataFrame({"id": ["a"]})
        raise KeyboardInterrupt

    out = tmp_path / name
    out.write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_tables(tables(), out)
    assert {path: path.read_text() for path in tmp_path.iterdir()} == {out: "earlier"}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("rows_at_once", [100, 100_000])
def test_a_full_disk_is_an_os_error_and_leaves_the_earlier_file(tmp_path, name, rows_at_once):
    table = pl.select(id=pl.int_range(100_000).hash().cast(pl.String))
    out = tmp_path / name
    out.write_text("earlier")
    with pytest.raises(OSError, match="too large"), files_limited_to(500_000):
        write_tables(table.iter_slices(rows_at_once), out)
    assert {path: path.read_text() for path in tmp_path.iterdir()} == {out: "earlier"}


def test_a_rerun_clears_what_a_killed_run_left_and_is_refused_while_that_one_lives(tmp_path):
    script = """
import pathlib, sys
from mckgc.training.bulk.output import open_output
with open_output(pathlib.Path(sys.argv[1])):
    print(flush=True)
    sys.stdin.read()
"""
    out, table = tmp_path / "out[1].csv", pl.DataFrame({"id": ["a"]})
    with subprocess.Popen([sys.executable, "-c", script, out], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        first.stdout.readline()
        with pytest.raises(OSError, match="another run"):
            check_destination(out)
        first.kill()
    assert list(tmp_path.glob(".*/*"))
    write_tables([table], out)
    assert list(tmp_path.iterdir()) == [out]


def test_a_reader_that_leaves_midway_is_noticed_even_unbuffered():
    script = """
import pathlib, polars
from mckgc.training.bulk.output import write_tables
write_tables([polars.DataFrame({"id": range(100_000)})], pathlib.Path("-"))
"""
    command = [sys.executable, "-u", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(1)
        process.stdout.close()
        assert b"BrokenPipeError" in process.stderr.read()


@pytest.mark.parametrize(
    ("out", "message"),
    [("out.xlsx", ".jsonl, .parquet or .csv"), ("queries.csv", "input"), ("bundle/entities.parquet", "input")],
)
def test_an_unknown_format_or_an_input_is_refused_as_the_output(tmp_path, monkeypatch, out, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SettingsError, match=message):
        check_destination(Path(out), tmp_path / "bundle", tmp_path / "queries.csv")
