"""Whether probabilities are true, whatever is asked.

    python -m benchmarks.probabilities GRAPH... --work FOLDER [--hidden 0.1] [--seed 0] [flags of mckgc train]

A random share of a complete graph is hidden, and a model is trained on the rest. Every entity is then asked with every
relation from both ends, and relations are asked for the hidden pairs and for as many random ones. An answer is true
if it is a hidden fact. The facts of a `held_out` folder count as part of the graph.
"""

import argparse
import tempfile
from itertools import batched
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.parts.runs import trained, variant
from mckgc.model import Predictor
from mckgc.training.bulk.discover import discover
from mckgc.training.data.graph import translate
from mckgc.training.data.triple_sets import SLOTS, union
from mckgc.training.reading import read_graph

Fact = tuple[str, str, str]
Found = dict[Fact, float]

ROUTES = ("tail", "head", "relation")
MOST_CROSS_CHECKED = 1_000


def hide(folder: Path, out: Path, share: float, seed: int) -> set[Fact]:
    """Writes the graph without a random share of its facts, and returns those."""
    graph = read_graph(folder)
    facts = graph.train
    if (folder / "held_out").is_dir():
        more = read_graph(folder / "held_out")
        facts = union(facts, translate(more.train, more, graph.entities, graph.relations))
    hidden = np.random.default_rng(seed).random(len(facts)) < share
    variant(folder, out, graph, triples=facts[~hidden])
    return set(map(graph.ids_of, facts[hidden]))


def ask(predictor: Predictor, slot: str, queries: list[dict[str, object]]) -> Found:
    found = {}
    for part in batched(queries, 1000):
        for query, answer in zip(part, predictor.predict_batch(part).results, strict=True):
            found |= {tuple((query | {slot: p.id})[each] for each in SLOTS): p.probability for p in answer}
    return found


def ask_everything(predictor: Predictor, hidden: set[Fact], **options: object) -> dict[str, Found]:
    """What each route puts above 0.1."""
    entities, relations = predictor.vocabulary.entities.ids, predictor.vocabulary.relations.ids
    options["min_probability"] = 0.1
    found = {
        slot: ask(predictor, slot, [{given: e, "relation": r, **options} for r in relations for e in entities])
        for slot, given in (("tail", "head"), ("head", "tail"))
    }
    random_pairs = np.random.default_rng(0).choice(entities, (len(hidden), 2)).tolist()
    pairs = sorted({(head, tail) for head, _, tail in hidden} | set(map(tuple, random_pairs)))
    found["relation"] = ask(predictor, "relation", [{"head": h, "tail": t, **options} for h, t in pairs])
    return found


def discovered(predictor: Predictor) -> Found:
    with tempfile.TemporaryDirectory() as folder:
        discover(predictor, Path(folder, "facts.parquet"), min_probability=0.1, progress=False)
        table = pl.read_parquet(Path(folder, "facts.parquet"))
    return dict(zip(table.select(SLOTS).rows(), table["probability"], strict=True))


def above(found: Found, hidden: set[Fact], threshold: float) -> tuple[int, float, float]:
    """How many answers are above the threshold, the share of them that is true, and the share of `hidden` found."""
    chosen = {fact for fact, probability in found.items() if probability > threshold}
    right = len(chosen & hidden)
    return len(chosen), right / len(chosen) if chosen else np.nan, right / len(hidden)


def agreement(predictor: Predictor, found: Found, route: str, **options: object) -> float:
    """Of the facts that `route` puts above 0.8, the share that every other route puts above 0.4."""
    sure = sorted(fact for fact, probability in found.items() if probability > 0.8)
    sure = sure[:: len(sure) // MOST_CROSS_CHECKED + 1]
    if not sure:
        return np.nan
    least = np.array([each.probability for each in predictor.score(sure, **options).results])
    for slot in {*ROUTES} - {route}:
        queries = [dict(zip(SLOTS, fact, strict=True)) | options for fact in sure]
        other = ask(predictor, slot, [{"candidates": [query.pop(slot)], **query} for query in queries])
        least = np.minimum(least, [other[fact] for fact in sure])
    return float(np.mean(least > 0.4))


def print_rows(name: str, predictor: Predictor, hidden: set[Fact], rerank: bool) -> None:
    routes = ask_everything(predictor, hidden, rerank=rerank) | ({"discover": discovered(predictor)} if rerank else {})
    for route, found in routes.items():
        cells = ["{:,} | {:.1%} | {:.1%}".format(*above(found, hidden, threshold)) for threshold in (0.5, 0.9)]
        agreed = agreement(predictor, found, route, rerank=rerank)
        print(
            f"| {name} | {route}{'' if rerank else ', no re-ranking'} | {' | '.join(cells)} | {agreed:.1%} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("graphs", type=Path, nargs="+")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--hidden", type=float, nargs="+", default=[0.1])
    parser.add_argument("--seed", type=int, default=0, help="for the choice of hidden facts")
    parser.add_argument("--also-plain", action="store_true", help="ask with `rerank: false` as well")
    options, flags = parser.parse_known_args()
    print("| Graph | Route | Above 0.5 | True | Of hidden | Above 0.9 | True | Of hidden | Routes agree |")
    print("|---" * 9 + "|")
    for folder in options.graphs:
        for share in options.hidden:
            thinned = options.work / f"{folder.name}-{share}-{options.seed}"
            hidden = hide(folder, thinned, share, options.seed)
            trained(thinned, bundle := thinned.with_name(f"{thinned.name}-bundle"), *flags)
            for rerank in (True, False)[: 1 + options.also_plain]:
                print_rows(f"{folder.name}, {share:.0%} hidden", Predictor.load(bundle), hidden, rerank)


if __name__ == "__main__":
    main()
