"""Every comparison with a peer, in one run.

    python -m benchmarks GRAPH BUNDLE

GRAPH has splits, and BUNDLE was trained on it. Needs Linux, wrk, redis-server and the `bench` extra.
"""

import argparse
import os
import subprocess
import sys

from benchmarks.parts.runs import mckgc

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("graph")
parser.add_argument("bundle")
options = parser.parse_args()
# Where these are set they hold BLAS to an older processor.
environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
for module, *arguments in (
    ("http_service", options.bundle, "--all-routes"),
    ("pykeen_peer", options.graph, options.bundle),
):
    subprocess.run([sys.executable, "-m", f"benchmarks.{module}", *arguments], env=environment, check=True)
    print()
print("| Command | Seconds | GB |\n|---|---|---|")
for name, arguments in {"--help": [], "check": [options.graph], "evaluate": [options.bundle, options.graph]}.items():
    cost = mckgc(name, *arguments)
    print(f"| `mckgc {name}` | {cost.seconds:.2f} | {cost.gigabytes:.2f} |")
