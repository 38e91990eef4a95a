"""Pairs of entities as examples: those that a graph has, and planted duplicates, namesakes and siblings."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from random import Random
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from mckgc.model.bundle.contents import TrainedModel
from mckgc.model.bundle.precomputed import feature_codes
from mckgc.model.evidence.arrays import UnitCodes
from mckgc.model.evidence.links import Link
from mckgc.model.graph.adjacency import build_adjacency
from mckgc.model.graph.rows import Floats, Rows, degrees
from mckgc.training.curation.blocking import Keys, distinct_pairs, fact_keys, partners
from mckgc.training.curation.names import Differences, Name, NameComparer, keys, parse, written_name
from mckgc.training.curation.neighbourhoods import FEATURES, compare_neighbourhoods
from mckgc.training.curation.planting import choose_originals, peers, split_entities
from mckgc.training.curation.respelling import respelled, siblings
from mckgc.training.curation.side_data import ALIKE_COSINE, SideData

COLUMNS = (*Differences._fields, *FEATURES)
"""A pair's features, before those of its side data."""
LEAST_SIMILARITY, FEWEST_SHARED = 0.6, 3


class Kind(IntEnum):
    DUPLICATE = 0
    NAMESAKE = 1
    SIBLING = 2


def traits(features: Floats) -> NDArray[np.bool_]:
    """How the names differ, whether facts repeat, and how many the smaller one has: each graph has its own habits."""
    own = dict(zip(COLUMNS, features.T, strict=False))
    ways = [own["same"] > 0, own["same_words"] > 0, own["log_edits"] < np.log1p(1.5)]
    ways.append((own["initials"] > 0) & (own["replaced"] + own["added"] == 0))
    way, facts = np.select(ways, range(len(ways)), len(ways)), np.expm1(own["fewer_facts"]).round().clip(max=3)
    choices = (way, len(ways) + 1), (own["shared_facts"] > 0, 2), (facts, 4)
    return np.hstack([chosen[:, None] == np.arange(count) for chosen, count in choices])


def _name_keys(names: Sequence[Name], first_row: int) -> Keys:
    # Python's own hash changes from run to run, and the order of the keys would change the sums.
    own = [{crc32(key.encode()) << 8 | len(key) & 255 for key in keys(name)} if name.words else () for name in names]
    rows = first_row + np.repeat(np.arange(len(names)), list(map(len, own)))
    return rows, np.fromiter((key for each in own for key in each), np.int64, len(rows))


def _joined(*parts: Keys) -> Keys:
    return np.concatenate([rows for rows, _ in parts]), np.concatenate([own for _, own in parts])


def _differences(comparer: NameComparer, pairs: Iterator[tuple[Name, Name]]) -> Floats:
    width = len(Differences._fields)
    return np.fromiter((value for pair in pairs for value in comparer(*pair)), np.float32).reshape(-1, width)


class _Variant:
    """The graph, or a copy of it with more entities."""

    def __init__(self, facts: Rows, names: list[Name], name_keys: Keys, texts: UnitCodes, model: TrainedModel) -> None:
        self.names, self.name_keys, self.texts, self._profile = names, name_keys, texts, model.mined.profile
        self.edges, self.degree = build_adjacency(facts, len(names)), degrees(facts, len(names))
        self.comparer = NameComparer(names)

    def partners(self, rows: Rows) -> Rows:
        """By names, by facts, and by both: among many namesakes, the facts tell which to compare."""
        by_name = sorted(range(len(self.names)), key=lambda row: sorted(self.names[row].words, key=len, reverse=True))
        order, of_facts = np.argsort(by_name).astype(np.int32), fact_keys(self.edges)
        return partners([self.name_keys, of_facts, _joined(self.name_keys, of_facts)], order, rows)

    def of_names(self, pairs: Rows) -> Floats:
        return _differences(
            self.comparer, ((self.names[first], self.names[second]) for first, second in pairs.tolist())
        )

    def of_facts(self, pairs: Rows) -> Floats:
        return compare_neighbourhoods(self.edges, self.degree, self._profile, self.texts, np.ascontiguousarray(pairs))


class PairExamples:
    def __init__(self, model: TrainedModel, seed: int) -> None:
        self._model, self.side_data = model, SideData(model)
        self._rng, self._random = np.random.default_rng(seed), Random(seed)
        self._written = [written_name(*each) for each in model.entities.select("id", "label").iter_rows()]
        self._borrowed = [name for name in self._written if name.strip()] or ["?"]
        names, texts = list(map(parse, self._written)), feature_codes(model.modalities.get("text"), len(model.entities))
        self.graph = _Variant(model.triples, names, _name_keys(names, 0), texts, model)

    def candidates(self) -> Rows:
        """The pairs that share rare keys, or that training found to have nearly the same text or picture."""
        links, rows = self._model.mined.links, np.arange(len(self._written), dtype=np.int32)
        similar = links[links[:, 1] >= len(self._model.relations) + Link.SIMILAR_TEXT][:, ::2]
        alike = [similar[each >= ALIKE_COSINE] for each in self.side_data.cosines(similar).values()]
        by_attributes = partners([self.side_data.attribute_keys()], rows, rows)
        return distinct_pairs(np.concatenate([self.graph.partners(rows), by_attributes, *alike]))

    def plausible(self, features: Floats) -> NDArray[np.bool_]:
        """Whether a pair has anything to go on. The others would only crowd out the hard cases."""
        own = dict(zip(COLUMNS, features.T, strict=False))
        by_name = (
            (own["similarity"] >= LEAST_SIMILARITY) | (own["replaced"] == 0) | (own["same_bare"] + own["acronym"] > 0)
        )
        by_facts = own["shared_facts"] > np.log1p(FEWEST_SHARED - 0.5)
        found: NDArray[np.bool_] = by_name | by_facts | self.side_data.alike(features[:, len(COLUMNS) :])
        return found

    def observed(self, pairs: Rows) -> Floats:
        return np.hstack([self.graph.of_names(pairs), self.graph.of_facts(pairs), self.side_data.of_pairs(pairs)])

    def planted(self, count: int) -> dict[Kind, Floats]:
        """From splitting `count` entities. Only the duplicates that would have been compared are kept."""
        graph, rng, entities = self.graph, self._rng, len(self._written)
        originals = choose_originals(graph.degree, count, rng)
        written = [self._written[row] for row in originals.tolist()]
        copies = [parse(respelled(name, self._borrowed, self._random)) for name in written]
        facts = split_entities(self._model.triples, originals, entities, rng)
        origins = np.concatenate([np.arange(entities, dtype=np.int32), originals])
        texts = UnitCodes(graph.texts.code[origins], graph.texts.scale[origins])
        name_keys = _joined(graph.name_keys, _name_keys(copies, entities))
        split = _Variant(facts, graph.names + copies, name_keys, texts, self._model)
        pairs = np.stack([originals, entities + np.arange(count, dtype=np.int32)], 1)
        compared = set(map(tuple, split.partners(pairs.ravel()).tolist()))
        of_names, of_side_data = split.of_names(pairs), self.side_data.of_copies(originals, rng)
        found = np.array([tuple(pair) in compared for pair in pairs.tolist()]) | self.side_data.alike(of_side_data)
        duplicates = np.hstack([of_names, split.of_facts(pairs), of_side_data])

        strangers, relatives = (np.stack([originals, each], 1) for each in peers(graph.edges, originals, rng).T)
        as_namesakes = graph.of_names(pairs[:, [0, 0]])
        namesakes = np.hstack([as_namesakes, graph.of_facts(strangers), self.side_data.of_pairs(strangers)])
        of_series = (siblings(name, self._borrowed, self._random) for name in written)
        as_siblings = _differences(graph.comparer, ((parse(first), parse(second)) for first, second in of_series))
        # However well the rest agrees, another number is another thing.
        rest = np.hstack([graph.of_facts(relatives), self.side_data.of_pairs(relatives)])
        rest = np.where(rng.random((count, 1)) < 0.5, rest, duplicates[:, of_names.shape[1] :])
        named = np.array([bool(graph.names[row].words) for row in originals.tolist()])
        return {
            Kind.DUPLICATE: duplicates[found],
            Kind.NAMESAKE: namesakes[named & (strangers[:, 1] != originals)],
            Kind.SIBLING: np.hstack([as_siblings, rest])[named],
        }
