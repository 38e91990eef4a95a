import os

import torch

from mckgc.model.system.hardware import repeatable


def test_only_a_gpu_is_asked_for_repeatable_sums_and_only_meanwhile(monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    for device, expected in (("cuda", True), ("cpu", False)):
        with repeatable(torch.device(device)):
            assert torch.are_deterministic_algorithms_enabled() == expected
        assert not torch.are_deterministic_algorithms_enabled()
