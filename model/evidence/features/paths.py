"""Features from the paths that lead to a candidate: those that rules follow, and random walks."""

import numpy as np

from mckgc.model.evidence.arrays import GraphEvidence, Probe
from mckgc.model.evidence.features.columns import PLAIN, Feature, Records
from mckgc.model.evidence.rules import Kind
from mckgc.model.evidence.shortlist import Shortlist, empty_keys, slot_of
from mckgc.model.graph.adjacency import neighbours
from mckgc.model.graph.rows import Rows
from mckgc.model.system.compiled import kernel

KINDS = [kind.name.lower() for kind in Kind]
FEATURES = {
    "best_rule": Feature(200, KINDS),
    "summed_rules": Feature(200, KINDS),
    # Each rule's confidence, times the chance that a walk along it ends at the candidate.
    "rule_support": Feature(5_000, KINDS),
    "total_support": Feature(5_000),
    "share_of_best_support": PLAIN,
    "walk": Feature(2_000, ("one_step", "two_steps", "three_steps")),
}

SAMPLED_EDGES = 40


@kernel(inline="always")
def _stride(size: int, limit: int) -> int:
    return (size + limit - 1) // limit if size > limit else 1


@kernel()
def _random_walks(out: Records, graph: GraphEvidence, probe: Probe, rows: Rows) -> None:
    """The chance that a random walk over any facts reaches each candidate. A hub's edges are sampled evenly."""
    near = neighbours(probe.own.edges, probe.own.degree, probe.own_row)
    keys = empty_keys(min(len(near), SAMPLED_EDGES) * (1 + SAMPLED_EDGES))
    reach = np.empty((len(keys), 2), np.float32)
    (first_group, _, first_target, targets), degree = graph.entities.edges, graph.entities.degree

    def add(entity: int, steps: int, chance: float) -> None:
        slot = slot_of(keys, entity)
        if keys[slot] == 0:
            keys[slot], reach[slot, 0], reach[slot, 1] = entity + 1, 0, 0
        reach[slot, steps - 1] += chance

    stride = _stride(len(near), SAMPLED_EDGES)
    for middle in near[::stride]:
        add(middle, 1, stride / len(near))
        first, step = first_target[first_group[middle]], _stride(degree[middle], SAMPLED_EDGES)
        for position in range(first, first + degree[middle], step):
            add(targets[position], 2, stride / len(near) * step / degree[middle])
    for place in range(len(rows)):
        row, walk = rows[place], out[place].walk
        slot = slot_of(keys, row)
        if keys[slot]:
            walk[0], walk[1] = reach[slot, 0], reach[slot, 1]
        first, step = first_target[first_group[row]], _stride(degree[row], SAMPLED_EDGES // 2)
        for position in range(first, first + degree[row], step):
            slot = slot_of(keys, targets[position])
            if keys[slot]:
                walk[2] += step * reach[slot, 1] / max(degree[targets[position]], 1)


@kernel()
def fill(out: Records, graph: GraphEvidence, probe: Probe, shortlist: Shortlist) -> None:
    rules, (rows, paths, places), highest = graph.rules, shortlist, np.float32(1e-6)
    for path in range(len(places)):
        if places[path] >= 0:
            own, confidence, kind = out[places[path]], rules.confidence[paths.node[path]], rules.kind[paths.node[path]]
            own.best_rule[kind] = max(own.best_rule[kind], confidence)
            own.summed_rules[kind] += confidence
            own.rule_support[kind] += confidence * paths.chance[path]
            own.total_support += confidence * paths.chance[path]
            highest = max(highest, own.total_support)
    for place in range(len(rows)):
        out[place].share_of_best_support = out[place].total_support / highest
    _random_walks(out, graph, probe, rows)
