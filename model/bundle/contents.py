"""A trained model in memory: all that a bundle stores."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mckgc.model.encoders.modality import Modality, ModalityName
from mckgc.model.evidence.arrays import Mined
from mckgc.model.graph.rows import Rows
from mckgc.model.network.mckgc import Network
from mckgc.model.scoring.calibration import RelationCalibrations
from mckgc.model.scoring.stage import Stage
from mckgc.model.system.storage import Arrays, flatten

INDUCTIVE = "inductive."


@dataclass(frozen=True)
class TrainedModel:
    entities: pl.DataFrame
    """id, label, types, text, attributes, thumbnail"""
    relations: pl.DataFrame
    """id, label"""
    triples: Rows
    removed: Rows
    """Facts that `update` took out, which are never predicted."""
    modalities: dict[ModalityName, Modality]
    network: Network
    structure: NDArray[np.float16]
    """(entities, D): the learned structural embeddings."""
    squared_gradients: NDArray[np.float32]
    """The mean of Adagrad's sums for each entity and then each directed relation, from which `update` goes on."""
    mined: Mined
    stage: Stage
    inductive: Stage | None
    """The stage of new entities, if one was fitted."""
    relation_calibrations: RelationCalibrations
    missing_share: float
    """The share of true facts that the graph is taken to lack."""
    twins_first: bool = True
    """Whether re-ranking puts a missing twin ahead of the other candidates. Formats 1 and 2 keep their own order."""
    calibrated_by_kind: bool = True
    """Whether a re-ranked query's probability is shared among the right kind alone, unlike in formats 1 and 2."""
    confirmed: Rows = field(default_factory=lambda: np.empty((0, 3), np.int32))
    """Facts that a curator added or kept, which are never doubted."""
    distinct: Rows = field(default_factory=lambda: np.empty((0, 2), np.int32))
    """Pairs of entities that a curator rejected as duplicates, the lower row first."""

    def ranking_arrays(self) -> Arrays:
        inductive = self.inductive.arrays(INDUCTIVE) if self.inductive else {}
        return self.stage.arrays() | inductive | flatten(calibration=self.relation_calibrations)

    def is_finite(self) -> bool:
        """It checks all but the entities' rows. Nothing outscores NaN, so it would rank first."""
        fitted = self.ranking_arrays().values()
        layers = self.network.state_dict().values()
        return all(np.isfinite(array).all() for array in fitted) and all(layer.isfinite().all() for layer in layers)
