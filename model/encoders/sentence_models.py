"""Text models that have a pooling, further layers or a prompt of their own, which sentence-transformers runs."""

import json
import re
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

from mckgc.model.encoders.model_files import check_vocabulary, disk_first, model_file
from mckgc.model.encoders.reference import EncoderRef
from mckgc.model.system.hardware import fast_dtype

MAX_TOKENS = 128
"""A description says what a thing is in its first sentences, and cost grows with length."""
MODULES = "modules.json"
# E5 was trained with a prefix that only its model card names. The card gives "query: " for vectors used as features.
# The "instruct" models take none before a document.
_E5 = re.compile(r"(?<![a-z0-9])e5[-_](small|base|large)(?!.*instruct)", re.I)


def _settings(ref: EncoderRef, name: str) -> Any:
    """Empty if the model has no such file, or if it is not on disk and the hub is out of reach."""
    try:
        return json.loads(model_file(ref, name).read_bytes())
    except FileNotFoundError:
        return {}


def module_folders(ref: EncoderRef) -> list[str]:
    return [module["path"] for module in _settings(ref, MODULES) if module["path"]]


def _is_plain_mean(ref: EncoderRef) -> bool:
    """Whether the model is only a transformer with mean pooling, which needs no slow import of the library."""
    if not (modules := _settings(ref, MODULES)):
        return True
    kinds = [module["type"].removeprefix("sentence_transformers.models.") for module in modules]
    if kinds not in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"]) or modules[0]["path"]:
        return False
    pooling = _settings(ref, f"{modules[1]['path']}/config.json")
    inputs = _settings(ref, "sentence_bert_config.json")
    return (
        [key for key, used in pooling.items() if used and key.startswith("pooling_mode")]
        == ["pooling_mode_mean_tokens"]
        and pooling.get("include_prompt", True)
        and (inputs.pop("max_seq_length", None) or MAX_TOKENS) >= MAX_TOKENS
        and not any(inputs.values())
    )


def _prompt(ref: EncoderRef) -> str | None:
    """The model's default prompt, or else the one for documents, since an entity's text is no question."""
    settings = _settings(ref, "config_sentence_transformers.json")
    prompts: dict[str, str] = settings.get("prompts") or {}
    if not any(prompts.values()) and _E5.search(Path(ref.name).name):
        return "query: "
    names = (settings.get("default_prompt_name"), "document", "passage", "corpus")
    return next((prompts[name] for name in names if prompts.get(name)), None)


def as_declared(ref: EncoderRef) -> EncoderRef:
    """`ref` with the pooling and the prompt that its model asks for."""
    return ref.model_copy(update={"pooling": None if _is_plain_mean(ref) else "declared", "prompt": _prompt(ref)})


def _load(name: str, **options: Any) -> Any:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(name, **options)
    if callable(model.tokenizer):
        check_vocabulary(model.tokenizer)
        model.max_seq_length = min(model.max_seq_length or MAX_TOKENS, MAX_TOKENS)
    return model


class SentenceModel:
    def __init__(self, ref: EncoderRef, device: torch.device) -> None:
        if ref.pooling:
            # Where only the transformer's files are on disk, the library would take the mean and say nothing.
            model_file(ref, MODULES).stat()
            _settings(ref, "sentence_bert_config.json")
        self._model = disk_first(_load, ref, device=str(device), model_kwargs={"dtype": fast_dtype(device)})
        self._prompt = ref.prompt or ""
        self._batch_size = 512 if device.type == "cuda" else 32
        # A model of static word vectors has no transformer's tokenizer. It reads a text of any length.
        self._tokenizer = self._model.tokenizer if callable(self._model.tokenizer) else None
        # A tokenizer keeps its truncation as state, and fails when two threads set it at once.
        self._tokenizing = threading.Lock()

    def starts(self, texts: Sequence[str]) -> torch.Tensor:
        """(len(texts), width), from as much of each as the model reads."""
        with self._tokenizing:
            vectors: torch.Tensor = self._model.encode(
                list(texts),
                prompt=self._prompt,
                batch_size=self._batch_size,
                convert_to_tensor=True,
                show_progress_bar=False,
            )
        return vectors.float()

    def whole(self, text: str) -> torch.Tensor:
        """(1, width), from windows that each have the prompt, weighted by their lengths."""
        if self._tokenizer is None:
            return self.starts([text])
        with self._tokenizing:
            room = max(self._model.max_seq_length - len(self._tokenizer(self._prompt)["input_ids"]), 1)
            spans = self._tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
        cuts = [start for start, _ in spans[room::room]]
        vectors = self.starts([text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)])
        lengths = [*[room] * len(cuts), max(len(spans) - room * len(cuts), 1)]
        return vectors.new_tensor([lengths]) @ functional.normalize(vectors, dim=1)
