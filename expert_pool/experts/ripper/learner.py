"""The RIPPER algorithm: Figure 2 of the paper, for one label."""

import math
import random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert_pool.experts.ripper.bitsets import Bitset, count_classes, pack
from expert_pool.experts.ripper.description_length import Examples, compress, error_bits, rule_bits
from expert_pool.experts.ripper.growing import Grower
from expert_pool.experts.ripper.index import LearnedRule, TermIndex
from expert_pool.experts.ripper.pruning import Value, loss_avoided, prune, purity, split

STOP_BITS = 64  # How far the description may outgrow the shortest so far: the paper's d.
MAX_RULES = 256  # For one label. Repeated documents defeat the MDL stop, as they pay for a rule each.


def learn_rules(
    index: TermIndex,
    positive: NDArray[np.bool_],
    use: NDArray[np.bool_] | None = None,
    *,
    loss_ratio: float = 1.0,
    negative_tests: bool = False,
    seed: int = 0,
    optimisations: int = 2,
) -> list[LearnedRule]:
    """Rules whose union picks out the positive documents, from those marked in `use` (by default all).

    `loss_ratio` is the cost of a miss in false alarms. The same arguments give the same rules.
    """
    for name, mask in (("positive", positive), ("use", use)):
        if mask is not None and len(mask) != index.document_count:
            raise ValueError(f"{name} has {len(mask)} entries for {index.document_count} documents")
    if not 0 < loss_ratio < math.inf:
        raise ValueError(f"loss_ratio must be above zero, not {loss_ratio!r}")
    data = index.everything if use is None else pack(use)
    ripper = _Ripper(index, data, pack(positive) & data, float(loss_ratio), negative_tests, seed)
    ripper.cover_positives()
    for _ in range(optimisations):
        ripper.optimise()
        ripper.cover_positives()
    return ripper.learned_rules()


class _Rule(NamedTuple):
    tests: tuple[int, ...]
    cover: Bitset
    bits: float


class _Ripper:
    def __init__(
        self,
        index: TermIndex,
        data: Bitset,
        positive: Bitset,
        loss_ratio: float,
        negative_tests: bool,
        seed: int,
    ) -> None:
        self._index = index
        self._data = data
        self._positive = positive
        self._examples = Examples(*count_classes(data, positive), loss_ratio)
        self._possible_tests = index.terms_in_use * (2 if negative_tests else 1)
        self._grower = Grower(index, positive, negative_tests)
        self._random = random.Random(seed)
        self._rules: list[_Rule] = []

    def cover_positives(self) -> None:
        """IREP*: add rules for the uncovered positives until the description grows too long."""
        uncovered = self._data.copy()
        for rule in self._rules:
            uncovered &= ~rule.cover
        missed, length = self._measure(uncovered)
        shortest = length
        while missed and length <= shortest + STOP_BITS and len(self._rules) < MAX_RULES:
            rule = self._grow_and_prune((), *self._split(uncovered), purity)
            self._rules.append(rule)
            uncovered &= ~rule.cover
            missed, length = self._measure(uncovered)
            shortest = min(shortest, length)
        kept, _ = compress(self._examples, self._positive, *self._stacked())
        self._rules = [rule for rule, keep in zip(self._rules, kept, strict=True) if keep]

    def optimise(self) -> None:
        """Put in each rule's place the best of itself, a replacement and a revision."""
        covers, bits = self._stacked()
        for place, rule in enumerate(self._rules):
            # What the other rules cover is decided whatever this one says, so it is left out.
            covers[place] = 0
            growing, pruning = self._split(self._data & ~np.bitwise_or.reduce(covers))
            replacement = self._grow_and_prune((), growing, pruning, loss_avoided)
            revision = self._grow_and_prune(rule.tests, growing & rule.cover, pruning, loss_avoided)
            variants = list({variant.tests: variant for variant in (rule, replacement, revision)}.values())
            lengths = []
            for variant in variants if len(variants) > 1 else ():
                covers[place], bits[place] = variant.cover, variant.bits
                lengths.append(compress(self._examples, self._positive, covers, bits)[1])
            best = self._rules[place] = variants[lengths.index(min(lengths))] if lengths else rule
            covers[place], bits[place] = best.cover, best.bits

    def learned_rules(self) -> list[LearnedRule]:
        learned = []
        for rule in self._rules:
            positives, negatives = count_classes(rule.cover, self._positive)
            present = tuple(test for test in rule.tests if test >= 0)
            absent = tuple(~test for test in rule.tests if test < 0)
            laplace = (positives + 1) / (positives + negatives + 2)
            learned.append(LearnedRule(present, absent, positives, negatives, laplace))
        return learned

    def _split(self, examples: Bitset) -> tuple[Bitset, Bitset]:
        return split(examples, self._positive, self._random.getrandbits(62))

    def _grow_and_prune(
        self, start: tuple[int, ...], growing: Bitset, pruning: Bitset, value: Value
    ) -> _Rule:
        grown = self._grower.grow(start, growing)
        tests = prune(self._index, grown, pruning, self._positive, value, self._examples.loss_ratio)
        return _Rule(
            tests, self._index.matching(tests, self._data), rule_bits(len(tests), self._possible_tests)
        )

    def _measure(self, uncovered: Bitset) -> tuple[int, float]:
        """The positives still missed, and the description length of the rules with their errors."""
        missed, rejected = count_classes(uncovered, self._positive)
        examples = self._examples
        errors = error_bits(examples, examples.positives - missed, examples.negatives - rejected)
        return missed, errors + sum(rule.bits for rule in self._rules)

    def _stacked(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        covers = np.array([rule.cover for rule in self._rules], np.int64)
        bits = np.array([rule.bits for rule in self._rules], np.float64)
        return covers.reshape(len(bits), len(self._data)), bits
