"""What a training run records about itself: kept in the bundle, and drawn in its HTML report."""

from typing import Any

from pydantic import BaseModel


class Metrics(BaseModel):
    """Filtered ranking metrics as fractions, over both directions, with ties averaged."""

    mrr: float
    hits_at_1: float
    hits_at_3: float
    hits_at_10: float
    queries: int


class RelationMetrics(Metrics):
    relation: str
    label: str
    frequency_mrr: float
    """The MRR of ranking by the relation's most frequent answers."""


class CalibrationBin(BaseModel):
    predicted: float
    observed: float
    count: int


class Threshold(BaseModel):
    """What accepting every prediction from this probability up would give."""

    probability: float
    precision: float
    recall: float
    count: int
    """The sampled predictions that the precision rests on."""


class Calibration(BaseModel):
    """Probabilities of each question's top predictions against the held-out facts."""

    error_at_1: float
    error_at_10: float
    bins: list[CalibrationBin]
    thresholds: list[Threshold] = []


class Evaluation(Metrics):
    reranked: bool
    frequency_mrr: float
    by_relation: list[RelationMetrics]
    calibration: Calibration | None = None
    """Over all questions."""


class Epoch(BaseModel):
    epoch: int
    loss: float
    valid_mrr: float | None
    seconds: float


class RelationGates(BaseModel):
    """Mean gate weights over a relation's tail queries."""

    relation: str
    label: str
    spaces: dict[str, float]
    modalities: dict[str, float]


class Changes(BaseModel):
    """What one update did."""

    facts_added: int
    facts_deleted: int
    entities_added: int
    entities_changed: int
    """Those whose label, types, text or other side data differ."""
    entities_deleted: int
    entities_merged: int
    relations_added: int
    relations_changed: int
    decisions: int
    """How many were new to the bundle."""
    train_again: list[str] = []
    """The reasons, if any, why a new training would do better."""

    def render(self) -> str:
        lines = [
            f"Facts: {self.facts_added:,} added, {self.facts_deleted:,} deleted.",
            f"Entities: {self.entities_added:,} added, {self.entities_changed:,} changed, "
            f"{self.entities_deleted:,} deleted, {self.entities_merged:,} merged.",
            f"Relations: {self.relations_added:,} added, {self.relations_changed:,} changed.",
            *[f"Decisions: {self.decisions:,} new."] * bool(self.decisions),
            *(f"Training again would do better: {reason}." for reason in self.train_again),
        ]
        return "\n".join(lines)


class Summary(BaseModel):
    settings: dict[str, Any]
    checks: dict[str, Any]
    """`CheckReport` as JSON."""
    notes: list[str]
    """What the trainer decided or wants the user to know, in sentences."""
    epochs: list[Epoch]
    measured_on: str | None
    """Which facts the three measurements below come from; None when the graph is too small to spare any."""
    evaluation: Evaluation | None
    embedding_evaluation: Evaluation | None
    calibration: Calibration | None
    """With `assume_missing`, over the queries that have a held-out answer."""
    gates: list[RelationGates]
    curvatures: dict[str, float]
    changed_since_mining: int = 0
    """Facts that updates have added or removed since the rules were mined."""
    changed_since_training: int = 0
    trained_relations: int = 0
    """Once updated, how many of the relations, from the first on, were there in training."""
    changes: Changes | None = None
    """Of the update that wrote this bundle."""
    seconds: float
