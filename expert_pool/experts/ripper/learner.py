"""The RIPPER algorithm: Figure 2 of the paper, for one label."""

import math
import random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert_pool.experts.ripper.bitsets import Bitset, count_classes, pack
from expert_pool.experts.ripper.description_length import Examples, compress, error_bits, rule_bits
from expert_pool.experts.ripper.growing import Grower
from expert_pool.experts.ripper.index import LearnedRule, TermIndex, Tests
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
    ripper = _Ripper(Grower(index, pack(positive) & data, negative_tests), data, float(loss_ratio), seed)
    ripper.cover_positives()
    for _ in range(optimisations):
        ripper.optimise()
        ripper.cover_positives()
    return [ripper.learned(rule) for rule in ripper.rules]


class _Rule(NamedTuple):
    tests: Tests
    cover: Bitset
    bits: float


class _Ripper:
    def __init__(self, grower: Grower, data: Bitset, loss_ratio: float, seed: int) -> None:
        self._grower, self._index, self._positive = grower, grower.index, grower.positive
        self._data = data
        self._examples = Examples(*count_classes(data, grower.positive), loss_ratio)
        self._random = random.Random(seed)
        self.rules: list[_Rule] = []

    def cover_positives(self) -> None:
        """IREP*: add rules for the uncovered positives until the description grows too long."""
        uncovered = self._data & ~np.bitwise_or.reduce(self._stacked()[0])
        examples, shortest = self._examples, math.inf
        while len(self.rules) < MAX_RULES:
            missed, rejected = count_classes(uncovered, self._positive)
            errors = error_bits(examples, examples.positives - missed, examples.negatives - rejected)
            length = errors + sum(rule.bits for rule in self.rules)
            shortest = min(shortest, length)
            if not missed or length > shortest + STOP_BITS:
                break
            self.rules.append(self._grow_and_prune((), *self._split(uncovered), purity))
            uncovered &= ~self.rules[-1].cover
        kept, _ = compress(self._examples, self._positive, *self._stacked())
        self.rules = [rule for rule, keep in zip(self.rules, kept, strict=True) if keep]

    def optimise(self) -> None:
        """Put in each rule's place the best of itself, a replacement and a revision."""
        covers, bits = self._stacked()
        for place, rule in enumerate(self.rules):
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
            best = self.rules[place] = variants[lengths.index(min(lengths))] if lengths else rule
            covers[place], bits[place] = best.cover, best.bits

    def learned(self, rule: _Rule) -> LearnedRule:
        positives, negatives = count_classes(rule.cover, self._positive)
        present = tuple(test for test in rule.tests if test >= 0)
        absent = tuple(~test for test in rule.tests if test < 0)
        laplace = (positives + 1) / (positives + negatives + 2)
        return LearnedRule(present, absent, positives, negatives, laplace)

    def _split(self, examples: Bitset) -> tuple[Bitset, Bitset]:
        return split(examples, self._positive, self._random.getrandbits(62))

    def _grow_and_prune(self, start: Tests, growing: Bitset, pruning: Bitset, value: Value) -> _Rule:
        grown = self._grower.grow(start, growing)
        tests = prune(self._index, grown, pruning, self._positive, value, self._examples.loss_ratio)
        cover = self._index.matching(tests, self._data)
        return _Rule(tests, cover, rule_bits(len(tests), self._grower.possible_tests))

    def _stacked(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        covers = np.array([rule.cover for rule in self.rules], np.int64)
        bits = np.array([rule.bits for rule in self.rules], np.float64)
        return covers.reshape(len(bits), len(self._data)), bits
