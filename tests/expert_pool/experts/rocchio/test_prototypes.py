import numpy as np
import pytest

from expert_pool import ModelSettings
from expert_pool.experts.rocchio import plain, refined
from expert_pool.experts.rocchio.vectors import inverse_frequencies, similarities, tf_idf
from expert_pool.features.terms import TermMatrix
from tests.stories import TOPICS, stories


@pytest.fixture(scope="module")
def corpus():
    documents = stories(45)
    documents[0].text += " wheat" * 70
    matrix = TermMatrix.of(documents, ModelSettings(phrase_words=1))
    words = list(dict.fromkeys(word for document in documents for word in document.text.split()))
    counts = np.array([[document.text.split().count(word) for word in words] for document in documents])
    dense = np.where(counts, 1 + np.log(counts.clip(1)), 0) * np.log(46 / (counts > 0).sum(0))
    truth = np.array([[1 if topic in d.labels else -1 for topic in TOPICS] for d in documents], np.int8)
    truth[40:, 0] = 0
    vectors = tf_idf(matrix, inverse_frequencies(matrix.frequencies(), 45))
    return vectors, dense / np.linalg.norm(dense, axis=1, keepdims=True), truth


def test_vectors_are_damped_counts_times_idf_of_unit_length(corpus):
    vectors, dense, _ = corpus
    assert similarities(vectors, np.eye(vectors.term_count, dtype=np.float32)) == pytest.approx(
        dense, abs=1e-5
    )


@pytest.mark.parametrize("power", [1.0, 0.6])
def test_prototypes_follow_the_formula_with_and_without_each_positive(corpus, power):
    vectors, dense, truth = corpus
    shares = plain.shares(truth, 16, 4)
    found, lengths = plain.prototypes(vectors, shares, power)
    scores = similarities(vectors, found)
    plain.leave_one_out(vectors, found, shares / lengths ** (1 / power), power, scores)
    for label, known in enumerate(truth.T):
        sums = 16 * dense[known > 0].mean(0) - 4 * dense[known < 0].mean(0)
        length = np.linalg.norm(sums.clip(0) ** power)
        assert found[:, label] == pytest.approx(sums.clip(0) ** power / length, abs=1e-4)
        others = sums - 16 / (known > 0).sum() * dense * (known > 0)[:, None]
        assert scores[:, label] == pytest.approx((dense * others.clip(0) ** power).sum(1) / length, abs=1e-3)


@pytest.mark.parametrize("loss_ratio", [0.2, 1, 5])
def test_no_threshold_costs_less(loss_ratio):
    chance = np.random.default_rng(0)
    truth = chance.choice(np.array([-1, -1, 0, 1], np.int8), (60, 30))
    scores = (chance.random(truth.shape) + 0.3 * (truth > 0)).round(1).astype(np.float32)
    for threshold, column, known in zip(
        plain.thresholds_for_loss(scores, truth, loss_ratio), scores.T, truth.T, strict=True
    ):
        losses = [
            loss_ratio * (column[known > 0] <= cut).sum() + (column[known < 0] > cut).sum()
            for cut in (threshold, *column)
        ]
        assert losses[0] == pytest.approx(min(losses))


def test_refined_prototypes_reach_the_minimum_that_gradient_descent_finds(corpus, monkeypatch):
    vectors, dense, truth = corpus
    inputs = np.column_stack([dense, np.full(len(dense), refined.BIAS_VALUE)])
    expected = np.zeros((inputs.shape[1], 3))
    for _ in range(1500):
        shortfalls = np.maximum(1 - truth * (inputs @ expected + refined.START), 0)
        expected -= 0.03 * (expected - 2 * refined.COST * inputs.T @ (truth * shortfalls))

    monkeypatch.setattr(refined, "PASSES", 60)
    weights, biases = refined.refine(vectors, truth, seed=0)
    assert weights == pytest.approx(expected[:-1], abs=1e-3)
    assert biases == pytest.approx(refined.START + refined.BIAS_VALUE * expected[-1], abs=1e-3)
