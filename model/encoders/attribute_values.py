"""An attribute's value as one number. A date counts in years, so that it can be compared with a bare year."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any

import numpy as np
import polars as pl


class Form(IntEnum):
    """How a value is shown: as a number, or as a date to this precision."""

    NUMBER = 0
    MONTH = 1
    DAY = 2
    SECOND = 3


VALUE_SCHEMA = pl.Schema({"value": pl.Float64(), "form": pl.UInt8()})
ATTRIBUTES = pl.List(pl.Struct({"name": pl.String(), **VALUE_SCHEMA}))
"""The column `attributes` of a table of entities. Each list is sorted by name, and has a name once."""

_SECONDS_A_DAY = 86_400
_SECONDS_A_YEAR = 365.2425 * _SECONDS_A_DAY
_EPOCH = 1970
# A time zone is allowed and ignored: the value is the time on the local clock.
_ISO_DATE = (
    r"^\+?(?<month>-?[0-9]{4}-[0-9]{2})(?:-(?<day>[0-9]{2})"
    r"(?:[T ](?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9])(?:\.[0-9]+)?)?)?"
    r" ?(?:Z|UTC|[-+][0-9]{2}(?::?[0-9]{2})?)?)?$"
)


def as_numbers(texts: pl.Series) -> pl.Series:
    """Null for all but finite numbers."""
    numbers = texts.cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def parse_values(texts: pl.Series) -> pl.DataFrame:
    """`VALUE_SCHEMA` of plain numbers and ISO 8601 dates. Anything else has a null value."""
    numbers = as_numbers(texts)
    if numbers.null_count() == texts.null_count():
        return numbers.to_frame("value").with_columns(form=pl.lit(Form.NUMBER.value, pl.UInt8))
    parts = texts.str.extract_groups(_ISO_DATE).struct.unnest().with_columns(number=numbers)
    day = pl.concat_str("month", pl.col("day").fill_null("01"), separator="-").str.to_date("%Y-%m-%d", strict=False)
    hour, minute, second = (pl.col(name).cast(pl.Int64).fill_null(0) for name in ("hour", "minute", "second"))
    time = (hour * 60 + minute) * 60 + second
    years = _EPOCH + (day.cast(pl.Int64) * _SECONDS_A_DAY + time) / _SECONDS_A_YEAR
    # The forms are numbered by how many of these a value has.
    form = pl.sum_horizontal(pl.col("month").is_not_null(), pl.col("day").is_not_null(), time > 0)
    return parts.select(value=pl.coalesce("number", years), form=form.cast(pl.UInt8))


def shown(value: float, form: int) -> int | float | str:
    """A number, or a date in ISO 8601."""
    if form == Form.NUMBER:
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    moment = np.datetime64(round((value - _EPOCH) * _SECONDS_A_YEAR), "s")
    text = str(moment.astype(f"datetime64[{'MDs'[form - Form.MONTH]}]"))
    # NumPy counts a minus sign among a year's four digits.
    return f"-0{text[1:]}" if text[0] == "-" and text[4] == "-" else text


def shown_attributes(attributes: Iterable[dict[str, Any]]) -> dict[str, int | float | str]:
    """One entity's list, as requests and answers write it."""
    return {each["name"]: shown(each["value"], each["form"]) for each in attributes}


def one_row_each(attributes: pl.Series) -> pl.LazyFrame:
    """`row`, `name`, `value` and `form` of every attribute of every entity."""
    listed = attributes.to_frame("it").lazy().with_row_index("row")
    return listed.explode("it", empty_as_null=False).drop_nulls("it").unnest("it")


def as_lists(values: pl.DataFrame, entities: int) -> pl.Series:
    """The reverse of `one_row_each`. The rows of one entity must come in the order of their names."""
    lists = values.group_by("row").agg(attributes=pl.struct("name", *VALUE_SCHEMA))
    rows = pl.select(row=pl.int_range(entities).cast(values["row"].dtype))
    return rows.join(lists, "row", "left", maintain_order="left")["attributes"].fill_null([]).cast(ATTRIBUTES)
