from mckgc.cli.demo import GRAPH
from mckgc.training import train


def demo_bundle(tmp_path_factory):
    """The demo graph trained with default settings, once for all the tests that ask."""
    out = tmp_path_factory.getbasetemp() / "demo-bundle"
    if not out.exists():
        train(GRAPH, out, progress=False)
    return out
