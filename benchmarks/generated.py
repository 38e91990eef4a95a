"""Writes a generated graph of any size: python -m benchmarks.generated FOLDER --entities 1000000

Entities fall into communities, and each relation leads from one community to another, so there is something
to learn. Answers are drawn by a power law, so a few entities are hubs and most have two or three facts.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

RELATIONS = 24
COMMUNITY = 250
HELD_OUT = 2_000


def write_graph(folder: Path, entities: int, facts_an_entity: float = 2.0, seed: int = 0) -> Path:
    rng = np.random.default_rng(seed)
    count, communities = round(entities * facts_an_entity), entities // COMMUNITY
    head = np.concatenate([np.arange(entities), rng.integers(entities, size=count - entities)])
    relation = (head % communities + rng.integers(3, size=count)) % RELATIONS
    target = rng.integers(communities, size=(communities, RELATIONS))[head % communities, relation]
    # A log-uniform rank is Zipf's law. One fact in five leads to a hub of the whole graph instead.
    local = (COMMUNITY ** rng.random(count) - 1).astype(np.int64) * communities + target
    tail = np.where(rng.random(count) < 0.2, (communities ** rng.random(count) - 1).astype(np.int64), local)
    names = {"head": "e{}", "relation": "r{}", "tail": "e{}"}
    table = pl.DataFrame({"head": head, "relation": relation, "tail": tail}).unique(maintain_order=True)
    table = table.select(pl.format(name, column).alias(column) for column, name in names.items())
    table = table.sample(fraction=1, shuffle=True, seed=seed)
    folder.mkdir(parents=True, exist_ok=True)
    splits = {"test": table[:HELD_OUT], "valid": table[HELD_OUT : 2 * HELD_OUT], "train": table[2 * HELD_OUT :]}
    for name, rows in splits.items():
        rows.write_csv(folder / f"{name}.tsv", separator="\t")
    return folder


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--entities", type=int, default=1_000_000)
    arguments = parser.parse_args()
    write_graph(arguments.folder, arguments.entities)
