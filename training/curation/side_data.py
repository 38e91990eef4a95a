"""How alike two entities' types, descriptions and pictures are, and how alike a duplicate's are taken to be."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mckgc.model.bundle.contents import TrainedModel
from mckgc.model.graph.rows import Floats, Rows

PAIRS_AT_ONCE = 8_192
ALIKE_COSINE = 0.9
# No encoder is at hand to describe a planted copy, so these are assumed: the share of duplicates that have their
# original's kind of side data, the share of those that have the very same, and the least cosine of the others.
DESCRIBED, COPIED, LEAST_COSINE = 0.5, 0.3, 0.3
RETYPED = 0.02


class SideData:
    """Its features are whether the types conflict, and for each modality whether both have it and their cosine."""

    def __init__(self, model: TrainedModel) -> None:
        self._types, self._modalities = model.entities["types"], model.modalities
        self._present = {name: each.present for name, each in model.modalities.items()}
        if "text" in self._present and model.modalities["text"].encoder:
            # The vector of a label alone would count the name a second time.
            self._present["text"] = self._present["text"] & model.entities["text"].is_not_null().to_numpy()

    def cosines(self, pairs: Rows) -> dict[str, Floats]:
        """NaN where either entity lacks the modality."""
        found: dict[str, Floats] = {}
        for name, present in self._present.items():
            modality, cosines = self._modalities[name], np.full(len(pairs), np.nan, np.float32)
            both = np.flatnonzero(present[pairs].all(1))
            for part in np.split(both, range(PAIRS_AT_ONCE, len(both), PAIRS_AT_ONCE)):
                first, second = (modality.centred(modality.vectors[rows]) for rows in pairs[part].T)
                cosines[part] = np.einsum("ij,ij->i", first, second)
            found[name] = cosines
        return found

    def _types_conflict(self, pairs: Rows) -> NDArray[np.bool_]:
        types = pl.DataFrame({"first": self._types.gather(pairs[:, 0]), "second": self._types.gather(pairs[:, 1])})
        first, second = pl.col("first").list, pl.col("second").list
        conflict = (first.len() > 0) & (second.len() > 0) & (first.set_intersection("second").list.len() == 0)
        return types.select(conflict.fill_null(False)).to_series().to_numpy()

    def alike(self, features: Floats) -> NDArray[np.bool_]:
        """Whether any modality is nearly the same."""
        found: NDArray[np.bool_] = features[:, 1 + len(self._present) :].max(1, initial=0) >= ALIKE_COSINE
        return found

    def of_pairs(self, pairs: Rows) -> Floats:
        return _columns(self._types_conflict(pairs), list(self.cosines(pairs).values()))

    def of_copies(self, originals: Rows, rng: np.random.Generator) -> Floats:
        count, cosines = len(originals), []
        described = rng.random(count) < DESCRIBED
        for present in self._present.values():
            alike = np.where(rng.random(count) < COPIED, 1, 1 - (1 - LEAST_COSINE) * rng.random(count) ** 2)
            cosines.append(np.where(present[originals] & described, alike, np.nan).astype(np.float32))
        typed = self._types.gather(originals).list.len().fill_null(0).to_numpy() > 0
        return _columns(typed & (rng.random(count) < RETYPED), cosines)


def _columns(types_conflict: NDArray[np.bool_], cosines: list[Floats]) -> Floats:
    known = [~np.isnan(each) for each in cosines]
    return np.stack([types_conflict, *known, *map(np.nan_to_num, cosines)], 1).astype(np.float32)
