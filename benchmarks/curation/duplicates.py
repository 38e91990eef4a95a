"""How many of the first pairs of `mckgc duplicates` are planted ones, beside matching labels alone.

    python -m benchmarks.curation.duplicates GRAPH... --work FOLDER [--seed 0 ...] [--untouched 50]

Of the entities with six facts or more, 3% are split in two. The copy has half of the facts, and a label that is
misspelled, reordered or abbreviated. As many first pairs as were planted are read. A duplicate that the graph already
had counts as a miss. `duplicates` reads no learned weight, so the models here are as small as can be.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import polars as pl
from rapidfuzz import fuzz, process, utils

from benchmarks.parts.planting import split_entities
from benchmarks.parts.runs import as_found
from mckgc.model import Predictor
from mckgc.training import duplicates, train
from mckgc.training.data.graph import Graph
from mckgc.training.reading import read_graph

SHARE, LEAST_FACTS = 0.03, 6
LABELS_AT_ONCE = 1_000


def found_in(graph: Graph, bundle: Path) -> tuple[pl.DataFrame, float]:
    train(graph, bundle, epochs=1, dimension=4, rerank=False, progress=False)
    predictor, started = Predictor.load(bundle), time.perf_counter()
    duplicates(predictor, out := bundle.with_suffix(".parquet"), progress=False)
    return pl.read_parquet(out), time.perf_counter() - started


def by_labels(graph: Graph, count: int) -> list[frozenset[str]]:
    """The pairs with the fewest edits between their sorted words, of all pairs."""
    ids, labels = graph.entities["id"], graph.entities.select(pl.coalesce("label", "id")).to_series()
    labels, best = [" ".join(sorted(utils.default_process(label).split())) for label in labels], []
    for start in range(0, len(labels), LABELS_AT_ONCE):
        scores = process.cdist(
            labels[start : start + LABELS_AT_ONCE], labels[start:], scorer=fuzz.ratio, score_cutoff=70
        )
        best += [(-scores[a, b], start + a, start + b) for a, b in np.argwhere(np.triu(scores, 1)).tolist()]
    # Ties are broken at random, since the copies come last.
    shuffled = [best[at] for at in np.random.default_rng(0).permutation(len(best))]
    return [frozenset((ids[a], ids[b])) for _, a, b in sorted(shuffled, key=lambda each: each[0])[:count]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("graphs", type=Path, nargs="+")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--seed", type=int, nargs="+", default=[0], help="for the choice of entities and labels")
    parser.add_argument("--untouched", type=int, default=0, help="also print this many pairs of each graph as it is")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    graphs = {folder.name: read_graph(as_found(folder, options.work)) for folder in options.graphs}
    print("| Graph | Seed | Planted | Right | Mean probability | Labels alone | Found in twice as many | Seconds |")
    print("|---" * 8 + "|")
    for name, graph in graphs.items():
        for seed in options.seed:
            split, planted = split_entities(graph, SHARE, LEAST_FACTS, seed)
            (table, seconds), count = found_in(split, options.work / f"{name}-split-{seed}"), len(planted)
            pairs = list(map(frozenset, table.select("id", "other").rows()))
            ours, plain, deeper = (
                len(planted.intersection(each)) / count
                for each in (pairs[:count], by_labels(split, count), pairs[: 2 * count])
            )
            cells = f"{ours:.1%} | {table['probability'][:count].mean():.2f} | {plain:.1%} | {deeper:.1%}"
            print(f"| {name} | {seed} | {count} | {cells} | {seconds:.0f} |", flush=True)
    for name, graph in graphs.items() if options.untouched else ():
        print(f"\n{name}, untouched:")
        for row in found_in(graph, options.work / f"{name}-untouched")[0].head(options.untouched).iter_rows(named=True):
            print("{probability:.2f} | {label} | {other_label} | {shared}".format(**row))


if __name__ == "__main__":
    main()
