"""Vectors that an encoder has already made, on disk, keyed by the content they were made from."""

import hashlib
import sqlite3
from collections.abc import Collection, Mapping
from contextlib import closing

import numpy as np
from numpy.typing import NDArray

from mckgc.model.encoders.modality import EncoderRef, ModalityName
from mckgc.model.system.cache_folder import cache_folder
from mckgc.model.system.version import code_hash

_KEYS_A_QUERY = 500


def content_key(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:16]


class FeatureCache:
    """One SQLite file an encoder, which runs may share and a killed run cannot damage.

    A cache that cannot be read or written costs time and never a result: `failure` then says why.
    """

    def __init__(self, name: ModalityName, encoder: EncoderRef) -> None:
        code = [code_hash(f"mckgc.model.encoders.{module}") for module in ("pretrained", "images")]
        identity = content_key(f"{code} {encoder.name} {encoder.revision}".encode()).hex()
        self.path = cache_folder() / "features" / f"{name}-{identity}.sqlite"
        self.failure: str | None = None

    def get(self, keys: Collection[bytes]) -> dict[bytes, NDArray[np.float16]]:
        found = {}
        wanted = sorted(keys)
        try:
            with closing(self._connect()) as database:
                for start in range(0, len(wanted), _KEYS_A_QUERY):
                    batch = wanted[start : start + _KEYS_A_QUERY]
                    query = f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(batch))})"
                    for key, vector in database.execute(query, batch):
                        found[key] = np.frombuffer(vector, np.float16)
        except (OSError, sqlite3.Error) as error:
            self.failure = str(error)
        return found

    def put(self, vectors: Mapping[bytes, NDArray[np.float16]]) -> None:
        rows = ((key, vector.tobytes()) for key, vector in vectors.items())
        try:
            with closing(self._connect()) as database, database:
                database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
        except (OSError, sqlite3.Error) as error:
            self.failure = str(error)

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(self.path, timeout=30)
        try:
            database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")
        except sqlite3.Error:
            database.close()
            raise
        return database
