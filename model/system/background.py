"""Loading on a thread that the process does not have to wait for when it is told to stop."""

import threading
from collections.abc import Callable
from concurrent.futures import Future

_NAME = "background"


def in_background[ResultT](work: Callable[[], ResultT]) -> Future[ResultT]:
    """An executor would join its thread at exit, however long a stalled disk or download took."""
    future: Future[ResultT] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name=_NAME, daemon=True).start()
    return future


def has_background_work() -> bool:
    return any(thread.name == _NAME for thread in threading.enumerate())
