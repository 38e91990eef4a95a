"""Renders `page.html`, which needs no script and no network. The template escapes every value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mckgc.training.report.findings import THIN_QUERIES, findings
from mckgc.training.summary import Summary

OPEN_ROWS = 25


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: list[float]

    @classmethod
    def covering(cls, title: str, values: Sequence[float], smallest_step: float = 1e-9) -> Self:
        """An axis of about five round steps that holds every value."""
        low, high = min(values), max(values)
        rough_step = max((high - low or abs(high) or 1) / 5, smallest_step)
        power = 10.0 ** math.floor(math.log10(rough_step))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough_step)
        first = math.floor(low / step)
        last = max(math.ceil(high / step), first + 1)
        return cls(title, [position * step for position in range(first, last + 1)])

    def place(self, value: float, start: float, end: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(start + share * (end - start), 1)


def render_report(summary: Summary, relations: pl.DataFrame) -> str:
    """`relations` has the id and label of every relation, measured or not."""
    loader = FileSystemLoader(Path(__file__).parent)
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    templates.globals |= {"Axis": Axis, "OPEN_ROWS": OPEN_ROWS, "THIN_QUERIES": THIN_QUERIES}
    templates.filters |= {"percent": lambda share: f"{100 * share:.1f}", "count": "{:,.0f}".format}
    curves = {
        "Training loss": [(each.epoch, each.loss) for each in summary.epochs if math.isfinite(each.loss)],
        "Validation MRR, embedding alone": [
            (each.epoch, 100 * each.valid_mrr) for each in summary.epochs if each.valid_mrr is not None
        ],
    }
    measured = {each.relation for each in summary.evaluation.by_relation} if summary.evaluation else set()
    unmeasured = [
        {"relation": id_, "label": label or id_} for id_, label in relations.iter_rows() if id_ not in measured
    ]
    templates.globals |= {"unmeasured": unmeasured, "findings": findings(summary, [it["label"] for it in unmeasured])}
    bins = summary.evaluation.calibration.bins if summary.evaluation and summary.evaluation.calibration else []
    reliability = [(each.predicted, each.observed) for each in bins if each.count]
    return templates.get_template("page.html").render(dict(summary), curves=curves, reliability=reliability)
