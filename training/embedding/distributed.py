"""Training in several processes under `torchrun`. Alone, each of these is nothing to do."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from importlib import import_module
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, distributed

from mckgc.model.errors import MckgcError

# The others wait while the first process encodes, fits the second stage or writes.
PATIENCE = timedelta(hours=12)


class Processes(NamedTuple):
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def is_first(self) -> bool:
        """The first process alone reports, fits the second stage, and writes."""
        return self.rank == 0

    def add_up(self, tensors: Sequence[Tensor]) -> None:
        """Replaces each tensor by its sum over the processes, in one exchange."""
        if self.size > 1:
            flat = torch.cat([tensor.float().flatten() for tensor in tensors])
            distributed.all_reduce(flat)
            for tensor, total in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
                tensor.copy_(total.view_as(tensor))

    def on_first[ResultT](self, work: Callable[[], ResultT]) -> ResultT:
        """The first process does the work, and every process gets its result, or its refusal."""
        if self.size == 1:
            return work()
        box: list[Any] = [None]
        if self.is_first:
            try:
                box = [work()]
            except MckgcError as error:
                box = [error]
        distributed.broadcast_object_list(box)
        if isinstance(box[0], MckgcError):
            raise box[0]
        return cast(ResultT, box[0])


@contextmanager
def join_processes(device: torch.device) -> Iterator[Processes]:
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Processes(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    # torch's optimisers import this module, whose default arguments hold the group of that moment for ever.
    # The group's threads would then outlive it, and one that is still busy at exit aborts the process.
    import_module("torch.distributed.nn")
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    try:
        yield Processes(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
