"""Putting features on one scale before a small network is fitted on them."""

import torch
from torch import Tensor


def safe_spread(spread: Tensor) -> Tensor:
    """What to divide each feature by, given its standard deviation. A constant one gets no weight.

    One that hardly varies here must not become huge where it does vary, as for a new entity.
    """
    return torch.where(spread > 1e-6, spread.clamp_min(0.1), torch.inf)
