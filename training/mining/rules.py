"""Mining path rules, and how relations are used, from the facts a model learns."""

import numpy as np
from numpy.typing import NDArray

from mckgc.model.evidence.arrays import RelationProfile
from mckgc.model.evidence.links import Link
from mckgc.model.evidence.rules import Kind, Rules, walk
from mckgc.model.graph.adjacency import Adjacency, answers, contains
from mckgc.model.graph.rows import Floats, Rows, both_directions
from mckgc.model.graph.sorting import grouped_by
from mckgc.model.system.compiled import kernel

Body = tuple[int, ...]

FACTS_SAMPLED = 1500
WALKS_PER_RELATION = 60_000
MOST_WALKS_PER_FACT = 200
EDGES_MARKED = 1000
SUBJECTS_SAMPLED = 400
BODIES_TRIED = 250
RULES_KEPT = 100
MIN_CONFIDENCE = 0.002
# Walks that found nothing, added to every rule, so that two lucky ones are not a certainty.
SMOOTHING = 3.0
MOST_PROFILED = 2048


@kernel()
def _sample_bodies(edges: Adjacency, facts: Rows, randoms: Floats, marks: Rows) -> tuple[Rows, Floats]:
    """Bodies that link the two ends of `facts`: two random steps from the subject, and a last one if any fits.

    Each is a row of the fact's number and three relations (-1 for none), with an estimate of the chance that
    a walk along it finds the answer. `marks` is scratch, all -1.
    """
    first_group, relation, first_target, targets = edges
    walks = len(randoms)
    most = 3 * walks * len(facts)
    bodies, chances = np.empty((most, 4), np.int32), np.empty(most, np.float32)
    count = 0
    for fact in range(len(facts)):
        subject, answer = facts[fact, 0], facts[fact, 2]
        groups = first_group[answer + 1] - first_group[answer]
        limit = max(1, EDGES_MARKED // groups)
        # An entity linked to the answer in several ways keeps one of them, which varies with the fact.
        for offset in range(groups):
            group = first_group[answer] + (offset + fact) % groups
            for position in range(first_target[group], min(first_target[group + 1], first_target[group] + limit)):
                if marks[targets[position]] < 0 or relation[group] != facts[fact, 1] ^ 1:
                    marks[targets[position]] = relation[group] ^ 1
        for number in range(walks):
            here, first, second, choices = subject, -1, -1, 1.0
            for step in range(3):
                if marks[here] >= 0 and (step > 0 or number == 0):
                    last = marks[here]
                    bodies[count, 0], bodies[count, 1], bodies[count, 2], bodies[count, 3] = (fact, first, second, last)
                    chances[count] = (choices / walks if step else 1.0) / len(answers(edges, here, last))
                    count += 1
                options = first_group[here + 1] - first_group[here]
                if step == 2:
                    break
                draw = (randoms[number, step] + 0.618034 * fact) % 1.0 * options
                group = first_group[here] + int(draw)
                size = first_target[group + 1] - first_target[group]
                onward = targets[first_target[group] + int(randoms[number, 2 + step] * size) % size]
                if onward in (here, subject, answer):
                    break
                first, second = (relation[group], -1) if step == 0 else (first, relation[group])
                here, choices = onward, choices * options
        for group in range(first_group[answer], first_group[answer + 1]):
            for position in range(first_target[group], min(first_target[group + 1], first_target[group] + limit)):
                marks[targets[position]] = -1
    return bodies[:count], chances[:count]


@kernel()
def _measure(
    rules: Rules, edges: Adjacency, subjects: NDArray[np.int64], relation: int, walked: Floats, found: Floats
) -> None:
    """Adds, for each rule, the walks made from `subjects` and those among them that end at an answer."""
    for number in range(len(subjects)):
        subject = int(subjects[number])
        known = answers(edges, subject, relation)
        node, entity, _, chance = walk(rules, edges, edges, subject, subject, relation)
        for path in range(1, len(node)):
            walked[node[path]] += chance[path]
            if contains(known, entity[path]):
                found[node[path]] += chance[path]


def _kind(body: Body, relations: int) -> Kind:
    links = [step // 2 - relations for step in body if step >= 2 * relations]
    if not links:
        return Kind(len(body) - 1)
    if max(links) >= Link.SIMILAR_TEXT:
        return Kind.SIMILARITY
    return Kind.WORDS if len(body) == 1 else Kind.WORDS_AND_FACTS


def build_rules(confidences: dict[Body, float], relations: int) -> tuple[Rules, list[Body]]:
    """From rules written as (directed relation, *body). Also returns what each node stands for."""
    prefixes = {rule[:length] for rule in confidences for length in range(2, len(rule) + 1)}
    nodes = [(root,) for root in range(2 * relations)] + sorted(prefixes, key=lambda rule: (len(rule), rule))
    number = {rule: node for node, rule in enumerate(nodes)}
    parents = [number.get(rule[:-1], -1) for rule in nodes]
    rules = Rules(
        np.searchsorted(parents, np.arange(len(nodes) + 1)).astype(np.int32),
        np.array([rule[-1] for rule in nodes], np.int32),
        np.array([confidences.get(rule, 0) for rule in nodes], np.float32),
        np.array([_kind(rule[1:] or (0,), relations) for rule in nodes], np.int32),
    )
    return rules, nodes


def _promising_bodies(
    edges: Adjacency, facts: Rows, relations: int, marks: Rows, rng: np.random.Generator
) -> list[Body]:
    facts = facts[rng.permutation(len(facts))[:FACTS_SAMPLED]]
    walks = min(MOST_WALKS_PER_FACT, WALKS_PER_RELATION // len(facts))
    found, chances = _sample_bodies(edges, facts, rng.random((walks, 4), np.float32), marks)
    # Two links in a row say little, and are the costliest to follow.
    usable = (found[:, 1:] >= 2 * relations).sum(1) <= 1
    found, chances = found[usable].astype(np.int64), chances[usable]
    shape = (2 * (relations + len(Link)) + 1,) * 3
    codes, body_of = np.unique(np.ravel_multi_index(tuple(found[:, 1:].T + 1), shape), return_inverse=True)
    support = np.bincount(np.unique(body_of * len(facts) + found[:, 0]) // len(facts), minlength=len(codes))
    promise = np.bincount(body_of, chances, len(codes)) * (support - 1) / np.maximum(support, 1)
    chosen = np.argsort(-promise, kind="stable")[: min(BODIES_TRIED, np.count_nonzero(promise))]
    steps = np.stack(np.unravel_index(codes[chosen], shape), 1) - 1
    return [tuple(step for step in body if step >= 0) for body in steps.tolist()]


def mine_rules(edges: Adjacency, triples: Rows, relations: int, seed: int) -> Rules:
    """`edges` has `triples` and the links. The work for a relation is capped, whatever its size and degrees."""
    rng = np.random.default_rng(seed)
    queries = both_directions(triples)
    facts = grouped_by(queries, 1)
    marks = np.full(len(edges.first_group) - 1, -1, np.int32)
    tried = {
        (relation, *body): 1.0
        for relation, own in facts.items()
        for body in _promising_bodies(edges, queries[own], relations, marks, rng)
        if body != (relation,)
    }
    rules, nodes = build_rules(tried, relations)
    walked, found = np.zeros((2, len(nodes)), np.float32)
    for relation, own in facts.items():
        _measure(
            rules,
            edges,
            rng.permutation(np.unique(queries[own, 0]).astype(np.int64))[:SUBJECTS_SAMPLED],
            relation,
            walked,
            found,
        )
    confidence = found / (walked + SMOOTHING) * rules.confidence
    kept: dict[Body, float] = {}
    room = [RULES_KEPT] * (2 * relations)
    for node in np.argsort(-found * np.sqrt(confidence), kind="stable"):
        rule = nodes[node]
        if confidence[node] >= MIN_CONFIDENCE and room[rule[0]]:
            kept[rule] = confidence[node]
            room[rule[0]] -= 1
    return build_rules(kept, relations)[0]


@kernel()
def _count_cooccurrence(edges: Adjacency, together: Floats) -> None:
    first_group, relation, _, _ = edges
    for entity in range(len(first_group) - 1):
        for group in range(first_group[entity], first_group[entity + 1]):
            for other in range(first_group[entity], first_group[entity + 1]):
                together[relation[group] % len(together), relation[other] % len(together)] += 1


def profile_relations(edges: Adjacency, triples: Rows, relations: int) -> RelationProfile:
    """`edges` has `triples` alone."""
    size = 2 * relations

    def count(weights: NDArray[np.integer | np.bool_] | None = None) -> NDArray[np.float64]:
        return np.bincount(edges.relation, weights, size).astype(np.float64)

    group_sizes = np.diff(edges.first_target)
    facts, subjects = count(group_sizes), np.maximum(count(), 1)
    fan_out, several = np.log(np.maximum(facts / subjects, 1)), count(group_sizes > 1) / subjects
    loops = np.bincount(triples[triples[:, 0] == triples[:, 2], 1], minlength=relations).repeat(2)
    inverse = np.arange(size) ^ 1
    columns = (np.log1p(facts), fan_out, several, fan_out[inverse], several[inverse], loops / np.maximum(facts, 1))
    together = np.zeros((min(size, MOST_PROFILED),) * 2, np.float32)
    _count_cooccurrence(edges, together)
    return RelationProfile(np.stack(columns, 1).astype(np.float32), together / (together.diagonal() + np.float32(1)))
