"""Numbers and dates as people write them. An attribute's values are read together, since they share conventions."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from mckgc.model.encoders.attribute_values import Form, as_numbers, parse_values
from mckgc.model.errors import DataError
from mckgc.training.reading.columns import ATTRIBUTES, GAPS
from mckgc.training.reading.files import some
from mckgc.training.reading.tables import read_table

_MEASURE = (
    r"^(?<open>\()?[<>~]?(?<sign>[-+−])?\s?(?<before>\p{Sc}|usd|eur|gbp)?\s?(?<late_sign>-)?"
    r"(?<digits>[0-9](?:[0-9.,'\s]*[0-9])?|[.,][0-9]+)(?<exponent>e[-+]?[0-9]+)?"
    r"\s?(?<after>[%\p{Sc}]|[\p{L}°²³/]+)?\)?$"
)
_TIME = r"(?:[t ,]+(?<hour>\d\d?)(?<minutes>:\d\d(?::\d\d)?)(?:\.\d+)? ?(?<half>[ap]m)?(?: ?[-+a-z].*)?)?$"
_DAY_FIRST, _MONTH_FIRST = ("%d %m %y", "%d %m %Y"), ("%m %d %y", "%m %d %Y")
_UNMISTAKABLE = ("%d %b %y", "%d %b %Y", "%b %d %Y")
_MONTH_NAME = r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_WEEKDAY = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "


def read_attributes(path: Path, notes: list[str]) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each attribute's name, with the `id`, `value` and `form` of its rows."""
    if not (chunks := list(read_table(path, ATTRIBUTES, notes))):
        return
    if "value" not in chunks[0]:
        raise DataError(f"{path}: expected the columns id, attribute and value, but found none named value.")
    for (name,), rows in pl.concat(chunks).group_by("attribute", maintain_order=True):
        yield name, read_values(rows.select(pl.first(), "id", "value"), name, str(path), notes)


def read_values(rows: pl.DataFrame, name: str, origin: str, notes: list[str]) -> pl.DataFrame:
    """From each row's place, `id` and `value` as text, to `id`, `value` and `form`. What cannot be read is noted."""
    texts = rows["value"].str.strip_chars()
    rows = rows.with_columns(texts).filter(~texts.is_in(["", *GAPS]))
    values, doubt = parse_written(rows["value"])
    if doubt:
        notes.append(f"{origin}: {name!r} {doubt}")
    if len(unread := rows.filter(values["value"].is_null())):
        notes.append(
            f"{origin}, {rows.columns[0]} {unread[0, 0]}: left out values of {name!r} that are no number or date, or "
            f"are not written as the others are: {len(unread):,} of {len(rows):,}, such as "
            f"{some([text[:40] for text in unread['value'].unique(maintain_order=True).head(3)])}."
        )
    return values.with_columns(rows["id"]).drop_nulls()


def parse_written(texts: pl.Series) -> tuple[pl.DataFrame, str | None]:
    """As `parse_values`, in local conventions too, and what had to be assumed."""
    if not (numbers := as_numbers(texts)).has_nulls():
        return parse_values(numbers), None
    distinct = texts.unique(maintain_order=True)
    values, doubt = parse_values(distinct), None
    if values["value"].has_nulls():
        is_iso_date = values["value"].is_not_null() & (values["form"] != Form.NUMBER)
        rewritten, doubt = _rewritten(distinct.set(is_iso_date, None).str.to_lowercase())
        values = parse_values(distinct.zip_with(is_iso_date, rewritten))
    by_text = values.with_columns(text=distinct)
    return texts.to_frame("text").join(by_text, "text", "left", maintain_order="left").drop("text"), doubt


def _rewritten(texts: pl.Series) -> tuple[pl.Series, str | None]:
    """As plain numbers and ISO dates. A plain number that breaks the convention, as 1.5 does beside 1,25, is null."""
    numbers, number_doubt = _numbers(texts)
    others = texts.set(numbers.is_not_null(), None)
    dates, date_doubt = _dates(others)
    return numbers.cast(pl.String).fill_null(dates).fill_null(_durations(others)), date_doubt or number_doubt


def _numbers(texts: pl.Series) -> tuple[pl.Series, str | None]:
    """With the decimal mark that reads most of them, and in the commonest unit. An accountant's (5) is negative."""
    parts = texts.str.extract_groups(_MEASURE).struct.unnest()
    digits = parts["digits"].str.replace_all(r"['\s]", "_")

    def with_mark(decimal: str, thousands: str) -> pl.Series:
        whole = rf"[0-9]*|[1-9][0-9]{{0,2}}([_{thousands}][0-9]{{2,3}})*[_{thousands}][0-9]{{3}}"
        fitting = digits.set(~digits.str.contains(rf"^({whole})([{decimal}][0-9]+)?$").fill_null(True), None)
        bare = fitting.str.replace_all(f"[_{thousands}]", "").str.replace(",", ".")
        return as_numbers(bare + parts["exponent"].fill_null(""))

    by_point, by_comma = with_mark(".", ","), with_mark(",", ".")
    number = min(by_point, by_comma, key=pl.Series.null_count)
    # One slip, such as 12,34 among thousands, is enough to tip the choice.
    is_close = 2 * (number != by_point).sum() > number.count()
    doubt = "is read with a decimal comma, though most of its values could have thousands." if is_close else None
    unit = parts.select(pl.concat_str("before", pl.col("after").str.replace(r"(..)s$", "$1"), ignore_nulls=True))
    units = unit.to_series().set(number.is_null(), None)
    # A bare number may stand beside $5. Beside 5k or 12b it is on another scale, or those are codes.
    signs = units.filter(units.str.contains(r"^[%\p{Sc}]$"))
    usual = ["", signs.mode().min()] if len(signs) else [units.drop_nulls().mode().min()]
    is_negative = pl.col("open").is_not_null() | pl.coalesce("sign", "late_sign", pl.lit("")).is_in(["-", "−"])
    signed = pl.when(is_negative).then(-number).otherwise(number)
    return parts.select(
        pl.when(units.is_in(pl.Series(usual, dtype=pl.String).implode())).then(signed)
    ).to_series(), doubt


def _durations(texts: pl.Series) -> pl.Series:
    """3:45 and 1:03:45, counted in their last unit."""
    parts = texts.str.extract_groups(r"^(?:([0-9]+):)?([0-9]+):([0-5][0-9](?:\.[0-9]+)?)$").struct.unnest()
    first, second, third = (part.cast(pl.Float64) for part in parts)
    return ((first.fill_null(0) * 60 + second) * 60 + third).cast(pl.String)


def _dates(texts: pl.Series) -> tuple[pl.Series, str | None]:
    """In ISO 8601. Of day first and month first, the order that reads more of them holds."""
    parts = texts.str.replace(_WEEKDAY, "").str.extract_groups(f"^(?<date>.*?){_TIME}").struct.unnest()
    words = parts["date"].str.replace(_MONTH_NAME, "$1").str.replace(r"([0-9])(st|nd|rd|th)\b", "$1")
    words = words.str.replace_all(r"[-/., ]+", " ")

    def read(shape: str, formats: tuple[str, ...], shown: str = "%Y-%m-%d", before: str = "") -> pl.Series:
        fitting = before + words.set(~words.str.contains(f"^({shape})$").fill_null(True), None)
        dates = pl.DataFrame({it: fitting.str.to_date(it, strict=False) for it in formats})
        return dates.select(pl.coalesce(pl.all()).dt.strftime(shown)).to_series()

    by_day, by_month = (read(r"\d\d? \d\d? \d\d(\d\d)?", formats) for formats in (_DAY_FIRST, _MONTH_FIRST))
    lead = by_day.count() - by_month.count()
    has_dots = bool(parts["date"].filter(by_day.is_not_null()).str.contains(".", literal=True).any())
    doubt = "has dates that fit either order, and is read as month/day/year. Write them as 2024-12-31 to be sure."
    quarter = words.str.extract(r"^\d{4} q([1-4])$").cast(pl.Int8) * 3 - 2
    options = [
        by_day if lead > 0 or (lead == 0 and has_dots) else by_month,
        read(r"\d{4} \d\d? \d\d?", ("%Y %m %d",)),
        read(r"\d\d? [a-z]{3} \d\d(\d\d)?|[a-z]{3} \d\d? \d{4}", _UNMISTAKABLE),
        read(r"[a-z]{3} \d{4}", ("%d %b %Y",), "%Y-%m", "1 "),
        words.str.head(4) + "-" + quarter.cast(pl.String).str.zfill(2),
    ]
    hour = pl.col("hour").cast(pl.Int8)
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "pm"))
    time = pl.format("T{}{}", hour, "minutes").fill_null("")
    dates = parts.select(pl.coalesce(options) + time).to_series()
    return dates, doubt if lead == 0 and not has_dots and (by_day != by_month).any() else None
