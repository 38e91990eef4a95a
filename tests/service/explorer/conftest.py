import pytest
from browsers import fresh_page, running_chromium, watching
from demo_model import demo_bundle
from exploring import KEY, MARKUP, ODD_IDS, RARE_RELATIONS
from graphs import world, write_rows, write_world
from servers import running_server

from mckgc.training import update


@pytest.fixture(scope="package")
def browser():
    with running_chromium() as chromium:
        yield chromium


@pytest.fixture(scope="package")
def demo(tmp_path_factory):
    """With one half of a held-out border added. Its twin is then likely, whichever model this processor trains."""
    bundle = tmp_path_factory.mktemp("demo") / "bundle"
    update(demo_bundle(tmp_path_factory), [("venezuela", "borders", "colombia")], bundle, progress=False)
    with running_server(bundle) as server:
        yield server


@pytest.fixture(scope="package")
def odd_bundle(tmp_path_factory, train_quickly):
    """Markup in every label, type, text and attribute, ids that are awkward in a URL or a shell, and 31 relations.

    It has no encoders and no pictures.
    """
    folder = write_world(tmp_path_factory.mktemp("odd"))
    facts, entities = world()
    described = [
        (id_, kind + MARKUP, f"{label} {MARKUP}", f"{text} {MARKUP}")
        for id_, (kind, label, text, _) in entities.items()
    ]
    write_rows(folder / "entities.tsv", [("id", "type", "label", "text"), *described])
    values = [(f"person{number}", f"age {MARKUP}", str(20 + number % 50)) for number in range(100)]
    write_rows(folder / "attributes.tsv", [("id", "attribute", "value"), *values])
    relations = sorted({relation for _, relation, _ in facts})
    write_rows(folder / "relations.tsv", [("id", "label"), *((id_, id_ + MARKUP) for id_ in relations)])
    with (folder / "train.tsv").open("a", encoding="utf-8") as train:
        train.writelines(f"{id_}\tborn_in\tcity0\n" for id_ in ODD_IDS)
        train.writelines(f"firm{n}\t{relation}\tcountry{n % 6}\n" for n, relation in enumerate(RARE_RELATIONS))
    return train_quickly(folder)


@pytest.fixture(scope="package")
def keyed(odd_bundle):
    with running_server(odd_bundle, api_keys=KEY) as server:
        yield server


@pytest.fixture(scope="package")
def _tab(browser):
    """Opening one takes longer than most tests, so they share it."""
    with fresh_page(browser) as page:
        yield page


@pytest.fixture
def blank_page(_tab):
    _tab.set_viewport_size({"width": 1024, "height": 720})
    yield _tab
    _tab.unroute_all(behavior="ignoreErrors")
    _tab.evaluate("location.protocol === 'http:' && sessionStorage.clear()")
    _tab.goto("about:blank")


@pytest.fixture
def page(blank_page, demo):
    with watching(blank_page, demo.url):
        yield blank_page


@pytest.fixture
def keyed_page(blank_page, keyed):
    with watching(blank_page, keyed.url):
        yield blank_page
