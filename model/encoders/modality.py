"""Per-entity feature vectors of one kind of side data, and the encoder that made them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from mckgc.model.encoders.reference import EncoderRef

ModalityName = Literal["text", "image"]
MODALITIES: tuple[ModalityName, ModalityName] = ("text", "image")

DEFAULT_TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_IMAGE_ENCODER = "facebook/dinov2-small"


@dataclass(frozen=True)
class Modality:
    vectors: NDArray[np.float16]
    """(entities, width), each of unit length; zeros where `present` is false."""
    present: NDArray[np.bool_]
    encoder: EncoderRef | None
    """None for the user's own vectors, which new text or images cannot be encoded to match."""

    @cached_property
    def mean(self) -> NDArray[np.float32]:
        """An encoder's vectors share a large offset, which would swamp what tells them apart."""
        total: NDArray[np.float32] = self.vectors.sum(0, np.float32)
        return total / np.float32(max(self.present.sum(), 1))

    def centred(self, vectors: NDArray[np.floating]) -> NDArray[np.float32]:
        """Less the mean, and of unit length again. Zeros stay zeros."""
        offsets = (vectors.astype(np.float32) - self.mean) * vectors.any(1, keepdims=True)
        unit: NDArray[np.float32] = offsets / np.maximum(
            np.linalg.norm(offsets, axis=1, keepdims=True), np.float32(1e-6)
        )
        return unit
