"""Test metrics with default settings over several seeds, or the paper's ablations.

    python -m benchmarks.accuracy GRAPH... --bundles FOLDER [--seeds 0 1 2]
    python -m benchmarks.accuracy GRAPH --bundles FOLDER --ablations NAME... [flags of mckgc train]

Bundles are kept in FOLDER, and one made from the same data, flags and code is not trained again.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.parts.runs import trained, variant
from mckgc.training.data.splits import split_facts
from mckgc.training.reading import read_graph
from mckgc.training.summary import Metrics

ABLATIONS = {
    "full": "",
    "no-image": "--modalities text",
    "no-text": "--modalities image",
    "structure": "--modalities none",
    "no-hyperbolic": "--spaces euclidean,spherical",
    "no-spherical": "--spaces euclidean,hyperbolic",
    "no-euclidean": "--spaces hyperbolic,spherical",
    "no-gates": "--no-gates",
    "no-mimcm": "--spaces none",
    "projection": "--projection",
    "complex-n3": "--modalities none --spaces none --no-gates",
}
HEADER = "MRR | Hits@1 | Hits@3 | Hits@10"


def cells(runs: list[Metrics]) -> str:
    """Means in points, and the MRR's standard deviation when there are several runs."""
    table = 100 * np.array([[run.mrr, run.hits_at_1, run.hits_at_3, run.hits_at_10] for run in runs])
    mrr, *hits = table.mean(0)
    spread = f" ± {table[:, 0].std(ddof=1):.2f}" if len(runs) > 1 else ""
    return " | ".join([f"{mrr:.2f}{spread}", *(f"{each:.1f}" for each in hits)])


def with_clean_validation(folder: Path, bundles: Path) -> Path:
    """A graph whose validation facts the trainer would carve gets them as a file, which saves each refit."""
    graph = read_graph(folder)
    split = split_facts(graph, seed=0, all_facts=False)
    if len(split.fit) == len(split.final):
        return folder
    return variant(folder, bundles / f"{folder.name}-carved", graph, train=split.fit, valid=split.valid)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("graphs", type=Path, nargs="+")
    parser.add_argument("--bundles", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--ablations", nargs="+", choices=ABLATIONS)
    options, shared_flags = parser.parse_known_args()
    print(f"| Graph | Model | MCKGC alone: {HEADER} | Default: {HEADER} | ECE at 1, at 10 | Longest run |")
    print("|---" * 12 + "|")
    for given in options.graphs:
        graph = with_clean_validation(given, options.bundles) if options.ablations else given
        for name in options.ablations or ["full"]:
            flags = [*ABLATIONS[name].split(), *shared_flags]
            bundles = {seed: options.bundles / f"{graph.name}-{name}-{seed}" for seed in options.seeds}
            runs, costs = zip(
                *(trained(graph, out, "--seed", seed, *flags) for seed, out in bundles.items()), strict=True
            )
            errors = np.mean([[run.calibration.error_at_1, run.calibration.error_at_10] for run in runs], 0)
            seconds, gigabytes = np.max(costs, 0)
            print(
                f"| {graph.name} | {name} | {cells([run.embedding_evaluation for run in runs])} "
                f"| {cells([run.evaluation for run in runs])} | {errors[0]:.3f}, {errors[1]:.3f} "
                f"| {seconds:.0f} s, {gigabytes:.1f} GB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
