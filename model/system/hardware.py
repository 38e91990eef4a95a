"""Which device and which number formats this machine is fast at."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from mckgc.model.errors import SettingsError

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
CACHED_KERNELS = 256


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise SettingsError(f"unknown device {name!r}: use auto, cpu, cuda or cuda:N")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise SettingsError(f"device {name!r} is not available: torch sees {torch.cuda.device_count()} GPUs")
    return device


def with_room_for(device: torch.device, size: int) -> torch.device:
    """The CPU in place of a GPU that has fewer bytes than this."""
    too_small = device.type == "cuda" and torch.cuda.get_device_properties(device).total_memory < size
    return torch.device("cpu") if too_small else device


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it; emulated, it is far slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """On a GPU, `index_add` and the gradient of `index_select` otherwise add up in an order that varies by run."""
    if device.type != "cuda" or torch.are_deterministic_algorithms_enabled():
        yield
        return
    # cuBLAS repeats its results only with a fixed workspace.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    # An operation that has no repeatable form must not end a run.
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def keep_freed_memory() -> None:
    """glibc hands large freed blocks back to the system, and faulting them in again costs a tenth of a step."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 << 20)
        mallopt(_TRIM_THRESHOLD, 256 << 20)


def cache_few_kernels() -> None:
    """oneDNN and torch each keep the kernels of 1,024 shapes of product, which is more than one fit uses.

    Over all the fits they would take a gigabyte. The limits are read once, at the process's first such product.
    """
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, str(CACHED_KERNELS))
