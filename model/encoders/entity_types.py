"""Entities' declared types as vectors, with a place for each type."""

from typing import Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

MOST_TYPES = 255


def _one_row_each(types: pl.Series) -> pl.DataFrame:
    return types.to_frame("type").with_row_index("row").explode("type", empty_as_null=False).drop_nulls()


class TypeEncoder(BaseModel):
    """A bundle stores it, so that new entities and updates are encoded as the trained ones were."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Literal["types"] = "types"
    names: list[str]
    """The commonest comes first."""

    @classmethod
    def fitted(cls, types: pl.Series) -> Self | None:
        """For the commonest types that several entities have; None if there is none."""
        counts = _one_row_each(types).group_by("type").len().filter(pl.col("len") > 1)
        names = counts.sort("len", "type", descending=[True, False])["type"].head(MOST_TYPES).to_list()
        return cls(names=names) if names else None

    def _places(self, types: pl.Series) -> tuple[NDArray[np.integer], NDArray[np.integer]]:
        place = pl.col("type").cast(pl.Enum(self.names), strict=False).to_physical()
        known = _one_row_each(types).select("row", place).drop_nulls().unique()
        return known["row"].to_numpy(), known["type"].to_numpy()

    def encode(self, types: pl.Series) -> NDArray[np.float16]:
        rows, places = self._places(types)
        vectors = np.zeros((len(types), len(self.names)), np.float16)
        vectors[rows, places] = np.bincount(rows)[rows] ** -0.5
        return vectors

    def rarest(self, types: pl.Series) -> NDArray[np.int32]:
        """Each entity's most specific type, numbered from 1; 0 if it has none."""
        rows, places = self._places(types)
        numbers = np.zeros(len(types), np.int32)
        np.maximum.at(numbers, rows, places.astype(np.int32) + 1)
        return numbers
