"""What speaks against a doubtful fact, in sentences."""

from collections.abc import Iterator

from mckgc.model import Predictor
from mckgc.model.evidence.arrays import STATISTICS
from mckgc.model.graph.adjacency import answers, contains
from mckgc.model.graph.inverses import find_inverses
from mckgc.training.bulk.review import Review, sentences
from mckgc.training.data.triple_sets import SLOTS

Fact = tuple[int, int, int]

# A second answer is an objection where fewer subjects than this have several.
RARELY_SEVERAL = 0.25
MOST_NAMED = 3


class Objections(Review):
    def __init__(self, predictor: Predictor) -> None:
        super().__init__(predictor)
        inverses = find_inverses(predictor.triples).sort("share", maintain_order=True).iter_rows()
        self._inverses = {relation: (inverse, share) for relation, inverse, share in inverses}
        self.several = predictor.ranker.model.mined.profile.statistics[:, STATISTICS.index("several")]

    def against(self, fact: Fact, fits: tuple[bool, bool], rival: Fact | None) -> str:
        """`fits` says whether its tail, and its head, is of the kind that the relation's other facts have."""
        found = [*self._of_rival(fact, rival), *self._of_counts(fact, fits)]
        if not found and not self.evidence(*fact):
            return "No other fact or text supports it."
        return " ".join(found) or "No fact speaks against it directly."

    def _of_rival(self, fact: Fact, rival: Fact | None) -> Iterator[str]:
        if rival:
            ids = self.entities.ids[fact[0]], self.relations.ids[fact[1]], self.entities.ids[fact[2]]
            independent = [
                item
                for item in self.evidence(*rival)
                if all(ids != tuple(step[slot] for slot in SLOTS) for step in item["facts"])
            ]
            yield f"The rest of the graph points to {self.said(*rival)}."
            if independent:
                yield sentences(independent[:2])

    def _of_counts(self, fact: Fact, fits: tuple[bool, bool]) -> Iterator[str]:
        (head, relation, tail), labels = fact, self.entities.labels
        name = self.relations.labels[relation]
        if head == tail and not all(fits):
            yield f"[{name}] links hardly any other entity to itself."
            return
        for end, (subject, answer, slot) in enumerate(((head, tail, "tail"), (tail, head, "head"))):
            role = 2 * relation + end
            if not fits[end]:
                yield f"{labels[answer]} is not of a kind that is the {slot} of [{name}] elsewhere."
            known = answers(self.edges, subject, role)
            if 1 < len(known) <= MOST_NAMED and self.several[role] < RARELY_SEVERAL:
                others = known[known != answer].tolist()
                facts = [self.said(row, relation, tail) if end else self.said(head, relation, row) for row in others]
                usual = f"{1 - self.several[role]:.0%} of the time there is only one {slot}"
                yield f"The graph also has {' and '.join(facts)}, though {usual}."
        inverse, share = self._inverses.get(relation, (-1, 0))
        if share and not contains(answers(self.edges, tail, 2 * inverse), head):
            yield f"The graph lacks {self.said(tail, inverse, head)}; {share:.0%} of such facts have their reverse."
