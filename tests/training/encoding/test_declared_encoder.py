import numpy as np
import pytest
import transformers
from graphs import write_rows
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

from mckgc.model.bundle.files import read_bundle
from mckgc.training import update


def test_training_and_updates_follow_the_encoders_own_pooling_and_prompt(tmp_path, train_quickly):
    folder, graph, added = (tmp_path / name for name in ("encoder", "graph", "added"))
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    transformers.BertModel(transformers.BertConfig(vocab_size=9, **sizes)).save_pretrained(folder)
    (folder / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\ncat\ndog\npet\npassage\n")
    layers = [Transformer(str(folder)), Pooling(16, "max")]
    encoder = SentenceTransformer(modules=layers, device="cpu", prompts={"document": "passage: "})
    encoder.save(str(tmp_path / "saved"), create_model_card=False)
    for data, animal in ((graph, "cat"), (added, "dog")):
        data.mkdir()
        write_rows(data / "entities.tsv", [("id", "label"), (animal, animal), ("pet", "pet")])
        write_rows(data / "triples.tsv", [(animal, "kind", "pet"), (animal, "kind", "animal")])

    bundle = train_quickly(graph, epochs=1, text_encoder=str(tmp_path / "saved"))
    update(bundle, added, bundle, progress=False)
    model = read_bundle(bundle).model
    rows = [model.entities["id"].index_of(animal) for animal in ("cat", "dog")]
    expected = encoder.encode_document(["cat", "dog"], normalize_embeddings=True)
    assert np.sum(model.modalities["text"].vectors[rows] * expected, 1) == pytest.approx(1, abs=2e-3)
