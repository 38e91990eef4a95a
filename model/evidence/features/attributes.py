"""Features from numbers, dates and declared types. On a graph without them, they stay zero and cost nothing."""

import numpy as np

from mckgc.model.evidence.arrays import GraphEvidence, Probe
from mckgc.model.evidence.comparisons import Compared, distance
from mckgc.model.evidence.features.columns import COUNT, Feature, Records
from mckgc.model.evidence.shortlist import Shortlist
from mckgc.model.evidence.type_fit import ANY_TYPE, lifts_by_type
from mckgc.model.graph.adjacency import answer_range
from mckgc.model.graph.rows import Rows
from mckgc.model.system.compiled import kernel

FEATURES = {
    # The summed log-odds of comparing the subject with the candidate, the subject with the entities that have the
    # candidate as an answer, and the candidate with the subject's known answers.
    "attribute_odds": Feature(each=("pair", "peers", "answers")),
    "type_lift": COUNT,
    "type_lift_for_subject": COUNT,
}
_PAIR, _PEERS, _ANSWERS = range(3)


@kernel()
def _compare(out: Records, graph: GraphEvidence, probe: Probe, rows: Rows) -> None:
    first, compared, columns, edges, log_odds = graph.comparisons
    (values, quantiles, _), (own_values, own_quantiles, _) = graph.entities.properties, probe.own.properties
    adjacency, targets = graph.entities.edges, graph.entities.edges.targets
    relation, backward, at, known = probe.relation // 2, probe.relation % 2, probe.own_row, probe.known
    for place in range(len(rows) if first[relation] < first[relation + 1] else 0):
        row = rows[place]
        start, end = answer_range(adjacency, row, probe.relation ^ 1)
        for each in range(first[relation], first[relation + 1]):
            own, other = columns[each, backward], columns[each, 1 - backward]
            if compared[each] == Compared.DIFFERENCE:
                part, number = _PAIR, float(own_values[at, own] - values[row, other]) * (1 - 2 * backward)
            elif (compared[each] == Compared.TAILS) == backward:
                part, number = _PEERS, distance(own_quantiles[at, own], quantiles, own, targets, start, end, -1)
            else:
                part, number = _ANSWERS, distance(quantiles[row, other], quantiles, other, known, 0, len(known), -1)
            if not np.isnan(number):
                exceeded = 0
                for edge in range(edges.shape[1]):
                    exceeded += np.float32(number) > edges[each, edge]
                out[place].attribute_odds[part] += log_odds[each, exceeded]


@kernel()
def fill(out: Records, graph: GraphEvidence, probe: Probe, shortlist: Shortlist) -> None:
    if len(graph.comparisons.first):
        _compare(out, graph, probe, shortlist.rows)
    if len(graph.type_lifts.keys):
        types = graph.entities.properties.type
        for_any = lifts_by_type(graph.type_lifts, probe.relation, ANY_TYPE)
        for_subject = lifts_by_type(graph.type_lifts, probe.relation, probe.own.properties.type[probe.own_row])
        for place, row in enumerate(shortlist.rows):
            out[place].type_lift, out[place].type_lift_for_subject = for_any[types[row]], for_subject[types[row]]
