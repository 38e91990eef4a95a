"""The twins that inverse and symmetric relations imply."""

import numpy as np

from mckgc.model.graph.inverses import find_inverses
from mckgc.model.graph.rows import Rows
from mckgc.training.data.triple_sets import NO_FACTS, union, without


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
