"""What a graph's numbers and dates add: the same training with and without them.

    python -m benchmarks.gains.attributes GRAPH... --work FOLDER [--seeds 0 1 2] [flags of mckgc train]

A folder of tables that has no graph.toml is copied, and gets the draft of `mckgc init` unedited.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.accuracy import HEADER, cells
from benchmarks.parts.runs import as_found, trained
from mckgc.model.encoders.modality import MODALITIES

WITHOUT = ["--modalities", ",".join(name for name in MODALITIES if name != "attributes")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("graphs", type=Path, nargs="+")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    options, shared_flags = parser.parse_known_args()
    options.work.mkdir(parents=True, exist_ok=True)
    print(f"| Graph | Attributes | MCKGC alone: {HEADER} | Default: {HEADER} | Longest run |")
    print("|---" * 11 + "|")
    for given in options.graphs:
        graph = as_found(given, options.work)
        for name, flags in (("without", WITHOUT), ("with", [])):
            bundles = {seed: options.work / f"{graph.name}-{name}-{seed}" for seed in options.seeds}
            runs, costs = zip(
                *(trained(graph, out, "--seed", seed, *flags, *shared_flags) for seed, out in bundles.items()),
                strict=True,
            )
            seconds, gigabytes = np.max(costs, 0)
            print(
                f"| {graph.name} | {name} | {cells([run.embedding_evaluation for run in runs])} "
                f"| {cells([run.evaluation for run in runs])} | {seconds:.0f} s, {gigabytes:.1f} GB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
