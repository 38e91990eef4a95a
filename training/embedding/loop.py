"""Epochs of learning, stopped early on validation MRR."""

import copy
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from mckgc.model.graph.adjacency import answers, build_adjacency
from mckgc.model.graph.rows import Rows, both_directions
from mckgc.model.index.choice import exact_index
from mckgc.model.index.quantization import quantise
from mckgc.training.embedding.checkpoints import Checkpoints
from mckgc.training.embedding.step import Learner, Weights
from mckgc.training.summary import Epoch

VALIDATED_QUERIES = 6_000
VALIDATED_SCORES = 200_000_000
# Early epochs can sit still while the embeddings grow from their small start.
FEWEST_EPOCHS = 8
# Of epochs this close in validation MRR, the latest is kept: the difference is noise, and it has learned more.
NOISE = 0.002
# The model that is kept is a running average of the epochs, which evens out the noise of the last steps.
UNAVERAGED_EPOCHS = 4
NEWEST_SHARE = 0.4


class Fitted(NamedTuple):
    weights: Weights
    """Of the best epoch, on the host, with the structure in float16."""
    best_epoch: int
    history: list[Epoch]


def validator(learner: Learner, fit: Rows, valid: Rows) -> Callable[[Weights], float]:
    """The filtered MRR of a fixed sample of validation queries, by the embedding score.

    Ignored triples are filtered too: their order among themselves is chance, which would stop a run at random.
    """
    entities = len(learner.embedder.structure)
    count = int(np.clip(VALIDATED_SCORES // entities, 1000, VALIDATED_QUERIES))
    queries = np.random.default_rng(0).permutation(both_directions(valid))[:count]
    true_facts = build_adjacency(np.concatenate([fit, valid]), entities)
    hidden = [
        np.union1d(answers(true_facts, subject, relation), answers(learner.ignored, subject, relation))
        for subject, relation, _ in queries.tolist()
    ]

    def mrr(weights: Weights) -> float:
        embedder = copy.copy(learner.embedder)
        embedder.network, embedder.structure = weights.network, weights.structure
        table = embedder.candidates()
        index = exact_index(table, quantise(table), embedder.device)
        places = index.places(embedder.queries(queries[:, 0], queries[:, 1]), queries[:, 2].copy(), hidden)
        return float(np.mean(1 / (1 + places)))

    return mrr


def _tensors(weights: Weights) -> list[Tensor]:
    """Views of all that is learned."""
    layers = [tensor for tensor in weights.network.state_dict().values() if tensor.is_floating_point()]
    return [weights.structure, weights.squared_gradients, *layers]


def _blend(weights: Weights, tensors: list[Tensor], share: float) -> None:
    for own, other in zip(_tensors(weights), tensors, strict=True):
        own.lerp_(other.to(own), share)


def copy_of(weights: Weights, device: torch.device, structure: torch.dtype) -> Weights:
    network = copy.deepcopy(weights.network).to(device).eval().requires_grad_(False)
    return Weights(
        network, weights.structure.to(device, structure, copy=True), weights.squared_gradients.to(device, copy=True)
    )


def for_bundle(weights: Weights) -> Weights:
    return copy_of(weights, torch.device("cpu"), torch.float16)


def _stalled(history: list[Epoch], patience: int) -> bool:
    scores = [each.valid_mrr for each in history if each.valid_mrr is not None]
    return len(scores) >= FEWEST_EPOCHS and len(scores) > int(np.argmax(scores)) + patience


def fit(learner: Learner, facts: Rows, valid: Rows, stage: str, checkpoints: Checkpoints, progress: bool) -> Fitted:
    """Without validation facts, it runs all of the planned epochs."""
    hyper, processes, queries = learner.hyper, learner.processes, both_directions(facts)
    validate = validator(learner, facts, valid) if len(valid) and processes.is_first else None
    average = copy_of(learner.weights(), processes.device, torch.float32)
    best, best_epoch = for_bundle(average), 0
    history: list[Epoch] = []
    if processes.on_first(lambda: checkpoints.has_unmarked(stage)):
        start = copy.deepcopy(learner.state())
        first_loss = learner.run_epoch(queries, 1)
        processes.on_first(lambda: checkpoints.adopt(stage, first_loss))
        learner.restore(start)
    saved = processes.on_first(lambda: checkpoints.load(stage))
    if saved:
        learner.restore(saved["learner"])
        _blend(average, saved["average"], 1)
        _blend(best, saved["best"], 1)
        history, best_epoch = [Epoch(**each) for each in saved["history"]], saved["best_epoch"]
    done, total = len(history) * len(queries), hyper.epochs * len(queries)
    with tqdm(desc=stage, initial=done, total=total, unit="query", unit_scale=True, disable=not progress) as bar:
        while len(history) < hyper.epochs and not _stalled(history, hyper.patience):
            started, epoch = time.monotonic(), len(history) + 1
            loss = learner.run_epoch(queries, epoch, bar.update)
            _blend(average, _tensors(learner.weights()), 1 if epoch <= UNAVERAGED_EPOCHS else NEWEST_SHARE)
            mrr = processes.on_first(lambda: validate(average) if validate else None)
            history.append(Epoch(epoch=epoch, loss=loss, valid_mrr=mrr, seconds=time.monotonic() - started))
            if mrr is None or mrr > max(each.valid_mrr or 0 for each in history) - NOISE:
                best, best_epoch = for_bundle(average), epoch
            bar.set_postfix_str(f"epoch {epoch}, loss {loss:.3f}" + (f", valid MRR {mrr:.4f}" if mrr else ""))
            if processes.is_first:
                state: dict[str, Any] = {
                    "learner": learner.state(),
                    "average": _tensors(average),
                    "best": _tensors(best),
                }
                state |= {"best_epoch": best_epoch, "history": [each.model_dump() for each in history]}
                checkpoints.save_if_due(stage, state)
    return Fitted(best, best_epoch, history)
