from demo_model import demo_bundle

from mckgc.model import Predictor


def test_evidence_claims_only_the_mentions_that_texts_make(tmp_path_factory):
    predictor = Predictor.load(demo_bundle(tmp_path_factory))

    def mentioned(head, relation, candidates):
        found = predictor.predict_tail(head, relation, candidates=candidates, exclude_known=False, explain=True)
        return {each.mention.mentioned for answer in found for each in answer.evidence if each.mention}

    assert "nukus" not in mentioned("tonga", "capital", ["nukus"])
    assert "nukualofa" in mentioned("tonga", "capital", ["nukualofa"])
    for city in ("juba", {"label": "Wau", "text": "A city in South Sudan."}):
        assert {"sudan", "south_sudan"} & mentioned(city, "located_in", ["sudan", "south_sudan"]) == {"south_sudan"}
    heads = predictor.predict_head("located_in", "sudan", candidates=["juba"], explain=True)
    assert all(each.mention.mentioned != "sudan" for each in heads[0].evidence if each.mention)
