"""The entity and relation tables: labels, types, text and image paths."""

import os
from pathlib import Path

import polars as pl

from mckgc.model.errors import DataError
from mckgc.training.reading.columns import ENTITIES, RELATIONS, SEVERAL, Layout
from mckgc.training.reading.tables import read_table

ENTITY_SCHEMA = pl.Schema(
    {
        "id": pl.String(),
        "label": pl.String(),
        "types": pl.List(pl.String),
        "text": pl.String(),
        "images": pl.List(pl.String),
    }
)
RELATION_SCHEMA = pl.Schema({"id": pl.String(), "label": pl.String()})


def read_entities(path: Path, notes: list[str]) -> pl.DataFrame:
    """Rows may repeat an id, to give it more types or images."""
    return describe_entities(_read_rows(path, ENTITIES, notes), path.parent, str(path))


def describe_entities(rows: pl.DataFrame, folder: Path, origin: str, separator: str = SEVERAL) -> pl.DataFrame:
    """`rows` has each row's place, then `id`, `label`, `type`, `text` and `image`."""
    images = _parts(rows, "image", separator)
    folder = folder.resolve()
    found = [
        _image_files(name, folder, f"{origin}, {rows.columns[0]} {number}") for number, _, name in images.iter_rows()
    ]
    images = images.select("id", images=pl.Series(found, dtype=pl.List(pl.String)))
    images = images.explode("images", empty_as_null=False)
    types = _parts(rows, "type", separator).select("id", types="type")
    entities = _one_row_each(rows, ["label", "text"], origin)
    for table in (types, images):
        entities = entities.join(table.unique(maintain_order=True).group_by("id").agg(pl.all()), "id", "left")
    return entities.select(ENTITY_SCHEMA.names())


def read_relations(path: Path, notes: list[str]) -> pl.DataFrame:
    return _one_row_each(_read_rows(path, RELATIONS, notes), ["label"], str(path))


def _read_rows(path: Path, layout: Layout, notes: list[str]) -> pl.DataFrame:
    """Every column of the layout, with null for what is absent or blank."""
    chunks = list(read_table(path, layout, notes))
    rows = pl.concat(chunks) if chunks else pl.DataFrame(schema={"line": pl.Int64, "id": pl.String})
    return rows.with_columns(
        pl.col(name).str.strip_chars().replace("", None) if name in rows else pl.lit(None, pl.String).alias(name)
        for name in layout.names
        if name != "id"
    )


def _one_row_each(rows: pl.DataFrame, columns: list[str], origin: str) -> pl.DataFrame:
    repeated = rows.filter(pl.col("id").is_duplicated())
    for column in columns:
        values = repeated.drop_nulls(column).unique(["id", column], keep="first", maintain_order=True)
        clashes = values.filter(pl.col("id").is_duplicated())
        if clashes.height:
            first, second, *_ = clashes.filter(pl.col("id") == clashes["id"][0]).to_series()
            raise DataError(
                f"{origin}, {rows.columns[0]}s {first} and {second}: {clashes['id'][0]!r} is given "
                f"a different {column} on each. Keep one."
            )
    return rows.group_by("id").agg(pl.col(columns).first(ignore_nulls=True))


def _parts(rows: pl.DataFrame, column: str, separator: str) -> pl.DataFrame:
    """One row for each of a cell's several values."""
    parts = rows.select(pl.first(), "id", pl.col(column).str.split(separator)).explode(column, empty_as_null=False)
    return parts.with_columns(pl.col(column).str.strip_chars()).filter(pl.col(column) != "")


def _image_files(name: str, folder: Path, place: str) -> list[str]:
    """The file that a cell names, or the files of the folder that it names."""
    if "://" in name or "\0" in name:
        raise DataError(f"{place}: the image {name!r} is not a path. Put the file inside the graph's folder.")

    def inside(path: Path) -> Path:
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(folder):
            raise DataError(f"{place}: the image {name!r} is outside the graph's folder. Move it inside.")
        return real

    path = inside(folder / name.replace("\\", "/"))
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for an over-long name)
        return [str(path)]
    return [str(inside(file)) for file in sorted(path.iterdir()) if file.is_file() and file.name[0] != "."]
