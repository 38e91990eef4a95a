"""The arrays that follow from a trained model, computed once and then mapped from the cache folder.

Mapping them is what makes a restart quick, and lets the workers of a service share one copy.
"""

from typing import NamedTuple

import numpy as np

from mckgc.model.bundle.contents import TrainedModel
from mckgc.model.encoders.modality import PRETRAINED, Modality
from mckgc.model.errors import BundleError
from mckgc.model.evidence.arrays import EntityArrays, Properties, UnitCodes, properties_of, unit_codes
from mckgc.model.graph.adjacency import Adjacency, build_adjacency
from mckgc.model.graph.roles import RoleCounts, count_roles
from mckgc.model.graph.rows import Floats, degrees
from mckgc.model.index.quantization import Codes, quantise
from mckgc.model.network.embedder import Embedder
from mckgc.model.system.cached_arrays import cached_arrays
from mckgc.model.system.scratch import joined
from mckgc.model.system.storage import Arrays, flatten, pick


class Precomputed(NamedTuple):
    embeddings: Floats
    codes: Codes
    arrays: EntityArrays
    counts: RoleCounts


def feature_codes(modality: Modality | None, entities: int) -> UnitCodes:
    if modality is None:
        return UnitCodes(np.empty((entities, 0), np.int8), np.zeros(entities, np.float32))
    return unit_codes(quantise(modality.centred_rows()))


def precompute(model: TrainedModel, embedder: Embedder, version: str | None) -> Precomputed:
    entities = len(model.entities)

    def compute() -> Arrays:
        edges = build_adjacency(joined([model.triples, model.mined.links]), entities)
        embeddings = embedder.candidates()
        codes = quantise(embeddings)
        if not np.isfinite(codes.norm).all():
            raise BundleError("the model's embeddings are not finite numbers, so it cannot rank")
        sides: dict[str, UnitCodes] = {name: feature_codes(model.modalities.get(name), entities) for name in PRETRAINED}
        properties = properties_of(model.entities, model.modalities)
        arrays = {"embeddings": embeddings, "degree": degrees(model.triples, entities)}
        counts = count_roles(model.triples, model.entities["types"], len(model.relations))
        return arrays | flatten(counts=counts, codes=codes, edges=edges, properties=properties, **sides)

    arrays = cached_arrays("tables", version, compute)
    codes = pick(Codes, "codes", arrays)
    spaces = unit_codes(codes), *(pick(UnitCodes, name, arrays) for name in PRETRAINED), model.mined.propagated
    properties = pick(Properties, "properties", arrays)
    by_entity = EntityArrays(pick(Adjacency, "edges", arrays), arrays["degree"], model.mined.words, spaces, properties)
    return Precomputed(arrays["embeddings"], codes, by_entity, pick(RoleCounts, "counts", arrays))
