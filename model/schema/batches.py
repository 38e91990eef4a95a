"""What a request will cost, judged before its queries are validated, and cutting a batch to size."""

from collections.abc import Iterator, Sequence

from mckgc.model.schema.requests import MAX_K, BatchRequest, NewEntity, Options

DEFAULT_MAX_ANSWERS = 250_000
"""Over HTTP, where a batch's answer is held whole until it has been read."""
_DEFAULT_K: int = Options.model_fields["k"].default


def answers_asked(query: object) -> int:
    """A query's `k`. A bad query gets an error instead, which counts as one answer."""
    k = query.get("k", _DEFAULT_K) if isinstance(query, dict) else getattr(query, "k", 1)
    return k if isinstance(k, int) and 1 <= k <= MAX_K else 1


def slices[QueryT](queries: Sequence[QueryT], most_queries: int, most_answers: int) -> Iterator[Sequence[QueryT]]:
    """The queries in order, in parts within both bounds. No queries give one empty part."""
    start = answers = 0
    for position, query in enumerate(queries):
        asked = answers_asked(query)
        if position > start and (position - start == most_queries or answers + asked > most_answers):
            yield queries[start:position]
            start, answers = position, 0
        answers += asked
    yield queries[start:]


def new_entity_fields(request: object) -> set[str]:
    """The fields that the request's new entities fill in."""
    ends: list[object]
    if isinstance(request, BatchRequest):
        queries = (query for query in request.queries if isinstance(query, dict))
        ends = [query[slot] for query in queries for slot in ("head", "h", "tail", "t") if slot in query]
    else:
        ends = [getattr(request, "head", None), getattr(request, "tail", None)]
    described = [vars(end) if isinstance(end, NewEntity) else end for end in ends if not isinstance(end, str | None)]
    return {name for fields in described if isinstance(fields, dict) for name, value in fields.items() if value}
