import json
import subprocess
import sys
from pathlib import Path

import pytest
from servers import free_port

# A step of an optimiser comes between joining and leaving, as it does in training.
THREADS_LEFT = """
import torch
from pathlib import Path
from mckgc.training.embedding.distributed import join_processes

def gloo_threads():
    return sum("gloo" in name.read_text() for name in Path("/proc/self/task").glob("*/comm"))

with join_processes(torch.device("cpu")):
    torch.optim.Adam([torch.nn.Parameter(torch.ones(1))]).step()
    assert gloo_threads()
assert not gloo_threads()
"""


def run_two(*arguments):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command = [*launcher, f"--master-port={free_port()}", *arguments]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert finished.returncode == 0, finished.stderr


def test_two_gloo_processes_reach_the_quality_of_one(graph_folder, bundle, tmp_path):
    flags = ["--dimension=16", "--epochs=8", "--folds=0", "--device=cpu"]
    run_two("-m", "mckgc.cli", "train", graph_folder, "--out", tmp_path / "bundle", *flags)
    two, one = (json.loads((each / "summary.json").read_text()) for each in (tmp_path / "bundle", bundle))
    assert two["epochs"][-1]["loss"] == pytest.approx(one["epochs"][-1]["loss"], rel=0.05)
    assert two["embedding_evaluation"]["mrr"] > one["embedding_evaluation"]["mrr"] - 0.04


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="threads are listed through Linux's /proc")
def test_leaving_the_group_ends_its_threads(tmp_path):
    (tmp_path / "leave.py").write_text(THREADS_LEFT)
    run_two(tmp_path / "leave.py")
