"""One step of gradient descent on MCKGC. A step touches only the entities that it samples.

Several processes each hold a shard of the entities and take a share of the queries, and learn what one process would.
"""

import copy
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mckgc.model.encoders.modality import Modality, ModalityName
from mckgc.model.errors import SettingsError
from mckgc.model.graph.adjacency import build_adjacency
from mckgc.model.graph.rows import Rows, are_in, degrees
from mckgc.model.network.embedder import Embedder
from mckgc.model.network.mckgc import Architecture, Inputs, Network
from mckgc.model.system.hardware import fast_dtype, keep_freed_memory
from mckgc.model.system.scratch import pieces
from mckgc.training.data.triple_sets import NO_FACTS
from mckgc.training.embedding.batches import query_keys, sampled_answers, shuffled
from mckgc.training.embedding.hyperparameters import Hyperparameters
from mckgc.training.embedding.losses import add_n3_gradient, add_relation_gradient, blockwise_loss
from mckgc.training.embedding.shards import fetch, held, over_whole_batch, shard_features
from mckgc.training.processes import ALONE, Processes

INITIAL_SCALE = 1e-3
RELATION_RATE = 0.1
INTERACTION_RATE = 0.01
DENSE_RATE = 1e-3
PROJECTION_RATE = 1e-4
CURVATURE_RATE = 1e-2
# An entity that is asked about may be new, however many facts those like it have.
SUBJECT_DROPOUT = 0.05
# A lighter relation loss is learned from fewer of a step's facts, so that its cost follows its weight.
FULL_RELATION_LOSS = 0.25
# oneDNN compiles a kernel for each new shape of product, which takes longer than the product. So a step's queries and
# candidates are rounded up to a multiple of this.
SHAPE_STEP = 32


class Weights(NamedTuple):
    network: Network
    structure: Tensor
    squared_gradients: Tensor
    """The mean of Adagrad's sums in each entity's row, and then in each directed relation's."""


class _Sample(NamedTuple):
    """One process's share of a step. Rows that differ only in their answer share one query."""

    entities: Rows
    """The candidates, sorted. `subjects` and `answers` are positions in this."""
    queries: Rows
    subjects: NDArray[np.intp]
    """`queries` and `subjects` cover the whole batch, across all processes."""
    own: slice
    """This process's queries."""
    askers: NDArray[np.intp]
    """For each row of the batch that asks one of those, the position of its query among them."""
    answers: NDArray[np.intp]
    batch_rows: NDArray[np.intp]
    """The positions of those rows in the batch."""


def initial_weights(
    hyper: Hyperparameters,
    entities: int,
    relations: int,
    modalities: Mapping[ModalityName, Modality],
    processes: Processes = ALONE,
) -> Weights:
    """With this process's rows alone, which do not depend on how many processes there are."""

    def seeded_network() -> tuple[Network, Tensor]:
        architecture = Architecture(
            relations=relations,
            dimension=hyper.dimension,
            feature_widths={name: each.vectors.shape[1] for name, each in modalities.items()},
            spaces=tuple(dict.fromkeys(hyper.spaces)),
            gates=hyper.gates,
            projection=hyper.projection,
        )
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(hyper.seed)
            network, state = Network(architecture), torch.get_rng_state()
        for mean, modality in zip(network.feature_mean, modalities.values(), strict=True):
            mean.copy_(torch.from_numpy(modality.mean))
        return network, state

    (network, state), own = processes.on_first(seeded_network), processes.share(entities)
    generator, structure = torch.Generator().set_state(state), torch.empty(own.stop - own.start, 2 * hyper.dimension)
    for piece in pieces(entities):
        drawn = torch.randn(piece.stop - piece.start, structure.shape[1], generator=generator)
        if (start := max(piece.start, own.start)) < (stop := min(piece.stop, own.stop)):
            structure[start - own.start : stop - own.start] = drawn[start - piece.start : stop - piece.start]
    return Weights(network, structure.mul_(INITIAL_SCALE), torch.zeros(len(structure) + 2 * relations))


def adagrad(rows: Tensor, gradient: Tensor, sums: Tensor, rate: float) -> None:
    """In place. Each float has its own sum: one for a whole row learns sparse graphs less well."""
    rows.addcdiv_(gradient, sums.addcmul_(gradient, gradient).sqrt(), value=-rate)


class Learner:
    def __init__(
        self,
        weights: Weights,
        modalities: Mapping[ModalityName, Modality],
        triples: Rows,
        hyper: Hyperparameters,
        processes: Processes,
        ignored: Rows = NO_FACTS,
        shared_layers: bool = True,
    ) -> None:
        """`weights` has this process's rows, and only the first process needs `modalities`.

        `ignored` triples are learned neither as true nor as false. Without `shared_layers`, only entities and
        relations learn.
        """
        keep_freed_memory()
        device = processes.device
        self.hyper, self.processes, self._shared_layers = hyper, processes, shared_layers
        self.entities = sum(processes.from_each(len(weights.structure)))
        self.own, degree = processes.share(self.entities), degrees(triples, self.entities)
        features, structure = shard_features(modalities, processes), weights.structure.to(device)
        self.embedder = Embedder(weights.network, structure, features, degree[self.own], fast_dtype(device))
        self.sums = (weights.squared_gradients.to(device)[:, None] + 1e-20).repeat(1, structure.shape[1])
        # The fewer facts an entity has, the more its embedding only memorises them.
        self._dropout = hyper.structure_dropout / np.maximum(degree, 1)
        self.ignored = build_adjacency(ignored, self.entities)
        network = self.embedder.network.requires_grad_(False)
        dense = [*network.alignment, network.alignment_gain, network.alignment_bias]
        dense += [network.modality_gate, network.space_gate, *network.space_norm.parameters()]
        groups = [
            (dense, DENSE_RATE),
            ([network.projection], PROJECTION_RATE),
            ([network.log_curvature], CURVATURE_RATE),
        ]
        groups = [([each for each in group if each.numel()], rate) for group, rate in groups]
        self._optimizers: list[torch.optim.Optimizer] = [
            torch.optim.Adam([{"params": group, "lr": rate} for group, rate in groups], fused=True),
            torch.optim.Adagrad([network.interaction], INTERACTION_RATE),
        ]
        self._learned = [
            network.relation,
            network.interaction,
            *(p for group, _ in groups for p in group if shared_layers),
        ]
        for parameter in self._learned:
            parameter.requires_grad_()

    def weights(self) -> Weights:
        return Weights(self.embedder.network, self.embedder.structure, self.sums.mean(1))

    def state(self) -> dict[str, Any]:
        return {
            "network": self.embedder.network.state_dict(),
            "structure": self.embedder.structure,
            "sums": self.sums,
            "optimizers": [optimizer.state_dict() for optimizer in self._optimizers],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.embedder.network.load_state_dict(state["network"])
        self.embedder.structure.copy_(state["structure"])
        self.sums.copy_(state["sums"])
        for optimizer, own in zip(self._optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(copy.deepcopy(own))

    def sampling_correction(self, queries: Rows) -> Tensor:
        """Minus the log of each entity's chance of being drawn, so that a step's softmax estimates the full one."""
        share = np.minimum(degrees(queries, self.entities) / len(queries), 1)
        chance = 1 - (1 - share) ** self.hyper.batch_size * (1 - min(1, self.hyper.negatives / self.entities))
        return torch.from_numpy(-np.log(np.maximum(chance, 1e-9))).to(self.processes.device, self.embedder.dtype)

    def run_epoch(self, queries: Rows, epoch: int, advance: Callable[[int], object] = int) -> float:
        """The mean loss. An epoch's randomness depends on its number alone, so a resumed run repeats it."""
        rng = np.random.default_rng([self.hyper.seed, epoch])
        correction = self.sampling_correction(queries)
        total, steps = torch.zeros((), device=self.processes.device), -(-len(queries) // self.hyper.batch_size)
        for batch in np.array_split(shuffled(queries, rng), steps):
            total += self.step(batch, correction, rng)
            advance(len(batch))
        if not total.isfinite():
            raise SettingsError("training diverged: the loss is no longer a number. Lower the learning rate.")
        return float(total) / len(queries)

    def _drop_structure(self, present: Tensor, chances: NDArray[np.float64], rng: np.random.Generator) -> Tensor:
        """Entities that have side data are at times shown without structure, as one without facts would be."""
        dropped = self.embedder.rows(rng.random(len(chances)) < chances).bool()
        return torch.cat([present[:1] & ~(dropped & present[1:].any(0)), present[1:]])

    def step(self, batch: Rows, correction: Tensor, rng: np.random.Generator) -> Tensor:
        """Learns from (entity, directed relation, answer) rows, and returns their summed cross-entropy."""
        sample = self._sample(batch, rng)
        inputs = fetch(self.embedder, self.own, sample.entities, self.processes)
        touched = inputs.vectors[0].requires_grad_()
        fused, candidates = self._forward(sample, inputs, rng.spawn(1)[0])
        stride = max(1, int(min(len(batch), FULL_RELATION_LOSS / (self.hyper.relation_loss or 1))))
        loss = self._backward(sample, fused, candidates, correction[self.embedder.rows(sample.entities)], stride)
        assert touched.grad is not None
        self._descend(loss, sample.entities, touched.grad.float())
        return loss

    def _sample(self, batch: Rows, rng: np.random.Generator) -> _Sample:
        """Runs on the host, without waiting for the device. Every process draws the same candidates."""
        count, wanted = self.entities, self.hyper.negatives
        drawn = rng.choice(count, min(count, wanted + 4 * SHAPE_STEP), replace=False).astype(np.int32)
        entities = np.unique(np.concatenate([batch[:, 0], batch[:, 2], drawn[:wanted]]))
        spare = drawn[wanted:][~are_in(drawn[wanted:], entities)]
        entities = np.union1d(entities, spare[: -len(entities) % SHAPE_STEP]) if wanted else entities
        _, first, askers = np.unique(query_keys(batch), return_index=True, return_inverse=True)
        # The repeats have no answers, and so no loss.
        queries = batch[np.resize(first, len(first) + -len(first) % SHAPE_STEP)]
        own = self.processes.share(len(queries))
        batch_rows = np.flatnonzero((own.start <= askers) & (askers < own.stop))
        subjects, answers = entities.searchsorted(queries[:, 0]), entities.searchsorted(batch[batch_rows, 2])
        return _Sample(entities, queries, subjects, own, askers[batch_rows] - own.start, answers, batch_rows)

    def _forward(self, sample: _Sample, inputs: Inputs, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """The fused embeddings of this process's subjects, and of the candidates."""
        network, own = self.embedder.network.train(self._shared_layers), sample.own
        subjects, relations = self.embedder.rows(sample.subjects), self.embedder.rows(sample.queries[own, 1])
        aligned = network.align(inputs)
        present = self._drop_structure(inputs.present, self._dropout[sample.entities], rng)
        candidates = network.fuse_candidates(aligned, present)
        chances = self._dropout[sample.queries[:, 0]] + SUBJECT_DROPOUT
        present = self._drop_structure(inputs.present[:, subjects], chances, rng)[:, own]
        with over_whole_batch(network.space_norm, len(subjects), self.processes):
            fusion = network.fuse([part.index_select(0, subjects[own]) for part in aligned], present, relations)
        return fusion.embedding, candidates

    def _backward(self, sample: _Sample, fused: Tensor, candidates: Tensor, correction: Tensor, stride: int) -> Tensor:
        """Leaves the gradients of the three losses on the weights, and returns the cross-entropy.

        The relation loss is of every `stride`th row of the batch.
        """
        hyper, network, send = self.hyper, self.embedder.network, self.embedder.rows
        own = sample.queries[sample.own]
        subjects, relations = send(sample.subjects[sample.own]), send(own[:, 1])
        askers, answers = send(sample.askers), send(sample.answers)
        queries = network.decode(fused, relations)
        ignored = send(sampled_answers(self.ignored, own, sample.entities))
        loss, query_gradient, candidate_gradient = blockwise_loss(
            queries, candidates, askers, answers, correction, ignored
        )
        relation_gradient = torch.zeros_like(network.relation)
        if hyper.relation_loss:
            taught = send(np.flatnonzero(sample.batch_rows % stride == 0))
            facts = torch.stack([subjects[askers], relations[askers], answers])[:, taught]
            weight = stride * hyper.relation_loss
            relation_gradient = add_relation_gradient(candidate_gradient, candidates, network.relation, facts, weight)
        tables = fused, candidates, network.relation
        gradients = torch.zeros_like(fused), candidate_gradient, relation_gradient
        uses: list[NDArray[np.integer]] = [sample.askers, sample.answers, own[sample.askers, 1]]
        for table, gradient, used in zip(tables, gradients, uses, strict=True):
            add_n3_gradient(gradient, table, hyper.n3 * send(np.bincount(used, minlength=len(table))))
        network.zero_grad()
        torch.autograd.backward([queries, *tables], [query_gradient, *gradients])
        return loss

    @torch.no_grad()
    def _descend(self, loss: Tensor, entities: Rows, gradient: Tensor) -> None:
        """Sums the loss and gradients over the processes, and applies them. `gradient` is of the `entities`."""
        relation, structure, sums = self.embedder.network.relation, self.embedder.structure, self.sums
        assert relation.grad is not None
        self.processes.add_up([loss, gradient, *(p.grad for p in self._learned if p.grad is not None)])
        for optimizer in self._optimizers:
            optimizer.step()
        adagrad(relation, relation.grad, sums[len(structure) :], RELATION_RATE)
        rows = self.embedder.rows(entities[part := held(entities, self.own)] - self.own.start)
        new_rows, new_sums = structure.index_select(0, rows), sums.index_select(0, rows)
        adagrad(new_rows, gradient[part], new_sums, self.hyper.learning_rate)
        structure.index_copy_(0, rows, new_rows)
        sums.index_copy_(0, rows, new_sums)
