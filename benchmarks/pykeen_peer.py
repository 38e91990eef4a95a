"""Training, evaluation and prediction beside PyKEEN's ComplEx of the same size, in one process.

    python -m benchmarks.pykeen_peer GRAPH BUNDLE [--seconds 300]

GRAPH has splits, and BUNDLE was trained on it. Both sides use every core. To predict and evaluate, PyKEEN's
weights stay untrained, which changes none of its costs. In training, each side's rate is that of its fastest epoch, and
validating is not timed. Ours learns from the bundle's text too, but has no second stage.
"""

import argparse
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from pykeen.evaluation import MetricResults, RankBasedEvaluator
from pykeen.models import ComplEx
from pykeen.predict import predict_target
from pykeen.training import SLCWATrainingLoop
from pykeen.triples import TriplesFactory

from benchmarks.parts.traffic import sensible_queries
from mckgc.model import Predictor
from mckgc.model.graph.rows import Rows, both_directions
from mckgc.training.data.graph import Graph
from mckgc.training.embedding.hyperparameters import choose_hyperparameters
from mckgc.training.embedding.loop import copy_of
from mckgc.training.embedding.step import Learner, initial_weights
from mckgc.training.embedding.validation import validator
from mckgc.training.evaluation import measure
from mckgc.training.processes import Processes
from mckgc.training.reading import read_graph
from mckgc.training.settings import TrainSettings

EVALUATED_FACTS = 1_000
# PyKEEN draws these for each fact, where ours are shared by a step's facts.
NEGATIVES = 16


class TimedEpoch(NamedTuple):
    seconds: float
    mrr: float


def print_row(case: str, ours: float, theirs: float) -> None:
    print(f"| {case} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.1f}x |", flush=True)


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def factory(graph: Graph, triples: Rows, inverses: bool = False) -> TriplesFactory:
    entities, relations = ({id_: row for row, id_ in enumerate(t["id"])} for t in (graph.entities, graph.relations))
    return TriplesFactory(torch.tensor(triples).long(), entities, relations, create_inverse_triples=inverses)


def complex_like(predictor: Predictor, triples: TriplesFactory, **options: object) -> ComplEx:
    dimension = predictor.embeddings.shape[1] // 2
    return ComplEx(triples_factory=triples, embedding_dim=dimension, loss="crossentropy", random_seed=0, **options)


def our_epochs(graph: Graph, predictor: Predictor, valid: Rows) -> Iterator[TimedEpoch]:
    modalities, entities = predictor.ranker.model.modalities, len(graph.entities)
    hyper = choose_hyperparameters(TrainSettings(), graph.train, entities)
    start = initial_weights(hyper, entities, len(graph.relations), modalities)
    learner = Learner(start, modalities, graph.train, hyper, Processes(torch.device("cpu")))
    validate, queries = validator(learner, graph.train, valid), both_directions(graph.train)
    for epoch in count(1):
        taken = seconds(partial(learner.run_epoch, queries, epoch))
        yield TimedEpoch(taken, validate(copy_of(learner.weights(), learner.processes.device)))


def their_epochs(graph: Graph, predictor: Predictor, valid: Rows) -> Iterator[TimedEpoch]:
    """It starts from small weights, as ours does, in place of PyKEEN's standard normal ones."""
    triples, small = factory(graph, graph.train, inverses=True), partial(torch.nn.init.normal_, std=0.01)
    model = complex_like(predictor, triples, entity_initializer=small, relation_initializer=small)
    loop = SLCWATrainingLoop(
        model=model,
        triples_factory=triples,
        optimizer=torch.optim.Adagrad(model.parameters(), 0.1),
        negative_sampler_kwargs={"num_negs_per_pos": NEGATIVES, "corruption_scheme": ["tail"]},
        automatic_memory_optimization=False,
    )
    options = {"batch_size": 1024, "use_tqdm": False, "pin_memory": False}
    for epoch in count(1):
        taken = seconds(partial(loop.train, triples, epoch, continue_training=epoch > 1, **options))
        yield TimedEpoch(taken, their_evaluation(model, valid, [graph.train], 512).get_metric("mrr"))


def within(epochs: Iterator[TimedEpoch], budget: float, goal: float = np.inf) -> list[TimedEpoch]:
    """Two epochs, so that one is warm, and more until the time is spent or the MRR is reached."""
    done = [next(epochs), next(epochs)]
    while sum(each.seconds for each in done) < budget and max(each.mrr for each in done) < goal:
        done.append(next(epochs))
    return done


def training(graph: Graph, predictor: Predictor, budget: float) -> None:
    valid = np.random.default_rng(0).permutation(graph.valid)[:EVALUATED_FACTS]
    theirs = within(their_epochs(graph, predictor, valid), budget)
    goal = max(each.mrr for each in theirs)
    both = within(our_epochs(graph, predictor, valid), budget, goal), theirs
    rates = (2 * len(graph.train) / min(each.seconds for each in own) for own in both)
    print_row("Training, with sampled negatives", *rates)

    def until_goal(epochs: list[TimedEpoch]) -> float:
        totals = zip(accumulate(each.seconds for each in epochs), epochs, strict=True)
        return next((total for total, each in totals if each.mrr >= goal), np.inf)

    ours, peer = map(until_goal, both)
    case = f"Seconds to PyKEEN's best validation MRR, {100 * goal:.1f}"
    print(f"| {case} | {ours:.0f} | {peer:.0f} | {peer / ours:.1f}x |")


def their_evaluation(model: ComplEx, facts: Rows, also_true: Sequence[Rows], batch_size: int) -> MetricResults:
    asked, *others = (torch.tensor(each).long() for each in (facts, *also_true))
    return RankBasedEvaluator().evaluate(model, asked, batch_size, additional_filter_triples=others, use_tqdm=False)


def evaluation(graph: Graph, predictor: Predictor) -> tuple[float, float]:
    ours = min(seconds(lambda: measure(predictor.ranker, graph.test, graph.valid, False)) for _ in range(3))
    # With inverse relations PyKEEN scores heads as tails, which is many times faster.
    model = complex_like(predictor, factory(graph, graph.train, inverses=True))
    test, true = graph.test[:EVALUATED_FACTS], (graph.test, graph.train, graph.valid)
    theirs = min(seconds(partial(their_evaluation, model, test, true, size)) for size in (128, 512))
    return 2 * len(graph.test) / ours, 2 * len(test) / theirs


def prediction(graph: Graph, predictor: Predictor) -> tuple[float, float]:
    """One query at a time, top 10, known facts hidden; from the median call."""
    triples = factory(graph, graph.train)
    model = complex_like(predictor, triples)
    asked = [(graph.entities["id"][h], graph.relations["id"][r]) for h, r in sensible_queries(graph.train, 2000)]

    def theirs(head: str, relation: str) -> object:
        found = predict_target(model, head=head, relation=relation, triples_factory=triples)
        return found.filter_triples(triples).df.head(10)

    def rate(predict: Callable[[str, str], object], calls: int) -> float:
        return 1 / float(np.median([seconds(lambda pair=pair: predict(*pair)) for pair in asked[:calls]]))

    return rate(predictor.predict_tail, 2000), rate(theirs, 100)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("graph", type=Path)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--seconds", type=float, default=300, help="how long PyKEEN trains")
    options = parser.parse_args(arguments)
    logging.getLogger("pykeen").setLevel(logging.ERROR)
    graph, predictor = read_graph(options.graph), Predictor.load(options.bundle, "cpu")
    print("| Queries a second | Ours | PyKEEN | Ratio |\n|---|---|---|---|")
    print_row("`predict_tail`, default", *prediction(graph, predictor))
    print_row("Evaluation, `--no-rerank`", *evaluation(graph, predictor))
    training(graph, predictor, options.seconds)


if __name__ == "__main__":
    main()
