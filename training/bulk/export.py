"""Every entity's id and label, with its fused embedding."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from tqdm import tqdm

from mckgc.model import Predictor
from mckgc.training.bulk.output import write_tables

ROWS_AT_ONCE = 2_048


def export_embeddings(predictor: Predictor, out: str | Path, *, progress: bool = True) -> int:
    """Returns the number of entities written."""
    entities = len(predictor.embeddings)
    with tqdm(total=entities, desc="export", unit=" entities", disable=not progress) as bar:

        def tables() -> Iterator[pl.DataFrame]:
            for start in range(0, entities, ROWS_AT_ONCE):
                rows = slice(start, start + ROWS_AT_ONCE)
                table = pl.DataFrame(
                    {
                        "id": predictor.vocabulary.entities.ids[rows],
                        "label": predictor.vocabulary.entities.labels[rows],
                        "embedding": np.array(predictor.embeddings[rows]),
                    }
                )
                yield table
                bar.update(len(table))

        write_tables(tables(), Path(out))
    return entities
