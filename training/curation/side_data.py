"""How alike two entities' types, texts, pictures and attributes are, and how alike a duplicate's are taken to be."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mckgc.model.bundle.contents import TrainedModel
from mckgc.model.encoders.attributes import AttributeEncoder
from mckgc.model.graph.rows import Floats, Rows
from mckgc.training.curation.blocking import Keys

PAIRS_AT_ONCE = 8_192
ALIKE_COSINE = 0.9
# Equal attributes pick out a pair if chance would give them to one pair in the entities to this power.
IDENTIFYING = 1.5
# Nothing in a graph shows how a second source would describe an entity, so these are assumed: the share of duplicates
# that have side data at all, the share of those whose data are the very same, and the least cosine of the others.
DESCRIBED, COPIED, LEAST_COSINE = 0.5, 0.3, 0.3
RETYPED, ATTRIBUTE_GIVEN = 0.02, 0.8
# A value that differs is mostly near: its quantile is off by a uniform number to this power.
NEARNESS = 6
_OF_ATTRIBUTES = 5


class SideData:
    """Its features are those of the attributes, a conflict of types, which modalities both have, and their cosines."""

    def __init__(self, model: TrainedModel) -> None:
        self._types, self._modalities = model.entities["types"], model.modalities
        self._present = {name: each.present for name, each in model.modalities.items() if not each.column_encoder}
        if "text" in self._present and model.modalities["text"].encoder:
            # The vector of a label alone would count the name a second time.
            self._present["text"] = self._present["text"] & model.entities["text"].is_not_null().to_numpy()
        self._attributes: list[str] = []
        self._values = self._quantiles = np.empty((len(model.entities), 0), np.float32)
        for name, modality in model.modalities.items():
            if isinstance(encoder := modality.column_encoder, AttributeEncoder):
                self._attributes, (self._values, self._quantiles) = encoder.names, encoder.tables(model.entities[name])
        self._rarity = np.zeros_like(self._values)
        for values, rarity in zip(self._values.T, self._rarity.T, strict=True):
            _, own, counts = np.unique(values[given := ~np.isnan(values)], return_inverse=True, return_counts=True)
            rarity[given] = np.log(given.sum() / counts[own])

    def attribute_keys(self) -> Keys:
        rows, columns = np.nonzero(~np.isnan(self._values))
        return rows, columns << 32 | self._values[rows, columns].view(np.uint32)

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

    def equal_attributes(self, row: int, other: int) -> list[str]:
        """The rarest value first."""
        equal = np.flatnonzero(self._values[row] == self._values[other])
        return [self._attributes[column] for column in equal[np.argsort(-self._rarity[row, equal], kind="stable")]]

    def alike(self, features: Floats) -> NDArray[np.bool_]:
        """Whether a modality is nearly the same, or the attributes are enough to identify an entity."""
        cosines = features[:, _OF_ATTRIBUTES + 1 + len(self._present) :]
        identified = np.expm1(features[:, 0]) > IDENTIFYING * np.log(len(self._values))
        found: NDArray[np.bool_] = identified | (cosines.max(1, initial=0) >= ALIKE_COSINE)
        return found

    def of_pairs(self, pairs: Rows) -> Floats:
        rows, others = pairs.T
        types = pl.DataFrame({"first": self._types.gather(rows), "second": self._types.gather(others)})
        first, second = pl.col("first").list, pl.col("second").list
        conflict = (first.len() > 0) & (second.len() > 0) & (first.set_intersection("second").list.len() == 0)
        equal, gaps = self._values[rows] == self._values[others], abs(self._quantiles[rows] - self._quantiles[others])
        retyped = types.select(conflict.fill_null(False)).to_series().to_numpy()
        return self._columns(rows, equal, gaps, retyped, list(self.cosines(pairs).values()))

    def of_copies(self, originals: Rows, rng: np.random.Generator) -> Floats:
        count, values, cosines = len(originals), self._values[originals], []
        described, copied = rng.random(count) < DESCRIBED, rng.random(count) < COPIED
        for present in self._present.values():
            alike = np.where(copied, 1, 1 - (1 - LEAST_COSINE) * rng.random(count) ** 2)
            cosines.append(np.where(present[originals] & described, alike, np.nan).astype(np.float32))
        given = ~np.isnan(values) & described[:, None] & (rng.random(values.shape) < ATTRIBUTE_GIVEN)
        equal = given & (rng.random(values.shape) >= (rng.random(count) * ~copied)[:, None])
        gaps = np.where(given, rng.random(values.shape) ** NEARNESS * ~equal, np.nan).astype(np.float32)
        typed = self._types.gather(originals).list.len().fill_null(0).to_numpy() > 0
        return self._columns(originals, equal, gaps, typed & (rng.random(count) < RETYPED), cosines)

    def _columns(
        self, rows: Rows, equal: NDArray[np.bool_], gaps: Floats, retyped: NDArray[np.bool_], cosines: list[Floats]
    ) -> Floats:
        """`gaps` has the distance between the quantiles of each attribute that both have."""
        compared, gaps = (~np.isnan(gaps)).sum(1), np.nan_to_num(gaps)
        means = [each.sum(1) / np.maximum(compared, 1) for each in (equal, gaps)]
        attributes = [np.log1p((self._rarity[rows] * equal).sum(1)), compared > 0, *means, gaps.max(1, initial=0)]
        known = [~np.isnan(each) for each in cosines]
        return np.stack([*attributes, retyped, *known, *map(np.nan_to_num, cosines)], 1).astype(np.float32)
