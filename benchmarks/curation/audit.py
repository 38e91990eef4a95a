"""How many of the facts that `mckgc audit` doubts most are planted errors, beside the plain embedding score.

    python -m benchmarks.curation.audit GRAPH... --work FOLDER [--seed 0] [--tails frequency uniform] [--epochs N] ...

In 5% of the training facts, the tail is swapped for another of the same relation: that of a random fact (`frequency`),
or any of its distinct tails (`uniform`). A model is trained on that with default settings, and as many of the worst
facts are read as were planted. Both commands are timed in this process, after its imports.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.parts.planting import swap_tails
from benchmarks.parts.runs import as_found
from mckgc.model import Predictor
from mckgc.model.graph.rows import both_directions
from mckgc.training import audit, train
from mckgc.training.data.triple_sets import SLOTS
from mckgc.training.reading import read_graph

SHARE = 0.05
QUERIES_AT_ONCE = 4_096
TRIAL_SETTINGS = ("epochs", "dimension", "folds")


def by_embedding(predictor: Predictor) -> list[tuple[str, str, str]]:
    """The stored facts by their mean score from both ends, lowest first."""
    queries, scores = both_directions(predictor.triples), []
    for part in np.split(queries, range(QUERIES_AT_ONCE, len(queries), QUERIES_AT_ONCE)):
        vectors = predictor.ranker.embedder.queries(part[:, 0], part[:, 1])
        scores.append((vectors * predictor.embeddings[part[:, 2]]).sum(1))
    entities, relations = predictor.vocabulary.entities.ids, predictor.vocabulary.relations.ids
    worst = predictor.triples[np.argsort(np.concatenate(scores).reshape(2, -1).mean(0))]
    return [(entities[head], relations[relation], entities[tail]) for head, relation, tail in worst.tolist()]


def figures(table: pl.DataFrame, plain: list[tuple], wrong: dict[tuple, tuple]) -> str:
    worst = table.head(len(wrong))
    facts, instead = worst.select(SLOTS).rows(), worst.select("replacement_head", "relation", "replacement_tail").rows()
    ours, theirs = (np.mean([fact in wrong for fact in each]) for each in (facts, plain[: len(wrong)]))
    restored = [wrong.get(fact) == other for fact, other in zip(facts, instead, strict=True) if other[0]]
    stated = worst["replacement_probability"].mean() or 0
    replacements = f"{len(restored):,} | {sum(restored) / max(len(restored), 1):.0%} | {stated:.0%}"
    return f"{len(wrong):,} | {ours:.1%} | {1 - worst['probability'].mean():.1%} | {theirs:.1%} | {replacements}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("graphs", type=Path, nargs="+")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0, help="for the choice of errors")
    parser.add_argument("--tails", nargs="+", choices=("frequency", "uniform"), default=["frequency"])
    parser.add_argument("--device", default="auto")
    for name in TRIAL_SETTINGS:
        parser.add_argument(f"--{name}", type=int, help="for a quicker trial")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    print(
        "| Graph | Tails | Planted | Errors in the worst | Stated | By embedding | Replacements | Right | Stated ",
        end="",
    )
    print("| Audit, s | Training, s |\n" + "|---" * 11 + "|")
    for folder in options.graphs:
        for tails in options.tails:
            graph, wrong = swap_tails(
                read_graph(as_found(folder, options.work)), SHARE, tails == "frequency", options.seed
            )
            bundle, started = options.work / f"{folder.name}-{tails}-{options.seed}", time.perf_counter()
            settings = {name: getattr(options, name) for name in (*TRIAL_SETTINGS, "device")}
            train(graph, bundle, progress=False, **settings)
            trained = time.perf_counter()
            predictor = Predictor.load(bundle, options.device)
            audit(predictor, out := bundle.with_suffix(".parquet"), progress=False)
            seconds = f"{time.perf_counter() - trained:.0f} | {trained - started:.0f}"
            cells = figures(pl.read_parquet(out), by_embedding(predictor), wrong)
            print(f"| {folder.name} | {tails} | {cells} | {seconds} |", flush=True)


if __name__ == "__main__":
    main()
