"""From a graph's files to a bundle."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from mckgc.model.bundle.files import write_bundle
from mckgc.model.bundle.manifest import destination
from mckgc.model.encoders.attribute_values import one_row_each
from mckgc.model.encoders.modality import Modality, ModalityName
from mckgc.model.system.hardware import cache_few_kernels, choose_device, repeatable
from mckgc.model.system.mapped_tables import mapped
from mckgc.model.system.scratch import pieces
from mckgc.training.checks import check_graph
from mckgc.training.data.graph import Graph, GraphSource
from mckgc.training.data.splits import Split, split_facts
from mckgc.training.embedding.checkpoints import Checkpoints, Resume, fingerprint, interrupted_settings
from mckgc.training.encoding.side_data import encode_side_data
from mckgc.training.fits import Run
from mckgc.training.log import Log
from mckgc.training.processes import Processes, join_processes
from mckgc.training.reading import read_graph
from mckgc.training.report.page import render_report
from mckgc.training.settings import TrainSettings, load_settings
from mckgc.training.summary import Summary
from mckgc.training.updating.decision_files import DecisionSources, decisions_for_training
from mckgc.training.updating.decisions import Decisions


def _contents(graph: Graph) -> Iterator[Iterable[bytes]]:
    for table in (graph.entities.drop("images", "attributes"), graph.relations):
        yield (part.write_ndjson().encode() for part in table.iter_slices())
    yield [one_row_each(graph.entities["attributes"]).select("row", "value").collect().to_numpy().tobytes()]
    for triples in (graph.train, graph.valid, graph.test):
        yield (triples[piece].tobytes() for piece in pieces(len(triples)))


class _Prepared(NamedTuple):
    """Only the first process holds this, so the others' memory does not grow with the graph's ids and texts."""

    graph: Graph
    settings: TrainSettings
    decided: Decisions
    checks: dict[str, Any]
    split: Split
    modalities: dict[ModalityName, Modality]

    def fingerprint(self) -> str:
        features = ([np.ascontiguousarray(each.vectors).data] for each in self.modalities.values())
        return fingerprint([[fingerprint(_contents(self.graph)).encode()], *features])


def _prepare(
    data: GraphSource,
    out: Path,
    settings: TrainSettings,
    decisions: DecisionSources | None,
    device: torch.device,
    log: Log,
) -> _Prepared:
    graph = read_graph(data)
    decided = decisions_for_training(decisions, graph, out, log)
    graph = decided.applied_to(graph)
    graph = replace(graph, entities=mapped(graph.entities))
    settings = load_settings(None, settings.model_dump(exclude_unset=True), graph.settings)
    checks = check_graph(graph)
    log.say(f"{checks.entities:,} entities, {checks.relations:,} relations, {checks.triples:,} facts")
    for warning in checks.warnings:
        log.say(f"Warning: {warning}")
    split = split_facts(graph, settings.seed, settings.all_facts, settings.predict)
    log.note(*split.notes)
    modalities = encode_side_data(graph, split.fit, settings, device, log)
    return _Prepared(graph, settings, decided, checks.model_dump(), split, modalities)


def _shared(split: Callable[[], Split], processes: Processes) -> Split:
    """The first process's split. Its facts come in pieces, and are mapped."""
    own = vars(split()) if processes.is_first else {}
    parts = processes.on_first(lambda: {name: it for name, it in own.items() if not isinstance(it, np.ndarray)})
    parts |= {it.name: processes.broadcast(own.get(it.name)) for it in fields(Split) if it.name not in parts}
    return Split(**parts)


def train(
    data: GraphSource,
    out: str | Path,
    *,
    config: Path | None = None,
    decisions: DecisionSources | None = None,
    resume: Resume = False,
    progress: bool = True,
    **overrides: Any,
) -> Summary:
    """Trains on `data` and writes the bundle `out`. The keywords are `TrainSettings`, and win over `config`.

    `decisions` are bundles or filled files, whose decisions the model learns and keeps.
    """
    started, out = time.monotonic(), Path(out)
    cache_few_kernels()
    device = choose_device(load_settings(config, overrides).device)
    with repeatable(device), join_processes(device) as processes, ExitStack() as held:
        # Held to the end, so that the checkpoints beside `out` are this run's alone.
        processes.on_first(lambda: held.enter_context(destination(out)))
        log, prepared = Log(progress and processes.is_first), list[_Prepared]()

        def prepare() -> tuple[TrainSettings, int, int]:
            given = load_settings(config, overrides, interrupted_settings(out) if resume is True else None)
            prepared.append(own := _prepare(data, out, given, decisions, processes.device, log))
            return own.settings, len(own.graph.entities), len(own.graph.relations)

        settings, entities, relations = processes.on_first(prepare)
        split = _shared(lambda: prepared[0].split, processes)
        checkpoints = Checkpoints(out, settings, resume, log, processes)
        checkpoints.begin(lambda: prepared[0].fingerprint())
        modalities = prepared[0].modalities if prepared else {}
        run = Run(entities, relations, modalities, settings, processes, checkpoints, log)
        learned = run.learn_embeddings(split)

        def finish() -> Summary:
            [own] = prepared
            model, facts = run.complete(own.graph, learned, split)
            model = own.decided.stored_in(model)
            summary = Summary(checks=own.checks, notes=log.notes, seconds=time.monotonic() - started, **facts)
            write_bundle(out, model, summary.model_dump_json(indent=2), render_report(summary, model.relations))
            return summary

        summary = processes.on_first(finish)
        # Each machine may have a folder of its own. The first keeps its lock until all are cleared.
        checkpoints.clear()
        return processes.from_each(summary)[0]
