"""Features from the embedding's scores."""

import numpy as np

from mckgc.model.evidence.arrays import GraphEvidence, Probe
from mckgc.model.evidence.features.columns import COUNT, PLAIN, Records
from mckgc.model.evidence.shortlist import Shortlist
from mckgc.model.index.quantization import inner_products
from mckgc.model.system.compiled import kernel

FEATURES = {
    "score": PLAIN,
    "score_below_best": PLAIN,
    "score_above_last": PLAIN,
    "embedding_rank": COUNT,
    "is_subject": PLAIN,
    "reverse_score": PLAIN,
    "reverse_below_best": PLAIN,
    "softmax_mass": COUNT,
}


@kernel()
def fill(out: Records, graph: GraphEvidence, probe: Probe, shortlist: Shortlist) -> None:
    rows, top = shortlist.rows, len(probe.top)
    scores = inner_products(graph.embeddings, rows, probe.vector)
    reverse = inner_products(graph.embeddings, rows, probe.reverse)
    mass, best_reverse = 0.0, reverse[0]
    for place in range(top):
        mass += np.exp(scores[place] - scores[0])
        best_reverse = max(best_reverse, reverse[place])
    for place in range(len(rows)):
        own, score = out[place], scores[place]
        own.score, own.score_below_best, own.score_above_last = score, score - scores[0], score - scores[top - 1]
        own.embedding_rank, own.is_subject, own.softmax_mass = min(place, top), rows[place] == probe.row, mass
        own.reverse_score, own.reverse_below_best = reverse[place], reverse[place] - best_reverse
