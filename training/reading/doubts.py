"""Signs that a table which passes for plain triples means something else."""

from collections.abc import Iterable, Iterator

import polars as pl

from mckgc.model.errors import DataError
from mckgc.training.reading.columns import DIRECTIONS, NEGATING, NO, TRIPLES, plain_name
from mckgc.training.reading.files import TRY_INIT, some

_ROWS_TO_JUDGE = 30
"""A file with fewer rows may well have a different relation on each."""
_ADVICE = f"If these are plain triples, give them a header that names the head, relation and tail. Otherwise {TRY_INIT}"
_NUMBER = r"^[-+]?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?$"
_FRACTION = r"^[0-9]*\.[0-9]+$"


def refuse_doubtful_shape(facts: pl.DataFrame, origin: str) -> None:
    """For a table whose columns are known only by their order."""
    facts = facts.drop_nulls(TRIPLES.ids)
    if len(facts) and (doubt := _doubt(facts)):
        raise DataError(f"{origin}: {doubt}. {_ADVICE}")


def _doubt(facts: pl.DataFrame) -> str | None:
    (heads, middles, tails), rows = (facts[name].unique() for name in TRIPLES.ids), len(facts)

    def shared(one: pl.Series, other: pl.Series) -> int:
        return int(one.is_in(other.implode()).sum())

    if in_brackets(heads, tails):
        return "each row stands in brackets, which would become part of its ids. Remove them"
    whole = [column.str.contains("^[0-9]+$").all() for column in (heads, middles, tails)]
    if tails.str.contains(_NUMBER).all():
        fractions = tails.str.contains(".", literal=True).any() and not heads.str.contains(_FRACTION).any()
        if fractions or (not whole[0] and 2 * shared(middles, heads) > len(middles)):
            return f"the third column holds numbers such as {tails.min()!r}, which look like weights and not entities"
    # Relations are the few values that no other column shares, unless every id is a number.
    for odd, ends, order in ((tails, heads, "head, tail, relation"), (heads, tails, "relation, head, tail")):
        apart = not shared(odd, middles) and not shared(odd, ends)
        link_up = apart and len(odd) < len(middles) < 2 * shared(middles, ends)
        # One head with many relations is how facts about a new entity look.
        far_fewer = 4 * len(odd) <= min(len(middles), len(ends)) and (len(odd) > 1 or odd is tails)
        if link_up or (far_fewer and (apart or all(whole))):
            return f"the columns look like {order}"
    if rows >= _ROWS_TO_JUDGE and len(middles) >= 0.9 * rows:
        return f"{rows:,} rows would give {len(middles):,} relations, such as {some(middles.sort(), 2)}"
    return None


def in_brackets(firsts: pl.Series, lasts: pl.Series) -> bool:
    """Whether rows are written as `(a, r, b)`. Ids such as `(a)` close their own brackets."""
    opened = firsts.str.count_matches(r"[(\[{<]") > firsts.str.count_matches(r"[)\]}>]")
    return (firsts.str.contains(r"^[(\[{<]") & opened).all() and lasts.str.contains(r"[)\]}>][,;.]?$").all()


def refuse_unknown_header(facts: pl.DataFrame, origin: str) -> None:
    """A first row that is unlike the rest, and whose ids they never use, names the columns."""
    if facts.is_empty():
        return
    line, first, rest = facts["line"][0], facts.select(TRIPLES.ids).row(0), facts[1:]
    names = [name for name in first if len(name) > 1 and TRIPLES.column_of(name)]
    relation_recurs = (rest["relation"] == first[1]).any()
    ends = pl.concat([rest["head"], rest["tail"]])
    alone = not relation_recurs and not ends.is_in(first[::2]).any()
    coded = len(rest) >= 2 and ends.str.contains("[0-9:/]").all() and all(map(str.isalpha, map(plain_name, first)))
    if (
        (len({TRIPLES.column_of(name) for name in names}) >= 2 and not relation_recurs)
        or (first == ("0", "1", "2") and not ends.str.contains(_NUMBER).all())
        or (alone and any(plain_name(name) not in ("type", "label") for name in names))
        or (alone and (coded or 0 < 10 * rest["relation"].n_unique() <= len(rest)))
    ):
        raise DataError(f"{origin}, line {line}: {some(first)} may be a header or a fact. {_ADVICE}")


def true_facts(chunks: Iterable[pl.DataFrame], origin: str, notes: list[str]) -> Iterator[pl.DataFrame]:
    """Leaves out negated rows, and refuses ids or relations that the further columns contradict."""
    typed, negated, only_directions = [], 0, None
    for chunk in chunks:
        if "negated" in chunk:
            mark = pl.col("negated").fill_null("").str.strip_chars().str.to_lowercase()
            unclear = chunk.filter(~mark.is_in([*NEGATING, *NO, ""]))
            for place, value in unclear.select(pl.first(), "negated").head(1).iter_rows():
                raise DataError(
                    f"{origin}, {chunk.columns[0]} {place}: {value!r} may mark this row as false. {TRY_INIT}"
                )
            negated += chunk.select(mark.is_in(NEGATING).sum()).item()
            chunk = chunk.filter(~mark.is_in(NEGATING))
        if "direction" in chunk and chunk["direction"].count():
            directions = chunk["direction"].str.to_lowercase().is_in(DIRECTIONS).all()
            only_directions = directions and only_directions is not False
        for end in ("head", "tail"):
            if f"{end}_type" in chunk:
                typed.append(chunk.select(id=end, type=pl.col(f"{end}_type").replace("", None)).drop_nulls().unique())
        yield chunk
    if only_directions:
        raise DataError(f"{origin}: the column Type says whether an edge is directed, and is no relation. {TRY_INIT}")
    if typed:
        _refuse_shared_ids(pl.concat(typed).unique().sort("id", "type"), origin)
    if negated:
        notes.append(f"{origin}: left out the rows that are marked as negated: {negated:,}.")


def _refuse_shared_ids(typed: pl.DataFrame, origin: str) -> None:
    # An IRI or a CURIE names one thing, however many types it has.
    shared = typed.filter(pl.col("id").is_duplicated(), ~pl.col("id").str.contains(":", literal=True))
    if len(shared):
        (entity_id, one), (_, other) = shared.head(2).iter_rows()
        raise DataError(
            f"{origin}: the id {entity_id!r} has the types {one!r} and {other!r}, so it may name two entities. "
            + TRY_INIT
        )
