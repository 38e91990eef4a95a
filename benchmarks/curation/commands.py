"""The time of the commands that curate a graph, in Python and from the command line.

    python -m benchmarks.curation.commands GRAPH BUNDLE [--only NAME...]

In Python the bundle is already loaded, and the imports are done.
"""

import argparse
import tempfile
import time
from pathlib import Path

from benchmarks.parts.runs import mckgc
from mckgc.model import Predictor
from mckgc.training import audit, discover, duplicates, evaluate, update


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("graph", type=Path)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME")
    options = parser.parse_args()
    graph, bundle, predictor = options.graph, options.bundle, Predictor.load(options.bundle)
    print("| Command | Python, seconds | Command line, seconds | GB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        out, synced = Path(folder, "out.csv"), Path(folder, "bundle")
        commands = {
            "evaluate": (lambda: evaluate(bundle, graph), [graph]),
            "discover": (lambda: discover(predictor, out, explain=True, progress=False), ["--out", out, "--explain"]),
            "audit": (lambda: audit(predictor, out, progress=False), ["--out", out]),
            "duplicates": (lambda: duplicates(predictor, out, progress=False), ["--out", out]),
            "update": (
                lambda: update(bundle, graph, out=synced, sync=True, progress=False),
                [graph, "--out", synced, "--sync"],
            ),
        }
        for name in options.only or commands:
            (work, flags), started = commands[name], time.perf_counter()
            work()
            seconds, cost = time.perf_counter() - started, mckgc(name, bundle, *flags)
            print(f"| `{name}` | {seconds:.1f} | {cost.seconds:.1f} | {cost.gigabytes:.1f} |", flush=True)


if __name__ == "__main__":
    main()
