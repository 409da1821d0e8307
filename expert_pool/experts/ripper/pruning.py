"""PruneRule, and the random split that sets its examples aside (section 2.1.1)."""

from collections.abc import Callable

import numpy as np

from expert_pool.experts.ripper.bitsets import Bitset, count_classes
from expert_pool.experts.ripper.index import TermIndex, Tests
from expert_pool.kernels.compiler import kernel

# Of a rule, from the weights of the positives and negatives it covers.
Value = Callable[[float, float], float]


def purity(positives: float, negatives: float) -> float:
    """The paper's f(r) for a new rule, with one more example of each class (Laplace's correction).

    Without it a rule that covers one positive would beat one that covers a hundred and one negative.
    """
    return (positives - negatives) / (positives + negatives + 2)


def loss_avoided(positives: float, negatives: float) -> float:
    """On examples that no other rule covers, the rule with most of this gives the set its least loss."""
    return positives - negatives


def prune(
    index: TermIndex, tests: Tests, pruning: Bitset, positive: Bitset, value: Value, loss_ratio: float
) -> Tests:
    """Delete the final sequence of tests that leaves the most value. Of equals, keep the shortest rule."""
    if len(tests) <= 1:
        return tests
    covered, values = pruning, []
    for test in tests:
        covered = index.matching((test,), covered)
        positives, negatives = count_classes(covered, positive)
        values.append(value(positives * loss_ratio, negatives))
    return tests[: values.index(max(values)) + 1]


@kernel
def _random_word(counter: int) -> int:
    """SplitMix64. Unlike numba's generator it has no hidden state, so threads cannot disturb a seed."""
    mixed = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(mixed ^ (mixed >> np.uint64(31)))  # type: ignore[return-value]


@kernel
def split(examples: Bitset, positive: Bitset, seed: int) -> tuple[Bitset, Bitset]:
    """A growing set of two thirds of each class, and a pruning set of the rest."""
    growing, pruning, counter = examples.copy(), examples.copy(), seed
    undecided = count_classes(examples, positive)[0]
    wanted = (2 * undecided + 1) // 3
    for word in range(len(examples)):
        # Negatives are many, so they are drawn 64 at a time: each round takes a bit's chance from c
        # to 1/2 + c/4, which nears two thirds.
        chosen = 0
        for _ in range(4):
            chosen = _random_word(counter) | (_random_word(counter + 1) & chosen)
            counter += 2
        chosen &= examples[word] & ~positive[word]
        # Positives may be very few, so exactly two thirds are drawn, by selection sampling.
        members = examples[word] & positive[word]
        while members:
            if (_random_word(counter) & 0xFFFFFFFF) * undecided >> 32 < wanted:
                chosen |= members & -members
                wanted -= 1
            members &= members - 1
            undecided -= 1
            counter += 1
        growing[word], pruning[word] = chosen, examples[word] ^ chosen
    return growing, pruning
