"""What the facts of two entities say of their being one: what they share, where they conflict, and what lies near."""

import numpy as np

from mckgc.model.evidence.arrays import STATISTICS, RelationProfile, UnitCodes
from mckgc.model.graph.adjacency import Adjacency, answer_range, answers, contains, neighbours, relations_between
from mckgc.model.graph.rows import Floats, Rows
from mckgc.model.index.quantization import code_dot
from mckgc.model.system.compiled import kernel

FEATURES = (
    *("fewer_facts", "more_facts", "linked"),
    *("shared_facts", "shared_weight", "shared_share", "agreements", "conflicts", "worst_conflict"),
    *("shared_roles", "worst_role_fit", "filled_gaps"),
    *("shared_neighbours", "three_steps", "four_steps"),
    *("best_neighbour_cosine", "mean_neighbour_cosine"),
)
# Hubs are sampled, so that no pair costs more than another.
SAMPLED_FACTS, SAMPLED_NEIGHBOURS, SAMPLED_FURTHER, SAMPLED_COSINES = 200, 32, 16, 6
_WIDTH, _SEVERAL, _FACTS = len(FEATURES), STATISTICS.index("several"), STATISTICS.index("facts")


@kernel()
def _sample(rows: Rows, most: int) -> Rows:
    return rows[:: max(1, (len(rows) + most - 1) // most)]


@kernel()
def _facts(out: Floats, edges: Adjacency, degree: Rows, profile: RelationProfile, small: int, large: int) -> None:
    """A second answer is a conflict, and the same answer an agreement, as far as the relation seldom has several."""
    for group in range(edges.first_group[small], edges.first_group[small + 1]):
        role, own = edges.relation[group], edges.targets[edges.first_target[group] : edges.first_target[group + 1]]
        theirs, shared = answers(edges, large, role), 0
        if len(theirs) == 0:
            continue
        sampled = _sample(own, SAMPLED_FACTS)
        for answer in sampled:
            if contains(theirs, answer):
                start, end = answer_range(edges, answer, role ^ 1)
                shared, out[4] = shared + 1, out[4] + np.log(len(degree) / (end - start))
        single = -np.log(profile.statistics[role, _SEVERAL] + np.exp(-profile.statistics[role, _FACTS] / 2))
        out[3], out[5], out[9] = out[3] + shared, out[5] + shared * len(own) / len(sampled), out[9] + 1
        if shared:
            out[6] += max(single, 0)
        else:
            out[7], out[8] = out[7] + max(single, 0), max(out[8], single)
    out[3], out[4], out[5] = np.log1p(out[3]), np.log1p(out[4]), out[5] / max(degree[small], 1)


@kernel()
def _roles(out: Floats, edges: Adjacency, together: Floats, first: int, second: int) -> None:
    """A role that one has and the other lacks fills a gap if it usually goes with the other's roles."""
    worst = 1.0
    for one, other in ((first, second), (second, first)):
        theirs = edges.relation[edges.first_group[other] : edges.first_group[other + 1]]
        own, fit = edges.relation[edges.first_group[one] : edges.first_group[one + 1]], 0.0
        for role in own:
            usual = 0.0
            for their_role in theirs:
                usual = max(usual, together[role % len(together), their_role % len(together)])
            fit, out[11] = fit + usual, out[11] + usual * (not contains(theirs, role))
        worst = min(worst, fit / len(own)) if len(own) and len(theirs) else worst
    out[10] = np.log(worst + 0.003)


@kernel()
def _spread(edges: Adjacency, degree: Rows, row: int, other: int, reached: Rows, chances: Floats) -> tuple[int, int]:
    """Where one random step from `row` may end, and then two, avoiding both entities. Returns where each list ends."""
    near, count = _sample(neighbours(edges, degree, row), SAMPLED_NEIGHBOURS), 0
    for middle in near:
        if middle != row and middle != other:
            reached[count], chances[count] = middle, 1 / len(near)
            count += 1
    first_steps = count
    for place in range(first_steps):
        further = _sample(neighbours(edges, degree, reached[place]), SAMPLED_FURTHER)
        for end in further:
            if end != row and end != other:
                reached[count], chances[count] = end, chances[place] / len(further)
                count += 1
    return first_steps, count


@kernel()
def compare_neighbourhoods(
    edges: Adjacency, degree: Rows, profile: RelationProfile, texts: UnitCodes, pairs: Rows
) -> Floats:
    """(pairs, FEATURES). `edges` has no links, and `texts` has a vector for each entity, or no columns."""
    features, marks = np.zeros((len(pairs), _WIDTH), np.float32), np.zeros((2, len(degree)), np.float32)
    most = SAMPLED_NEIGHBOURS * (1 + SAMPLED_FURTHER)
    reached, chances = np.empty((2, most), np.int32), np.empty((2, most), np.float32)
    for at in range(len(pairs)):
        out, small, large = features[at], pairs[at, 0], pairs[at, 1]
        if degree[small] > degree[large]:
            small, large = large, small
        out[0], out[1] = np.log1p(degree[small]), np.log1p(degree[large])
        out[2] = len(relations_between(edges, small, large)) > 0
        _facts(out, edges, degree, profile, small, large)
        _roles(out, edges, profile.cooccurrence, small, large)
        near, ends = _spread(edges, degree, small, large, reached[0], chances[0])
        their_near, their_ends = _spread(edges, degree, large, small, reached[1], chances[1])
        for place in range(ends):
            marks[int(place >= near), reached[0, place]] += chances[0, place]
        for place in range(their_ends):
            # Against two walks that meet by chance, which they do in proportion to the degree.
            end, steps = reached[1, place], int(place >= their_near)
            lift = chances[1, place] * len(edges.targets) / degree[end]
            out[12 + steps] += lift * marks[0, end]
            out[13 + steps] += lift * marks[1, end]
        for place in range(ends):
            marks[int(place >= near), reached[0, place]] = 0
        for column in range(12, 15):
            out[column] = np.log1p(out[column])
        compared = 0
        for one in _sample(reached[0, :near], SAMPLED_COSINES):
            for other in _sample(reached[1, :their_near], SAMPLED_COSINES):
                if one != other:
                    cosine = code_dot(texts.code, one, texts.code, other) * texts.scale[one] * texts.scale[other]
                    out[15], out[16], compared = max(out[15], cosine), out[16] + cosine, compared + 1
        out[16] /= max(compared, 1)
    return features
