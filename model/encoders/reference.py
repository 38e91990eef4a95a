"""Which pretrained model made a modality's vectors, and how."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class EncoderRef(BaseModel):
    """A pretrained model, pinned so that a new entity is encoded as the trained ones were."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    revision: str | None = None
    pooling: Literal["auto", "declared"] | None = None
    """How a text model's tokens become one vector: by the layers that its files declare, or else by their mean.

    `pin` replaces "auto" with the pooling and the prompt that the model asks for.
    """
    prompt: str | None = None
    """Put before every text."""
