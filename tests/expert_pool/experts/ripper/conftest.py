import numpy as np
import pytest

from expert_pool.experts.ripper.index import TermIndex


@pytest.fixture
def index_of():
    """Builds an index from a boolean matrix of documents by terms."""

    def build(holds):
        indptr = np.concatenate(([0], np.cumsum(holds.sum(axis=1))))
        return TermIndex(indptr, np.nonzero(holds)[1], holds.shape[1])

    return build


@pytest.fixture
def random_documents():
    """Terms from common to rare, as in text, so that both bitsets and lists of postings are used."""

    def build(seed, documents=300, terms=120):
        return np.random.default_rng(seed).random((documents, terms)) < 0.9 / np.arange(1, terms + 1) ** 0.9

    return build
