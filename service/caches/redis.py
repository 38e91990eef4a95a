"""Answers shared through Redis, which may fail in any way without costing one.

A request only ever makes one MGET, on a connection that is already open, under a short timeout. All that
can take longer (name look-ups, connecting, writing) happens in a background thread. A connection that
fails is set aside until that thread has reopened it, so a dead Redis is not asked again meanwhile.
"""

import logging
import threading
from collections import deque
from collections.abc import Sequence
from hashlib import blake2b
from zlib import crc32

from redis import ConnectionPool, ResponseError
from redis.connection import ConnectionInterface
from redis.exceptions import AskError, ClusterCrossSlotError, ClusterDownError

from mckgc.model.errors import SettingsError
from mckgc.service.settings import MEBIBYTE

logger = logging.getLogger(__name__)

MAX_VALUE_BYTES = MEBIBYTE // 4
MAX_UNWRITTEN_BYTES = 8 * MEBIBYTE
WRITE_EVERY_SECONDS = 0.02
RETRY_AFTER_SECONDS = 0.5
BACKGROUND_TIMEOUT_SECONDS = 1.0


def redis_key(namespace: str, request_key: bytes) -> bytes:
    return f"mckgc:{namespace}:{blake2b(request_key, digest_size=16).hexdigest()}".encode()


def _seal(key: bytes, answer: bytes) -> bytes:
    """A checksum over the key too, so that another request's answer counts as garbage."""
    return crc32(answer, crc32(key)).to_bytes(4)


def _unsealed(key: bytes, value: bytes | None) -> bytes | None:
    if value is None:
        return None
    answer = value[4:]
    return answer if value[:4] == _seal(key, answer) else None


def _connection(url: str, timeout: float) -> ConnectionInterface:
    try:
        pool = ConnectionPool.from_url(
            url, socket_timeout=timeout, socket_connect_timeout=BACKGROUND_TIMEOUT_SECONDS, protocol=2
        )
        return pool.make_connection()
    except TypeError, ValueError:
        # The library's message may quote the URL's password.
        raise SettingsError("redis_url: not of the form redis://[user:password@]host[:port][/db]") from None


def _probe(connection: ConnectionInterface) -> None:
    """The command that requests will send, with keys of two slots. A frozen Redis still accepts connections."""
    try:
        connection.send_command(b"MGET", b"mckgc:probe", b"mckgc:second-probe")
        connection.read_response()
    except AskError, ClusterCrossSlotError, ClusterDownError:
        raise SettingsError(
            "redis_url: this is a Redis Cluster, which cannot read keys of several slots at once; "
            "name a Redis that is not in cluster mode"
        ) from None


def refuse_cluster(url: str) -> None:
    """Any other fault is let through: the service starts without Redis, and takes it up when it can."""
    connection = _connection(url, BACKGROUND_TIMEOUT_SECONDS)
    try:
        _probe(connection)
    except SettingsError:
        raise
    except Exception:
        return
    finally:
        connection.disconnect()


class RedisCache:
    def __init__(self, url: str, *, timeout: float, ttl: int, readers: int) -> None:
        self._ttl = b"%d" % ttl
        self._writer = _connection(url, BACKGROUND_TIMEOUT_SECONDS)
        self._open: deque[ConnectionInterface] = deque()
        self._closed = deque(_connection(url, timeout) for _ in range(readers))
        self._lock = threading.Lock()
        self._unwritten: list[tuple[bytes, bytes]] = []
        self._unwritten_bytes = 0
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._maintain, name="redis", daemon=True)
        self._failing = False
        self.errors = 0

    @property
    def up(self) -> bool:
        return bool(self._open)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        self._thread.join(BACKGROUND_TIMEOUT_SECONDS)
        self._close_readers()

    def get(self, keys: Sequence[bytes]) -> list[bytes | None]:
        try:
            connection = self._open.pop()
        except IndexError:
            return [None] * len(keys)
        try:
            connection.send_command(b"MGET", *keys, check_health=False)
            answers = [_unsealed(*pair) for pair in zip(keys, connection.read_response(), strict=True)]
        except Exception as error:  # Whatever answers on that port, and however, it is only a cache.
            self._open.append(connection)
            self._fail(error)
            return [None] * len(keys)
        self._open.append(connection)
        return answers

    def put(self, key: bytes, answer: bytes) -> None:
        """Queue a write, or drop it when Redis is down or behind."""
        if self._failing or len(answer) > MAX_VALUE_BYTES:
            return
        with self._lock:
            if self._unwritten_bytes < MAX_UNWRITTEN_BYTES:
                self._unwritten.append((key, _seal(key, answer) + answer))
                self._unwritten_bytes += len(answer)

    def _fail(self, error: Exception) -> None:
        self.errors += 1
        if not self._failing:
            logger.warning("Redis failed; answering without it", extra={"fields": {"cause": str(error)[:200]}})
        self._failing = True
        self._close_readers()

    def _close_readers(self) -> None:
        while True:
            try:
                connection = self._open.pop()
            except IndexError:
                return
            connection.disconnect()
            self._closed.append(connection)

    def _maintain(self) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            try:
                self._reopen()
                self._write()
                pause = WRITE_EVERY_SECONDS
            except Exception as error:
                self._writer.disconnect()
                self._fail(error)
                pause = RETRY_AFTER_SECONDS
        self._writer.disconnect()

    def _reopen(self) -> None:
        if not self._closed or (self._failing and self._stopping.wait(RETRY_AFTER_SECONDS)):
            return
        while self._closed:
            connection = self._closed[0]
            try:
                _probe(connection)
            except Exception:
                connection.disconnect()
                raise
            self._open.append(self._closed.popleft())
        if self._failing:
            self._writer.disconnect()
            logger.info("Redis is back")
        self._failing = False

    def _write(self) -> None:
        with self._lock:
            entries, self._unwritten, self._unwritten_bytes = self._unwritten, [], 0
        if not entries:
            return
        commands = [(b"SET", key, value, b"EX", self._ttl) for key, value in entries]
        self._writer.send_packed_command([b"".join(self._writer.pack_commands(commands))])
        for _ in commands:
            try:
                self._writer.read_response()
            except ResponseError:
                # Full or read-only: what it already holds is still worth reading.
                self.errors += 1
