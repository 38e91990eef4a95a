"""Getting a request answered, by a cache or by the model on a lane's thread."""

from functools import partial
from typing import TYPE_CHECKING, Any

import orjson

from mckgc.model.errors import MckgcError
from mckgc.model.schema import requests
from mckgc.service.board import Board
from mckgc.service.errors import InternalError
from mckgc.service.lanes import Lane
from mckgc.service.loading import Loader, Model
from mckgc.service.logs import JsonLog
from mckgc.service.metrics import LANES, Metrics
from mckgc.service.redis_cache import RedisCache, redis_key
from mckgc.service.routes import Route
from mckgc.service.settings import ServeSettings

if TYPE_CHECKING:
    from mckgc.model import Predictor

MAX_BATCH = 64
MAX_CACHED_REQUEST_BYTES = 16_384
# Past these a request takes milliseconds, and goes to the bulk lane.
SMALL_BATCH = 8
SMALL_K = 100
SMALL_EXPLAINED_K = 20
HEAVY_REQUEST_WEIGHT = 16
"""A heavy lane queues this many times fewer requests than a light one."""


Job = tuple[requests.Request, bytes | None]
"""A request, and its cache key unless it is too big to cache."""
Outcome = tuple[bytes | MckgcError, str, Model]
"""The answer, where it came from, and whose it is."""


def lane_for(request: requests.Request, size: int) -> str:
    if isinstance(request, requests.Lookup):
        return "lookup"
    if requests.needs_encoding(request):
        return "encode"
    if isinstance(request, requests.BatchRequest):
        return "bulk"
    if isinstance(request, requests.ScoreRequest):
        small = len(request.triples) <= SMALL_BATCH
    else:
        small = request.k <= (SMALL_EXPLAINED_K if request.explain else SMALL_K)
    return "predict" if small and size <= MAX_CACHED_REQUEST_BYTES else "bulk"


class Engine:
    def __init__(self, settings: ServeSettings, board: Board, worker: int, log: JsonLog) -> None:
        self.settings = settings
        self.metrics = Metrics(board, worker)
        self.loader = Loader(settings, board, worker, self.metrics)
        self._log = log
        self._redis = None
        if settings.redis_url:
            self._redis = RedisCache(
                settings.redis_url, timeout=settings.redis_timeout, ttl=settings.redis_ttl, readers=len(LANES)
            )
            self._redis.start()
        self.max_heavy_queue = max(1, settings.max_queue // HEAVY_REQUEST_WEIGHT)
        self._lanes: dict[str, Lane[Job, Outcome]] = {}
        for name in LANES:
            heavy = name in ("bulk", "encode")
            self._lanes[name] = Lane(
                name,
                partial(self._work, name),
                max_batch=1 if heavy else MAX_BATCH,
                max_waiting=self.max_heavy_queue if heavy else settings.max_queue,
                deadline=settings.deadline,
            )

    async def answer(self, route: Route, payload: bytes) -> tuple[bytes, str]:
        """The JSON answer to a body or query string, and where it came from."""
        key, cache = None, self.loader.model.cache
        if len(payload) <= MAX_CACHED_REQUEST_BYTES:
            # The bytes as sent hold every option, and a hit then needs no parsing.
            key = b"%s %s" % (route.name.encode(), payload)
            if (cached := cache.get(key)) is not None:
                self.metrics.answer("memory")
                return cached, "memory"
        request = route.parse(payload)
        answer, source, model = await self._lanes[lane_for(request, len(payload))].submit((request, key))
        if isinstance(answer, MckgcError):
            raise answer
        self.metrics.answer(source)
        if key is not None:
            model.cache.put(key, answer)
        return answer, source

    def _work(self, lane: str, jobs: list[Job]) -> list[Outcome]:
        """On a lane's thread: one Redis round trip and one call to one model for the whole batch."""
        model, redis = self.loader.model, self._redis
        self.metrics.batch(lane, len(jobs))
        shared_keys: dict[int, bytes] = {}
        found: dict[int, bytes | None] = {}
        if redis is not None and redis.up:
            shared_keys = {place: redis_key(model.namespace, key) for place, (_, key) in enumerate(jobs) if key}
            if shared_keys:
                found = dict(zip(shared_keys, redis.get(list(shared_keys.values())), strict=True))
        missing = [request for place, (request, _) in enumerate(jobs) if not found.get(place)]
        computed = iter(_compute(model.predictor, missing) if missing else ())
        outcomes: list[Outcome] = []
        for place in range(len(jobs)):
            if shared := found.get(place):
                outcomes.append((shared, "redis", model))
                continue
            answer = next(computed)
            if redis is not None and place in shared_keys and isinstance(answer, bytes):
                redis.put(shared_keys[place], answer)
            outcomes.append((answer, "miss", model))
        return outcomes

    def tick(self) -> None:
        for lane in self._lanes.values():
            lane.expire()
        self.metrics.sample(
            {name: lane.depth for name, lane in self._lanes.items()},
            cache_bytes=self.loader.cache_bytes,
            redis_up=self._redis.up if self._redis else 0,
            redis_errors=self._redis.errors if self._redis else 0,
            logs_dropped=self._log.dropped,
        )

    def close(self) -> None:
        self.loader.close()
        for lane in self._lanes.values():
            lane.close()
        if self._redis is not None:
            self._redis.close()


def _compute(predictor: Predictor, batch: list[requests.Request]) -> list[bytes | MckgcError]:
    try:
        answers: list[dict[str, Any] | MckgcError] = predictor.answer(batch)
        return [answer if isinstance(answer, MckgcError) else orjson.dumps(answer) for answer in answers]
    except Exception as error:
        if len(batch) > 1:
            # One request's fault must not fail those that happened to share its batch.
            return [answer for request in batch for answer in _compute(predictor, [request])]
        if isinstance(error, MckgcError):
            return [error]
        failure = InternalError()
        failure.__cause__ = error
        return [failure]
