import json
import shutil

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers
from huggingface_hub.errors import LocalEntryNotFoundError
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Normalize, Pooling, StaticEmbedding, Transformer

from mckgc.model.encoders.modality import DEFAULT_TEXT_ENCODER
from mckgc.model.encoders.pretrained import TextEncoder, is_on_disk, pin
from mckgc.model.encoders.reference import EncoderRef
from mckgc.model.encoders.sentence_models import MAX_TOKENS
from mckgc.model.errors import SettingsError
from mckgc.training.encoding.cache import FeatureCache

CPU = torch.device("cpu")
TEXTS = ["a cat", "a dog", "cat", "dog a cat " * 100, "the dog and the cat"]


def auto(name):
    return EncoderRef(name=str(name), pooling="auto")


def agree(ours, theirs):
    """To within the rounding of bfloat16, which some processors run the encoders in."""
    return (ours * theirs).sum(1) == pytest.approx(1, abs=2e-3)


def reference(name, texts=TEXTS, **options):
    model = SentenceTransformer(str(name), device="cpu")
    if isinstance(model[0], Transformer):
        model.max_seq_length = MAX_TOKENS
    return model.encode(texts, normalize_embeddings=True, **options)


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    transformers.BertModel(transformers.BertConfig(vocab_size=10, initializer_range=0.2, **sizes)).save_pretrained(
        folder
    )
    (folder / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\ncat\ndog\nquery\npassage\n")
    return folder


def save(folder, bert, *layers, **prompts):
    model = SentenceTransformer(modules=[Transformer(str(bert)), *layers], device="cpu", **prompts)
    model.save(str(folder), create_model_card=False)
    return folder


@pytest.mark.parametrize(
    "layers",
    [
        lambda: [Pooling(16, "cls")],
        lambda: [Pooling(16, "lasttoken"), Normalize()],
        lambda: [Pooling(16, "max"), Normalize(), Dense(16, 8)],
        lambda: [Pooling(16, "mean", include_prompt=False)],
    ],
    ids=["cls", "last token", "dense", "mean without the prompt"],
)
def test_a_models_own_layers_and_prompt_are_followed(tmp_path, bert, layers):
    folder = save(tmp_path, bert, *layers(), prompts={"query": "query: ", "document": "passage: "})
    encoder = TextEncoder(auto(folder), CPU)
    assert (encoder.ref.pooling, encoder.ref.prompt) == ("declared", "passage: ")
    assert agree(encoder.encode(TEXTS), reference(folder, prompt_name="document"))
    assert agree(encoder.encode_whole("a cat"), encoder.encode(["a cat"]))


def test_static_word_vectors_are_an_encoder(tmp_path, bert):
    words = StaticEmbedding(transformers.AutoTokenizer.from_pretrained(bert), embedding_dim=8)
    SentenceTransformer(modules=[words], device="cpu").save(str(tmp_path), create_model_card=False)
    encoder = TextEncoder(auto(tmp_path), CPU)
    assert agree(encoder.encode(TEXTS), reference(tmp_path))
    assert agree(encoder.encode_whole(TEXTS[3]), reference(tmp_path, TEXTS[3:4]))


def test_a_reference_that_names_no_pooling_takes_the_mean_with_no_prompt(tmp_path, bert):
    folder = save(tmp_path, bert, Pooling(16, "cls"), prompts={"a": "query: "}, default_prompt_name="a")
    old = TextEncoder(EncoderRef.model_validate({"name": str(folder), "revision": None}), CPU)
    new = TextEncoder(auto(folder), CPU)
    assert agree(old.encode(TEXTS), reference(bert))
    assert agree(new.encode(TEXTS), reference(folder))
    assert not agree(old.encode(TEXTS), new.encode(TEXTS))
    assert (pin(old.ref), pin(new.ref)) == (old.ref, new.ref)


def test_the_feature_cache_is_kept_apart_by_pooling_and_prompt():
    choices = [{}, {"pooling": "declared"}, {"prompt": "query: "}, {"prompt": "passage: "}]
    assert len({FeatureCache("text", EncoderRef(name="a", revision="1", **it)).path for it in choices}) == 4


def test_every_window_of_a_whole_text_has_the_prompt(bert):
    encoder = TextEncoder(EncoderRef(name=str(bert), prompt="query "), CPU)
    windows = ["cat " * (MAX_TOKENS - 3), "dog " * 25]
    total = np.array([[MAX_TOKENS - 3, 25]]) @ reference(bert, windows, prompt="query ")
    assert agree(encoder.encode_whole("".join(windows)), total / np.linalg.norm(total))


def test_the_default_encoder_declares_the_plain_mean():
    encoder = TextEncoder(auto(DEFAULT_TEXT_ENCODER), CPU)
    assert encoder.ref == pin(EncoderRef(name=DEFAULT_TEXT_ENCODER))
    assert agree(encoder.encode(TEXTS), reference(DEFAULT_TEXT_ENCODER))


def test_e5_gets_the_prefix_that_its_files_leave_out():
    name = "intfloat/e5-small-v2"
    assert agree(TextEncoder(auto(name), CPU).encode(TEXTS), reference(name, prompt="query: "))


@pytest.mark.parametrize(
    ("name", "prompt"),
    [("multilingual-e5-large", "query: "), ("multilingual-e5-large-instruct", None), ("phase5-base", None)],
)
def test_only_the_e5_models_that_take_a_prefix_get_one(tmp_path, bert, name, prompt):
    assert pin(auto(shutil.copytree(bert, tmp_path / name))).prompt == prompt


def test_a_change_to_a_layers_own_folder_is_noticed(tmp_path, bert):
    ref = pin(auto(save(tmp_path, bert, Pooling(16, "cls"))))
    Pooling(16, "max").save(str(tmp_path / "1_Pooling"))
    with pytest.raises(SettingsError, match="has changed"):
        pin(ref)


def test_code_that_comes_with_a_model_is_not_run(tmp_path, bert):
    save(tmp_path, bert, Pooling(16, "cls"))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\nclass Pooling: ...")
    modules = json.loads((tmp_path / "modules.json").read_text())
    (tmp_path / "modules.json").write_text(json.dumps([modules[0], modules[1] | {"type": "own.Pooling"}]))
    with pytest.raises(SettingsError, match=r"own\.Pooling"):
        TextEncoder(auto(tmp_path), CPU)
    assert not (tmp_path / "ran").exists()


def test_a_fetched_model_needs_no_network_and_is_never_run_without_its_layers(tmp_path, bert, monkeypatch):
    def unreachable(*_, **__):
        raise LocalEntryNotFoundError("the hub is out of reach")

    repository = tmp_path / "models--acme--cls"
    files = save(repository / "snapshots" / ("a" * 40), bert, Pooling(16, "cls"))
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(files.name)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", unreachable)
    encoder = TextEncoder(auto("acme/cls"), CPU)
    assert is_on_disk(encoder.ref)
    assert agree(encoder.encode(TEXTS), reference(files))
    (files / "modules.json").unlink()
    assert not is_on_disk(encoder.ref)
    with pytest.raises(SettingsError, match="out of reach"):
        TextEncoder(encoder.ref, CPU)
