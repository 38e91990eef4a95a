"""Real servers on loopback, for tests and benchmarks: the service in a process of its own, and Redis."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
import redis
from prometheus_client.parser import text_string_to_metric_families
from redis.backoff import NoBackoff
from redis.retry import Retry

SERVE = [sys.executable, "-m", "mckgc.cli", "serve"]


def require(program: str) -> None:
    """Skip the test where a program is missing, except in CI, where that is a failure."""
    import pytest

    if shutil.which(program, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin") is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


def wait_for[T](condition: Callable[[], T | None], seconds: float = 60) -> T:
    give_up_at = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > give_up_at:
            raise TimeoutError(f"still waiting after {seconds} s for {condition}")
        time.sleep(0.02)
    return result


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def point(link: Path, bundle: Path) -> Path:
    """Make `link` lead to `bundle` in one step, as a deployment would."""
    reranked = link.with_suffix(".next")
    reranked.symlink_to(bundle.absolute())
    return reranked.replace(link)


class Server:
    """`url`, `port`, `process`, and `http`: a client that carries the first API key."""

    def __init__(self, process: "subprocess.Popen[bytes]", log_file: Path, api_key: str) -> None:
        self.process, self.log_file = process, log_file
        self.url: str = wait_for(lambda: self._alive() and self.logged("Listening"))[0]["url"]  # type: ignore[index]
        self.port = int(self.url.rpartition(":")[2])
        self.http = httpx.Client(base_url=self.url, headers={"x-api-key": api_key}, timeout=60, trust_env=False)

    def _alive(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"the server ended:\n{self.log_file.read_text()}")
        return True

    def wait_until_ready(self, seconds: float = 300) -> None:
        def ready() -> bool:
            try:
                return self._alive() and self.http.get("/ready").is_success
            except httpx.TransportError:
                return False

        wait_for(ready, seconds)

    def logged(self, message: str) -> list[dict[str, Any]]:
        whole_lines = self.log_file.read_text().split("\n")[:-1]
        lines = [json.loads(line) for line in whole_lines if line.startswith("{") and message in line]
        return [line for line in lines if line["message"] == message]

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(self.http.get("/metrics").raise_for_status().text)
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


@contextmanager
def running_server(
    bundle: Path, *, ready: bool = True, prefix: Sequence[str] = (), **settings: object
) -> Iterator[Server]:
    """Keywords are settings, as their environment variables. `prefix` is a command such as taskset."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("MCKGC_") or k == "MCKGC_CACHE_DIR"}
    settings = {"bundle": bundle, "host": "127.0.0.1", "port": 0} | settings
    environment = inherited | {f"MCKGC_{name.upper()}": str(value) for name, value in settings.items()}
    with tempfile.TemporaryDirectory() as folder, (log_file := Path(folder, "log")).open("ab") as log:
        process = subprocess.Popen([*prefix, *SERVE], env=environment, stderr=log)
        try:
            server = Server(process, log_file, str(settings.get("api_keys", "")).split(",")[0])
            with server.http:
                if ready:
                    server.wait_until_ready()
                yield server
        finally:
            process.terminate()
            try:
                process.wait(40)
            finally:
                process.kill()


class RedisServer:
    """`url` and `client`. It keeps its port through `kill` and `start`."""

    def __init__(self, folder: str, prefix: Sequence[str], more: Sequence[str]) -> None:
        port = free_port()
        self.url = f"redis://127.0.0.1:{port}"
        self.client = redis.Redis("127.0.0.1", port, retry=Retry(NoBackoff(), 1))
        options = ["--bind", "127.0.0.1", "--port", str(port), "--dir", folder, "--save", ""]
        self._command = [*prefix, "redis-server", *options, *more]
        self.start()

    def start(self) -> None:
        def answers() -> bool:
            try:
                return bool(self.client.ping())
            except redis.ConnectionError:
                return False

        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        wait_for(answers)

    def freeze(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        self.client.connection_pool.disconnect()


@contextmanager
def running_redis(prefix: Sequence[str] = (), options: Sequence[str] = ()) -> Iterator[RedisServer]:
    """In a test, call `require("redis-server")` first."""
    with tempfile.TemporaryDirectory() as folder:
        server = RedisServer(folder, prefix, options)
        try:
            yield server
        finally:
            server.kill()
