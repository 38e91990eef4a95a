"""Graphs with known faults: wrong facts, and entities that are there twice."""

import string
from dataclasses import replace

import numpy as np
import polars as pl

from mckgc.model.graph.rows import Rows, degrees
from mckgc.training.data.graph import Graph
from mckgc.training.data.triple_sets import union


def swap_tails(graph: Graph, share: float, by_frequency: bool, seed: int) -> tuple[Graph, dict[tuple, tuple]]:
    """The graph with wrong tails in train, and for each wrong fact the one that it replaced, as ids."""
    rng, facts, wrong = np.random.default_rng(seed), graph.train.copy(), {}
    true = set(map(tuple, union(graph.train, graph.valid, graph.test).tolist()))
    tails = {relation: facts[facts[:, 1] == relation, 2] for relation in np.unique(facts[:, 1]).tolist()}
    pools = tails if by_frequency else {relation: np.unique(own) for relation, own in tails.items()}
    for at in rng.permutation(len(facts)):
        head, relation, _ = facts[at].tolist()
        drawn = rng.choice(pools[relation], 20).tolist()
        if others := [tail for tail in drawn if tail != head and (head, relation, tail) not in true]:
            facts[at, 2] = others[0]
            true.add((head, relation, others[0]))
            wrong[graph.ids_of(facts[at])] = graph.ids_of(graph.train[at])
        if len(wrong) >= share * len(facts):
            break
    return replace(graph, train=union(facts)), wrong


def _altered(label: str, rng: np.random.Generator) -> str:
    """Misspelled, reordered or abbreviated, with equal chances. One word can only be misspelled."""
    words = label.split()
    way = rng.integers(3) if len(words) > 1 else 0
    if way == 1:
        return f"{words[-1]}, {' '.join(words[:-1])}"
    if way == 2:
        return " ".join([f"{words[0][0]}.", *words[1:]])
    at, letter = rng.integers(max(len(label) - 1, 1)), rng.choice(list(string.ascii_lowercase))
    before, pair, after = label[:at], label[at : at + 2], label[at + 2 :]
    return before + str(rng.choice([pair[1:], pair[::-1], letter + pair[1:], letter + pair])) + after or label


def split_entities(graph: Graph, share: float, least_facts: int, seed: int) -> tuple[Graph, set[frozenset[str]]]:
    """The graph's training facts with some entities split in two, and the ids of each pair.

    A copy has the types, an altered label and about half of the facts. It has no text, picture or other side data.
    """
    rng, facts, count = np.random.default_rng(seed), graph.train.copy(), len(graph.entities)
    eligible = np.flatnonzero(degrees(facts, count) >= least_facts)
    chosen = rng.choice(eligible, round(share * len(eligible)), replace=False)
    ends: Rows = facts[:, ::2]
    for number, row in enumerate(chosen):
        places = rng.permutation(np.argwhere(ends == row))
        ends[tuple(places[: len(places) // 2].T)] = count + number
    originals = graph.entities[chosen]
    labels = [_altered(label, rng) for label in originals.select(pl.coalesce("label", "id")).to_series()]
    # The tables are sorted by id, and these come after any other.
    ids = [f"\U0010fffd{number:06}" for number in range(len(chosen))]
    lists = [name for name, kind in originals.schema.items() if kind == pl.List and name != "types"]
    copies = originals.select("types", pl.col(lists).list.head(0), id=pl.Series(ids), label=pl.Series(labels))
    vectors = {
        name: replace(
            it, vectors=np.pad(it.vectors, ((0, len(ids)), (0, 0))), present=np.pad(it.present, (0, len(ids)))
        )
        for name, it in graph.vectors.items()
    }
    entities = pl.concat([graph.entities, copies], how="diagonal")
    pairs = set(map(frozenset, zip(originals["id"], ids, strict=True)))
    return replace(graph, entities=entities, train=union(facts), vectors=vectors), pairs
