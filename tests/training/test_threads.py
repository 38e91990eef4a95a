import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from mckgc.training.threads import in_threads


@pytest.fixture(autouse=True)
def two_cores():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_batches_run_together_and_come_back_in_order():
    second_done = threading.Event()

    def work(batch):
        if batch == 0:
            assert second_done.wait(30)
        second_done.set()
        return batch, torch.get_num_threads()

    assert list(in_threads(work, range(5))) == [(batch, 1) for batch in range(5)]


def test_it_reads_only_a_few_batches_ahead():
    endless = itertools.count()
    assert list(itertools.islice(in_threads(abs, endless), 10)) == list(range(10))
    assert next(endless) < 15


def test_an_error_reaches_the_caller_and_leaves_torch_as_it_was():
    with pytest.raises(ZeroDivisionError):
        list(in_threads(lambda batch: 1 / batch, [1, 0, 2]))
    with ThreadPoolExecutor(1) as later:
        assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == 2
