"""Every compiled feature against plain Python over sets of facts."""

from collections import Counter, defaultdict
from math import ceil, log

import numpy as np
import pytest
import torch

from mckgc.model.evidence.features import paths, similarity
from mckgc.model.evidence.features.gather import COLUMNS, FEATURES, OPTIONAL
from mckgc.model.evidence.features.rarity import degree_rarity
from mckgc.model.evidence.rules import walk
from mckgc.model.evidence.words import name_words, split_words
from mckgc.model.graph.rows import both_directions
from mckgc.model.ranking.questions import Question
from mckgc.training.mining.kernel_ridge import RIDGE


def at_most(items, limit):
    """Every nth item, and n."""
    stride = max(1, ceil(len(items) / limit))
    return items[::stride], stride


def spread(items, limit):
    count = min(limit, len(items))
    return [items[number * len(items) // count] for number in range(count)]


def mean(values):
    return np.mean(values) if values else 0


class Reference:
    """Each method gives one family's features of a candidate."""

    def __init__(self, ranker, row, relation):
        self.ranker, self.model, self.row, self.relation = ranker, ranker.model, row, relation
        self.entities = range(len(ranker.embeddings))
        self.linked, self.answers = defaultdict(list), defaultdict(list)
        for source, directed, target in sorted(both_directions(self.model.triples).tolist()):
            self.linked[source].append(target)
            self.answers[source, directed].append(target)
        self.answers = dict(self.answers)
        self.known = self.answers.get((row, relation), [])
        self.scored = ranker.embeddings @ ranker.embedder.queries(np.array([row]), np.array([relation]))[0]
        self.top = [each for each in np.argsort(-self.scored).tolist() if each not in self.known][: ranker.depth]

        pairs = sorted({(directed, each) for (_, directed), own in self.answers.items() for each in own})
        has = np.array([[each in self.answers.get((e, r), ()) for r, each in pairs] for e in self.entities], float)
        shared = (has * np.log(len(has) / has.sum(0)) * (has.sum(0) > 1)) @ has.T
        gram = shared**2 / np.outer(shared.diagonal() + 1, shared.diagonal() + 1)
        self.ridge, self.pairs = gram @ np.linalg.solve(gram + RIDGE * np.eye(len(has)), has), pairs

    def holders(self, directed):
        return {entity for entity, own in self.answers if own == directed}

    def scores(self, candidate):
        network, embeddings = self.model.network, torch.from_numpy(self.ranker.embeddings)
        back = torch.full([len(embeddings)], self.relation ^ 1)
        reverse = (network.decode(embeddings * network.interaction[back], back) @ embeddings[self.row]).numpy()
        score, listed = self.scored[candidate], self.scored[self.top]
        return {
            "score": score,
            "score_below_best": score - listed[0],
            "score_above_last": score - listed[-1],
            "embedding_rank": [*self.top, candidate].index(candidate),
            "is_subject": candidate == self.row,
            "reverse_score": reverse[candidate],
            "reverse_below_best": reverse[candidate] - reverse[self.top].max(),
            "softmax_mass": np.exp(listed - listed[0]).sum(),
        }

    def paths(self, candidate):
        rules, edges = self.model.mined.rules, self.ranker.arrays.edges
        found = walk(rules, edges, edges, self.row, self.row, self.relation)
        confidence, ends_here = rules.confidence[found.node], found.entity == candidate
        by_kind = [confidence * ends_here * (rules.kind[found.node] == kind) for kind in range(len(paths.KINDS))]
        support = np.bincount(found.entity[1:], (confidence * found.chance)[1:], len(self.entities))
        support[self.known] = 0
        one, two = Counter(), Counter()
        middles, stride = at_most(self.linked[self.row], paths.SAMPLED_EDGES)
        for middle in middles:
            one[middle] += (chance := stride / len(self.linked[self.row]))
            ends, step = at_most(self.linked[middle], paths.SAMPLED_EDGES)
            for end in ends:
                two[end] += chance * step / len(self.linked[middle])
        before, step = at_most(self.linked[candidate], paths.SAMPLED_EDGES // 2)
        return {
            "best_rule": [each.max() for each in by_kind],
            "summed_rules": [each.sum() for each in by_kind],
            "rule_support": [each @ found.chance for each in by_kind],
            "total_support": support[candidate],
            "share_of_best_support": support[candidate] / max(support.max(), 1e-6),
            "walk": [one[candidate], two[candidate], sum(step * two[it] / len(self.linked[it]) for it in before)],
        }

    def roles(self, candidate):
        back, degree = self.relation ^ 1, len(self.linked[candidate])
        others = [self.holders(role) for entity, role in self.answers if entity == candidate and role != back]
        fits = [len(self.holders(back) & each) / (len(each) + 1) for each in others]
        forward, backward = ([len(self.answers[e, r]) for e in self.holders(r)] for r in (self.relation, back))
        fans = [value for sizes in (forward, backward) for value in (log(mean(sizes)), np.mean(np.array(sizes) > 1))]
        loops = sum(entity in self.answers[entity, back] for entity in self.holders(back))
        return {
            "degree": degree,
            "no_facts": degree == 0,
            "times_an_answer": len(self.answers.get((candidate, back), ())),
            "never_an_answer": (candidate, back) not in self.answers,
            "own_answers": len(self.answers.get((candidate, self.relation), ())),
            "best_role_fit": max(fits, default=0),
            "mean_role_fit": mean(fits),
            "subject_degree": len(self.linked[self.row]),
            "subject_no_facts": not self.linked[self.row],
            "known_answers": len(self.known),
            "no_known_answer": not self.known,
            "relation": [log(1 + sum(forward)), *fans, loops / sum(forward)],
        }

    def names(self, candidate):
        records = self.model.entities.select("label", "text").rows()
        texts = [set(split_words(f"{label} {text or ''}")) for label, text in records]
        documents = Counter(word for text in texts for word in text)

        def weight(words):
            return sum(log((len(texts) + 1) / documents[word]) for word in words)

        name, subject_name = (set(name_words(records[each][0])) for each in (candidate, self.row))
        text, subject_text = texts[candidate], texts[self.row]
        return {
            "share_of_name_in_subject_text": weight(name & subject_text) / weight(name),
            "name_in_subject_text": weight(name & subject_text),
            "share_of_subject_name_in_text": weight(subject_name & text) / weight(subject_name),
            "subject_name_in_text": weight(subject_name & text),
            "name_cosine": weight(name & subject_name) / (weight(name) * weight(subject_name)) ** 0.5,
            "shared_words": weight(text & subject_text),
            "words": len(text),
            "subject_words": len(subject_text),
        }

    def similarity(self, candidate):
        sides = [
            each.vectors.astype(float) - each.vectors[each.present].mean(0) for each in self.model.modalities.values()
        ]
        sides = [side * each.present[:, None] for side, each in zip(sides, self.model.modalities.values(), strict=True)]
        spaces = self.ranker.embeddings, *sides, self.model.mined.propagated.code.astype(float)
        units = [each / np.maximum(np.linalg.norm(each, axis=1, keepdims=True), 1e-9) for each in spaces]

        def cosines(entity, others):
            return [[unit[entity] @ unit[other] for other in others] for unit in units]

        def regressed(entity, pair):
            fitted = self.ridge[entity, self.pairs.index(pair)] if pair in self.pairs else 0
            return np.arcsinh(similarity.RIDGE_GAIN * fitted)

        to_answers = cosines(candidate, spread(self.known, similarity.SAMPLED_ANSWERS))
        near = set(spread(self.linked[self.row], similarity.SAMPLED_PEERS)) - {candidate}
        peers, _ = at_most(self.answers.get((candidate, self.relation ^ 1), []), similarity.SAMPLED_PEERS)
        return {
            "cosine_to_subject": [each[0] for each in cosines(candidate, [self.row])],
            "best_cosine_to_answers": [max([0, *each]) for each in to_answers],
            "mean_cosine_to_answers": list(map(mean, to_answers)),
            "best_cosine_to_neighbours": [max([0, *each]) for each in cosines(candidate, near)],
            "best_subject_cosine_to_peers": [max([0, *each]) for each in cosines(self.row, peers)],
            "mean_subject_cosine_to_peers": list(map(mean, cosines(self.row, peers))),
            "ridge_from_peers": regressed(self.row, (self.relation, candidate)),
            "ridge_from_answers": regressed(candidate, (self.relation ^ 1, self.row)),
        }

    def attributes(self, candidate):
        """This graph has none. `tests/test_attributes.py` has their definitions."""
        return {"attribute_odds": [0, 0, 0], "type_lift": 0, "type_lift_for_subject": 0}

    def texts(self, candidate):
        """This graph has no text matcher. `tests/test_text_match.py` has their definitions."""
        return {"text_match": 0, "text_prior": 0, "text_match_below_best": 0}

    def rarity(self, candidate):
        table = degree_rarity(np.array([len(self.linked[each]) for each in self.entities]))
        return dict(zip(("good_turing_ratio", "degree_quantile"), table[len(self.linked[candidate])], strict=True))


@pytest.mark.parametrize(
    ("entity", "name", "backward"),
    [("person3", "born_in", 0), ("person8", "knows", 0), ("city4", "lives_in", 1), ("country2", "citizen_of", 1)],
)
def test_every_feature_equals_its_definition(predictor, monkeypatch, entity, name, backward):
    ranker, vocabulary = predictor.ranker, predictor.vocabulary
    monkeypatch.setattr(ranker, "every_feature", True)
    row, relation = vocabulary.entities.row(entity), 2 * vocabulary.relations.row(name) + backward
    [(rows, values)] = ranker.shortlists([Question(ranker.subject(row), relation, True)])
    plain = Reference(ranker, row, relation)
    assert rows[: ranker.depth].tolist() == plain.top
    assert len(set(rows) - set(plain.known)) == len(rows)
    # Cosines and the ridge's weights are rounded to int8.
    tolerances = {"scores": 1e-3, "paths": 1e-3, "roles": 1e-4, "names": 1e-4, "similarity": 0.06, "rarity": 1e-5}
    tolerances |= {"attributes": 0, "texts": 0}
    for place in [*range(8), *range(8, len(rows), 9)]:
        expected = {}
        for family, tolerance in tolerances.items():
            for feature, value in getattr(plain, family)(int(rows[place])).items():
                gain, each = FEATURES[feature]
                columns = [f"{feature}.{part}" for part in each] or [feature]
                for column, one in zip(columns, np.atleast_1d(value).astype(float), strict=True):
                    expected[column] = pytest.approx(np.log1p(gain * one) if gain else one, abs=tolerance)
        assert dict(zip(COLUMNS, values[place].tolist(), strict=True)) == expected


def test_leaving_out_the_optional_features_changes_no_other_and_no_answer(predictor, monkeypatch):
    ranker = predictor.ranker
    questions = [Question(ranker.subject(row), row % 6, True) for row in range(0, len(ranker.embeddings), 7)]

    def gathered():
        features = np.concatenate([values for _, values in ranker.shortlists(questions)])
        return features, [each.order.shortlist_scores.tolist() for each in ranker.rank(questions)]

    assert ranker.model.stage.reranker
    usual, scores = gathered()
    monkeypatch.setattr(ranker, "every_feature", True)
    every, scores_from_every = gathered()
    assert every[:, OPTIONAL].any(0).all()
    np.testing.assert_array_equal(usual, every * ~OPTIONAL)
    assert scores == scores_from_every
