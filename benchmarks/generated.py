"""Writes a generated graph of any size: python -m benchmarks.generated FOLDER --entities 1000000

It is shaped like a catalogue. Entities fall into families, and each family has three relations, with a few usual
answers to each among its own members. So one of an entity's facts tells its family, and so its other facts, and the
answers are spread over an eighth of all entities. One fact in ten leads to a hub of the whole graph instead.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

RELATIONS, RELATIONS_A_FAMILY = 24, 3
FAMILY = 100
ANSWER_SHARES = (0.6, 0.25, 0.1, 0.05)
TO_HUBS = 0.1
HELD_OUT = 500


def write_graph(folder: Path, entities: int, facts_an_entity: float = 2.0, seed: int = 0) -> Path:
    rng = np.random.default_rng(seed)
    count, families = round(entities * facts_an_entity), entities // FAMILY
    head, turn = np.arange(count) % entities, np.arange(count) // entities
    family, slot = head % families, (rng.integers(RELATIONS_A_FAMILY, size=entities)[head] + turn) % RELATIONS_A_FAMILY
    member = slot * len(ANSWER_SHARES) + rng.choice(len(ANSWER_SHARES), count, p=ANSWER_SHARES)
    # A log-uniform rank is Zipf's law.
    hub = entities - (families ** rng.random(count)).astype(np.int64)
    tail = np.where(rng.random(count) < TO_HUBS, hub, member * families + family)
    names = {"head": "e{}", "relation": "r{}", "tail": "e{}"}
    table = pl.DataFrame({"head": head, "relation": (family + slot) % RELATIONS, "tail": tail})
    table = table.filter(pl.col("head") != pl.col("tail")).unique(maintain_order=True)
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
