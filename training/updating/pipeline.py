"""A new bundle from an old one and changes to its graph, from a warm start."""

import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mckgc.model.bundle.files import read_bundle, write_bundle
from mckgc.model.bundle.manifest import destination, read_manifest
from mckgc.model.errors import BundleError, DataError, SettingsError
from mckgc.training.checks import check_graph
from mckgc.training.data.graph import GraphSource
from mckgc.training.log import Log
from mckgc.training.report.page import render_report
from mckgc.training.settings import ADJUSTABLE, load_settings
from mckgc.training.summary import Summary
from mckgc.training.updating.decision_files import DecisionSources
from mckgc.training.updating.plan import Plan, Request, plan_update
from mckgc.training.updating.rebuilding import Due, rebuild
from mckgc.training.updating.syncing import refuse_mass_deletion

EPOCHS = 5
# Past these shares of the graph's facts, what an update leaves as it was no longer fits.
MOST_CHANGED = 0.5
MOST_IN_NEW_RELATIONS = 0.05


def update(
    bundle: str | Path,
    data: GraphSource | None = None,
    out: str | Path | None = None,
    *,
    remove: GraphSource | None = None,
    decisions: DecisionSources | None = None,
    sync: bool = False,
    force: bool = False,
    dry_run: bool = False,
    progress: bool = True,
    **overrides: Any,
) -> Summary:
    """Adds the facts, entities and relations of `data`, takes out the facts of `remove`, and applies `decisions`.

    With `sync`, `data` is the whole graph and what it lacks is deleted; to delete most of it takes `force`.
    Without `out`, the bundle is replaced. The summary's `changes` say what was done, or with `dry_run` would be.
    """
    if fixed := sorted(overrides.keys() - set(ADJUSTABLE)):
        raise SettingsError(f"an update cannot change {fixed[0]}; it takes {', '.join(ADJUSTABLE)}")
    if sync and data is None:
        raise SettingsError("a sync needs the data of the whole graph")
    if data is None and remove is None and not decisions:
        raise DataError("there is nothing to add, remove or decide")
    started, log = time.monotonic(), Log(progress)
    bundle, out = Path(bundle), Path(bundle if out is None else out)
    # Held from before the bundle is read, since `out` may be that same bundle.
    with nullcontext() if dry_run else destination(out):
        model, version, recorded = read_bundle(bundle)
        before = Summary.model_validate(recorded)
        # A model of a single file has learned all of it.
        all_facts = before.settings["all_facts"] or before.checks["splits"] is None
        own = {"epochs": EPOCHS, "device": "auto", "all_facts": all_facts}
        settings = load_settings(None, overrides, before.settings | own)
        plan = plan_update(model, settings, Request(data, remove, decisions or None, sync), log)
        if sync and not (force or dry_run):
            refuse_mass_deletion(model, plan.changes)
        summary = _summary(before, plan, sync, all_facts)
        if dry_run:
            return _with_notes(summary, before, plan, log.notes, version)

        due = Due.of(model, summary, plan)
        updated = plan.decisions.stored_in(rebuild(plan, settings, due, log))
        if "missing_share" in overrides:
            updated = replace(updated, missing_share=settings.missing_share)
        summary = _with_notes(summary, before, plan, log.notes, version)
        summary.changed_since_mining *= not due.mining
        summary.changed_since_settling *= not due.settling
        summary.seconds = time.monotonic() - started
        # The lock does not bind a plain copy, nor another machine on storage whose locks are local.
        if bundle.resolve() == out.resolve() and read_manifest(out).version != version:
            raise BundleError(f"{out} was replaced during this update, and is left as it is now; run the update again")
        write_bundle(out, updated, summary.model_dump_json(indent=2), render_report(summary, plan.relations))
        return summary


def _summary(before: Summary, plan: Plan, sync: bool, all_facts: bool) -> Summary:
    changed, suffix = len(plan.new) + len(plan.lost), ", before any update"
    summary = before.model_copy(
        update={
            "measured_on": before.measured_on and before.measured_on.removesuffix(suffix) + suffix,
            "changed_since_mining": before.changed_since_mining + changed,
            "changed_since_settling": before.changed_since_settling + changed,
            "changed_since_training": before.changed_since_training + changed,
            "trained_relations": before.trained_relations or len(plan.model.relations),
        }
    )
    summary.changes = plan.changes.model_copy(update={"train_again": _reasons_to_train(summary, plan)})
    if sync:
        # The old checks quote the old data. `thin` is said of the measured quality, which stays.
        summary.checks = check_graph(plan.graph).model_dump() | {"thin": before.checks["thin"]}
        summary.settings = before.settings | {"all_facts": all_facts}
        for name in ("examples", "warnings"):
            summary.checks[name] = _not_naming(plan.deleted, summary.checks[name])
    return summary


def _with_notes(summary: Summary, before: Summary, plan: Plan, notes: list[str], version: str) -> Summary:
    """The training's and this update's. Those of daily updates would soon bury them."""
    assert summary.changes
    told = f"Updated from model {version}. {' '.join(summary.changes.render().splitlines())}"
    of_training = [note for note in before.notes if not (before.changes and note in before.changes.notes)]
    own = [*_not_naming(plan.deleted, notes), told]
    changes = summary.changes.model_copy(update={"notes": own})
    return summary.model_copy(update={"notes": _not_naming(plan.deleted, of_training) + own, "changes": changes})


def _not_naming(entities: pl.DataFrame, sentences: list[str]) -> list[str]:
    names = pl.concat([entities["id"], entities["label"].drop_nulls()])
    # A name that is a number would match any count, so it must stand as it does in a quotation or a path.
    is_number = names.str.contains(r"^[0-9,.]+$")
    quoted = [form.format(it) for it in names.filter(is_number) for form in ("'{}'", "/{}.", "({})")]
    unwanted = [*names.filter(~is_number), *quoted]
    return [sentence for sentence in sentences if not any(name in sentence for name in unwanted)]


def _reasons_to_train(summary: Summary, plan: Plan) -> list[str]:
    reasons, facts = [], len(plan.triples)
    if summary.changed_since_training > MOST_CHANGED * facts:
        reasons.append(
            f"updates have added or deleted {summary.changed_since_training:,} facts since training, "
            f"and the graph has {facts:,}"
        )
    if (share := np.mean(plan.triples[:, 1] >= summary.trained_relations)) > MOST_IN_NEW_RELATIONS:
        reasons.append(f"{share:.0%} of the facts have a relation that the second stage was not fitted on")
    offered = {"image": plan.entities["thumbnail"].count(), "text": plan.entities["text"].count()}
    wanted = (name for name in summary.settings["modalities"] if offered.get(name) or name in plan.graph.vectors)
    if unused := [name for name in wanted if name not in plan.model.modalities]:
        reasons.append(f"the model was trained without {' and '.join(unused)} features, which the graph now has")
    return reasons
