"""One server process: uvicorn on a socket that is already bound, and the engine behind it."""

import asyncio
import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn

from mckgc.model.system.background import has_background_work
from mckgc.service.app import create_app
from mckgc.service.engine import Engine
from mckgc.service.gateway import Gateway
from mckgc.service.logs import JsonLog
from mckgc.service.settings import ServeSettings
from mckgc.service.workers.board import Board
from mckgc.service.workers.loading import TICK_SECONDS
from mckgc.service.workers.protocol import ServiceProtocol, drop_stalled

logger = logging.getLogger(__name__)

# Longer than a proxy's usual 60, so that the proxy is the one to close an idle connection.
KEEP_ALIVE_SECONDS = 75
STALL_CHECK_SECONDS = 0.5
# How long a heavy lane's Python may keep the interpreter from a light one. The default is 5 ms.
SWITCH_INTERVAL_SECONDS = 0.0005
# A batch's answers are thousands of short-lived dicts, which would set off a collection every 700.
GC_THRESHOLD = 20_000


@contextmanager
def handling_signals(stop: Callable[[], object], reload: Callable[[], object]) -> Iterator[None]:
    actions = {signal.SIGINT: stop, signal.SIGTERM: stop}
    if sys.platform != "win32":
        actions[signal.SIGHUP] = reload
    previous = {number: signal.signal(number, lambda got, _: actions[got]()) for number in actions}  # type: ignore[index]
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def abandon_loading() -> None:
    """Ends the process now if a model or encoder is still loading. An orderly exit would wait for it, or crash it."""
    if has_background_work():
        os._exit(0)


def run_worker(settings: ServeSettings, listener: socket.socket, board: Board, worker: int, log: JsonLog) -> None:
    """Serve until SIGTERM or SIGINT, then drain. Raises the error if the first load of the bundle fails."""
    sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
    gc.set_threshold(GC_THRESHOLD)
    config = uvicorn.Config(
        "",  # The application needs the running loop, and is put here once there is one.
        interface="asgi3",
        http=ServiceProtocol,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=settings.drain_timeout,
    )
    server = uvicorn.Server(config)

    def stop() -> None:
        server.should_exit = True

    async def serve() -> None:
        engine = Engine(settings, board, worker, log)
        config.app = Gateway(engine, create_app(engine), log)
        try:
            await _serve(server, listener, engine, replacement=bool(board.states[worker].version))
        finally:
            engine.close()

    with handling_signals(stop, board.ask_for_reload), asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
        runner.run(serve())


async def _serve(server: uvicorn.Server, listener: socket.socket, engine: Engine, *, replacement: bool) -> None:
    current = asyncio.Event()

    async def keep_model_current() -> None:
        await engine.loader.load()
        while True:
            await engine.loader.catch_up()
            current.set()
            await asyncio.sleep(TICK_SECONDS)

    async def listen() -> None:
        # When other workers are answering, this one takes no connection until it can too.
        while replacement and not current.is_set():
            if server.should_exit:
                return
            await asyncio.sleep(TICK_SECONDS)
        await server.serve([listener])

    async def keep_dropping_stalled() -> None:
        while True:
            await asyncio.sleep(STALL_CHECK_SECONDS)
            drop_stalled(server.server_state.connections, engine.settings.client_timeout)

    loading, serving, dropping = (
        asyncio.create_task(job()) for job in (keep_model_current, listen, keep_dropping_stalled)
    )
    supervisor = multiprocessing.parent_process()
    while not serving.done():
        await asyncio.sleep(TICK_SECONDS)
        engine.tick()
        if loading.done() or dropping.done() or (supervisor is not None and not supervisor.is_alive()):
            server.should_exit = True
    await serving
    for task in (loading, dropping):
        if task.done():
            await task
        task.cancel()
