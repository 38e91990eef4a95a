"""What a user can choose about training. Whatever is left open follows the graph's size and density."""

import tomllib
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from mckgc.model.encoders.modality import DEFAULT_IMAGE_ENCODER, DEFAULT_TEXT_ENCODER, ModalityName
from mckgc.model.errors import SettingsError
from mckgc.model.schema.messages import describe
from mckgc.model.schema.responses import DEFAULT_MISSING_SHARE

MOST_FOLDS = 5
ADJUSTABLE = ("epochs", "seed", "device", "learning_rate", "batch_size", "missing_share")
"""The settings that an update may change."""


class TrainSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    epochs: int | None = Field(None, ge=1, description="The most passes over the facts (default: by graph size).")
    patience: int = Field(5, ge=1, description="Stop after this many epochs without a better validation MRR.")
    seed: int = Field(0, ge=0, lt=2**32, description="The same seed gives the same model on the same machine.")
    device: str = Field("auto", description="auto, cpu, cuda or cuda:N.")
    all_facts: bool = Field(False, description="After measuring, refit on train, valid and test together.")
    predict: list[str] = Field([], description="The relations that matter most, by id or label (default: all alike).")
    rerank: bool = Field(True, description="Fit the second stage.")
    folds: int | None = Field(
        None,
        ge=0,
        le=MOST_FOLDS,
        description="Extra models, trained only to give the second stage more held-out facts (default: by graph size).",
    )
    missing_share: float = Field(
        DEFAULT_MISSING_SHARE,
        ge=0.001,
        le=0.9,
        description="The share of true facts that probabilities take the graph to lack.",
    )
    text_encoder: str = Field(DEFAULT_TEXT_ENCODER, description="A Hugging Face model's name or folder.")
    image_encoder: str = Field(DEFAULT_IMAGE_ENCODER, description="A Hugging Face model's name or folder.")
    modalities: list[ModalityName] = Field(["text", "image"], description="Side data to use beside structure.")
    spaces: list[Literal["euclidean", "hyperbolic", "spherical"]] = Field(
        ["euclidean", "hyperbolic", "spherical"], description="None at all leaves out the mixed-curvature module."
    )
    gates: bool = Field(True, description="Learn the fusion weights, instead of taking means.")
    projection: bool = Field(False, description="Project each modality before fusing (the paper's W′).")
    dimension: int | None = Field(None, ge=4, le=4096, description="Complex dimensions (default: by graph size).")
    batch_size: int | None = Field(None, ge=2, description="Answers learned in a step (default: by graph size).")
    negatives: int = Field(1024, ge=0, description="Random candidates in a step, beside the batch's entities.")
    learning_rate: float | None = Field(
        None, gt=0, description="Adagrad's, for the entities (default: by the graph's density)."
    )
    n3: float | None = Field(None, ge=0, description="The weight of N3 (default: by the graph's density).")
    relation_loss: float | None = Field(
        None, ge=0, description="The weight of predicting a fact's relation (default: by the graph's density)."
    )
    structure_dropout: float = Field(
        0.4, ge=0, lt=0.95, description="How often an entity with one fact is shown by its text and image alone."
    )
    checkpoint_seconds: float = Field(30, ge=0, description="The least time between checkpoints.")


def load_settings(config: Path | None, overrides: dict[str, Any], base: dict[str, Any] | None = None) -> TrainSettings:
    """`overrides` win over the TOML file, which wins over `base`."""
    try:
        from_file = tomllib.loads(Path(config).read_text("utf-8-sig")) if config else {}
    except (OSError, ValueError) as error:
        raise SettingsError(f"cannot read the settings in {config}: {error}") from None
    try:
        return TrainSettings.model_validate((base or {}) | from_file | overrides)
    except ValidationError as error:
        raise SettingsError(f"bad settings: {describe(error)}") from None
