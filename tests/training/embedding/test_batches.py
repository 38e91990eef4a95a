from collections import Counter
from itertools import groupby

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mckgc.model.graph.adjacency import build_adjacency
from mckgc.model.graph.rows import both_directions
from mckgc.training.embedding.batches import TOGETHER, sampled_answers, shuffled

entities = st.integers(0, 7)


def test_an_epoch_has_every_row_once_and_a_querys_answers_in_short_runs():
    hub = [(0, 0, answer) for answer in range(20 * TOGETHER)]
    queries = np.array(hub + [(subject, 1, answer) for subject in range(2000) for answer in range(2)], np.int32)
    order = shuffled(queries, np.random.default_rng(0)).tolist()
    assert sorted(order) == sorted(queries.tolist())
    runs = [(key, len(list(rows))) for key, rows in groupby(order, lambda row: row[:2])]
    assert Counter(size for key, size in runs if key == [0, 0]) == {TOGETHER: 20}
    assert Counter(size for key, size in runs if key != [0, 0]) == {2: 2000}
    assert runs != sorted(runs)


@given(st.sets(st.tuples(entities, st.integers(0, 1), entities), max_size=60), st.sets(entities))
def test_sampled_answers_are_those_of_a_plain_search(facts, sampled):
    triples, sampled = np.array(list(facts), np.int32).reshape(-1, 3), sorted(sampled)
    queries = [(subject, relation) for subject in range(8) for relation in range(4)]
    true = both_directions(triples).tolist()
    expected = [
        [asker, column]
        for asker, query in enumerate(queries)
        for column, answer in enumerate(sampled)
        if [*query, answer] in true
    ]
    found = sampled_answers(build_adjacency(triples, 8), np.array(queries, np.int32), np.array(sampled, np.int64))
    assert found.T.tolist() == expected
