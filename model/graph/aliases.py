"""The ids of entities that were merged into others."""

import polars as pl

ALIASES = "aliases"
"""A column that the entities' table has once any are merged: the ids that went into each."""


def aliases_of(table: pl.DataFrame) -> dict[str, int]:
    """The survivor's row for each id that was merged away."""
    if ALIASES not in table.columns:
        return {}
    return dict(table.select(ALIASES).with_row_index().drop_nulls().explode(ALIASES).select(ALIASES, "index").rows())
