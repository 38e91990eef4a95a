"""What a graph's own counts say of a role: which entities can have it, and how many of its answers each one lacks.

A role is a directed relation, which an entity has if it is the subject of a fact under it. An entity's traits are its
declared types and its roles.

If each true fact is missing with odds o, an entity with c known answers lacks o (c + 1) n[c + 1] / n[c] on average,
where n[c] counts the entities like it that have c (Robbins' formula). The part after o is its *gap*. So one birthplace
leaves no gap where nobody has two, and no birthplace leaves a wide one where nearly everybody has one.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mckgc.model.graph.adjacency import Adjacency, answer_range, build_adjacency
from mckgc.model.graph.inverses import find_inverses
from mckgc.model.graph.rows import Doubles, Floats, Rows
from mckgc.model.system.compiled import kernel

# Past this many answers, too few entities share a count for their ratio to mean anything.
MANY = 12
# Only the commonest traits are counted, which bounds the tables on a huge schema.
MOST_TRAITS, MOST_CELLS = 2_048, 8_000_000
# It takes this many facts to say that a role excludes a kind of entity.
ENOUGH = 20
# A declared type outweighs a role, and of two alike, the one that fits wins.
NO_SAY, ROLE_EXCLUDES, ROLE_FITS, TYPE_EXCLUDES, TYPE_FITS = range(5)


class RoleCounts(NamedTuple):
    first_trait: Rows
    """(entities + 1,)"""
    traits: Rows
    trait_of_role: Rows
    """-1 for a role that is not counted."""
    gap_by_count: Floats
    """(roles, MANY). The first column is for an entity without traits."""
    gap_by_trait: Floats
    """(roles, traits), for the entities that have the trait and no answer."""
    coverage: Floats
    """(roles, traits): the share of the trait's entities that have the role."""
    verdict: NDArray[np.int8]
    """(roles, traits)"""
    twin_role: Rows
    """For each role, the one under which the twin of its facts is found; -1 if there is none."""
    twin_share: Floats
    """The share of that role's facts that have their twin."""


@kernel()
def _count_holders(
    edges: Adjacency, first_trait: Rows, traits: Rows, holders: Floats, single: Floats, facts: Floats
) -> None:
    """For each role and trait: the entities that have both, those of them with one answer, and their answers."""
    for entity in range(len(first_trait) - 1):
        for group in range(edges.first_group[entity], edges.first_group[entity + 1]):
            role, size = edges.relation[group], edges.first_target[group + 1] - edges.first_target[group]
            for trait in traits[first_trait[entity] : first_trait[entity + 1]]:
                holders[role, trait] += 1
                single[role, trait] += size == 1
                facts[role, trait] += size


def _gap_by_count(role: Rows, size: Rows, roles: int, entities: int) -> Floats:
    """Each ratio has one more entity, which has a further answer as often as the role's subjects have several."""
    counts = np.bincount(role * np.int64(MANY + 2) + np.minimum(size, MANY + 1), minlength=roles * (MANY + 2))
    with_count = counts.reshape(roles, -1)
    holders = with_count.sum(1, keepdims=True)
    several = (holders - with_count[:, 1:2]) / (holders + 1)
    gaps = np.arange(1, MANY + 1) * (with_count[:, 1:-1] + several) / (with_count[:, :-2] + 1)
    gaps[:, 0] = with_count[:, 1] / (entities - holders[:, 0] + 1)
    return np.asarray(gaps, np.float32)


def _verdicts(facts: Floats, members: Rows, is_type: NDArray[np.bool_], trait_of_role: Rows) -> NDArray[np.int8]:
    """Two roles are of one kind if a chain of entities links them, each with two of the chain's roles."""
    seen, counted = facts > 0, np.flatnonzero(trait_of_role >= 0)
    linked = np.zeros((len(is_type),) * 2, np.float32)
    linked[trait_of_role[counted]] = seen[counted] & ~is_type
    while not np.array_equal(linked, wider := (linked @ linked > 0).astype(np.float32)):
        linked = wider
    same_kind = (seen & ~is_type).astype(np.float32) @ linked > 0
    by_roles = np.where((facts * ~is_type).max(1, keepdims=True) >= ENOUGH, ROLE_EXCLUDES * (members >= ENOUGH), NO_SAY)
    # By Good and Turing, a new type is about as likely as the types that were seen once.
    typed = facts * is_type
    settled = typed.max(1, keepdims=True) >= ENOUGH * (1 + (typed == 1).sum(1, keepdims=True))
    by_types = np.where(seen, TYPE_FITS, TYPE_EXCLUDES * settled)
    return np.where(is_type, by_types, np.where(same_kind, ROLE_FITS, by_roles)).astype(np.int8)


def count_roles(triples: Rows, types: pl.Series, relations: int) -> RoleCounts:
    """`types` has a list for each entity."""
    entities, roles = len(types), 2 * relations
    edges = build_adjacency(triples, entities)
    declared = types.to_frame("type").with_row_index().explode("type", empty_as_null=False).drop_nulls().unique()
    owner = np.concatenate([np.repeat(np.arange(entities), np.diff(edges.first_group)), declared["index"].to_numpy()])
    trait = np.concatenate([edges.relation, roles - 1 + declared["type"].rank("dense").to_numpy().astype(np.int32)])
    members = np.bincount(trait, minlength=roles).astype(np.int32)
    kept = np.argsort(-members, kind="stable")[: min(MOST_TRAITS, MOST_CELLS // roles)]
    number = np.full(len(members), -1, np.int32)
    number[kept] = np.arange(len(kept))
    owner, trait, members = owner[number[trait] >= 0], number[trait][number[trait] >= 0], members[kept]
    order = np.lexsort((trait, owner))
    first_trait, traits = owner[order].searchsorted(np.arange(entities + 1)).astype(np.int32), trait[order]
    holders, single, facts = np.zeros((3, roles, len(kept)), np.float32)
    _count_holders(edges, first_trait, traits, holders, single, facts)

    twin_role, twin_share = np.full(roles, -1, np.int32), np.zeros(roles, np.float32)
    for relation, inverse, share in find_inverses(triples).sort("share", maintain_order=True).iter_rows():
        twin_role[2 * inverse : 2 * inverse + 2] = 2 * relation + 1, 2 * relation
        twin_share[2 * inverse : 2 * inverse + 2] = share
    # The added one keeps a rare trait's few entities from being judged by themselves alone.
    with_trait = members.astype(np.float32) + 1
    return RoleCounts(
        first_trait,
        traits,
        number[:roles],
        _gap_by_count(edges.relation, np.diff(edges.first_target), roles, entities),
        single / (with_trait - holders),
        holders / with_trait,
        _verdicts(facts, members, kept >= roles, number[:roles]),
        twin_role,
        twin_share,
    )


@kernel(inline="always")
def _fits(verdict: NDArray[np.int8], role: int, traits: Rows, start: int, end: int) -> bool:
    strongest = NO_SAY
    for position in range(start, end):
        strongest = max(strongest, verdict[role, traits[position]])
    return strongest % 2 == 0


@kernel()
def can_have(counts: RoleCounts, rows: Rows, role: int) -> NDArray[np.bool_]:
    """Whether each entity is of a kind that has the role. It is, unless the graph clearly says otherwise."""
    fits, first, traits, verdict = np.empty(len(rows), np.bool_), counts.first_trait, counts.traits, counts.verdict
    for place in range(len(rows)):
        fits[place] = _fits(verdict, role, traits, first[rows[place]], first[rows[place] + 1])
    return fits


@kernel()
def possible_roles(counts: RoleCounts, row: int) -> NDArray[np.bool_]:
    """`can_have` for one entity and every role."""
    fits, first = np.empty(len(counts.verdict), np.bool_), counts.first_trait
    for role in range(len(fits)):
        fits[role] = _fits(counts.verdict, role, counts.traits, first[row], first[row + 1])
    return fits


@kernel()
def gap(counts: RoleCounts, row: int, role: int, answers: int) -> tuple[float, float, float]:
    """An entity's gap, and the least and the greatest that one of its traits gives. Zero for the wrong kind."""
    start, end = counts.first_trait[row], counts.first_trait[row + 1]
    if answers or start == end:
        value = float(answers) if answers >= MANY else counts.gap_by_count[role, answers]
        return value, value, value
    if not _fits(counts.verdict, role, counts.traits, start, end):
        return 0.0, 0.0, 0.0
    total, least, greatest = 0.0, np.inf, 0.0
    for position in range(start, end):
        value = counts.gap_by_trait[role, counts.traits[position]]
        total, least, greatest = total + value, min(least, value), max(greatest, value)
    return total / (end - start), least, greatest


@kernel()
def all_gaps(counts: RoleCounts, edges: Adjacency, role: int) -> Doubles:
    gaps = np.empty(len(counts.first_trait) - 1)
    for row in range(len(gaps)):
        start, end = answer_range(edges, row, role)
        gaps[row] = gap(counts, row, role, end - start)[0]
    return gaps
