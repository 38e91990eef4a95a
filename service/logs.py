"""JSON lines on standard error, written by a thread so that a slow reader never holds up a request."""

import logging
import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import orjson

MAX_UNWRITTEN_LINES = 50_000
WRITE_EVERY_SECONDS = 0.05
# A pipe keeps a write of this size whole, so several workers' lines never interleave.
ATOMIC_WRITE_BYTES = 4_096


class JsonLog(logging.Handler):
    """A record's `extra={"fields": {...}}` become fields of its line."""

    def __init__(self, descriptor: int = 2) -> None:
        super().__init__()
        self._descriptor = descriptor
        self._lines: deque[bytes] = deque()
        self._stopping = threading.Event()
        self.dropped = 0

    def emit(self, record: logging.LogRecord) -> None:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "pid": record.process,
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = logging.Formatter().formatException(record.exc_info)
        try:
            self._add(orjson.dumps(line, option=orjson.OPT_UTC_Z))
        except orjson.JSONEncodeError:
            self.handleError(record)

    def request(self, request_id: str, method: str, route: str, status: int, seconds: float) -> None:
        """The access line, past `logging` and its 10 µs a record. It has no URL, header or body to leak."""
        line = {
            "time": datetime.now(UTC),
            "level": "info",
            "message": "request",
            "request_id": request_id,
            "method": method,
            "route": route,
            "status": status,
            "microseconds": int(seconds * 1e6),
        }
        self._add(orjson.dumps(line, option=orjson.OPT_UTC_Z))

    @contextmanager
    def installed(self) -> Iterator[None]:
        """Take over this process's logging, warnings included."""
        root = logging.getLogger()
        root.addHandler(self)
        logging.getLogger("mckgc").setLevel(logging.INFO)
        logging.captureWarnings(True)
        writer = threading.Thread(target=self._write_until_stopped, name="log", daemon=True)
        writer.start()
        try:
            yield
        finally:
            logging.captureWarnings(False)
            root.removeHandler(self)
            self._stopping.set()
            writer.join(timeout=1)

    def _add(self, line: bytes) -> None:
        if len(self._lines) < MAX_UNWRITTEN_LINES:
            # The copy also lets go of orjson's write buffer, which is 4 KB however short the line.
            self._lines.append(line + b"\n")
        else:
            self.dropped += 1

    def _write_until_stopped(self) -> None:
        while not self._stopping.wait(WRITE_EVERY_SECONDS):
            self._write()
        self._write()

    def _write(self) -> None:
        text = b"".join([self._lines.popleft() for _ in range(len(self._lines))])
        start = 0
        with suppress(OSError):  # A closed or full standard error is no reason to stop serving.
            while start < len(text):
                end = text.rfind(b"\n", start, start + ATOMIC_WRITE_BYTES) + 1 or text.index(b"\n", start) + 1
                start += os.write(self._descriptor, text[start:end])
