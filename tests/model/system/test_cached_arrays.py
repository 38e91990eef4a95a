import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from mckgc.model.system import cached_arrays as caching
from mckgc.model.system import mounts
from mckgc.model.system.cached_arrays import cached_arrays
from mckgc.model.system.locks import locked


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("MCKGC_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(caching, "HEARTBEAT_SECONDS", 0.02)
    monkeypatch.setattr(caching, "STALLED_AFTER_SECONDS", 1)
    return tmp_path / "precomputed"


def value(version, number):
    """What the cache has for `version`, or else `number`."""
    return cached_arrays("test", version, lambda: {"values": np.full(1000, number)})["values"][-1]


@pytest.mark.parametrize("name", ["arrays.safetensors", "checksums"])
@pytest.mark.parametrize("damage", [lambda content: content[:-8] + bytes(8), lambda _: b""], ids=["zeroed", "empty"])
def test_a_damaged_entry_is_computed_again_and_kept(root, name, damage):
    assert (value("a", 1), value("a", 2)) == (1, 1)
    [file] = root.glob(f"*/{name}")
    file.write_bytes(damage(file.read_bytes()))
    assert (value("a", 3), value("a", 4)) == (3, 3)


def test_a_stalled_holder_of_a_lock_keeps_nobody_from_loading(root, caplog):
    caplog.set_level(logging.INFO)
    value("a", 1)
    [entry] = root.iterdir()
    with locked(entry), ThreadPoolExecutor() as other:
        assert other.submit(value, "a", 2).result(60) == 1
        assert other.submit(value, "b", 3).result(60) == 3
        assert not caplog.text
        (entry / "checksums").unlink()
        assert other.submit(value, "a", 4).result(60) == 4
    assert "Waiting for another process" in caplog.text
    assert "has stalled" in caplog.text


def test_a_holder_that_is_at_work_is_waited_for_however_long_it_takes():
    started = threading.Event()

    def slowly():
        started.set()
        time.sleep(1.5 * caching.STALLED_AFTER_SECONDS)
        return {"values": np.array([1])}

    with ThreadPoolExecutor() as other:
        other.submit(cached_arrays, "test", "a", slowly)
        assert started.wait(60)
        assert value("a", 2) == 1


def test_only_the_latest_entries_are_kept(root):
    for number in range(caching.ENTRIES_KEPT + 2):
        value(str(number), number)
    assert len(list(root.iterdir())) == caching.ENTRIES_KEPT


@pytest.mark.skipif(not mounts.MOUNTS.exists(), reason="mounts are listed through Linux's /proc")
@pytest.mark.parametrize(("kind", "mapped"), [("ext4", True), ("nfs4", False)])
def test_nothing_stays_mapped_from_storage_where_another_machine_may_delete_it(root, monkeypatch, kind, mapped):
    table = root.with_name("mountinfo")
    table.write_text(
        "".join(f"{line.partition(' - ')[0]} - {kind} source rw\n" for line in mounts.MOUNTS.read_text().splitlines())
    )
    monkeypatch.setattr(mounts, "MOUNTS", table)
    arrays = cached_arrays("test", "a", lambda: {"values": np.ones(1000)})
    assert (str(root) in Path("/proc/self/maps").read_text()) == mapped
    assert arrays["values"].sum() == 1000
