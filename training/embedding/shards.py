"""The entities, split among the processes. Each holds a run of rows, and gets the others' for a step at a time."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from mckgc.model.encoders.modality import Modality, ModalityName
from mckgc.model.graph.rows import Rows
from mckgc.model.network.embedder import Embedder
from mckgc.model.network.mckgc import Inputs
from mckgc.training.processes import Processes


def shard_features(modalities: Mapping[ModalityName, Modality], processes: Processes) -> dict[ModalityName, Modality]:
    """This process's rows of the first one's modalities."""
    shards = {}
    for name in processes.on_first(lambda: list(modalities)):
        whole = modalities.get(name)
        vectors, present = (whole.vectors, whole.present) if whole else (None, None)
        shards[name] = Modality(processes.scatter(vectors), processes.scatter(present), None)
    return shards


def held(entities: Rows, own: slice) -> slice:
    """Where a shard's rows lie among sorted entities."""
    return slice(*entities.searchsorted([own.start, own.stop]).tolist())


def fetch(embedder: Embedder, own: slice, entities: Rows, processes: Processes) -> Inputs:
    """The inputs of sorted entities, whichever process holds them. `embedder` has this one's `own` rows."""
    part = held(entities, own)
    vectors, present = embedder.inputs(embedder.rows(entities[part] - own.start))
    if processes.size > 1:
        around = part.start, len(entities) - part.stop
        vectors, present = [functional.pad(each, (0, 0, *around)) for each in vectors], functional.pad(present, around)
        processes.add_up([*vectors, present])
    return Inputs(vectors, present)


class _Total(torch.autograd.Function):
    """A sum over the processes, whose gradient is such a sum too."""

    @staticmethod
    def forward(context: Any, part: Tensor, processes: Processes) -> Tensor:
        context.processes = processes
        processes.add_up([total := part.clone()])
        return total

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        context.processes.add_up([total := gradients[0].clone()])
        return total, None


@contextmanager
def over_whole_batch(norm: nn.BatchNorm1d, queries: int, processes: Processes) -> Iterator[None]:
    """The layer is given this process's share of the queries, and normalises it by the statistics of them all."""
    own = processes.share(queries)

    def widen(_: nn.Module, inputs: tuple[Tensor]) -> Any:
        return _Total.apply(functional.pad(inputs[0], (0, 0, own.start, queries - own.stop)), processes)

    if processes.size == 1:
        yield
        return
    with norm.register_forward_pre_hook(widen), norm.register_forward_hook(lambda _, __, whole: whole[own]):
        yield
