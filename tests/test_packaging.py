import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = ("cli", "model", "service", "training")


def test_the_wheel_holds_every_file_of_every_package_and_nothing_else(tmp_path):
    source = tmp_path / "source"
    for package in PACKAGES:
        shutil.copytree(ROOT / package, source / package, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    expected = {f"mckgc/{path.relative_to(source).as_posix()}" for path in source.rglob("*") if path.is_file()}
    shutil.copytree(ROOT / "src" / "mckgc", source / "src" / "mckgc", symlinks=True)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)

    # By way of a source archive, so that this holds for both.
    build = subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    assert build.returncode == 0, build.stdout + build.stderr
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected
    assert {f"mckgc/{package}/py.typed" for package in PACKAGES} <= expected
