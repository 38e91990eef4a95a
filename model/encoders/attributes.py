"""Entities' numbers and dates as vectors: each value's quantile among its attribute's values, in soft bins."""

from typing import Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from mckgc.model.encoders.attribute_values import one_row_each

Floats = NDArray[np.float32]

MOST_ATTRIBUTES = 64
BINS = 8
KNOTS = 129
_LARGEST = 1e37
"""Differences between values must fit in float32."""


class Scale(BaseModel):
    """One attribute's distribution, as points to interpolate between."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    values: list[float]
    quantiles: list[float]

    @classmethod
    def fitted(cls, name: str, values: NDArray[np.float64]) -> Self:
        """Equal values share the middle of their quantiles."""
        distinct, counts = np.unique(values.clip(-_LARGEST, _LARGEST), return_counts=True)
        below = counts.cumsum()
        kept = np.unique(below.searchsorted(np.linspace(0, len(values), KNOTS)))
        quantiles = (below - counts / 2) / len(values)
        return cls(name=name, values=distinct[kept].tolist(), quantiles=quantiles[kept].tolist())


class AttributeEncoder(BaseModel):
    """A bundle stores it, so that new entities and updates are encoded as the trained ones were."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Literal["attributes"] = "attributes"
    scales: list[Scale]
    bins: int = BINS

    @classmethod
    def fitted(cls, attributes: pl.Series) -> Self | None:
        """For the commonest attributes that vary; None if there is none."""
        values = one_row_each(attributes).group_by("name").agg("value").collect()
        own = pl.col("value").list
        varied = values.filter(own.min() < own.max()).sort(own.len(), "name", descending=[True, False])
        kept = varied.head(MOST_ATTRIBUTES)
        scales = [Scale.fitted(name, its.to_numpy()) for name, its in zip(kept["name"], kept["value"], strict=True)]
        return cls(scales=scales) if scales else None

    @property
    def names(self) -> list[str]:
        return [scale.name for scale in self.scales]

    def tables(self, attributes: pl.Series) -> tuple[Floats, Floats]:
        """The values and their quantiles: (entities, attributes), with NaN where an entity has none."""
        place = pl.col("name").cast(pl.Enum(self.names), strict=False).to_physical()
        given = one_row_each(attributes).select("row", "value", column=place).drop_nulls().collect()
        values = np.full((len(attributes), len(self.scales)), np.nan)
        values[given["row"].to_numpy(), given["column"].to_numpy()] = given["value"].to_numpy()
        quantiles = np.empty(values.shape, np.float32)
        for column, scale in enumerate(self.scales):
            quantiles[:, column] = np.interp(values[:, column], scale.values, scale.quantiles)
        return values.clip(-_LARGEST, _LARGEST, out=values).astype(np.float32), quantiles

    def encode(self, attributes: pl.Series) -> NDArray[np.float16]:
        """A quantile is shared between the two nearest of evenly spaced bins.

        Each attribute's bins are centred, so one that is not given says nothing, and a new entity may give any few.
        """
        quantiles = self.tables(attributes)[1]
        vectors = np.empty((*quantiles.shape, self.bins), np.float16)
        for place in range(self.bins):
            share = np.maximum(1 - np.abs(quantiles * (self.bins - 1) - place), 0)
            vectors[..., place] = np.nan_to_num(share - 1 / self.bins)
        vectors = vectors.reshape(len(vectors), -1)
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float32))
        vectors /= np.where(lengths > 0, lengths, 1)[:, None]
        return vectors
