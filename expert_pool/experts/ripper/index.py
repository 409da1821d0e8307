"""Which documents hold which terms, in both directions."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert_pool.experts.ripper.bitsets import Bitset, bit_count, pack, unpack
from expert_pool.kernels.compiler import kernel

Terms = NDArray[np.int32]
Tests = tuple[int, ...]  # A term that must be there, or `~term` for one that must not.


class LearnedRule(NamedTuple):
    """A conjunction of term tests, with the training documents it covers. No tests means always."""

    present: tuple[int, ...]
    absent: tuple[int, ...]
    positives: int
    negatives: int
    confidence: float


class Postings(NamedTuple):
    """Each term's documents. Common terms have a bitset as well, where that is no longer than the list."""

    starts: NDArray[np.int64]
    documents: NDArray[np.int32]
    bitset_of_term: NDArray[np.int32]  # A row of `bitsets`, or -1.
    bitsets: NDArray[np.int64]


class TermIndex:
    """A corpus as RIPPER reads it. Read-only, so all labels, folds and threads can share one.

    Document `d` holds `terms[indptr[d]:indptr[d + 1]]`, each once, in any order.
    """

    def __init__(self, indptr: NDArray[np.int64], terms: Terms, term_count: int) -> None:
        self.indptr = np.ascontiguousarray(indptr, np.int64)
        self.terms = np.ascontiguousarray(terms, np.int32)
        self.term_count = term_count
        self.document_count = len(indptr) - 1
        # Kernels do not check bounds, so their input is checked here.
        if self.indptr[0] != 0 or self.indptr[-1] != len(terms) or (np.diff(self.indptr) < 0).any():
            raise ValueError("indptr must rise from 0 to the number of terms")
        if len(terms) and not 0 <= self.terms.min() <= self.terms.max() < term_count:
            raise ValueError(f"terms must be from 0 to {term_count - 1}")

        frequencies = np.bincount(self.terms, minlength=term_count)
        self.terms_in_use = int(np.count_nonzero(frequencies))
        self.everything = pack(np.ones(self.document_count, np.bool_))
        is_common = frequencies >= max(len(self.everything), 1)
        self.postings = Postings(
            starts=np.concatenate(([0], np.cumsum(frequencies))),
            documents=np.empty(len(terms), np.int32),
            bitset_of_term=np.where(is_common, np.cumsum(is_common) - 1, -1).astype(np.int32),
            bitsets=np.zeros((np.count_nonzero(is_common), len(self.everything)), np.int64),
        )
        _fill_postings(self.indptr, self.terms, self.postings)

    def matching(self, tests: Tests, among: Bitset) -> Bitset:
        """The documents of `among` that pass every test."""
        documents = among.copy()
        for test in tests:
            _restrict(self.postings, documents, test)
        return documents

    def covered(self, rule: LearnedRule) -> NDArray[np.bool_]:
        if not all(0 <= term < self.term_count for term in rule.present + rule.absent):
            raise ValueError("the rule tests a term that this index does not have")
        tests = (*rule.present, *(~term for term in rule.absent))
        return unpack(self.matching(tests, self.everything), self.document_count)

    def terms_in_more_than(self, documents: float) -> Terms:
        terms, frequencies = self._by_frequency
        return terms[frequencies.searchsorted(int(documents), "right") :]

    @cached_property
    def _by_frequency(self) -> tuple[Terms, NDArray[np.int64]]:
        frequencies = np.diff(self.postings.starts)
        terms = np.argsort(frequencies, kind="stable").astype(np.int32)
        return terms, frequencies[terms]


@kernel
def _fill_postings(indptr: NDArray[np.int64], terms: Terms, postings: Postings) -> None:
    starts, documents, bitset_of_term, bitsets = postings
    next_free = starts.copy()
    for document in range(len(indptr) - 1):
        for position in range(indptr[document], indptr[document + 1]):
            term = terms[position]
            documents[next_free[term]] = document
            next_free[term] += 1
            if bitset_of_term[term] >= 0:
                bitsets[bitset_of_term[term], document >> 6] |= 1 << (document & 63)


@kernel
def _restrict(postings: Postings, covered: Bitset, test: int) -> None:
    """Take the documents that fail `test` out of `covered`."""
    starts, documents, bitset_of_term, bitsets = postings
    flip = -1 if test < 0 else 0
    term = test ^ flip
    row, position, end = bitset_of_term[term], starts[term], starts[term + 1]
    for word in range(len(covered)):
        holders = bitsets[row, word] if row >= 0 else 0
        while row < 0 and position < end and documents[position] >> 6 == word:
            holders |= 1 << (documents[position] & 63)
            position += 1
        covered[word] &= holders ^ flip


@kernel
def count_holders(postings: Postings, among: Bitset, term: int) -> int:
    """How many documents of `among` hold the term."""
    starts, documents, bitset_of_term, bitsets = postings
    row, holders = bitset_of_term[term], 0
    if row >= 0:
        for word in range(len(among)):
            holders += bit_count(bitsets[row, word] & among[word])
    else:
        for position in range(starts[term], starts[term + 1]):
            document = documents[position]
            holders += (among[document >> 6] >> (document & 63)) & 1
    return holders
