import pytest
from demo_model import demo_bundle

from mckgc.model import Predictor
from mckgc.model.evidence.mentions import find_mention

RIVALS = ["South Sudan", "Guinea-Bissau", "Papua New Guinea"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("South Sudan", "A city in South Sudan."),
        ("Sudan", "Between South Sudan and Sudan."),
        ("Sudan", "To the south, Sudan."),
        ("Nuku‘alofa", "Its capital is Nuku'alofa."),
        ("Spain", "Spain’s second city."),
        ("São Paulo", "Born in SAO PAULO."),
        ("São Paulo", "Born in Sa\u0303o Paulo."),
        ("St. Kitts & Nevis", "In Saint Kitts and Nevis."),
        ("Paris (Texas)", "Filmed in Paris."),
        ("Mamma Mia!", "She starred in Mamma Mia and others."),
        ("Djibouti", "A city in Djibouti."),
    ],
)
def test_a_whole_name_is_a_mention(name, text):
    assert find_mention(name, "Djibouti", text, RIVALS) == text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Nukus", "Its capital is Nuku'alofa."),
        ("Nuku", "Its capital is Nuku'alofa."),
        ("Sudan", "A city in South Sudan."),
        ("Guinea", "From Guinea-Bissau to Papua New Guinea."),
        ("South Africa", "In Africa, south of the desert."),
        ("South Sudan", "It lies to the south. Sudan is near."),
        ("Mexico", "Mexico City is large."),
        ("Mexico City", None),
    ],
)
def test_a_part_of_a_word_or_of_a_longer_name_is_no_mention(name, text):
    assert find_mention(name, "Mexico City", text, RIVALS) is None


def test_a_labels_qualifier_is_a_mention():
    assert find_mention("Texas", "Paris, Texas", None, []) == "Paris, Texas"


def test_the_excerpt_is_around_the_whole_name():
    text = f"South Sudan {'x' * 200} in Sudan {'y' * 200}"
    assert find_mention("Sudan", "Nile", text, RIVALS) == f"…{'x' * 76} in Sudan {'y' * 79}…"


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
