"""The served model: loading and replacing it, and getting requests answered by a cache or a lane."""

import asyncio
import gc
import logging
import time
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import orjson

from mckgc.model import queries
from mckgc.model.errors import BundleError, MckgcError
from mckgc.model.release import RELEASE
from mckgc.service.board import MAX_ERROR_BYTES, Board
from mckgc.service.cache import MemoryCache
from mckgc.service.errors import InternalError, NotReadyError
from mckgc.service.lanes import Lane
from mckgc.service.logs import JsonLog
from mckgc.service.metrics import LANES, Metrics
from mckgc.service.redis_cache import RedisCache, redis_key
from mckgc.service.routes import Route
from mckgc.service.settings import MEBIBYTE, ServeSettings

if TYPE_CHECKING:
    from mckgc.model import Predictor

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.05
MAX_BATCH = 64
MAX_CACHED_REQUEST_BYTES = 16_384
# Past these a request takes milliseconds, and goes to the bulk lane.
SMALL_BATCH = 8
SMALL_K = 100
SMALL_EXPLAINED_K = 20
HEAVY_REQUEST_WEIGHT = 16
"""A heavy lane queues this many times fewer requests than a light one."""


@dataclass(frozen=True, slots=True)
class Model:
    """A predictor with its own cache, so that no answer outlives the model that gave it."""

    predictor: "Predictor"
    namespace: str
    cache: MemoryCache


Job = tuple[queries.Request, bytes | None]
"""A request, and its cache key unless it is too big to cache."""
Outcome = tuple[bytes | MckgcError, str, Model]
"""The answer, where it came from, and whose it is."""


def lane_for(request: queries.Request, size: int) -> str:
    if isinstance(request, queries.Lookup):
        return "lookup"
    if queries.needs_encoding(request):
        return "encode"
    if isinstance(request, queries.BatchRequest):
        return "bulk"
    if isinstance(request, queries.ScoreRequest):
        small = len(request.triples) <= SMALL_BATCH
    else:
        small = request.k <= (SMALL_EXPLAINED_K if request.explain else SMALL_K)
    return "predict" if small and size <= MAX_CACHED_REQUEST_BYTES else "bulk"


class Engine:
    def __init__(self, settings: ServeSettings, board: Board, worker: int, log: JsonLog) -> None:
        self.settings = settings
        self.metrics = Metrics(board, worker)
        self._board = board
        self._state = board.states[worker]
        self._log = log
        self._model: Model | None = None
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

    @property
    def model(self) -> Model:
        if self._model is None:
            raise NotReadyError
        return self._model

    @property
    def ready(self) -> bool:
        """Every worker has had a model, so whichever one takes the next connection can answer."""
        return self._model is not None and all(state.version for state in self._board.states)

    async def answer(self, route: Route, payload: bytes) -> tuple[bytes, str]:
        """The JSON answer to a body or query string, and where it came from."""
        key = None
        if len(payload) <= MAX_CACHED_REQUEST_BYTES:
            # The bytes as sent hold every option, and a hit then needs no parsing.
            key = b"%s %s" % (route.name.encode(), payload)
            if (cached := self.model.cache.get(key)) is not None:
                self.metrics.answer("memory")
                return cached, "memory"
        elif self._model is None:
            raise NotReadyError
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
        model, redis = self.model, self._redis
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

    async def load(self) -> None:
        """Read the bundle and switch to it. If that fails, the model in use stays."""
        started = time.monotonic()
        try:
            predictor = await asyncio.to_thread(self._read_bundle)
        except Exception as error:
            failure = error
            if not isinstance(error, MckgcError):
                logger.exception("Loading the bundle failed unexpectedly")
                failure = BundleError(f"loading failed with {type(error).__name__}; the log has the cause")
            self._state.error = str(failure).encode(errors="replace")[:MAX_ERROR_BYTES]
            self._state.loaded_at = started
            self.metrics.load(ok=False)
            raise failure from None
        namespace = f"{predictor.version}:{RELEASE}:{predictor.index_kind}"
        unchanged = self._model is not None and self._model.namespace == namespace
        cache = self.model.cache if unchanged else MemoryCache(int(self.settings.cache_mb * MEBIBYTE))
        self._model = Model(predictor, namespace, cache)
        self._state.version, self._state.error = predictor.version.encode(), b""
        self._state.loaded_at, self._state.serving = started, True
        self.metrics.load(ok=True)
        seconds = round(time.monotonic() - started, 2)
        logger.info("Model loaded", extra={"fields": {"model": predictor.version, "seconds": seconds}})

    def _read_bundle(self) -> "Predictor":
        # Imported here, off the event loop, so that /health answers while torch loads.
        from mckgc.model import Predictor

        if self._model is None:
            # Each full collection would otherwise walk all of torch, and stall requests for 100 ms.
            gc.freeze()
        return Predictor.load(self.settings.bundle, device=self.settings.device, index=self.settings.index)

    async def reload_everywhere(self) -> str:
        """Have every worker re-read the bundle, and return its version once they all serve it."""
        if not self.ready:
            raise NotReadyError
        asked_at = self._board.ask_for_reload()
        while any(state.serving and state.loaded_at < asked_at for state in self._board.states):
            await asyncio.sleep(TICK_SECONDS / 2)
        serving = [state for state in self._board.states if state.serving]
        if failed := [state for state in serving if state.error]:
            where = "" if len(failed) == len(serving) else f" in {len(failed)} of {len(serving)} workers"
            cause = failed[0].error.decode(errors="ignore")
            raise BundleError(f"{cause} (the previous model is still serving{where})")
        return self.model.predictor.version

    async def catch_up(self) -> None:
        """Reload, if that has been asked for since the last load began."""
        while self._board.reload_asked_at > self._state.loaded_at:
            try:
                await self.load()
            except MckgcError as error:
                logger.error("Reload refused", extra={"fields": {"cause": str(error)}})
            # A model held only by reference cycles would otherwise linger, with its arrays.
            gc.collect()

    def tick(self) -> None:
        for lane in self._lanes.values():
            lane.expire()
        self.metrics.sample(
            {name: lane.depth for name, lane in self._lanes.items()},
            cache_bytes=self._model.cache.size if self._model else 0,
            redis_up=self._redis.up if self._redis else 0,
            redis_errors=self._redis.errors if self._redis else 0,
            logs_dropped=self._log.dropped,
        )

    def close(self) -> None:
        self._state.serving = False
        for lane in self._lanes.values():
            lane.close()
        if self._redis is not None:
            self._redis.close()


def _compute(predictor: "Predictor", requests: list[queries.Request]) -> list[bytes | MckgcError]:
    try:
        answers: list[dict[str, Any] | MckgcError] = predictor.answer(requests)
        return [answer if isinstance(answer, MckgcError) else orjson.dumps(answer) for answer in answers]
    except Exception as error:
        if len(requests) > 1:
            # One request's fault must not fail those that happened to share its batch.
            return [answer for request in requests for answer in _compute(predictor, [request])]
        if isinstance(error, MckgcError):
            return [error]
        failure = InternalError()
        failure.__cause__ = error
        return [failure]
