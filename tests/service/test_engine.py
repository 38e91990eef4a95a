"""Queues and lanes, with a real predictor that the test can hold up."""

import asyncio
import gc
import json
import threading
from contextlib import asynccontextmanager

import httpx
import pytest
from answers import refusal

from mckgc.model import Predictor
from mckgc.model.schema import requests
from mckgc.service.app import create_app
from mckgc.service.engine import Engine
from mckgc.service.gateway import Gateway
from mckgc.service.logs import JsonLog
from mckgc.service.metrics import COUNTERS
from mckgc.service.settings import ServeSettings
from mckgc.service.workers.board import Board

HELD = "person0"
BROKEN = "person99"


def query(head, **options):
    return {"head": head, "relation": "knows", **options}


class Rig:
    """Any batch that mentions HELD waits for `release`, and one that mentions BROKEN raises."""

    def __init__(self, predictor):
        self._predictor = predictor
        self.holding, self.release, self.batches = threading.Event(), threading.Event(), []

    def __getattr__(self, name):
        return getattr(self._predictor, name)

    def answer(self, requests):
        self.batches.append(len(requests))
        if repr(HELD) in repr(requests):
            self.holding.set()
            assert self.release.wait(60)
        if repr(BROKEN) in repr(requests):
            raise ZeroDivisionError("a private detail")
        return self._predictor.answer(requests)

    def post(self, body, path="/predict/tail"):
        return asyncio.create_task(self.http.post(path, json=body))

    async def hold(self, body, path="/predict/tail"):
        task = self.post(body, path)
        assert await asyncio.to_thread(self.holding.wait, 60)
        return task

    def post_and_leave(self, body):
        """The request's task, and the event that makes its client leave."""
        messages, gone = (
            [{"type": "http.request", "body": json.dumps(body).encode(), "more_body": False}],
            asyncio.Event(),
        )

        async def receive():
            if not messages:
                await gone.wait()
            return messages.pop() if messages else {"type": "http.disconnect"}

        path = {"path": "/predict/batch", "query_string": b""}
        scope = {"type": "http", "method": "POST", "headers": [], **path}
        return asyncio.create_task(self.gateway(scope, receive, lambda _: asyncio.sleep(0))), gone

    async def queued(self, count, lane="predict"):
        async with asyncio.timeout(60):
            while f'mckgc_queue_depth{{lane="{lane}"}} {count}.0' not in (await self.http.get("/metrics")).text:
                await asyncio.sleep(0.001)


@pytest.fixture
def rigged(bundle, predictor, monkeypatch):
    @asynccontextmanager
    async def start(**settings):
        rig, log = Rig(predictor), JsonLog()
        monkeypatch.setattr(Predictor, "load", lambda *_, **__: rig)
        rig.engine = engine = Engine(ServeSettings(bundle=bundle, **settings), Board(1, COUNTERS), 0, log)
        await engine.loader.load()
        rig.gateway = Gateway(engine, create_app(engine), log)
        transport = httpx.ASGITransport(rig.gateway)
        try:
            async with httpx.AsyncClient(transport=transport, base_url="http://test") as rig.http:
                yield rig
        finally:
            rig.release.set()
            engine.close()
            gc.unfreeze()

    return start


def test_a_lone_request_goes_alone_and_those_that_wait_go_together(rigged):
    async def scenario():
        async with rigged() as rig:
            first = await rig.hold(query(HELD))
            others = [rig.post(query(f"person{number}")) for number in range(1, 21)]
            await rig.queued(20)
            rig.release.set()
            assert {response.status_code for response in await asyncio.gather(first, *others)} == {200}
            assert rig.batches == [1, 20]
            assert 'mckgc_batch_size_sum{lane="predict"} 21.0' in (await rig.http.get("/metrics")).text

    asyncio.run(scenario())


def test_a_full_queue_refuses_at_once_while_health_and_hits_still_answer(rigged):
    async def scenario():
        async with rigged(max_queue=2) as rig:
            await rig.post(query("person9"))
            waiting = [await rig.hold(query(HELD)), rig.post(query("person1")), rig.post(query("person2"))]
            await rig.queued(2)
            refused = await rig.post(query("person3"))
            assert refusal(refused) == (429, "overloaded")
            assert refused.headers["retry-after"] == "1"
            assert (await rig.http.get("/health")).status_code == 200
            assert (await rig.post(query("person9"))).headers["x-cache"] == "hit"
            rig.release.set()
            assert {response.status_code for response in await asyncio.gather(*waiting)} == {200}

    asyncio.run(scenario())


def test_a_request_that_waits_past_the_deadline_is_refused_and_never_run(rigged):
    async def scenario():
        async with rigged(deadline=0.05) as rig:
            held, late = await rig.hold(query(HELD)), rig.post(query("person1"))
            async with asyncio.timeout(60):
                while not late.done():
                    await asyncio.sleep(0.01)
                    rig.engine.tick()
            assert refusal(await late) == (429, "overloaded")
            rig.release.set()
            assert (await held).status_code == 200
            assert rig.batches == [1]

    asyncio.run(scenario())


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/predict/batch", {"queries": [query(HELD)] * 100}),
        ("/score", {"triples": [query(HELD, tail="city1")] * 100}),
        ("/predict/tail", query(HELD, k=requests.MAX_K)),
        ("/predict/tail", query({"text": HELD})),
    ],
)
def test_heavy_work_does_not_hold_up_small_requests(rigged, path, body):
    async def scenario():
        async with rigged() as rig:
            heavy = await rig.hold(body, path)
            assert (await rig.post(query("person1"))).status_code == 200
            assert (await rig.http.get("/entities?q=a")).status_code == 200
            assert not heavy.done()
            rig.release.set()
            await heavy

    asyncio.run(scenario())


def test_a_fault_in_one_request_spares_its_batch_and_is_only_logged(rigged, caplog):
    async def scenario():
        async with rigged() as rig:
            held = await rig.hold(query(HELD))
            tasks = [rig.post(query(head)) for head in ("person1", BROKEN, "person2")]
            await rig.queued(3)
            rig.release.set()
            _, before, broken, after = await asyncio.gather(held, *tasks)
            assert (before.status_code, refusal(broken), after.status_code) == (200, (500, "internal"), 200)
            assert "private" not in broken.text
            [record] = [record for record in caplog.records if record.message == "Request failed"]
            assert record.fields["request_id"] == broken.headers["x-request-id"]
            assert "a private detail" in caplog.text

    asyncio.run(scenario())


def test_large_bodies_that_wait_are_bounded_in_bytes(rigged):
    async def scenario():
        async with rigged(max_body_mb=0.01) as rig:

            def padded():
                body = b'{"head": "person1", "relation": "knows"}'.ljust(10_000)
                return asyncio.create_task(rig.http.post("/predict/tail", content=body))

            tasks = [await rig.hold(query(HELD)), *(padded() for _ in range(16))]
            await rig.queued(16)
            assert refusal(await padded()) == (429, "overloaded")
            rig.release.set()
            await asyncio.gather(*tasks)
            assert (await padded()).status_code == 200

    asyncio.run(scenario())


def test_a_batch_whose_client_leaves_stops_and_one_that_waits_gives_up_its_place(rigged):
    async def scenario():
        async with rigged(max_queue=16) as rig:
            running, running_gone = rig.post_and_leave({"queries": [query(HELD, k=250)] * 1000})
            assert await asyncio.to_thread(rig.holding.wait, 60)
            waiting, waiting_gone = rig.post_and_leave({"queries": [query("person1")]})
            await rig.queued(1, "bulk")
            running_gone.set()
            waiting_gone.set()
            await asyncio.wait_for(asyncio.gather(running, waiting), 60)
            staying = rig.post({"queries": [query("person2")]}, "/predict/batch")
            await rig.queued(1, "bulk")
            rig.release.set()
            assert (await staying).status_code == 200
            # The first slice of the first batch, and the batch that stayed.
            assert rig.batches == [1, 1]
            assert 'route="/predict/batch",status="499"} 2.0' in (await rig.http.get("/metrics")).text

    asyncio.run(scenario())
