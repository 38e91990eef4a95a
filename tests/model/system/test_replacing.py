import errno
import fcntl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from mckgc.model.system.locks import LockedError, locked
from mckgc.model.system.replacing import replacing

OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]


def test_a_lock_has_one_holder_at_a_time_though_its_file_comes_and_goes(tmp_path):
    counter = tmp_path / "counter"
    counter.write_text("0")

    def add(times):
        while times:
            with suppress(LockedError), locked(counter):
                counter.write_text(str(int(counter.read_text()) + 1))
                times -= 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, [100] * 4))
    assert counter.read_text() == "400"
    assert list(tmp_path.iterdir()) == [counter]


def test_storage_without_locks_can_still_be_written(tmp_path, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", no_locks)
    with replacing(tmp_path / "out") as new:
        new.write_text("new")
    assert (tmp_path / "out").read_text() == "new"


def test_finished_work_that_cannot_be_put_in_place_is_kept_and_named(tmp_path):
    def write_while_a_file_takes_the_place():
        with replacing(tmp_path / "out") as new:
            new.mkdir()
            (new / "model").write_text("hours of work")
            (tmp_path / "out").write_text("in the way")

    with pytest.raises(OSError, match="kept as") as raised:
        write_while_a_file_takes_the_place()
    assert Path(raised.value.strerror.partition("kept as ")[2], "model").read_text() == "hours of work"


@pytest.mark.parametrize(
    ("mount", "command", "advice"),
    [
        ("-t tmpfs none volume", "train missing --out volume", "volume/bundle"),
        ("--bind volume volume", "update missing missing --out volume", "volume/bundle"),
        ("--bind out.csv out.csv", "export missing --out out.csv", "mount the folder"),
    ],
)
def test_a_mount_point_is_refused_before_any_input_is_read(tmp_path, mount, command, advice):
    try:
        subprocess.run([*OWN_MOUNTS, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("this user cannot have mounts of their own")
    (tmp_path / "volume").mkdir()
    (tmp_path / "out.csv").touch()
    script = f'mount {mount} && exec "$0" -m mckgc.cli {command}'
    result = subprocess.run(
        [*OWN_MOUNTS, "sh", "-c", script, sys.executable], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert "mount point" in result.stderr
    assert advice in result.stderr
