"""Epochs of learning, stopped early on validation MRR."""

import copy
import time
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from mckgc.model.graph.rows import Rows, both_directions
from mckgc.model.network.mckgc import Network
from mckgc.model.system.scratch import pieces, scratch
from mckgc.training.embedding.checkpoints import Checkpoints
from mckgc.training.embedding.step import Learner, Weights
from mckgc.training.embedding.validation import validator
from mckgc.training.processes import Processes
from mckgc.training.summary import Epoch

# Early epochs can sit still while the embeddings grow from their small start.
FEWEST_EPOCHS = 8
# Of epochs this close in validation MRR, the latest is kept: the difference is noise, and it has learned more.
NOISE = 0.002
# The model that is kept is a running average of the epochs, which evens out the noise of the last steps.
UNAVERAGED_EPOCHS = 4
NEWEST_SHARE = 0.4


class Fitted(NamedTuple):
    weights: Weights
    """Of the best epoch, on the host, with the structure in float16. Only the first process has the entities' rows."""
    best_epoch: int
    history: list[Epoch]


def _tensors(weights: Weights) -> list[Tensor]:
    """Views of all that is learned. Checkpoints rely on the first two being those with a row for each entity."""
    layers = [tensor for tensor in weights.network.state_dict().values() if tensor.is_floating_point()]
    return [weights.structure, weights.squared_gradients, *layers]


def _blended(weights: Weights, tensors: list[Tensor], share: float) -> Weights:
    """Moves `weights` toward `tensors` by `share`, in place."""
    for own, other in zip(_tensors(weights), tensors, strict=True):
        own.lerp_(other.to(own), share)
    return weights


def _frozen(network: Network, device: torch.device) -> Network:
    frozen = copy.deepcopy(network).to(device).eval().requires_grad_(False)
    # A resumed run would otherwise differ in this count, which nothing reads.
    frozen.get_buffer("space_norm.num_batches_tracked").zero_()
    return frozen


def copy_of(weights: Weights, device: torch.device, dtype: type[np.floating] = np.float32) -> Weights:
    """On a CPU, a large structure goes to disk: a copy is touched once an epoch, and in order."""
    if device.type == "cpu":
        structure = torch.from_numpy(scratch(weights.structure.shape, dtype))
        for piece in pieces(len(structure)):
            structure[piece] = weights.structure[piece]
    else:
        structure = weights.structure.to(device, copy=True)
    return Weights(_frozen(weights.network, device), structure, weights.squared_gradients.to(device, copy=True))


def for_bundle(weights: Weights) -> Weights:
    return copy_of(weights, torch.device("cpu"), np.float16)


def _averaged(average: Weights, newest: Weights, epoch: int) -> Weights:
    device = newest.structure.device
    if epoch < UNAVERAGED_EPOCHS:
        return newest._replace(network=_frozen(newest.network, device))
    if epoch == UNAVERAGED_EPOCHS:
        return copy_of(newest, device)
    return _blended(average, _tensors(newest), NEWEST_SHARE)


def _gathered(weights: Weights, processes: Processes) -> Weights:
    network, structure, sums = weights
    parts = structure, sums[: len(structure)]
    whole, of_entities = (torch.from_numpy(processes.gather(each.numpy())) for each in parts)
    return Weights(network, whole, torch.cat([of_entities, sums[len(structure) :]]))


def _stalled(history: list[Epoch], patience: int) -> bool:
    scores = [each.valid_mrr for each in history if each.valid_mrr is not None]
    return len(scores) >= FEWEST_EPOCHS and len(scores) > int(np.argmax(scores)) + patience


def fit(learner: Learner, facts: Rows, valid: Rows, stage: str, checkpoints: Checkpoints, progress: bool) -> Fitted:
    """Without validation facts, it runs all of the planned epochs."""
    hyper, processes, queries = learner.hyper, learner.processes, both_directions(facts)
    validate = validator(learner, facts, valid) if len(valid) else None
    average = best = learner.weights()
    best_epoch = 0
    history: list[Epoch] = []
    if processes.on_first(lambda: checkpoints.has_unmarked(stage)):
        start = copy.deepcopy(learner.state())
        first_loss = learner.run_epoch(queries, 1)
        processes.on_first(lambda: checkpoints.adopt(stage, first_loss))
        learner.restore(start)
    if saved := checkpoints.load(stage, learner.own):
        learner.restore(saved["learner"])
        history, best_epoch = [Epoch(**each) for each in saved["history"]], saved["best_epoch"]
        if len(history) >= UNAVERAGED_EPOCHS:
            average = _blended(copy_of(average, processes.device), saved["average"], 1)
        best = _blended(for_bundle(best), saved["best"], 1)
        del saved
    done, total = len(history) * len(queries), hyper.epochs * len(queries)
    with tqdm(desc=stage, initial=done, total=total, unit="query", unit_scale=True, disable=not progress) as bar:
        while len(history) < hyper.epochs and not _stalled(history, hyper.patience):
            started, epoch = time.monotonic(), len(history) + 1
            loss = learner.run_epoch(queries, epoch, bar.update)
            average = _averaged(average, learner.weights(), epoch)
            mrr = validate(average) if validate else None
            history.append(Epoch(epoch=epoch, loss=loss, valid_mrr=mrr, seconds=time.monotonic() - started))
            if mrr is None or mrr > max(each.valid_mrr or 0 for each in history) - NOISE:
                best, best_epoch = for_bundle(average), epoch
            bar.set_postfix_str(f"epoch {epoch}, loss {loss:.3f}" + (f", valid MRR {mrr:.4f}" if mrr else ""))
            state: dict[str, Any] = {"learner": learner.state(), "average": _tensors(average), "best": _tensors(best)}
            state |= {"best_epoch": best_epoch, "history": [each.model_dump() for each in history]}
            checkpoints.save_if_due(stage, state, learner.own)
    return Fitted(_gathered(best, processes), best_epoch, history)
