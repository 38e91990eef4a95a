import pytest
from servers import require, running_redis, running_server


@pytest.fixture(scope="session")
def server(bundle):
    """With default settings. Tests that disturb a server start their own."""
    with running_server(bundle) as running:
        yield running


@pytest.fixture(scope="module")
def redis():
    require("redis-server")
    with running_redis() as running:
        yield running
