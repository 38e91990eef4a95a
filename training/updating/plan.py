"""What an update will change, worked out before anything is encoded or learned."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mckgc.model.bundle.contents import TrainedModel
from mckgc.model.errors import DataError
from mckgc.model.graph.aliases import ALIASES
from mckgc.model.graph.rows import Rows
from mckgc.training.data.graph import Graph, GraphSource, translate
from mckgc.training.data.triple_sets import among, union, without
from mckgc.training.encoding.encode import thumbnails
from mckgc.training.log import Log
from mckgc.training.reading import read_graph
from mckgc.training.reading.builder import GraphBuilder
from mckgc.training.reading.files import some
from mckgc.training.settings import TrainSettings
from mckgc.training.summary import Changes
from mckgc.training.updating.decision_files import DecisionSources, read_decisions
from mckgc.training.updating.decisions import Decisions, rulings_on
from mckgc.training.updating.merging import differing_rows, merge_table
from mckgc.training.updating.renumbering import Renumbering, merged_graph, renumbered_model
from mckgc.training.updating.syncing import current_facts, note_kept_columns, without_lost_features


@dataclass(frozen=True)
class Request:
    data: GraphSource | None
    remove: GraphSource | None
    decisions: DecisionSources | None
    sync: bool


@dataclass(frozen=True)
class Plan:
    model: TrainedModel
    """The old one after its entities were merged and deleted. Its rows are the first of the tables below."""
    graph: Graph
    """The data, by the survivors' ids."""
    entities: pl.DataFrame
    relations: pl.DataFrame
    triples: Rows
    new: Rows
    """The facts that are yet to be learned: those added, and those that a merge has moved."""
    lost: Rows
    """The facts that were deleted, with -1 for a deleted end."""
    decisions: Decisions
    deleted: pl.DataFrame
    """The id and label of each deleted entity."""
    changes: Changes


def _all_facts(graph: Graph) -> Rows:
    return union(graph.train, graph.valid, graph.test)


def _rulings(graph: Graph) -> pl.DataFrame:
    return rulings_on(_all_facts(graph), graph.entities, graph.relations, "false")


def _removals(remove: GraphSource, model: TrainedModel, added: Graph, log: Log) -> pl.DataFrame:
    unwanted = read_graph(remove)
    facts = _all_facts(unwanted)
    in_model, in_added = (translate(facts, unwanted, it.entities, it.relations) for it in (model, added))
    if len(strangers := facts[(np.maximum(in_model, in_added) < 0).any(1)]):
        raise DataError(
            f"{len(strangers):,} facts to remove name an unknown id, such as {unwanted.ids_of(strangers[0])}"
        )
    if absent := len(without(in_model, model.triples)):
        log.note(f"{absent:,} facts to remove were not in the graph; they too will never be predicted.")
    return _rulings(unwanted)


def _decide(model: TrainedModel, graph: Graph, request: Request, log: Log) -> tuple[Decisions, int]:
    """All decisions so far, and how many of them are new."""
    earlier = decisions = Decisions.of(model)
    if not request.sync and len(model.removed):
        decisions = earlier.readmitting(_rulings(graph))
        if lifted := len(earlier) - len(decisions):
            log.note(f"{lifted:,} facts that were once removed or rejected are in the data, and are added again.")
    if request.remove is not None:
        removals = _removals(request.remove, model, graph, log)
        decisions = decisions.followed_by(removals)
        if not request.sync and (both := len(decisions) - len(decisions.readmitting(_rulings(graph)))):
            raise DataError(f"{both:,} facts are both added and removed")
    if request.decisions is None:
        return decisions, 0
    entities, relations = (
        pl.concat([old["id", "label"], new["id", "label"].join(old, "id", "anti")])
        for old, new in ((model.entities, graph.entities), (model.relations, graph.relations))
    )
    decided = read_decisions(request.decisions, decisions, entities, relations, log)
    return decided, decided.count_beyond(decisions)


def _differing_vectors(model: TrainedModel, graph: Graph) -> NDArray[np.bool_]:
    """The entities whose own features differ from the model's."""
    rows = model.entities.select("id").join(graph.entities.with_row_index(), "id", "left", maintain_order="left")
    listed = np.flatnonzero(rows["index"].is_not_null())
    given, differing = rows["index"].drop_nulls().to_numpy(), np.zeros(len(rows), np.bool_)
    for name, new in graph.vectors.items():
        if (old := model.modalities.get(name)) and old.vectors.shape[1] == new.vectors.shape[1]:
            differing[listed] |= new.present[given] & (old.vectors[listed] != new.vectors[given]).any(1)
    return differing


def plan_update(old: TrainedModel, settings: TrainSettings, request: Request, log: Log) -> Plan:
    sync, graph = request.sync, GraphBuilder().build()
    if request.data is not None:
        graph = read_graph(request.data, allow_no_facts=not sync)
    decisions, decided = _decide(old, graph, request, log)
    graph = merged_graph(graph, decisions.survivors)

    old = replace(old, entities=old.entities.drop(ALIASES, strict=False))
    renumbering = Renumbering(old.entities, decisions.survivors, graph.entities["id"] if sync else None)
    model = renumbered_model(old, renumbering, "text" in settings.modalities)
    deleted = old.entities["id", "label"].filter(renumbering.rows < 0)
    if len(deleted):
        # Said, and not noted: the bundle is to hold nothing of them.
        log.say(f"Entities that the data no longer has: {some(deleted['id'])}.")
    described = graph.entities.drop("images").with_columns(thumbnails(graph))
    entities = merge_table(model.entities, described, whole=sync)
    relations = merge_table(model.relations, graph.relations, whole=sync)
    changed = differing_rows(model.entities, entities).to_numpy() | _differing_vectors(model, graph)

    if sync:
        note_kept_columns(model.entities, described, log)
        model, bereft = without_lost_features(model, graph, entities)
        changed |= bereft
        facts = current_facts(model, graph, entities, relations, settings.all_facts, log)
    else:
        facts = union(model.triples, translate(_all_facts(graph), graph, entities, relations))
    true, false = (decisions.rows(verdict, entities, relations) for verdict in ("true", "false"))
    if sync and any(overruled := (len(without(true, facts)), int(among(false, facts).sum()))):
        log.note(
            "Decisions overrule the data: {:,} facts that it lacks stay, and {:,} that it has stay out.".format(
                *overruled
            )
        )
    triples = union(without(facts, false), true)
    if not len(triples):
        raise DataError("the update would leave the graph without facts")

    ends = renumbering.ends(old.triples)
    lost = np.concatenate([without(model.triples, triples), ends[(ends < 0).any(1)]])
    unmoved = (
        ends[np.isin(old.triples[:, ::2], renumbering.survivor_rows).all(1)] if renumbering.merged else model.triples
    )
    changes = Changes(
        facts_added=len(without(triples, model.triples)),
        facts_deleted=len(lost),
        entities_added=len(entities) - len(model.entities),
        entities_changed=int(changed.sum()),
        entities_deleted=len(deleted),
        entities_merged=renumbering.merged,
        relations_added=len(relations) - len(model.relations),
        relations_changed=int(differing_rows(model.relations, relations).sum()),
        decisions=decided,
    )
    new = without(triples, unmoved)
    return Plan(model, graph, entities, relations, triples, new, lost, decisions, deleted, changes)
