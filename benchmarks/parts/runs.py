"""Running `mckgc` as a user does, with its time and peak memory."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from mckgc.cli.freshness import Freshness
from mckgc.model.errors import DataError
from mckgc.model.graph.rows import Rows
from mckgc.training import init
from mckgc.training.data.graph import Graph
from mckgc.training.reading import read_graph
from mckgc.training.summary import Summary


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def mckgc(*arguments: object) -> Cost:
    started = time.perf_counter()
    command = [sys.executable, "-m", "mckgc.cli", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        log = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed:\n{log[-2000:]}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 1e6)


def summary_of(bundle: Path) -> Summary:
    return Summary.model_validate_json((bundle / "summary.json").read_bytes())


def trained(graph: Path, bundle: Path, *flags: object) -> tuple[Summary, Cost]:
    """An earlier run's bundle is kept if its data, flags and code are the same, so a table can be made in parts."""
    record = bundle.with_name(f"{bundle.name}.cost")
    freshness = Freshness(graph, bundle, {"flags": list(map(str, flags))}, None)
    if not (record.exists() and freshness.is_current()):
        record.write_text(" ".join(map(str, mckgc("train", graph, "--out", bundle, *flags))))
        freshness.record()
    return summary_of(bundle), Cost(*map(float, record.read_text().split()))


def write_facts(path: Path, graph: Graph, triples: Rows) -> None:
    path.write_text("".join("\t".join(graph.ids_of(triple)) + "\n" for triple in triples), "utf-8")


def as_found(folder: Path, work: Path) -> Path:
    """A folder of tables is copied, and gets the draft of `mckgc init` unedited."""
    try:
        read_graph(folder)
    except DataError:
        shutil.rmtree(copy := work / "drafted" / folder.name, ignore_errors=True)
        shutil.copytree(folder, copy, copy_function=shutil.copyfile).chmod(0o755)
        init(copy)
        return copy
    return folder


def variant(folder: Path, out: Path, graph: Graph, **splits: Rows) -> Path:
    """A copy of `graph`'s folder with other facts in some of its splits."""
    shutil.rmtree(out, ignore_errors=True)
    ignored = shutil.ignore_patterns(*(f"{name}.*" for name in splits))
    shutil.copytree(folder, out, ignore=ignored)
    for each in (out, *filter(Path.is_dir, out.rglob("*"))):
        each.chmod(0o755)
    for name, triples in splits.items():
        write_facts(out / f"{name}.tsv", graph, triples)
    return out
