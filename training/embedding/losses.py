"""The gradients of the embeddings' three losses. Written out, they take a fraction of autograd's passes over memory."""

import torch
from torch import Tensor
from torch.nn import functional

from mckgc.model.network.mckgc import complex_product

# A wide model is learned as several of about this many complex dimensions, whose errors partly cancel.
BLOCK_DIMENSIONS = 192


@torch.no_grad()
def softmax_loss(
    queries: Tensor, candidates: Tensor, askers: Tensor, answers: Tensor, correction: Tensor, ignored: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Cross-entropy summed over the (asker, answer) pairs, and its gradients for the queries and the candidates.

    `ignored` is (2, n), of queries and of candidates that are neither right nor wrong for them.
    """
    own = askers, answers
    scores = torch.addmm(correction, queries, candidates.T)
    # An answer is a candidate for certain, so it needs no correction.
    scores[own] -= correction[answers]
    scores[ignored[0], ignored[1]] = -torch.inf
    shares = scores.softmax(1)
    right = shares[own]
    ones = torch.ones_like(askers)
    counts = ones.new_zeros(len(queries)).index_add_(0, askers, ones)
    shares.mul_(counts.to(shares.dtype)[:, None]).index_put_(own, -ones.to(shares.dtype), accumulate=True)
    return -right.float().clamp_min(1e-30).log().sum(), shares @ candidates, shares.T @ queries


@torch.no_grad()
def blockwise_loss(queries: Tensor, candidates: Tensor, *labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The mean of `softmax_loss` over blocks of dimensions, each scaled to stand for the whole inner product."""
    count = queries.shape[1] // (2 * BLOCK_DIMENSIONS)
    if count < 2:
        return softmax_loss(queries, candidates, *labels)
    query_gradient, candidate_gradient = torch.empty_like(queries), torch.empty_like(candidates)
    total = queries.new_zeros((), dtype=torch.float32)
    tables = queries * count, candidates, query_gradient, candidate_gradient
    blocks = (table.unflatten(1, (2, -1)).tensor_split(count, 2) for table in tables)
    for query_block, candidate_block, query_out, candidate_out in zip(*blocks, strict=True):
        loss, of_queries, of_candidates = softmax_loss(query_block.flatten(1), candidate_block.flatten(1), *labels)
        total += loss
        query_out.copy_(of_queries.view_as(query_out))
        candidate_out.copy_(of_candidates.view_as(candidate_out))
    return total / count, query_gradient, candidate_gradient.div_(count)


@torch.no_grad()
def add_relation_gradient(gradient: Tensor, candidates: Tensor, table: Tensor, facts: Tensor, weight: float) -> Tensor:
    """For the cross-entropy of each fact's relation, given its two ends. `facts` is (3, facts), with candidates' rows.

    The candidates' gradient is added to `gradient`, and that of the relations' `table` is returned.
    """
    ends, relations = facts[::2], facts[1]
    subjects, answers = (candidates.index_select(0, end) for end in ends)
    pairs, rows = complex_product(subjects, answers, conjugate=True), table.to(candidates.dtype)
    errors = (pairs @ rows.T).float().softmax(1) - functional.one_hot(relations, len(table))
    errors = errors.mul_(weight).to(rows.dtype)
    pulls = errors @ rows
    gradient.index_add_(0, ends[0], complex_product(pulls, answers, conjugate=True))
    gradient.index_add_(0, ends[1], complex_product(pulls, subjects))
    return (errors.T @ pairs).float()


@torch.no_grad()
def add_n3_gradient(gradient: Tensor, embeddings: Tensor, weights: Tensor) -> None:
    """In place. N3 is the sum of a row's cubed complex moduli, and each row has its own weight."""
    real, imaginary = embeddings.chunk(2, -1)
    moduli = (real * real).addcmul_(imaginary, imaginary).sqrt_().mul_(3 * weights.to(real.dtype)[:, None])
    gradient.unflatten(1, (2, -1)).addcmul_(embeddings.unflatten(1, (2, -1)), moduli[:, None])
