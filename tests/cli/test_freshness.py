import os
import shutil

import pytest

from mckgc.cli.freshness import Freshness


@pytest.fixture
def project(tmp_path, bundle):
    """A graph with its bundle and settings inside it."""
    (tmp_path / "images").mkdir()
    (tmp_path / "images" / "a.png").write_bytes(b"picture")
    (tmp_path / "triples.tsv").write_text("a\tr\tb\n")
    shutil.copytree(bundle, tmp_path / "bundle")
    assert not freshness(tmp_path).is_current()
    freshness(tmp_path).record()
    assert freshness(tmp_path).is_current()
    return tmp_path


def freshness(folder, **settings):
    return Freshness(folder, folder / "bundle", settings, None)


@pytest.mark.parametrize("name", ["triples.tsv", "images/a.png", "bundle/graph.safetensors"])
def test_a_change_of_content_is_seen_at_the_same_size_and_time(project, name):
    path = project / name
    before = path.stat()
    path.write_bytes(path.read_bytes()[::-1])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not freshness(project).is_current()


def test_a_renamed_file_or_another_setting_is_a_change(project):
    assert not freshness(project, seed="1").is_current()
    (project / "triples.tsv").rename(project / "train.tsv")
    assert not freshness(project).is_current()


@pytest.mark.parametrize(("given", "changed"), [("triples.tsv", "graph.toml"), ("graph.toml", "triples.tsv")])
def test_a_file_and_its_graph_toml_count_together(project, given, changed):
    (project / "graph.toml").write_text("# First")
    Freshness(project / given, project / "bundle", {}, None).record()
    (project / changed).write_text("# Second")
    assert not Freshness(project / given, project / "bundle", {}, None).is_current()


def test_a_touched_file_is_no_change(project):
    (project / "triples.tsv").touch()
    assert freshness(project).is_current()


def test_a_missing_or_replaced_bundle_is_not_current(project, other_bundle):
    shutil.rmtree(project / "bundle")
    assert not freshness(project).is_current()
    shutil.copytree(other_bundle, project / "bundle")
    assert not freshness(project).is_current()


def test_a_change_during_training_is_seen_next_time(project):
    at_the_start = freshness(project)
    (project / "triples.tsv").write_text("a\tr\tc\n")
    at_the_start.record()
    assert not freshness(project).is_current()
