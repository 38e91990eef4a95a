"""The kinds of side data, each declared once, and one kind's vectors for a graph's entities."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mckgc.model.encoders.attributes import AttributeEncoder
from mckgc.model.encoders.entity_types import TypeEncoder
from mckgc.model.encoders.reference import EncoderRef
from mckgc.model.graph.rows import unit_rows
from mckgc.model.system.scratch import pieces, scratch

DEFAULT_TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_IMAGE_ENCODER = "facebook/dinov2-small"
ROWS_AT_ONCE = 4096

ModalityName = Literal["text", "image", "attributes", "types"]
ColumnEncoder = AttributeEncoder | TypeEncoder


class Declaration(NamedTuple):
    fields: tuple[str, ...]
    """The fields of a new entity that give it."""
    shown: float
    """The share of held-out entities that are described by it, when the stage of new entities is fitted."""
    pretrained: EncoderRef | None = None
    """The default model, and how any other that the settings name is read."""
    column_encoder: type[ColumnEncoder] | None = None
    """In place of a pretrained model. It is fitted on the entities' column of the modality's name."""


MODALITIES: dict[ModalityName, Declaration] = {
    "text": Declaration(("label", "text"), 0.8, EncoderRef(name=DEFAULT_TEXT_ENCODER, pooling="auto")),
    "image": Declaration(("image",), 0.4, EncoderRef(name=DEFAULT_IMAGE_ENCODER)),
    "attributes": Declaration(("attributes",), 0.5, column_encoder=AttributeEncoder),
    "types": Declaration(("types",), 0.5, column_encoder=TypeEncoder),
}
PRETRAINED = tuple(name for name, each in MODALITIES.items() if each.pretrained)
"""Each of these has a setting for its model, may come as a file of vectors, and gives links and cosines."""


@dataclass(frozen=True)
class Modality:
    vectors: NDArray[np.float16]
    """(entities, width), each of unit length; zeros where `present` is false."""
    present: NDArray[np.bool_]
    encoder: EncoderRef | None
    """The pretrained model. None for the user's own vectors, which new text or images cannot be encoded to match."""
    column_encoder: ColumnEncoder | None = None

    @cached_property
    def mean(self) -> NDArray[np.float32]:
        """An encoder's vectors share a large offset, which would swamp what tells them apart."""
        total: NDArray[np.float32] = self.vectors.sum(0, np.float32)
        return total / np.float32(max(int(self.present.sum()), 1))

    def centred(self, vectors: NDArray[np.floating]) -> NDArray[np.float32]:
        """Less the mean, and of unit length again. Zeros stay zeros."""
        offsets = (vectors.astype(np.float32) - self.mean) * vectors.any(1, keepdims=True)
        return unit_rows(offsets, 1e-6)

    def centred_rows(self, rows: NDArray[np.intp] | None = None) -> NDArray[np.float32]:
        """`centred`, for any number of the entities' own vectors."""
        table = scratch((len(self.vectors if rows is None else rows), self.vectors.shape[1]), np.float32)
        for piece in pieces(len(table), ROWS_AT_ONCE):
            table[piece] = self.centred(self.vectors[piece if rows is None else rows[piece]])
        return table
