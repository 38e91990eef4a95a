"""A worker's own cache of ready-made answers."""

from collections import OrderedDict

# What Python spends on an entry beside its bytes: two object headers, a hash slot and a list node.
ENTRY_OVERHEAD = 200


class MemoryCache:
    """Least recently used goes first, within a bound in bytes. For the event loop's thread only."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._entries: OrderedDict[bytes, bytes] = OrderedDict()
        self.size = 0

    def get(self, key: bytes) -> bytes | None:
        value = self._entries.get(key)
        if value is not None:
            self._entries.move_to_end(key)
        return value

    def put(self, key: bytes, value: bytes) -> None:
        size = len(key) + len(value) + ENTRY_OVERHEAD
        # One huge answer must not push out hundreds of small ones.
        if size > self._max_bytes // 16 or key in self._entries:
            return
        # orjson's bytes keep their whole write buffer, several times their length: store a tight copy.
        self._entries[key] = bytes(memoryview(value))
        self.size += size
        while self.size > self._max_bytes:
            old_key, old_value = self._entries.popitem(last=False)
            self.size -= len(old_key) + len(old_value) + ENTRY_OVERHEAD
