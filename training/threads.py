"""Ranking many batches on several cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import torch

# About a quarter of ranking holds the GIL, so more threads than this would only queue for it.
MOST_THREADS = 4


def in_threads[BatchT, ResultT](work: Callable[[BatchT], ResultT], batches: Iterable[BatchT]) -> Iterator[ResultT]:
    """`map`, with a few batches under way at once.

    torch's own threads speed up the scan alone. Here its cores are shared out among whole batches instead.
    """
    cores = torch.get_num_threads()
    threads = min(cores, MOST_THREADS)
    pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(cores // threads,))
    pending: deque[Future[ResultT]] = deque()
    try:
        for batch in batches:
            pending.append(pool.submit(work, batch))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        # The pool's threads have also set the number that every later thread would start with.
        torch.set_num_threads(cores)
