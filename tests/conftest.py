import os

import pytest
from graphs import write_world
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

QUICK = {"dimension": 16, "epochs": 8, "folds": 0, "progress": False}


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA device")


@pytest.fixture(scope="session", autouse=True)
def _own_cache_folder(tmp_path_factory):
    os.environ["MCKGC_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def graph_folder(tmp_path_factory):
    return write_world(tmp_path_factory.mktemp("graph"))


@pytest.fixture(scope="session")
def train_quickly(tmp_path_factory):
    """Trains a small model, and returns its bundle."""

    def run(data, **overrides):
        from mckgc.training import train

        out = tmp_path_factory.mktemp("trained") / "bundle"
        train(data, out, **(QUICK | overrides))
        return out

    return run


@pytest.fixture(scope="session")
def bundle(graph_folder, train_quickly):
    return train_quickly(graph_folder)


@pytest.fixture(scope="session")
def other_bundle(graph_folder, train_quickly):
    return train_quickly(graph_folder, seed=1)


@pytest.fixture(scope="session")
def predictor(bundle):
    from mckgc.model import Predictor

    return Predictor.load(bundle)
