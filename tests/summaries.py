"""Made-up training summaries for the report's tests."""

import polars as pl

from mckgc.training.report.page import render_report
from mckgc.training.summary import Summary


def report_of(summary, unmeasured=()):
    """The report of a graph that has the summary's relations and the `unmeasured` ones."""
    ids = [each.relation for each in summary.evaluation.by_relation] if summary.evaluation else []
    relations = pl.DataFrame({"id": [*ids, *unmeasured], "label": None}, {"id": pl.String, "label": pl.String})
    return render_report(summary, relations)


def bare_summary(**parts):
    empty = {
        "settings": {},
        "checks": {},
        "notes": [],
        "epochs": [],
        "measured_on": None,
        "evaluation": None,
        "embedding_evaluation": None,
        "calibration": None,
        "gates": [],
        "curvatures": {},
        "seconds": 0.2,
    }
    return Summary(**empty | parts)


def full_summary(word="born in", relations=3):
    """Every part present, with `word` in every place that holds a user's text."""
    metrics = {"mrr": 0.456, "hits_at_1": 0.321, "hits_at_3": 0.5, "hits_at_10": 0.678, "frequency_mrr": 0.123}
    names = [{"relation": f"{word}/{row}", "label": f"{word} {row}"} for row in range(relations)]
    by_relation = [name | metrics | {"queries": 20 * (row + 1)} for row, name in enumerate(names)]
    calibration = {
        "error_at_1": 0.031,
        "error_at_10": 0.012,
        "bins": [{"predicted": n / 10, "observed": n / 11, "count": 9 - n} for n in range(10)],
        "thresholds": [{"probability": 0.5, "precision": 0.876, "recall": 0.543, "count": 210}],
    }
    evaluation = metrics | {"queries": 900, "reranked": True, "by_relation": by_relation, "calibration": calibration}
    weights = {"spaces": {"euclidean": 0.7, word: 0.3}, "modalities": {"structure": 0.55, word: 0.45}}
    return bare_summary(
        settings={"seed": 1, "text_encoder": word, "spaces": [word, "spherical"], word: None},
        checks={"entities": 12842, "leaks": [{word: word, "share": 0.5}], "warnings": [f"Warning {word}"]},
        notes=[f"Note {word}"],
        epochs=[{"epoch": n, "loss": 9 / n, "valid_mrr": 0.4 - 0.3 / n, "seconds": 1} for n in range(1, 13)],
        measured_on=word,
        evaluation=evaluation,
        embedding_evaluation=evaluation | {"mrr": 0.399, "reranked": False},
        calibration=calibration,
        gates=[name | weights for name in names],
        curvatures={"spherical": -0.875, word: 1.25},
    )
