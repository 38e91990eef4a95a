"""How much each relation favours a type of answer: in all, and for each type of subject."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mckgc.model.encoders.entity_types import MOST_TYPES
from mckgc.model.graph.rows import Floats, Rows, both_directions
from mckgc.model.system.compiled import kernel

_STRIDE = MOST_TYPES + 1
ANY_TYPE = 0


class TypeLifts(NamedTuple):
    """Only what the facts have is listed, so a large schema costs no more than its facts do."""

    keys: NDArray[np.int64]
    """Sorted. Each stands for a directed relation, the subject's type or `ANY_TYPE`, and the answer's type."""
    lift: Floats
    """The share of those facts that have an answer of that type, over the type's share of the entities."""


def no_type_lifts() -> TypeLifts:
    return TypeLifts(np.empty(0, np.int64), np.empty(0, np.float32))


def count_type_lifts(facts: Rows, types: Rows) -> TypeLifts:
    """`types` has each entity's number, and 0 for one without a type."""
    if not types.any():
        return no_type_lifts()
    subject, relation, answer = both_directions(facts).T
    any_subject = relation.astype(np.int64) * _STRIDE**2 + types[answer]
    by_subject = (any_subject + types[subject] * _STRIDE)[types[subject] != ANY_TYPE]
    keys, counts = np.unique(np.concatenate([any_subject, by_subject]), return_counts=True)
    group = np.unique(keys // _STRIDE, return_inverse=True)[1]
    share_of_entities = np.bincount(types) / len(types)
    lift = counts / np.bincount(group, counts)[group] / share_of_entities[keys % _STRIDE]
    return TypeLifts(keys, lift.astype(np.float32))


@kernel()
def lifts_by_type(lifts: TypeLifts, relation: int, subject_type: int) -> Floats:
    """For each type of answer."""
    first = (relation * _STRIDE + subject_type) * _STRIDE
    by_type = np.zeros(_STRIDE, np.float32)
    for position in range(np.searchsorted(lifts.keys, first), np.searchsorted(lifts.keys, first + _STRIDE)):
        by_type[lifts.keys[position] - first] = lifts.lift[position]
    return by_type
