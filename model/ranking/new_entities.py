"""An entity that the graph lacks, made into the subject of a query from its description."""

import base64
from collections.abc import Sequence
from difflib import get_close_matches
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import polars as pl
import torch

from mckgc.model.encoders.attribute_values import ATTRIBUTES, one_row_each, parse_values
from mckgc.model.encoders.attributes import AttributeEncoder
from mckgc.model.encoders.images import open_image
from mckgc.model.encoders.modality import PRETRAINED, ModalityName
from mckgc.model.encoders.pretrained import entity_text
from mckgc.model.errors import InvalidRequestError
from mckgc.model.evidence.arrays import EntityArrays, properties_of, unit_codes
from mckgc.model.evidence.links import SIMILAR, Link, mentioning, nearest_entities, word_links, worded_alike
from mckgc.model.evidence.words import index_words
from mckgc.model.graph.adjacency import Adjacency
from mckgc.model.graph.roles import possible_roles
from mckgc.model.graph.rows import Doubles, Floats, Rows, unit_rows
from mckgc.model.graph.vocabulary import SHOWN_LENGTH, Vocabulary
from mckgc.model.index.quantization import quantise
from mckgc.model.index.search import NO_ROWS
from mckgc.model.network.mckgc import Inputs
from mckgc.model.ranking.feature_encoders import FeatureEncoders
from mckgc.model.ranking.pipeline import Ranker
from mckgc.model.ranking.questions import Subject
from mckgc.model.schema.requests import MAX_TEXT_LENGTH, NewEntity

# So many entities of a new entity's types, or with its attributes, show which relations it should have.
SAMPLED_ALIKE = 64
# One new entity is usually asked about under several relations, and its text costs ten times the rest of a query.
TEXTS_KEPT = 256
_COLUMNS = pl.Schema({"attributes": ATTRIBUTES, "types": pl.List(pl.String)})


def fold_in(pulls: Floats, length: float) -> Floats:
    """The structural embedding that training would roughly give an entity whose facts pull it these ways.

    `pulls` has the query vector of each fact asked from its other end. Under N3, an embedding settles where
    each complex coordinate, times its own modulus, is proportional to their sum.
    """
    total = unit_rows(pulls).sum(0)
    modulus = np.tile(np.hypot(*np.split(total, 2)), 2)
    embedding: Floats = total / np.sqrt(np.maximum(modulus, 1e-12))
    return embedding * np.float32(length / max(float(np.linalg.norm(embedding)), 1e-12))


def _text_vector(encoders: FeatureEncoders, text: str) -> Floats:
    vector: Floats = encoders.get("text").encoder.encode_whole(text)
    return vector


class NewEntities:
    def __init__(self, ranker: Ranker, vocabulary: Vocabulary, version: str | None = None) -> None:
        self._ranker, self._vocabulary, self._model = ranker, vocabulary, ranker.model
        self.encoders = FeatureEncoders(self._model.modalities, ranker.embedder.device, version)
        sample = self._model.structure[self._model.triples[:: len(self._model.triples) // 1000 + 1, 0]]
        self._length = float(np.linalg.norm(sample.astype(np.float32), axis=1).mean())
        encoders = (each.column_encoder for each in self._model.modalities.values())
        self.attributes = next((it.names for it in encoders if isinstance(it, AttributeEncoder)), [])
        """Those that the model learned from."""
        self._text_vector = lru_cache(TEXTS_KEPT)(partial(_text_vector, self.encoders))

    @cached_property
    def _attributes_of_graph(self) -> set[str]:
        return set(one_row_each(self._model.entities["attributes"]).select("name").unique().collect()["name"])

    def _attributes(self, entity: NewEntity) -> list[dict[str, Any]]:
        """As the entities' table has them. One that the graph has is never refused, so any record can be sent back."""
        for name in entity.attributes:
            if name not in self.attributes and name not in self._attributes_of_graph:
                near = get_close_matches(name[:SHOWN_LENGTH], self.attributes, 10, 0)
                known = f"this model's include {', '.join(map(repr, near))}" if near else "this model has none"
                raise InvalidRequestError(f"attributes: unknown attribute {name[:SHOWN_LENGTH]!r}; {known}")
        given = {name: str(value).strip() for name, value in sorted(entity.attributes.items()) if value is not None}
        values = parse_values(pl.Series(list(given.values()), dtype=pl.String)).to_dicts() if given else []
        for (name, text), parsed in zip(given.items(), values, strict=True):
            if parsed["value"] is None:
                raise InvalidRequestError(f'attributes.{name}: {text!r} is not a number, or a date as "1999-12-31"')
        return [{"name": name, **parsed} for name, parsed in zip(given, values, strict=True) if name in self.attributes]

    def _features(self, entity: NewEntity) -> dict[ModalityName, Floats]:
        """(1, width) for each pretrained modality that is given."""
        given: dict[ModalityName, Any] = {}
        # Beside anything else, a label is only a name, which a model without text can do without.
        has_more = entity.facts or entity.image or entity.attributes or entity.types
        if entity.text or (entity.label and ("text" in self.encoders.refs or not has_more)):
            given["text"] = entity_text(entity.label, entity.text)
        if entity.image:
            given["image"] = entity.image
        for name in given:
            if name not in self.encoders.refs:
                raise InvalidRequestError(f"this model has no {name} encoder; describe the new entity another way")
        if entity.image:
            given["image"] = open_image(_decode(entity.image))
        return {
            name: self._text_vector(content) if name == "text" else self.encoders.get(name).encoder.encode([content])
            for name, content in given.items()
        }

    def _facts(self, entity: NewEntity) -> Rows:
        """(n, 2) of directed relation and the entity at the other end."""
        relation, row = self._vocabulary.relations.row, self._vocabulary.entities.row
        pairs = {(2 * relation(f.relation) + (f.tail is None), row(f.tail or f.head or "")) for f in entity.facts}
        return np.array(sorted(pairs), np.int32).reshape(-1, 2)

    def subject(self, entity: NewEntity) -> Subject:
        facts, attributes = self._facts(entity), self._attributes(entity)
        features = self._features(entity)
        if not (len(facts) or features or attributes or entity.types):
            raise InvalidRequestError("attributes: none has a value that this model learned from; describe it further")
        centred = {name: self._model.modalities[name].centred(vector) for name, vector in features.items()}
        nearest = {
            name: next(nearest_entities(self.encoders.get(name).features, v, [-1])) for name, v in centred.items()
        }
        return self.described(entity.label, entity.text, facts, features, nearest, attributes, entity.types)

    def _of_kind(self, types: Sequence[str], quantiles: Floats) -> Rows:
        """Some entities with facts that have the rarest of these types, or else one of these attributes."""
        arrays = self._ranker.arrays
        if types:
            mask = min((self._vocabulary.of_types([name]) for name in dict.fromkeys(types)), key=np.count_nonzero)
        elif len(given := np.flatnonzero(~np.isnan(quantiles))):
            mask = ~np.isnan(arrays.properties.quantiles[:, given[-1]])
        else:
            return NO_ROWS
        rows = np.flatnonzero(mask & (arrays.degree > 0)).astype(np.int32)
        return rows[:: len(rows) // SAMPLED_ALIKE + 1]

    def _gaps(self, arrays: EntityArrays, worded: Rows, of_kind: Rows, is_typed: bool) -> Doubles:
        """A declared type says what the entity is, which its words and attributes only hint at."""
        truth = self._ranker.truth
        if not (is_typed and len(of_kind)):
            return truth.new_gaps(arrays, worded if len(worded) else of_kind)
        gaps = truth.new_gaps(arrays, of_kind)
        possible = np.any([possible_roles(truth.counts, row) for row in of_kind.tolist()], 0)
        possible[arrays.edges.relation[arrays.edges.relation < len(possible)]] = True
        if not arrays.degree[0]:
            gaps[0] = gaps[2]
        gaps[:, ~possible] = 0
        return gaps

    @torch.inference_mode()
    def described(
        self,
        label: str | None,
        text: str | None,
        facts: Rows,
        features: dict[ModalityName, Floats],
        nearest: dict[ModalityName, Rows],
        attributes: Sequence[dict[str, Any]] = (),
        types: Sequence[str] = (),
    ) -> Subject:
        """An entity whose text and picture are already encoded. `nearest` has the entities most like it in each."""
        ranker, model = self._ranker, self._model
        centred = {name: model.modalities[name].centred(vector) for name, vector in features.items()}
        columns = pl.DataFrame({"attributes": [list(attributes)], "types": [list(types)]}, _COLUMNS)
        properties = properties_of(columns, model.modalities)
        of_kind, features = self._of_kind(types, properties.quantiles[0]), dict(features)
        for name, each in model.modalities.items():
            if each.column_encoder and (vector := each.column_encoder.encode(columns[name])).any():
                features[name] = vector.astype(np.float32)
        structure = np.zeros((1, model.structure.shape[1]), np.float32)
        if len(facts):
            structure[0] = fold_in(ranker.embedder.queries(facts[:, 1], facts[:, 0] ^ 1), self._length)
        elif not features and len(of_kind):
            structure[0] = model.structure[of_kind].mean(0, np.float32)
        sides = [
            features.get(name, np.zeros((1, m.vectors.shape[1]), np.float32)) for name, m in model.modalities.items()
        ]
        present = [[len(facts) > 0 or not features], *([name in features] for name in model.modalities)]
        device = ranker.embedder.device
        inputs = Inputs(
            [torch.from_numpy(v).to(device) for v in (structure, *sides)], torch.tensor(present, device=device)
        )
        embedding = ranker.embedder.network.candidates(inputs).cpu().numpy()

        lexicon, graph_words = model.mined.lexicon, model.mined.words
        words = index_words([label], [text], lexicon, MAX_TEXT_LENGTH)[1]
        links = word_links(lexicon, graph_words, words, 0, -1)
        links |= {SIMILAR[name]: rows for name, rows in nearest.items()}
        pairs = [(2 * (len(model.relations) + link), row) for link, rows in links.items() for row in rows]
        mentioned_by = 2 * (len(model.relations) + Link.MENTIONS) + 1
        pairs += [(mentioned_by, row) for row in mentioning(lexicon, graph_words, words, label)]
        by_modality = (
            unit_codes(quantise(centred.get(name, np.zeros((1, space.code.shape[1]), np.float32))))
            for name, space in zip(PRETRAINED, ranker.arrays.spaces[1:-1], strict=True)
        )
        around = model.mined.propagated
        near = facts[:, 1] if len(facts) else np.array([row for _, row in pairs], np.int32)
        place = (around.code[near] * around.scale[near, None]).sum(0, keepdims=True)
        spaces = unit_codes(quantise(embedding)), *by_modality, unit_codes(quantise(place))
        edges, degree = _edges([*map(tuple, facts), *pairs]), np.array([len(facts)], np.int32)
        arrays = EntityArrays(edges, degree, words, spaces, properties)
        gaps = self._gaps(arrays, worded_alike(lexicon, graph_words, words, links[Link.MENTIONS]), of_kind, bool(types))
        return Subject(-1, arrays, 0, embedding[0], inputs, gaps)


def _edges(pairs: list[tuple[int, ...]]) -> Adjacency:
    """The adjacency of a single entity, from (directed relation, target) pairs."""
    relation, targets = np.array(sorted(pairs), np.int32).reshape(-1, 2).T
    groups, starts = np.unique(relation, return_index=True)
    arrays = [0, len(groups)], groups, np.append(starts, len(targets)), targets
    return Adjacency(*(np.array(array, np.int32) for array in arrays))


def _decode(image: str) -> bytes:
    """A `data:` URL's prefix and line breaks are allowed, as browsers and the `base64` command write them."""
    encoded = image.partition(";base64,")[2] if image.startswith("data:") else image
    try:
        return base64.b64decode("".join(encoded.split()), validate=True)
    except ValueError:
        raise InvalidRequestError("image: give the file's bytes in base64; a URL or a path is never opened") from None
