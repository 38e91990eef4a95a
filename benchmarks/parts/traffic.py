"""Requests that make sense for a graph, and wrk to send them to a server on loopback."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
from numpy.typing import NDArray

API_KEY = "benchmark-key"
SCRIPT = Path(__file__).with_suffix(".lua")


def pinned(core: int) -> list[str]:
    """A command prefix for the first (0) or last (-1) core that this process may use."""
    return ["taskset", "--cpu-list", str(sorted(os.sched_getaffinity(0))[core])]


def sensible_queries(triples: NDArray[np.int32], count: int, seed: int = 0) -> list[tuple[int, int]]:
    """Up to `count` distinct (head row, relation row) pairs, shuffled, whose relation suits the head.

    A fact lends its relation to another entity that plays one of the roles its own head plays: a person
    with a birthplace is asked for a spouse, because some person with a birthplace has one.
    """
    random = np.random.default_rng(seed)
    heads, relations, tails = triples.astype(np.int64).T
    roles = 2 * int(relations.max()) + 2
    plays = np.unique(np.concatenate([heads * roles + 2 * relations, tails * roles + 2 * relations + 1]))
    entity, role = np.divmod(plays, roles)
    by_role = np.argsort(role, kind="stable")

    def one_of(sorted_values: NDArray[np.int64], wanted: NDArray[np.int64]) -> NDArray[np.int64]:
        return random.integers(sorted_values.searchsorted(wanted), sorted_values.searchsorted(wanted, "right"))

    facts = random.integers(len(triples), size=8 * count)
    shared_role = role[one_of(entity, heads[facts])]
    peers = entity[by_role[one_of(role[by_role], shared_role)]]
    # The first to be drawn are the likeliest, and so the most sensible.
    _, first = np.unique(peers * roles + relations[facts], return_index=True)
    kept = random.permutation(np.sort(first)[:count])
    return list(zip(peers[kept].tolist(), relations[facts[kept]].tolist(), strict=True))


def post(path: str, **body: object) -> str:
    return f"POST\t{path}\t{json.dumps(body)}"


def get(path: str) -> str:
    return f"GET\t{path}\t"


@dataclass(frozen=True)
class Timing:
    per_second: float
    p50_ms: float
    p99_ms: float
    cpu_microseconds: float
    """The server's processor time for each request, which a busy machine disturbs least."""
    used: int
    """How many of the requests were sent."""


def run_wrk(
    port: int, pid: int, requests: Sequence[str], *, connections: int, seconds: int, cycle: bool = False
) -> Timing:
    """Ends early rather than repeat a request, unless `cycle`. Any answer that is not a success raises."""
    if len(requests) < 4 * connections and not cycle:
        raise SystemExit("this graph has too few distinct queries for a run without repeats")
    server = psutil.Process(pid)
    with tempfile.NamedTemporaryFile("w") as file:
        file.write("\n".join(requests))
        file.flush()
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "60s", "-s", str(SCRIPT)]
        arguments = [f"http://127.0.0.1:{port}", "--", file.name, API_KEY, "cycle" if cycle else "once"]
        before = _cpu_seconds(server)
        output = subprocess.check_output([*pinned(-1), "wrk", *options, *arguments], text=True)
        spent = _cpu_seconds(server) - before
    report = json.loads(output.splitlines()[-1])
    if report["failed"] or not report["requests"]:
        raise SystemExit(f"{report['failed']} requests failed, and {report['requests']} were answered:\n{output}")
    _wait_until_idle(server)
    return Timing(
        per_second=report["requests"] / report["microseconds"] * 1e6,
        p50_ms=report["p50"] / 1e3,
        p99_ms=report["p99"] / 1e3,
        cpu_microseconds=spent / report["requests"] * 1e6,
        used=report["used"],
    )


def _cpu_seconds(process: psutil.Process) -> float:
    return float(sum(process.cpu_times()[:2]))


def _wait_until_idle(server: psutil.Process) -> None:
    """Requests that wrk left unanswered would take the core from the next run."""
    for _ in range(300):
        before = _cpu_seconds(server)
        time.sleep(0.2)
        if _cpu_seconds(server) - before < 0.025:
            return
