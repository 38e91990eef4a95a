import io

import numpy as np
import pytest
import torch
from graph_files import write
from PIL import Image

from mckgc.model.encoders.modality import DEFAULT_IMAGE_ENCODER, DEFAULT_TEXT_ENCODER
from mckgc.model.encoders.pretrained import TextEncoder
from mckgc.model.encoders.reference import EncoderRef
from mckgc.training.encoding import encode as encoding
from mckgc.training.encoding.cache import FeatureCache, content_key
from mckgc.training.reading import read_graph

ENCODERS = {"text": EncoderRef(name=DEFAULT_TEXT_ENCODER), "image": EncoderRef(name=DEFAULT_IMAGE_ENCODER)}
CPU = torch.device("cpu")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MCKGC_CACHE_DIR", str(tmp_path / "cache"))
    return write(tmp_path / "graph" / "triples.tsv", "a\tr\tb\nc\tr\td\n").parent


@pytest.fixture
def pictured(folder):
    Image.new("RGB", (300, 150), "red").save(folder / "red.png")
    Image.linear_gradient("L").save(folder / "grey.jpg")
    write(folder / "broken.png", "not an image")
    rows = "a\tbroken.png|red.png\nb\tgrey.jpg\nc\tred.png|grey.jpg\nd\tgone.png\n"
    write(folder / "entities.tsv", "id\timage\n" + rows)
    return folder


def encode(folder, name):
    return encoding.encode_modality(read_graph(folder), name, ENCODERS[name], device=CPU, progress=False)


def test_text_is_encoded_by_entity_and_only_once(folder, monkeypatch):
    write(folder / "entities.tsv", "id\tlabel\ttext\nc\tCat\tAn animal\na\tAda\t\n")
    first, notes = encode(folder, "text")
    assert (first.present.tolist(), notes) == ([True, False, True, False], [])
    assert not first.vectors[[1, 3]].any()
    direct = TextEncoder(first.encoder, CPU).encode(["Ada", "Cat: An animal"])
    np.testing.assert_allclose(first.vectors[[0, 2]], direct, atol=1e-3)

    encoded = []
    real = TextEncoder.encode
    monkeypatch.setattr(TextEncoder, "encode", lambda self, texts: encoded.append(texts) or real(self, texts))
    np.testing.assert_array_equal(encode(folder, "text")[0].vectors, first.vectors)
    assert encoded == []
    write(folder / "entities.tsv", "id\tlabel\ttext\nc\tCat\tA pet\nb\tAda\t\n")
    second, _ = encode(folder, "text")
    assert encoded[-1] == ["Cat: A pet"]
    np.testing.assert_array_equal(second.vectors[1], first.vectors[0])


def test_several_images_are_averaged_and_unreadable_ones_are_named_and_counted(pictured):
    modality, (note,) = encode(pictured, "image")
    assert modality.present.tolist() == [True, True, True, False]
    red, grey, both, _ = modality.vectors.astype(np.float32)
    np.testing.assert_allclose(both, (red + grey) / np.linalg.norm(red + grey), atol=1e-3)
    assert all(part in note for part in ("left out: 2.", "broken.png", "gone.png"))


def test_a_changed_image_file_is_encoded_again(pictured):
    before, _ = encode(pictured, "image")
    write(pictured / "red.png", (pictured / "grey.jpg").read_bytes())
    after, _ = encode(pictured, "image")
    np.testing.assert_array_equal(after.vectors[0], before.vectors[1])


def test_the_cache_is_kept_apart_by_revision(folder):
    old, new = (FeatureCache("text", EncoderRef(name="model", revision=it)) for it in "12")
    old.put({b"key": np.ones(2, np.float16)})
    assert (list(old.get([b"key"])), new.get([b"key"])) == ([b"key"], {})


@pytest.mark.parametrize("damaged", ["one vector", "the header"])
def test_a_damaged_cache_is_encoded_again_and_mended(folder, damaged):
    write(folder / "entities.tsv", "id\tlabel\na\tAda\n")
    first, _ = encode(folder, "text")
    cache = FeatureCache("text", first.encoder)
    content = cache.path.read_bytes()
    part = first.vectors[0].tobytes()[:200] if damaged == "one vector" else content[:50]
    assert part in content
    cache.path.write_bytes(content.replace(part, bytes(len(part))))
    np.testing.assert_array_equal(encode(folder, "text")[0].vectors, first.vectors)
    np.testing.assert_array_equal(list(cache.get([content_key(b"Ada")]).values()), first.vectors[:1])


def test_a_cache_that_cannot_be_used_costs_no_result(folder):
    write(folder.parent / "cache", "a file where the folder should be")
    write(folder / "entities.tsv", "id\tlabel\na\tAda\n")
    modality, (note,) = encode(folder, "text")
    assert modality.present.sum() == 1
    assert "could not be used" in note


def test_own_vectors_take_the_place_of_encoding_and_no_content_gives_none(folder):
    assert encode(folder, "text") == encode(folder, "image") == (None, [])
    write(folder / "entities.tsv", "id\tlabel\na\tAda\n")
    np.savez(folder / "text_features", ids=["b"], vectors=[[0, 2]])
    modality, _ = encode(folder, "text")
    assert (modality.vectors.tolist(), modality.encoder) == ([[0, 0], [0, 1], [0, 0], [0, 0]], None)


def test_a_thumbnail_is_the_first_readable_image_made_small(pictured):
    files = encoding.thumbnails(read_graph(pictured))
    assert files.is_null().to_list() == [False, False, False, True]
    with Image.open(io.BytesIO(files[0])) as image:
        assert (image.format, image.size) == ("WEBP", (128, 64))
