import math

import numpy as np
import pytest

from expert_pool.experts.ripper.bitsets import pack
from expert_pool.experts.ripper.growing import MAX_TESTS, Grower, information_gain


@pytest.mark.parametrize(
    ("before", "after", "gain"),
    [
        ((10, 30), (8, 0), 16),  # 8 * (-log2(1/4) + log2(1))
        ((10, 30), (6, 6), 6),  # 6 * (2 - 1)
        ((10, 30), (5, 15), 0),
        ((10, 30), (2, 14), -2),  # 2 * (2 - 3)
        ((10, 30), (0, 5), 0),
        ((100, 400), (30, 10), 57.2067),  # 30 * (2.32193 - 0.41504)
    ],
)
def test_information_gain_of_worked_examples(before, after, gain):
    assert information_gain(*before, *after) == pytest.approx(gain, abs=1e-4)


def test_grows_the_worked_example(index_of):
    ira, killed, the = range(3)
    words = [{ira, killed, the}] * 4 + [{ira, the}] * 2 + [{killed, the}] * 4 + [{the}] * 6
    index = index_of(np.array([[term in document for term in range(3)] for document in words]))
    # Of 4 positives in 16, "ira" gains 4 * (2 - 0.585) and "killed" 4 * (2 - 1). Then "killed" makes it pure.
    assert Grower(index, pack(np.arange(16) < 4), False).grow((), index.everything) == (ira, killed)


def test_of_equal_gains_takes_the_word_typical_of_the_label(index_of):
    holds = np.zeros((20, 3), bool)
    holds[0], holds[1:4, 1] = True, True
    document = np.arange(20)
    assert Grower(index_of(holds), pack(document < 4), False).grow((), pack(document % 4 == 0)) == (1,)


def plain_gains(holds, positive, covered, negative_tests):
    """The paper's search: every test, counted over every covered example."""
    passing = dict(enumerate(holds.T))
    if negative_tests:
        passing |= {~term: ~column for term, column in passing.items()}
    before = -math.log2(positive[covered].mean())
    kept = {test: positive[covered & column] for test, column in passing.items()}
    return {test: left.sum() * (before + math.log2(left.mean())) for test, left in kept.items() if left.any()}


@pytest.mark.parametrize("negative_tests", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_every_step_takes_the_highest_gain(index_of, random_documents, seed, negative_tests):
    holds, random = random_documents(seed), np.random.default_rng(seed)
    positive = (holds[:, 3] & ~holds[:, 1]) ^ (random.random(len(holds)) < [0.01, 0.1, 0.7][seed % 3])
    covered = random.random(len(holds)) < 2 / 3
    grower = Grower(index_of(holds), pack(positive), negative_tests)
    tests = grower.grow((), pack(covered))
    assert grower.grow((), pack(covered)) == tests  # The scratch space was left clean.
    for test in tests:
        gains = plain_gains(holds, positive, covered, negative_tests)
        assert gains[test] == pytest.approx(max(gains.values()))
        assert gains[test] > 0
        covered &= holds[:, test] if test >= 0 else ~holds[:, ~test]
    assert (
        len(tests) == MAX_TESTS or max(plain_gains(holds, positive, covered, negative_tests).values()) < 1e-9
    )
