import json
import os
import shlex
import shutil
import subprocess
import sys

import httpx
from demo_model import keep_for_others
from servers import Server, free_port, wait_for

from mckgc.cli import demo
from mckgc.cli.main import main
from mckgc.service import server


def test_the_demo_trains_offline_and_its_curl_predicts_a_fact_never_seen(
    tmp_path, tmp_path_factory, monkeypatch, capsys
):
    monkeypatch.setenv("MCKGC_CACHE_DIR", str(tmp_path / "cache"))
    log_file, output = tmp_path / "log", tmp_path / "output"
    command = [sys.executable, "-m", "mckgc.cli", "demo", "--port", str(free_port())]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "no-models")}
    with (
        log_file.open("wb") as log,
        output.open("wb") as stdout,
        subprocess.Popen(command, env=offline, stdout=stdout, stderr=log) as process,
    ):
        try:
            wait_for(lambda: process.poll() is not None or "curl" in output.read_text(), 400)
            running = Server(process, log_file, "")
            with running.http:
                running.wait_until_ready()
            [curl] = [shlex.split(line) for line in output.read_text().splitlines() if "curl" in line]
            body = json.loads(curl[-1])
            best = httpx.post(curl[2], json=body, trust_env=False).json()["predictions"][0]
        finally:
            process.terminate()
    assert process.returncode == 0
    # The tests that come later are saved a training.
    keep_for_others(shutil.copytree(tmp_path / "cache" / "demo", tmp_path / "copy"), tmp_path_factory)

    fact = "\t".join([body["head"], body["relation"], best["id"]])
    assert fact in (demo.GRAPH / "held_out" / "triples.tsv").read_text("utf-8").splitlines()
    assert fact not in (demo.GRAPH / "triples.tsv").read_text("utf-8").splitlines()

    served = []
    monkeypatch.setattr(server, "serve", served.append)
    assert main(["demo"]) == 0
    assert [settings.bundle for settings in served] == [tmp_path / "cache" / "demo"]
    assert "Training" not in capsys.readouterr().err
