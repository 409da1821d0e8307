"""Which labels apply to which examples. Every learner reads labels in this one form."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from expert_pool.examples.example import Example
from expert_pool.examples.taxonomy import Labels

YES, NO, NOT_JUDGED = 1, -1, 0
Truth = NDArray[np.int8]  # One of those for each `[example, label]`.


class SparseTruth:
    def __init__(self, examples: Sequence[Example], labels: Labels) -> None:
        self._since = labels.since
        self._complete_at = np.array([example.complete_at for example in examples], np.int64)[:, None]
        listed, columns, ancestors = list[int](), labels.columns, labels.hierarchy.ancestors
        for row, example in enumerate(examples):
            for number in example.yes + example.no + example.disputed:
                if number in columns:
                    answer = NO if number in example.no else YES
                    listed += (row, columns[number], NOT_JUDGED if number in example.disputed else answer)
            for number in example.yes if ancestors else ():  # A child implies its parents.
                for column in (
                    ancestors.get(columns.get(number, -1), ()) if number not in example.disputed else ()
                ):
                    listed += (row, column, YES)
        self._listed = np.array(listed, np.int64).reshape(-1, 3)

    def dense(self, columns: NDArray[np.int64] | None = None) -> Truth:
        """A whole list of labels says no to every other, except one that was declared new afterwards."""
        since, listed = self._since, self._listed
        if columns is not None:
            since, listed = since[columns], listed[np.isin(listed[:, 1], columns)]
            listed[:, 1] = columns.searchsorted(listed[:, 1])
        truth = -(self._complete_at >= since).view(np.int8)
        truth[listed[:, 0], listed[:, 1]] = listed[:, 2]
        return truth
