import math
import re
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from summaries import bare_summary, full_summary, report_of

from mckgc.training.report.page import OPEN_ROWS, Axis


class Page(HTMLParser):
    def __init__(self, summary, unmeasured=()):
        super().__init__()
        self.tags, self.words = [], []
        self.html = report_of(summary, unmeasured)
        self.feed(self.html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, [name for name, _ in attrs]))

    def handle_data(self, data):
        self.words.append(data)


def test_every_part_of_the_summary_is_shown():
    page = Page(full_summary())
    figures = {"45.6", "39.9", "12.3", "0.031", "0.012", "70", "45", "-0.875", "12,842"}
    assert figures | {"Note born in", "Warning born in", "born in 2", "text_encoder"} <= set(page.words)
    assert page.html.count("<polyline") == 3


def test_the_page_refers_to_nothing_outside_itself():
    assert not re.search(r'src=|url\(|@import|href="[^#]', report_of(full_summary()))


def test_markup_in_a_label_stays_text():
    word = "\"'><script>alert(1)</script><img src=x onerror=alert(1)>"
    page = Page(full_summary(word), [word])
    assert page.tags == Page(full_summary(), ["born in"]).tags
    assert f"{word} 0" in page.words


def test_a_run_that_measured_nothing_says_so():
    page = Page(bare_summary())
    assert "Quality was not measured: no facts were held out for it." in page.words
    assert "Calibration" not in page.words
    assert "no facts were held out to test it on" in opening(page.html)


def opening(html):
    return html[html.index('id="in-short"') : html.index("</section>")]


def test_it_opens_with_a_verdict_on_the_model_its_relations_and_the_data():
    summary = full_summary(relations=5)
    for relation, mrr in zip(summary.evaluation.by_relation, (0.9, 0.9, 0.3, 0.2, 0.13), strict=True):
        relation.mrr = mrr
    said = opening(report_of(summary, ["rare"]))
    for sentence in (
        "This model is fair. Asked for facts that it had not seen, it put the right answer first 32% of the time",
        "It is good for “born in 1”.",
        "It is fair for “born in 2”.",
        "It is weak for “born in 3”.",
        "It is no better than guessing the commonest answers for “born in 4”.",
        "Too few facts were held out to judge “born in 0”.",
        "No fact was held out for “rare”.",
        "Warning born in",
    ):
        assert sentence in said


def test_thin_data_is_the_first_thing_said():
    summary = full_summary()
    summary.checks |= {"thin": True, "warnings": []}
    said = opening(report_of(summary))
    assert "This model looks fair, but the data is too thin to trust the figures." in said


def test_a_relation_without_held_out_facts_is_listed():
    words = Page(full_summary(), ["rare"]).words
    assert words[words.index("rare") + 1] == "No held-out facts, so not measured"


def test_a_trained_models_report_has_one_figure_for_the_second_stages_gain(bundle):
    html = (bundle / "report.html").read_text("utf-8")
    assert len(re.findall(r"[+-][\d.]+ points", html)) == 1


def test_the_figures_are_explained():
    text = " ".join("".join(Page(full_summary()).words).split())
    assert "MRR, the mean reciprocal rank, gives 100 for first place" in text
    assert "on these facts it changes MRR by +5.7 points" in text
    assert "Validation MRR, embedding alone" in text


@pytest.mark.parametrize("losses", [[0.0], [2.0, 2.0], [3.0, math.nan, math.inf]])
def test_flat_short_and_diverged_curves_are_drawn(losses):
    epochs = [{"epoch": n, "loss": loss, "valid_mrr": None, "seconds": 1} for n, loss in enumerate(losses, 1)]
    (points,) = re.findall(r'points="([^"]*)"', report_of(bare_summary(epochs=epochs)))
    assert re.fullmatch(r"[\d., ]+", points)
    assert len(points.split()) == sum(map(math.isfinite, losses))


def test_thousands_of_relations_are_all_listed_with_the_commonest_open():
    html = report_of(full_summary(relations=3000))
    shown, folded = html[html.index('id="by-relation"') : html.index('id="calibration"')].split("<details>")
    assert re.findall(r">born in (\d+)<", shown) == [str(2999 - row) for row in range(OPEN_ROWS)]
    assert len(re.findall(r">born in (\d+)<", folded)) == 3000 - OPEN_ROWS


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e6, 1e6, width=32), min_size=1))
def test_an_axis_holds_its_values_in_a_few_steps(values):
    axis = Axis.covering("Loss", values)
    assert 2 <= len(axis.ticks) <= 8
    assert all(0 <= axis.place(value, 0, 100) <= 100 for value in values)
