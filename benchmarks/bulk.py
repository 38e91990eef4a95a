"""The bulk commands' speed and memory, with bulk prediction beside `/predict/batch`.

    python -m benchmarks.bulk BUNDLE [--queries 100000]

Each row has a process of its own with every core, and leaves out the loading of the bundle. The HTTP row is one
worker, whose client sends prepared bodies and parses nothing. Needs Linux.
"""

import argparse
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import orjson
import polars as pl
from tqdm import tqdm

from benchmarks.parts.traffic import sensible_queries
from benchmarks.reading import in_new_process
from mckgc.cli.parts.bulk import load_predictor
from mckgc.model.schema.requests import MAX_BATCH
from tests.servers import running_server

FORMATS = ("jsonl", "parquet", "csv")
HTTP_CONNECTIONS = 2
"""One batch is on its way while the other is answered."""


def peak_megabytes() -> float:
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def run_command(command: str, bundle: Path, queries: Path, out: Path) -> tuple[int, float, float, float]:
    """Items, seconds, and the peak memory once loaded and at the end."""
    from mckgc.training.bulk.discover import discover
    from mckgc.training.bulk.export import export_embeddings
    from mckgc.training.bulk.predict import predict_file

    # tqdm's own lock is a semaphore, which would outlive this process and be reported as leaked.
    tqdm.set_lock(threading.RLock())
    predictor = load_predictor(argparse.Namespace(bundle=bundle, out=out, device="cpu"))
    loaded, started = peak_megabytes(), time.perf_counter()
    if command == "predict":
        outcome = predict_file(predictor, queries, out, progress=False)
        if outcome.failed:
            raise RuntimeError(outcome.first_error)
        items = outcome.queries
    else:
        items = (discover if command == "discover" else export_embeddings)(predictor, out, progress=False)
    return items, time.perf_counter() - started, loaded, peak_megabytes()


def make_queries(bundle: Path, count: int) -> list[dict[str, str]]:
    """A small graph's queries are repeated. No cache is on, so that changes nothing."""
    from mckgc.model import Predictor

    predictor = Predictor.load(bundle, device="cpu")
    ids, relations = predictor.vocabulary.entities.ids, predictor.vocabulary.relations.ids
    pairs = islice(cycle(sensible_queries(predictor.triples, count)), count)
    return [{"head": ids[head], "relation": relations[relation]} for head, relation in pairs]


def time_http(bundle: Path, queries: list[dict[str, str]]) -> float:
    starts = range(0, len(queries), MAX_BATCH)
    bodies = [orjson.dumps({"queries": queries[start : start + MAX_BATCH]}) for start in starts]
    with running_server(bundle, device="cpu", cache_mb=0) as server:

        def send(body: bytes) -> None:
            headers = {"content-type": "application/json"}
            server.http.post("/predict/batch", content=body, headers=headers).raise_for_status()

        started = time.perf_counter()
        with ThreadPoolExecutor(HTTP_CONNECTIONS) as pool:
            list(pool.map(send, bodies))
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--queries", type=int, default=100_000)
    arguments = parser.parse_args()
    queries = in_new_process(make_queries, arguments.bundle, arguments.queries)

    print("| Work | Items | Seconds | µs an item | Speed beside HTTP | Peak MB, loaded | Peak MB, at the end |")
    print("|---|---|---|---|---|---|---|")
    http_seconds = time_http(arguments.bundle, queries)
    http_each = http_seconds / len(queries)
    print(f"| `/predict/batch` | {len(queries):,} queries | {http_seconds:.1f} | {http_each * 1e6:.0f} | | | |")
    with tempfile.TemporaryDirectory() as folder:
        every, tenth = Path(folder, "all.jsonl"), Path(folder, "tenth.jsonl")
        pl.DataFrame(queries).write_ndjson(every)
        pl.DataFrame(queries[: max(1, len(queries) // 10)]).write_ndjson(tenth)
        runs = [
            ("predict", "queries", tenth, "jsonl"),
            *(("predict", "queries", every, kind) for kind in FORMATS),
            ("discover", "facts", every, "csv"),
            *(("export", "entities", every, kind) for kind in FORMATS),
        ]
        for command, unit, source, kind in runs:
            out = Path(folder, f"out.{kind}")
            items, seconds, loaded, peak = in_new_process(run_command, command, arguments.bundle, source, out)
            each = seconds / max(items, 1)
            ratio = f"{http_each / each:.2f}x" if command == "predict" else ""
            print(
                f"| `{command}` to {kind} | {items:,} {unit} | {seconds:.1f} | {each * 1e6:.0f} | {ratio} "
                f"| {loaded:.0f} | {peak:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
