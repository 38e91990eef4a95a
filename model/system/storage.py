"""Writing arrays, and mapping them back."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

Arrays = dict[str, NDArray[Any]]


def save_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    tensors = {name: torch.from_numpy(np.require(array, requirements=["C", "W"])) for name, array in arrays.items()}
    try:
        save_file(tensors, path)
    except SafetensorError as error:
        raise OSError(f"cannot write {path}: {error}") from None


def map_arrays(path: Path) -> Arrays:
    """Memory-mapped: read when touched, and shared by every process that maps the file."""
    return {name: tensor.numpy() for name, tensor in load_file(path).items()}


def flatten(**groups: "NamedTuple | None") -> Arrays:
    return {
        f"{prefix}.{name}": array
        for prefix, group in groups.items()
        if group is not None
        for name, array in group._asdict().items()
    }


def pick[TupleT: NamedTuple](kind: type[TupleT], prefix: str, arrays: Arrays) -> TupleT:
    """A field that has a default may be missing, as from a file that was written before it was added."""
    defaults = {f"{prefix}.{name}": array for name, array in kind._field_defaults.items()}
    stored = defaults | arrays
    return kind._make(stored[f"{prefix}.{name}"] for name in kind._fields)
