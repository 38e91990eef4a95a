import json
import shutil
import signal
import subprocess
import sys
import time

import pytest
import torch
from graphs import write_world

from mckgc.cli.main import main
from mckgc.model.bundle.manifest import read_manifest
from mckgc.model.errors import BundleError, DataError, SettingsError
from mckgc.training import train
from mckgc.training.embedding.checkpoints import Checkpoints

FLAGS = ["--dimension=16", "--epochs=8", "--folds=0", "--no-rerank", "--checkpoint-seconds=0"]
SETTINGS = {"dimension": 16, "epochs": 8, "folds": 0, "rerank": False, "checkpoint_seconds": 0, "progress": False}


@pytest.fixture(scope="module")
def uninterrupted(graph_folder, train_quickly):
    return read_manifest(train_quickly(graph_folder, **SETTINGS)).version


@pytest.fixture(scope="module")
def other_graph(tmp_path_factory):
    return write_world(tmp_path_factory.mktemp("other"), seed=1)


def interrupt(graph, out):
    """Stops a run after its third epoch, and returns its checkpoint."""
    save = Checkpoints.save_if_due

    def save_and_stop(self, stage, state, own):
        save(self, stage, state, own)
        if len(state["history"]) == 3:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Checkpoints, "save_if_due", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            train(graph, out, **SETTINGS)
    [checkpoint] = out.with_name(f".{out.name}.checkpoint").glob("*.pt")
    return checkpoint


def history(checkpoint):
    """It holds each epoch's seconds, which tell an epoch that was kept from one that was learned again."""
    return torch.load(checkpoint)["history"]


def epochs(bundle):
    return json.loads((bundle / "summary.json").read_text())["epochs"]


def test_a_second_run_is_refused_and_after_kill_9_resume_gives_the_uninterrupted_model(
    graph_folder, other_graph, uninterrupted, tmp_path
):
    out = tmp_path / "bundle"
    command = [sys.executable, "-m", "mckgc.cli", "train", graph_folder, "--out", out, *FLAGS]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None and not (saved := list(tmp_path.glob(".bundle.checkpoint/*.pt"))):
                time.sleep(0.005)
            process.send_signal(signal.SIGSTOP)
            with pytest.raises(BundleError, match="another run is writing it"):
                train(other_graph, out, **SETTINGS)
        finally:
            process.kill()
    assert not out.exists()
    done = history(saved[0])

    with pytest.raises(SettingsError, match=r"settings differ.*seed was 0"):
        train(graph_folder, out, resume=True, seed=5, progress=False)
    with pytest.raises(DataError, match="data has changed"):
        train(other_graph, out, resume=True, progress=False)
    train(graph_folder, out, resume=True, progress=False)
    assert epochs(out)[: len(done)] == done
    assert read_manifest(out).version == uninterrupted
    assert list(tmp_path.iterdir()) == [out]


def test_another_runs_checkpoint_is_not_taken_even_where_no_lock_kept_it_out(
    graph_folder, other_graph, uninterrupted, tmp_path
):
    own = interrupt(graph_folder, tmp_path / "bundle")
    shutil.copy(interrupt(other_graph, tmp_path / "other"), own.parent)
    done = history(own)
    train(graph_folder, tmp_path / "bundle", resume=True, progress=False)
    assert epochs(tmp_path / "bundle")[:3] == done
    assert read_manifest(tmp_path / "bundle").version == uninterrupted


def test_a_damaged_checkpoint_is_learned_again(graph_folder, uninterrupted, tmp_path, capsys):
    checkpoint = interrupt(graph_folder, tmp_path / "bundle")
    weights = torch.load(checkpoint)["learner"]["structure"].numpy().tobytes()
    checkpoint.write_bytes(checkpoint.read_bytes().replace(weights, bytes(len(weights))))
    train(graph_folder, tmp_path / "bundle", resume=True)
    assert "is damaged" in capsys.readouterr().err
    assert read_manifest(tmp_path / "bundle").version == uninterrupted


def test_an_earlier_releases_checkpoint_is_taken_when_it_is_the_runs_own(graph_folder, uninterrupted, tmp_path):
    checkpoint = interrupt(graph_folder, tmp_path / "bundle")
    done = history(checkpoint.rename(checkpoint.with_name("Training.pt")))
    # That release knew fewer settings.
    recorded = json.loads(checkpoint.with_name("settings.json").read_text())
    del recorded["patience"]
    checkpoint.with_name("settings.json").write_text(json.dumps(recorded))
    train(graph_folder, tmp_path / "bundle", resume=True, progress=False)
    assert epochs(tmp_path / "bundle")[:3] == done
    assert read_manifest(tmp_path / "bundle").version == uninterrupted


def test_an_earlier_releases_checkpoint_of_another_graph_is_refused_and_kept(
    graph_folder, other_graph, uninterrupted, tmp_path
):
    own = interrupt(graph_folder, tmp_path / "bundle")
    own.unlink()
    foreign = interrupt(other_graph, tmp_path / "other").rename(own.with_name("Training.pt"))
    with pytest.raises(DataError, match=f"rename it to '{own.name}'"):
        train(graph_folder, tmp_path / "bundle", resume=True, progress=False)
    assert foreign.exists()
    train(graph_folder, tmp_path / "bundle", resume="if-same", **SETTINGS)
    assert read_manifest(tmp_path / "bundle").version == uninterrupted


@pytest.mark.parametrize("same", [True, False])
def test_if_changed_resumes_its_own_run_and_starts_afresh_after_another(
    graph_folder, other_graph, uninterrupted, tmp_path, same
):
    out = tmp_path / "bundle"
    done = history(interrupt(graph_folder if same else other_graph, out))
    assert main(["train", str(graph_folder), "--out", str(out), "--if-changed", "--quiet", *FLAGS]) == 0
    assert (epochs(out)[:3] == done) == same
    assert read_manifest(out).version == uninterrupted
