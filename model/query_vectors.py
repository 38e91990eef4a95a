"""Query vectors for requests, where a batch is often a single query."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from mckgc.model.embedder import Embedder
from mckgc.model.facts import Floats


@njit(cache=True, nogil=True)
def rotate(embedding: Floats, relation: Floats, sign: float, out: Floats) -> None:
    """The complex product of an embedding with a relation (sign 1) or with its conjugate (sign -1)."""
    half = len(out) // 2
    real, imaginary, by_real, by_imaginary = (
        embedding[:half],
        embedding[half:],
        relation[:half],
        relation[half:],
    )
    out_real, out_imaginary = out[:half], out[half:]
    for column in range(half):
        turn = np.float32(sign) * by_imaginary[column]
        out_real[column] = real[column] * by_real[column] - imaginary[column] * turn
        out_imaginary[column] = real[column] * turn + imaginary[column] * by_real[column]


class QueryVectors:
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._relation: Floats = embedder.network.relation.detach().cpu().numpy()
        self._interaction: Floats = embedder.network.interaction.detach().cpu().numpy()

    def __call__(self, entities: NDArray[np.integer], relations: NDArray[np.integer]) -> Floats:
        return self._embedder.queries(entities, relations)

    def reverse(self, embedding: Floats, relation: int) -> Floats:
        """Its inner product with a candidate is close to the score of the same fact asked from the other end."""
        vector = np.empty(len(embedding), np.float32)
        rotate(embedding, self._relation[relation ^ 1], -1.0, vector)
        vector *= self._interaction[relation ^ 1]
        return vector


query_vectors = QueryVectors
