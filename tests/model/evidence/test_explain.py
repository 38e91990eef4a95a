import pytest


@pytest.fixture(scope="module")
def facts(graph_folder):
    return {tuple(line.split("\t")) for line in (graph_folder / "train.tsv").read_text().splitlines()}


@pytest.mark.parametrize("relation", ["born_in", "citizen_of", "knows", "lives_in"])
@pytest.mark.parametrize("direction", ["tail", "head"])
def test_evidence_is_a_chain_of_the_graphs_own_facts_and_never_the_fact_itself(predictor, facts, relation, direction):
    explained = 0
    for head, _, tail in sorted(fact for fact in facts if fact[1] == relation)[:15]:
        given = {"head": head} if direction == "tail" else {"tail": tail}
        [found] = predictor.predict_batch(
            [given | {"relation": relation, "explain": True, "exclude_known": False}]
        ).results
        for prediction in found:
            claim = (head, relation, prediction.id) if direction == "tail" else (prediction.id, relation, tail)
            for evidence in prediction.evidence:
                cited = [(fact.head, fact.relation, fact.tail) for fact in evidence.facts]
                assert set(cited) <= facts - {claim}
                links = [(h, t) for h, _, t in cited]
                links += [(evidence.mention.entity, evidence.mention.mentioned)] if evidence.mention else []
                ends = [entity for link in links for entity in link]
                assert {entity for entity in ends if ends.count(entity) == 1} == {claim[0], claim[2]}
                assert 0 < evidence.confidence < 1
                explained += 1
    assert explained > 10


def test_a_birthplace_named_in_the_text_is_predicted_with_its_mention(predictor, facts):
    person = next(f"person{n}" for n in range(240) if not any(fact[:2] == (f"person{n}", "born_in") for fact in facts))
    [best] = predictor.predict_tail(person, "born_in", k=1, explain=True)
    evidence = best.evidence[0]
    assert (evidence.kind, evidence.rule) == ("mention", "mentions(X, Y) => born_in(X, Y)")
    assert evidence.mention.excerpt == f"Was born in {best.label}."


def test_a_rule_reads_the_same_from_either_end(predictor, facts):
    person, _, city = min(fact for fact in facts if fact[1] == "born_in")
    options = {"explain": True, "exclude_known": False}
    [as_tail] = predictor.predict_tail(person, "born_in", candidates=[city], **options)
    [as_head] = predictor.predict_head("born_in", city, candidates=[person], **options)
    assert as_tail.evidence[0].rule == as_head.evidence[0].rule


def test_evidence_is_empty_when_there_is_none_and_absent_unless_asked(predictor):
    assert predictor.predict_tail("person1", "born_in", candidates=["firm1"], explain=True)[0].evidence == []
    assert predictor.predict_tail("person1", "born_in")[0].evidence is None
