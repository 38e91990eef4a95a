"""The files of a pretrained model, from a folder or the Hugging Face hub. What is on disk needs no network."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from mckgc.model.encoders.reference import EncoderRef


def model_file(ref: EncoderRef, name: str) -> Path:
    """Asks the hub only about a file that it has not been asked about before."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    if (folder := Path(ref.name).expanduser()).is_dir():
        return folder / name
    cached = try_to_load_from_cache(ref.name, name, revision=ref.revision)
    try:
        found = hf_hub_download(ref.name, name, revision=ref.revision) if cached is None else cached
    except RemoteEntryNotFoundError:
        found = None
    if not isinstance(found, str):
        raise FileNotFoundError(f"it has no {name}")
    return Path(found)


def hash_files(paths: Iterable[Path]) -> str:
    """Of those that can hold settings, a vocabulary or weights."""
    digest = hashlib.sha256()
    for path in sorted(paths):
        if path.suffix in (".json", ".txt", ".model", ".safetensors", ".bin"):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def disk_first(load: Callable[..., Any], ref: EncoderRef, **options: Any) -> Any:
    """transformers asks the hub even about a pinned model on disk, which stalls a machine with no network."""
    from transformers.utils import logging

    # Dropping a checkpoint's task head is intended here, and transformers reports it at length.
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    options |= {"revision": ref.revision, "trust_remote_code": False}
    try:
        return load(ref.name, local_files_only=True, **options)
    except (OSError, TypeError, ValueError):  # A layer whose settings are not on disk raises a TypeError.
        return load(ref.name, **options)


def check_vocabulary(tokenizer: Any) -> None:
    """Without its files a tokenizer still loads, and reads every word as unknown."""
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise ValueError("its tokenizer has no vocabulary")
