from itertools import count

import pytest
from answers import about
from servers import free_port, require, running_redis, running_server, wait_for

from mckgc.model.errors import SettingsError
from mckgc.model.system.version import code_hash
from mckgc.service.caches.redis import RedisCache
from mckgc.service.server import serve
from mckgc.service.settings import ServeSettings

_people = count()


@pytest.fixture(scope="module")
def shared(bundle, redis):
    """With no cache of its own. The timeout is long enough for a busy test machine."""
    with running_server(bundle, redis_url=redis.url, cache_mb=0, redis_timeout=0.25) as server:
        yield server


@pytest.fixture
def ask(shared, redis, predictor):
    """Asks this test's query, checks the answer, and returns where it came from."""
    own = f"person{next(_people)}"

    def ask(head=own):
        response = shared.http.post("/predict/tail", json={"head": head, "relation": "knows"})
        assert response.json() == about(predictor.predict_tail(head, "knows"))
        return response.headers["x-cache"]

    # Writes land in order, so after the first hit none of an earlier test's is still to come.
    wait_for(lambda: ask() == "redis")
    redis.client.flushall()
    wait_for(lambda: ask() == "redis")
    return ask


def test_keys_name_the_model_the_software_and_the_index_and_expire(shared, redis, ask):
    info = shared.http.get("/info").json()
    [key] = redis.client.keys()
    assert key.decode().startswith(
        f"mckgc:{info['model']}:{code_hash('mckgc.service.workers.worker')}:{info['index']['kind']}:"
    )
    assert 0 < redis.client.ttl(key) <= 3600


def test_a_frozen_redis_is_waited_for_once_then_left_alone_until_it_is_back(shared, redis, ask):
    errors = shared.metric("mckgc_redis_errors_total")
    redis.freeze()
    try:
        assert {ask() for _ in range(50)} == {"miss"}
        assert shared.metric("mckgc_redis_up") == 0
        assert 1 <= shared.metric("mckgc_redis_errors_total") - errors < 20
    finally:
        redis.thaw()
    wait_for(lambda: ask() == "redis")


def test_caching_resumes_after_redis_is_killed_and_restarted(redis, ask):
    redis.kill()
    assert {ask() for _ in range(10)} == {"miss"}
    redis.start()
    wait_for(lambda: ask() == "redis")


def test_a_full_redis_is_still_read(shared, redis, ask):
    errors = shared.metric("mckgc_redis_errors_total")
    redis.client.config_set("maxmemory", 1)
    try:
        assert ask("person200") == "miss"
        wait_for(lambda: shared.metric("mckgc_redis_errors_total") > errors)
        assert (ask("person200"), ask()) == ("miss", "redis")
    finally:
        redis.client.config_set("maxmemory", 0)


@pytest.mark.parametrize("garbage", ["empty", "json", "truncated", "another answer", "a list"])
def test_garbage_is_never_served_and_is_replaced(redis, ask, garbage):
    [key] = redis.client.keys()
    wait_for(lambda: ask("person201") == "redis")
    [other] = set(redis.client.keys()) - {key}
    values = {
        "empty": b"",
        "json": b'{"model": "x", "predictions": []}',
        "truncated": redis.client.get(key)[:-1],
        "another answer": redis.client.get(other),
    }
    redis.client.delete(key)
    if garbage in values:
        redis.client.set(key, values[garbage])
    else:
        redis.client.rpush(key, "item")
    assert ask() == "miss"
    wait_for(lambda: ask() == "redis")


def test_a_redis_that_was_never_there_is_a_miss_and_its_password_is_not_logged(caplog):
    cache = RedisCache(f"redis://:hunter2@127.0.0.1:{free_port()}", timeout=0.1, ttl=1, readers=1)
    cache.start()
    wait_for(lambda: "Redis failed" in caplog.text)
    cache.put(b"key", b"answer")
    assert cache.get([b"key"]) == [None]
    cache.close()
    assert "hunter2" not in caplog.text


def test_a_malformed_url_is_refused_without_quoting_it():
    with pytest.raises(SettingsError) as raised:
        RedisCache("redis://user:hunter2/@127.0.0.1", timeout=0.1, ttl=1, readers=1)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("slots", [False, True], ids=["forming", "formed"])
def test_a_cluster_is_refused_at_the_start_and_named_in_the_log_if_it_appears_later(bundle, caplog, slots):
    require("redis-server")
    with running_redis(options=["--cluster-enabled", "yes", "--cluster-port", str(free_port())]) as cluster:
        if slots:
            cluster.client.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16_383)
        with pytest.raises(SettingsError, match="Redis Cluster"):
            serve(ServeSettings(bundle=bundle, port=0, redis_url=cluster.url))
        cache = RedisCache(cluster.url, timeout=1, ttl=1, readers=1)
        cache.start()
        [record] = wait_for(lambda: caplog.records)
        assert "Redis Cluster" in record.fields["cause"]
        assert not cache.up
        cache.close()
