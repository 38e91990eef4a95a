"""Features from the relation's text matcher. Without one, they stay zero and cost nothing."""

import numpy as np

from mckgc.model.evidence.arrays import GraphEvidence, Probe
from mckgc.model.evidence.features.columns import PLAIN, Records
from mckgc.model.evidence.features.similarity import SPACES
from mckgc.model.evidence.shortlist import Shortlist
from mckgc.model.graph.adjacency import lower_bound
from mckgc.model.system.compiled import REORDER, kernel

FEATURES = {"text_match": PLAIN, "text_prior": PLAIN, "text_match_below_best": PLAIN}
# Beyond this, how far a candidate is behind says nothing more.
FURTHEST_BELOW = 30
_TEXT = SPACES.index("text")


@kernel(fastmath=REORDER)
def fill(out: Records, graph: GraphEvidence, probe: Probe, shortlist: Shortlist) -> None:
    relations, factors, likeness, priors = graph.text_matchers
    own = lower_bound(relations, 0, len(relations), probe.relation)
    if own == len(relations) or relations[own] != probe.relation:
        return
    (code, scale), (subject_code, subject_scale) = graph.entities.spaces[_TEXT], probe.own.spaces[_TEXT]
    subject = subject_code[probe.own_row].astype(np.float32) * subject_scale[probe.own_row]
    wanted, highest = likeness[own] * subject, np.float32(-np.inf)
    for factor in range(factors.shape[1]):
        weight = np.float32(0)
        for column in range(len(subject)):
            weight += factors[own, factor, column] * subject[column]
        for column in range(len(subject)):
            wanted[column] += weight * factors[own ^ 1, factor, column]
    for place, row in enumerate(shortlist.rows):
        match = prior = np.float32(0)
        for column in range(len(subject)):
            match += np.float32(code[row, column]) * wanted[column]
            prior += np.float32(code[row, column]) * priors[own, column]
        out[place].text_match, out[place].text_prior = match * scale[row], prior * scale[row]
        if row != probe.row:
            highest = max(highest, (match + prior) * scale[row])
    for place in range(len(out)):
        below = out[place].text_match + out[place].text_prior - highest
        out[place].text_match_below_best = min(max(below, -FURTHEST_BELOW), 0)
