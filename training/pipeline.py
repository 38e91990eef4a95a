"""From a graph's files to a bundle."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from mckgc.model.bundle.files import write_bundle
from mckgc.model.bundle.manifest import destination
from mckgc.model.encoders.attribute_values import one_row_each
from mckgc.model.errors import DataError
from mckgc.model.system.hardware import cache_few_kernels, choose_device, repeatable
from mckgc.training.checks import check_graph
from mckgc.training.data.graph import Graph, GraphSource
from mckgc.training.data.splits import split_facts
from mckgc.training.embedding.checkpoints import Checkpoints, Resume, fingerprint, interrupted_settings
from mckgc.training.embedding.distributed import join_processes
from mckgc.training.encoding.side_data import encode_side_data
from mckgc.training.fits import Run
from mckgc.training.log import Log
from mckgc.training.reading import read_graph
from mckgc.training.report.page import render_report
from mckgc.training.settings import load_settings
from mckgc.training.summary import Summary


def _contents(graph: Graph) -> Iterator[bytes]:
    for table in (graph.entities.drop("images", "attributes"), graph.relations):
        yield table.write_ndjson().encode()
    yield one_row_each(graph.entities["attributes"]).select("row", "value").collect().to_numpy().tobytes()
    for triples in (graph.train, graph.valid, graph.test):
        yield triples.tobytes()


def train(
    data: GraphSource,
    out: str | Path,
    *,
    config: Path | None = None,
    resume: Resume = False,
    progress: bool = True,
    **overrides: Any,
) -> Summary:
    """Trains on `data` and writes the bundle `out`. The keywords are `TrainSettings`, and win over `config`."""
    started, out = time.monotonic(), Path(out)
    cache_few_kernels()
    device = choose_device(load_settings(config, overrides).device)
    with repeatable(device), join_processes(device) as processes, ExitStack() as held:
        # Held to the end, so that the checkpoints beside `out` are this run's alone.
        processes.on_first(lambda: held.enter_context(destination(out)))
        interrupted = processes.on_first(lambda: interrupted_settings(out)) if resume is True else None
        settings = processes.on_first(lambda: load_settings(config, overrides, interrupted))
        log = Log(progress and processes.is_first)
        graph = read_graph(data)
        if graph.text_encoder and "text_encoder" not in settings.model_fields_set:
            settings = settings.model_copy(update={"text_encoder": graph.text_encoder})
        contents = fingerprint(_contents(graph))
        if contents != processes.on_first(lambda: contents):
            raise DataError(f"process {processes.rank} has read another graph than the first process has")
        checks = check_graph(graph)
        log.say(f"{checks.entities:,} entities, {checks.relations:,} relations, {checks.triples:,} facts")
        for warning in checks.warnings:
            log.say(f"Warning: {warning}")
        split = split_facts(graph, settings.seed, settings.all_facts, settings.predict)
        log.note(*split.notes)
        modalities = processes.on_first(lambda: encode_side_data(graph, split.fit, settings, processes.device, log))
        features = (np.ascontiguousarray(each.vectors).data for each in modalities.values())
        checkpoints = Checkpoints(out, settings, resume, log)
        processes.on_first(lambda: checkpoints.begin(fingerprint([contents.encode(), *features])))
        run = Run(graph, modalities, settings, processes, checkpoints, log)
        learned = run.learn_embeddings(split)

        def finish() -> Summary:
            model, facts = run.complete(learned, split)
            summary = Summary(checks=checks.model_dump(), notes=log.notes, seconds=time.monotonic() - started, **facts)
            write_bundle(out, model, summary.model_dump_json(indent=2), render_report(summary, model.relations))
            checkpoints.clear()
            return summary

        return processes.on_first(finish)
