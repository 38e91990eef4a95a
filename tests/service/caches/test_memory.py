import tracemalloc

import orjson
from hypothesis import given
from hypothesis import strategies as st

from mckgc.service.caches.memory import ENTRY_OVERHEAD, MemoryCache

BOUND = 8_000


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 40)), min_size=150, max_size=300))
def test_it_keeps_what_a_plain_list_by_recency_would(steps):
    cache, recent = MemoryCache(BOUND), []

    def entry(number):
        return b"%02d" % number, bytes([number]) * 7 * number

    for is_put, number in steps:
        key, value = entry(number)
        if is_put:
            cache.put(key, value)
            recent += [] if number in recent else [number]
        else:
            assert cache.get(key) == (value if number in recent else None)
            recent.sort(key=number.__eq__)
        while (size := sum(len(b"".join(entry(each))) + ENTRY_OVERHEAD for each in recent)) > BOUND:
            recent.pop(0)
        assert cache.size == size


def test_the_bound_holds_for_the_memory_really_taken():
    cache = MemoryCache(1_000_000)
    tracemalloc.start()
    for number in range(20_000):
        cache.put(b"%d" % number, orjson.dumps({"answer": number}))
    taken, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert taken < 1_100_000


def test_one_huge_answer_does_not_empty_the_cache():
    cache = MemoryCache(BOUND)
    cache.put(b"small", b"1")
    cache.put(b"huge", b"x" * (BOUND - 300))
    assert (cache.get(b"small"), cache.get(b"huge")) == (b"1", None)
