import numpy as np
import pytest

from expert_pool.experts.ripper.bitsets import pack
from expert_pool.experts.ripper.description_length import (
    Examples,
    compress,
    error_bits,
    rule_bits,
    subset_bits,
)


@pytest.mark.parametrize(
    ("size", "chosen", "expected", "bits"),
    [
        (8, 4, 4, 8),  # A bit for each element.
        (8, 2, 2, 6.49022),  # 2 * 2 + 6 * 0.41504
        (8, 2, 1, 7.15587),  # 2 * 3 + 6 * 0.19265: a wrong expectation costs more.
        (8, 0, 0, 0),
        (8, 8, 8, 0),
        (0, 0, 0, 0),
    ],
)
def test_subset_bits_of_worked_examples(size, chosen, expected, bits):
    assert subset_bits(float(size), float(chosen), float(expected)) == pytest.approx(bits, abs=1e-4)


@pytest.mark.parametrize(
    ("tests", "bits"),
    [
        (0, 0),
        (1, 5.72100),  # (0 + 10 + 1023 * 0.0014096) / 2
        (4, 20.87975),  # (2 + 2 * 1 + 4 * 8 + 1020 * 0.0056466) / 2
    ],
)
def test_rule_bits_of_worked_examples(tests, bits):
    assert rule_bits(tests, 1024) == pytest.approx(bits, abs=1e-4)


@pytest.mark.parametrize(
    ("examples", "hits", "alarms", "bits"),
    [
        (Examples(7, 56, 1.0), 7, 0, 6),  # Only the number of errors, out of 64 possible.
        # Wrong: 2 of 8 covered (6.49022) and, as expected, 2 of 55 uncovered (2 * 4.78136 + 53 * 0.053439).
        (Examples(8, 55, 1.0), 6, 2, 24.88522),
        # 8 of 63 are missed, where 4 were expected: 8 * 3.97728 + 55 * 0.094637.
        (Examples(8, 55, 1.0), 0, 0, 43.02327),
        # 8 of 63 covered are wrong: the same, turned over.
        (Examples(55, 8, 1.0), 55, 8, 43.02327),
        # At 3 to 1 the misses weigh 1.5 each. 12 of 67, with 6 expected: 12 * 3.48113 + 55 * 0.135352.
        (Examples(8, 55, 3.0), 0, 0, 55.21787),
    ],
)
def test_error_bits_of_worked_examples(examples, hits, alarms, bits):
    assert error_bits(examples, hits, alarms) == pytest.approx(bits, abs=1e-3)


def compressed(positive, covers, bits, loss_ratio=1.0):
    examples = Examples(int(positive.sum()), int((~positive).sum()), loss_ratio)
    kept, length = compress(
        examples, pack(positive), np.array([pack(cover) for cover in covers]), np.array(bits)
    )
    return kept.tolist(), length


def test_compression_drops_rules_that_repeat_others_or_cost_more_than_they_save():
    document = np.arange(1023)
    covers = [document < 10, document < 18, (document == 18) | (document == 19)]
    # The second makes the first needless.
    # The third saves two misses: 2 * 9.973 + 1003 * 0.001436 = 21.39 bits.
    assert compressed(document < 20, covers, [5.0, 5.0, 21.0]) == ([False, True, True], pytest.approx(36))
    assert compressed(document < 20, covers, [5.0, 5.0, 22.0])[0] == [False, True, False]


@pytest.mark.parametrize(("positives", "kept"), [(1, True), (5, False)])
def test_a_rule_for_one_example_is_kept_only_if_the_label_has_no_other(positives, kept):
    document = np.arange(1023)
    assert compressed(document < positives, [document == 0], [1.0])[0] == [kept]


def plain_compress(positive, covers, bits, loss_ratio):
    examples = Examples(int(positive.sum()), int((~positive).sum()), loss_ratio)

    def length_and_loss(kept):
        covered = covers[kept].any(axis=0)
        hits, alarms = int((covered & positive).sum()), int((covered & ~positive).sum())
        return bits[kept].sum() + error_bits(examples, hits, alarms), alarms - hits * loss_ratio, hits

    kept = np.ones(len(covers), bool)
    for rule in reversed(range(len(covers))):
        length, loss, hits = length_and_loss(kept)
        kept[rule] = False
        length_without, loss_without, hits_without = length_and_loss(kept)
        kept[rule] = length <= length_without and loss < loss_without and hits > hits_without + 1
    return kept.tolist(), pytest.approx(length_and_loss(kept)[0])


@pytest.mark.parametrize("loss_ratio", [0.5, 1.0, 4.0])
@pytest.mark.parametrize("seed", range(5))
def test_compression_matches_its_plain_twin(seed, loss_ratio):
    random = np.random.default_rng(seed)
    positive = random.random(500) < 0.2
    covers = random.random((12, 500)) < np.where(positive, 0.2, random.random((12, 1)) * 0.05)
    bits = random.random(12) * 20
    assert compressed(positive, covers, bits, loss_ratio) == plain_compress(
        positive, covers, bits, loss_ratio
    )
