"""What can be asked of a model. Python callers, bulk files and HTTP all validate through these."""

import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from typing import Annotated, Any, Literal, Self, SupportsFloat, TypedDict

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from mckgc.model.errors import InvalidRequestError
from mckgc.model.schema.messages import describe

MAX_K = 1_000
MAX_ID_LENGTH = 2_048
MAX_LIST_LENGTH = 10_000
MAX_BATCH = 1_000
MAX_TEXT_LENGTH = 20_000
MAX_NEW_FACTS = 200
MAX_NEW_ATTRIBUTES = 1_000
MAX_VALUE_LENGTH = 100

Id = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH)]
Ids = Annotated[list[Id], Field(max_length=MAX_LIST_LENGTH)]
EntityId = Annotated[Id, Field(description="An entity's id.")]
AssumeMissing = Annotated[
    bool, Field(description="The graph is known to lack an answer, so probabilities share out among the candidates.")
]
Count = Annotated[int, Field(ge=1, le=MAX_K)]

_HEAD = AliasChoices("head", "h")
_RELATION = AliasChoices("relation", "r")
_TAIL = AliasChoices("tail", "t")


def _attribute_value(value: object) -> str | float | None:
    """From Python, a date or any kind of number is taken too. NaN is how a DataFrame says that there is no value."""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, SupportsFloat) and not isinstance(value, bool):
        with suppress(OverflowError):
            if not math.isinf(value):
                return None if math.isnan(value) else float(value)
        raise ValueError("give a finite number")
    if value is None or (isinstance(value, str) and len(value) <= MAX_VALUE_LENGTH):
        return value
    raise ValueError('give a number, or a date such as "1999-12-31"')


AttributeValue = Annotated[str | float | None, BeforeValidator(_attribute_value)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class NewFact(Strict):
    """A fact about a new entity: `tail` when the new entity is the head, `head` when it is the tail."""

    model_config = ConfigDict(
        json_schema_extra={
            "oneOf": [{"required": [end], "properties": {end: {"type": "string"}}} for end in ("head", "tail")]
        }
    )

    relation: Id = Field(validation_alias=_RELATION)
    head: Id | None = Field(None, validation_alias=_HEAD)
    tail: Id | None = Field(None, validation_alias=_TAIL)

    @model_validator(mode="after")
    def _has_one_end(self) -> Self:
        if (self.head is None) == (self.tail is None):
            raise ValueError("give either head or tail; the new entity is the other end")
        return self


class NewEntity(Strict):
    """An entity the graph lacks, described by any mix of text, a picture, facts, attributes and types."""

    model_config = ConfigDict(json_schema_extra={"minProperties": 1})

    label: str | None = Field(None, max_length=MAX_ID_LENGTH, description="Its name.")
    text: str | None = Field(None, max_length=MAX_TEXT_LENGTH, description="A description of it.")
    image: str | None = Field(None, description="The bytes of an image file, in base64.")
    facts: list[NewFact] = Field([], max_length=MAX_NEW_FACTS, description="Its links to known entities.")
    attributes: dict[Id, AttributeValue] = Field(
        {}, max_length=MAX_NEW_ATTRIBUTES, description="Numbers, and dates in ISO 8601, by their names in the graph."
    )
    types: Ids = Field([], description="Its types, among those of the graph.")

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.label or self.text or self.image or self.facts or self.attributes or self.types):
            raise ValueError("describe the new entity by a label, text, an image, facts, attributes or types")
        return self


class Options(Strict):
    k: Count = Field(10, description="How many predictions to return.")
    exclude_known: bool = Field(True, description="Hide facts that the graph already has.")
    rerank: bool = Field(True, description="False ranks by the embedding score alone.")
    candidates: Ids | None = Field(None, description="Only these ids.")
    exclude: Ids | None = Field(None, description="Never these ids.")
    types: Ids | None = Field(None, description="Only entities of these types.")
    explain: bool = Field(False, description="Add the graph's supporting facts to each prediction.")
    assume_missing: AssumeMissing = False
    min_probability: float = Field(0, ge=0, le=1, description="Leave out predictions below this; none may be left.")


class OptionArguments(TypedDict, total=False):
    """`Options` as keyword arguments."""

    k: int
    exclude_known: bool
    rerank: bool
    candidates: list[str] | None
    exclude: list[str] | None
    types: list[str] | None
    explain: bool
    assume_missing: bool
    min_probability: float


class TailQuery(Options):
    head: Id | NewEntity = Field(validation_alias=_HEAD)
    relation: Id = Field(validation_alias=_RELATION)


class HeadQuery(Options):
    relation: Id = Field(validation_alias=_RELATION)
    tail: Id | NewEntity = Field(validation_alias=_TAIL)


class RelationQuery(Options):
    """`candidates` and `exclude` hold relation ids here, and `types` does not apply."""

    head: Id | NewEntity = Field(validation_alias=_HEAD)
    tail: Id | NewEntity = Field(validation_alias=_TAIL)


Query = TailQuery | HeadQuery | RelationQuery


class BatchRequest(Strict):
    queries: list[Any] = Field(
        max_length=MAX_BATCH, description="Tail, head or relation queries: the slot that is left out is predicted."
    )


class Triple(Strict):
    head: Id = Field(validation_alias=_HEAD)
    relation: Id = Field(validation_alias=_RELATION)
    tail: Id = Field(validation_alias=_TAIL)


End = str | NewEntity | dict[str, Any]
AnyTriple = Triple | Mapping[str, str] | tuple[str, str, str]


def triple_fields(triple: object) -> object:
    """A triple as Python callers may write it, in the form that `Triple` validates."""
    if isinstance(triple, tuple | list) and len(triple) == 3:
        return dict(zip(("head", "relation", "tail"), triple, strict=True))
    return dict(triple) if isinstance(triple, Mapping) else triple


class ScoreRequest(Strict):
    triples: list[Triple] = Field(max_length=MAX_BATCH)
    rerank: bool = Field(True, description="False gives the embedding score alone.")
    explain: bool = Field(False, description="Add the graph's supporting facts to each triple.")
    assume_missing: AssumeMissing = False


class Lookup(BaseModel):
    """Look-ups arrive in a URL's query string, so numbers may be written as text."""

    model_config = ConfigDict(extra="forbid")


class NeighborsRequest(Lookup):
    id: EntityId
    k: Count = Field(10, description="How many neighbours to return.")
    by: Literal["embedding", "graph"] = Field("embedding", description="Similar entities, or linked ones.")
    offset: int = Field(0, ge=0, lt=2**31, description="Rows to skip, with `by=graph`.")
    types: Ids | None = Field(None, min_length=1, description="Only entities of these types. Repeat it for several.")


class EntityRequest(Lookup):
    id: EntityId
    embedding: bool = Field(False, description="Add its fused embedding.")


class SearchRequest(Lookup):
    q: str = Field("", max_length=MAX_ID_LENGTH, description="Part of a label or an id.")
    k: Count = Field(10, description="How many entities to return.")


class RelationsRequest(Lookup):
    q: str = Field("", max_length=MAX_ID_LENGTH, description="Part of a label or an id.")


class GatesRequest(Lookup):
    id: EntityId
    relation: Id = Field(description="A relation's id.")
    predict: Literal["tail", "head"] = Field("tail", description="The slot that the query leaves open.")


Request = (
    Query
    | BatchRequest
    | ScoreRequest
    | NeighborsRequest
    | EntityRequest
    | SearchRequest
    | RelationsRequest
    | GatesRequest
)


def validate[RequestT: BaseModel](kind: type[RequestT], fields: object) -> RequestT:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise InvalidRequestError(describe(error)) from None


def parse_query(fields: object) -> Query:
    """One item of a batch, whose kind is given by the slot it leaves out."""
    if isinstance(fields, Query):
        return fields
    if not isinstance(fields, dict):
        raise InvalidRequestError("a query is an object with two of head, relation and tail")
    if "tail" not in fields and "t" not in fields:
        return validate(TailQuery, fields)
    if "head" not in fields and "h" not in fields:
        return validate(HeadQuery, fields)
    if "relation" not in fields and "r" not in fields:
        return validate(RelationQuery, fields)
    raise InvalidRequestError("a query gives two of head, relation and tail; the third is predicted")
