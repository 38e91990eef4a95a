"""A trained model in memory: all that a bundle stores."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mckgc.model.encoders.modality import Modality, ModalityName
from mckgc.model.evidence.arrays import Mined
from mckgc.model.graph.rows import Rows
from mckgc.model.network.mckgc import Network
from mckgc.model.scoring.calibration import Calibrations
from mckgc.model.scoring.reranker import Reranker


@dataclass(frozen=True)
class TrainedModel:
    entities: pl.DataFrame
    """id, label, types, text, thumbnail"""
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
    reranker: Reranker | None
    calibrations: Calibrations

    def is_finite(self) -> bool:
        """Of all but the entities' rows. Nothing outscores NaN, so it would rank first."""
        fitted = (*(self.reranker or ()), *self.calibrations)
        layers = self.network.state_dict().values()
        return all(np.isfinite(array).all() for array in fitted) and all(layer.isfinite().all() for layer in layers)
