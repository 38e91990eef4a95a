import math
import re
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from summaries import bare_summary, full_summary

from mckgc.training.report.page import OPEN_ROWS, Axis, render_report


class Page(HTMLParser):
    def __init__(self, summary):
        super().__init__()
        self.tags, self.words = [], []
        self.html = render_report(summary)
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
    assert not re.search(r'src=|url\(|@import|href="[^#]', render_report(full_summary()))


def test_markup_in_a_label_stays_text():
    word = "\"'><script>alert(1)</script><img src=x onerror=alert(1)>"
    page = Page(full_summary(word))
    assert page.tags == Page(full_summary()).tags
    assert f"{word} 0" in page.words


def test_a_run_that_measured_nothing_says_so():
    page = Page(bare_summary())
    assert "Quality was not measured: no facts were held out for it." in page.words
    assert "Calibration" not in page.words


@pytest.mark.parametrize("losses", [[0.0], [2.0, 2.0], [3.0, math.nan, math.inf]])
def test_flat_short_and_diverged_curves_are_drawn(losses):
    epochs = [{"epoch": n, "loss": loss, "valid_mrr": None, "seconds": 1} for n, loss in enumerate(losses, 1)]
    (points,) = re.findall(r'points="([^"]*)"', render_report(bare_summary(epochs=epochs)))
    assert re.fullmatch(r"[\d., ]+", points)
    assert len(points.split()) == sum(map(math.isfinite, losses))


def test_thousands_of_relations_are_all_listed_with_the_commonest_open():
    html = render_report(full_summary(relations=3000))
    shown, folded = html[html.index('id="by-relation"') : html.index('id="calibration"')].split("<details>")
    assert re.findall(r">born in (\d+)<", shown) == [str(2999 - row) for row in range(OPEN_ROWS)]
    assert len(re.findall(r">born in (\d+)<", folded)) == 3000 - OPEN_ROWS


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e6, 1e6, width=32), min_size=1))
def test_an_axis_holds_its_values_in_a_few_steps(values):
    axis = Axis.covering("Loss", values)
    assert 2 <= len(axis.ticks) <= 8
    assert all(0 <= axis.place(value, 0, 100) <= 100 for value in values)
