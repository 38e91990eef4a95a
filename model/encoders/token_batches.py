"""Texts in batches of one length, so that no padding is computed."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

MAX_TOKENS = 128
"""A description says what a thing is in its first sentences, and cost grows with length."""


def unpadded(
    tokens: Sequence[Sequence[int]], device: torch.device, encode: Callable[[list[int]], torch.Tensor]
) -> torch.Tensor:
    """(len(tokens), width). `encode` gives the vectors of the texts at some positions."""
    batch_tokens = 65_536 if device.type == "cuda" else 2_048
    lengths = np.array([len(it) for it in tokens])
    order = np.argsort(-lengths, kind="stable")
    vectors = []
    start = 0
    while start < len(order):
        length = lengths[order[start]]
        batch = order[start : start + max(batch_tokens // max(length, 1), 1)]
        batch = batch[lengths[batch] == length]
        vectors.append(encode(batch.tolist()))
        start += len(batch)
    return torch.cat(vectors)[np.argsort(order)]
