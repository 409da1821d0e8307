from html.parser import HTMLParser

import numpy as np
import pytest

from expert_pool.evaluation import tables
from expert_pool.evaluation.charts import count_axis, log_axis
from expert_pool.evaluation.report import as_html
from expert_pool.evaluation.results import Evaluation, Frequency, compare, cumulative_edge, measure

MARKUP = '"><script>$x</script>'
LABELS = {MARKUP: Frequency(50, 3), "rare": Frequency(2, 1), "new": Frequency(0, 1), "gone": Frequency(2, 0)}
TRUTH = np.array([[1, 0, 0, 0], [1, 1, 0, 0], [1, 0, 1, 0], [0, 0, 0, 0]], bool)
PREDICTED = {
    "ripper": [[1, 0, 0, 0], [1, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1]],
    "rocchio": [[1, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0], [1, 0, 0, 0]],
}


@pytest.fixture
def evaluation():
    learners = {
        name: measure(np.array(rows, float), np.array(rows, bool), TRUTH, LABELS)
        for name, rows in PREDICTED.items()
    }
    return Evaluation("split", 60, 4, learners, compare(learners, LABELS), LABELS, ["<b>note</b>"])


def test_every_error_counts_but_macro_f1_is_over_shared_labels(evaluation):
    assert tables.by_learner(evaluation)[1] == [
        ["ripper", 2, 0.8, 0.8, 0.8, 1, 0.8],
        ["rocchio", 5, 0.5, 0.2, 2 / 7, 0.2, pytest.approx((1 + 3 * 4 / 14) / 5)],
    ]


def test_a_measure_of_nothing_is_blank(evaluation):
    assert tables.by_label(evaluation, "ripper")[1][2:] == [
        ["new", 0, 1, 1, None, 0, 0, 0.25],
        ["gone", 2, 0, 1, 0, None, None, None],
    ]


def test_comparison_names_the_better_learner_first(evaluation):
    # Differences of 3 and 1 have a mean of 2 and a standard error of 1.
    assert tables.comparisons(evaluation)[1] == [["ripper", "rocchio", 3, 2, pytest.approx(0.2952, abs=1e-4)]]


def test_edge_adds_up_from_the_rarest_label(evaluation):
    assert cumulative_edge(evaluation, "ripper", "rocchio") == [(2, 0), (50, 3)]


def test_axes_take_in_every_value():
    assert list(count_axis("", [-30, 891]).ticks) == [-200, 0, 200, 400, 600, 800, 1000]
    assert list(count_axis("", []).ticks) == [0, 1]
    assert log_axis("", 999).share(10) == pytest.approx(1 / 3)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)


def test_report_stands_alone_and_keeps_labels_as_text(evaluation):
    page = Page(as_html(evaluation))
    assert not [tag for tag, given in page.elements if tag in ("script", "b") or {"src", "href"} & set(given)]
    assert page.texts.count(MARKUP) == 3  # Over its curves, and in each learner's table.
    assert [given["aria-label"] for tag, given in page.elements if tag == "svg"][:3] == [
        "Precision against recall for all labels",
        "Errors avoided by label frequency",
        f"Precision against recall for {MARKUP}",
    ]


def test_report_puts_a_learner_where_its_precision_and_recall_are(evaluation):
    elements = Page(as_html(evaluation)).elements
    diagonal = next(given for _, given in elements if given.get("class") == "guide")
    dot = next(given for tag, given in elements if tag == "circle" and given["class"] == "rocchio")
    zero, one = (np.array(point.split(","), float) for point in diagonal["points"].split())
    assert zero[1] > one[1]
    assert (np.array([dot["cx"], dot["cy"]], float) - zero) / (one - zero) == pytest.approx(
        [0.2, 0.5], abs=1e-3
    )
