import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mckgc.cli.main import main
from mckgc.model import Predictor
from mckgc.model.bundle.files import read_bundle
from mckgc.model.bundle.manifest import read_manifest
from mckgc.model.errors import DataError
from mckgc.training import evaluate, update
from mckgc.training.bulk.discover import discover
from mckgc.training.reading import read_graph
from mckgc.training.updating.decisions import RULINGS, Decisions, rulings_on


def rulings(*rows):
    return pl.DataFrame([(*row, "here") for row in rows], RULINGS, orient="row")


def facts_of(it, triples):
    return set(rulings_on(triples, it.entities, it.relations, "true").select("head", "relation", "tail").rows())


@given(st.lists(st.tuples(*[st.sampled_from("abcdefg")] * 2)), st.integers(0, 5))
def test_merges_join_what_is_connected_and_repeating_them_changes_nothing(pairs, first):
    merges = rulings(*((kept, "", other, "same") for kept, other in pairs))
    merged = Decisions().followed_by(merges[:first]).followed_by(merges[first:])
    groups = {id_: {id_} for id_ in "abcdefg"}
    for one, other in pairs:
        groups |= dict.fromkeys(joined := groups[one] | groups[other], joined)
    for group in groups.values():
        [survivor] = group - merged.survivors.keys()
        assert {merged.survivors.get(id_, id_) for id_ in group} == {survivor}
    assert merged.followed_by(merges).survivors == merged.survivors


def test_the_end_of_a_chain_survives_in_any_order():
    chain = rulings(("b", "", "c", "same"), ("a", "", "b", "same"))
    for rows in (chain, chain.reverse()):
        assert Decisions().followed_by(rows).survivors == {"b": "a", "c": "a"}


def test_a_later_decision_overrules_an_earlier_one_but_cannot_undo_a_merge():
    first = Decisions().followed_by(rulings(("a", "r", "c", "false"), ("b", "", "a", "distinct")))
    second = first.followed_by(rulings(("b", "r", "c", "true"), ("a", "", "b", "same")))
    assert second.rulings.drop("place").rows() == [("a", "r", "c", "true")]
    with pytest.raises(DataError, match="an earlier update has merged them"):
        second.followed_by(rulings(("a", "", "b", "distinct")))


@pytest.fixture(scope="module")
def curated(bundle, predictor, model, tmp_path_factory):
    """The bundle after three files of decisions, the files, and the facts that they make true and false."""
    folder = tmp_path_factory.mktemp("curated")
    discover(predictor, folder / "found.csv", top=30, relations=["citizen_of"], progress=False)
    merged = ["person1", "person2", "person3"]
    found = pl.read_csv(folder / "found.csv").filter(~pl.col("head").is_in(merged)).head(3)
    found.with_columns(decision=pl.Series(["add", "reject", None])).write_csv(folder / "found.csv")
    added, rejected, _ = found["head", "relation", "tail"].rows()
    kept, removed, replaced = sorted(it for it in facts_of(model, model.triples) if it[1] == "in_country")[:3]
    doubts = [(*kept, None, "keep"), (*removed, None, "remove"), (*replaced, "city0", "replace")]
    names = ["head", "relation", "tail", "replacement_tail", "decision"]
    pl.DataFrame(doubts, names, orient="row").write_ndjson(folder / "doubts.jsonl")
    (folder / "pairs.csv").write_text("id,other,decision\nperson2,person3,merge\nperson1,person2,merge\nfirm2,firm1,no")
    files = [folder / name for name in ("found.csv", "doubts.jsonl", "pairs.csv")]
    update(bundle, out=folder / "bundle", decisions=files, progress=False)
    return folder / "bundle", files, {added, kept, (*replaced[:2], "city0")}, {rejected, removed, replaced}


def assert_decided(bundle, true, false):
    predictor = Predictor.load(bundle)
    model = predictor.ranker.model
    assert (facts_of(model, model.confirmed), facts_of(model, model.removed)) == (true, false)
    assert [model.entities["id"][row] for row in model.distinct.ravel().tolist()] == ["firm1", "firm2"]
    assert {(it.known, it.probability) for it in predictor.score(true).results} == {(True, 1)}
    assert {(it.known, it.probability) for it in predictor.score(false).results} == {(False, 0)}
    assert predictor.entity("person3") == predictor.entity("person1")
    assert not {"person2", "person3"} & set(model.entities["id"])


def test_decisions_are_applied_and_a_merged_id_answers_as_its_survivor(curated, model, graph_folder):
    bundle, _, true, false = curated
    assert_decided(bundle, true, false)
    predictor, survivor = Predictor.load(bundle), {"person2": "person1", "person3": "person1"}
    moved = {tuple(survivor.get(it, it) for it in fact) for fact in facts_of(model, model.triples)}
    assert facts_of(predictor.ranker.model, predictor.triples) == moved - false | true
    assert predictor.predict_tail("person3", "knows") == predictor.predict_tail("person1", "knows")
    assert [it.id for it in predictor.predict_tail("person9", "knows", candidates=["person2"])] == ["person1"]
    assert predictor.entities("person3").entities[0].id == "person1"
    graph = read_graph(graph_folder)
    held_out = [it for it in facts_of(graph, graph.test) if it not in true | false and it[1] != "knows"]
    assert evaluate(bundle, [*held_out, ("person3", "knows", "city1")]).queries == 2 * len(held_out) + 2


def test_applying_decisions_again_or_syncing_the_same_data_changes_nothing(curated, updated, graph_folder):
    bundle, files, _, _ = curated
    for again in (updated(None, bundle, decisions=files), updated(graph_folder, bundle, sync=True)):
        assert read_manifest(again).version == read_manifest(bundle).version
        assert not any(read_bundle(again).summary["changes"].values())


def test_later_data_may_still_use_a_merged_id(curated, updated):
    bundle, _, true, false = curated
    later = updated([("person3", "admires", "newcomer"), ("person2", "admires", "person1")], bundle)
    assert_decided(later, true, false)
    model = read_bundle(later).model
    assert [it for it in facts_of(model, model.triples) if it[1] == "admires"] == [("person1", "admires", "newcomer")]


def test_a_new_training_takes_over_a_bundles_decisions(curated, graph_folder, train_quickly):
    bundle, _, true, false = curated
    assert_decided(train_quickly(graph_folder, decisions=bundle, rerank=False, epochs=1), true, false)


def test_a_refused_file_leaves_the_bundle_as_it_was_and_a_good_one_replaces_it(curated, updated, tmp_path, capsys):
    bundle = updated(None, curated[0], decisions=curated[1][0])
    version, file = read_manifest(bundle).version, tmp_path / "more.csv"
    file.write_text("id,other,decision\ncity1,city7,merge\ncity2,nowhere,merge\n")
    assert main(["update", str(bundle), "--decisions", str(file)]) == 1
    assert "more.csv, line 3: there is no entity 'nowhere'" in capsys.readouterr().err
    assert read_manifest(bundle).version == version
    file.write_text("id,other,decision\ncity1,city7,merge\n")
    assert main(["update", str(bundle), "--decisions", str(file)]) == 0
    assert "0 deleted, 1 merged" in capsys.readouterr().out
    assert Predictor.load(bundle).entity("city7").id == "city1"
