"""Queues that carry work from the event loop to a thread, in batches."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue

from mckgc.service.errors import OverloadedError


class Lane[JobT, OutcomeT]:
    """A bounded queue in front of one thread.

    No timer gathers a batch: a lone job starts at once, and those that arrive while the thread is busy go
    together next. The queue belongs to the event loop, so it needs no lock and a batch costs one hand-off
    each way.
    """

    def __init__(
        self,
        name: str,
        work: Callable[[list[JobT]], list[OutcomeT]],
        *,
        max_batch: int,
        max_waiting: int,
        deadline: float,
    ) -> None:
        self.name = name
        self._work = work
        self._max_batch = max_batch
        self._max_waiting = max_waiting
        self._deadline = deadline
        self._loop = asyncio.get_running_loop()
        self._waiting: deque[tuple[JobT, asyncio.Future[OutcomeT], float]] = deque()
        self._running: list[asyncio.Future[OutcomeT]] = []
        self._busy = False
        self._batches: SimpleQueue[list[JobT] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name=f"lane-{name}", daemon=True)
        self._thread.start()

    @property
    def depth(self) -> int:
        return len(self._waiting)

    def submit(self, job: JobT) -> asyncio.Future[OutcomeT]:
        if len(self._waiting) >= self._max_waiting:
            raise OverloadedError("too many requests are waiting; try again shortly")
        future = self._loop.create_future()
        self._waiting.append((job, future, self._loop.time() + self._deadline))
        if not self._busy:
            self._busy = True
            # After the other requests that this turn of the loop has already read.
            self._loop.call_soon(self._dispatch)
        return future

    def withdraw(self, future: asyncio.Future[OutcomeT]) -> None:
        """Frees a job's place in the queue. If it has started, its outcome is thrown away."""
        future.cancel()
        self._waiting = deque(waiting for waiting in self._waiting if waiting[1] is not future)

    def expire(self) -> None:
        """Refuse the jobs that have waited past the deadline."""
        now = self._loop.time()
        while self._waiting and self._waiting[0][2] < now:
            _, future, _ = self._waiting.popleft()
            if not future.done():
                future.set_exception(OverloadedError("the request waited past its deadline; try again shortly"))

    def close(self) -> None:
        self._waiting.clear()
        self._batches.put(None)
        self._thread.join(timeout=1)

    def _dispatch(self) -> None:
        taken = [self._waiting.popleft() for _ in range(min(len(self._waiting), self._max_batch))]
        self._running = [future for _, future, _ in taken]
        self._busy = bool(taken)
        if taken:
            self._batches.put([job for job, _, _ in taken])

    def _run(self) -> None:
        while (jobs := self._batches.get()) is not None:
            try:
                self._loop.call_soon_threadsafe(self._finish, self._work(jobs))
            except Exception as error:
                if not self._loop.is_closed():
                    self._loop.call_soon_threadsafe(self._finish, error)

    def _finish(self, outcomes: list[OutcomeT] | Exception) -> None:
        for position, future in enumerate(self._running):
            if future.done():
                continue
            if isinstance(outcomes, Exception):
                future.set_exception(outcomes)
            else:
                future.set_result(outcomes[position])
        self._dispatch()
