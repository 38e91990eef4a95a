import copy

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from mckgc.model.graph.rows import both_directions
from mckgc.training.embedding.hyperparameters import choose_hyperparameters
from mckgc.training.embedding.losses import BLOCK_DIMENSIONS, blockwise_loss, softmax_loss
from mckgc.training.embedding.step import SHAPE_STEP, Learner, adagrad, initial_weights
from mckgc.training.processes import Processes
from mckgc.training.settings import TrainSettings


@pytest.mark.parametrize(("relation_loss", "stride"), [(0, 1), (0.5, 1), (0.125, 2)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.03)])
def test_a_step_follows_the_gradient_of_the_plain_loss(relation_loss, stride, dtype, tolerance):
    rng = np.random.default_rng(0)
    triples = np.unique(rng.integers(0, (8, 2, 8), (40, 3), np.int32), axis=0)
    triples, ignored = np.split(rng.permutation(triples), [-6])
    # BatchNorm sees a query once, however many answers it has, so the gates are off.
    settings = TrainSettings(dimension=4, gates=False, n3=0.3, relation_loss=relation_loss)
    hyper, batch = choose_hyperparameters(settings, triples, 8), rng.permutation(both_directions(triples))
    start = initial_weights(hyper, 8, 2, {})
    start.structure.mul_(500)
    network, structure = copy.deepcopy(start.network), start.structure.clone().requires_grad_()
    learner = Learner(start, {}, triples, hyper, Processes(torch.device("cpu")), ignored)
    learner.embedder.dtype = dtype
    found = learner.step(batch, torch.zeros(8, dtype=dtype), rng)

    subjects, relations, answers = torch.from_numpy(batch).long().T
    fused = network.fuse([structure[subjects]], torch.ones(1, len(batch), dtype=torch.bool), relations).embedding
    heads, tails, table, entities = (
        torch.complex(*each.chunk(2, 1)) for each in (fused, structure[answers], network.relation, structure)
    )
    left_out = torch.zeros(8, 4, 8)
    left_out[tuple(both_directions(ignored).T)] = -torch.inf
    scores = (heads * table[relations] @ entities.conj().T).real + left_out[subjects, relations]
    loss = cross_entropy(scores, answers, reduction="sum")
    n3 = sum(each.abs().pow(3).sum() for each in (heads, tails, table[relations]))
    logits = (entities[subjects] * tails.conj() @ table.T).real
    of_relations = stride * cross_entropy(logits[::stride], relations[::stride], reduction="sum")
    (loss + 0.3 * n3 + relation_loss * of_relations).backward()
    for ours, plain in [
        (found, loss.detach()),
        (learner.embedder.network.relation.grad, network.relation.grad),
        (learner.embedder.network.interaction.grad, network.interaction.grad),
        (learner.sums[:8].sqrt(), structure.grad.abs()),
    ]:
        torch.testing.assert_close(ours, plain, rtol=0, atol=tolerance * float(plain.abs().max()))


def test_only_candidates_that_are_not_a_querys_answers_are_corrected():
    torch.manual_seed(0)
    queries, candidates = (torch.randn(rows, 6, requires_grad=True) for rows in (3, 9))
    askers, answers, correction = torch.tensor([0, 1, 2, 2, 0]), torch.tensor([0, 3, 3, 8, 1]), torch.rand(9)
    is_answer = torch.zeros(3, 9).index_put((askers, answers), torch.ones(5))
    loss = cross_entropy((queries @ candidates.T + correction * (1 - is_answer))[askers], answers, reduction="sum")
    expected = loss, *torch.autograd.grad(loss, [queries, candidates])
    none_ignored = torch.empty(2, 0, dtype=torch.int64)
    torch.testing.assert_close(softmax_loss(queries, candidates, askers, answers, correction, none_ignored), expected)


@pytest.mark.parametrize(("count", "spare_dimensions"), [(1, 0), (1, BLOCK_DIMENSIONS - 1), (2, 0), (3, 2)])
def test_each_block_of_a_wide_model_has_a_loss_of_its_own(count, spare_dimensions):
    generator, dimension = torch.Generator().manual_seed(0), count * BLOCK_DIMENSIONS + spare_dimensions
    queries, candidates = (
        torch.randn(rows, 2 * dimension, generator=generator).div_(5).requires_grad_() for rows in (3, 9)
    )
    askers, answers = torch.tensor([0, 1, 1, 2]), torch.tensor([4, 0, 4, 8])
    products = (queries[:, None] * candidates).unflatten(2, (2, -1)).sum(2)[askers]
    blocks = products.tensor_split(count, 2)
    loss = sum(cross_entropy(count * block.sum(2), answers, reduction="sum") for block in blocks) / count
    expected = loss, *torch.autograd.grad(loss, [queries, candidates])
    labels = askers, answers, torch.zeros(9), torch.empty(2, 0, dtype=torch.int64)
    torch.testing.assert_close(blockwise_loss(queries, candidates, *labels), expected)


def test_adagrad_equals_torchs():
    torch.manual_seed(0)
    ours, sums = torch.randn(3, 4), torch.zeros(3, 4)
    theirs = ours.clone().requires_grad_()
    optimizer = torch.optim.Adagrad([theirs], 0.1)
    for gradient in torch.randn(5, 3, 4):
        theirs.grad = gradient
        optimizer.step()
        adagrad(ours, gradient, sums, 0.1)
    torch.testing.assert_close(ours, theirs.detach())


def test_a_step_touches_only_the_entities_that_it_samples():
    triples = np.array([(n, 0, n + 1) for n in range(10)], np.int32)
    hyper = choose_hyperparameters(TrainSettings(negatives=5, dimension=4), triples, 10_000)
    learner = Learner(initial_weights(hyper, 10_000, 1, {}), {}, triples, hyper, Processes(torch.device("cpu")))
    before, queries = learner.embedder.structure.clone(), both_directions(triples)
    learner.step(queries, learner.sampling_correction(queries), np.random.default_rng(0))
    assert (learner.embedder.structure != before).any(1).sum() == SHAPE_STEP
