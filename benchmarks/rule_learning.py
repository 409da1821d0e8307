"""RIPPER alone on a corpus, with the paper's preprocessing, for the benchmarks that need no whole model."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from benchmarks.corpora import Corpus
from expert_pool import ModelSettings
from expert_pool.evaluation.metrics import Counts, Mask, counts_by_label
from expert_pool.experts.ripper.index import LearnedRule, TermIndex
from expert_pool.features.terms import TermMatrix


def words_of(corpus: Corpus, headlines: bool = False) -> TermMatrix:
    """The training documents and then the test ones. With `headlines` the title is a second attribute."""
    matrix = TermMatrix.of(corpus.train + corpus.test, ModelSettings.of_preset("paper", phrase_words=1))
    return matrix.with_terms(matrix.is_word & (headlines | ~matrix.is_title))


def index_of(matrix: TermMatrix, start: int, end: int) -> TermIndex:
    indptr = matrix.indptr[start : end + 1]
    return TermIndex(indptr - indptr[0], matrix.terms[indptr[0] : indptr[-1]], matrix.term_count)


def counts_of(rules: Sequence[LearnedRule], test: TermIndex, truth: Mask) -> Counts:
    predicted = reduce(np.logical_or, map(test.covered, rules), np.zeros_like(truth))
    return counts_by_label(predicted[:, None], truth[:, None])[0]
