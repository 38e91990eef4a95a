"""No cache outlives the code that filled it."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from mckgc.model.system.version import VERSION

ROOT = Path(__file__).parents[3]


@pytest.fixture
def package(tmp_path):
    """A copy of the model's lowest layer, with a kernel that takes a constant from another file."""
    model = tmp_path / "mckgc" / "model"
    shutil.copytree(ROOT / "model" / "system", model / "system", ignore=shutil.ignore_patterns("__pycache__"))
    (model / "__init__.py").touch()
    (model / "constant.py").write_text("VALUE = 1\n")
    (model / "predictor.py").write_text(
        "from mckgc.model import constant\nfrom mckgc.model.system.compiled import kernel\n"
        "@kernel()\ndef value():\n    return constant.VALUE\n"
    )
    return model


def run(package, code):
    root = package.parents[1]
    environment = os.environ | {"PYTHONPATH": str(root), "MCKGC_CACHE_DIR": str(root / "cache")}
    command = [sys.executable, "-B", "-c", f"from mckgc.model.predictor import constant, value\n{code}"]
    return subprocess.check_output(command, env=environment, text=True).strip()


def test_a_kernel_is_compiled_again_when_a_file_that_it_imports_changes(package):
    code = "print(value(), len(value.stats.cache_hits))"
    assert [run(package, code), run(package, code)] == ["1 0", "1 1"]
    (package / "constant.py").write_text("VALUE = 2\n")
    assert run(package, code) == "2 0"


@pytest.mark.parametrize("kind", ["nbc", "nbi"])
def test_damaged_machine_code_is_compiled_again(package, kind):
    code = "print(value(), len(value.stats.cache_hits))"
    run(package, code)
    [file] = package.rglob(f"*.{kind}")
    content = file.read_bytes()
    file.write_bytes(content[: len(content) // 3] + bytes(200) + content[len(content) // 3 + 200 :])
    assert [run(package, code), run(package, code)] == ["1 0", "1 1"]


def test_arrays_are_computed_again_when_the_code_changes(package):
    code = (
        "import numpy\nfrom mckgc.model.system.cached_arrays import cached_arrays\n"
        "print(*cached_arrays('a', 'model', lambda: {'a': numpy.array([constant.VALUE])})['a'])"
    )
    assert run(package, code) == "1"
    (package / "constant.py").write_text("VALUE = 2\n")
    assert run(package, code) == "2"


def test_the_installed_version_is_the_sources():
    assert version("mckgc") == VERSION
