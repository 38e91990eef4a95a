import pytest

from mckgc.model.bundle.files import read_bundle
from mckgc.training import update


@pytest.fixture(scope="session")
def model(bundle):
    return read_bundle(bundle).model


@pytest.fixture
def updated(bundle, tmp_path):
    def run(data, start=bundle, **options):
        out = tmp_path / f"bundle{len(list(tmp_path.iterdir()))}"
        update(start, data, out, progress=False, **options)
        return out

    return run
