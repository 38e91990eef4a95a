"""The compiled features against plain Python over sets of facts."""

from collections import Counter, defaultdict

import numpy as np
import pytest

from mckgc.model.evidence import features
from mckgc.model.evidence.rules import walk
from mckgc.model.evidence.words import name_words, split_words
from mckgc.model.index.search import Search
from mckgc.model.ranking import Question
from mckgc.model.rows import both_directions
from mckgc.training.kinship import RIDGE


@pytest.mark.parametrize(("entity", "name"), [("person3", "born_in"), ("person8", "knows"), ("person40", "lives_in")])
def test_features_equal_their_definitions(predictor, entity, name):
    ranker, catalog, mined = predictor.ranker, predictor.catalog, predictor.ranker.model.mined
    row, relation = catalog.entities.row(entity), 2 * catalog.relations.row(name)
    linked = defaultdict(list)
    for source, directed, target in both_directions(predictor.triples).tolist():
        linked[source].append((directed, target))
    known = np.array(sorted(target for directed, target in linked[row] if directed == relation), np.int32)
    [vector] = ranker.vectors([Question(ranker.subject(row), relation, True)])
    [top] = ranker.exact.search(vector[None], [Search(ranker.depth, known)])
    tables = ranker.tables
    rows, values = features.gather(
        tables, mined.rules, mined.profile, mined.kinship, ranker.gaps, mined.lexicon.weight, ranker.embeddings,
        tables, row, row, relation, known, top.rows, vector, vector,
    )  # fmt: skip
    assert rows[: len(top.rows)].tolist() == top.rows.tolist()
    assert len(set(rows)) == len(rows)
    assert not set(rows) & set(known)

    def check(column, definition, tolerance=1e-4):
        assert values[:, column] == pytest.approx([definition(candidate) for candidate in rows], abs=tolerance)

    check(features.EMBEDDING, lambda c: ranker.embeddings[c] @ vector)
    check(features.ROLE, lambda c: len(linked[c]))
    check(features.ROLE + 1, lambda c: sum(directed == relation ^ 1 for directed, _ in linked[c]))
    check(features.GAPS, lambda c: ranker.gaps[len(linked[c]), 0])
    check(features.GAPS + 1, lambda c: ranker.gaps[len(linked[c]), 1])
    check(features.WALKS, lambda c: sum(target == c for _, target in linked[row]) / len(linked[row]))
    check(features.QUERY, lambda c: len(known))
    if all(len(linked[middle]) <= features.SAMPLED_EDGES for _, middle in linked[row]):
        two_steps = Counter()
        for _, middle in linked[row]:
            for _, end in linked[middle]:
                two_steps[end] += 1 / len(linked[row]) / len(linked[middle])
        check(features.WALKS + 1, two_steps.__getitem__)

    paths = walk(mined.rules, tables.edges, tables.edges, row, row, relation)
    for kind in range(6):
        confidences = mined.rules.confidence[paths.node] * (mined.rules.kind[paths.node] == kind)
        check(features.RULES + 3 * kind, lambda c, of=confidences: of[paths.entity == c].max(initial=0))
        check(
            features.RULES + 3 * kind + 2,
            lambda c, of=confidences: (of * paths.chance)[paths.entity == c].sum(),
        )

    pairs = sorted({pair for own in linked.values() for pair in own})
    has = np.array([[pair in own for pair in pairs] for own in map(set, map(linked.__getitem__, range(300)))], float)
    shared = (has * np.log(len(has) / has.sum(0)) * (has.sum(0) > 1)) @ has.T
    kernel = shared**2 / np.outer(shared.diagonal() + 1, shared.diagonal() + 1)
    fitted = kernel[row] @ np.linalg.solve(kernel + RIDGE * np.eye(len(has)), has)
    by_ridge = defaultdict(float, zip(pairs, fitted, strict=True))
    check(features.KINSHIP, lambda c: np.arcsinh(features.KINSHIP_GAIN * by_ridge[relation, c]), 0.05)

    record = predictor.entity(entity)
    text = set(split_words(f"{record.label} {record.text}"))
    fully_named = [set(name_words(catalog.entity_labels[c])) <= text for c in rows]
    assert (values[:, features.WORDS] > 0.999).tolist() == fully_named

    unit = ranker.model.modalities["text"].vectors.astype(np.float32)
    unit -= unit.mean(0)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    column = features.SIMILARITY + features.PER_SPACE
    check(column, lambda c: unit[c] @ unit[row], 0.02)
    check(column + 1, lambda c: (unit[known] @ unit[c]).max(initial=0), 0.02)
