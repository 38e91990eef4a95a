"""Entities that are held out whole, described as users describe new ones."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mckgc.model.encoders.modality import MODALITIES, PRETRAINED, Modality, ModalityName
from mckgc.model.evidence.links import NEAREST, SIMILAR, Link
from mckgc.model.graph.adjacency import answers, build_adjacency
from mckgc.model.graph.rows import Rows, both_directions, degrees
from mckgc.model.graph.vocabulary import Vocabulary
from mckgc.model.ranking.new_entities import NewEntities
from mckgc.model.ranking.pipeline import Ranker
from mckgc.model.ranking.questions import Subject
from mckgc.training.assembly import Assembler

HELD_OUT_SHARE, MOST_HELD_OUT = 0.1, 2_000
# A small graph's few held-out entities are each described in several ways, to make up this many descriptions.
DESCRIPTIONS, MOST_WAYS = 3_000, 8
# In a dense graph each description has many queries. Fewer are made if all would have more than this.
MOST_QUERIES = 15_000
MOST_GIVEN = 5
# Users often know only some of an entity's numbers.
WITH_ALL_ATTRIBUTES = 0.5
WITH_FACTS = 0.4
# Users name answers that the graph's own texts never name. Without examples of that, a stage would take such a name
# for a coincidence. So this share of the texts gains the name of one.
WITH_NAME = 0.3
LEAST_MENTION_CONFIDENCE = 0.02


class Unseen(NamedTuple):
    """Entities that are held out whole."""

    mask: NDArray[np.bool_]

    @classmethod
    def drawn(cls, facts: Rows, entities: int, seed: int) -> Self:
        linked = np.random.default_rng(seed).permutation(np.flatnonzero(degrees(facts, entities)))
        mask = np.zeros(entities, np.bool_)
        mask[linked[: min(round(HELD_OUT_SHARE * len(linked)), MOST_HELD_OUT)]] = True
        return cls(mask)

    def ends(self, triples: Rows) -> Rows:
        """How many of each triple's two ends are held out."""
        count: Rows = self.mask[triples[:, ::2]].sum(1, np.int32)
        return count

    def hidden_from(self, modalities: Mapping[ModalityName, Modality]) -> dict[ModalityName, Modality]:
        return {
            name: replace(each, vectors=each.vectors * ~self.mask[:, None], present=each.present & ~self.mask)
            if (each.present & ~self.mask).any()
            else each
            for name, each in modalities.items()
        }


class Describer:
    """`ranker` has never seen the `unseen` entities, and `whole` has their texts, pictures and links."""

    def __init__(self, ranker: Ranker, whole: Assembler, unseen: Unseen, rng: np.random.Generator) -> None:
        self._whole, self._unseen, self._rng = whole, unseen.mask, rng
        self._new_entities = NewEntities(ranker, Vocabulary(whole.entities, whole.relations))
        self._links = build_adjacency(whole.side.links, len(unseen.mask))
        rules, roles = ranker.model.mined.rules, 2 * len(whole.relations)
        bounds = rules.first_child[: roles + 1]
        direct = slice(bounds[0], bounds[-1])
        by_mention = rules.relation[direct] == roles + 2 * Link.MENTIONS
        by_mention &= rules.confidence[direct] >= LEAST_MENTION_CONFIDENCE
        self._never_named = ~np.isin(np.arange(roles), np.repeat(np.arange(roles), np.diff(bounds))[by_mention])

    def descriptions(self, facts: Rows) -> Iterator[tuple[Subject, Rows]]:
        """Subjects made from any mix of modalities and a few facts, each with the facts that were not given."""
        pairs = both_directions(facts)
        pairs = pairs[self._unseen[pairs[:, 0]] & ~self._unseen[pairs[:, 2]]]
        pairs = pairs[np.argsort(pairs[:, 0], kind="stable")]
        rows, starts = np.unique(pairs[:, 0], return_index=True)
        ways = np.full(len(rows), min(MOST_WAYS, max(1, DESCRIPTIONS // max(len(rows), 1))))
        if (queries := ways.max(initial=0) * len(np.unique(pairs[:, :2], axis=0))) > MOST_QUERIES:
            ways = self._rng.binomial(ways, MOST_QUERIES / queries)
        for row, own, count in zip(rows.tolist(), np.split(pairs[:, 1:], starts[1:]), ways, strict=False):
            for _ in range(count):
                yield self._describe(row, own)

    def _nearest(self, row: int, name: ModalityName) -> Rows:
        similar = answers(self._links, row, 2 * (len(self._whole.relations) + SIMILAR[name]))
        return similar[~self._unseen[similar]]

    def _answer_to_name(self, facts: Rows) -> int | None:
        facts = facts[self._never_named[facts[:, 0]]]
        if not len(facts) or self._rng.random() >= WITH_NAME:
            return None
        return int(self._rng.choice(facts[facts[:, 0] == self._rng.choice(np.unique(facts[:, 0])), 1]))

    def _attributes(self, row: int) -> list[dict[str, Any]]:
        own = [it for it in self._whole.entities[row, "attributes"] if it["name"] in self._new_entities.attributes]
        if self._rng.random() < WITH_ALL_ATTRIBUTES:
            return own
        return [own[at] for at in sorted(self._rng.permutation(len(own))[: self._rng.integers(len(own)) + 1])]

    def _describe(self, row: int, facts: Rows) -> tuple[Subject, Rows]:
        rng, entities, modalities = self._rng, self._whole.entities, self._whole.modalities
        shown = [
            name for name, each in modalities.items() if each.present[row] and rng.random() < MODALITIES[name].shown
        ]
        count = rng.integers(1, min(MOST_GIVEN, len(facts)) + 1) if not shown or rng.random() < WITH_FACTS else 0
        given, rest = np.split(rng.permutation(facts), [count])
        features = {
            name: modalities[name].vectors[row, None].astype(np.float32) for name in shown if name in PRETRAINED
        }
        nearest = {name: self._nearest(row, name) for name in features}
        attributes = self._attributes(row) if "attributes" in shown else []
        types = entities[row, "types"].to_list() if "types" in shown else []
        label, text = (entities[row, "label"], entities[row, "text"]) if "text" in shown else (None, None)
        if "text" in shown and (named := self._answer_to_name(rest)) is not None:
            # The encoder may not be at hand, so the vector moves toward the named entity's, as in a short text.
            text, share = f"{entities[named, 'label'] or ''} {text or ''}", np.float32(rng.random())
            mixed = (1 - share) * features["text"] + share * modalities["text"].vectors[named]
            features["text"] = mixed * (np.linalg.norm(features["text"]) / max(np.linalg.norm(mixed), 1e-9))
            if share > 0.5:
                nearest["text"] = np.append(np.int32(named), self._nearest(named, "text")[: NEAREST - 1])
        given = np.unique(given, axis=0)
        return self._new_entities.described(label, text, given, features, nearest, attributes, types), rest
