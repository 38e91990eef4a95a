"""Vectors that an encoder has already made, on disk, keyed by the content they were made from."""

import hashlib
import sqlite3
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress

import numpy as np
from numpy.typing import NDArray

from mckgc.model.encoders.modality import ModalityName
from mckgc.model.encoders.reference import EncoderRef
from mckgc.model.system.cache_folder import cache_folder
from mckgc.model.system.version import code_hash

_KEYS_A_QUERY = 500
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def content_key(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:16]


def _checksum(key: bytes, vector: bytes) -> int:
    return zlib.crc32(vector, zlib.crc32(key))


class FeatureCache:
    """One SQLite file an encoder, which runs may share and a killed run cannot damage.

    SQLite does not notice damage inside a row, so each has a checksum. A cache that is damaged, or cannot be read or
    written, costs time and never a result: `failure` then says why.
    """

    def __init__(self, name: ModalityName, encoder: EncoderRef) -> None:
        code = [code_hash(module) for module in (__name__, "model.encoders.pretrained", "model.encoders.images")]
        identity = content_key(f"{code} {encoder.model_dump_json()}".encode()).hex()
        self.path = cache_folder() / "features" / f"{name}-{identity}.sqlite"
        self.failure: str | None = None

    def get(self, keys: Collection[bytes]) -> dict[bytes, NDArray[np.float16]]:
        found = {}
        wanted = sorted(keys)
        with self._noting_failure(), closing(self._connect()) as database:
            for start in range(0, len(wanted), _KEYS_A_QUERY):
                batch = wanted[start : start + _KEYS_A_QUERY]
                query = f"SELECT key, vector, checksum FROM vectors WHERE key IN ({','.join('?' * len(batch))})"
                for key, vector, checksum in database.execute(query, batch):
                    if isinstance(key, bytes) and isinstance(vector, bytes) and checksum == _checksum(key, vector):
                        found[key] = np.frombuffer(vector, np.float16)
        return found

    def put(self, vectors: Mapping[bytes, NDArray[np.float16]]) -> None:
        rows = ((key, vector.tobytes(), _checksum(key, vector.tobytes())) for key, vector in vectors.items())
        with self._noting_failure(), closing(self._connect()) as database, database:
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        """A damaged file is removed, so that the next write starts a sound one."""
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            self.failure = str(error)
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED:
                with suppress(OSError):
                    self.path.unlink()

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(self.path, timeout=30)
        try:
            database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB, checksum INT)")
        except sqlite3.Error:
            database.close()
            raise
        return database
