"""pydantic's faults in the words of whoever wrote the request or the settings."""

import re
from collections import defaultdict

from pydantic import ValidationError
from pydantic_core import ErrorDetails

MAX_LISTED_FAULTS = 20_000
FAULTS_SHOWN = 3

_FIELD = re.compile(r"\w+")
_OBJECT_EXPECTED = ("model_type", "model_attributes_type", "dict_type")
_REWORDED = {
    **dict.fromkeys(_OBJECT_EXPECTED, "Input should be an object"),
    "extra_forbidden": "Unknown field",
    "string_type": "Input should be a string, in quotes",
}
_NEITHER = "Input should be an id in quotes, or an object that describes a new entity"


def describe(error: ValidationError, whole: str = "request") -> str:
    """The first few faults, each with its field, or with `whole`. The input is left out: it may be huge."""
    if error.error_count() > MAX_LISTED_FAULTS:
        # pydantic lists all of them or none, and listing a million takes seconds.
        return f"{whole}: {error.error_count():,} unknown or malformed fields"
    by_field: dict[str, list[str]] = defaultdict(list)
    # pydantic tries both an id and a new entity, and also reports the one that the input plainly was not.
    mismatches: dict[str, int] = defaultdict(int)
    for fault in error.errors(include_url=False, include_input=False, include_context=False):
        field = ".".join(str(part)[:80] for part in _without_validators(fault)) or whole
        if fault["type"] in ("string_type", *_OBJECT_EXPECTED) and fault["loc"] and _is_validator(fault["loc"][-1]):
            mismatches[field] += 1
            if mismatches[field] == 2:
                by_field[field].append(_NEITHER)
        else:
            by_field[field].append(_message(fault))
    faults = [f"{field}: {message}" for field, messages in by_field.items() for message in messages]
    return "; ".join(faults[:FAULTS_SHOWN])


def _is_validator(part: str | int) -> bool:
    """A member of a union is named in a fault's place, as `constrained-str` or `function-after[...]`."""
    return isinstance(part, str) and not _FIELD.fullmatch(part)


def _without_validators(fault: ErrorDetails) -> list[str | int]:
    """An unknown field's name is the user's own, whatever it looks like."""
    place = fault["loc"]
    own = len(place) - (fault["type"] == "extra_forbidden")
    return [*(part for part in place[:own] if not _is_validator(part)), *place[own:]]


def _message(fault: ErrorDetails) -> str:
    return _REWORDED.get(fault["type"]) or fault["msg"].removeprefix("Value error, ").replace(" after validation", "")
