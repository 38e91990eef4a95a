import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mckgc.model.graph.roles import gap
from mckgc.model.graph.rows import both_directions
from mckgc.model.ranking.questions import Question
from mckgc.model.scoring.calibration import probabilities
from mckgc.model.scoring.classifier import HIGHEST, INPUTS, LEAST_GAP, describe_facts


def ranked_facts(ranker, row, relation):
    [ranked] = ranker.rank([Question(ranker.subject(row), relation, True)])
    return ranked, ranker.listed_facts(ranked, 12)


@given(row=st.integers(0, 299), relation=st.integers(0, 13))
def test_each_input_equals_its_plain_definition(predictor, row, relation):
    ranker = predictor.ranker
    edges, links = (
        set(map(tuple, both_directions(it).tolist())) for it in (predictor.triples, ranker.model.mined.links)
    )
    links |= edges
    _, facts = ranked_facts(ranker, row, relation)
    inputs, has_twin = describe_facts(ranker.truth.tables, facts)
    rules = ranker.model.mined.rules
    direct = range(rules.first_child[relation], rules.first_child[relation + 1])

    def end(entity, role):
        count = sum(edge[:2] == (entity, role) for edge in edges)
        gaps = np.log(np.array(gap(ranker.truth.counts, entity, role, count)) + LEAST_GAP)
        return [*gaps, np.log1p(count), count == 0, np.log1p(sum(edge[0] == entity for edge in edges))]

    for place, candidate in enumerate(facts.rows.tolist()):
        odds, ends = np.clip(facts.conditional[place], -20, 8), (end(row, relation), end(candidate, relation ^ 1))
        rule = max([0, *(rules.confidence[n] for n in direct if (row, rules.relation[n], candidate) in links)])
        scores = ranker.embeddings[candidate] @ np.column_stack([facts.vector, facts.reverse])
        first = [np.log(probabilities(odds)), min(ends[0][0], ends[1][0]), odds, *scores, rule, rule > 0]
        expected = [*first, *ends[0], *ends[1], *ranker.model.mined.profile.statistics[relation]]
        assert inputs[place] == pytest.approx(np.array(expected), abs=1e-4)
        assert has_twin[place] == ((row, ranker.truth.counts.twin_role[relation], candidate) in edges)


@given(row=st.integers(0, 299), relation=st.integers(0, 13))
def test_the_compiled_network_equals_its_matrix_form(predictor, row, relation):
    ranker, (ranked, facts) = predictor.ranker, ranked_facts(predictor.ranker, row, relation)
    weight, bias, output = classifier = ranker.model.stage.reranked_classifier
    inputs, has_twin = describe_facts(ranker.truth.tables, facts)
    odds, twin_chance = ranker.truth.odds[relation]
    conditional, gaps = (np.exp(inputs[:, INPUTS.index(name)].astype(np.float64)) for name in INPUTS[:2])
    prior = conditional * np.minimum(1, odds * gaps)
    hidden = np.hstack([inputs, ranked.evidence[: len(inputs)]]) @ weight + bias[relation]
    corrected = probabilities(
        np.log(conditional * odds * gaps.clip(0, 10)) + hidden[:, -1] + hidden[:, :-1].clip(0) @ output
    )
    for fitted, chances in ((None, prior), (classifier, corrected)):
        expected = np.minimum(HIGHEST, np.where(has_twin, twin_chance, chances))
        assert ranker.truth.chances(fitted, facts, ranked.evidence) == pytest.approx(expected, rel=1e-3)
