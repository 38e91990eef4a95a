"""The curator's loop, on a world with planted errors and duplicates."""

import csv
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from graphs import world, write_rows, write_world

from mckgc.cli.main import main
from mckgc.model import Predictor
from mckgc.model.errors import SettingsError
from mckgc.training import audit, duplicates

FACTS, ENTITIES = world()
TRUE_COUNTRY = {head: tail for head, relation, tail in FACTS if relation == "citizen_of"}
WRONG = {
    (person, "citizen_of", f"country{(int(TRUE_COUNTRY[person][-1]) + 1 + number % 5) % 6}")
    for number, person in enumerate(f"person{row}" for row in range(20))
}
# Nothing in the graph bears on these, for or against.
ARBITRARY = [(f"person{number}", "badge", f"badge{number}") for number in range(20, 140)]
# A spreadsheet would run these ids as formulas.
COPIES = {f"=copy{number}": f"person{number}" for number in range(200, 206)}
MISSING = ("person150", "citizen_of", TRUE_COUNTRY["person150"])


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    folder = write_world(tmp_path_factory.mktemp("flawed"), splits=False)
    replaced, copy_of = {fact[:2] for fact in WRONG}, {original: copy for copy, original in COPIES.items()}
    facts = [fact for fact in FACTS if fact[:2] not in replaced and fact != MISSING]
    facts = [(copy_of.get(h, h) if r in ("works_at", "born_in") else h, r, t) for h, r, t in facts]
    write_rows(folder / "triples.tsv", [*facts, *sorted(WRONG), *ARBITRARY])
    with (folder / "entities.tsv").open("a", encoding="utf-8") as file:
        file.writelines(f"{copy}\tperson\t{ENTITIES[original][1][:-1]}\t\n" for copy, original in COPIES.items())
    return folder


@pytest.fixture(scope="module")
def flawed(graph, train_quickly):
    return train_quickly(graph)


@pytest.fixture(scope="module")
def files(flawed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    for command, *flags in (["audit"], ["duplicates"], ["discover", "--explain", "--top", "50"]):
        assert main([command, str(flawed), "--out", str(folder / f"{command}.csv"), "--quiet", *flags]) == 0
    return folder


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def fact_of(row):
    return row["head"], row["relation"], row["tail"]


def restores(row):
    return (row["replacement_head"], row["replacement_tail"]) == (row["head"], TRUE_COUNTRY[row["head"]])


def test_contradicted_facts_come_first_and_arbitrary_ones_do_not(files):
    rows = rows_of(files / "audit.csv")
    chances = {fact_of(row): float(row["probability"]) for row in rows}
    assert list(chances.values()) == sorted(chances.values())
    assert len(WRONG & set(map(fact_of, rows[: len(WRONG)]))) >= 0.7 * len(WRONG)
    assert np.median([chances[fact] for fact in ARBITRARY]) > 0.9


def test_a_doubted_fact_has_its_replacement_and_the_facts_against_it(files):
    replaced = [row for row in rows_of(files / "audit.csv") if fact_of(row) in WRONG and row["replacement_tail"]]
    restored = list(filter(restores, replaced))
    assert len(restored) >= max(len(WRONG) / 2, 0.7 * len(replaced))
    for row in restored:
        assert f"points to {row['head_label']} [citizen_of] {row['replacement_label']}" in row["evidence"]
        assert (row["known_tails"], row["decision"]) == (row["tail_label"], "")


def test_split_entities_are_the_first_pairs(files):
    first = {frozenset((row["id"], row["other"])) for row in rows_of(files / "duplicates.csv")[: len(COPIES)]}
    assert len(first & {frozenset((f"'{copy}", original)) for copy, original in COPIES.items()}) >= len(COPIES) - 1


def test_a_discovered_fact_has_its_reasons_in_a_sentence(files):
    [row] = [row for row in rows_of(files / "discover.csv") if fact_of(row) == MISSING]
    assert f"[in_country] {row['tail_label']}" in row["evidence"]


def test_decisions_from_a_spreadsheet_are_applied_and_outlive_a_sync(graph, flawed, files, tmp_path):
    doubted = next(row for row in rows_of(files / "audit.csv") if fact_of(row) in WRONG and restores(row))
    pair = next(row for row in rows_of(files / "duplicates.csv") if COPIES.get(row["other"][1:]) == row["id"])
    kept, other_pair = rows_of(files / "audit.csv")[-1], rows_of(files / "duplicates.csv")[-1]
    found = next(row for row in rows_of(files / "discover.csv") if fact_of(row) == MISSING)
    decided = {
        "audit": [doubted | {"decision": "Replace"}, kept | {"decision": "keep"}],
        "duplicates": [pair | {"decision": "merge"}, other_pair | {"decision": "reject"}],
        "discover": [found | {"decision": "add"}],
    }
    for name, rows in decided.items():
        with (tmp_path / f"{name}.csv").open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
            writer.writeheader()
            writer.writerows(rows)
    new, filled = str(tmp_path / "new"), [str(tmp_path / f"{name}.csv") for name in decided]
    assert main(["update", str(flawed), "--out", new, "--quiet", "--decisions", *filled]) == 0
    assert main(["update", new, str(graph), "--sync", "--quiet"]) == 0

    predictor, replacement = Predictor.load(new), (doubted["head"], "citizen_of", doubted["replacement_tail"])
    scores = predictor.score([fact_of(doubted), replacement, MISSING]).results
    assert [each.probability for each in scores] == [0, 1, 1]
    assert predictor.entity(pair["other"][1:]).id == pair["id"]
    audit(predictor, tmp_path / "again.csv", progress=False)
    assert not {fact_of(kept), replacement} & set(map(fact_of, rows_of(tmp_path / "again.csv")))
    duplicates(predictor, tmp_path / "again.csv", progress=False)
    rejected = {other_pair["id"], other_pair["other"]}
    assert all({row["id"], row["other"]} != rejected for row in rows_of(tmp_path / "again.csv"))


@pytest.mark.parametrize("find", [audit, duplicates])
def test_a_graph_of_three_facts_gives_a_file_with_its_columns(find, tiny, tmp_path):
    count = find(tiny, tmp_path / "out.parquet", progress=False)
    table = pl.read_parquet(tmp_path / "out.parquet")
    assert (len(table), table.columns[-1]) == (count, "decision")
    with pytest.raises(SettingsError, match="top must be at least 1"):
        find(tiny, tmp_path / "out.parquet", top=0)


@pytest.fixture(scope="module")
def tiny(train_quickly):
    return train_quickly([("a", "r", "b"), ("b", "r", "c"), ("c", "s", "a")], epochs=1)


def test_a_bundle_of_the_first_format_is_audited(tmp_path):
    old = Predictor.load(Path(__file__).parents[2] / "model/bundle/formats/1")
    assert audit(old, tmp_path / "out.csv", progress=False) == len(old.triples)
