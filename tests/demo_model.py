from mckgc.cli.demo import GRAPH
from mckgc.training import train


def shared_folder(tmp_path_factory):
    return tmp_path_factory.getbasetemp() / "demo-bundle"


def demo_bundle(tmp_path_factory):
    """The demo graph trained as `mckgc demo` does, once for all the tests that ask."""
    out = shared_folder(tmp_path_factory)
    if not out.exists():
        train(GRAPH, out, progress=False)
    return out
