from dataclasses import replace

import numpy as np
import pytest
from graphs import world

from mckgc.model.errors import SettingsError
from mckgc.training.data.splits import split_facts
from mckgc.training.data.triple_sets import union
from mckgc.training.reading import read_graph


def as_set(triples):
    return set(map(tuple, triples.tolist()))


def split(graph, seed=0):
    return split_facts(graph, seed, all_facts=False)


@pytest.mark.parametrize("seed", range(3))
def test_one_file_is_partitioned_with_twins_kept_together(seed):
    graph = read_graph(world()[0])
    parts, knows = split(graph, seed), graph.relations["id"].index_of("knows")
    assert sorted(np.concatenate([parts.fit, parts.valid, parts.report]).tolist()) == graph.train.tolist()
    for part in map(as_set, (parts.fit, parts.valid, parts.report)):
        twins = {(tail, knows, head) for head, relation, tail in part if relation == knows}
        assert twins
        assert twins <= part


def test_a_missing_twin_is_implied():
    facts = [fact for n, fact in enumerate(world()[0]) if fact[1] != "knows" or n % 15]
    graph = read_graph(facts)
    implied = [graph.ids_of(triple) for triple in split(graph).implied]
    assert implied
    assert all(
        (tail, relation, head) in facts and (head, relation, tail) not in facts for head, relation, tail in implied
    )


def test_validation_rows_that_are_in_train_or_test_are_dropped_and_reported(graph_folder):
    graph = read_graph(graph_folder)
    parts = split(replace(graph, valid=union(graph.valid, graph.train[:30], graph.test[:20])))
    assert as_set(parts.valid) == as_set(graph.valid)
    assert "50 validation rows" in parts.notes[0]


@pytest.mark.parametrize("rows", [0, 600])
def test_without_usable_validation_rows_some_are_carved_from_train(graph_folder, rows):
    graph = read_graph(graph_folder)
    parts = split(replace(graph, valid=union(graph.train[:rows], graph.test[: rows // 10])))
    assert len(parts.valid) > 50
    assert as_set(parts.valid) == as_set(graph.train) - as_set(parts.fit)
    assert as_set(parts.final) == as_set(graph.train)


def test_each_fold_holds_out_its_own_facts_with_their_twins_and_learns_the_rest():
    graph = read_graph(world()[0])
    parts, knows = split(graph), graph.relations["id"].index_of("knows")
    folds = [tuple(map(as_set, parts.fold(number))) for number in range(2)]
    for learned, held_out in folds:
        assert len(held_out) > 100
        assert learned == (as_set(parts.fit) | as_set(parts.valid)) - held_out
        assert not {(tail, knows, head) for head, relation, tail in held_out if relation == knows} & learned
    assert not folds[0][1] & folds[1][1]


@pytest.mark.parametrize("has_splits", [False, True])
def test_more_is_held_out_of_a_relation_that_is_named_and_nothing_is_lost(has_splits):
    graph = replace(read_graph(world()[0]), has_splits=has_splits)
    usual, named = split(graph), split_facts(graph, 0, False, ["works_at"])
    assert len(named.targeted(named.valid)) == pytest.approx(0.15 * 240, abs=10)
    assert as_set(named.valid) - as_set(named.targeted(named.valid)) <= as_set(usual.valid)
    assert sorted(np.concatenate([named.fit, named.valid, named.report]).tolist()) == graph.train.tolist()
    in_folds = union(*(named.fold(number)[1] for number in range(3)))
    assert as_set(named.targeted(in_folds)) == as_set(named.targeted(named.fit))


def test_an_unknown_relation_to_predict_is_refused_with_those_that_exist():
    with pytest.raises(SettingsError, match=r"'treats'.*born_in"):
        split_facts(read_graph(world()[0]), 0, False, ["treats"])
