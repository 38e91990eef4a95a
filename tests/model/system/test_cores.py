import os
import subprocess
import sys

import pytest

from mckgc.model.system import cores


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A machine of 64 cores, of which this process may run on 16."""
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(cores, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(cores, "GROUPS", tmp_path)
    cores._user_has_chosen.cache_clear()
    yield tmp_path
    cores._user_has_chosen.cache_clear()


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 16),
        ({"own": "0::/", "cpu.max": "max 100000"}, 16),
        ({"own": "0::/", "cpu.max": "250000 100000"}, 3),
        ({"own": "0::/", "cpu.max": "3200000 100000"}, 16),
        ({"own": "0::/pod/box", "pod/cpu.max": "200000 100000", "pod/box/cpu.max": "max 100000"}, 2),
        ({"own": "1:cpu:/", "cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
        (
            {
                "own": "5:memory:/box\n4:cpu,cpuacct:/docker/box",
                "cpu,cpuacct/cpu.cfs_quota_us": "50000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
            },
            1,
        ),
    ],
)
def test_cores_are_the_least_of_the_cpu_set_and_the_quotas(machine, files, expected):
    for name, content in files.items():
        (machine / name).parent.mkdir(parents=True, exist_ok=True)
        (machine / name).write_text(content + "\n")
    assert cores.usable_cores() == expected


@pytest.mark.parametrize(("chosen", "expected"), [({}, ["16", "4"]), ({"OMP_NUM_THREADS": "7"}, ["7", "7"])])
def test_workers_share_the_usable_cores_unless_the_user_has_chosen(machine, chosen, expected):
    os.environ.update(chosen)
    for processes, threads in zip((1, 4), expected, strict=True):
        cores.limit_threads(processes)
        assert os.environ["OMP_NUM_THREADS"] == threads


def test_a_commands_torch_keeps_to_the_quota(tmp_path):
    (tmp_path / "own").write_text("0::/\n")
    (tmp_path / "cpu.max").write_text("100000 100000\n")
    script = """
import os, pathlib
from mckgc.cli.main import main
from mckgc.model.system import cores
cores.OWN_GROUPS, cores.GROUPS, os.cpu_count = pathlib.Path("own"), pathlib.Path(), lambda: 64
main(["--version"])
import torch
print(os.environ["OMP_NUM_THREADS"], torch.get_num_threads())
"""
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True)
    assert output.splitlines()[-1] == "1 1"
