"""The facts of a graph, most doubtful first.

Each is judged by a model that never saw it, beside decoys: wrong facts that are judged in the same way. A fact is
doubted as far as it looks more like a decoy than like a stored fact. An arbitrary one, such as an order's number, looks
just like its decoys, so it keeps the chance of error that any fact has.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from tqdm import tqdm

from mckgc.model import Predictor
from mckgc.model.bundle.contents import TrainedModel
from mckgc.model.graph.adjacency import build_adjacency
from mckgc.model.graph.rows import Doubles, Rows
from mckgc.model.system.hardware import cache_few_kernels, repeatable
from mckgc.model.system.scratch import joined
from mckgc.training.bulk.review import Source, check_limits, loaded, text_columns, write_for_review
from mckgc.training.curation.decoys import FIRST_OF_HEAD, Decoys, Mistake, draw_decoys
from mckgc.training.curation.fact_features import NO_FEATURES, RANK_FEATURES, FactFeatures, HeldOutRanker
from mckgc.training.curation.folds import FOLDS, PARTS, draw_parts, fold_models
from mckgc.training.curation.mixture import Examples, fit_mixture
from mckgc.training.curation.objections import Fact, Objections
from mckgc.training.data.triple_sets import among, as_frame
from mckgc.training.processes import ALONE, Processes

# Where fitting starts, and what a graph too small to fit on gets.
ASSUMED_ERRORS = 0.02
EPOCHS = 8
# Evidence is written for this share of the facts, or this many if that is more, and for all that are this doubtful.
EXPLAINED_SHARE, FEWEST_EXPLAINED, EXPLAINED_BELOW = 0.1, 200, 0.8
# A replacement that is less likely than this is only a guess.
LEAST_RIVAL_CHANCE = 0.05
_FITS, _LEAD = RANK_FEATURES.index("fits"), RANK_FEATURES.index("lead")


class Verdicts(NamedTuple):
    """For each fact of the graph."""

    probabilities: Doubles
    fits: NDArray[np.bool_]
    """(facts, 2): whether its tail, and its head, is of the right kind."""
    rivals: Rows
    """(facts, 3): the fact that the rest of the graph makes likelier, or -1."""
    rival_probabilities: Doubles


def audit(
    bundle: Source,
    out: str | Path,
    *,
    top: int | None = None,
    max_probability: float = 1.0,
    seed: int = 0,
    progress: bool = True,
    processes: Processes = ALONE,
) -> int:
    """Writes the graph's facts, or the `top` of them, least likely first. Returns how many.

    Those that a curator has confirmed are left out.
    """
    check_limits(top, "max_probability", max_probability)
    predictor = loaded(bundle)
    model = predictor.ranker.model

    def find() -> pl.DataFrame:
        verdicts = judge(model, processes._replace(device=predictor.ranker.embedder.device), seed, progress)
        if verdicts is None:
            return pl.DataFrame()
        order = np.argsort(verdicts.probabilities, kind="stable")
        order = order[~among(model.triples, model.confirmed)[order]]
        return _table(predictor, verdicts, order[verdicts.probabilities[order] <= max_probability][:top])

    return write_for_review(find, out, processes)


def judge(model: TrainedModel, processes: Processes, seed: int, progress: bool) -> Verdicts | None:
    """The first process gets the verdicts."""
    device, facts, rng = processes.device, model.triples, np.random.default_rng(seed)
    if (count := len(facts)) < PARTS:
        unopposed = np.ones((count, 2), np.bool_), np.full_like(facts, -1), np.zeros(count)
        return Verdicts(np.full(count, 1 - ASSUMED_ERRORS), *unopposed)
    decoys = draw_decoys(facts, len(model.entities), rng)
    sources = np.concatenate([np.arange(count), decoys.sources])
    kinds = np.concatenate([np.full(count, -1, np.int32), decoys.mistakes])
    cache_few_kernels()
    with repeatable(device):
        described = _held_out_features(
            model, decoys, draw_parts(facts, len(model.entities), rng), processes, seed, progress
        )
        if not processes.is_first:
            return None
        no_traits = np.empty((len(sources), 0), np.bool_)
        examples = Examples(described.features.reshape(len(sources), -1), facts[sources, 1], kinds, no_traits, sources)
        mistakes = fit_mixture(examples, len(Mistake), ASSUMED_ERRORS / len(Mistake), EPOCHS, seed, device)

    features, rivals, chances = (each[:count] for each in described)
    wrong_end = np.stack([mistakes[:, :FIRST_OF_HEAD].sum(1), mistakes[:, FIRST_OF_HEAD:].sum(1)], 1)
    ahead = (rivals >= 0) & (features[..., _LEAD] < 0) & (wrong_end * chances >= LEAST_RIVAL_CHANCE)
    rival_probabilities = wrong_end * chances * ahead
    rows, end = np.arange(count), rival_probabilities.argmax(1)
    instead = facts.copy()
    instead[rows, 2 - 2 * end] = rivals[rows, end]
    instead[~ahead[rows, end]] = -1
    return Verdicts((1 - mistakes.sum(1)).clip(0), features[..., _FITS] > 0, instead, rival_probabilities[rows, end])


def _held_out_features(
    model: TrainedModel, decoys: Decoys, parts: NDArray[np.int64], processes: Processes, seed: int, progress: bool
) -> FactFeatures:
    """The stored facts and then the decoys, each of which is described while its source is left out."""
    facts, stored = model.triples, build_adjacency(model.triples, len(model.entities))
    claimed, sources = np.concatenate([facts, decoys.facts]), np.concatenate([np.arange(len(facts)), decoys.sources])
    # Each process takes a run of the parts, in the order of their folds, so that it learns few models.
    by_fold = sorted(range(PARTS), key=lambda part: part % FOLDS)[processes.share(PARTS)]
    folds, own_claims = sorted({part % FOLDS for part in by_fold}), np.isin(parts[sources], by_fold).sum()
    positions, described = [np.empty(0, np.intp)], [NO_FEATURES]
    layout = "{l_bar}{bar}| [{elapsed}<{remaining}{postfix}]"
    # Learning and ranking take about half of the time each.
    with tqdm(total=2, desc="audit", bar_format=layout, disable=not progress) as bar:

        def advance(share: float) -> None:
            bar.update(min(share, 2 - bar.n))

        for fold, unaware in zip(folds, fold_models(model, parts, folds, processes.device, seed, advance), strict=True):
            ranker = HeldOutRanker(unaware, stored, processes.device)
            for part in by_fold:
                if part % FOLDS == fold and len(own := np.flatnonzero(parts[sources] == part)):
                    ranker.use_edges(facts[parts != part])
                    described.append(ranker.features_of(claimed[own], facts[sources[own]]))
                    positions.append(own)
                    advance(len(own) / own_claims)
            del ranker, unaware
    order = np.argsort(processes.gather(np.concatenate(positions)))
    return FactFeatures(*(processes.gather(joined(each))[order] for each in zip(*described, strict=True)))


def _table(predictor: Predictor, verdicts: Verdicts, order: NDArray[np.intp]) -> pl.DataFrame:
    objections, facts = Objections(predictor), predictor.triples[order]
    probabilities, fits, rivals, rival_probabilities = Verdicts._make(each[order] for each in verdicts)
    explained = max(FEWEST_EXPLAINED, EXPLAINED_SHARE * len(predictor.triples), sum(probabilities < EXPLAINED_BELOW))

    def as_fact(rows: Rows) -> Fact:
        return int(rows[0]), int(rows[1]), int(rows[2])

    evidence = [
        objections.against(as_fact(facts[at]), (fits[at, 0], fits[at, 1]), as_fact(rival) if rival[0] >= 0 else None)
        if at < explained
        else None
        for at, rival in enumerate(rivals)
    ]
    likelier, (ids, labels) = rivals[:, 0] >= 0, (objections.entities.ids, objections.entities.labels)

    def where_likelier(names: Sequence[str], rows: Rows) -> list[str | None]:
        return [names[row] if wanted else None for row, wanted in zip(rows.tolist(), likelier, strict=True)]

    table = objections.named(as_frame(facts).with_columns(probability=probabilities))
    return table.with_columns(
        *text_columns(
            replacement_head=where_likelier(ids, rivals[:, 0]),
            replacement_tail=where_likelier(ids, rivals[:, 2]),
            replacement_label=where_likelier(labels, np.where(rivals[:, 0] == facts[:, 0], rivals[:, 2], rivals[:, 0])),
        ),
        pl.Series("replacement_probability", np.where(likelier, rival_probabilities, np.nan), nan_to_null=True),
        *text_columns(evidence=evidence, known_tails=[objections.known_tails(*fact[:2]) for fact in facts.tolist()]),
    )
