"""A training run's summary as one self-contained HTML page.

Helpers that take `cells` or `body` take finished markup; every other string is escaped where it is written.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files

from mckgc.training.charts import Axis, Point, line_chart
from mckgc.training.summary import Calibration, Epoch, Evaluation, RelationGates, Summary

OPEN_ROWS = 25
THIN_QUERIES = 30
SERIES_COLOURS = 3
# The page needs no script and no network, so a label could do neither even if it escaped.
POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def render_report(summary: Summary) -> str:
    sections = {
        "Notes": _bullets(summary.notes),
        "Quality": _quality(summary),
        "Learning curves": _learning_curves(summary.epochs),
        "By relation": _by_relation(summary.evaluation),
        "Calibration": _calibration(summary.calibration),
        "Gate weights": _gates(summary.gates),
        "Curvatures": _curvatures(summary.curvatures),
        "Data checks": _checks(summary.checks),
        "Settings": _value(summary.settings) if summary.settings else "",
    }
    anchors = {title: title.lower().replace(" ", "-") for title, body in sections.items() if body}
    links = "".join(f'<a href="#{anchor}">{title}</a>' for title, anchor in anchors.items())
    main = "\n".join(
        f'<section id="{anchor}"><h2>{title}</h2>{sections[title]}</section>' for title, anchor in anchors.items()
    )
    style = files("mckgc.training").joinpath("report.css").read_text(encoding="utf-8")
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<title>MCKGC training report</title>
<style>{style}</style>
</head>
<body>
<header><p class="brand">MCKGC</p><h1>Training report</h1>{_headline(summary)}<nav>{links}</nav></header>
<main>
{main}
</main>
</body>
</html>
"""


def _headline(summary: Summary) -> str:
    figures = {}
    if summary.evaluation:
        figures["MRR"] = _percent(summary.evaluation.mrr)
        figures["Hits@1"] = _percent(summary.evaluation.hits_at_1)
        figures["Hits@10"] = _percent(summary.evaluation.hits_at_10)
    figures["Epochs"] = f"{len(summary.epochs):,}"
    figures["Time"] = f"{summary.seconds:,.0f} s"
    return _tiles(figures)


def _quality(summary: Summary) -> str:
    served, embedding = summary.evaluation, summary.embedding_evaluation
    if served is None:
        return _caption("Quality was not measured: no facts were held out for it.")
    rankers = {"Re-ranked" if served.reranked else "Embedding score": served}
    if embedding and served.reranked:
        rankers["Embedding score"] = embedding
    rows = [
        [name, *map(_percent, (metrics.mrr, metrics.hits_at_1, metrics.hits_at_3, metrics.hits_at_10))]
        for name, metrics in rankers.items()
    ]
    rows.append(["Frequency baseline", _percent(served.frequency_mrr), "", "", ""])
    return (
        _table(["Ranking", "MRR", "Hits@1", "Hits@3", "Hits@10"], rows)
        + _caption(f"Measured on: {summary.measured_on or 'held-out facts'}")
        + _caption(
            f"Filtered ranks of {served.queries:,} queries in both directions, ties averaged, out of 100."
            " The baseline ranks by the relation's most frequent answers."
        )
    )


def _learning_curves(epochs: Sequence[Epoch]) -> str:
    curves: dict[str, list[Point]] = {
        "Training loss": [(epoch.epoch, epoch.loss) for epoch in epochs],
        "Validation MRR": [(e.epoch, 100 * e.valid_mrr) for e in epochs if e.valid_mrr is not None],
    }
    figures = []
    for title, curve in curves.items():
        if points := [(x, y) for x, y in curve if math.isfinite(y)]:
            x_axis = Axis.covering("Epoch", [x for x, _ in points], smallest_step=1)
            chart = line_chart(points, x_axis, Axis.covering(title, [y for _, y in points]))
            figures.append(f"<figure><figcaption>{title}</figcaption>{chart}</figure>")
    return f'<div class="columns">{"".join(figures)}</div>' if figures else ""


def _by_relation(evaluation: Evaluation | None) -> str:
    if evaluation is None or not evaluation.by_relation:
        return ""
    relations = sorted(evaluation.by_relation, key=lambda metrics: (-metrics.queries, metrics.relation))
    rows = [
        [
            _relation_name(metrics.relation, metrics.label),
            _bar({0: metrics.mrr}) + _bar({"baseline": metrics.frequency_mrr}),
            *map(_percent, (metrics.mrr, metrics.frequency_mrr, metrics.hits_at_1, metrics.hits_at_10)),
            f"{metrics.queries:,}{'*' if metrics.queries < THIN_QUERIES else ''}",
        ]
        for metrics in relations
    ]
    legend = _legend({0: "Model", "baseline": "Frequency baseline"})
    body = _table(["Relation", legend, "MRR", "Baseline", "Hits@1", "Hits@10", "Queries"], rows)
    if relations[-1].queries < THIN_QUERIES:
        body += _caption(f"* Under {THIN_QUERIES} queries: too few to trust.")
    return body


def _calibration(calibration: Calibration | None) -> str:
    if calibration is None:
        return ""
    bins = [group for group in calibration.bins if group.count]
    unit = [0, 0.2, 0.4, 0.6, 0.8, 1]
    chart = line_chart(
        [(group.predicted, group.observed) for group in bins],
        Axis("Predicted probability", unit),
        Axis("Share among held-out facts", unit),
        diagonal=True,
    )
    errors = {
        "Error, top 1": f"{calibration.error_at_1:.3f}",
        "Error, top 10": f"{calibration.error_at_10:.3f}",
    }
    rows = [[f"{group.predicted:.3f}", f"{group.observed:.3f}", f"{group.count:,}"] for group in bins]
    return (
        _caption(
            "On the dashed line, predictions are held-out facts exactly as often as their probability says."
            " The expected calibration error is the mean distance from it."
        )
        + f'<div class="columns"><div>{_tiles(errors)}<figure>{chart}</figure></div>'
        + f"<div>{_table(['Predicted', 'Observed', 'Predictions'], rows)}</div></div>"
    )


def _gates(gates: Sequence[RelationGates]) -> str:
    if not gates:
        return ""
    spaces = list(dict.fromkeys(name for relation in gates for name in relation.spaces))
    modalities = list(dict.fromkeys(name for relation in gates for name in relation.modalities))
    rows = [
        [
            _relation_name(relation.relation, relation.label),
            _weights(spaces, relation.spaces),
            _weights(modalities, relation.modalities),
        ]
        for relation in gates
    ]
    heads = ["Relation", _legend(dict(enumerate(spaces))), _legend(dict(enumerate(modalities)))]
    return _caption(
        "The percentage that each space and each modality has in a relation's tail queries, on average."
    ) + _table(heads, rows)


def _weights(names: Sequence[str], weights: Mapping[str, float]) -> str:
    return _bar({series: weights.get(name, 0) for series, name in enumerate(names)}, labelled=True)


def _curvatures(curvatures: Mapping[str, float]) -> str:
    if not curvatures:
        return ""
    figures = {name: f"{curvature:.4g}" for name, curvature in curvatures.items()}
    meaning = "As learned, with the paper's signs: positive is hyperbolic, negative spherical, and zero flat."
    return _caption(meaning) + _tiles(figures)


def _checks(checks: Mapping[str, object]) -> str:
    warnings = checks.get("warnings")
    counts = {name: value for name, value in checks.items() if name != "warnings"}
    found = _bullets(warnings, "warnings") if isinstance(warnings, list) else ""
    return found + (_value(counts) if counts else "")


def _value(value: object) -> str:
    """Any JSON value, so that a new setting or check appears without a change here."""
    match value:
        case None | [] | "":
            return "none"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.4g}"
        case dict():
            pairs = (f"<dt>{escape(str(name))}</dt><dd>{_value(item)}</dd>" for name, item in value.items())
            return f'<dl class="pairs">{"".join(pairs)}</dl>' if value else "none"
        case [dict() as first, *others]:
            records = [first, *(record for record in others if isinstance(record, dict))]
            rows = [[_value(record.get(name)) for name in first] for record in records]
            return _table([escape(name) for name in first], rows)
        case [*items]:
            return ", ".join(map(_value, items))
    return escape(str(value))


def _table(head_cells: Sequence[str], row_cells: Sequence[Sequence[str]]) -> str:
    """Rows past the first few are folded away: a graph may have thousands of relations."""

    def render(rows: Sequence[Sequence[str]]) -> str:
        head = "".join(f'<th scope="col">{cell}</th>' for cell in head_cells)
        body = "\n".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
        table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
        return f'<div class="scroll" tabindex="0">{table}</div>'

    shown, folded = row_cells[:OPEN_ROWS], row_cells[OPEN_ROWS:]
    more = f"<details><summary>{len(folded):,} more</summary>{render(folded)}</details>" if folded else ""
    return render(shown) + more


def _bar(shares: Mapping[int | str, float], *, labelled: bool = False) -> str:
    segments = (
        f'<i class="{_colour(series)}" style="width:{share:.1%}">'
        f"{f'{100 * share:.0f}' if labelled and share >= 0.08 else ''}</i>"
        for series, share in shares.items()
    )
    return f'<span class="bar{" labelled" if labelled else ""}">{"".join(segments)}</span>'


def _legend(names: Mapping[int | str, str]) -> str:
    keys = (f'<span><i class="{_colour(series)}"></i>{escape(name)}</span>' for series, name in names.items())
    return f'<span class="legend">{"".join(keys)}</span>'


def _colour(series: int | str) -> str:
    return series if isinstance(series, str) else f"series-{series % SERIES_COLOURS}"


def _relation_name(relation_id: str, label: str) -> str:
    return f'<span title="{escape(relation_id)}">{escape(label or relation_id)}</span>'


def _tiles(figures: Mapping[str, str]) -> str:
    tiles = (f"<div><dt>{escape(name)}</dt><dd>{escape(text)}</dd></div>" for name, text in figures.items())
    return f'<dl class="tiles">{"".join(tiles)}</dl>'


def _bullets(sentences: Iterable[str], style: str = "notes") -> str:
    items = "".join(f"<li>{escape(sentence)}</li>" for sentence in sentences)
    return f'<ul class="{style}">{items}</ul>' if items else ""


def _caption(text: str) -> str:
    return f'<p class="caption">{escape(text)}</p>'


def _percent(fraction: float) -> str:
    return f"{100 * fraction:.1f}"
