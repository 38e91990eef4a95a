"""Relations that are each other's inverse, or symmetric, and so give each fact a twin in the other direction."""

import numpy as np
import polars as pl

from mckgc.model.graph.rows import Rows
from mckgc.training.data.triple_sets import NO_FACTS, as_frame, union, without

INVERSE_SHARE = 0.8
"""Two relations count as inverses when this share of one's facts appears reversed under the other."""
INVERSE_SUPPORT = 10
_MOST_RELATIONS_A_PAIR = 16


def find_inverses(facts: Rows) -> pl.DataFrame:
    """`relation`, `inverse` and `share`, sorted."""

    def pair(first: str, second: str) -> pl.Expr:
        return pl.col(first).cast(pl.Int64) * 2**32 + pl.col(second)

    links = as_frame(facts).filter(pl.col("head") != pl.col("tail"))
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


def inverse_pairs(facts: Rows) -> Rows:
    """(n, 2) of a relation and its inverse."""
    return find_inverses(facts).select("relation", "inverse").to_numpy()


def missing_twins(facts: Rows, inverses: Rows) -> Rows:
    """The twins that `facts` lacks, under these (relation, inverse) pairs."""
    twins = [NO_FACTS]
    for relation, inverse in inverses:
        twins.append(facts[facts[:, 1] == relation][:, ::-1].copy())
        twins[-1][:, 1] = inverse
    return without(union(*twins), facts[np.isin(facts[:, 1], inverses[:, 1])])
