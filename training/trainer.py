"""From a graph's files to a bundle."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mckgc.model.bundle import write_bundle
from mckgc.model.errors import DataError
from mckgc.model.hardware import cache_few_kernels, choose_device
from mckgc.model.manifest import check_destination
from mckgc.model.modality import EncoderRef, Modality, ModalityName
from mckgc.training.checkpoints import Checkpoints, fingerprint
from mckgc.training.checks import check_graph
from mckgc.training.cluster import join_cluster
from mckgc.training.features import encode_modality
from mckgc.training.graph import Graph, GraphSource
from mckgc.training.log import Log
from mckgc.training.reading import read_graph
from mckgc.training.report import render_report
from mckgc.training.run import Run
from mckgc.training.settings import TrainSettings, load_settings
from mckgc.training.splits import split_facts
from mckgc.training.summary import Summary

# These say where and how a run proceeds, not what it learns, so a resumed run may change them.
_INCIDENTAL = {"device", "checkpoint_seconds"}


def _encode(graph: Graph, settings: TrainSettings, device: torch.device, log: Log) -> dict[ModalityName, Modality]:
    encoders: dict[ModalityName, str] = {"text": settings.text_encoder, "image": settings.image_encoder}
    modalities = {}
    for name, encoder in encoders.items():
        if name in settings.modalities:
            modality, notes = encode_modality(
                graph, name, EncoderRef(name=encoder), device=device, progress=log.progress
            )
            log.note(*notes)
            if modality is not None:
                modalities[name] = modality
    return modalities


def _contents(graph: Graph) -> Iterator[bytes]:
    for table in (graph.entities.drop("images"), graph.relations):
        yield table.write_ndjson().encode()
    for triples in (graph.train, graph.valid, graph.test):
        yield triples.tobytes()


def train(
    data: GraphSource,
    out: str | Path,
    *,
    config: Path | None = None,
    resume: bool = False,
    progress: bool = True,
    **overrides: Any,
) -> Summary:
    """Trains on `data` and writes the bundle `out`. The keywords are `TrainSettings`, and win over `config`."""
    started, out = time.monotonic(), Path(out)
    cache_few_kernels()
    with join_cluster(choose_device(load_settings(config, overrides).device)) as cluster:
        interrupted = cluster.by_leader(Checkpoints(out, 0).settings) if resume else None
        settings = cluster.by_leader(lambda: load_settings(config, overrides, json.loads(interrupted or "{}")))
        cluster.by_leader(lambda: check_destination(out))
        log = Log(progress and cluster.leads)
        graph = read_graph(data)
        contents = fingerprint(_contents(graph))
        if contents != cluster.by_leader(lambda: contents):
            raise DataError(f"process {cluster.rank} has read another graph than the first process has")
        checks = check_graph(graph)
        log.say(f"{checks.entities:,} entities, {checks.relations:,} relations, {checks.triples:,} facts")
        for warning in checks.warnings:
            log.say(f"Warning: {warning}")
        split = split_facts(graph, settings.seed, settings.all_facts)
        log.note(*split.notes)
        modalities = cluster.by_leader(lambda: _encode(graph, settings, cluster.device, log))
        features = (np.ascontiguousarray(each.vectors).data for each in modalities.values())
        checkpoints = Checkpoints(out, settings.checkpoint_seconds)
        identity = fingerprint([contents.encode(), *features]), settings.model_dump_json(exclude=_INCIDENTAL)
        cluster.by_leader(lambda: checkpoints.begin(*identity, resume))
        run = Run(graph, modalities, settings, cluster, checkpoints, log)
        learned = run.learn_embeddings(split)

        def finish() -> Summary:
            model, facts = run.complete(learned, split)
            summary = Summary(checks=checks.model_dump(), notes=log.notes, seconds=time.monotonic() - started, **facts)
            write_bundle(out, model, summary.model_dump_json(indent=2), render_report(summary))
            checkpoints.clear()
            return summary

        return cluster.by_leader(finish)
