"""Pretrained text and image models from the Hugging Face hub or a folder, as functions to unit vectors."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch.nn import functional

from mckgc.model.encoders.model_files import check_vocabulary, disk_first, hash_files, model_file
from mckgc.model.encoders.reference import EncoderRef
from mckgc.model.encoders.sentence_models import MAX_TOKENS, MODULES, SentenceModel, as_declared, module_folders
from mckgc.model.encoders.vgg import load_vgg16
from mckgc.model.errors import SettingsError
from mckgc.model.system.hardware import fast_dtype

_MAX_CHARACTERS = 16 * MAX_TOKENS
_DINOV2_SIDE = 140
"""DINOv2 takes any multiple of 14 pixels. This side costs two fifths of the usual 224."""


def entity_text(label: str | None, text: str | None) -> str:
    """What the text encoder reads for an entity; empty when there is nothing to read."""
    return ": ".join(part for part in (label, text) if part)


def pin(ref: EncoderRef) -> EncoderRef:
    """`ref` with its pooling and prompt chosen, and an exact revision: a hub model's commit, or a folder's hash."""
    folder = Path(ref.name).expanduser()
    with _loading(ref):
        if not folder.is_dir():
            ref = ref.model_copy(update={"revision": _commit(ref)})
            return as_declared(ref) if ref.pooling == "auto" else ref
        if ref.pooling == "auto":
            ref = as_declared(ref)
        layers = [path for name in module_folders(ref) for path in (folder / name).rglob("*")] if ref.pooling else []
        revision = hash_files([*folder.iterdir(), *layers])
    if ref.revision not in (None, revision):
        raise SettingsError(f"The encoder in {folder} has changed since it made this model's features.")
    return ref.model_copy(update={"name": str(folder.resolve()), "revision": revision})


def _commit(ref: EncoderRef) -> str:
    try:
        return model_file(ref, "config.json").parent.name
    except FileNotFoundError:
        if not ref.pooling:
            raise
        # A model of static word vectors has no transformer to configure.
        return model_file(ref, MODULES).parent.name


def is_on_disk(ref: EncoderRef) -> bool:
    """Whether it is a folder, or has been fetched from the hub before."""
    from huggingface_hub import try_to_load_from_cache

    if Path(ref.name).expanduser().is_dir():
        return True
    try:
        name = MODULES if ref.pooling == "declared" else "config.json"
        return isinstance(try_to_load_from_cache(ref.name, name, revision=ref.revision), str)
    except (OSError, ValueError):
        return False


class TextEncoder:
    """A text model, with the pooling and the prompt that its reference names."""

    def __init__(self, ref: EncoderRef, device: torch.device) -> None:
        self.ref = pin(ref)
        with _loading(ref):
            self._model = (SentenceModel if self.ref.pooling or self.ref.prompt else _MeanPooled)(self.ref, device)
            self.width: int = self.encode(["a"]).shape[1]

    @torch.inference_mode()
    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """(len(texts), width), from the first `MAX_TOKENS` tokens of each."""
        if not texts:
            return np.zeros((0, self.width), np.float32)
        return _unit_rows(self._model.starts([text[:_MAX_CHARACTERS] for text in texts]))

    @torch.inference_mode()
    def encode_whole(self, text: str) -> NDArray[np.float32]:
        """(1, width), from all of one text. It is read in windows as long as those that `encode` reads."""
        return _unit_rows(self._model.whole(text))


class _MeanPooled:
    """The mean of a transformer's last layer over the tokens."""

    def __init__(self, ref: EncoderRef, device: torch.device) -> None:
        self._device = device
        self._batch_tokens = 65_536 if device.type == "cuda" else 2_048
        # A tokenizer keeps its truncation as state, and fails when two threads set it at once.
        self._tokenizing = threading.Lock()
        self._tokenizer = disk_first(_load_tokenizer, ref)
        model = disk_first(_load_model, ref, dtype=fast_dtype(device)).to(device)
        self._model = getattr(model, "text_model", None) or (
            model.get_encoder() if model.config.is_encoder_decoder else model
        )

    def starts(self, texts: Sequence[str]) -> torch.Tensor:
        return self._means(self._tokens(texts, False))

    def whole(self, text: str) -> torch.Tensor:
        windows = self._tokens([text], True)
        means = self._means(windows)
        return means.new_tensor([list(map(len, windows))]).clamp_min(1) @ means

    def _tokens(self, texts: Sequence[str], overflow: bool) -> list[list[int]]:
        with self._tokenizing:
            tokens: list[list[int]] = self._tokenizer(
                texts,
                truncation=True,
                max_length=MAX_TOKENS,
                return_overflowing_tokens=overflow,
                return_attention_mask=False,
                return_token_type_ids=False,
            )["input_ids"]
        return tokens

    def _means(self, tokens: list[list[int]]) -> torch.Tensor:
        lengths = np.array([len(it) for it in tokens])
        order = np.argsort(-lengths, kind="stable")
        means = []
        start = 0
        while start < len(order):
            # A batch has texts of one length, so that no padding is computed and no mask is needed.
            length = lengths[order[start]]
            batch = order[start : start + max(self._batch_tokens // max(length, 1), 1)]
            batch = batch[lengths[batch] == length]
            ids = torch.from_numpy(np.array([tokens[it] or [0] for it in batch])).to(self._device)
            means.append(self._model(input_ids=ids).last_hidden_state.mean(dim=1, dtype=torch.float32))
            start += len(batch)
        return torch.cat(means)[np.argsort(order)]


class ImageEncoder:
    """A vision model's pooled output for a picture, squeezed to a square so that nothing is cut off."""

    def __init__(self, ref: EncoderRef, device: torch.device) -> None:
        self.ref = pin(ref)
        self._device = device
        self._batch_size = 256 if device.type == "cuda" else 16
        with _loading(ref):
            config = json.loads(model_file(self.ref, "config.json").read_bytes())
            if config.get("architecture") == "vgg16":
                self._model = load_vgg16(model_file(self.ref, "model.safetensors")).to(device, fast_dtype(device))
                self._side, mean, std = 224, config["pretrained_cfg"]["mean"], config["pretrained_cfg"]["std"]
            else:
                model = disk_first(_load_model, self.ref, dtype=fast_dtype(device)).to(device)
                self._model = getattr(model, "vision_model", model)
                inputs = json.loads(model_file(self.ref, "preprocessor_config.json").read_bytes())
                self._side = _DINOV2_SIDE if config["model_type"] == "dinov2" else _input_side(inputs)
                mean, std = inputs["image_mean"], inputs["image_std"]
            self._mean, self._std = (torch.tensor(it, device=device).view(-1, 1, 1) for it in (mean, std))
            self.width: int = self.encode([Image.new("RGB", (1, 1))]).shape[1]

    @torch.inference_mode()
    def encode(self, images: Sequence[Image.Image]) -> NDArray[np.float32]:
        """(len(images), width), from the RGB pictures that `open_image` gives."""
        if not images:
            return np.zeros((0, self.width), np.float32)
        starts = range(0, len(images), self._batch_size)
        return _unit_rows(torch.cat([self._pool(images[at : at + self._batch_size]) for at in starts]))

    def _pool(self, images: Sequence[Image.Image]) -> torch.Tensor:
        size = (self._side, self._side)
        squares = np.stack([np.asarray(image.resize(size, Image.Resampling.BICUBIC)) for image in images])
        pixels = torch.from_numpy(squares).to(self._device).permute(0, 3, 1, 2)
        output = self._model(((pixels / 255 - self._mean) / self._std).to(fast_dtype(self._device)))
        if isinstance(output, torch.Tensor):
            return output
        pooled: torch.Tensor | None = output.get("pooler_output")
        return output["last_hidden_state"][:, 0] if pooled is None else pooled.flatten(1)


def _input_side(inputs: dict[str, Any]) -> int:
    size = inputs.get("crop_size") or inputs["size"]
    return int(min(size.values()) if isinstance(size, dict) else size)


def _unit_rows(vectors: torch.Tensor) -> NDArray[np.float32]:
    return functional.normalize(vectors.float(), dim=1).cpu().numpy()


def _load_tokenizer(name: str, **options: Any) -> Any:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name, **options)
    check_vocabulary(tokenizer)
    return tokenizer


def _load_model(name: str, **options: Any) -> Any:
    from transformers import AutoModel

    model, report = AutoModel.from_pretrained(name, output_loading_info=True, **options)
    # Weights that a checkpoint lacks are left random. A classifier's checkpoint often lacks the pooler.
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise ValueError(f"its checkpoint lacks {missing[0]}")
    if report["missing_keys"]:
        model.pooler = None
    return model.eval()


@contextmanager
def _loading(ref: EncoderRef) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub, its HTTP client and each model class raise types of their own.
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise SettingsError(
            f"The encoder {ref.name!r} cannot be loaded: {reason}. Give the name of a suitable model "
            "on the Hugging Face hub, or a folder that holds one."
        ) from error
