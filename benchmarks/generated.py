"""Writes a generated graph of any size: python -m benchmarks.generated FOLDER --entities 1000000

It is shaped like a catalogue. Entities fall into families, as many as each has members. A family has three relations,
and under each a few dozen of its members are the answers, by Zipf's law. So one of an entity's facts tells its family,
and so what its other facts are likely to be. One fact in ten leads to a hub of the whole graph instead.
"""

import argparse
import math
from pathlib import Path

import numpy as np
import polars as pl

RELATIONS, RELATIONS_A_FAMILY = 24, 3
ANSWERS = 32
TO_HUBS = 0.1
HELD_OUT = 2_000


def write_graph(folder: Path, entities: int, facts_an_entity: float = 2.0, seed: int = 0) -> Path:
    rng = np.random.default_rng(seed)
    count, families = round(entities * facts_an_entity), math.isqrt(entities)
    head, turn = np.arange(count) % entities, np.arange(count) // entities
    family, slot = head % families, (rng.integers(RELATIONS_A_FAMILY, size=entities)[head] + turn) % RELATIONS_A_FAMILY
    # A log-uniform rank is Zipf's law.
    member = slot * ANSWERS + ((ANSWERS + 1) ** rng.random(count) - 1).astype(np.int64)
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
