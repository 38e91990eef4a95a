"""All that is fitted on held-out facts to score one kind of subject: the graph's entities, or new ones."""

from collections.abc import Sequence
from typing import NamedTuple

from mckgc.model.evidence.features.gather import COLUMNS
from mckgc.model.graph.rows import Doubles
from mckgc.model.scoring.classifier import INPUTS, Classifier
from mckgc.model.scoring.reranker import Reranker
from mckgc.model.system.storage import Arrays, flatten, pick


class Stage(NamedTuple):
    reranker: Reranker | None
    embedding_calibration: Doubles
    reranked_calibration: Doubles
    embedding_classifier: Classifier | None = None
    reranked_classifier: Classifier | None = None

    def with_relations(self, relations: int) -> "Stage":
        reranker, embedding, reranked = self.reranker, self.embedding_classifier, self.reranked_classifier
        return self._replace(
            reranker=reranker and reranker.with_relations(relations),
            embedding_classifier=embedding and embedding.with_relations(relations),
            reranked_classifier=reranked and reranked.with_relations(relations),
        )

    def arrays(self, prefix: str = "") -> Arrays:
        arrays = flatten(reranker=self.reranker, embedding=self.embedding_classifier, reranked=self.reranked_classifier)
        arrays |= {
            "calibration.embedding": self.embedding_calibration,
            "calibration.reranked": self.reranked_calibration,
        }
        return {prefix + name: array for name, array in arrays.items()}


def read_stage(arrays: Arrays, prefix: str, features: Sequence[str], inputs: Sequence[str]) -> Stage:
    """`features` and `inputs` are the names that its re-ranker and classifiers were fitted on."""

    def stored[PartT: (Reranker, Classifier)](kind: type[PartT], name: str) -> PartT | None:
        return pick(kind, prefix + name, arrays) if f"{prefix}{name}.{kind._fields[0]}" in arrays else None

    reranker = stored(Reranker, "reranker")
    embedding, reranked = stored(Classifier, "embedding"), stored(Classifier, "reranked")
    return Stage(
        reranker and reranker.from_columns(features),
        arrays[f"{prefix}calibration.embedding"],
        arrays[f"{prefix}calibration.reranked"],
        embedding and embedding.from_columns(inputs, INPUTS),
        reranked and reranked.from_columns([*inputs, *features], INPUTS + COLUMNS),
    )
