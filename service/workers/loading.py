"""The served model: loading it, and replacing it in every worker."""

import asyncio
import gc
import logging
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mckgc.model.errors import BundleError, MckgcError
from mckgc.model.system.background import in_background
from mckgc.model.system.version import code_hash
from mckgc.service.caches.memory import MemoryCache
from mckgc.service.errors import NotReadyError
from mckgc.service.metrics import Metrics
from mckgc.service.settings import MEBIBYTE, ServeSettings
from mckgc.service.workers.board import MAX_ERROR_BYTES, Board

if TYPE_CHECKING:
    from mckgc.model import Predictor

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.05
# Under the 30 seconds that the clients wait for an answer.
ENCODER_WAIT_SECONDS = 25


@dataclass(frozen=True, slots=True)
class Model:
    """A predictor with its own cache, so that no answer outlives the model that gave it."""

    predictor: Predictor
    namespace: str
    cache: MemoryCache


class Loader:
    def __init__(self, settings: ServeSettings, board: Board, worker: int, metrics: Metrics) -> None:
        self._settings, self._board, self._state, self._metrics = settings, board, board.states[worker], metrics
        self._model: Model | None = None
        # Read now, since the files may be upgraded under a running server.
        self._code = code_hash("mckgc.service.workers.worker")

    @property
    def model(self) -> Model:
        if self._model is None:
            raise NotReadyError
        return self._model

    @property
    def ready(self) -> bool:
        """Every worker has had a model, so whichever one takes the next connection can answer."""
        return self._model is not None and all(state.version for state in self._board.states)

    @property
    def cache_bytes(self) -> int:
        return self._model.cache.size if self._model else 0

    async def load(self) -> None:
        """Read the bundle and switch to it. If that fails, the model in use stays."""
        started = time.monotonic()
        try:
            predictor = await asyncio.wrap_future(in_background(self._read_bundle))
        except Exception as error:
            failure = error
            if not isinstance(error, MckgcError):
                logger.exception("Loading the bundle failed unexpectedly")
                failure = BundleError(f"loading failed with {type(error).__name__}; the log has the cause")
            self._state.error = str(failure).encode(errors="replace")[:MAX_ERROR_BYTES]
            self._state.loaded_at = started
            self._metrics.load(ok=False)
            raise failure from None
        namespace = f"{predictor.version}:{self._code}:{predictor.index_kind}"
        unchanged = self._model is not None and self._model.namespace == namespace
        cache = self.model.cache if unchanged else MemoryCache(int(self._settings.cache_mb * MEBIBYTE))
        self._model = Model(predictor, namespace, cache)
        self._state.version, self._state.error = predictor.version.encode(), b""
        self._state.loaded_at, self._state.serving = started, True
        self._metrics.load(ok=True)
        seconds = round(time.monotonic() - started, 2)
        logger.info("Model loaded", extra={"fields": {"model": predictor.version, "seconds": seconds}})

    def _read_bundle(self) -> Predictor:
        # Imported here, off the event loop, so that /health answers while torch loads.
        from mckgc.model import Predictor

        if self._model is None:
            # Each full collection would otherwise walk all of torch, and stall requests for 100 ms.
            gc.freeze()
        predictor = Predictor.load(self._settings.bundle, device=self._settings.device, index=self._settings.index)
        predictor.encoders.patience = ENCODER_WAIT_SECONDS
        if self._settings.warm_encoders:
            predictor.encoders.warm()
        return predictor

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

    def close(self) -> None:
        self._state.serving = False
