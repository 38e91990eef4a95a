"""What a model answers: the types that `Predictor` and the HTTP clients return."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

DEFAULT_MISSING_SHARE = 0.05
"""The share of true facts that probabilities take a graph to lack, unless its training says otherwise."""


class Fact(BaseModel):
    head: str
    relation: str
    tail: str
    head_label: str
    relation_label: str
    tail_label: str


class Evidence(BaseModel):
    """One chain that links the query's entity to a prediction."""

    kind: Literal["rule", "mention"] = Field(description="`mention` when a link comes from an entity's text.")
    rule: str = Field(description="The pattern, such as `born in(X, A) and located in(A, Y) => citizen of(X, Y)`.")
    confidence: float = Field(description="How often this pattern leads to a fact of the graph.")
    facts: list[Fact] = Field(description="The graph's own facts along the chain.")
    mention: "Mention | None" = None


class Mention(BaseModel):
    """The text of `entity` names `mentioned`."""

    entity: str
    entity_label: str
    mentioned: str
    mentioned_label: str
    excerpt: str


Probability = Annotated[float, Field(description="The chance that the fact is true; 1 if the graph has it.")]


class Prediction(BaseModel):
    id: str
    label: str
    score: float = Field(description="Falls down the list. Comparable within one query only.")
    probability: Probability
    known: bool = Field(description="The graph already has this fact.")
    evidence: list[Evidence] | None = Field(None, description="Present with `explain`.")


class Predictions(BaseModel):
    """Best first. It can be iterated and indexed like the list it holds."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "model": "5f1c9a7e3b2d4c60",
                    "predictions": [
                        {"id": "portugal", "label": "Portugal", "score": 7.1, "probability": 0.62, "known": False}
                    ],
                }
            ]
        }
    )

    model: str = Field(description="The version of the model that answered.")
    predictions: list[Prediction]
    applies: bool | None = Field(
        None, description="For a head or a tail: whether entities like this one have the relation at all."
    )

    def __iter__(self) -> Iterator[Prediction]:  # type: ignore[override]
        return iter(self.predictions)

    def __len__(self) -> int:
        return len(self.predictions)

    def __getitem__(self, position: int) -> Prediction:
        return self.predictions[position]


class ErrorDetail(BaseModel):
    code: str = Field(description="Stable, for programs.")
    message: str = Field(description="For people.")


class Failure(BaseModel):
    error: ErrorDetail


class BatchResults(BaseModel):
    model: str
    results: list[Predictions | Failure]


class Score(BaseModel):
    score: float
    probability: Probability
    known: bool
    evidence: list[Evidence] | None = Field(None, description="Present with `explain`.")


class Scores(BaseModel):
    model: str
    results: list[Score]


Qualifier = Annotated[
    str | None, Field(description="Present when other entities have the same label: what tells this one apart.")
]


class Neighbor(BaseModel):
    id: str
    label: str
    qualifier: Qualifier = None
    score: float | None = Field(None, description="Cosine similarity, with `by=embedding`.")
    relation: str | None = Field(None, description="With `by=graph`.")
    relation_label: str | None = None
    direction: Literal["out", "in"] | None = Field(None, description="`out` when the neighbour is the tail.")


class Neighbors(BaseModel):
    model: str
    neighbors: list[Neighbor]
    total: int | None = Field(None, description="All linked entities, with `by=graph`.")


class EntityName(BaseModel):
    id: str
    label: str
    qualifier: Qualifier = None
    types: list[str]


class Entity(EntityName):
    model: str
    text: str | None
    attributes: dict[str, int | float | str] = Field({}, description="Its numbers, and its dates in ISO 8601.")
    image: str | None = Field(description="A thumbnail, as a `data:` URL.")
    degree: int = Field(description="Its facts as head plus its facts as tail.")
    embedding: list[float] | None = None


class Entities(BaseModel):
    model: str
    entities: list[EntityName]


class Relation(BaseModel):
    id: str
    label: str
    facts: int


class Relations(BaseModel):
    model: str
    relations: list[Relation]


class Gates(BaseModel):
    """The weights with which a query fuses its spaces, and its modalities within each space."""

    model: str
    spaces: dict[str, float]
    modalities: dict[str, dict[str, float]]


class Info(BaseModel):
    model: str
    software: str
    entities: int
    relations: int
    facts: int
    dimension: int = Field(description="Floats in a fused embedding.")
    modalities: list[str]
    encoders: dict[str, str] = Field(description="The models that encode a new entity's text and picture.")
    types: list[str]
    attributes: list[str] = Field([], description="The numbers and dates that the model learned from, commonest first.")
    reranker: bool
    missing_share: float = Field(description="Probabilities take the graph to lack this share of the true facts.")
    device: str
    index: dict[str, Any] = Field(description="`kind`, and the measured `recall` at 10.")
    quality: dict[str, Any] | None = Field(description="Held-out metrics, and how they were measured.")
    limits: dict[str, int]
