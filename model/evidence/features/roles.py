"""Features from how the subject, the candidate and the relation are used in the graph."""

import numpy as np

from mckgc.model.evidence.arrays import STATISTICS, GraphEvidence, Probe
from mckgc.model.evidence.features.columns import COUNT, PLAIN, Feature, Records
from mckgc.model.evidence.shortlist import Shortlist
from mckgc.model.system.compiled import kernel

FEATURES = {
    "degree": COUNT,
    "no_facts": PLAIN,
    "times_an_answer": COUNT,
    "never_an_answer": PLAIN,
    "own_answers": COUNT,
    # Of the entities that share a relation with the candidate, the share that are answers.
    "best_role_fit": Feature(50),
    "mean_role_fit": Feature(50),
    "subject_degree": COUNT,
    "subject_no_facts": PLAIN,
    "known_answers": COUNT,
    "no_known_answer": PLAIN,
    "relation": Feature(each=STATISTICS),
}


@kernel()
def fill(out: Records, graph: GraphEvidence, probe: Probe, shortlist: Shortlist) -> None:
    """It reads each of a candidate's relations, so its cost follows the size of the schema."""
    (first_group, group_relation, first_target, _), degree = graph.entities.edges, graph.entities.degree
    relation, (statistics, cooccurrence) = probe.relation, graph.profile
    shares, subject_degree = cooccurrence[(relation ^ 1) % len(cooccurrence)], probe.own.degree[probe.own_row]
    for place in range(len(out)):
        own, row, groups, fit, best = out[place], shortlist.rows[place], 0, np.float32(0), np.float32(0)
        for group in range(first_group[row], first_group[row + 1]):
            other = group_relation[group]
            if other == relation ^ 1:
                own.times_an_answer = first_target[group + 1] - first_target[group]
            elif other >= len(statistics):
                # Links come after the facts.
                break
            else:
                if other == relation:
                    own.own_answers = first_target[group + 1] - first_target[group]
                share = shares[other if other < len(shares) else other % len(shares)]
                groups, fit, best = groups + 1, fit + share, max(best, share)
        own.best_role_fit = best
        own.degree, own.no_facts = degree[row], degree[row] == 0
        own.mean_role_fit, own.never_an_answer = fit / max(groups, 1), own.times_an_answer == 0
        own.subject_degree, own.subject_no_facts = subject_degree, subject_degree == 0
        own.known_answers, own.no_known_answer = len(probe.known), len(probe.known) == 0
        for column in range(statistics.shape[1]):
            own.relation[column] = statistics[relation, column]
