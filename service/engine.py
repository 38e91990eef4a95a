"""Getting a request answered, by a cache or by the model on a lane's thread."""

import asyncio
import threading
import time
from functools import partial
from typing import TYPE_CHECKING, Any

import orjson
from starlette.types import Receive

from mckgc.model.errors import EncoderUnavailableError, InvalidRequestError, MckgcError
from mckgc.model.ranking.feature_encoders import encoders_needed
from mckgc.model.schema import requests
from mckgc.model.schema.batches import answers_asked, slices
from mckgc.service.caches.redis import RedisCache, redis_key
from mckgc.service.errors import ClientGoneError, InternalError
from mckgc.service.lanes import Lane
from mckgc.service.logs import JsonLog
from mckgc.service.metrics import LANES, Metrics
from mckgc.service.routes import Route
from mckgc.service.settings import ServeSettings
from mckgc.service.workers.board import Board
from mckgc.service.workers.loading import ENCODER_WAIT_SECONDS, TICK_SECONDS, Loader, Model

if TYPE_CHECKING:
    from mckgc.model import Predictor
    from mckgc.model.dispatch import Answer

MAX_BATCH = 64
MAX_CACHED_REQUEST_BYTES = 16_384
# Past these a request takes milliseconds, and goes to the bulk lane.
SMALL_BATCH = 8
SMALL_K = 100
SMALL_EXPLAINED_K = 20
HEAVY_REQUEST_WEIGHT = 16
"""A heavy lane queues this many times fewer requests than a light one."""
HEAVY_LANES = ("bulk", "encode")
# A batch is answered in slices of a fraction of a second, and given up between two of them if its client has left.
SLICE_QUERIES = {"bulk": 128, "encode": 8}
SLICE_ANSWERS = 8_192
_PASSING_FAULT = orjson.dumps(EncoderUnavailableError.code)

Job = tuple[requests.Request, bytes | None, threading.Event | None]
"""A request, its cache key unless it is too big to cache, and in a heavy lane whether its client has left."""
Outcome = tuple[bytes | MckgcError, str, Model]
"""The answer, where it came from, and whose it is."""


def lane_for(request: requests.Request, size: int) -> str:
    if isinstance(request, requests.Lookup):
        return "lookup"
    if encoders_needed(request):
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
            heavy = name in HEAVY_LANES
            self._lanes[name] = Lane(
                name,
                partial(self._work, name),
                max_batch=1 if heavy else MAX_BATCH,
                max_waiting=self.max_heavy_queue if heavy else settings.max_queue,
                deadline=settings.deadline,
            )

    async def answer(self, route: Route, payload: bytes, receive: Receive) -> tuple[bytes, str]:
        """The JSON answer to a body or query string, and where it came from. `receive` tells when the client leaves."""
        key, cache = None, self.loader.model.cache
        if len(payload) <= MAX_CACHED_REQUEST_BYTES:
            # The bytes as sent hold every option, and a hit then needs no parsing.
            key = b"%s %s" % (route.name.encode(), payload)
            if (cached := cache.get(key)) is not None:
                self.metrics.answer("memory")
                return cached, "memory"
        request = route.parse(payload)
        lane = self._lanes[lane_for(request, len(payload))]
        if lane.name in HEAVY_LANES:
            answer, source, model = await self._while_wanted(lane, request, key, receive)
        else:
            answer, source, model = await lane.submit((request, key, None))
        if isinstance(answer, MckgcError):
            raise answer
        self.metrics.answer(source)
        if key is not None and _will_hold(lane.name, answer):
            model.cache.put(key, answer)
        return answer, source

    async def _while_wanted(
        self, lane: Lane[Job, Outcome], request: requests.Request, key: bytes | None, receive: Receive
    ) -> Outcome:
        """Heavy work, which stops when its client leaves. Light work is over before that could be noticed."""
        self._check_size(request)
        leaving, left = asyncio.create_task(_departure(receive)), threading.Event()
        try:
            if lane.name == "encode":
                await self._wait_for_encoders(request, leaving)
            outcome = lane.submit((request, key, left))
            either: list[asyncio.Future[Any]] = [outcome, leaving]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not outcome.done():
                lane.withdraw(outcome)
                raise ClientGoneError
            return outcome.result()
        finally:
            left.set()
            leaving.cancel()

    def _check_size(self, request: requests.Request) -> None:
        asked = sum(map(answers_asked, request.queries)) if isinstance(request, requests.BatchRequest) else 0
        if asked > self.settings.max_answers:
            raise InvalidRequestError(
                f"queries: their k add up to {asked:,}, over the limit of {self.settings.max_answers:,}; "
                "send them in parts"
            )

    async def _wait_for_encoders(self, request: requests.Request, leaving: asyncio.Task[None]) -> None:
        """Outside the lane, so that a download neither holds up other requests nor runs them past their deadline."""
        encoders, give_up_at = self.loader.model.predictor.encoders, time.monotonic() + ENCODER_WAIT_SECONDS
        loads = {name: encoders.load(name) for name in encoders_needed(request) & encoders.refs.keys()}
        for name, load in loads.items():
            while not load.done():
                if leaving.done():
                    raise ClientGoneError
                if time.monotonic() > give_up_at:
                    raise EncoderUnavailableError(f"the {name} encoder is still loading; try again shortly")
                await asyncio.sleep(TICK_SECONDS)

    def _work(self, lane: str, jobs: list[Job]) -> list[Outcome]:
        """On a lane's thread: one Redis round trip and one call to one model for the whole batch."""
        model, redis = self.loader.model, self._redis
        self.metrics.batch(lane, len(jobs))
        shared_keys: dict[int, bytes] = {}
        found: dict[int, bytes | None] = {}
        if redis is not None and redis.up:
            shared_keys = {place: redis_key(model.namespace, key) for place, (_, key, _) in enumerate(jobs) if key}
            if shared_keys:
                found = dict(zip(shared_keys, redis.get(list(shared_keys.values())), strict=True))
        missing = [job for place, job in enumerate(jobs) if not found.get(place)]
        computed = iter(_compute(model.predictor, lane, missing) if missing else ())
        outcomes: list[Outcome] = []
        for place in range(len(jobs)):
            if shared := found.get(place):
                outcomes.append((shared, "redis", model))
                continue
            answer = next(computed)
            if redis is not None and place in shared_keys and isinstance(answer, bytes) and _will_hold(lane, answer):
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


async def _departure(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


def _will_hold(lane: str, answer: bytes) -> bool:
    """A batch's answer must not be cached while an error in it may pass."""
    return lane != "encode" or _PASSING_FAULT not in answer


def _in_slices(predictor: Predictor, lane: str, request: requests.BatchRequest, left: threading.Event) -> Answer:
    """Each slice becomes JSON at once, which takes a fraction of the memory of its dicts."""
    results = []
    for queries in slices(request.queries, SLICE_QUERIES[lane], SLICE_ANSWERS):
        if left.is_set():
            return ClientGoneError()
        [answer] = predictor.answer([request.model_copy(update={"queries": queries})])
        if isinstance(answer, MckgcError):
            return answer
        results.append(orjson.Fragment(orjson.dumps(answer["results"])[1:-1]))
    return {"model": predictor.version, "results": results}


def _compute(predictor: Predictor, lane: str, batch: list[Job]) -> list[bytes | MckgcError]:
    try:
        first, _, left = batch[0]
        if left is not None and isinstance(first, requests.BatchRequest):
            answers = [_in_slices(predictor, lane, first, left)]
        else:
            answers = predictor.answer([request for request, _, _ in batch])
        return [answer if isinstance(answer, MckgcError) else orjson.dumps(answer) for answer in answers]
    except Exception as error:
        if len(batch) > 1:
            # One request's fault must not fail those that happened to share its batch.
            return [answer for job in batch for answer in _compute(predictor, lane, [job])]
        if isinstance(error, MckgcError):
            return [error]
        failure = InternalError()
        failure.__cause__ = error
        return [failure]
