"""Time and memory of training and serving, for graphs of any size.

    python -m benchmarks.scale train GRAPH BUNDLE [--processes 2] [flags of mckgc train]
    python -m benchmarks.scale serve BUNDLE... [--index approximate]
    python -m benchmarks.scale {discover,audit,duplicates} BUNDLE...

Memory is each process's peak private memory, and in brackets its peak with the mapped files. A bundle is served twice
with an empty cache folder: the first start precomputes, and builds the index if it is approximate. Recall is against
the exact index.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.http_service import Target
from benchmarks.parts.memory import peaks_of_children
from benchmarks.parts.runs import summary_of
from benchmarks.parts.traffic import API_KEY, pinned, post, sensible_queries
from mckgc.model import Predictor
from tests.servers import running_server

RECALL_QUERIES = 500
REVIEWS = ("discover", "audit", "duplicates")


def time_training(graph: Path, bundle: Path, processes: int, flags: list[str]) -> None:
    launcher = [
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        f"--nproc-per-node={processes}",
    ]
    command = [sys.executable, *launcher * (processes > 1), "-m", "mckgc.cli", "train", graph, "--out", bundle, *flags]
    started = time.perf_counter()
    with peaks_of_children() as peaks:
        subprocess.run([*command, "--quiet"], stdout=subprocess.DEVNULL, check=True)
    seconds, summary = time.perf_counter() - started, summary_of(bundle)
    mrrs = [f"{100 * each.mrr:.2f}" for each in (summary.evaluation, summary.embedding_evaluation) if each]
    print("| Entities | Processes | Seconds, and an epoch's | Memory of each | MRR, and the embedding's |")
    print("|---" * 5 + "|")
    print(
        f"| {summary.checks['entities']:,} | {processes} | {seconds:.0f}, {summary.epochs[-1].seconds:.0f} "
        f"| {', '.join(map(str, sorted(peaks.values(), reverse=True)[:processes]))} "
        f"| {', '.join(mrrs)} |"
    )


def time_review(command: str, bundles: list[Path]) -> None:
    print("| Command | Entities | Seconds | Memory |\n|---|---|---|---|")
    for bundle in bundles:
        started = time.perf_counter()
        with tempfile.TemporaryDirectory() as folder, peaks_of_children() as peaks:
            arguments = [command, bundle, "--out", Path(folder, "out.csv"), "--quiet"]
            subprocess.run([sys.executable, "-m", "mckgc.cli", *arguments], check=True)
        seconds, entities = time.perf_counter() - started, summary_of(bundle).checks["entities"]
        print(f"| `{command}` | {entities:,} | {seconds:.0f} | {max(peaks.values())} |", flush=True)


def recalls(bundle: Path, index: str, queries: list[dict[str, str]]) -> list[float]:
    """The share of the exact index's top ten that this one finds: by the embedding, and re-ranked."""
    asked = [query | {"rerank": rerank} for rerank in (False, True) for query in queries]
    found, true = (
        [{each.id for each in result.predictions} for result in predictor.predict_batch(asked).results]
        for predictor in (Predictor.load(bundle, index=kind) for kind in (index, "exact"))
    )
    counts = np.array([(len(own & right), len(right)) for own, right in zip(found, true, strict=True)])
    return [float(shared / total) for shared, total in counts.reshape(2, -1, 2).sum(1)]


def time_serving(bundle: Path, index: str, seconds: int) -> None:
    started = time.perf_counter()
    with peaks_of_children() as first, running_server(bundle, ready=False, index=index) as server:
        server.wait_until_ready(3600)
        first_start = time.perf_counter() - started
    predictor = Predictor.load(bundle, index=index)
    entities, relations = predictor.vocabulary.entities.ids, predictor.vocabulary.relations.ids
    queries = [{"head": entities[h], "relation": relations[r]} for h, r in sensible_queries(predictor.triples, 30_000)]
    requests = [post("/predict/tail", **query) for query in queries]
    started = time.perf_counter()
    with (
        peaks_of_children() as peaks,
        running_server(bundle, prefix=pinned(0), api_keys=API_KEY, index=index) as server,
    ):
        restart = time.perf_counter() - started
        [timing] = Target(server.port, server.process.pid, seconds).misses(requests, [32])
    chosen = np.random.default_rng(0).permutation(len(queries))[:RECALL_QUERIES]
    recall, reranked = recalls(bundle, index, [queries[at] for at in chosen])
    print(
        f"| {len(entities):,} | {predictor.index_kind} | {recall:.3f}, {reranked:.3f} "
        f"| {first_start:.0f} s, {max(first.values())} | {restart:.0f} s | {timing.per_second:,.0f} "
        f"| {max(peaks.values())} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", choices=["train", "serve", *REVIEWS])
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--seconds", type=int, default=16)
    parser.add_argument("--index", default="auto", help="as for `mckgc serve`")
    options, flags = parser.parse_known_args()
    if options.work == "train":
        return time_training(*options.paths, options.processes, flags)
    if options.work in REVIEWS:
        return time_review(options.work, options.paths)
    print("| Entities | Index | Recall, and re-ranked | First start | Restart | Misses a second | Memory |")
    print("|---" * 7 + "|")
    for bundle in options.paths:
        with tempfile.TemporaryDirectory(dir=bundle.parent) as os.environ["MCKGC_CACHE_DIR"]:
            time_serving(bundle, options.index, options.seconds)
    return None


if __name__ == "__main__":
    main()
