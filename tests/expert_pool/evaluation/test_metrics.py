import numpy as np
import pytest

from expert_pool import Document
from expert_pool.evaluation import metrics
from expert_pool.evaluation.metrics import Counts


def test_counts_and_averages_of_a_worked_example():
    documents = [Document(labels=labels) for labels in (["a"], ["a", "b"], ["a", "other"], [])]
    truth = metrics.label_matrix(documents, ["a", "b"])
    a, b = metrics.counts_by_label(np.array([[1, 1], [1, 0], [0, 0], [0, 1]], bool), truth)
    assert (a, b) == (Counts(2, 0, 1), Counts(0, 2, 1))
    assert (a.errors, a.precision, a.recall, a.f1) == (1, 1, 2 / 3, 0.8)
    assert metrics.micro_average([a, b]) == Counts(2, 2, 2)
    assert metrics.macro_f1([a, b]) == 0.4


def test_measures_of_nothing_are_zero():
    nothing = metrics.micro_average([])
    assert (nothing.precision, nothing.recall, nothing.f1, metrics.macro_f1([])) == (0, 0, 0, 0)
    assert metrics.break_even(np.ones(3), np.zeros(3, bool)) == 0
    assert metrics.precision_recall_curve(np.ones(3), np.zeros(3, bool)) == []


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([9, 8, 7, 3, 2, 1], 1),
        ([9, 8, 1, 7, 3, 2], 2 / 3),
        ([1, 2, 3, 7, 8, 9], 0),
        ([5, 5, 5, 5, 5, 5], 1 / 2),  # The order of the documents must not break ties.
        ([9, 0, 0, 0, 0, 0], (1 + 2 * 2 / 5) / 3),
    ],
)
def test_break_even_of_worked_examples(scores, expected):
    assert metrics.break_even(np.array(scores, float), np.arange(6) < 3) == pytest.approx(expected)


def test_break_even_is_interpolated_between_the_nearest_runs_and_never_beyond_them():
    cautious, bold, boldest = Counts(72, 8, 28), Counts(84, 21, 16), Counts(95, 95, 5)
    # Precision leads by .18, then trails by .04: they meet 9/11 of the way from .72 to .84.
    assert metrics.interpolated_break_even([boldest, cautious, bold]) == pytest.approx(0.72 + 0.12 * 9 / 11)
    assert metrics.interpolated_break_even([Counts(0, 0, 100), bold, boldest]) is None


def test_curve_passes_tied_scores_in_equal_part():
    scores, truth = np.array([9.0, 8, 7, 7, 7, 1]), np.array([1, 0, 1, 1, 0, 1], bool)
    assert metrics.precision_recall_curve(scores, truth) == [
        (0.25, 1),
        (0.5, 2 / 3.5),
        (0.75, 3 / 5),
        (1, 4 / 6),
    ]


def test_t_test_gives_footnote_9_from_table_iii():
    rocchio = [31, 26, 170, 46, 107, 212, 106, 49, 73]
    experts = [31, 22, 161, 33, 98, 185, 86, 41, 66]
    t, p = metrics.paired_t_test(experts, rocchio)
    assert t == pytest.approx(3.92, abs=0.005)
    assert p < 0.01
    assert metrics.paired_t_test(rocchio, experts) == (-t, p)


@pytest.mark.parametrize(("t", "freedom"), [(12.706, 1), (4.303, 2), (3.182, 3), (2.306, 8), (1.987, 89)])
def test_p_matches_the_published_five_percent_points(t, freedom):
    spread = np.arange(freedom + 1) - freedom / 2
    differences = spread + t * spread.std(ddof=1) / np.sqrt(freedom + 1)
    assert metrics.paired_t_test(np.zeros(freedom + 1), differences) == pytest.approx((t, 0.05), abs=1e-4)


@pytest.mark.parametrize(("first", "second"), [([], []), ([1], [5]), ([1, 2], [1, 2])])
def test_t_test_is_undefined_without_variation(first, second):
    assert metrics.paired_t_test(first, second) is None
