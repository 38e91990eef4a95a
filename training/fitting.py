"""Epochs of learning, stopped early on validation MRR."""

import copy
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from tqdm import tqdm

from mckgc.model.embedder import Embedder
from mckgc.model.errors import SettingsError
from mckgc.model.facts import Rows, answers, both_directions, build_edges
from mckgc.model.index.choice import exact_index
from mckgc.model.vectors import quantise
from mckgc.training.checkpoints import Checkpoints
from mckgc.training.learner import Learner, Weights
from mckgc.training.summary import Epoch

VALIDATED_QUERIES = 6_000
VALIDATED_SCORES = 200_000_000
# Early epochs can sit still while the embeddings grow from their small start.
FEWEST_EPOCHS = 6


class Fitted(NamedTuple):
    weights: Weights
    """Of the best epoch, on the host, with the structure in float16."""
    best_epoch: int
    history: list[Epoch]


def validator(fit: Rows, valid: Rows, entities: int) -> Callable[[Embedder], float]:
    """The filtered MRR of a fixed sample of validation queries, by the embedding score."""
    count = int(np.clip(VALIDATED_SCORES // entities, 1000, VALIDATED_QUERIES))
    queries = np.random.default_rng(0).permutation(both_directions(valid))[:count]
    true_facts = build_edges(np.concatenate([fit, valid]), entities)
    hidden = [answers(true_facts, subject, relation) for subject, relation, _ in queries.tolist()]

    def mrr(embedder: Embedder) -> float:
        embedder.network.eval()
        table = embedder.candidates()
        index = exact_index(table, quantise(table), embedder.device)
        places = index.places(embedder.queries(queries[:, 0], queries[:, 1]), queries[:, 2].copy(), hidden)
        return float(np.mean(1 / (1 + places)))

    return mrr


def run_epoch(learner: Learner, queries: Rows, epoch: int, bar: "tqdm[Any]") -> float:
    """The mean loss. An epoch's randomness depends on its number alone, so a resumed run repeats it."""
    rng = np.random.default_rng([learner.recipe.seed, epoch])
    correction = learner.sampling_correction(queries)
    total = torch.zeros((), device=learner.cluster.device)
    for batch in np.array_split(rng.permutation(queries), -(-len(queries) // learner.recipe.batch_size)):
        total += learner.step(batch, correction, rng)
        bar.update(len(batch))
    if not total.isfinite():
        raise SettingsError("training diverged: the loss is no longer a number. Lower the learning rate.")
    return float(total) / len(queries)


def snapshot(learner: Learner) -> dict[str, Any]:
    network, structure, sums = learner.weights
    layers = {name: tensor.to("cpu", copy=True) for name, tensor in network.state_dict().items()}
    return {
        "network": layers,
        "structure": structure.to("cpu", torch.float16),
        "sums": sums.to("cpu", copy=True),
    }


def frozen(learner: Learner, state: dict[str, Any]) -> Weights:
    network = copy.deepcopy(learner.weights.network).cpu().eval().requires_grad_(False)
    network.load_state_dict(state["network"])
    return Weights(network, state["structure"], state["sums"])


def fit(
    learner: Learner, facts: Rows, valid: Rows, stage: str, checkpoints: Checkpoints, progress: bool
) -> Fitted:
    """Without validation facts, it runs all of the recipe's epochs."""
    recipe, cluster, queries = learner.recipe, learner.cluster, both_directions(facts)
    validate = (
        validator(facts, valid, len(learner.weights.structure)) if len(valid) and cluster.leads else None
    )
    history: list[Epoch] = []
    best, best_epoch = None, 0
    saved: Any = cluster.leader_says(checkpoints.load(stage) if cluster.leads else None)
    if saved:
        learner.restore(saved["learner"])
        history, best, best_epoch = (
            [Epoch(**each) for each in saved["history"]],
            saved["best"],
            saved["best_epoch"],
        )
    done, total = len(history) * len(queries), recipe.epochs * len(queries)
    with tqdm(
        desc=stage, initial=done, total=total, unit="query", unit_scale=True, disable=not progress
    ) as bar:
        while len(history) < min(recipe.epochs, max(best_epoch + recipe.patience, FEWEST_EPOCHS)):
            started, epoch = time.monotonic(), len(history) + 1
            loss = run_epoch(learner, queries, epoch, bar)
            mrr: Any = cluster.leader_says(validate(learner.embedder) if validate else None)
            if mrr is None:
                best_epoch = epoch
            elif mrr > max((each.valid_mrr or 0 for each in history), default=-1):
                best, best_epoch = snapshot(learner), epoch
            history.append(Epoch(epoch=epoch, loss=loss, valid_mrr=mrr, seconds=time.monotonic() - started))
            bar.set_postfix_str(f"epoch {epoch}, loss {loss:.3f}" + (f", valid MRR {mrr:.4f}" if mrr else ""))
            if cluster.leads:
                state = {"learner": learner.state(), "best": best, "best_epoch": best_epoch}
                checkpoints.save_if_due(stage, state | {"history": [each.model_dump() for each in history]})
    return Fitted(frozen(learner, best or snapshot(learner)), best_epoch, history)
