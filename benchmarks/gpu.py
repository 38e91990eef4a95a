"""Training and exact search on a GPU. It needs torch, NumPy and pydantic, and no data or install.

    python -m benchmarks.gpu [--device cuda] [--entities 1000000]

Training is on random facts with DB15K's counts and text width, since a step's cost depends on nothing else.
"""

import argparse
import time

import numpy as np
import torch

from mckgc.model.encoders.modality import Modality
from mckgc.model.graph.rows import both_directions
from mckgc.model.index.device import DeviceIndex
from mckgc.model.index.search import Search
from mckgc.model.system.hardware import choose_device
from mckgc.training.embedding.hyperparameters import choose_hyperparameters
from mckgc.training.embedding.step import Learner, initial_weights
from mckgc.training.processes import Processes
from mckgc.training.settings import TrainSettings

ENTITIES, RELATIONS, FACTS, TEXT_WIDTH = 12_842, 279, 79_222, 384
WIDTH, BATCH = 512, 1024


def time_training(device: torch.device, facts: int) -> tuple[float, int]:
    rng = np.random.default_rng(0)
    triples = rng.integers([ENTITIES, RELATIONS, ENTITIES], size=(facts, 3)).astype(np.int32)
    text = Modality(rng.normal(size=(ENTITIES, TEXT_WIDTH)).astype(np.float16), np.ones(ENTITIES, bool), None)
    hyper = choose_hyperparameters(TrainSettings(), triples, ENTITIES)
    start = initial_weights(hyper, ENTITIES, RELATIONS, {"text": text})
    learner = Learner(start, {"text": text}, triples, hyper, Processes(device))
    started = time.perf_counter()
    for epoch in range(1, hyper.epochs + 1):
        learner.run_epoch(both_directions(triples), epoch)
    return time.perf_counter() - started, hyper.epochs


def time_search(device: torch.device, entities: int, batches: int) -> float:
    """Queries a second, each hiding a few known answers, from host arrays to host results."""
    rng = np.random.default_rng(0)
    index = DeviceIndex(rng.standard_normal((entities, WIDTH), np.float32), device)
    vectors = rng.standard_normal((batches + 1, BATCH, WIDTH), np.float32)
    searches = [Search(10, hidden) for hidden in rng.integers(entities, size=(BATCH, 4), dtype=np.int32)]
    index.search(vectors[0], searches)
    started = time.perf_counter()
    for batch in vectors[1:]:
        index.search(batch, searches)
    return batches * BATCH / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--entities", type=int, default=1_000_000)
    parser.add_argument("--facts", type=int, default=FACTS)
    parser.add_argument("--batches", type=int, default=20)
    options = parser.parse_args()
    device = choose_device(options.device)
    print(f"| {torch.cuda.get_device_name(device) if device.type == 'cuda' else 'CPU'} | |\n|---|---|")
    seconds, epochs = time_training(device, options.facts)
    print(f"| Embeddings of {options.facts:,} facts, {epochs} epochs | {seconds:.1f} s |")
    rate = time_search(device, options.entities, options.batches)
    print(f"| Exact top 10 of {options.entities:,} entities | {rate:,.0f} queries a second |")


if __name__ == "__main__":
    main()
