"""Facts as a person reviews them: with labels, their evidence in sentences, and a column for the decision."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import polars as pl

from mckgc.model import Predictor
from mckgc.model.errors import SettingsError
from mckgc.model.evidence.explain import Explainer, Json
from mckgc.model.graph.adjacency import answers
from mckgc.training.bulk.output import write_tables
from mckgc.training.processes import Processes

MOST_LISTED = 10

Source = Predictor | str | Path
"""A loaded bundle, or its folder."""


def loaded(source: Source) -> Predictor:
    return source if isinstance(source, Predictor) else Predictor.load(source)


def check_limits(top: int | None, name: str, probability: float) -> None:
    if top is not None and top < 1:
        raise SettingsError("top must be at least 1")
    if not 0 <= probability <= 1:
        raise SettingsError(f"{name} must be from 0 to 1")


def write_for_review(find: Callable[[], pl.DataFrame], out: str | Path, processes: Processes) -> int:
    """Returns the number of rows. The search runs inside the writer, so an output that fails is known at once.

    Every process takes its part in `find`, and what the first one finds is written.
    """
    if not processes.is_first:
        find()
        return processes.from_each(0)[0]
    found: list[pl.DataFrame] = []

    def tables() -> Iterator[pl.DataFrame]:
        found.append(find().with_columns(decision=pl.lit(None, pl.String)))
        yield found[0]

    write_tables(tables(), Path(out))
    return processes.from_each(len(found[0]))[0]


def text_columns(**columns: Sequence[str | None]) -> list[pl.Series]:
    return [pl.Series(name, cells, pl.String) for name, cells in columns.items()]


def listed(items: Sequence[str], total: int) -> str:
    return "; ".join([*items, f"and {total - len(items):,} more"] if total > len(items) else items)


def _said(head: str, relation: str, tail: str) -> str:
    # A relation's label is as often a noun as a verb, so brackets mark where it starts and ends.
    return f"{head} [{relation}] {tail}"


def sentences(evidence: Sequence[Json]) -> str:
    """One for each item of a prediction's `evidence`."""

    def sentence(item: Json) -> str:
        facts = [_said(fact["head_label"], fact["relation_label"], fact["tail_label"]) for fact in item["facts"]]
        clauses = [f"the graph has {' and '.join(facts)}"] if facts else []
        if mention := item.get("mention"):
            names = f"the text of {mention['entity_label']} names {mention['mentioned_label']}"
            clauses.insert(0, f'{names} ("{" ".join(mention["excerpt"].split())}")')
        return f"T{', and '.join(clauses)[1:]} (rule confidence {item['confidence']:.0%})."

    return " ".join(map(sentence, evidence))


class Review:
    """Everything is given by rows."""

    def __init__(self, predictor: Predictor) -> None:
        self.entities, self.relations = predictor.vocabulary.entities, predictor.vocabulary.relations
        self.edges = predictor.ranker.arrays.edges
        self._explainer = Explainer(predictor.ranker.model.mined, self.edges, predictor.vocabulary)

    def named(self, facts: pl.DataFrame) -> pl.DataFrame:
        """The ids, the probability and the labels."""
        names = {"head": self.entities, "relation": self.relations, "tail": self.entities}
        ids = {slot: [own.ids[row] for row in facts[slot]] for slot, own in names.items()}
        labels = {f"{slot}_label": [own.labels[row] for row in facts[slot]] for slot, own in names.items()}
        return pl.DataFrame([*text_columns(**ids), facts["probability"], *text_columns(**labels)])

    def said(self, head: int, relation: int, tail: int) -> str:
        return _said(self.entities.labels[head], self.relations.labels[relation], self.entities.labels[tail])

    def evidence(self, head: int, relation: int, tail: int) -> list[Json]:
        """From the head, or else from the tail: a walk from a hub samples its edges, and may miss the path."""
        [found] = self._explainer.explain(self.edges, head, 2 * relation, [tail], None)
        return found or self._explainer.explain(self.edges, tail, 2 * relation + 1, [head], None)[0]

    def known_tails(self, head: int, relation: int) -> str | None:
        tails = answers(self.edges, head, 2 * relation)
        return listed([self.entities.labels[row] for row in tails[:MOST_LISTED]], len(tails)) or None
