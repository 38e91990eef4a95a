"""A query's shortlist, and a row of features for each entity on it.

This is the only implementation: fitting, evaluation and requests all call `gather`. Every loop over edges
is capped, so a hub costs no more than an ordinary entity.
"""

import numpy as np
from numba import njit

from mckgc.model.evidence.gaps import GAP_FEATURES
from mckgc.model.evidence.rules import Kind, Paths, Rules, walk
from mckgc.model.evidence.tables import Directions, Profile, Tables
from mckgc.model.evidence.words import WordSets, overlap
from mckgc.model.facts import Edges, answers, contains
from mckgc.model.rows import Floats, Rows
from mckgc.model.vectors import REORDER, best, code_dot, inner_products

BY_EMBEDDING = 50
BY_RULES = 40

# The first column of each block of features.
EMBEDDING = 0
RULES = EMBEDDING + 7
WALKS = RULES + 3 * len(Kind) + 2
ROLE = WALKS + 3
WORDS = ROLE + 7
SIMILARITY = WORDS + 7
SPACES, PER_SPACE = 4, 6
KINSHIP = SIMILARITY + SPACES * PER_SPACE
QUERY = KINSHIP + 2
RELATION = QUERY + 6
RELATION_FEATURES = 6
GAPS = RELATION + RELATION_FEATURES
FEATURES = GAPS + GAP_FEATURES

SAMPLED_EDGES = 40
SAMPLED_ANSWERS = 8
SAMPLED_PEERS = 4
KINSHIP_GAIN = 20
SLOT_BITS = 14


@njit(cache=True, nogil=True, inline="always")
def _slot(keys: Rows, entity: int) -> int:
    """Open addressing; a key is the entity's row plus one. A table keeps the cost apart from the graph's size."""
    slot = ((entity * 2654435761) >> 7) & ((1 << SLOT_BITS) - 1)
    while keys[slot] != 0 and keys[slot] != entity + 1:
        slot = (slot + 1) & ((1 << SLOT_BITS) - 1)
    return slot


@njit(cache=True, nogil=True)
def _shortlist(paths: Paths, rules: Rules, top: Rows, hidden: Rows) -> tuple[Rows, Rows]:
    """The embedding's best and the rules' best, and for each path the place of its end on that list, or -1."""
    keys, index_at = np.zeros(1 << SLOT_BITS, np.int32), np.empty(1 << SLOT_BITS, np.int32)
    size = len(top) + len(paths.node)
    reached, index_of = np.empty(size, np.int32), np.empty(size, np.int32)
    strongest, total = np.zeros(size, np.float32), np.zeros(size, np.float32)
    confidence, node, chance, ends = rules.confidence, paths.node, paths.chance, paths.entity
    count = 0
    for item in range(size):
        path = item - len(top)
        entity = top[item] if path < 0 else ends[path]
        index_of[item] = -1
        if path >= 0 and confidence[node[path]] == 0:
            continue
        slot = _slot(keys, entity)
        if keys[slot] == 0:
            keys[slot], index_at[slot], reached[count] = entity + 1, count, entity
            count += 1
        index = index_of[item] = index_at[slot]
        if path >= 0:
            strongest[index] = max(strongest[index], confidence[node[path]])
            total[index] += confidence[node[path]] * chance[path]
    for index in range(count):
        eligible = index >= len(top) and not contains(hidden, reached[index])
        total[index] = total[index] + 0.1 * strongest[index] if eligible else -np.inf
    chosen = best(total[:count], BY_RULES)
    rows, place = np.empty(len(top) + len(chosen), np.int32), np.full(size + 1, -1, np.int32)
    for position in range(len(rows)):
        index = position if position < len(top) else chosen[position - len(top)]
        rows[position], place[index] = reached[index], position
    for item in range(size):
        index_of[item] = place[index_of[item]]
    return rows, index_of[len(top) :]


@njit(cache=True, nogil=True)
def _rule_features(out: Floats, paths: Paths, rules: Rules, places: Rows) -> None:
    """For each kind of rule: the best confidence, their sum, and their sum weighted by each path's chance."""
    for path in range(len(places)):
        place, node = places[path], paths.node[path]
        if place >= 0:
            confidence, column = rules.confidence[node], RULES + 3 * rules.kind[node]
            out[place, column] = max(out[place, column], confidence)
            out[place, column + 1] += confidence
            out[place, column + 2] += confidence * paths.chance[path]
            out[place, WALKS - 2] += confidence * paths.chance[path]
    highest = np.float32(1e-6)
    for place in range(len(out)):
        highest = max(highest, out[place, WALKS - 2])
    for place in range(len(out)):
        out[place, WALKS - 1] = out[place, WALKS - 2] / highest


@njit(cache=True, nogil=True, inline="always")
def _sample(edges: Edges, degree: Rows, entity: int, limit: int) -> tuple[int, int, int]:
    """The range of at most `limit` evenly spread positions of an entity's facts among `edges.targets`."""
    start, size = edges.first_target[edges.first_group[entity]], degree[entity]
    return start, start + size, (size + limit - 1) // limit if size > limit else 1


@njit(cache=True, nogil=True)
def _walk_features(out: Floats, rows: Rows, graph: Tables, own: Tables, own_row: int) -> None:
    """The chance that a random walk of one, two and three steps, over any facts, reaches each candidate."""
    keys = np.zeros(1 << SLOT_BITS, np.int32)
    reach = np.empty((1 << SLOT_BITS, 2), np.float32)
    edges, degree, targets = graph.edges, graph.degree, graph.edges.targets

    def add(entity: int, steps: int, chance: float) -> None:
        slot = _slot(keys, entity)
        if keys[slot] == 0:
            keys[slot], reach[slot, 0], reach[slot, 1] = entity + 1, 0, 0
        reach[slot, steps - 1] += chance

    start, end, stride = _sample(own.edges, own.degree, own_row, SAMPLED_EDGES)
    for position in range(start, end, stride):
        middle, chance = own.edges.targets[position], stride / (end - start)
        add(middle, 1, chance)
        first, last, step = _sample(edges, degree, middle, SAMPLED_EDGES)
        onward = chance * step / max(last - first, 1)
        for second in range(first, last, step):
            add(targets[second], 2, onward)
    for place in range(len(rows)):
        slot = _slot(keys, rows[place])
        if keys[slot]:
            out[place, WALKS], out[place, WALKS + 1] = reach[slot, 0], reach[slot, 1]
        first, last, step = _sample(edges, degree, rows[place], SAMPLED_EDGES // 2)
        for position in range(first, last, step):
            slot = _slot(keys, targets[position])
            if keys[slot]:
                out[place, WALKS + 2] += step * reach[slot, 1] / max(degree[targets[position]], 1)


@njit(cache=True, nogil=True)
def _role_features(out: Floats, rows: Rows, graph: Tables, profile: Profile, relation: int, peers: Rows) -> None:
    """How well each candidate's own facts fit the role of an answer.

    `peers` gets the range, in the edges' targets, of the entities that already have the candidate as one.
    """
    first_group, group_relation, first_target, _ = graph.edges
    company = profile.company[(relation ^ 1) % len(profile.company)]
    for place in range(len(rows)):
        row, groups, fit = rows[place], 0, 0.0
        for group in range(first_group[row], first_group[row + 1]):
            other, size = group_relation[group], first_target[group + 1] - first_target[group]
            if other == relation ^ 1:
                out[place, ROLE + 1] = size
                peers[place, 0], peers[place, 1] = first_target[group], first_target[group + 1]
            elif other < len(profile.statistics):
                share = company[other if other < len(company) else other % len(company)]
                out[place, ROLE + 2] += size * (other == relation)
                out[place, ROLE + 3] = max(out[place, ROLE + 3], share)
                groups, fit = groups + 1, fit + share
        out[place, ROLE], out[place, ROLE + 4] = graph.degree[row], fit / max(groups, 1)
        out[place, ROLE + 5], out[place, ROLE + 6] = graph.degree[row] == 0, out[place, ROLE + 1] == 0


@njit(cache=True, nogil=True)
def _word_features(out: Floats, rows: Rows, words: WordSets, own: WordSets, own_row: int, weight: Floats) -> None:
    """How much of each one's name is in the other's text and name, and what the two texts share."""
    name_start, name_end = own.first_name[own_row], own.first_name[own_row + 1]
    text_start, text_end = own.first_text[own_row], own.first_text[own_row + 1]
    own_weight = max(own.name_weight[own_row], 1e-3)
    name, text, own_name, own_text = words.name, words.text, own.name, own.text
    for place in range(len(rows) if text_start < text_end else 0):
        row = rows[place]
        start, end, full = words.first_name[row], words.first_name[row + 1], max(words.name_weight[row], 1e-3)
        first, last = words.first_text[row], words.first_text[row + 1]
        named = overlap(name, start, end, own_text, text_start, text_end, weight)[0]
        naming = overlap(text, first, last, own_name, name_start, name_end, weight)[0]
        alike = overlap(name, start, end, own_name, name_start, name_end, weight)[0]
        out[place, WORDS], out[place, WORDS + 1] = named / full, named
        out[place, WORDS + 2], out[place, WORDS + 3] = naming / own_weight, naming
        out[place, WORDS + 4] = alike / np.sqrt(full * own_weight)
        out[place, WORDS + 5] = overlap(text, first, last, own_text, text_start, text_end, weight)[0]
        out[place, WORDS + 6] = last - first


@njit(cache=True, nogil=True, fastmath=REORDER)
def _similarity_features(
    out: Floats, column: int, rows: Rows, space: Directions, own: Directions, own_row: int, known: Rows,
    neighbours: Rows, peers: Rows, targets: Rows,
) -> None:  # fmt: skip
    """Cosines: candidate to subject, to its known answers and to its neighbours; subject to the candidate's peers."""
    code, scale, own_code, own_scale = space.code, space.scale, own.code, own.scale[own_row]
    for place in range(len(rows) if code.shape[1] else 0):
        row = rows[place]
        out[place, column] = code_dot(code, row, own_code, own_row) * scale[row] * own_scale
        nearest, total = np.float32(0), np.float32(0)
        for other in known:
            cosine = code_dot(code, row, code, other) * scale[row] * scale[other]
            nearest, total = max(nearest, cosine), total + cosine
        out[place, column + 1], out[place, column + 2] = nearest, total / max(len(known), 1)
        nearest = np.float32(0)
        for other in neighbours:
            if other != row:
                nearest = max(nearest, code_dot(code, row, code, other) * scale[row] * scale[other])
        out[place, column + 3] = nearest
        nearest, total, count = np.float32(0), np.float32(0), 0
        start, end = peers[place, 0], peers[place, 1]
        for position in range(start, end, max(1, (end - start + SAMPLED_PEERS - 1) // SAMPLED_PEERS)):
            cosine = code_dot(code, targets[position], own_code, own_row) * scale[targets[position]] * own_scale
            nearest, total, count = max(nearest, cosine), total + cosine, count + 1
        out[place, column + 4], out[place, column + 5] = nearest, total / max(count, 1)


@njit(cache=True, nogil=True)
def _kinship_features(
    out: Floats, rows: Rows, kinship: Directions, row: int, known: Rows, peers: Rows, targets: Rows
) -> None:
    """The subject's kinship with those that have the candidate as an answer, and the candidate's with its answers."""
    code, scale = kinship

    def summed(entity: int, others: Rows) -> float:
        total = 0
        for other in others:
            total += code[entity, other]
        return float(np.arcsinh(KINSHIP_GAIN * scale[entity] * total))

    for place in range(len(rows) if code.shape[1] else 0):
        if row >= 0:
            out[place, KINSHIP] = summed(row, targets[peers[place, 0] : peers[place, 1]])
        out[place, KINSHIP + 1] = summed(rows[place], known)


@njit(cache=True, nogil=True)
def _spread(rows: Rows, limit: int) -> Rows:
    chosen = np.empty(min(limit, len(rows)), np.int32)
    for position in range(len(chosen)):
        chosen[position] = rows[position * len(rows) // len(chosen)]
    return chosen


@njit(cache=True, nogil=True)
def gather(
    graph: Tables, rules: Rules, profile: Profile, kinship: Directions, gaps: Floats, weight: Floats,
    embeddings: Floats, own: Tables, own_row: int, row: int, relation: int, hidden: Rows, top: Rows, vector: Floats,
    reverse: Floats,
) -> tuple[Rows, Floats]:  # fmt: skip
    """The shortlist of a query, without the sorted rows `hidden`, and its (shortlist, FEATURES) features.

    `top` has the best other rows by embedding, of which there must be one. `vector` is the query vector,
    and `reverse` scores the subject as each candidate's answer.
    """
    known = answers(own.edges, own_row, relation)
    paths = walk(rules, graph.edges, own.edges, own_row, row, relation)
    rows, places = _shortlist(paths, rules, top, hidden)
    out = np.zeros((len(rows), FEATURES), np.float32)
    peers = np.zeros((len(rows), 2), np.int32)
    _rule_features(out, paths, rules, places)
    _walk_features(out, rows, graph, own, own_row)
    _role_features(out, rows, graph, profile, relation, peers)
    _kinship_features(out, rows, kinship, row, known, peers, graph.edges.targets)
    _word_features(out, rows, graph.words, own.words, own_row, weight)
    start = own.edges.first_target[own.edges.first_group[own_row]]
    neighbours = _spread(own.edges.targets[start : start + own.degree[own_row]], SAMPLED_PEERS)
    sampled = _spread(known, SAMPLED_ANSWERS)
    for space in range(SPACES):
        _similarity_features(
            out, SIMILARITY + PER_SPACE * space, rows, graph.spaces[space], own.spaces[space], own_row,
            sampled, neighbours, peers, graph.edges.targets,
        )  # fmt: skip

    scores, reverse_scores = (
        inner_products(embeddings, rows, vector),
        inner_products(embeddings, rows, reverse),
    )
    mass, best_reverse = 0.0, reverse_scores[0]
    for place in range(len(top)):
        mass, best_reverse = (
            mass + np.exp(scores[place] - scores[0]),
            max(best_reverse, reverse_scores[place]),
        )
    for place in range(len(rows)):
        gap = scores[place] - scores[0]
        out[place, EMBEDDING], out[place, EMBEDDING + 1] = scores[place], gap
        out[place, EMBEDDING + 2] = scores[place] - scores[len(top) - 1]
        out[place, EMBEDDING + 3], out[place, EMBEDDING + 4] = min(place, len(top)), rows[place] == row
        out[place, EMBEDDING + 5] = reverse_scores[place]
        out[place, EMBEDDING + 6] = reverse_scores[place] - best_reverse
        out[place, QUERY], out[place, QUERY + 1] = len(known), own.degree[own_row]
        out[place, QUERY + 2] = own.words.first_text[own_row + 1] - own.words.first_text[own_row]
        out[place, QUERY + 3], out[place, QUERY + 4] = mass, len(known) == 0
        out[place, QUERY + 5] = own.degree[own_row] == 0
        for column in range(RELATION_FEATURES):
            out[place, RELATION + column] = profile.statistics[relation, column]
        for column in range(GAP_FEATURES):
            out[place, GAPS + column] = gaps[graph.degree[rows[place]], column]
    return rows, out
