"""Test metrics with default settings over several seeds, or the paper's ablations.

    python -m benchmarks.accuracy GRAPH... --bundles FOLDER [--seeds 0 1 2]
    python -m benchmarks.accuracy GRAPH --bundles FOLDER --ablations [NAME...]

Bundles are kept in FOLDER, and one that is already there is not trained again.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.runs import trained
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("graphs", type=Path, nargs="+")
    parser.add_argument("--bundles", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--ablations", nargs="*", choices=ABLATIONS)
    options = parser.parse_args()
    names = ["full"] if options.ablations is None else options.ablations or list(ABLATIONS)
    print(f"| Graph | Model | MCKGC alone: {HEADER} | Default: {HEADER} | ECE at 1, at 10 | Longest run |")
    print("|---" * 12 + "|")
    for graph in options.graphs:
        for name in names:
            runs, costs = zip(
                *(
                    trained(
                        graph,
                        options.bundles / f"{graph.name}-{name}-{seed}",
                        "--seed",
                        seed,
                        *ABLATIONS[name].split(),
                    )
                    for seed in options.seeds
                ),
                strict=True,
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
