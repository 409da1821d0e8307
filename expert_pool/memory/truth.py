"""Examples' labels as a matrix."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from expert_pool.memory.example import Example


class Truth:
    def __init__(self, examples: Sequence[Example]) -> None:
        listed = np.fromiter(chain.from_iterable(example.labels for example in examples), np.int64)
        self._documents = np.arange(len(examples)).repeat([len(example.labels) for example in examples])
        self._numbers, self._signs = np.maximum(listed, ~listed), np.where(listed < 0, -1, 1)
        self._horizons = np.array([example.horizon for example in examples], np.int64)

    def of(self, numbers: NDArray[np.int64], since: NDArray[np.int64]) -> NDArray[np.int8]:
        """For some labels, in rising order: 1 where one applies, -1 where not, 0 where nobody has said."""
        truth = -(self._horizons[:, None] >= since).astype(np.int8)
        if len(numbers):
            columns = np.minimum(numbers.searchsorted(self._numbers), len(numbers) - 1)
            wanted = numbers[columns] == self._numbers
            truth[self._documents[wanted], columns[wanted]] = self._signs[wanted]
        return truth
