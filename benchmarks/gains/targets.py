"""What naming a relation with `--predict` gains for it, on the same held-out facts.

    python -m benchmarks.gains.targets GRAPH RELATION --work FOLDER [--seeds 0] [--dimension N]

A fifth of the relation's facts is the test set, and the rest of the graph is the training set.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from mckgc.training import train
from mckgc.training.data.graph import Graph
from mckgc.training.data.triple_sets import NO_FACTS, union, without
from mckgc.training.reading import read_graph


def with_test_set(graph: Graph, relation: str, seed: int) -> Graph:
    facts = union(graph.train, graph.valid, graph.test)
    own = facts[facts[:, 1] == graph.relations["id"].index_of(relation)]
    test = union(np.random.default_rng(seed).permutation(own)[: len(own) // 5])
    return replace(graph, train=without(facts, test), valid=NO_FACTS, test=test, has_splits=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("graph", type=Path)
    parser.add_argument("relation")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--dimension", type=int, help="for a quicker trial")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    print("| Seed | Named | Queries | MCKGC alone: MRR | Default: MRR | Seconds |\n" + "|---" * 6 + "|")
    for seed in options.seeds:
        graph = with_test_set(read_graph(options.graph), options.relation, seed)
        for predict in ([], [options.relation]):
            settings = {"seed": seed, "predict": predict, "dimension": options.dimension}
            run = train(graph, options.work / f"{seed}-{len(predict)}", progress=False, **settings)
            figures = f"{100 * run.embedding_evaluation.mrr:.1f} | {100 * run.evaluation.mrr:.1f} | {run.seconds:.0f}"
            print(f"| {seed} | {'yes' if predict else 'no'} | {run.evaluation.queries} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
