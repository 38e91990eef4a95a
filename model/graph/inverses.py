"""Relations that are each other's inverse, or symmetric, and so give each fact a twin in the other direction."""

import polars as pl

from mckgc.model.graph.rows import Rows

INVERSE_SHARE = 0.8
"""Two relations count as inverses when this share of one's facts appears reversed under the other."""
INVERSE_SUPPORT = 10
_MOST_RELATIONS_A_PAIR = 16


def find_inverses(facts: Rows) -> pl.DataFrame:
    """`relation`, `inverse` and `share`, sorted."""

    def pair(first: str, second: str) -> pl.Expr:
        return pl.col(first).cast(pl.Int64) * 2**32 + pl.col(second)

    links = pl.DataFrame(dict(zip(("head", "relation", "tail"), facts.T, strict=True)))
    links = links.filter(pl.col("head") != pl.col("tail"))
    forward = links.select("relation", pair=pair("head", "tail"))
    backward = links.select(inverse="relation", pair=pair("tail", "head"))
    backward = backward.join(forward, "pair", "semi")
    # The join is quadratic in the relations that link one pair of entities.
    backward = backward.filter(pl.int_range(pl.len()).over("pair") < _MOST_RELATIONS_A_PAIR)
    reversed_counts = forward.join(backward, "pair").group_by("relation", "inverse").len("reversed")
    return (
        reversed_counts.join(forward.group_by("relation").len(), "relation")
        .filter(pl.col("reversed") >= INVERSE_SUPPORT)
        .select("relation", "inverse", share=pl.col("reversed") / pl.col("len"))
        .filter(pl.col("share") >= INVERSE_SHARE)
        .sort("relation", "inverse")
    )
