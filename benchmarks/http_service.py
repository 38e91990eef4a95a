"""`mckgc serve` beside the plain service, over HTTP.

    python -m benchmarks.http_service BUNDLE [--seconds 8] [--all-routes]

Each server has one core; wrk and Redis share another. Both use Redis. Ours also has an API key, metrics and
its access log on. No miss is ever repeated, and any failed request ends the run. Needs Linux and wrk.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import httpx

from benchmarks.parts.traffic import API_KEY, Timing, get, pinned, post, run_wrk, sensible_queries
from mckgc.model import Predictor
from tests.servers import Server, free_port, running_redis, running_server, wait_for

CONNECTIONS = 32
HOT_QUERIES = 100
MISSES_A_SECOND = 14_000
"""Distinct queries are drawn for this rate. A server that is faster ends its run early."""
BATCH = 100


@dataclass(frozen=True)
class Comparison:
    case: str
    ours: Timing
    plain: Timing
    by_latency: bool = False

    @property
    def ratio(self) -> float:
        if self.by_latency:
            return self.plain.p50_ms / self.ours.p50_ms
        return self.ours.per_second / self.plain.per_second


def send_each(port: int, requests: Sequence[str]) -> None:
    with httpx.Client(headers={"x-api-key": API_KEY, "content-type": "application/json"}, timeout=60) as http:
        for method, path, body in (request.split("\t") for request in requests):
            http.request(method, f"http://127.0.0.1:{port}{path}", content=body).raise_for_status()


@dataclass(frozen=True)
class Target:
    port: int
    pid: int
    seconds: int

    def misses(self, requests: Sequence[str], connections: Sequence[int]) -> list[Timing]:
        """A warm-up, then a run for each number of connections, no two sharing a request."""
        warm_up = max(len(requests) // 20, 4 * connections[0])
        run_wrk(self.port, self.pid, requests[:warm_up], connections=connections[0], seconds=max(1, self.seconds // 2))
        timings, start = [], warm_up
        for position, count in enumerate(connections, 1):
            end = len(requests) if position == len(connections) else len(requests) * 3 // 4
            timings.append(run_wrk(self.port, self.pid, requests[start:end], connections=count, seconds=self.seconds))
            start += timings[-1].used
        return timings

    def hits(self, requests: Sequence[str]) -> Timing:
        send_each(self.port, requests)
        return run_wrk(self.port, self.pid, requests, connections=CONNECTIONS, seconds=self.seconds, cycle=True)


@contextmanager
def running_plain(bundle: Path, redis_url: str, seconds: int) -> Iterator[Target]:
    port = free_port()
    command = [sys.executable, "-m", "benchmarks.plain_service", str(bundle), f"--port={port}"]

    def ready() -> bool:
        if process.poll() is not None:
            raise SystemExit("the plain service did not start")
        try:
            return httpx.get(f"http://127.0.0.1:{port}/ready").is_success
        except httpx.TransportError:
            return False

    with subprocess.Popen([*pinned(0), *command, f"--redis-url={redis_url}"]) as process:
        try:
            wait_for(ready, 900)
            yield Target(port, process.pid, seconds)
        finally:
            process.kill()


def named_queries(predictor: Predictor, count: int, *, of_heads: bool = False) -> list[tuple[str, str]]:
    """(entity id, relation id): the head to ask about, or with `of_heads` the tail."""
    triples = predictor.triples[:, ::-1] if of_heads else predictor.triples
    entities, relations = predictor.vocabulary.entities.ids, predictor.vocabulary.relations.ids
    return [(entities[entity], relations[relation]) for entity, relation in sensible_queries(triples, count)]


def compare(predictor: Predictor, server: Server, plain: Target) -> list[Comparison]:
    ours = Target(server.port, server.process.pid, plain.seconds)
    pairs = named_queries(predictor, MISSES_A_SECOND * plain.seconds)
    default = [post("/predict/tail", head=head, relation=relation, k=10) for head, relation in pairs]
    first_stage = [post("/predict/tail", head=head, relation=relation, k=10, rerank=False) for head, relation in pairs]

    plain_busy, plain_alone = plain.misses(default, (CONNECTIONS, 1))
    busy, alone = ours.misses(first_stage, (CONNECTIONS, 1))
    reranked_busy, reranked_alone = ours.misses(default, (CONNECTIONS, 1))
    if any(server.metric("mckgc_cache_lookups_total", result=cache) for cache in ("memory", "redis")):
        raise SystemExit("some misses were answered from a cache")
    if server.metric("mckgc_redis_up") != 1:
        raise SystemExit("the service was not using Redis")
    return [
        Comparison("Misses, `rerank: false`", busy, plain_busy),
        Comparison("Misses, default", reranked_busy, plain_busy),
        Comparison("Hits", ours.hits(default[:HOT_QUERIES]), plain.hits(default[:HOT_QUERIES])),
        Comparison("One connection, `rerank: false` (ratio of p50)", alone, plain_alone, by_latency=True),
        Comparison("One connection, default (ratio of p50)", reranked_alone, plain_alone, by_latency=True),
    ]


def other_routes(predictor: Predictor, count: int) -> dict[str, list[str]]:
    """Requests for every other route and option, to be sent with the caches off."""
    vocabulary = predictor.vocabulary
    pairs, reverse = named_queries(predictor, count), named_queries(predictor, count, of_heads=True)
    step = max(1, len(predictor.triples) // count)
    facts = [
        {
            "head": vocabulary.entities.ids[h],
            "relation": vocabulary.relations.ids[r],
            "tail": vocabulary.entities.ids[t],
        }
        for h, r, t in predictor.triples[::step].tolist()
    ]
    triples = [{"head": h, "relation": r, "tail": fact["tail"]} for (h, r), fact in zip(pairs, facts, strict=False)]
    some_ids = vocabulary.entities.ids[:: max(1, len(vocabulary.entities.ids) // 100)][:100]
    labels = vocabulary.entities.labels[:: max(1, len(vocabulary.entities.ids) // count)]

    def tails(**options: object) -> list[str]:
        return [post("/predict/tail", head=head, relation=relation, **options) for head, relation in pairs]

    def of_entities(template: str) -> list[str]:
        return [get(template.format(id=quote(head, ""), relation=quote(r, ""))) for head, r in pairs]

    def in_batches(path: str, field: str, items: Sequence[object]) -> list[str]:
        return [post(path, **{field: items[start : start + BATCH]}) for start in range(0, len(items), BATCH)]

    cases = {
        "`/predict/tail`": tails(),
        "`/predict/head`": [post("/predict/head", relation=relation, tail=tail) for tail, relation in reverse],
        "`/predict/relation`": [post("/predict/relation", head=fact["head"], tail=fact["tail"]) for fact in facts],
        f"`/predict/batch` of {BATCH}": in_batches("/predict/batch", "queries", [{"h": h, "r": r} for h, r in pairs]),
        "`/score` of 1": [post("/score", triples=[triple]) for triple in triples],
        f"`/score` of {BATCH}": in_batches("/score", "triples", triples),
        "`explain`": tails(explain=True),
        "`assume_missing`": tails(assume_missing=True),
        "`min_probability`": tails(min_probability=0.5),
        "`/score` of 1, with `explain`": [post("/score", triples=[triple], explain=True) for triple in triples],
        "`k` = 1,000": tails(k=1000),
        "`candidates` of 100": tails(candidates=some_ids),
        "`exclude` of 100": tails(exclude=some_ids),
        "A new entity, from a fact": [
            post("/predict/tail", head={"facts": [{"relation": fact["relation"], "tail": fact["tail"]}]}, relation=r)
            for fact, (_, r) in zip(facts, pairs, strict=False)
        ],
        "Neighbours by embedding": of_entities("/neighbors?id={id}"),
        "Neighbours by graph": of_entities("/neighbors?id={id}&by=graph"),
        "`/entity`": of_entities("/entity?id={id}"),
        "`/entities?q=`": [get(f"/entities?q={quote(label[:5], '')}") for label in labels],
        "`/entities?q=`, with a typo": [get(f"/entities?q={quote(f'{it[:3]}q{it[4:]}', '')}") for it in labels],
        "`/relations`": [get("/relations")],
        "`/gates`": of_entities("/gates?id={id}&relation={relation}"),
    }
    if vocabulary.types:
        cases["`types`"] = tails(types=vocabulary.types[:1])
        cases["A new entity, from a type"] = [
            post("/predict/tail", head={"types": vocabulary.types[:1]}, relation=relation) for _, relation in pairs
        ]
    if "text" in predictor.encoders.refs:
        cases["A new entity, from a text"] = [
            post("/predict/tail", head={"text": text}, relation=r) for text, (_, r) in zip(labels, pairs, strict=False)
        ]
        cases["The same new entity again"] = [
            post("/predict/tail", head={"text": labels[0]}, relation=r) for _, r in pairs
        ]
    return cases


def print_comparisons(comparisons: Sequence[Comparison]) -> None:
    print("| Ours / plain | Requests a second | p50, ms | p99, ms | CPU a request, µs | Ratio |")
    print("|---|---|---|---|---|---|")
    for each in comparisons:
        ours, plain = each.ours, each.plain
        print(
            f"| {each.case} | {ours.per_second:,.0f} / {plain.per_second:,.0f} "
            f"| {ours.p50_ms:.2f} / {plain.p50_ms:.2f} | {ours.p99_ms:.2f} / {plain.p99_ms:.2f} "
            f"| {ours.cpu_microseconds:,.0f} / {plain.cpu_microseconds:,.0f} | {each.ratio:.1f}x |",
            flush=True,
        )


def print_other_routes(predictor: Predictor, bundle: Path, seconds: int, index: str) -> None:
    started = time.perf_counter()
    with running_server(bundle, prefix=pinned(0), api_keys=API_KEY, cache_mb=0, device="cpu", index=index) as server:
        print(f"\nStart-up, from the command to `/ready`: {time.perf_counter() - started:.1f} s\n")
        print("| With no cache | Requests a second | p99, ms | CPU a request, µs | One connection: p50, ms |")
        print("|---|---|---|---|---|")
        cases = other_routes(predictor, 2_000)
        # The text encoder would otherwise still be loading during the first runs.
        send_each(server.port, [requests[0] for requests in cases.values()])
        for case, requests in cases.items():
            busy, alone = (
                run_wrk(server.port, server.process.pid, requests, connections=count, seconds=seconds, cycle=True)
                for count in (CONNECTIONS, 1)
            )
            print(
                f"| {case} | {busy.per_second:,.0f} | {busy.p99_ms:.1f} "
                f"| {busy.cpu_microseconds:,.0f} | {alone.p50_ms:.2f} |",
                flush=True,
            )


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--seconds", type=int, default=8, help="the length of each run")
    parser.add_argument("--index", default="auto", help="as for `mckgc serve`")
    parser.add_argument("--all-routes", action="store_true", help="also time every other route, and start-up")
    options = parser.parse_args(arguments)
    # Where these are set they hold BLAS to an older processor, which would slow the plain service most.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    predictor = Predictor.load(options.bundle, device="cpu", index=options.index)
    with ExitStack() as stack:
        redis_url = stack.enter_context(running_redis(pinned(-1))).url
        plain = stack.enter_context(running_plain(options.bundle, redis_url, options.seconds))
        settings = {"api_keys": API_KEY, "redis_url": redis_url, "device": "cpu", "index": options.index}
        server = stack.enter_context(running_server(options.bundle, prefix=pinned(0), warm_encoders=False, **settings))
        print_comparisons(compare(predictor, server, plain))
    if options.all_routes:
        print_other_routes(predictor, options.bundle, max(1, options.seconds // 4), options.index)


if __name__ == "__main__":
    main()
