"""OpenKE's layout: facts as numbers in the order head, tail, relation, with maps from ids to numbers."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import polars as pl

from mckgc.model.errors import DataError
from mckgc.training.reading.columns import ENTITIES, TRIPLES
from mckgc.training.reading.files import CHUNK_ROWS, naming_failures, open_text
from mckgc.training.reading.tables import with_usable_ids

_ID_AND_NUMBER = r"^(?<id>.*\S)\s+(?<number>[0-9]{1,18})\s*$"
_THREE_NUMBERS = r"^\s*(?<head>[0-9]{1,18})\s+(?<tail>[0-9]{1,18})\s+(?<relation>[0-9]{1,18})\s*$"


def read_id_map(path: Path) -> pl.DataFrame:
    """`id` and `number`, sorted by number."""
    chunks = with_usable_ids(_read_lines(path, _ID_AND_NUMBER, "an id and its number"), ENTITIES, str(path))
    empty = pl.DataFrame(schema={"line": pl.UInt32, "id": pl.String, "number": pl.String})
    table = pl.concat([empty, *chunks]).cast({"number": pl.Int64})
    for column in ("id", "number"):
        repeats = table.filter(~pl.col(column).is_first_distinct())
        for line, value in repeats.select("line", column).head(1).iter_rows():
            raise DataError(f"{path}, line {line}: the {column} {value!r} was already given.")
    return table.drop("line").sort("number")


def matrix_order(id_map: pl.DataFrame) -> pl.Series:
    """The id of each row of a matrix indexed by the map's numbers; null where the numbering has a gap."""
    rows = pl.DataFrame({"number": pl.int_range(len(id_map), eager=True)})
    return rows.join(id_map, "number", "left", maintain_order="left")["id"]


def read_numbered_facts(path: Path, entities: pl.DataFrame, relations: pl.DataFrame) -> Iterator[pl.DataFrame]:
    for chunk in _read_lines(path, _THREE_NUMBERS, "the numbers of a head, a tail and a relation"):
        facts = {}
        for column, id_map in zip(TRIPLES.ids, (entities, relations, entities), strict=True):
            numbers = chunk[column].cast(pl.Int64)
            places = id_map["number"].search_sorted(numbers)
            found = id_map.select(pl.all().gather(places, null_on_oob=True))
            for line, number in chunk.filter(found["number"].ne_missing(numbers))["line", column].head(1).iter_rows():
                name = "relation2id.txt" if column == "relation" else "entity2id.txt"
                raise DataError(
                    f"{path}, line {line}: the {column} {number} is not in {name}. "
                    "The columns of this layout are head, tail, relation."
                )
            facts[column] = found["id"]
        yield pl.DataFrame(facts)


def _read_lines(path: Path, pattern: str, expected: str) -> Iterator[pl.DataFrame]:
    """The pattern's groups in each line. A first line that is one number must count the others."""
    promised, count, start = None, 0, 1
    with naming_failures(path), open_text(path) as file:
        while lines := list(islice(file, CHUNK_ROWS)):
            chunk = pl.DataFrame({"text": lines}).with_row_index("line", start)
            if start == 1 and lines[0].strip().isdecimal():
                promised, chunk = int(lines[0]), chunk[1:]
            start += len(lines)
            chunk = chunk.filter(pl.col("text").str.contains(r"\S"))
            groups = chunk["text"].str.extract_groups(pattern).struct.unnest()
            for line, text in chunk.filter(groups.to_series().is_null()).head(1).iter_rows():
                raise DataError(f"{path}, line {line}: expected {expected}, but found {text.strip()[:80]!r}.")
            count += len(chunk)
            yield groups.insert_column(0, chunk["line"])
    if promised not in (None, count):
        raise DataError(f"{path}: its first line promises {promised:,} rows, but {count:,} follow.")
