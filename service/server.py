"""`serve`: bind the port, then run one worker in this process, or supervise several."""

import logging
import multiprocessing
import socket
import sys
import time
from contextlib import nullcontext
from multiprocessing.process import BaseProcess

from mckgc.model.bundle.manifest import read_manifest
from mckgc.model.errors import BundleError, MckgcError, SettingsError
from mckgc.model.system.cores import limit_threads
from mckgc.service.caches.redis import refuse_cluster
from mckgc.service.logs import JsonLog
from mckgc.service.metrics import COUNTERS
from mckgc.service.settings import ServeSettings
from mckgc.service.workers.board import MAX_ERROR_BYTES, Board
from mckgc.service.workers.watch import watching
from mckgc.service.workers.worker import abandon_loading, handling_signals, run_worker

logger = logging.getLogger(__name__)

BACKLOG = 2_048
WATCH_EVERY_SECONDS = 0.1
RESTART_AFTER_FAILED_LOAD_SECONDS = 5


def serve(settings: ServeSettings) -> None:
    """Serve until SIGTERM or Ctrl-C. A bad bundle or a port in use raises an `MckgcError`."""
    read_manifest(settings.bundle)
    if settings.redis_url:
        refuse_cluster(settings.redis_url)
    limit_threads(settings.workers)
    board, log = Board(settings.workers, COUNTERS), JsonLog()
    watch = watching(settings.bundle, board) if settings.watch else nullcontext()
    with _listen(settings.host, settings.port) as listener, log.installed(), watch:
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        url = f"http://{host}:{listener.getsockname()[1]}"
        logger.info("Listening", extra={"fields": {"url": url, "workers": settings.workers}})
        if settings.workers == 1:
            run_worker(settings, listener, board, 0, log)
        else:
            Supervisor(settings, listener, board).run()
        logger.info("Stopped")
    abandon_loading()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise SettingsError(f"cannot listen on {host} port {port}: {error.strerror}") from None


def _run_child(settings: ServeSettings, listener: socket.socket, board: Board, worker: int) -> None:
    log = JsonLog()
    with log.installed():
        try:
            run_worker(settings, listener, board, worker, log)
        except MckgcError as error:
            board.states[worker].error = str(error).encode(errors="replace")[:MAX_ERROR_BYTES]
            sys.exit(1)
    abandon_loading()


class Supervisor:
    """Keeps the workers running. uvicorn's own would answer SIGHUP by restarting them, not by a reload."""

    def __init__(self, settings: ServeSettings, listener: socket.socket, board: Board) -> None:
        self._settings = settings
        self._listener = listener
        self._board = board
        self._processes: dict[int, BaseProcess] = {}
        self._start_at = dict.fromkeys(range(settings.workers), 0.0)
        self._replaced: set[int] = set()
        self._stopping = False

    def run(self) -> None:
        with handling_signals(self._stop, self._board.ask_for_reload):
            try:
                while not self._stopping:
                    self._start_due_workers()
                    time.sleep(WATCH_EVERY_SECONDS)
                    self._notice_deaths()
            finally:
                self._drain()

    def _stop(self) -> None:
        self._stopping = True

    def _start_due_workers(self) -> None:
        for worker in [worker for worker, due in self._start_at.items() if due <= time.monotonic()]:
            del self._start_at[worker]
            # Spawned, not forked: neither CUDA nor OpenMP survives a fork.
            self._processes[worker] = multiprocessing.get_context("spawn").Process(
                target=_run_child, args=(self._settings, self._listener, self._board, worker)
            )
            self._processes[worker].start()

    def _notice_deaths(self) -> None:
        states = self._board.states
        for worker, process in list(self._processes.items()):
            if process.is_alive() or self._stopping:
                continue
            state = states[worker]
            cause = "" if state.serving else state.error.decode(errors="ignore")
            if not state.version:
                raise BundleError(cause or f"a worker ended with status {process.exitcode} while loading")
            logger.error("A worker died", extra={"fields": {"status": process.exitcode, "cause": cause}})
            del self._processes[worker]
            pause = 0 if state.serving or process.exitcode == 0 else RESTART_AFTER_FAILED_LOAD_SECONDS
            self._start_at[worker] = time.monotonic() + pause
            self._replaced.add(worker)
            state.serving = False
        self._converge()

    def _converge(self) -> None:
        """A replacement reads the bundle as it now is. If that is a newer one, the others follow it."""
        states = self._board.states
        back = {worker for worker in self._replaced if states[worker].serving}
        self._replaced -= back
        if back and len(self._board.versions) > 1:
            self._board.ask_for_reload()

    def _drain(self) -> None:
        self._listener.close()
        for process in self._processes.values():
            process.terminate()
        give_up_at = time.monotonic() + self._settings.drain_timeout + 3
        for process in self._processes.values():
            process.join(max(0, give_up_at - time.monotonic()))
            process.kill()
