import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from expert_pool.ensemble.selection import TOP_SCORES, select


@given(st.lists(st.tuples(st.integers(-4, 4), st.integers(-2, 2)), max_size=9), st.booleans(), st.booleans())
def test_selection(pairs, exclusive, all_scores):
    row, cuts = np.array(pairs, np.float32).reshape(-1, 2).T.copy()
    found_shown, probabilities, found_given, ends = select(np.array([row, row]), cuts, exclusive, all_scores)

    ranked = sorted(range(len(row)), key=lambda column: -row[column])
    labels = ranked[:1] if exclusive else [column for column in ranked if row[column] > cuts[column]]
    shown = [
        column for place, column in enumerate(ranked) if all_scores or place < TOP_SCORES or column in labels
    ]
    assert (found_shown.tolist(), found_given.tolist()) == (shown * 2, labels * 2)
    assert probabilities == pytest.approx(1 / (1 + np.exp(-row[shown * 2])))
    assert [end[:2] for end in ends] == [[len(shown), len(labels)], [2 * len(shown), 2 * len(labels)]]
    if not exclusive:
        assert [end[2] for end in ends] == [bool((row == cuts).any())] * 2
