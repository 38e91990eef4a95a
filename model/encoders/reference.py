"""Which pretrained model made a modality's vectors."""

from pydantic import BaseModel, ConfigDict


class EncoderRef(BaseModel):
    """A pretrained model, pinned so that a new entity is encoded as the trained ones were."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    revision: str | None = None
