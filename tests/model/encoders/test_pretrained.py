import json

import numpy as np
import pytest
import torch
import transformers
from PIL import Image, ImageDraw
from safetensors.torch import save_file
from torch.nn import functional

from mckgc.model.encoders.modality import DEFAULT_IMAGE_ENCODER, DEFAULT_TEXT_ENCODER
from mckgc.model.encoders.pretrained import ImageEncoder, TextEncoder, entity_text, pin
from mckgc.model.encoders.reference import EncoderRef
from mckgc.model.encoders.sentence_models import MAX_TOKENS
from mckgc.model.errors import SettingsError

CPU = torch.device("cpu")
TEXTS = ["a cat", "tax law", "a small kitten", "", "word " * 500, "a dog", "São Paulo: a city"]
TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}


@pytest.fixture(scope="module")
def text_encoder():
    return TextEncoder(EncoderRef(name=DEFAULT_TEXT_ENCODER), CPU)


def shape(kind, colour, size):
    image = Image.new("RGB", size, "white")
    getattr(ImageDraw.Draw(image), kind)((8, 8, size[0] - 8, size[1] - 8), colour)
    return image


PICTURES = [shape("ellipse", "red", (64, 64)), shape("rectangle", "blue", (90, 40))]


def test_label_and_text_are_read_together():
    assert [entity_text("Ada", "A writer"), entity_text("Ada", None), entity_text(None, None)] == [
        "Ada: A writer",
        "Ada",
        "",
    ]


def test_batched_text_agrees_with_one_float32_pass_a_text(text_encoder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(DEFAULT_TEXT_ENCODER)
    model = transformers.AutoModel.from_pretrained(DEFAULT_TEXT_ENCODER, dtype=torch.float32)
    vectors = text_encoder.encode(TEXTS)
    assert vectors.dtype == np.float32
    for text, vector in zip(TEXTS, vectors, strict=True):
        inputs = tokenizer(text, truncation=True, max_length=MAX_TOKENS, return_tensors="pt")
        plain = functional.normalize(model(**inputs).last_hidden_state.mean(1))[0].detach().numpy()
        assert plain @ vector == pytest.approx(1, abs=2e-3)
    assert text_encoder.encode([]).shape == (0, 384)


def test_a_whole_text_is_read_past_the_first_window(text_encoder):
    assert text_encoder.encode_whole(TEXTS[0]) == pytest.approx(text_encoder.encode(TEXTS[:1]), abs=1e-5)
    clues, filler = ["It is a tiger.", "It is a bicycle."], "Nothing much is said of it here. " * 20
    whole = np.vstack([text_encoder.encode_whole(filler + clue) for clue in clues])
    assert ((whole[0] - whole[1]) @ text_encoder.encode(clues).T * [1, -1] > 0).all()


def test_a_hub_model_is_pinned_to_its_commit(text_encoder):
    assert len(text_encoder.ref.revision) == 40
    assert pin(text_encoder.ref) == text_encoder.ref


def test_like_pictures_get_like_unit_vectors():
    encoder = ImageEncoder(EncoderRef(name=DEFAULT_IMAGE_ENCODER), CPU)
    circle, box, big_circle = encoder.encode([*PICTURES, shape("ellipse", "red", (80, 80))])
    assert circle @ big_circle > circle @ box + 0.1
    assert encoder.encode(PICTURES[1:])[0] @ box == pytest.approx(1, abs=2e-3)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize(
    ("kind", "name", "inputs"),
    [(TextEncoder, DEFAULT_TEXT_ENCODER, TEXTS), (ImageEncoder, DEFAULT_IMAGE_ENCODER, PICTURES)],
)
def test_cuda_gives_the_vectors_of_the_cpu(kind, name, inputs):
    cpu, cuda = (kind(EncoderRef(name=name), torch.device(it)).encode(inputs) for it in ("cpu", "cuda"))
    assert (cpu * cuda).sum(1).min() > 0.99


def test_a_folder_is_an_encoder_until_its_files_change(tmp_path):
    config = transformers.BertConfig(vocab_size=8, **TINY)
    transformers.BertForMaskedLM(config).save_pretrained(tmp_path)
    ref = EncoderRef(name=str(tmp_path))
    with pytest.raises(SettingsError, match="no vocabulary"):
        TextEncoder(ref, CPU)
    (tmp_path / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\ncat\ndog\n")
    encoder = TextEncoder(ref, CPU)
    cat, dog = encoder.encode(["a cat", "a dog"])
    assert cat @ dog < 0.999
    transformers.BertForMaskedLM(config).save_pretrained(tmp_path)
    with pytest.raises(SettingsError, match="has changed"):
        TextEncoder(encoder.ref, CPU)


@pytest.mark.parametrize(
    "build",
    [
        lambda: transformers.ViTForImageClassification(transformers.ViTConfig(image_size=32, **TINY)),
        lambda: transformers.ResNetModel(transformers.ResNetConfig(hidden_sizes=[16], depths=[1])),
        lambda: transformers.CLIPModel(
            transformers.CLIPConfig(text_config=TINY, vision_config={"image_size": 32, **TINY})
        ),
    ],
    ids=["vit", "resnet", "clip"],
)
def test_other_vision_models_give_the_same_vectors_on_every_load(tmp_path, build):
    build().save_pretrained(tmp_path)
    inputs = {"size": {"shortest_edge": 32}, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(inputs))
    first, second = (ImageEncoder(EncoderRef(name=str(tmp_path)), CPU).encode(PICTURES) for _ in range(2))
    assert first.shape == (2, 16)
    np.testing.assert_array_equal(first, second)


def test_vgg16_agrees_with_its_layers_applied_by_hand(tmp_path):
    torch.manual_seed(0)
    convolutions = [0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28]
    widths = [3, 64, 64, 128, 128, *[256] * 3, *[512] * 6]
    shapes = {f"features.{at}": (widths[n + 1], widths[n], 3, 3) for n, at in enumerate(convolutions)}
    shapes |= {"pre_logits.fc1": (4096, 512, 7, 7), "pre_logits.fc2": (4096, 4096, 1, 1)}
    picture = PICTURES[0].resize((224, 224))
    plain = (torch.tensor(np.array(picture)).permute(2, 0, 1)[None] / 255 - 0.5) / 0.25
    state = {"head.fc.bias": torch.zeros(1000)}
    for name, size in shapes.items():
        # Few distinct filters, repeated, are far quicker to draw than 138 million weights.
        filters = (torch.randn(64, *size[1:]) * (2 / np.prod(size[1:])) ** 0.5).bfloat16()
        state[f"{name}.weight"], state[f"{name}.bias"] = (filters.repeat(size[0] // 64, 1, 1, 1), torch.zeros(size[0]))
        plain = functional.conv2d(plain, filters.float(), padding=int(size[2] == 3)).relu()
        plain = plain.repeat(1, size[0] // 64, 1, 1)
        if name in {f"features.{at}" for at in (2, 7, 14, 21, 28)}:
            plain = functional.max_pool2d(plain, 2)
    save_file(state, tmp_path / "model.safetensors")
    config = {"architecture": "vgg16", "pretrained_cfg": {"mean": [0.5] * 3, "std": [0.25] * 3}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (vector,) = ImageEncoder(EncoderRef(name=str(tmp_path)), CPU).encode([picture])
    (tmp_path / "model.safetensors").unlink()
    assert vector @ functional.normalize(plain.flatten(1))[0].numpy() == pytest.approx(1, abs=5e-3)


@pytest.mark.parametrize("kind", [TextEncoder, ImageEncoder])
def test_a_folder_without_a_model_is_refused_by_name(tmp_path, kind):
    for name in (tmp_path, tmp_path / "absent"):
        with pytest.raises(SettingsError, match=name.name):
            kind(EncoderRef(name=str(name)), CPU)
