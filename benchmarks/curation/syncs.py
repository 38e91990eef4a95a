"""Whether updates keep up with training again.

    python -m benchmarks.curation.syncs thirty GRAPH --work FOLDER    # of a graph that grows, and is corrected
    python -m benchmarks.curation.syncs dense GRAPH --work FOLDER     # one update with a twentieth of the facts

Both use the training split alone for what changes, and the test split alone to measure.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from mckgc.training import evaluate, train, update
from mckgc.training.data.graph import Graph, translate
from mckgc.training.data.triple_sets import union, without
from mckgc.training.reading import read_graph

LATE_FACTS, WRONG_FACTS = 0.25, 0.03
LATE_ENTITIES, DELETED_ENTITIES, LATE_DESCRIPTIONS = 0.05, 0.03, 0.05
ADDED_TO_DENSE = 0.05


def snapshots(graph: Graph, syncs: int, seed: int) -> list[Graph]:
    """The graph at first and after each change.

    Facts, entities and descriptions arrive, and other entities go. It starts with wrong facts, which go too.
    """
    rng, entities = np.random.default_rng(seed), len(graph.entities)

    def times(count: int, share: float, otherwise: int) -> np.ndarray:
        return np.where(rng.random(count) < share, rng.integers(1, syncs + 1, count), otherwise)

    born, described = times(entities, LATE_ENTITIES, 0), times(entities, LATE_DESCRIPTIONS, 0)
    deleted, known = times(entities, DELETED_ENTITIES, syncs + 1), times(len(graph.train), LATE_FACTS, 0)
    by_relation = graph.train[np.lexsort((rng.random(len(graph.train)), graph.train[:, 1]))]
    swapped = np.column_stack([by_relation[:, :2], np.roll(by_relation[:, 2], 1)])
    wrong = without(swapped[rng.random(len(swapped)) < WRONG_FACTS], union(graph.train, graph.valid, graph.test))
    corrected = times(len(wrong), 1, 0)

    def at(step: int) -> Graph:
        blank = {name: pl.when(pl.Series(described <= step)).then(name).alias(name) for name in ("label", "text")}
        table = graph.entities.with_columns(**blank).filter((born <= step) & (step < deleted))
        facts = union(graph.train[known <= step], wrong[step < corrected])
        rows = (translate(split, graph, table, graph.relations) for split in (facts, graph.valid, graph.test))
        train, valid, test = (split[(split >= 0).all(1)] for split in rows)
        return replace(graph, entities=table, train=train, valid=valid, test=test, vectors={})

    return [at(step) for step in range(syncs + 1)]


def timed(action, *arguments, **options) -> float:
    started = time.perf_counter()
    action(*arguments, progress=False, **options)
    return time.perf_counter() - started


def report(name: str, bundle: Path, graph: Graph, seconds: float) -> None:
    reranked, alone = (100 * evaluate(bundle, graph, rerank=rerank).mrr for rerank in (True, False))
    print(f"| {name} | {reranked:.2f} | {alone:.2f} | {seconds:.1f} |", flush=True)


def thirty(graph: Graph, work: Path, syncs: int, seed: int, settings: dict) -> None:
    first, *later = snapshots(graph, syncs, seed)
    bundle = work / "synced"
    report("At first, on the test facts of that time", bundle, first, timed(train, first, bundle, **settings))
    seconds = [timed(update, bundle, snapshot, sync=True) for snapshot in later]
    report(f"After {syncs} syncs (mean time)", bundle, later[-1], float(np.mean(seconds)))
    report("Trained again", work / "again", later[-1], timed(train, later[-1], work / "again", **settings))


def dense(graph: Graph, work: Path, seed: int, settings: dict) -> None:
    """The late facts are filtered out of every ranking, so that knowing them is no gain in itself."""
    late = np.random.default_rng(seed).random(len(graph.train)) < ADDED_TO_DENSE
    before, after = work / "before", work / "updated"
    report("Before", before, graph, timed(train, replace(graph, train=graph.train[~late]), before, **settings))
    facts = [graph.ids_of(fact) for fact in graph.train[late]]
    report(f"Updated with {len(facts):,} facts", after, graph, timed(update, before, facts, after))
    report("Trained again", work / "again", graph, timed(train, graph, work / "again", **settings))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("case", choices=["thirty", "dense"])
    parser.add_argument("graph", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0, help="of the changes")
    parser.add_argument("--syncs", type=int, default=30)
    parser.add_argument("--quick", action="store_true", help="train smaller models, for a trial")
    options = parser.parse_args()
    graph, work = read_graph(options.graph), options.work / f"{options.graph.name}-{options.case}"
    settings = {"folds": 0, "epochs": 8, "dimension": 128} if options.quick else {}
    print("| | MRR | MRR, `--no-rerank` | Seconds |\n|---|---|---|---|")
    if options.case == "thirty":
        thirty(graph, work, options.syncs, options.seed, settings)
    else:
        dense(graph, work, options.seed, settings)


if __name__ == "__main__":
    main()
