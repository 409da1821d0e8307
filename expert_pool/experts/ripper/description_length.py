"""The bits that it takes to send a rule set and its errors (section 2.1.1 and footnote 3)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert_pool.experts.ripper.bitsets import Bitset, count_classes
from expert_pool.kernels.compiler import kernel

# Many conditions say nearly the same thing, so RIPPER charges a rule half of its bits.
_REDUNDANCY = 0.5
_LEAST_POSITIVES = 2  # A rule for one example only memorises it.


class Examples(NamedTuple):
    """What a rule set is measured against."""

    positives: int
    negatives: int
    loss_ratio: float


@kernel
def subset_bits(size: float, chosen: float, expected: float) -> float:
    """To name `chosen` elements out of `size`, for a receiver who expects about `expected` of them."""
    bits = 0.0
    if chosen > 0:
        bits -= chosen * math.log2(expected / size)
    if size > chosen:
        bits -= (size - chosen) * math.log2(1 - expected / size)
    return bits


def rule_bits(tests: int, possible_tests: int) -> float:
    """To send a rule's length, and then its tests as a subset of all those possible."""
    if tests == 0:
        return 0.0
    length_bits = math.log2(tests) + (2 * math.log2(math.log2(tests)) if tests > 1 else 0)
    size = float(max(possible_tests, tests))
    return _REDUNDANCY * (length_bits + subset_bits(size, float(tests), float(tests)))


@kernel
def error_bits(examples: Examples, true_positives: int, false_positives: int) -> float:
    """To send a rule set's errors, in Quinlan's (1995) scheme.

    The number of errors goes first. The larger of the covered and uncovered groups is expected to
    hold half of them, which makes a lopsided rule set dear; the other group's share is then known.
    """
    miss_weight = 2 * examples.loss_ratio / (examples.loss_ratio + 1)
    alarm_weight = 2 - miss_weight
    misses = examples.positives - true_positives
    alarms, missed = alarm_weight * false_positives, miss_weight * misses
    covered = true_positives + alarms
    uncovered = examples.negatives - false_positives + missed
    half = (alarms + missed) / 2
    bits = math.log2(examples.positives + examples.negatives + 1)
    if covered > uncovered:
        return bits + subset_bits(covered, alarms, half) + subset_bits(uncovered, missed, missed)
    return bits + subset_bits(uncovered, missed, half) + subset_bits(covered, alarms, alarms)


@kernel
def compress(
    examples: Examples, positive: Bitset, covers: NDArray[np.int64], bits: NDArray[np.float64]
) -> tuple[NDArray[np.bool_], float]:
    """Which rules survive compression, and their description length.

    `covers` has a bitset for each rule, and `bits` each rule's own length. From the last rule to the
    first, one goes if the description is shorter without it, if it does not lower the training loss, or
    if it adds only one of several positives.
    """
    rules, words = covers.shape
    earlier = np.zeros((rules + 1, words), np.int64)  # What the rules before each one cover.
    later = np.zeros(words, np.int64)  # And those after it that are kept.
    for rule in range(rules):
        np.bitwise_or(earlier[rule], covers[rule], earlier[rule + 1])
    hits, alarms = count_classes(earlier[rules], positive)

    kept, kept_bits, errors = np.empty(rules, np.bool_), 0.0, error_bits(examples, hits, alarms)
    for rule in range(rules - 1, -1, -1):
        own_hits, own_alarms = count_classes(covers[rule] & ~(earlier[rule] | later), positive)
        errors_without = error_bits(examples, hits - own_hits, alarms - own_alarms)
        is_general = own_hits >= min(_LEAST_POSITIVES, examples.positives)
        is_useful = is_general and own_hits * examples.loss_ratio > own_alarms
        kept[rule] = is_useful and errors + bits[rule] <= errors_without
        if kept[rule]:
            kept_bits += bits[rule]
            later |= covers[rule]
        else:
            hits, alarms, errors = hits - own_hits, alarms - own_alarms, errors_without
    return kept, kept_bits + errors
