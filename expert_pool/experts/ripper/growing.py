"""GrowRule: the search for the test with the most information gain, where RIPPER spends its time.

The paper counts every word of every covered example. Most of those are negative, so this search
reads only the positives, and asks the postings about negatives only for words that could still win.
The gain it finds is the same.
"""

import math

import numpy as np
from numpy.typing import NDArray

from expert_pool.experts.ripper.bitsets import Bitset, bit_count, count_classes
from expert_pool.experts.ripper.index import Postings, TermIndex, Terms, Tests, count_holders
from expert_pool.kernels.compiler import kernel

MAX_TESTS = 32  # In one rule.
_NO_GAIN = 1e-9  # Less than this is rounding.
_LOOK_UP_COST = 30  # Counting a term's documents takes about as long as reading this many words.


@kernel
def information_gain(positives: int, negatives: int, kept_positives: int, kept_negatives: int) -> float:
    """Of a test that narrows a rule's coverage to the kept examples (section 2.1.1)."""
    if kept_positives == 0:
        return 0.0
    before = positives / (positives + negatives)
    after = kept_positives / (kept_positives + kept_negatives)
    return kept_positives * math.log2(after / before)


class Grower:
    """Grows rules for one label. Holds the scratch space, so it belongs to one thread."""

    def __init__(self, index: TermIndex, positive: Bitset, negative_tests: bool) -> None:
        self.index = index
        self.positive = positive
        self.possible_tests = index.terms_in_use * (2 if negative_tests else 1)
        self._negative = ~positive
        self._negative_tests = negative_tests
        # Per class: how many covered documents hold each term, and which terms those are.
        self._positive_counts, self._negative_counts = np.zeros((2, index.term_count), np.int32)
        self._positive_terms, self._negative_terms = np.empty((2, index.term_count + 1), np.int32)
        self._merits = self._gains_over_all_documents()

    def grow(self, tests: Tests, covered: Bitset) -> Tests:
        """Add tests until none gains. `covered` is the growing set's documents that pass `tests`."""
        while len(tests) < MAX_TESTS:
            positives, negatives = count_classes(covered, self.positive)
            if positives == 0 or negatives == 0:
                break
            test, gain = self._best_test(covered, positives, negatives)
            if gain <= _NO_GAIN:
                break
            tests += (test,)
            covered = self.index.matching((test,), covered)
        return tests

    def _gains_over_all_documents(self) -> NDArray[np.float32]:
        """These break ties. The last few positives tie often, and a word typical of the label serves best."""
        index, counts = self.index, self._positive_counts
        terms = _tally(index.indptr, index.terms, self.positive, counts, self._positive_terms)
        starts = index.postings.starts
        expected = (starts[terms + 1] - starts[terms]) * count_classes(self.positive, self.positive)[0]
        gains = np.empty(index.term_count, np.float32)  # Only the terms of positives are ever read.
        gains[terms] = counts[terms] * np.log2(counts[terms] / expected * index.document_count)
        _clear(counts, terms)
        return gains

    def _best_test(self, covered: Bitset, positives: int, negatives: int) -> tuple[int, float]:
        index, postings, counts = self.index, self.index.postings, self._positive_counts
        among = covered & self._negative
        terms = _tally(index.indptr, index.terms, covered & self.positive, counts, self._positive_terms)
        test, gain = _best_presence(postings, among, terms, counts, positives, negatives, self._merits)
        if self._negative_tests:
            suspects = self._worth_excluding(among, positives, negatives, gain)
            absent, absent_gain = _best_absence(postings, among, suspects, counts, positives, negatives)
            if absent_gain > gain + _NO_GAIN:
                test, gain = ~absent, absent_gain
        _clear(counts, terms)
        return test, gain

    def _worth_excluding(self, among: Bitset, positives: int, negatives: int, gain: float) -> Terms:
        """Terms that include all those whose absence could beat `gain`, `among` the covered negatives."""
        index, counts = self.index, self._negative_counts
        # Even at the loss of no positive, a term must take more than this many negatives away.
        needed = (positives + negatives) * (1 - 2 ** (-gain / positives))
        common = index.terms_in_more_than(needed)
        if len(common) * _LOOK_UP_COST < negatives * len(index.terms) / index.document_count:
            return common
        terms = _tally(index.indptr, index.terms, among, counts, self._negative_terms)
        suspects = terms[counts[terms] > needed]
        _clear(counts, terms)
        return suspects


@kernel
def _tally(indptr: NDArray[np.int64], terms: Terms, documents: Bitset, counts: Terms, seen: Terms) -> Terms:
    """Count the documents' terms, and return the distinct ones, as a part of `seen`."""
    found = 0
    for word in range(len(documents)):
        members = documents[word]
        while members:
            document = word * 64 + bit_count(~members & (members - 1))
            members &= members - 1
            for position in range(indptr[document], indptr[document + 1]):
                term = terms[position]
                seen[found] = term  # Always written and sometimes kept: a branch here would mispredict.
                found += counts[term] == 0
                counts[term] += 1
    return seen[:found]


@kernel
def _clear(counts: Terms, terms: Terms) -> None:
    for position in range(len(terms)):
        counts[terms[position]] = 0


@kernel
def _best_presence(
    postings: Postings,
    covered_negatives: Bitset,
    terms: Terms,
    counts: Terms,
    positives: int,
    negatives: int,
    merits: NDArray[np.float32],
) -> tuple[int, float]:
    """The term whose presence gains most. Of equals, the one with most merit."""
    most_per_positive = math.log2((positives + negatives) / positives)
    best_term, best_gain, best_merit = 0, 0.0, -math.inf
    # A term gains at most its positives times that. Taking the terms in bands, from those in most
    # positives down, finds a high gain early, and the long tail of rare terms is never looked up.
    ceiling = positives
    while ceiling > 0 and ceiling * most_per_positive > best_gain - _NO_GAIN:
        floor = ceiling >> 2
        for term in terms:
            kept = counts[term]
            if not floor < kept <= ceiling:
                continue
            to_beat = best_gain + (-_NO_GAIN if merits[term] > best_merit else _NO_GAIN)
            if kept * most_per_positive > to_beat:
                kept_negatives = count_holders(postings, covered_negatives, term)
                gain = information_gain(positives, negatives, kept, kept_negatives)
                if gain > to_beat:
                    best_term, best_gain, best_merit = term, gain, merits[term]
        ceiling = floor
    return best_term, best_gain


@kernel
def _best_absence(
    postings: Postings, covered_negatives: Bitset, terms: Terms, counts: Terms, positives: int, negatives: int
) -> tuple[int, float]:
    """The term whose absence gains most."""
    best_term, best_gain = 0, 0.0
    for term in terms:
        kept_negatives = negatives - count_holders(postings, covered_negatives, term)
        gain = information_gain(positives, negatives, positives - counts[term], kept_negatives)
        if gain > best_gain:
            best_term, best_gain = term, gain
    return best_term, best_gain
