import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mckgc.cli.main import main
from mckgc.model.errors import InvalidRequestError
from mckgc.model.schema.requests import validate
from mckgc.service.routes import ROUTES, TAIL

INSIDES = re.compile(r"constrained-|function-|Value error|validation|instance of|NewEntity|NewFact|Triple|list\[")
FIELDS = ["head", "h", "relation", "tail", "t", "k", "label", "text", "image", "facts", "triples", "queries", "types"]
VALUES = st.recursive(
    st.sampled_from([None, True, 7, 1.5, "", "a", "a" * 30_000, ["a"] * 10_001]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS), inner, max_size=3),
    max_leaves=6,
)


def refusals(route, fields):
    """Over HTTP, and from Python."""
    for parse in (lambda: route.parse(json.dumps(fields).encode()), lambda: validate(route.request, fields)):
        try:
            parse()
        except InvalidRequestError as error:
            yield str(error)


@pytest.mark.parametrize(
    ("head", "message"),
    [
        (7, "head: Input should be an id in quotes, or an object that describes a new entity"),
        ("", "head: String should have at least 1 character"),
        ({"text": "a" * 30_000}, "head.text: String should have at most 20000 characters"),
        ({}, "head: describe the new entity by a label, text, an image, facts, attributes or types"),
        ({"facts": [7]}, "head.facts.0: Input should be an object"),
        ({"facts": [{"relation": 7, "tail": "a"}]}, "head.facts.0.relation: Input should be a string, in quotes"),
        ({"label": "a", "birth-date": 1}, "head.birth-date: Unknown field"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_fault_is_told_once_in_the_callers_words(head, message):
    assert list(refusals(TAIL, {"head": head, "relation": "r"})) == [message] * 2


@settings(max_examples=300)
@given(
    st.sampled_from([route for route in ROUTES if route.method == "POST"]),
    st.dictionaries(st.sampled_from(FIELDS), VALUES, max_size=3),
)
def test_no_message_shows_a_validators_insides(route, fields):
    for message in refusals(route, fields):
        assert message
        assert not INSIDES.search(message)


def test_a_fault_of_the_settings_is_not_called_one_of_a_request(capsys):
    assert main(["serve", "bundle", "--api-keys=same", "--admin-key=same"]) == 1
    assert capsys.readouterr().err == "mckgc: error: settings: the admin key must differ from every API key\n"
