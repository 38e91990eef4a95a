"""Time and memory of serving, for bundles of any size.

    python -m benchmarks.scale BUNDLE...

Each is started twice with an empty cache folder: the first start precomputes, and builds the index if it is
approximate. Memory is the server's peak resident set, mapped files included, after a load of real queries.
"""

import argparse
import os
import re
import tempfile
import time
from pathlib import Path

from benchmarks.http_service import Target
from benchmarks.parts.traffic import API_KEY, pinned, post, sensible_queries
from mckgc.model.bundle.files import read_bundle
from tests.servers import Server, running_server


def peak_gigabytes(server: Server) -> float:
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bundles", type=Path, nargs="+")
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--index", default="auto", help="as for `mckgc serve`")
    options = parser.parse_args()
    print("| Entities | Floats | Index, recall | First start | Restart | Misses a second, one core | Memory |")
    print("|---" * 7 + "|")
    for bundle in options.bundles:
        model = read_bundle(bundle).model
        entities, relations = model.entities["id"], model.relations["id"]
        requests = [
            post("/predict/tail", h=entities[h], r=relations[r]) for h, r in sensible_queries(model.triples, 30_000)
        ]
        with tempfile.TemporaryDirectory() as os.environ["MCKGC_CACHE_DIR"]:
            started = time.perf_counter()
            with running_server(bundle, index=options.index) as server:
                first = f"{time.perf_counter() - started:.0f} s, {peak_gigabytes(server):.1f} GB"
            started = time.perf_counter()
            with running_server(bundle, prefix=pinned(0), api_keys=API_KEY, index=options.index) as server:
                restart = time.perf_counter() - started
                [timing] = Target(server.port, server.process.pid, options.seconds).misses(requests, [32])
                info = server.http.get("/info").json()
                print(
                    f"| {info['entities']:,} | {info['dimension']} "
                    f"| {info['index']['kind']}, {info['index']['recall']:.3f} "
                    f"| {first} | {restart:.0f} s | {timing.per_second:,.0f} | {peak_gigabytes(server):.1f} GB |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
