"""Finding rare faults among unlabelled examples, from faults that were planted on purpose.

The observed examples are a mixture: mostly sound, with a small share of each kind of fault. A network learns how much
likelier an example is under each kind than under the sound ones, and the shares are fitted with it. An example that
says nothing either way then keeps the chance of a fault that any example has.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from mckgc.model.graph.rows import Doubles, Rows
from mckgc.training.standardising import safe_spread

NETWORKS, HIDDEN = 4, 32
STEPS, BATCH, RATE = (300, 1_500), 256, 1e-2
# The pull of the weights toward zero, and so of every chance toward the share. It fades as examples grow.
PRIOR_STRENGTH = 0.5
# How far a share is expected to be from the one assumed, as a logarithm, and how far a trait or a group may move it.
SHARE_SPREAD, TRAIT_SPREAD, GROUP_SPREAD = 1.5, 2.0, 1.0
ROWS_AT_ONCE = 8_192


class Examples(NamedTuple):
    features: NDArray[np.floating]
    groups: Rows
    """Each group, such as a relation, has its own biases and its own share of faults."""
    kinds: Rows
    """The kind of a planted fault; -1 for an observed example."""
    traits: NDArray[np.bool_]
    """(examples, traits): real faults may have these more or less often than the planted ones do."""
    fold_keys: NDArray[np.integer] | None
    """Examples with one key are left out of the same network, which judges them. Without keys, all networks do."""


def fit_mixture(
    examples: Examples, kinds: int, assumed: float, epochs: int, seed: int, device: torch.device
) -> Doubles:
    """(observed, kinds): the chance that each observed example is a fault of each kind.

    `assumed` is the share of the observed that a kind is expected to have.
    """
    generator = torch.Generator().manual_seed(seed)
    raw, groups, classes, traits = (torch.from_numpy(each).to(device) for each in examples[:4])
    groups, classes, networks = groups.long(), classes.long() + 1, torch.arange(NETWORKS, device=device)[:, None]
    fold_keys = (
        torch.full_like(groups, -1)
        if examples.fold_keys is None
        else torch.from_numpy(examples.fold_keys % NETWORKS).to(device)
    )
    spread, mean = torch.std_mean(raw[:: len(raw) // 20_000 + 1].float(), 0, correction=0)
    spread = safe_spread(spread)

    # The last columns of the first layer are linear terms: one for all kinds, and one for each.
    width = HIDDEN + 1 + kinds
    first = torch.randn(NETWORKS, raw.shape[1], width, generator=generator) / (2 * raw.shape[1] ** 0.5)
    first[..., HIDDEN:] = 0
    shapes = (NETWORKS * (int(groups.max()) + 1), width), (NETWORKS, HIDDEN, 1 + kinds), (NETWORKS, 1, width)
    start = [first, *map(torch.zeros, (*shapes, (kinds,), (traits.shape[1], kinds), (int(groups.max()) + 1, 1)))]
    first, by_group, output, bias, by_kind, by_trait, of_group = (each.to(device).requires_grad_() for each in start)

    def log_ratios(rows: Tensor) -> Tensor:
        """(NETWORKS, rows, kinds), each network with its own rows."""
        own = NETWORKS * groups[rows] + networks
        hidden = ((raw[rows] - mean) / spread) @ first + bias
        hidden = hidden + by_group.index_select(0, own.flatten()).unflatten(0, own.shape)
        terms: Tensor = hidden[..., HIDDEN:] + hidden[..., :HIDDEN].relu() @ output
        return terms[..., :1] + terms[..., 1:]

    def log_parts(ratios: Tensor, rows: Tensor) -> Tensor:
        """What the density of the observed is made of, against its sound part: that, and then each kind."""
        shares = by_kind + traits[rows].float() @ by_trait + functional.embedding(groups[rows], of_group)
        return functional.pad(ratios + np.log(assumed) + shares, (1, 0))

    steps = int(np.clip(epochs * len(raw) // BATCH, *STEPS))
    pools = [torch.nonzero(fold_keys != network)[:, 0] for network in range(NETWORKS)]
    draws = torch.stack([own[torch.randint(len(own), (steps * BATCH,), generator=generator)] for own in pools])
    optimizer = torch.optim.Adam(
        [{"params": [first, by_group, output, bias]}, {"params": [by_kind, by_trait, of_group]}], fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, [RATE, 5 * RATE], steps, pct_start=0.1)
    sizes = torch.bincount(classes, minlength=1 + kinds).clamp_min(1e-3).log()
    for rows in draws.split(BATCH, 1):
        ratios = log_ratios(rows)
        logits = torch.cat([log_parts(ratios, rows).logsumexp(-1, keepdim=True), ratios], -1) + sizes
        loss = functional.cross_entropy(logits.flatten(0, 1), classes[rows].flatten())
        penalty = PRIOR_STRENGTH * sum(each.square().sum() for each in (first, by_group, output)) / NETWORKS
        spreads = by_kind / SHARE_SPREAD, by_trait / TRAIT_SPREAD, of_group / GROUP_SPREAD
        penalty = penalty + sum(each.square().sum() for each in spreads) / 2
        optimizer.zero_grad()
        (loss + penalty / len(raw)).backward()
        optimizer.step()
        schedule.step()

    chances = []
    with torch.no_grad():
        for rows in torch.nonzero(classes == 0)[:, 0].split(ROWS_AT_ONCE):
            judges = ((fold_keys[rows] == networks) | (fold_keys[rows] < 0))[..., None]
            ratios = (log_ratios(rows.expand(NETWORKS, -1)) * judges).sum(0) / judges.sum(0)
            chances.append(log_parts(ratios, rows).double().softmax(-1)[:, 1:])
    return torch.cat(chances).cpu().numpy()
