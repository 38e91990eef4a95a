import os

from mckgc.cli.demo import GRAPH
from mckgc.training import train


def keep_for_others(bundle, tmp_path_factory):
    """Moves a bundle of the demo to where every worker of this test run looks, unless one is there."""
    shared = _shared_folder(tmp_path_factory)
    try:
        bundle.rename(shared)
    except OSError:
        assert shared.exists()


def _shared_folder(tmp_path_factory):
    own = tmp_path_factory.getbasetemp()
    return (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "demo-bundle"


def demo_bundle(tmp_path_factory):
    """The demo graph trained as `mckgc demo` does, once for all the tests that ask."""
    if not _shared_folder(tmp_path_factory).exists():
        train(GRAPH, out := tmp_path_factory.mktemp("demo") / "bundle", progress=False)
        keep_for_others(out, tmp_path_factory)
    return _shared_folder(tmp_path_factory)
