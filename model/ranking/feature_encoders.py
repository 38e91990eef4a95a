"""A model's text and image encoders, loaded in the background when they are wanted."""

import logging
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import torch

from mckgc.model.encoders.modality import MODALITIES, PRETRAINED, Modality, ModalityName
from mckgc.model.encoders.pretrained import ImageEncoder, TextEncoder, is_on_disk
from mckgc.model.encoders.reference import EncoderRef
from mckgc.model.errors import EncoderUnavailableError, SettingsError
from mckgc.model.index.choice import exact_index
from mckgc.model.index.quantization import Codes, quantise
from mckgc.model.index.search import Index
from mckgc.model.schema.batches import new_entity_fields
from mckgc.model.system.background import in_background
from mckgc.model.system.cached_arrays import cached_arrays
from mckgc.model.system.storage import Arrays, flatten, pick

logger = logging.getLogger(__name__)

RETRY_AFTER_SECONDS = 5

# A retrained model mostly has the encoders of the one that it replaces, and takes them over.
_in_use: WeakValueDictionary[tuple[ModalityName, EncoderRef, torch.device], Any] = WeakValueDictionary()
# transformers changes settings of the whole process while it loads a model.
_one_at_a_time = threading.Lock()


def encoders_needed(request: object) -> set[ModalityName]:
    """The encoders that answering runs, which take far longer than a prediction."""
    fields = new_entity_fields(request)
    return {name for name in PRETRAINED if not fields.isdisjoint(MODALITIES[name].fields)} if fields else set()


class Loaded(NamedTuple):
    encoder: Any
    features: Index
    """The graph's own, in which to find a new entity's nearest."""


class FeatureEncoders:
    def __init__(self, modalities: dict[ModalityName, Modality], device: torch.device, version: str | None) -> None:
        self._modalities, self._device, self._version = modalities, device, version
        self.refs = {name: each.encoder for name, each in modalities.items() if each.encoder}
        self.patience: float | None = None
        """The seconds that `get` waits for a load. None is for as long as it takes."""
        self._lock = threading.Lock()
        self._loads: dict[ModalityName, Future[Loaded | None]] = {}
        self._retry_at: dict[ModalityName, float] = {}

    def warm(self) -> None:
        """Starts to load those that need no download."""
        for name, ref in self.refs.items():
            if is_on_disk(ref):
                self.load(name)

    def load(self, name: ModalityName) -> Future[Loaded | None]:
        """The load that is under way or done, with None for a failure. One that failed a while ago is tried again."""
        with self._lock:
            load = self._loads.get(name)
            if load is None or (load.done() and load.result() is None and time.monotonic() > self._retry_at[name]):
                self._loads[name] = load = in_background(partial(self._attempt, name))
            return load

    def get(self, name: ModalityName) -> Loaded:
        with suppress(TimeoutError):
            if loaded := self.load(name).result(self.patience):
                return loaded
        raise EncoderUnavailableError(f"the {name} encoder cannot be loaded just now; the log has the cause")

    def _attempt(self, name: ModalityName) -> Loaded | None:
        started, ref = time.monotonic(), self.refs[name]
        try:
            loaded = Loaded(self._encoder(name, ref), self._index(name))
        except Exception as error:
            # The cause may name hosts and paths, so it is for the log and not for the caller.
            unexpected = not isinstance(error, SettingsError)
            logger.error("The %s encoder is unavailable. %s", name, error, exc_info=unexpected)
            self._retry_at[name] = time.monotonic() + RETRY_AFTER_SECONDS
            return None
        fields = {"encoder": ref.name, "seconds": round(time.monotonic() - started, 2)}
        logger.info("Encoder loaded", extra={"fields": fields})
        return loaded

    def _encoder(self, name: ModalityName, ref: EncoderRef) -> Any:
        key = name, ref, self._device
        with _one_at_a_time:
            if (encoder := _in_use.get(key)) is None:
                _in_use[key] = encoder = (TextEncoder if name == "text" else ImageEncoder)(ref, self._device)
        return encoder

    def _index(self, name: ModalityName) -> Index:
        def compute() -> Arrays:
            vectors = self._modalities[name].centred_rows()
            return {"vectors": vectors} | flatten(codes=quantise(vectors))

        arrays = cached_arrays(f"{name}-features", self._version, compute)
        return exact_index(arrays["vectors"], pick(Codes, "codes", arrays), self._device, in_place=True)
