"""New entities, with the real default encoders."""

import base64
import io

import numpy as np
import pytest
from graphs import write_rows
from PIL import Image

from mckgc.model import Predictor
from mckgc.model.errors import InvalidRequestError, UnknownEntityError
from mckgc.training import update

KINDS = {
    "animal": "dog cat horse wolf tiger lion rabbit sheep goat zebra monkey bear fox deer otter camel",
    "fruit": "apple pear plum cherry mango banana peach grape lemon melon apricot lime fig papaya kiwi guava",
    "vehicle": "car truck bus tram train bicycle scooter tractor van taxi ferry yacht jeep lorry canoe jet",
}
COLOURS = {"red": (220, 30, 30), "green": (30, 180, 60), "blue": (40, 60, 220)}


def picture(colour, seed):
    noise = np.random.default_rng(seed).integers(-25, 25, (32, 32, 3))
    file = io.BytesIO()
    Image.fromarray((np.array(COLOURS[colour]) + noise).clip(0, 255).astype(np.uint8)).save(file, "PNG")
    return file.getvalue()


@pytest.fixture(scope="module")
def things(tmp_path_factory, train_quickly):
    """A word tells an entity's kind, and its picture tells its colour."""
    folder = tmp_path_factory.mktemp("things")
    entities, facts = [("id", "label", "image")], []
    for kind, words in KINDS.items():
        for number, word in enumerate(words.split()):
            colour = list(COLOURS)[number % 3]
            (folder / f"{word}.png").write_bytes(picture(colour, len(entities)))
            entities.append((word, word, f"{word}.png"))
            facts += [(word, "kind", kind), (word, "colour", colour)]
    write_rows(folder / "entities.tsv", entities)
    write_rows(folder / "triples.tsv", facts)
    return train_quickly(folder, dimension=32, epochs=30, patience=30)


@pytest.fixture(scope="module")
def of_things(things):
    return Predictor.load(things)


@pytest.mark.parametrize(("label", "kind"), [("leopard", "animal"), ("pineapple", "fruit"), ("motorcycle", "vehicle")])
def test_text_alone_places_a_new_entity(of_things, label, kind):
    assert of_things.predict_tail({"label": label}, "kind", candidates=list(KINDS))[0].id == kind


@pytest.mark.parametrize("colour", COLOURS)
@pytest.mark.parametrize("prefix", ["", "data:image/png;base64,"])
def test_a_picture_alone_places_a_new_entity(of_things, colour, prefix):
    image = prefix + base64.encodebytes(picture(colour, 999)).decode()
    assert of_things.predict_tail({"image": image}, "colour", candidates=list(COLOURS))[0].id == colour


@pytest.mark.parametrize("image", ["http://127.0.0.1/cat.png", "../dog.png", base64.b64encode(b"text").decode(), "é"])
def test_an_image_is_bytes_and_never_a_url_or_a_path(of_things, image):
    with pytest.raises(InvalidRequestError):
        of_things.predict_tail({"image": image}, "colour")


def test_an_update_encodes_a_new_entitys_text(things, tmp_path):
    (tmp_path / "more").mkdir()
    write_rows(tmp_path / "more" / "entities.tsv", [("id", "label"), ("new", "pineapple")])
    update(things, tmp_path / "more", tmp_path / "bundle", progress=False)
    assert Predictor.load(tmp_path / "bundle").predict_tail("new", "kind", candidates=list(KINDS))[0].id == "fruit"


def test_facts_alone_place_a_new_entity_on_any_route(predictor):
    new = {"facts": [{"relation": "works_at", "tail": "firm3"}, {"relation": "knows", "head": "person9"}]}
    [best] = predictor.predict_tail(new, "lives_in", k=1, explain=True)
    assert best.id == "city3"
    assert ("(new entity)", "works_at", "firm3") in [(f.head, f.relation, f.tail) for f in best.evidence[0].facts]
    assert predictor.predict_relation(new, "city3")[0].id == "lives_in"
    assert predictor.predict_relation("person9", new, exclude_known=False)[0].known
    assert [p.id for p in predictor.predict_head("knows", new, exclude_known=False) if p.known] == ["person9"]
    assert "firm3" not in [p.id for p in predictor.predict_tail(new, "works_at", k=1000)]


def test_a_new_entitys_facts_must_name_known_entities(predictor):
    with pytest.raises(UnknownEntityError, match="nowhere"):
        predictor.predict_tail({"facts": [{"relation": "born_in", "tail": "nowhere"}]}, "lives_in")
