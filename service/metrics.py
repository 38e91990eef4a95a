"""Prometheus metrics, summed over workers.

prometheus_client's own counters take a lock and, across processes, several microseconds a request. Here a
count is one addition in the worker's row of shared memory, and the library only renders the sums.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, count

import numpy as np
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from mckgc.service.routes import ROUTES
from mckgc.service.workers.board import Board

OTHER = "other"
"""Every other path, so that callers cannot make labels."""
PATHS = (*(route.path for route in ROUTES), "/health", "/ready", "/info", "/metrics", "/admin/reload", OTHER)
LANES = ("predict", "lookup", "bulk", "encode")
SOURCES = ("memory", "redis", "miss")
LATENCY_BOUNDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
BATCH_BOUNDS = (1, 2, 4, 8, 16, 32, 64)
STATUSES = 600


def _lay_out() -> dict[str, dict[str, int]]:
    """Where each metric's slots start, by label. A histogram has its buckets, +Inf, then the sum."""
    shapes = {
        "requests": (PATHS, STATUSES),
        "latency": (PATHS, len(LATENCY_BOUNDS) + 2),
        "batch": (LANES, len(BATCH_BOUNDS) + 2),
        "cache": (SOURCES, 1),
        "loads": (("ok", "failed"), 1),
        "queue": (LANES, 1),
        "single": (("cache_bytes", "redis_up", "redis_errors", "logs_dropped", "end"), 1),
    }
    starts, start = {}, 0
    for name, (labels, width) in shapes.items():
        starts[name] = dict(zip(labels, count(start, width), strict=False))
        start += len(labels) * width
    return starts


_STARTS = _lay_out()
_REQUESTS, _LATENCY, _BATCH, _CACHE, _LOADS, _QUEUE, _SINGLE = _STARTS.values()
_LATENCY_SUM = len(LATENCY_BOUNDS) + 1
COUNTERS = _SINGLE["end"]


class Metrics:
    def __init__(self, board: Board, worker: int) -> None:
        self._board = board
        self._row = board.counters(worker)
        # A worker that replaces a dead one carries on its counts.
        self._inherited = {name: self._row[_SINGLE[name]] for name in ("redis_errors", "logs_dropped")}
        self._registry = CollectorRegistry()
        self._registry.register(self)

    def request(self, path: str, status: int, seconds: float) -> None:
        row, latency = self._row, _LATENCY[path]
        row[_REQUESTS[path] + status] += 1
        row[latency + bisect_left(LATENCY_BOUNDS, seconds)] += 1
        row[latency + _LATENCY_SUM] += seconds

    def answer(self, source: str) -> None:
        self._row[_CACHE[source]] += 1

    def batch(self, lane: str, size: int) -> None:
        self._row[_BATCH[lane] + bisect_left(BATCH_BOUNDS, size)] += 1
        self._row[_BATCH[lane] + len(BATCH_BOUNDS) + 1] += size

    def load(self, ok: bool) -> None:
        self._row[_LOADS["ok" if ok else "failed"]] += 1

    def sample(self, depths: dict[str, int], **readings: int) -> None:
        """Publish what other objects keep count of themselves."""
        for lane, depth in depths.items():
            self._row[_QUEUE[lane]] = depth
        for name, reading in readings.items():
            self._row[_SINGLE[name]] = self._inherited.get(name, 0) + reading

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        states = self._board.states
        rows = np.array([self._board.counters(worker) for worker in range(len(states))])
        total = rows.sum(axis=0)
        live = rows[[state.serving for state in states]].sum(axis=0)

        requests = CounterMetricFamily("mckgc_requests", "Requests answered.", labels=["route", "status"])
        for path, start in _REQUESTS.items():
            for status in np.flatnonzero(total[start : start + STATUSES]):
                requests.add_metric([path, str(status)], total[start + status])
        yield requests
        yield _histogram(
            "mckgc_request_seconds", "Time from headers to answer.", "route", _LATENCY, LATENCY_BOUNDS, total
        )
        yield _histogram("mckgc_batch_size", "Requests taken together.", "lane", _BATCH, BATCH_BOUNDS, total)
        yield _filled(
            CounterMetricFamily("mckgc_cache_lookups", "Where answers came from.", labels=["result"]),
            ((source, total[slot]) for source, slot in _CACHE.items()),
        )
        yield _filled(
            CounterMetricFamily("mckgc_model_loads", "Attempts to load the bundle.", labels=["outcome"]),
            ((outcome, total[slot]) for outcome, slot in _LOADS.items()),
        )
        yield _filled(
            GaugeMetricFamily("mckgc_queue_depth", "Requests waiting.", labels=["lane"]),
            ((lane, live[slot]) for lane, slot in _QUEUE.items()),
        )
        yield _filled(
            GaugeMetricFamily("mckgc_model_workers", "Workers serving each model.", labels=["version"]),
            Counter(state.version.decode() for state in states if state.serving).items(),
        )
        yield GaugeMetricFamily("mckgc_cache_bytes", "Size of the workers' caches.", live[_SINGLE["cache_bytes"]])
        yield GaugeMetricFamily("mckgc_redis_up", "Workers that are using Redis.", live[_SINGLE["redis_up"]])
        yield CounterMetricFamily("mckgc_redis_errors", "Failed Redis calls.", total[_SINGLE["redis_errors"]])
        yield CounterMetricFamily(
            "mckgc_logs_dropped", "Log lines that nothing read in time.", total[_SINGLE["logs_dropped"]]
        )


def _filled(family: CounterMetricFamily | GaugeMetricFamily, values: Iterable[tuple[str, float]]) -> Metric:
    for label, value in values:
        family.add_metric([label], value)
    return family


def _histogram(
    name: str, meaning: str, label: str, starts: dict[str, int], bounds: Sequence[float], total: np.ndarray
) -> Metric:
    family = HistogramMetricFamily(name, meaning, labels=[label])
    edges = [*(str(float(bound)) for bound in bounds), "+Inf"]
    for value, start in starts.items():
        *buckets, amount = total[start : start + len(edges) + 1].tolist()
        if any(buckets):
            family.add_metric([value], list(zip(edges, accumulate(buckets), strict=True)), amount)
    return family
