"""The tables of a graph after an update."""

import polars as pl


def is_given(name: str, kind: pl.DataType) -> pl.Expr:
    return pl.col(name).list.len().fill_null(0) > 0 if isinstance(kind, pl.List) else pl.col(name).is_not_null()


def aligned(old: pl.DataFrame, new: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """With the same columns. The bundle of an earlier release lacks some."""
    both = pl.concat([old, new], how="diagonal").with_columns(pl.selectors.list().fill_null([]))
    return both[: len(old)], both[len(old) :]


def merge_table(old: pl.DataFrame, new: pl.DataFrame, *, whole: bool) -> pl.DataFrame:
    """New ids go last, so that old rows keep their numbers.

    What `new` leaves blank is kept, unless it is the `whole` graph's table. Even then, a column that it leaves blank
    throughout is kept: a file of facts alone says nothing of labels.
    """
    old, new = aligned(old, new)

    def merged(name: str, kind: pl.DataType) -> pl.Expr:
        before, after = pl.col(name), pl.col(f"{name}_right")
        if whole and new.select(is_given(name, kind).any()).item():
            return pl.when("listed").then(after).otherwise(before).alias(name)
        if isinstance(kind, pl.List) and isinstance(kind.inner, pl.Struct):
            # A record replaces only the one that has its name.
            named = pl.element().struct[0]
            after = pl.concat_list(after, before).list.filter(named.is_first_distinct()).list.sort()
        return pl.when(is_given(f"{name}_right", kind)).then(after).otherwise(before).alias(name)

    both = old.join(new.with_columns(listed=True), "id", "left", maintain_order="left")
    updated = both.select("id", *(merged(name, kind) for name, kind in old.schema.items() if name != "id"))
    return pl.concat([updated, new.join(old, on="id", how="anti", maintain_order="left")])


def differing_rows(old: pl.DataFrame, new: pl.DataFrame) -> pl.Series:
    """For each row of `old`, whether that row of `new` says anything else."""
    old, new = aligned(old, new[: len(old)])
    return pl.select(pl.any_horizontal(old[name].ne_missing(new[name]) for name in old.columns)).to_series()
