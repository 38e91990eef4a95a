import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mckgc.model.evidence.rules import MAX_PATHS, walk
from mckgc.model.graph.adjacency import build_adjacency
from mckgc.model.graph.rows import both_directions
from mckgc.training.mining.rules import build_rules, mine_rules

DIRECTED = st.integers(0, 3)


def listed(paths, nodes):
    """{(body, entities visited): chance}"""
    visited = [(int(paths.entity[0]),)]
    for path in range(1, len(paths.node)):
        visited.append((*visited[paths.parent[path]], int(paths.entity[path])))
    return {(nodes[paths.node[p]][1:], visited[p]): paths.chance[p] for p in range(1, len(visited))}


@given(
    facts=st.sets(st.tuples(st.integers(0, 3), st.integers(0, 1), st.integers(0, 3)), min_size=1, max_size=14),
    bodies=st.sets(st.lists(DIRECTED, min_size=1, max_size=3).map(tuple), max_size=12),
)
def test_a_walk_finds_every_simple_path_of_every_rule(facts, bodies):
    triples = np.array(sorted(facts), np.int32)
    edges, steps = build_adjacency(triples, 4), both_directions(triples).tolist()
    rules, nodes = build_rules({(0, *body): 0.5 for body in bodies}, 2)
    expected = {}
    for body in bodies:
        frontier = {(0,): 1.0}
        for length, relation in enumerate(body, 1):
            onward = {}
            for path, chance in frontier.items():
                targets = [target for source, r, target in steps if (source, r) == (path[-1], relation)]
                onward |= {(*path, target): chance / len(targets) for target in targets if target not in path}
            frontier = onward
            expected |= {(body[:length], path): chance for path, chance in frontier.items()}
    assert listed(walk(rules, edges, edges, 0, 0, 0), nodes) == pytest.approx(expected)


def test_a_hub_with_a_million_edges_is_mined_and_walked_within_the_caps():
    spokes = np.arange(1, 1_000_001, dtype=np.int32)
    triples = np.stack([spokes, 0 * spokes, 0 * spokes], 1)
    triples = np.concatenate([triples, triples[:5000] + np.array([0, 1, 0], np.int32)])
    edges = build_adjacency(triples, len(spokes) + 1)
    rules = mine_rules(edges, triples, 2, seed=0)
    for row, relation in ((0, 3), (7, 2)):
        assert 1 < len(walk(rules, edges, edges, row, row, relation).node) <= MAX_PATHS


def test_a_rule_has_the_confidence_with_which_it_holds():
    people = range(10, 410)
    born = [(person, 0, person % 5) for person in people]
    located = [(city, 1, 5 + city) for city in range(5)]
    citizen = [(person, 2, 5 + (person + (person % 4 == 0)) % 5) for person in people]
    triples = np.array(born + located + citizen, np.int32)
    edges = build_adjacency(triples, 410)
    rules = mine_rules(edges, triples, 3, seed=0)
    paths = walk(rules, edges, edges, 11, 11, 4)
    [path] = [p for p in range(len(paths.node)) if rules.relation[paths.node[[paths.parent[p], p]]].tolist() == [0, 2]]
    assert paths.entity[path] == 6
    assert rules.confidence[paths.node[path]] == pytest.approx(0.75, abs=0.01)


def test_facts_that_nothing_else_supports_give_no_rule():
    triples = np.array([(2 * pair, 0, 2 * pair + 1) for pair in range(200)], np.int32)
    assert not mine_rules(build_adjacency(triples, 400), triples, 1, seed=0).confidence.any()
