import json
import socket
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPResponse
from urllib.parse import quote

import pytest
from answers import about, refusal
from hypothesis import given
from hypothesis import strategies as st
from servers import running_server, wait_for

QUERY = {"head": "person1", "relation": "lives_in"}
POSTS = ["/predict/tail", "/predict/head", "/predict/relation", "/predict/batch", "/score"]
DATA_SEGMENTS_IN_OFFSET = 152
AWKWARD_IDS = [
    *("/m/027rn", "http://dbpedia.org/resource/AC/DC", "A%20B", "A B", "x/neighbors", "x", "a+b&k=1?#", "Zürich"),
    *("nan", "NA", "null", "007", "7", "7.0", "1e3"),
]


def test_short_names_stand_for_the_slots(server, predictor):
    served = server.http.post("/predict/tail", json={"h": "person1", "r": "lives_in"})
    assert served.json() == about(predictor.predict_tail(**QUERY))


def test_a_repeat_is_a_hit_with_the_same_bytes(server):
    first, second = (server.http.post("/predict/tail", json=QUERY | {"k": 17}) for _ in range(2))
    assert (first.headers["x-cache"], second.headers["x-cache"]) == ("miss", "hit")
    assert first.content == second.content


@pytest.mark.parametrize(
    "option",
    [
        {"k": 3},
        {"exclude_known": False},
        {"rerank": False},
        {"candidates": ["firm1"]},
        {"exclude": [f"city{number}" for number in range(30)]},
        {"types": ["firm"]},
        {"explain": True},
    ],
)
def test_each_option_gets_its_own_answer_behind_a_warm_cache(server, predictor, option):
    server.http.post("/predict/tail", json=QUERY)
    served = server.http.post("/predict/tail", json=QUERY | option)
    assert served.json() == about(predictor.predict_tail(**QUERY, **option))


def test_routes_do_not_share_cached_answers(server):
    assert server.http.post("/predict/tail", json=QUERY).status_code == 200
    assert refusal(server.http.post("/predict/head", json=QUERY)) == (422, "invalid_request")
    assert "neighbors" in server.http.get("/neighbors?id=city1").json()
    assert "degree" in server.http.get("/entity?id=city1").json()


def test_concurrent_callers_each_get_their_own_answer(server, predictor):
    heads = [f"person{number}" for number in range(128)] + ["nobody"]

    def ask(head):
        return server.http.post("/predict/tail", json={"head": head, "relation": "works_at", "k": 4})

    with ThreadPoolExecutor(32) as pool:
        *served, bad = pool.map(ask, heads)
    assert [each.json() for each in served] == [about(predictor.predict_tail(h, "works_at", k=4)) for h in heads[:-1]]
    assert refusal(bad) == (404, "unknown_entity")


def test_a_bad_item_in_a_batch_gets_its_own_error(server):
    queries = [QUERY, {"head": "person1"}, {"relation": "lives_in", "tail": "city1"}, 7, QUERY | {"head": "?"}]
    results = server.http.post("/predict/batch", json={"queries": queries}).json()["results"]
    codes = [result.get("error", {}).get("code") for result in results]
    assert codes == [None, "invalid_request", None, "invalid_request", "unknown_entity"]


def test_an_unknown_id_is_named_with_near_matches(server):
    response = server.http.post("/predict/tail", json=QUERY | {"relation": "live_in"})
    assert refusal(response) == (404, "unknown_relation")
    assert "live_in" in response.text
    assert "lives_in" in response.text


def test_ids_come_back_exactly_however_they_are_sent(train_quickly):
    pairs = list(zip(AWKWARD_IDS, AWKWARD_IDS[1:] + AWKWARD_IDS[:1], strict=True))
    with running_server(train_quickly([(head, "next", tail) for head, tail in pairs], epochs=1)) as server:
        for head, tail in pairs:
            for response in (
                server.http.get(f"/entity/{quote(head, safe='')}/neighbors?by=graph"),
                server.http.get(f"/entity/{quote(head)}/neighbors?by=graph"),
                server.http.get("/neighbors", params={"id": head, "by": "graph"}),
            ):
                assert [each["id"] for each in response.json()["neighbors"] if each["direction"] == "out"] == [tail]
            query = {"head": head, "relation": "next", "exclude_known": False, "k": 100}
            predictions = server.http.post("/predict/tail", json=query).json()["predictions"]
            assert [each["id"] for each in predictions if each["known"]] == [tail]
            assert sorted(each["id"] for each in predictions) == sorted(AWKWARD_IDS)
        number = server.http.post("/predict/tail", json={"head": 7, "relation": "next"})
        assert refusal(number) == (422, "invalid_request")


@pytest.mark.parametrize("path", POSTS)
@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"null",
        b"[]",
        b'{"head": "person1", ',
        b"\xff\xfe{\x00}\x00",
        b'{"head": "\\ud800", "relation": "knows"}',
        b'{"queries": [{"\\udc00": 1}]}',
        b'{"queries": ' + b"[" * 100_000 + b"]" * 100_000 + b"}",
        b'{"head": "person1", "relation": "knows", "k": NaN}',
        b'{"head": "person1", "relation": "knows", "k": ' + b"9" * 10_000 + b"}",
        b'{"head": "person1", "h": "person2", "relation": "knows"}',
        b'{"head": "person1", "relation": "knows", "top_k": 3}',
        json.dumps(dict.fromkeys(range(30_000))).encode(),
    ],
    ids=lambda body: repr(body[:40]),
)
def test_malformed_bodies_get_a_short_422(server, path, body):
    response = server.http.post(path, content=body)
    assert refusal(response) == (422, "invalid_request")
    assert len(response.content) < 1_000


@given(st.sampled_from(POSTS), st.binary(max_size=50) | st.text(max_size=50).map(json.dumps))
def test_arbitrary_bytes_are_refused(server, path, body):
    assert refusal(server.http.post(path, content=body)) == (422, "invalid_request")


@pytest.mark.parametrize("content_type", ["application/x-www-form-urlencoded", "text/plain", "multipart/form-data"])
def test_json_is_read_whatever_the_content_type(server, content_type):
    headers = {"content-type": content_type}
    assert server.http.post("/predict/tail", content=json.dumps(QUERY), headers=headers).status_code == 200
    form = server.http.post("/predict/tail", content="head=person1&relation=knows", headers=headers)
    assert refusal(form) == (422, "invalid_request")


@pytest.mark.parametrize(
    ("method", "url", "expected"),
    [
        ("GET", "/nowhere", (404, "not_found")),
        ("POST", "/predict/tail/", (404, "not_found")),
        ("GET", "/explorer/%00", (404, "not_found")),
        ("GET", "/explorer/%2e%2e/app.py", (404, "not_found")),
        ("GET", "/explorer/" + "a" * 5_000, (404, "not_found")),
        ("POST", "/admin/reload", (404, "not_found")),
        ("GET", "/predict/tail", (405, "method_not_allowed")),
        ("DELETE", "/entity/city1/neighbors", (405, "method_not_allowed")),
        ("POST", "/health", (405, "method_not_allowed")),
        ("GET", "/entity", (422, "invalid_request")),
        ("GET", "/entity?id=%ED%A0%80", (422, "invalid_request")),
        ("GET", "/entity/%FF/neighbors", (422, "invalid_request")),
        ("GET", "/entity?id=city1&id=city2", (422, "invalid_request")),
        ("GET", "/entity/city1/neighbors?id=city2", (422, "invalid_request")),
        ("GET", "/neighbors?id=city1&k=0", (422, "invalid_request")),
        ("GET", "/neighbors?id=city1&top=3", (422, "invalid_request")),
        ("GET", "/entity?id=%00", (404, "unknown_entity")),
        ("GET", "/entities?q=" + "a" * 40_000, (422, "invalid_request")),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_urls_get_the_error_shape(server, method, url, expected):
    response = server.http.request(method, url)
    assert refusal(response) == expected
    assert ("allow" in response.headers) == (response.status_code == 405)


@pytest.mark.parametrize(
    "url", ["/entity?id=city1", "/entity/city1/neighbors", "/entity?id=nobody", "/health", "/ready", "/info", "/"]
)
def test_head_is_get_without_the_body(server, url):
    head, get = server.http.head(url), server.http.get(url)
    assert (head.status_code, head.content) == (get.status_code, b"")
    assert head.headers["content-length"] == get.headers["content-length"]
    assert "HEAD" in server.http.delete(url).headers["allow"]


def test_a_batch_that_is_answered_in_slices_keeps_its_order(server, predictor):
    queries = [{"head": f"person{number}", "relation": "born_in", "k": 1} for number in range(300)]
    for batch in (queries, []):
        served = server.http.post("/predict/batch", json={"queries": batch})
        assert served.json() == about(predictor.predict_batch(batch))


def test_options_in_the_url_of_a_post_are_refused_not_ignored(server):
    assert refusal(server.http.post("/predict/tail?k=3", json=QUERY)) == (422, "invalid_request")


def test_the_stated_limits_are_the_real_ones(server):
    limits = server.http.get("/info").json()["limits"]

    def nested(depth):
        return b'{"queries":' + b"[" * depth + b"]" * depth + b"}"

    def asking_for(answers):
        return [QUERY | {"k": min(1000, left), "candidates": ["city1"]} for left in range(answers, 0, -1000)]

    bodies = {
        "k": ("/predict/tail", lambda n: json.dumps(QUERY | {"k": n})),
        "list_length": ("/predict/tail", lambda n: json.dumps(QUERY | {"exclude": ["city1"] * n})),
        "batch": ("/predict/batch", lambda n: json.dumps({"queries": [QUERY] * n})),
        "batch_answers": ("/predict/batch", lambda n: json.dumps({"queries": asking_for(n)})),
        "body_values": ("/predict/batch", lambda n: json.dumps({"queries": [[0] * (n - 2)]})),
        "nesting": ("/predict/batch", nested),
        "body_bytes": ("/predict/tail", lambda n: json.dumps(QUERY).ljust(n)),
    }
    for name, (path, body) in bodies.items():
        statuses = [server.http.post(path, content=body(limits[name] + over)).status_code for over in (0, 1)]
        assert statuses == [200, 413 if name.startswith("body") else 422], name


def test_a_body_announced_as_too_large_is_refused_before_it_is_sent(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(b"POST /score HTTP/1.1\r\nHost: x\r\nContent-Length: 9000000000\r\n\r\n")
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


@pytest.mark.skipif(sys.platform != "linux", reason="counts segments with Linux's TCP_INFO")
def test_an_answer_leaves_in_one_piece_so_that_a_kill_cannot_cut_it(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(b"GET /entity?id=city1 HTTP/1.1\r\nHost: x\r\n\r\n")
        with HTTPResponse(connection) as response:
            response.begin()
            assert json.load(response)["id"] == "city1"
        info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 160)
    assert struct.unpack_from("I", info, DATA_SEGMENTS_IN_OFFSET) == (1,)


def test_a_chunked_body_is_held_to_the_limit_too(server):
    chunks = (b" " * 2**20 for _ in range(9))
    assert refusal(server.http.post("/score", content=chunks)) == (413, "too_large")


def test_an_abandoned_upload_is_counted_and_harms_nothing(server):
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(b'POST /score HTTP/1.1\r\nHost: x\r\nContent-Length: 100\r\n\r\n{"tri')
    wait_for(lambda: server.metric("mckgc_requests_total", route="/score", status="408"))
    assert not server.logged("Request failed")


def test_each_request_is_logged_under_the_id_it_is_answered_with(server):
    own = server.http.get("/entity?id=city1", headers={"x-request-id": "trace-1"})
    unsafe = server.http.get("/health", headers={"x-request-id": 'a"b\\'})
    made = unsafe.headers["x-request-id"]
    assert own.headers["x-request-id"] == "trace-1"
    assert '"' not in made

    wait_for(lambda: made in server.log_file.read_text())
    lines = {line["request_id"]: line for line in server.logged("request")}
    assert (lines["trace-1"]["route"], lines["trace-1"]["status"]) == ("/entity", 200)
    assert lines[made]["route"] == "/health"
    assert all(json.loads(line)["level"] for line in server.log_file.read_text().split("\n")[:-1])
