"""Which facts are learned, which make decisions, and which only report."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from mckgc.model.errors import DataError, SettingsError
from mckgc.model.graph.rows import Doubles, Rows
from mckgc.model.index.search import NO_ROWS
from mckgc.training.data.graph import Graph
from mckgc.training.data.inverse_relations import inverse_pairs, missing_twins
from mckgc.training.data.triple_sets import NO_FACTS, union, without

# A validation file with more of its rows in train than this was not made as a held-out set at all.
MOST_CONTAMINATION = 0.5
ENOUGH_VALID = 500
VALID_SHARE, MOST_VALID = 0.08, 8_000
REPORT_SHARE, MOST_REPORT = 0.05, 4_000
FOLD_SHARE = 0.16
FEWEST_TO_SPLIT = 50
# More is held out of the relations that the user wants predicted, and this many folds share the rest.
TARGET_VALID_SHARE, TARGET_REPORT_SHARE, MOST_TARGETS, TARGET_FOLDS = 0.15, 0.1, 1_000, 3
MOST_EMPHASIS = 10


@dataclass(frozen=True)
class Split:
    fit: Rows
    """Learned by the model that is measured and that the second stage is fitted against."""
    valid: Rows
    """Stops training, and fits the re-ranker and the probabilities."""
    report: Rows
    """Fits nothing."""
    final: Rows
    """Learned by the model that is served."""
    draws: NDArray[np.float64]
    """A number from 0 to 1 for each fact of `fit`, which picks its fold. Twins share one only in a single file."""
    inverses: Rows
    """(relation, inverse) pairs. A fold keeps them, though it has fewer twins to show for them."""
    measured_on: str
    report_after_refit: bool = False
    implied: Rows = field(default_factory=lambda: NO_FACTS)
    """Missing twins of facts in `fit`. Twins are held out together, so `valid` alone would teach the
    re-ranker that a twin is never the answer."""
    notes: tuple[str, ...] = ()
    targets: Rows = field(default_factory=lambda: NO_ROWS)
    """The relations that the user wants predicted; none if all matter alike."""

    def targeted(self, facts: Rows) -> Rows:
        """The facts of the target relations, or all of them if there are none such."""
        own: Rows = facts[np.isin(facts[:, 1], self.targets)]
        return own if len(own) else facts

    def fold(self, number: int) -> tuple[Rows, Rows]:
        """Facts to learn, about as many as in `fit`, and others to hold out, which no other fold does."""
        held_out = self.draws // FOLD_SHARE == number
        return union(self.fit[~held_out], self.valid), self.fit[held_out]


def emphasis(relations: Rows, targets: Rows, share: float) -> Doubles:
    """Weights of at least one, which give the items of the target relations `share` of the total if they can."""
    own = np.isin(relations, targets)
    needed = share / (1 - share) * (~own).sum() / max(int(own.sum()), 1)
    return np.where(own, np.clip(needed, 1, MOST_EMPHASIS), 1)


def _size(facts: int, share: float, most: int) -> int:
    return 0 if facts < FEWEST_TO_SPLIT else min(round(share * facts), most)


def _given_splits(graph: Graph, rng: np.random.Generator, all_facts: bool) -> Split:
    train, notes = graph.train, []
    fresh = without(graph.valid, train)
    # Judged by train alone, so that a test file cannot sway whether the validation file is trusted.
    trusted = len(fresh) >= (1 - MOST_CONTAMINATION) * len(graph.valid)
    valid = without(fresh, graph.test) if trusted else NO_FACTS
    if not trusted:
        notes.append("Most validation rows are also training rows, so the validation file is not used at all.")
    elif dropped := len(graph.valid) - len(valid):
        notes.append(f"{dropped:,} validation rows are also in train or test, and are not used.")
    fit, wanted = train, _size(len(train), VALID_SHARE, MOST_VALID)
    if len(valid) < min(ENOUGH_VALID, wanted // 2):
        carved = np.zeros(len(train), np.bool_)
        carved[rng.permutation(len(train))[: wanted - len(valid)]] = True
        fit, valid = train[~carved], union(valid, train[carved])
        notes.append(f"{carved.sum():,} training facts were held out for validation; the final model learns them too.")
    final = union(train, graph.valid, graph.test) if all_facts else train
    measured_on = "the test split, before the refit on all facts" if all_facts else "the test split"
    return Split(
        fit,
        valid,
        without(graph.test, train),
        final,
        rng.random(len(fit)),
        inverse_pairs(train),
        measured_on,
        not all_facts,
        notes=tuple(notes),
    )


def _one_file(graph: Graph, rng: np.random.Generator) -> Split:
    facts, pairs = graph.train, inverse_pairs(graph.train)
    twinned = np.isin(facts[:, 1], pairs)
    # Twins link the same two entities, so they share the lot drawn for that pair.
    ends = np.sort(facts[:, ::2], axis=1).astype(np.int64)
    unit = np.where(twinned, -1 - (ends[:, 0] * len(graph.entities) + ends[:, 1]), np.arange(len(facts)))
    units, unit_of = np.unique(unit, return_inverse=True)
    draw = rng.permutation(len(units))[unit_of]
    scale = len(units) / len(facts)
    valid_end = round(scale * _size(len(facts), VALID_SHARE, MOST_VALID))
    report_end = valid_end + round(scale * _size(len(facts), REPORT_SHARE, MOST_REPORT))
    fit, valid = facts[draw >= report_end], facts[draw < valid_end]
    implied = rng.permutation(without(missing_twins(fit, pairs), facts))[: len(valid) // 10]
    report = facts[(draw >= valid_end) & (draw < report_end)]
    draws = (draw[draw >= report_end] - report_end) / (len(units) - report_end)
    measured_on = "held-out facts, before the refit on all facts"
    return Split(fit, valid, report, facts, draws, pairs, measured_on, implied=implied)


def _target_rows(graph: Graph, names: Sequence[str]) -> Rows:
    learned = np.unique(graph.train[:, 1])
    ids, labels = graph.relations[learned].iter_columns()
    rows = dict(zip(labels, learned, strict=True)) | dict(zip(ids, learned, strict=True))
    if unknown := [name for name in names if name not in rows]:
        known = ", ".join(ids[:30]) + ", ..." * (len(ids) > 30)
        raise SettingsError(f"predict: no training fact has the relation {unknown[0]!r}. The relations are {known}")
    return np.unique(np.array([rows[name] for name in names], np.int32))


def _concentrated(split: Split, targets: Rows, may_report: bool) -> Split:
    """Holds out more facts of `targets`. They are picked by their draws, so that twins stay together."""
    with_inverses = np.union1d(targets, split.inverses[np.isin(split.inverses, targets).any(1)])
    parts = split.fit, split.valid, split.report if may_report else NO_FACTS
    wanted, *held_out = (np.isin(each[:, 1], with_inverses) for each in parts)
    left, valid, report = (int(each.sum()) for each in (wanted, *held_out))
    total = left + valid + report
    valid_end = max(0, _size(total, TARGET_VALID_SHARE, MOST_TARGETS) - valid) / max(left, 1)
    to_report = max(0, _size(total, TARGET_REPORT_SHARE, MOST_TARGETS) - report) if may_report else 0
    report_end = valid_end + to_report / max(left, 1)
    moved, to_valid = wanted & (split.draws < report_end), wanted & (split.draws < valid_end)
    in_folds = (split.draws - report_end) / (1 - report_end) * TARGET_FOLDS * FOLD_SHARE
    return replace(
        split,
        fit=split.fit[~moved],
        valid=union(split.valid, split.fit[to_valid]),
        report=union(split.report, split.fit[moved & ~to_valid]),
        draws=np.where(wanted, in_folds, split.draws)[~moved],
        targets=targets,
    )


def split_facts(graph: Graph, seed: int, all_facts: bool, predict: Sequence[str] = ()) -> Split:
    """`predict` has the ids or labels of the relations that matter most."""
    if not len(graph.train):
        raise DataError("the graph has no training facts")
    rng = np.random.default_rng(seed)
    split = _given_splits(graph, rng, all_facts) if graph.has_splits else _one_file(graph, rng)
    return _concentrated(split, _target_rows(graph, predict), not graph.has_splits) if predict else split
