import numpy as np
import pytest

from expert_pool.experts.ripper.bitsets import pack, unpack
from expert_pool.experts.ripper.pruning import loss_avoided, prune, purity, split


@pytest.mark.parametrize(("covered", "value"), [((7, 1), 0.6), ((1, 0), 1 / 3), ((0, 0), 0), ((1, 5), -0.5)])
def test_purity_of_worked_examples(covered, value):
    assert purity(*covered) == pytest.approx(value)


@pytest.mark.parametrize(
    ("covered", "value", "loss_ratio", "length"),
    [
        ([(10, 10), (7, 1), (1, 0)], purity, 1, 2),  # 0, 6/10, 1/3
        ([(20, 8), (7, 1), (5, 0)], purity, 1, 3),  # 12/30, 6/10, 5/7
        ([(20, 8), (7, 1), (5, 0)], loss_avoided, 1, 1),  # 12, 6, 5
        ([(20, 8), (7, 1), (5, 0)], loss_avoided, 0.5, 2),  # 2, 2.5, 2.5
        ([(10, 10), (7, 1), (1, 0)], loss_avoided, 4, 1),  # 30, 27, 4
        ([(3, 0), (3, 0), (3, 0)], purity, 1, 1),
        ([(0, 40), (0, 3), (0, 1)], purity, 1, 3),  # -40/42, -3/5, -1/3
    ],
)
def test_prunes_worked_examples(index_of, covered, value, loss_ratio, length):
    """`covered` is the positives and negatives that pass the first one, two and three tests."""
    positives, negatives = np.array(covered).T
    holds = np.vstack([np.arange(count[0])[:, None] < count for count in (positives, negatives)])
    index, positive = index_of(holds), pack(np.arange(len(holds)) < positives[0])
    assert prune(index, (0, 1, 2), index.everything, positive, value, loss_ratio) == (0, 1, 2)[:length]


@pytest.mark.parametrize(("positives", "grown"), [(1, 1), (2, 1), (3, 2), (4, 3), (300, 200)])
def test_split_grows_on_two_thirds_of_each_class(positives, grown):
    examples = np.arange(12_000) % 2 == 0
    positive = np.arange(12_000) < 2 * positives
    growing, pruning = (unpack(part, 12_000) for part in split(pack(examples), pack(positive), seed=1))
    assert ((growing | pruning) == examples).all()
    assert not (growing & pruning).any()
    assert (growing & positive).sum() == grown
    assert growing[examples & ~positive].mean() == pytest.approx(2 / 3, abs=0.02)


def test_split_favours_no_document():
    everything, positive = pack(np.ones(128, bool)), pack(np.arange(128) % 4 == 0)
    chosen = np.mean(
        [unpack(split(everything, positive, seed << 20)[0], 128) for seed in range(2000)], axis=0
    )
    assert np.abs(chosen - 2 / 3).max() < 0.05
