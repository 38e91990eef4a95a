"""Checks of a bundle's reported quality by other means.

    python -m benchmarks.agreement GRAPH BUNDLE [--pykeen]

Ranks and calibration are worked out here from HTTP answers alone. If GRAPH has valid_negatives.tsv and
test_negatives.tsv, triples are also classified, with thresholds set on the validation files.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

from mckgc.model import Predictor
from mckgc.service import Client
from mckgc.training import evaluate
from mckgc.training.data.graph import Graph
from mckgc.training.reading import read_graph
from mckgc.training.reliability import calibration_error
from tests.servers import running_server

Fact = tuple[str, str, str]
Query = tuple[tuple[str, str], ...]
DEPTH = 300


def facts_of(graph: Graph, split: str) -> list[Fact]:
    return [graph.ids_of(triple) for triple in getattr(graph, split)]


def by_query(facts: list[Fact]) -> dict[Query, set[str]]:
    answers = defaultdict(set)
    for head, relation, tail in facts:
        answers[("head", head), ("relation", relation)].add(tail)
        answers[("tail", tail), ("relation", relation)].add(head)
    return answers


def print_from_answers(client: Client, graph: Graph) -> None:
    """An answer below the first DEPTH counts as zero, which takes under 0.05 points off the MRR."""
    test = by_query(facts_of(graph, "test"))
    held_out = by_query(facts_of(graph, "test") + facts_of(graph, "valid"))
    reciprocal_ranks, tops = [], {}
    for query, targets in test.items():
        [found] = client.predict_batch([dict(query) | {"k": DEPTH, "assume_missing": True}]).results
        tops[query], rank = found.predictions[:10], 1
        for prediction in found:
            if prediction.id in targets:
                reciprocal_ranks.append(1 / rank)
            rank += prediction.id not in held_out[query]
    print(f"| MRR from HTTP answers | {100 * sum(reciprocal_ranks) / (2 * len(graph.test)):.2f} |")
    for name, true in (("test", test), ("test and validation", held_out)):
        pairs = (
            [(p.probability, p.id in true[query]) for query, top in tops.items() for p in top[:k]] for k in (1, 10)
        )
        errors = [calibration_error(*map(np.array, zip(*each, strict=True)))[0] for each in pairs]
        print(f"| ECE at 1 and at 10, with {name} answers true | {errors[0]:.3f}, {errors[1]:.3f} |")


def classification_accuracy(client: Client, graph: Graph, folder: Path) -> float:
    """With a threshold for each relation, as CoDEx's authors set them."""

    def scored(split: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        true, false = facts_of(graph, split), facts_of(read_graph(folder / f"{split}_negatives.tsv"), "train")
        chances = [each.probability for each in client.score(true + false, assume_missing=True).results]
        return (np.array([r for _, r, _ in true + false]), np.array(chances), np.arange(len(chances)) < len(true))

    def threshold(chances: np.ndarray, true: np.ndarray) -> float:
        ordered = np.sort(chances)
        cuts = np.concatenate([[0], np.sqrt(ordered[1:] * ordered[:-1]), [1]])
        return cuts[((chances > cuts[:, None]) == true).sum(1).argmax()]

    relations, chances, true = scored("valid")
    overall = threshold(chances, true)
    own = {name: threshold(chances[relations == name], true[relations == name]) for name in set(relations)}
    relations, chances, true = scored("test")
    return float(np.mean((chances > [own.get(name, overall) for name in relations]) == true))


def pykeen_mrr(predictor: Predictor, graph: Graph) -> float:
    """PyKEEN's filtering, ranking and averaging over our scores of every entity."""
    from pykeen.evaluation import RankBasedEvaluator
    from pykeen.models import FixedModel

    from benchmarks.pykeen_peer import factory
    from mckgc.model.ranking.questions import Question

    ranker, everyone = predictor.ranker, np.arange(len(graph.entities), dtype=np.int32)

    class OurScores(FixedModel):
        def predict(self, hrt_batch, target, **_):
            heads = target == "head"
            questions = [
                Question(ranker.subject(t if heads else h), 2 * r + heads, True) for h, r, t in hrt_batch.tolist()
            ]
            return torch.tensor(
                np.stack([ranker.score(each, everyone, True).scores for each in ranker.rank(questions)])
            )

    test, *others = (torch.tensor(each).long() for each in (graph.test, graph.train, graph.valid))
    model = OurScores(triples_factory=factory(graph, graph.train))
    result = RankBasedEvaluator().evaluate(
        model, test, batch_size=128, additional_filter_triples=others, use_tqdm=False
    )
    return result.get_metric("both.realistic.inverse_harmonic_mean_rank")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("graph", type=Path)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--pykeen", action="store_true", help="also give our scores to PyKEEN's evaluator")
    options = parser.parse_args()
    graph = read_graph(options.graph)
    print(f"| {options.graph.name} | |\n|---|---|")
    print(f"| MRR of `mckgc evaluate` | {100 * evaluate(options.bundle, graph).mrr:.2f} |")
    with running_server(options.bundle) as server, Client(server.url) as client:
        print_from_answers(client, graph)
        if (options.graph / "test_negatives.tsv").exists():
            print(
                f"| Accuracy on true negatives | {100 * classification_accuracy(client, graph, options.graph):.1f}% |"
            )
    if options.pykeen:
        print(f"| MRR by PyKEEN's evaluator | {100 * pykeen_mrr(Predictor.load(options.bundle), graph):.2f} |")


if __name__ == "__main__":
    main()
