"""Exchanges between `torchrun`'s processes. With one process, each does nothing."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from importlib import import_module
from itertools import islice
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, distributed

from mckgc.model.errors import MckgcError, ProcessLostError
from mckgc.model.system.scratch import pieces, scratch
from mckgc.training.threads import in_threads

# A process that is silent for the first of these in a step is lost. The second is for waiting while one reads, encodes,
# fits the second stage or writes.
STEP_TIMEOUT, WAIT_TIMEOUT = timedelta(minutes=10), timedelta(days=7)


@contextmanager
def _exchanging() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise ProcessLostError(f"another of torchrun's processes has stopped or cannot be reached ({cause})") from None


class Processes(NamedTuple):
    """All the processes must call the same methods in the same order."""

    device: torch.device
    rank: int = 0
    size: int = 1
    object_group: "distributed.ProcessGroup | None" = None
    """The group that Python objects go through."""

    @property
    def is_first(self) -> bool:
        """The first process alone reads, reports, fits the second stage, and writes."""
        return self.rank == 0

    def share(self, count: int, rank: int | None = None) -> slice:
        """The rows that this process, or another, has of so many."""
        rank = self.rank if rank is None else rank
        return slice(count * rank // self.size, count * (rank + 1) // self.size)

    def add_up(self, tensors: Sequence[Tensor]) -> None:
        """Replaces each tensor by its sum over the processes, in one exchange."""
        if self.size > 1:
            flat = torch.cat([tensor.float().flatten() for tensor in tensors])
            with _exchanging():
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
        with _exchanging():
            distributed.broadcast_object_list(box, 0, self.object_group)
        if isinstance(box[0], MckgcError):
            raise box[0]
        return cast(ResultT, box[0])

    def from_each[ValueT](self, value: ValueT) -> list[ValueT]:
        """Every process's value, by rank."""
        values = [value] * self.size
        if self.size > 1:
            with _exchanging():
                distributed.all_gather_object(values, value, self.object_group)
        return values

    def own_batches[BatchT](self, batches: Iterable[BatchT]) -> Iterator[BatchT]:
        """The batches are dealt out in turn, and these are this process's."""
        return islice(batches, self.rank, None, self.size)

    def map[BatchT, ResultT](self, work: Callable[[BatchT], ResultT], batches: Iterable[BatchT]) -> list[ResultT]:
        """The batches are shared among the processes and their cores. Each process gets all the results, in order."""
        shares = self.from_each(list(in_threads(work, self.own_batches(batches))))
        return [shares[number % self.size][number // self.size] for number in range(sum(map(len, shares)))]

    def _pass_on(self, rows: NDArray[Any], sender: int, receiver: int) -> None:
        """Fills the receiver's array from the sender's."""
        for piece in pieces(len(rows)) if len(rows) else ():
            with _exchanging():
                if self.rank == sender:
                    distributed.send(torch.from_numpy(rows[piece]), receiver, self.object_group)
                else:
                    distributed.recv(torch.from_numpy(rows[piece]), sender, self.object_group)

    def broadcast(self, table: NDArray[Any] | None) -> NDArray[Any]:
        """A table that only the first process has. The others get it on their disks."""
        rows = np.asarray(table)
        shape, dtype = self.on_first(lambda: (rows.shape, rows.dtype))
        rows = rows if self.is_first else scratch(shape, dtype.type)
        for rank in range(1, self.size) if self.is_first else [self.rank]:
            self._pass_on(np.ascontiguousarray(rows), 0, rank)
        return rows

    def scatter(self, table: NDArray[Any] | None) -> NDArray[Any]:
        """This process's share of the rows of a table that only the first one has."""
        whole = np.asarray(table)
        (count, *row), dtype = self.on_first(lambda: (whole.shape, whole.dtype))
        if not self.is_first:
            own = self.share(count)
            self._pass_on(rows := np.empty((own.stop - own.start, *row), dtype), 0, self.rank)
            return rows
        for rank in range(1, self.size):
            self._pass_on(whole[self.share(count, rank)], 0, rank)
        return whole[self.share(count)]

    def gather(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Every process's rows, one after another, on the first one's disk. The others get none."""
        if self.size == 1:
            return rows
        ends = np.cumsum(self.from_each(len(rows)))
        if not self.is_first:
            self._pass_on(rows, self.rank, 0)
            return rows[:0].copy()
        table = scratch((int(ends[-1]), *rows.shape[1:]), rows.dtype.type)
        table[: len(rows)] = rows
        for rank in range(1, self.size):
            self._pass_on(table[ends[rank - 1] : ends[rank]], rank, 0)
        return table


ALONE = Processes(torch.device("cpu"))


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
    with _exchanging():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=STEP_TIMEOUT)
        object_group = cast(distributed.ProcessGroup, distributed.new_group(backend="gloo", timeout=WAIT_TIMEOUT))
    try:
        yield (processes := Processes(device, distributed.get_rank(), distributed.get_world_size(), object_group))
        # torchrun waits only a few minutes for the other machines once its own processes are done.
        processes.from_each(None)
    finally:
        distributed.destroy_process_group()
