"""How well a model keeps up with its graph, beside training again.

    python -m benchmarks.growth entities GRAPH --work FOLDER     # new entities, from text and a few facts
    python -m benchmarks.growth pictures GRAPH --work FOLDER --relation in_subgroup
    python -m benchmarks.growth update GRAPH --work FOLDER

New entities are held out whole: the model has no row, text, image or fact of theirs.
They are asked for their facts in the training split.
Bundles are kept in FOLDER, and one made from the same data, flags and code is not trained again.
"""

import argparse
import base64
import time
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.agreement import Fact, by_query, facts_of
from benchmarks.parts.runs import mckgc, trained, variant, write_facts
from mckgc.cli.freshness import Freshness
from mckgc.model import Predictor
from mckgc.training import evaluate, train
from mckgc.training.data.graph import Graph, translate
from mckgc.training.reading import read_graph
from mckgc.training.reliability import calibration_error

HELD_OUT_SHARE = 0.05
GIVEN_FACTS = 3


def model_of(graph: Graph, facts: np.ndarray, without: set[str], bundle: Path) -> Predictor:
    """Trained on `facts`, with `without` not even among its entities."""
    entities = graph.entities.filter(~pl.col("id").is_in(without))
    rows, valid = (translate(each, graph, entities, graph.relations) for each in (facts, graph.valid))
    rows, valid = rows[(rows >= 0).all(1)], valid[(valid >= 0).all(1)]
    inputs = bundle.with_name(f"{bundle.name}.inputs")
    inputs.write_bytes(entities.write_ndjson().encode() + rows.tobytes() + valid.tobytes())
    freshness = Freshness(inputs, bundle, {}, None)
    if not freshness.is_current():
        train(replace(graph, entities=entities, train=rows, valid=valid, test=facts[:0]), bundle, progress=False)
        freshness.record()
    return Predictor.load(bundle)


def draw(ids: pl.Series, share: float = HELD_OUT_SHARE) -> set[str]:
    return set(np.random.default_rng(0).choice(ids.to_list(), round(share * len(ids)), replace=False).tolist())


def reciprocal_ranks(order: list[str], targets: set[str], true: set[str]) -> list[float]:
    """Filtered; zero for a target that is not listed."""
    ranks, rank = dict.fromkeys(targets, 0.0), 1
    for entity in order:
        if entity in targets:
            ranks[entity] = 1 / rank
        rank += entity not in true
    return list(ranks.values())


def new_entities(graph: Graph, work: Path, retrain: bool) -> None:
    """Each new entity shows three facts, and is asked for the rest. The retrained model learns the three too."""
    new, facts = draw(graph.entities["id"]), facts_of(graph, "train")
    own: dict[str, list[int]] = defaultdict(list)
    for number in np.random.default_rng(0).permutation(len(facts)).tolist():
        head, _, tail = facts[number]
        if (head in new) != (tail in new):
            own[head if head in new else tail].append(number)
    old = [number for number, (head, _, tail) in enumerate(facts) if head not in new and tail not in new]
    shown = [number for numbers in own.values() for number in numbers[:GIVEN_FACTS]]
    before = model_of(graph, graph.train, new, work / "without-entities")
    retrained = model_of(graph, graph.train[sorted(old + shown)], set(), work / "retrained") if retrain else None
    true = by_query(facts + facts_of(graph, "valid") + facts_of(graph, "test"))
    frequent: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for ((slot, _), (_, relation)), answers in by_query([facts[number] for number in old]).items():
        frequent[slot, relation].update(answers)

    def described(fact: Fact, entity: str) -> dict[str, str]:
        return {"relation": fact[1]} | ({"tail": fact[2]} if fact[0] == entity else {"head": fact[0]})

    ranks, seconds, firsts = defaultdict(list), defaultdict(list), defaultdict(list)
    for entity, label, text in graph.entities.filter(pl.col("id").is_in(own))["id", "label", "text"].iter_rows():
        words, given = {"label": label, "text": text}, [described(facts[n], entity) for n in own[entity][:GIVEN_FACTS]]
        cases = {
            "Text": (before, words, {}),
            "Three facts": (before, {"facts": given}, {}),
            "Text and three facts": (before, words | {"facts": given}, {}),
        }
        if retrained:
            cases["Retrained with the text and the three facts"] = retrained, entity, {"exclude": sorted(new)}
        for query, targets in by_query([facts[number] for number in own[entity][GIVEN_FACTS:]]).items():
            (slot, subject), (_, relation) = query
            if subject == entity:
                order = [answer for answer, _ in frequent[slot, relation].most_common(1000)]
                ranks["The relation's most frequent answers"] += reciprocal_ranks(order, targets, true[query])
                for case, (predictor, end, options) in cases.items():
                    asked, started = {slot: end, "relation": relation, **options}, time.perf_counter()
                    [found] = predictor.predict_batch([asked | {"k": 200}]).results
                    seconds[case].append(time.perf_counter() - started)
                    ranks[case] += reciprocal_ranks([p.id for p in found], targets, true[query])
                    [[assumed]] = predictor.predict_batch([asked | {"k": 1, "assume_missing": True}]).results
                    firsts[case].append((assumed.probability, found[0].probability, found[0].id in true[query]))
    print("| A new entity | MRR | Queries | Median ms, k = 200 | ECE at 1: `assume_missing`, default |")
    print("|---" * 5 + "|")
    for case, each in ranks.items():
        median = errors = ""
        if case in seconds:
            *chances, right = np.array(firsts[case]).T
            median = f"{1e3 * np.median(seconds[case]):.1f}"
            errors = ", ".join(f"{calibration_error(own, right > 0)[0]:.3f}" for own in chances)
        print(f"| {case} | {100 * np.mean(each):.1f} | {len(each):,} | {median} | {errors} |")


def pictures(graph: Graph, work: Path, relation: str) -> None:
    pictured = graph.entities.filter(pl.col("images").list.len() > 0)
    new = draw(pictured["id"], 2 * HELD_OUT_SHARE)
    predictor = model_of(graph, graph.train, new, work / "without-pictures")
    true = by_query([fact for split in ("train", "valid", "test") for fact in facts_of(graph, split)])
    right, seconds = [], []
    for entity, [path, *_] in pictured.filter(pl.col("id").is_in(new))["id", "images"].iter_rows():
        if answers := true.get((("head", entity), ("relation", relation))):
            started = time.perf_counter()
            found = predictor.predict_tail({"image": base64.b64encode(Path(path).read_bytes()).decode()}, relation, k=3)
            seconds.append(time.perf_counter() - started)
            right.append(any(p.id in answers for p in found))
    print("| From a picture alone | In the top 3 | Entities | Median ms |\n|---|---|---|---|")
    print(f"| `{relation}` | {np.mean(right):.1%} | {len(right)} | {1e3 * np.median(seconds):.0f} |")


def updating(folder: Path, graph: Graph, work: Path) -> None:
    """Both are timed as commands, with the features already in the cache."""
    shuffled = np.random.default_rng(0).permutation(graph.train)
    late = round(len(shuffled) * HELD_OUT_SHARE / (1 + HELD_OUT_SHARE))
    earlier = variant(folder, work / "earlier-graph", graph, train=shuffled[late:])
    write_facts(work / "more.tsv", graph, shuffled[:late])
    before, _ = trained(earlier, work / "earlier")
    whole, training = trained(folder, work / f"{folder.name}-full-0")
    update = mckgc("update", work / "earlier", work / "more.tsv", "--out", work / "updated")
    print("| | MRR | MRR, `--no-rerank` | Seconds |\n|---|---|---|---|")
    print(f"| Before | {100 * before.evaluation.mrr:.2f} | {100 * before.embedding_evaluation.mrr:.2f} | |")
    after = [100 * evaluate(work / "updated", graph, rerank=rerank).mrr for rerank in (True, False)]
    print(f"| Updated with {late:,} facts | {after[0]:.2f} | {after[1]:.2f} | {update.seconds:.1f} |")
    again = [100 * each.mrr for each in (whole.evaluation, whole.embedding_evaluation)]
    print(f"| Trained again | {again[0]:.2f} | {again[1]:.2f} | {training.seconds:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("case", choices=["entities", "pictures", "update"])
    parser.add_argument("graph", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--relation", help="for pictures: the relation to ask about")
    parser.add_argument("--retrain", action="store_true", help="for entities: compare with training again")
    options = parser.parse_args()
    graph = read_graph(options.graph)
    options.work.mkdir(parents=True, exist_ok=True)
    if options.case == "entities":
        new_entities(graph, options.work, options.retrain)
    elif options.case == "pictures":
        pictures(graph, options.work, options.relation)
    else:
        updating(options.graph, graph, options.work)


if __name__ == "__main__":
    main()
