"""Results of training and evaluation as plain text."""

from collections.abc import Sequence
from pathlib import Path

from mckgc.training.summary import Calibration, Evaluation, Metrics, Summary

_COLUMNS = ("MRR", "Hits@1", "Hits@3", "Hits@10", "queries")


def render_evaluation(evaluation: Evaluation) -> str:
    overall = "all, re-ranked" if evaluation.reranked else "all, embedding alone"
    rows = [[overall, *_cells(evaluation), _percent(evaluation.frequency_mrr)]]
    for relation in sorted(evaluation.by_relation, key=lambda relation: -relation.queries):
        name = relation.relation + ("" if relation.label == relation.relation else f" ({relation.label})")
        rows.append([name, *_cells(relation), _percent(relation.frequency_mrr)])
    ranking = _table([["relation", *_COLUMNS, "frequency MRR"], *rows])
    return f"{ranking}\n\n{_render_calibration(evaluation.calibration)}" if evaluation.calibration else ranking


def _render_calibration(calibration: Calibration) -> str:
    rows = [
        [f"{each.probability} or more", _percent(each.precision), _percent(each.recall)]
        for each in calibration.thresholds
    ]
    heading = f"Over all questions, the first answer's calibration error is {calibration.error_at_1:.3f}."
    return f"{heading}\n{_table([['probability', 'precision', 'recall'], *rows])}" if rows else heading


def render_summary(summary: Summary, bundle: Path, *, notes: bool) -> str:
    """`notes` is for a quiet run: any other has already said them."""
    lines = []
    measured = {
        "re-ranked" if evaluation.reranked else "embedding alone": evaluation
        for evaluation in (summary.evaluation, summary.embedding_evaluation)
        if evaluation
    }
    if measured:
        rows = [[name, *_cells(metrics)] for name, metrics in measured.items()]
        lines += [f"Measured on: {summary.measured_on}", _table([["", *_COLUMNS], *rows])]
    if notes:
        lines += [f"Warning: {warning}" for warning in summary.checks["warnings"]]
        lines += [f"Note: {note}" for note in summary.notes]
    lines.append(f"Wrote {bundle} in {summary.seconds:.0f} s. Its report is {bundle / 'report.html'}")
    return "\n".join(lines)


def _percent(fraction: float) -> str:
    return f"{fraction:.1%}"


def _cells(metrics: Metrics) -> list[str]:
    fractions = (metrics.mrr, metrics.hits_at_1, metrics.hits_at_3, metrics.hits_at_10)
    return [*map(_percent, fractions), f"{metrics.queries:,}"]


def _table(rows: Sequence[Sequence[str]]) -> str:
    """The name goes last, so that a long one does not push the figures out of line."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][1:]
    return "\n".join(
        "  ".join([*map(str.rjust, figures, widths), _printable(name)]).rstrip() for name, *figures in rows
    )


def _printable(name: str) -> str:
    """A label must not be able to send the terminal a command."""
    return name if name.isprintable() else repr(name)
