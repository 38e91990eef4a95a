"""Two replicas behind nginx at twice their capacity, through reloads and faults. It stops by itself.

    python -m benchmarks.soak BUNDLE [--seconds 300]

The bundle is swapped with a scrambled copy and reloaded throughout. Redis is frozen, thawed, killed and
restarted, and then one replica is killed. Other clients stall and hang up on the survivor. Every answer is
compared with the in-process one. The exit status is 1 if any check fails. Needs Linux, nginx and redis-server.
"""

import argparse
import asyncio
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import psutil

from benchmarks.parts.bad_clients import misbehaving
from benchmarks.parts.open_load import offer
from benchmarks.parts.traffic import API_KEY, pinned, sensible_queries
from mckgc.model import Predictor
from mckgc.model.bundle.files import read_bundle, write_bundle
from mckgc.model.schema.requests import TailQuery
from tests.balancer import balancer
from tests.servers import RedisServer, Server, point, running_redis, running_server, wait_for

ADMIN_KEY = "soak-admin-key"
QUERIES = 10_000
CAPACITY_SECONDS = 4
CONNECTIONS = 1_000
RELOADS = 8
# Small, so that most requests miss, and every bound is reached in the first seconds.
REPLICA = {"cache_mb": 1, "max_queue": 64, "api_keys": API_KEY, "admin_key": ADMIN_KEY, "device": "cpu"}
CLIENT_TIMEOUT = 3
REDIS_MEMORY = "3mb"
ROUNDING = 1e-3
MAX_GROWTH = 0.05
MIN_OVERLOAD = 1.8
FAILURES_SHOWN = 10

Predictions = list[dict[str, Any]]


def scrambled_copy(bundle: Path, out: Path) -> Path:
    """The same ids with other embeddings, so that an answer from the wrong model shows."""
    model, _, summary = read_bundle(bundle)
    write_bundle(out, replace(model, structure=np.roll(model.structure, 1, axis=0)), orjson.dumps(summary).decode(), "")
    return out


def agree(served: Predictions, expected: Predictions) -> bool:
    """Equal, but for the order of scores that are equal within rounding."""
    if len(served) != len(expected):
        return False
    by_id = {each["id"]: each for each in expected}
    for got, wanted in zip(served, expected, strict=True):
        twin = by_id.get(got["id"], expected[-1])
        gaps = (got["score"] - wanted["score"], got["score"] - twin["score"], got["probability"] - twin["probability"])
        if max(map(abs, gaps)) > ROUNDING:
            return False
    return True


class Referee:
    """Knows each model's answers, and which model must be answering when."""

    def __init__(self, bundles: Sequence[Path]) -> None:
        predictors = [Predictor.load(bundle, device="cpu") for bundle in bundles]
        vocabulary = predictors[0].vocabulary
        self.queries = [
            TailQuery(head=vocabulary.entities.ids[head], relation=vocabulary.relations.ids[relation])
            for head, relation in sensible_queries(predictors[0].triples, QUERIES)
        ]
        self.versions = [predictor.version for predictor in predictors]
        self._expected = {p.version: [orjson.dumps(each) for each in p.answer(self.queries)] for p in predictors}
        self.live: tuple[str | None, float] = (self.versions[0], 0.0)
        """The version that every replica serves, and since when; None during a reload."""
        self.outcomes: Counter[str] = Counter()

    def requests(self) -> Iterator[tuple[int, bytes]]:
        head = f"POST /predict/tail HTTP/1.1\r\nHost: soak\r\nX-API-Key: {API_KEY}\r\nContent-Length: %d\r\n\r\n"
        bodies = [query.model_dump_json(exclude_unset=True).encode() for query in self.queries]
        requests = [(number, head.encode() % len(body) + body) for number, body in enumerate(bodies)]
        chooser = random.Random(0)
        while True:
            yield chooser.choice(requests)

    def judge(self, number: int, sent_at: float, status: int, body: bytes) -> None:
        if status != 200:
            self.outcomes["refused" if status == 429 else "failed"] += 1
            if status != 429 and self.outcomes["failed"] <= FAILURES_SHOWN:
                waited = time.monotonic() - sent_at
                print(f"status {status} after {waited:.2f} s: {body[:200]!r}", file=sys.stderr)
            return
        answer, (live, since) = orjson.loads(body), self.live
        expected = self._expected[answer["model"]][number]
        if live is not None and sent_at > since and answer["model"] != live:
            self.outcomes["stale"] += 1
        elif body == expected or agree(answer["predictions"], orjson.loads(expected)["predictions"]):
            self.outcomes["right"] += 1
        else:
            self.outcomes["wrong"] += 1


class Faults:
    """What befalls the servers, and when, as fractions of the run."""

    def __init__(
        self, referee: Referee, replicas: list[Server], redis: RedisServer, link: Path, bundles: Sequence[Path]
    ) -> None:
        self._referee, self._redis, self._link, self._bundles = referee, redis, link, bundles
        self.replicas = replicas
        self.reloads = 0
        self.server_errors = 0.0
        self.memory: list[int] = []

    def run(self, seconds: float) -> None:
        events: list[tuple[float, Callable[[], None]]] = [
            *(((number + 0.2) / RELOADS, self._reload) for number in range(RELOADS)),
            *(((number + 0.9) / RELOADS, self._weigh) for number in range(RELOADS)),
            (0.20, self._redis.freeze),
            (0.30, self._redis.thaw),
            (0.45, self._redis.kill),
            (0.55, self._restart_redis),
            (0.70, self._kill_replica),
        ]
        started = time.monotonic()
        for fraction, event in sorted(events, key=lambda each: each[0]):
            time.sleep(max(0, started + fraction * seconds - time.monotonic()))
            event()
        time.sleep(max(0, started + seconds - time.monotonic()))

    def count_server_errors(self, replica: Server) -> None:
        """From the replica itself: nginx would hide a 503 by trying the other."""
        for status in ("500", "503"):
            self.server_errors += replica.metric("mckgc_requests_total", route="/predict/tail", status=status)

    def _reload(self) -> None:
        self.reloads += 1
        turn = self.reloads % 2
        version = self._referee.versions[turn]
        self._referee.live = (None, 0.0)
        point(self._link, self._bundles[turn])
        for replica in self.replicas:
            if turn:
                replica.http.post("/admin/reload", headers={"x-api-key": ADMIN_KEY}).raise_for_status()
            else:
                replica.process.send_signal(signal.SIGHUP)
                wait_for(lambda: replica.http.get("/ready").json()["model"] == version, 300)  # noqa: B023
        self._referee.live = (version, time.monotonic())

    def _weigh(self) -> None:
        self.memory.append(psutil.Process(self.replicas[0].process.pid).memory_info().rss)

    def _restart_redis(self) -> None:
        self._redis.start()
        limit_memory(self._redis)

    def _kill_replica(self) -> None:
        victim = self.replicas.pop()
        self.count_server_errors(victim)
        victim.process.kill()


def limit_memory(redis: RedisServer) -> None:
    redis.client.config_set("maxmemory", REDIS_MEMORY, "maxmemory-policy", "allkeys-lru")


async def soak(port: int, referee: Referee, faults: Faults, seconds: float) -> list[tuple[str, str, bool]]:
    requests = referee.requests()
    for _ in ("warm up", "measure"):
        referee.outcomes.clear()
        pause = asyncio.sleep(CAPACITY_SECONDS)
        elapsed = await offer(port, requests, referee.judge, rate=1e6, until=pause, connections=64)
    capacity = referee.outcomes["right"] / elapsed
    referee.outcomes.clear()
    # Where reloads are slow the faults fall behind their schedule, and the load lasts as long as they do.
    suffering = asyncio.to_thread(faults.run, seconds)
    survivor, queries = faults.replicas[0], [query.model_dump(exclude_unset=True) for query in referee.queries]
    # Straight at the replica, since nginx would shield it.
    with misbehaving(survivor.port, queries, CLIENT_TIMEOUT) as bad:
        elapsed = await offer(
            port, requests, referee.judge, rate=2 * capacity, until=suffering, connections=CONNECTIONS
        )
    faults.count_server_errors(survivor)
    given_up = survivor.metric("mckgc_requests_total", route="/predict/batch", status="499")
    outcomes, sent = referee.outcomes, referee.outcomes.total() / elapsed
    sizes = [size / 2**20 for size in faults.memory]
    # Peaks, not means: the allocator returns a replaced model's memory after some reloads and not others.
    early, late = max(sizes[: RELOADS // 2]), max(sizes[RELOADS // 2 :])
    redis_up = survivor.metric("mckgc_redis_up")
    return [
        ("Capacity, requests a second", f"{capacity:,.0f}", capacity > 0),
        (f"Sent a second, for {elapsed:.0f} s", f"{sent:,.0f}", sent >= MIN_OVERLOAD * capacity),
        ("Right answers", f"{outcomes['right']:,}", outcomes["right"] > 0),
        ("Refused with 429", f"{outcomes['refused']:,}", outcomes["refused"] > 0),
        ("Wrong answers", f"{outcomes['wrong']:,}", not outcomes["wrong"]),
        (f"Stale answers after {faults.reloads} reloads", f"{outcomes['stale']:,}", not outcomes["stale"]),
        ("Other statuses and lost connections", f"{outcomes['failed']:,}", not outcomes["failed"]),
        ("5xx counted by the replicas", f"{faults.server_errors:,.0f}", not faults.server_errors),
        (
            "Stalled clients dropped; kept too long",
            f"{bad['dropped']:,}; {bad['kept']:,}",
            bad["dropped"] > bad["kept"] == 0,
        ),
        ("Clients that hung up; batches given up", f"{bad['left']:,}; {given_up:,.0f}", given_up > 0),
        ("Redis in use again at the end", "yes" if redis_up else "no", bool(redis_up)),
        (
            "The survivor's MiB after each reload",
            ", ".join(f"{s:.0f}" for s in sizes),
            late <= early * (1 + MAX_GROWTH),
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--seconds", type=float, default=300, help="the length of the overload")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        bundles = [options.bundle, scrambled_copy(options.bundle, folder / "scrambled")]
        referee = Referee(bundles)
        link = point(folder / "current", options.bundle)
        redis = stack.enter_context(running_redis(pinned(-1)))
        limit_memory(redis)
        # The replicas share one core, so that the other can send twice what they answer.
        replicas = [
            stack.enter_context(
                running_server(link, prefix=pinned(0), redis_url=redis.url, client_timeout=CLIENT_TIMEOUT, **REPLICA)
            )
            for _ in range(2)
        ]
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        url = stack.enter_context(balancer(folder, [replica.port for replica in replicas]))
        faults = Faults(referee, replicas, redis, link, bundles)
        checks = asyncio.run(soak(int(url.rpartition(":")[2]), referee, faults, options.seconds))
    print("| Check | Result | Passed |\n|---|---|---|")
    for name, result, passed in checks:
        print(f"| {name} | {result} | {'yes' if passed else 'NO'} |")
    sys.exit(0 if all(passed for _, _, passed in checks) else 1)


if __name__ == "__main__":
    main()
