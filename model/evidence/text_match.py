"""How well two entities' texts suit a relation: a bilinear score of their vectors, learned for each common relation.

An encoder only says that two texts are alike. This says, for example, that one describes a kind of the other.
"""

from typing import NamedTuple

import numpy as np

from mckgc.model.graph.rows import Floats, Rows


class TextMatchers(NamedTuple):
    """With unit vectors, a candidate c of the subject s scores `(F s) · (G c) + likeness s · c + prior · c`."""

    relations: Rows
    """The directed relations that have one, sorted. Each is beside its other direction."""
    factors: Floats
    """(relations, rank, width): F. G is the F of the other direction."""
    likeness: Floats
    """(relations,)"""
    priors: Floats
    """(relations, width): the text that an answer has, whatever the subject."""


def no_text_matchers() -> TextMatchers:
    return TextMatchers(np.empty(0, np.int32), *(np.empty((0,) * axes, np.float32) for axes in (3, 1, 2)))
