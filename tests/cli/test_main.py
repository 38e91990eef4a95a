import json
import os
import signal
import subprocess
import sys

import pytest
from servers import wait_for

from mckgc.cli.main import COMMANDS, main

MCKGC = [sys.executable, "-m", "mckgc.cli"]


def test_help_and_check_never_import_torch(graph_folder):
    script = f"""
import contextlib, sys
from mckgc.cli.main import COMMANDS, main
for arguments in [["--help"], *([name, "--help"] for name in COMMANDS)]:
    with contextlib.suppress(SystemExit):
        main(arguments)
assert main(["check", {str(graph_folder)!r}]) == 0
assert "torch" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("usage: mckgc") == 1 + len(COMMANDS)


def test_no_command_shows_the_commands_and_fails(capsys):
    with pytest.raises(SystemExit) as exit:
        main([])
    assert exit.value.code == 2
    assert "discover" in capsys.readouterr().err


def test_check_prints_json_alone_on_standard_output(graph_folder, capsys):
    assert main(["check", str(graph_folder), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    facts = sum(len((graph_folder / f"{it}.tsv").read_text().splitlines()) for it in ("train", "valid", "test"))
    assert (report["entities"], report["relations"], report["triples"]) == (300, 7, facts)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("check missing", "missing does not exist"),
        ("train missing --out b", "missing does not exist"),
        ("train missing --out b --if-changed", "missing"),
        ("train {graph} --out b --epochs ten", "epochs"),
        ("train {graph} --out b --spaces flat", "spaces"),
        ("train {graph} --out b --device tpu", "tpu"),
        ("train {graph} --out b --config missing.toml", "missing.toml"),
        ("train {graph} --out {graph}", "not a bundle"),
        ("evaluate missing {graph}", "not a bundle"),
        ("serve", "MCKGC_BUNDLE"),
        ("serve missing", "not a bundle"),
        ("serve missing --port 70000", "port"),
        ("serve missing --api-keys=", "key"),
        ("update missing --out b", "--remove"),
        ("predict missing q.csv --out out.xlsx", ".parquet"),
        ("export missing --out out.csv", "not a bundle"),
        ("discover missing --out missing/out.csv", "would change the input"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(command, message, graph_folder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MCKGC_BUNDLE", raising=False)
    assert main([word.format(graph=graph_folder) for word in command.split()]) == 1
    output, errors = capsys.readouterr()
    [line] = errors.splitlines()
    assert line.startswith("mckgc: error: ")
    assert message in line
    assert not output
    assert not list(tmp_path.iterdir())


def test_a_closed_pipe_gets_a_message(graph_folder):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        result = subprocess.run([*MCKGC, "check", graph_folder], stdout=pipe, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (141, "mckgc: the output was closed before all of it was written\n")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_gets_a_message(graph_folder):
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        result = subprocess.run([*MCKGC, "check", graph_folder], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (1, "mckgc: error: [Errno 28] No space left on device\n")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_training_says_how_to_go_on(graph_folder, tmp_path, stop):
    endless = ["--epochs", "1000", "--patience", "1000", "--dimension", "16", "--checkpoint-seconds", "0"]
    command = [*MCKGC, "train", graph_folder, "--out", tmp_path / "bundle", "--quiet", *endless]

    def interruptible():
        # A shell starts its background jobs with Ctrl-C ignored, and children inherit that.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=interruptible) as process:
        try:
            wait_for(lambda: list(tmp_path.glob(".*/*.pt")), 120)
            process.send_signal(stop)
            errors = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 128 + stop
    assert errors == "mckgc: interrupted; add --resume to go on from the last checkpoint\n"
    assert [path.name for path in tmp_path.iterdir()] == [".bundle.checkpoint"]
