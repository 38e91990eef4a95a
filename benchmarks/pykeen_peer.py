"""Training, evaluation and prediction beside PyKEEN's ComplEx of the same size, in one process.

    python -m benchmarks.pykeen_peer GRAPH BUNDLE

GRAPH has splits, and BUNDLE was trained on it. Both sides use every core. PyKEEN's weights stay untrained,
which changes none of its costs, and it gets the best of several batch sizes.
"""

import argparse
import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from pykeen.evaluation import RankBasedEvaluator
from pykeen.models import ComplEx
from pykeen.predict import predict_target
from pykeen.training import LCWATrainingLoop
from pykeen.triples import TriplesFactory

from benchmarks.parts.traffic import sensible_queries
from mckgc.model import Predictor
from mckgc.model.graph.rows import Rows, both_directions
from mckgc.training.data.graph import Graph
from mckgc.training.embedding.distributed import Processes
from mckgc.training.embedding.hyperparameters import choose_hyperparameters
from mckgc.training.embedding.step import Learner, initial_weights
from mckgc.training.evaluation import measure
from mckgc.training.reading import read_graph
from mckgc.training.settings import TrainSettings

TRAINED_FACTS = 3_000
EVALUATED_FACTS = 1_000


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def factory(graph: Graph, triples: Rows, inverses: bool = False) -> TriplesFactory:
    entities, relations = ({id_: row for row, id_ in enumerate(t["id"])} for t in (graph.entities, graph.relations))
    return TriplesFactory(torch.tensor(triples).long(), entities, relations, create_inverse_triples=inverses)


def complex_like(predictor: Predictor, triples: TriplesFactory) -> ComplEx:
    dimension = predictor.embeddings.shape[1] // 2
    return ComplEx(triples_factory=triples, embedding_dim=dimension, loss="crossentropy", random_seed=0)


def training(graph: Graph, predictor: Predictor) -> tuple[float, float]:
    """Queries a second. PyKEEN merges the facts of one query, and is credited with all of them."""
    modalities, entities = predictor.ranker.model.modalities, len(graph.entities)
    hyper = choose_hyperparameters(TrainSettings(), graph.train, entities)
    start = initial_weights(hyper, entities, len(graph.relations), modalities)
    learner = Learner(start, modalities, graph.train, hyper, Processes(torch.device("cpu")))
    queries = both_directions(graph.train)
    learner.run_epoch(queries[:5000], 1)
    ours = len(queries) / seconds(lambda: learner.run_epoch(queries, 2))

    # Sorted facts keep each head's together, as they are in a whole epoch.
    sample = factory(graph, graph.train[:TRAINED_FACTS], inverses=True)

    def theirs(batch_size: int) -> float:
        model = complex_like(predictor, sample)
        optimizer = torch.optim.Adagrad(model.parameters(), 0.1)
        loop = LCWATrainingLoop(
            model=model, triples_factory=sample, optimizer=optimizer, automatic_memory_optimization=False
        )
        options = {"num_epochs": 1, "batch_size": batch_size, "use_tqdm": False, "pin_memory": False}
        return 2 * sample.num_triples / seconds(lambda: loop.train(sample, **options))

    return ours, max(theirs(size) for size in (512, 2048))


def evaluation(graph: Graph, predictor: Predictor) -> tuple[float, float]:
    ours = min(seconds(lambda: measure(predictor.ranker, graph.test, graph.valid, False)) for _ in range(3))
    # With inverse relations PyKEEN scores heads as tails, which is many times faster.
    model = complex_like(predictor, factory(graph, graph.train, inverses=True))
    test, *others = (torch.tensor(each).long() for each in (graph.test, graph.train, graph.valid))
    options = {"additional_filter_triples": [test, *others], "use_tqdm": False}
    theirs = min(
        seconds(
            lambda size=size: RankBasedEvaluator().evaluate(model, test[:EVALUATED_FACTS], batch_size=size, **options)
        )
        for size in (128, 512)
    )
    return 2 * len(test) / ours, 2 * len(test[:EVALUATED_FACTS]) / theirs


def prediction(graph: Graph, predictor: Predictor) -> tuple[float, float]:
    """One query at a time, top 10, known facts hidden; from the median call."""
    triples = factory(graph, graph.train)
    model = complex_like(predictor, triples)
    asked = [(graph.entities["id"][h], graph.relations["id"][r]) for h, r in sensible_queries(graph.train, 2000)]

    def theirs(head: str, relation: str) -> object:
        found = predict_target(model, head=head, relation=relation, triples_factory=triples)
        return found.filter_triples(triples).df.head(10)

    def rate(predict: Callable[[str, str], object], count: int) -> float:
        return 1 / float(np.median([seconds(lambda pair=pair: predict(*pair)) for pair in asked[:count]]))

    return rate(predictor.predict_tail, 2000), rate(theirs, 100)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("graph", type=Path)
    parser.add_argument("bundle", type=Path)
    options = parser.parse_args(arguments)
    logging.getLogger("pykeen").setLevel(logging.ERROR)
    graph, predictor = read_graph(options.graph), Predictor.load(options.bundle, "cpu")
    print("| Queries a second | Ours | PyKEEN | Ratio |\n|---|---|---|---|")
    cases = {"`predict_tail`, default": prediction, "Evaluation, `--no-rerank`": evaluation, "Training": training}
    for case, compare in cases.items():
        ours, theirs = compare(graph, predictor)
        print(f"| {case} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
