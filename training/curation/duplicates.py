"""Pairs of entities that are probably one, likeliest first.

Duplicates are planted in copies of the graph, beside namesakes and siblings. A pair of the graph's own is a duplicate
as far as it looks more like a planted one than like those, or like the other pairs that were compared.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from tqdm import tqdm

from mckgc.model import Predictor
from mckgc.model.graph.adjacency import answers
from mckgc.model.graph.rows import Doubles, Rows, are_in
from mckgc.model.system.hardware import repeatable
from mckgc.model.system.scratch import joined
from mckgc.training.bulk.review import Source, check_limits, listed, loaded, text_columns, write_for_review
from mckgc.training.curation.mixture import Examples, fit_mixture
from mckgc.training.curation.objections import MOST_NAMED, RARELY_SEVERAL, Objections
from mckgc.training.curation.pairs import Kind, PairExamples, traits
from mckgc.training.curation.side_data import ALIKE_COSINE
from mckgc.training.processes import ALONE, Processes

# Splitting more entities at once would leave another graph, so a small one is split again and again.
PLANTED, SPLIT_AT_ONCE, MOST_ROUNDS = 8_000, 0.1, 20
# For each entity: where the fit of the number of duplicates starts, and that of namesakes and of siblings.
ASSUMED = 0.005
EPOCHS, PAIRS_AT_ONCE = 30, 20_000
LEAST_RIVAL, MOST_ODDS_APART = 0.01, 0.1


def duplicates(
    bundle: Source,
    out: str | Path,
    *,
    top: int = 10_000,
    min_probability: float = 0.0,
    seed: int = 0,
    progress: bool = True,
    processes: Processes = ALONE,
) -> int:
    """Writes the `top` pairs, with the better connected entity as `id`. Returns how many.

    Those that a curator has rejected are left out.
    """
    check_limits(top, "min_probability", min_probability)
    predictor = loaded(bundle)

    def find() -> pl.DataFrame:
        examples = PairExamples(predictor.ranker.model, seed)
        pairs, chances = _judge(examples, processes._replace(device=predictor.ranker.embedder.device), seed, progress)
        rejected = set(map(tuple, predictor.ranker.model.distinct.tolist()))
        order = np.argsort(-chances, kind="stable")[: top + len(rejected)]
        wanted = [at for at in order.tolist() if chances[at] >= min_probability and (*pairs[at],) not in rejected]
        return _table(predictor, examples, pairs[wanted[:top]], chances[wanted[:top]])

    return write_for_review(find, out, processes)


def _judge(examples: PairExamples, processes: Processes, seed: int, progress: bool) -> tuple[Rows, Doubles]:
    """The plausible pairs, and the chance of each. Only the first process gets any."""
    entities, candidates = len(examples.graph.names), examples.candidates()
    candidates, device = candidates[processes.share(len(candidates))], processes.device
    at_once = min(PLANTED, max(1, round(SPLIT_AT_ONCE * entities)))
    rounds, observed, kept = min(MOST_ROUNDS, -(-PLANTED // at_once)), [], []
    with tqdm(total=len(candidates) + rounds * at_once, desc="duplicates", unit=" pairs", disable=not progress) as bar:
        for some in np.split(candidates, range(PAIRS_AT_ONCE, len(candidates), PAIRS_AT_ONCE)):
            plausible = examples.plausible(own := examples.observed(some))
            observed.append(own[plausible])
            kept.append(some[plausible])
            bar.update(len(some))
        parts = [(-1, processes.gather(joined(observed)))]
        if not len(pairs := processes.gather(joined(kept))):
            return pairs, np.empty(0)
        for _ in range(rounds):
            parts += [(kind, own[examples.plausible(own)]) for kind, own in examples.planted(at_once).items()]
            bar.update(at_once)
    features = np.concatenate([own for _, own in parts])
    kinds = np.concatenate([np.full(len(own), kind, np.int32) for kind, own in parts])
    fitted = Examples(features, np.zeros_like(kinds), kinds, traits(features), None)
    with repeatable(device):
        chances = fit_mixture(fitted, len(Kind), ASSUMED * entities / len(pairs), EPOCHS, seed, device)
    return pairs, share_out(pairs, chances[:, Kind.DUPLICATE])


def share_out(pairs: Rows, chances: Doubles) -> Doubles:
    """If "J. Smith" matches both John and Jane, and they are not one, it is at most one of them."""
    odds, likely = chances / np.maximum(1 - chances, 1e-9), np.flatnonzero(chances > LEAST_RIVAL).tolist()
    matches: defaultdict[int, dict[int, float]] = defaultdict(dict)
    for at, (first, second) in zip(likely, pairs[likely].tolist(), strict=True):
        matches[first][second] = matches[second][first] = odds[at]
    rivals = np.zeros(len(pairs))
    for at, pair in zip(likely, pairs[likely].tolist(), strict=True):
        for one, other in (pair, pair[::-1]):
            apart = (row for row in matches[one] if row != other and matches[other].get(row, 0) < MOST_ODDS_APART)
            rivals[at] += sum(matches[one][row] for row in apart)
    shared: Doubles = odds / (1 + odds + rivals)
    return shared


def _facts_compared(review: Objections, roles: Rows, row: int, other: int) -> Iterator[str]:
    """The facts that both have, the rarest first, and the relations of one answer under which they differ."""
    edges, labels = review.edges, review.entities.labels
    shared, differing = [], []
    for role in roles.tolist():
        own, theirs, name = answers(edges, row, role), answers(edges, other, role), review.relations.labels[role // 2]
        for answer in (both := theirs[are_in(theirs, own)]).tolist():
            said = f"{labels[answer]} [{name}]" if role % 2 else f"[{name}] {labels[answer]}"
            shared.append((len(answers(edges, answer, role ^ 1)), said))
        if len(own) and not len(both) and review.several[role] < RARELY_SEVERAL:
            differing.append(f"[{name}] {labels[own[0]]} or {labels[theirs[0]]}")
    if shared:
        yield f"Both have {listed([said for _, said in sorted(shared)[:MOST_NAMED]], len(shared))}."
    if differing := list(dict.fromkeys(differing)):
        yield f"They differ in {listed(differing[:MOST_NAMED], len(differing))}."


def _table(predictor: Predictor, examples: PairExamples, pairs: Rows, chances: Doubles) -> pl.DataFrame:
    graph, review, cosines = examples.graph, Objections(predictor), examples.side_data.cosines(pairs)
    pairs = np.where(graph.degree[pairs[:, :1]] >= graph.degree[pairs[:, 1:]], pairs, pairs[:, ::-1])

    def shared(at: int, row: int, other: int) -> Iterator[str]:
        names = graph.comparer(graph.names[row], graph.names[other])
        if names.same_words:
            yield "The names are the same." if names.same else "The names have the same words."
        elif names.acronym or names.same_bare or names.similarity > 0.8 or not (names.replaced or names.unnamed):
            yield "The names are alike."
        yield from (f"They have nearly the same {name}." for name, own in cosines.items() if own[at] >= ALIKE_COSINE)
        if equal := examples.side_data.equal_attributes(row, other):
            yield f"They have the same {listed(equal[:MOST_NAMED], len(equal))}."
        roles = graph.edges.relation[graph.edges.first_group[other] : graph.edges.first_group[other + 1]]
        yield from _facts_compared(review, roles, row, other)

    ids, labels = (
        [[own[row] for row in side] for side in pairs.T.tolist()]
        for own in (review.entities.ids, review.entities.labels)
    )
    reasons = [" ".join(shared(at, *pair)) or "The names are somewhat alike." for at, pair in enumerate(pairs.tolist())]
    return pl.DataFrame(
        [
            *text_columns(id=ids[0], other=ids[1]),
            pl.Series("probability", chances),
            *text_columns(label=labels[0], other_label=labels[1], shared=reasons),
        ]
    )
