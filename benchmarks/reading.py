"""Time and peak memory of reading and checking a graph, from given folders or a generated file.

python -m benchmarks.reading --triples 10000000 --formats tsv csv parquet
python -m benchmarks.reading --triples 1000000 --formats wide.csv  # A table of a million rows, through `init`.
python -m benchmarks.reading FOLDER...
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mckgc.training.checks import check_graph
from mckgc.training.drafting.pipeline import init
from mckgc.training.reading import read_graph

FORMATS = ("tsv", "tsv.gz", "csv", "parquet", "jsonl", "nt", "wide.csv")


def write_triples(path: Path, count: int) -> None:
    """Facts over a tenth as many entities, with skewed degrees and with IRIs for ids."""
    random = np.random.default_rng(0)

    def skewed(size: int) -> pl.Series:
        return pl.Series((random.random(count) ** 2 * size).astype(np.int32))

    entities = max(count // 10, 2)
    numbers = pl.LazyFrame({"head": skewed(entities), "relation": skewed(200), "tail": skewed(entities)})
    facts = numbers.select(
        head=pl.format("http://example.org/resource/E{}", "head"),
        relation=pl.format("http://example.org/ontology/r{}", "relation"),
        tail=pl.format("http://example.org/resource/E{}", "tail"),
    )
    match path.name.partition(".")[2]:
        case "tsv":
            facts.sink_csv(path, separator="\t")
        case "tsv.gz":
            facts.sink_csv(path, separator="\t", compression="gzip", compression_level=1)
        case "csv":
            facts.sink_csv(path)
        case "parquet":
            facts.sink_parquet(path)
        case "jsonl":
            facts.sink_ndjson(path)
        case "wide.csv":
            rows = numbers.with_row_index("id").select(
                "id",
                title=pl.format('The book "{}", in two parts', "id"),
                authors=pl.format("Author {}, Author {}", "head", "tail"),
                genre=pl.format("Genre {}", "relation"),
                url=pl.format("https://example.org/covers/{}.jpg", "id"),
                **{f"count_{at}": pl.col("head") + at for at in range(15)},
            )
            rows.sink_csv(path)
        case "nt":
            lines = facts.select(pl.format("<{}> <{}> <{}> .", "head", "relation", "tail"))
            lines.sink_csv(path, include_header=False, quote_style="never")


def measure(path: Path) -> str:
    start, cpu_start = time.perf_counter(), time.process_time()
    graph = read_graph(path)
    read = time.perf_counter()
    report = check_graph(graph)
    end, cpu = time.perf_counter(), time.process_time() - cpu_start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return (
        f"| {path.name} | {report.triples:,} | {report.entities:,} "
        f"| {read - start:.1f} | {end - read:.1f} | {cpu:.1f} | {peak / 1e9:.2f} |"
    )


def time_init(path: Path) -> None:
    start, cpu_start = time.perf_counter(), time.process_time()
    init(path)
    print(f"| init {path.name} | | | {time.perf_counter() - start:.1f} | | {time.process_time() - cpu_start:.1f} | |")


def in_new_process[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    """So that each peak of memory is the measured run's own."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def generated(count: int, formats: list[str]) -> Iterator[Path]:
    for ending in formats:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / f"triples.{ending}"
            in_new_process(write_triples, path, count)
            if ending == "wide.csv":
                in_new_process(time_init, path)
            yield path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("graphs", nargs="*", type=Path, help="graph folders or triple files")
    parser.add_argument("--triples", type=int, default=10_000_000, help="size of the generated file")
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=["tsv"])
    options = parser.parse_args()
    print("| Graph | Triples | Entities | Read, s | Check, s | CPU, s | Peak, GB |")
    print("|---|---|---|---|---|---|---|")
    for path in options.graphs or generated(options.triples, options.formats):
        print(in_new_process(measure, path), flush=True)


if __name__ == "__main__":
    main()
