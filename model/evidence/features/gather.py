"""A query's shortlist with the features of every family. Fitting, evaluation and requests all call `gather`."""

import numpy as np
from numpy.typing import NDArray

from mckgc.model.evidence.arrays import GraphEvidence, Probe
from mckgc.model.evidence.features import attributes, names, paths, rarity, roles, scores, similarity
from mckgc.model.evidence.shortlist import choose_shortlist
from mckgc.model.graph.rows import Floats, Rows
from mckgc.model.system.compiled import kernel

FEATURES = scores.FEATURES | paths.FEATURES | roles.FEATURES | names.FEATURES | similarity.FEATURES | rarity.FEATURES
FEATURES |= attributes.FEATURES
_RECORD = np.dtype([(name, np.float32, (len(it.each),) if it.each else ()) for name, it in FEATURES.items()])
_LOG_GAINS = {
    column: feature.log_gain
    for name, feature in FEATURES.items()
    for column in [f"{name}.{each}" for each in feature.each] or [name]
}
COLUMNS = tuple(_LOG_GAINS)
"""A bundle stores these names with the re-ranker's weights, so their order is free to change."""
_WIDTH, _GAINS = len(COLUMNS), np.array(list(_LOG_GAINS.values()), np.float32)
_OPTIONAL = sum(len(each.each) or 1 for each in attributes.FEATURES.values())
_IS_PLAIN = (_GAINS == 0).astype(np.float32)


@kernel()
def gather(graph: GraphEvidence, probe: Probe) -> tuple[Rows, Floats]:
    """The shortlist's rows, and its (shortlist, COLUMNS) features before `transform`."""
    shortlist = choose_shortlist(graph, probe)
    values = np.zeros(len(shortlist.rows) * _WIDTH, np.float32)
    out = values.view(_RECORD)
    scores.fill(out, graph, probe, shortlist)
    paths.fill(out, graph, probe, shortlist)
    roles.fill(out, graph, probe, shortlist)
    names.fill(out, graph, probe, shortlist)
    similarity.fill(out, graph, probe, shortlist)
    rarity.fill(out, graph, probe, shortlist)
    attributes.fill(out, graph, probe, shortlist)
    return shortlist.rows, values.reshape(-1, _WIDTH)


def used_width(features: NDArray[np.floating]) -> int:
    """The last axis, less the features of attributes and types if the graph has none. Those come last.

    A fit that leaves them out is quicker, and draws the same random weights as if they did not exist.
    """
    return features.shape[-1] - (0 if features[..., -_OPTIONAL:].any() else _OPTIONAL)


def transform(features: Floats) -> Floats:
    """Takes the logarithms that the features declare."""
    logarithms = features * _GAINS
    logarithms += 1
    transformed: Floats = np.log(logarithms, out=logarithms)
    transformed += features * _IS_PLAIN
    return transformed
