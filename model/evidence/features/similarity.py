"""Features from how much a candidate resembles the subject and the entities around it.

A candidate's peers are the entities that already have it as an answer.
"""

import numpy as np

from mckgc.model.encoders.modality import PRETRAINED
from mckgc.model.evidence.arrays import GraphEvidence, Probe
from mckgc.model.evidence.features.columns import PLAIN, Feature, Records
from mckgc.model.evidence.shortlist import Shortlist
from mckgc.model.graph.adjacency import answer_range, neighbours
from mckgc.model.graph.rows import Rows
from mckgc.model.index.quantization import code_dot
from mckgc.model.system.compiled import REORDER, kernel

SPACES = ("embedding", *PRETRAINED, "propagated")
FEATURES = {
    "cosine_to_subject": Feature(each=SPACES),
    "best_cosine_to_answers": Feature(each=SPACES),
    "mean_cosine_to_answers": Feature(each=SPACES),
    "best_cosine_to_neighbours": Feature(each=SPACES),
    "best_subject_cosine_to_peers": Feature(each=SPACES),
    "mean_subject_cosine_to_peers": Feature(each=SPACES),
    "ridge_from_peers": PLAIN,
    "ridge_from_answers": PLAIN,
}

SAMPLED_ANSWERS = 8
SAMPLED_PEERS = 4
RIDGE_GAIN = 20


def is_optional(column: str) -> bool:
    return column.endswith(".embedding") or column.startswith("best_cosine_to_neighbours")


@kernel()
def _evenly(rows: Rows, limit: int) -> Rows:
    chosen = np.empty(min(limit, len(rows)), np.int32)
    for position in range(len(chosen)):
        chosen[position] = rows[position * len(rows) // len(chosen)]
    return chosen


@kernel(fastmath=REORDER)
def fill(out: Records, graph: GraphEvidence, probe: Probe, shortlist: Shortlist) -> None:
    """The ridge sums read every peer and known answer. Only small graphs have them."""
    known, at, edges, targets = probe.known, probe.own_row, graph.entities.edges, graph.entities.edges.targets
    rows, peers = shortlist.rows, np.empty((len(out), 2), np.int32)
    ridge, ridge_scale = graph.kernel_ridge

    def regressed(entity: int, others: Rows) -> float:
        # The table leaves out the latest entities of a graph that updates have grown far.
        if entity >= len(ridge):
            return 0.0
        total = 0
        for other in others:
            total += ridge[entity, other] if other < len(ridge) else 0
        return float(np.arcsinh(RIDGE_GAIN * ridge_scale[entity] * total))

    for place in range(len(rows)):
        start, end = peers[place, 0], peers[place, 1] = answer_range(edges, rows[place], probe.relation ^ 1)
        if ridge.shape[1]:
            out[place].ridge_from_peers = regressed(probe.row, targets[start:end]) if probe.row >= 0 else 0
            out[place].ridge_from_answers = regressed(rows[place], known)

    near = _evenly(neighbours(probe.own.edges, probe.own.degree, at), SAMPLED_PEERS * probe.every_feature)
    answers = _evenly(known, SAMPLED_ANSWERS)
    for space in range(0 if probe.every_feature else 1, len(SPACES)):
        code, scale = graph.entities.spaces[space]
        subject_code, subject_scale = probe.own.spaces[space].code, probe.own.spaces[space].scale[at]
        for place in range(len(rows) if code.shape[1] else 0):
            own, row = out[place], rows[place]
            own.cosine_to_subject[space] = code_dot(code, row, subject_code, at) * scale[row] * subject_scale
            best, total = np.float32(0), np.float32(0)
            for other in answers:
                cosine = code_dot(code, row, code, other) * scale[row] * scale[other]
                best, total = max(best, cosine), total + cosine
            own.best_cosine_to_answers[space], own.mean_cosine_to_answers[space] = best, total / max(len(answers), 1)
            best = np.float32(0)
            for other in near:
                if other != row:
                    best = max(best, code_dot(code, row, code, other) * scale[row] * scale[other])
            own.best_cosine_to_neighbours[space] = best
            best, total, count = np.float32(0), np.float32(0), 0
            start, end = peers[place, 0], peers[place, 1]
            for position in range(start, end, max(1, (end - start + SAMPLED_PEERS - 1) // SAMPLED_PEERS)):
                cosine = code_dot(code, targets[position], subject_code, at) * scale[targets[position]] * subject_scale
                best, total, count = max(best, cosine), total + cosine, count + 1
            own.best_subject_cosine_to_peers[space] = best
            own.mean_subject_cosine_to_peers[space] = total / max(count, 1)
