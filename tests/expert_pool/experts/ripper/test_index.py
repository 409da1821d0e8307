import numpy as np
import pytest

from expert_pool.experts.ripper.bitsets import count_classes, pack, unpack
from expert_pool.experts.ripper.index import LearnedRule, TermIndex, count_holders


@pytest.mark.parametrize("documents", [0, 1, 63, 64, 65, 200])
def test_bitsets_hold_and_count_their_members(documents):
    members, positive = np.random.default_rng(documents).random((2, documents)) < 0.6
    assert (unpack(pack(members), documents) == members).all()
    expected = (members & positive).sum(), (members & ~positive).sum()
    assert count_classes(pack(members), pack(positive)) == expected


def test_postings_agree_with_the_matrix(index_of, random_documents):
    holds = random_documents(0)
    index, among = index_of(holds), holds[:, 1]
    assert 0 < len(index.postings.bitsets) < index.terms_in_use
    for term in range(holds.shape[1]):
        assert count_holders(index.postings, pack(among), term) == (holds[:, term] & among).sum()
        assert (index.covered(LearnedRule((term, 0), (), 0, 0, 0)) == holds[:, term] & holds[:, 0]).all()
        assert (index.covered(LearnedRule((), (term,), 0, 0, 0)) == ~holds[:, term]).all()
    assert set(index.terms_in_more_than(7.5)) == set(np.flatnonzero(holds.sum(axis=0) > 7.5))


@pytest.mark.parametrize(
    ("indptr", "terms"),
    [([1, 2], [0, 1]), ([0, 3], [0, 1]), ([0, 2, 1, 2], [0, 1]), ([0, 1], [2]), ([0, 1], [-1])],
)
def test_arrays_that_would_send_a_kernel_out_of_bounds_are_refused(indptr, terms):
    with pytest.raises(ValueError, match="must"):
        TermIndex(np.array(indptr), np.array(terms), 2)


def test_a_rule_from_another_index_is_refused(index_of):
    with pytest.raises(ValueError, match="does not have"):
        index_of(np.eye(2, dtype=bool)).covered(LearnedRule((2,), (), 0, 0, 0))
