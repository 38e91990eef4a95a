import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import torch
from servers import free_port

from mckgc.cli.main import main
from mckgc.model.bundle.files import read_bundle
from mckgc.model.system.hardware import fast_dtype

# A step of an optimiser comes between joining and leaving, as it does in training.
THREADS_LEFT = """
import torch
from pathlib import Path
from mckgc.training.processes import join_processes

def gloo_threads():
    return sum("gloo" in name.read_text() for name in Path("/proc/self/task").glob("*/comm"))

with join_processes(torch.device("cpu")):
    torch.optim.Adam([torch.nn.Parameter(torch.ones(1))]).step()
    assert gloo_threads()
assert not gloo_threads()
"""


FLAGS = ["--dimension=16", "--epochs=5", "--no-rerank", "--relation-loss=0.1", "--checkpoint-seconds=0", "--quiet"]
# Only the first process has the graph. The last dies after its second checkpoint.
DYING = """
import os, sys
from mckgc.cli.main import main
from mckgc.training.embedding.checkpoints import Checkpoints

save = Checkpoints.save_if_due

def save_and_die(self, stage, state, own):
    save(self, stage, state, own)
    if len(state["history"]) == 2 and os.environ["RANK"] == "2":
        os._exit(9)

Checkpoints.save_if_due = save_and_die
if os.environ["RANK"] != "0":
    sys.argv[2] = "absent"
sys.exit(main(sys.argv[1:]))
"""
REVIEWS = """
import os, sys
from mckgc.cli.main import main

bundle, graph, out, *ports = sys.argv[1:]
commands = [[name, bundle, "--out", f"{out}/{name}.csv", "--quiet"] for name in ("discover", "audit", "duplicates")]
for command, os.environ["MASTER_PORT"] in zip([*commands, ["evaluate", bundle, graph, "--json"]], ports):
    assert main(command) == 0
"""


def run_several(count, *arguments):
    """Each process's output, log and exit status. They get the variables that torchrun would set."""
    group = {"WORLD_SIZE": str(count), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    group |= {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with ExitStack() as started:
        processes = []
        for rank in range(count):
            process = subprocess.Popen(
                [sys.executable, *arguments], env=os.environ | group | {"RANK": str(rank)}, **pipes
            )
            processes.append(started.enter_context(process))
            started.callback(process.kill)
        return [(*process.communicate(timeout=400), process.returncode) for process in processes]


def run_two(*arguments):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command = [*launcher, f"--master-port={free_port()}", *arguments]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=400)
    assert finished.returncode == 0, finished.stderr


def test_shards_learn_what_one_process_does_though_one_of_three_is_lost_and_two_resume(graph_folder, tmp_path):
    train = ["train", str(graph_folder), "--device=cpu", *FLAGS, "--out"]
    assert main([*train, str(tmp_path / "one")]) == 0
    first, _, last = run_several(3, "-c", DYING, *train, tmp_path / "sharded")
    assert (first[2], last[2]) == (1, 9)
    assert "error: another of torchrun's processes has stopped" in first[1]

    one = read_bundle(tmp_path / "one")
    parts = [torch.load(path) for path in sorted(tmp_path.glob(".sharded.checkpoint/*.epoch-2.*.part"))]
    sizes = [len(part["learner"]["structure"]) for part in parts]
    assert sum(sizes) == len(one.model.entities)
    assert max(sizes) <= sum(sizes) // 3 + 1
    part = next(tmp_path.glob(".sharded.checkpoint/*.epoch-2.*.2.part"))
    moved = part.rename(tmp_path / "elsewhere")
    assert main([*train, str(tmp_path / "sharded"), "--resume"]) == 1
    moved.rename(part)

    run_two("-m", "mckgc.cli", *train, tmp_path / "sharded", "--resume")
    sharded = read_bundle(tmp_path / "sharded")
    assert sharded.summary["epochs"][:2] == parts[0]["history"]
    assert not (tmp_path / ".sharded.checkpoint").exists()
    # bfloat16 rounds each process's sums apart, and Adagrad's first steps magnify any difference.
    loose = 10 if fast_dtype(torch.device("cpu")) == torch.bfloat16 else 1
    for ours, plain in zip(sharded.summary["epochs"], one.summary["epochs"], strict=True):
        assert ours["loss"] == pytest.approx(plain["loss"], rel=0.002 * loose)
        assert ours["valid_mrr"] == pytest.approx(plain["valid_mrr"], abs=0.005 * loose)
    ours, plain = (each.model.structure.astype(np.float32).ravel() for each in (sharded, one))
    assert 1 - np.corrcoef(ours, plain)[0, 1] < 0.001 * loose**2


def test_two_processes_review_and_evaluate_as_one_does(graph_folder, bundle, tmp_path):
    printed = []
    for count in (1, 2):
        (out := tmp_path / str(count)).mkdir()
        finished = run_several(count, "-c", REVIEWS, bundle, graph_folder, out, *(str(free_port()) for _ in range(4)))
        assert [status for *_, status in finished] == [0] * count, finished
        printed.append("".join(output + log.replace(str(out), "") for output, log, _ in finished))
    assert printed[0] == printed[1]
    for name in ("discover.csv", "audit.csv", "duplicates.csv"):
        assert (tmp_path / "1" / name).read_text() == (tmp_path / "2" / name).read_text()


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="threads are listed through Linux's /proc")
def test_leaving_the_group_ends_its_threads(tmp_path):
    (tmp_path / "leave.py").write_text(THREADS_LEFT)
    run_two(tmp_path / "leave.py")
