"""A query's shortlist with the features of every family. Fitting, evaluation and requests all call `gather`."""

from collections.abc import Sequence

import numpy as np

from mckgc.model.evidence.arrays import EntityArrays, GraphEvidence, Probe
from mckgc.model.evidence.features import attributes, names, paths, rarity, roles, scores, similarity, texts
from mckgc.model.evidence.shortlist import choose_shortlist
from mckgc.model.graph.rows import Floats, Rows
from mckgc.model.system.compiled import kernel

FEATURES = scores.FEATURES | paths.FEATURES | roles.FEATURES | names.FEATURES | similarity.FEATURES | rarity.FEATURES
FEATURES |= attributes.FEATURES | texts.FEATURES
_RECORD = np.dtype([(name, np.float32, (len(it.each),) if it.each else ()) for name, it in FEATURES.items()])
_LOG_GAINS = {
    column: feature.log_gain
    for name, feature in FEATURES.items()
    for column in [f"{name}.{each}" for each in feature.each] or [name]
}
COLUMNS = tuple(_LOG_GAINS)
"""A bundle stores these names with the re-ranker's weights, so their order is free to change."""
OPTIONAL = np.array([name in rarity.FEATURES or similarity.is_optional(name) for name in COLUMNS])
"""Features that `audit` and the re-rankers of earlier bundles read, but that no new re-ranker is fitted on.

The cosines among them take a third of `gather` and add no accuracy. Rarity helps only where a graph was cut by degree.
"""
_WIDTH, _GAINS = len(COLUMNS), np.array(list(_LOG_GAINS.values()), np.float32)
_LOGARITHMS = np.flatnonzero(_GAINS)

Query = tuple[int, int, int, Rows, Rows, Rows, int, bool, Floats, Floats]
"""The fields of a `Probe` after the first."""


@kernel()
def gather(graphs: Sequence[GraphEvidence], owners: Sequence[EntityArrays], query: Query) -> tuple[Rows, Floats]:
    """The shortlist's rows, and its (shortlist, COLUMNS) features. The first two arguments are `boxed`."""
    graph, probe = graphs[0], Probe(owners[0], *query)
    shortlist = choose_shortlist(graph, probe)
    values = np.zeros(len(shortlist.rows) * _WIDTH, np.float32)
    out = values.view(_RECORD)
    scores.fill(out, graph, probe, shortlist)
    paths.fill(out, graph, probe, shortlist)
    roles.fill(out, graph, probe, shortlist)
    names.fill(out, graph, probe, shortlist)
    similarity.fill(out, graph, probe, shortlist)
    if probe.every_feature:
        rarity.fill(out, graph, probe, shortlist)
    attributes.fill(out, graph, probe, shortlist)
    texts.fill(out, graph, probe, shortlist)
    features = values.reshape(-1, _WIDTH)
    for place in range(len(features)):
        for column in _LOGARITHMS:
            # Most are zero, and stay so.
            if features[place, column] != 0:
                features[place, column] = np.log(np.float32(1) + features[place, column] * _GAINS[column])
    return shortlist.rows, features
