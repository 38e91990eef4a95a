import numpy as np
import torch

from mckgc.model.rows import both_directions
from mckgc.training.cluster import Cluster
from mckgc.training.learner import Learner, adagrad, initial_weights, n3, softmax_loss
from mckgc.training.recipe import choose_recipe
from mckgc.training.settings import TrainSettings


def test_the_hand_written_gradient_equals_autograds():
    torch.manual_seed(0)
    queries, candidates = (torch.randn(rows, 6, requires_grad=True) for rows in (5, 9))
    answers, correction = torch.tensor([0, 3, 3, 8, 1]), torch.rand(9)
    scores = queries @ candidates.T + correction * (1 - torch.eye(9)[answers])
    loss = torch.nn.functional.cross_entropy(scores, answers, reduction="sum")
    expected = loss, *torch.autograd.grad(loss, [queries, candidates])
    torch.testing.assert_close(softmax_loss(queries, candidates, answers, correction), expected)


def test_n3_sums_cubed_moduli():
    embeddings = torch.randn(4, 10, generator=torch.Generator().manual_seed(0), requires_grad=True)
    expected = torch.complex(*embeddings.chunk(2, 1)).abs().pow(3).sum(1)
    torch.testing.assert_close(n3(embeddings), expected)
    torch.testing.assert_close(*(torch.autograd.grad(each.sum(), embeddings) for each in (n3(embeddings), expected)))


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
    recipe = choose_recipe(TrainSettings(negatives=5, dimension=4), triples, 10_000)
    learner = Learner(initial_weights(recipe, 10_000, 1, {}), {}, triples, recipe, Cluster(torch.device("cpu")))
    before, queries = learner.embedder.structure.clone(), both_directions(triples)
    learner.step(queries, learner.sampling_correction(queries), np.random.default_rng(0))
    assert (learner.embedder.structure != before).any(1).sum() == 11 + 5
